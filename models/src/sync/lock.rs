//! Locks, a condition variable and a once-cell. A spin lock is a lock like any other.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::mem::ManuallyDrop;
use std::time::Duration;

use parking_lot::lock_api::{self, GuardNoSend, RawMutex};

use super::threads::{self, Sleepers};
use super::{AtomicBool, Ordering};
use crate::explore::Sabotage::Skip;
use crate::explore::suffers;

pub type Mutex<T> = lock_api::Mutex<RawLock, T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawLock, T>;

pub struct RawLock {
    /// Made on first use, as `INIT` is a constant.
    mutex: OnceCell<loom::sync::Mutex<()>>,
    /// One that is left by an execution that has ended is never dropped.
    held: Cell<Option<ManuallyDrop<loom::sync::MutexGuard<'static, ()>>>>,
}

// SAFETY: all of a model's threads are coroutines on one thread.
unsafe impl Send for RawLock {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawLock {}

// SAFETY: loom's mutex excludes other threads while they run, which they do only while `is_live`.
unsafe impl RawMutex for RawLock {
    const INIT: RawLock = RawLock {
        mutex: OnceCell::new(),
        held: Cell::new(None),
    };
    type GuardMarker = GuardNoSend;

    fn lock(&self) {
        if threads::is_live() {
            // SAFETY: the guard is used only by `unlock`, and the lock is borrowed until then.
            let mutex = unsafe { &*std::ptr::from_ref(self.mutex.get_or_init(Default::default)) };
            self.held
                .set(Some(ManuallyDrop::new(mutex.lock().unwrap())));
        }
    }

    fn try_lock(&self) -> bool {
        unreachable!("no modelled code tries a lock")
    }

    unsafe fn unlock(&self) {
        if threads::is_live() {
            drop(self.held.take().map(ManuallyDrop::into_inner));
        }
    }
}

/// It has one waiter at most.
#[derive(Default)]
pub struct Condvar(Sleepers);

impl Condvar {
    pub fn new() -> Condvar {
        Condvar::default()
    }

    /// Loom switches threads only before an operation, and unlocking is not one. So this is one step.
    pub fn wait<T>(&self, guard: &mut MutexGuard<T>) {
        MutexGuard::unlocked(guard, || self.0.sleep());
    }

    /// It always times out, and other threads may do anything meanwhile.
    pub fn wait_for<T>(&self, guard: &mut MutexGuard<T>, timeout: Duration) -> bool {
        MutexGuard::unlocked(guard, || threads::pass(timeout));
        true
    }

    #[track_caller]
    pub fn notify_one(&self) {
        if !suffers(Skip) {
            self.0.wake();
        }
    }
}

pub struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_set: AtomicBool,
    setting: Mutex<()>,
}

impl<T> Default for OnceLock<T> {
    fn default() -> OnceLock<T> {
        OnceLock::new()
    }
}

impl<T> OnceLock<T> {
    pub fn new() -> OnceLock<T> {
        OnceLock {
            value: Default::default(),
            is_set: Default::default(),
            setting: Default::default(),
        }
    }

    #[track_caller]
    pub fn get(&self) -> Option<&T> {
        self.is_set
            .load(Ordering::Acquire)
            .then(|| self.value.get())?
    }

    #[track_caller]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if let Some(value) = self.get() {
            return value;
        }
        let _setting = self.setting.lock();
        if let Some(value) = self.value.get() {
            return value;
        }
        let value = self.value.get_or_init(make);
        self.is_set.store(true, Ordering::Release);
        value
    }

    #[track_caller]
    pub fn call_once(&self, make: impl FnOnce() -> T) -> &T {
        self.get_or_init(make)
    }
}
