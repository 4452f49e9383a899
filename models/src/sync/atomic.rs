//! Atomics whose `SeqCst` operations are sequentially consistent, which loom's are not, and that can be sabotaged.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};

use super::threads;
use crate::explore::Sabotage::{Relax, Skip};
use crate::explore::suffers;

pub type AtomicBool = Atomic<bool>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;

/// No model stores this.
const UNUSED: u64 = 0x5555_5555_5555_5555;

pub trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

impl Bits for bool {
    fn to_bits(self) -> u64 {
        self.into()
    }

    fn from_bits(bits: u64) -> bool {
        bits != 0
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Bits for $integer {
            fn to_bits(self) -> u64 {
                self as u64
            }

            fn from_bits(bits: u64) -> $integer {
                bits as $integer
            }
        }
    )*};
}

integers!(u8, u32, u64, usize);

pub struct Atomic<T> {
    cell: loom::sync::atomic::AtomicU64,
    /// Whether every write so far was `SeqCst`.
    strict: std::sync::atomic::AtomicBool,
    kind: PhantomData<T>,
}

#[track_caller]
fn in_effect(order: Ordering) -> Ordering {
    if suffers(Relax) { Relaxed } else { order }
}

#[track_caller]
pub fn fence(order: Ordering) {
    if !suffers(Relax) {
        loom::sync::atomic::fence(order);
    }
}

impl<T: Bits> Default for Atomic<T> {
    fn default() -> Atomic<T> {
        Atomic::new(T::from_bits(0))
    }
}

impl<T: Bits> Atomic<T> {
    pub fn new(value: T) -> Atomic<T> {
        Atomic {
            cell: value.to_bits().into(),
            strict: true.into(),
            kind: PhantomData,
        }
    }

    #[track_caller]
    pub fn load(&self, order: Ordering) -> T {
        T::from_bits(match in_effect(order) {
            _ if suffers(Skip) || !threads::is_live() => 0,
            // An exchange that fails reads the newest value. Unlike a fence, it orders nothing else.
            SeqCst if self.strict.load(Relaxed) => self
                .cell
                .compare_exchange(UNUSED, UNUSED, SeqCst, SeqCst)
                .unwrap_err(),
            order => self.cell.load(order),
        })
    }

    #[track_caller]
    fn write(&self, order: Ordering, operation: impl FnOnce(Ordering) -> u64) -> T {
        if suffers(Skip) || !threads::is_live() {
            return self.load(Relaxed);
        }
        let order = in_effect(order);
        let before = operation(order);
        self.note_write(order);
        T::from_bits(before)
    }

    fn note_write(&self, order: Ordering) {
        self.strict.fetch_and(order == SeqCst, Relaxed);
        threads::wake_spinners();
    }

    #[track_caller]
    pub fn store(&self, value: T, order: Ordering) {
        self.write(order, |order| {
            self.cell.store(value.to_bits(), order);
            0
        });
    }

    #[track_caller]
    pub fn swap(&self, value: T, order: Ordering) -> T {
        self.write(order, |order| self.cell.swap(value.to_bits(), order))
    }

    #[track_caller]
    pub fn fetch_add(&self, value: T, order: Ordering) -> T {
        self.write(order, |order| self.cell.fetch_add(value.to_bits(), order))
    }

    #[track_caller]
    pub fn fetch_sub(&self, value: T, order: Ordering) -> T {
        self.write(order, |order| self.cell.fetch_sub(value.to_bits(), order))
    }

    #[track_caller]
    pub fn fetch_or(&self, value: T, order: Ordering) -> T {
        self.write(order, |order| self.cell.fetch_or(value.to_bits(), order))
    }

    #[track_caller]
    pub fn fetch_max(&self, value: T, order: Ordering) -> T {
        self.write(order, |order| self.cell.fetch_max(value.to_bits(), order))
    }

    #[track_caller]
    pub fn compare_exchange(
        &self,
        old: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        let success = in_effect(success);
        let outcome =
            self.cell
                .compare_exchange(old.to_bits(), new.to_bits(), success, in_effect(failure));
        outcome
            .inspect(|_| self.note_write(success))
            .map(T::from_bits)
            .map_err(T::from_bits)
    }

    #[track_caller]
    pub fn fetch_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        to: impl Fn(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut old = self.load(fetch);
        while let Some(new) = to(old) {
            match self.compare_exchange(old, new, set, fetch) {
                Ok(old) => return Ok(old),
                Err(newer) => old = newer,
            }
        }
        Err(old)
    }
}
