//! Asking for objects before they are needed, so that cache misses overlap.

use std::ptr::NonNull;

use super::{Gc, Header};

const LINE_BYTES: usize = 64;
const LENGTH: usize = 16;

/// Asks for an object's first few cache lines.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch(object: NonNull<Header>, lines: usize) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    for line in 0..lines {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch of any address is only a hint.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(object.as_ptr().wrapping_byte_add(line * LINE_BYTES).cast())
        };
    }
}

/// Asks for a cache line to write to, which takes it from any other core.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch_to_write<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: it is only a hint, for any address, and a processor that lacks it does nothing.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

impl<T> Gc<T> {
    #[inline(always)]
    pub(crate) fn prefetch(self) {
        prefetch(self.header(), size_of::<T>().div_ceil(LINE_BYTES));
    }
}

/// A short queue in which objects wait while they come into the cache.
pub struct Prefetcher {
    ring: [NonNull<Header>; LENGTH],
    pushed: usize,
    popped: usize,
}

impl Prefetcher {
    pub fn new() -> Prefetcher {
        Prefetcher {
            ring: [NonNull::dangling(); LENGTH],
            pushed: 0,
            popped: 0,
        }
    }

    /// Gives the oldest object, if that must make room.
    #[inline(always)]
    pub fn push(&mut self, object: NonNull<Header>) -> Option<NonNull<Header>> {
        prefetch(object, 1);
        let oldest = if self.pushed - self.popped == LENGTH {
            self.pop()
        } else {
            None
        };
        self.ring[self.pushed % LENGTH] = object;
        self.pushed += 1;
        oldest
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<NonNull<Header>> {
        let oldest = (self.popped != self.pushed).then(|| self.ring[self.popped % LENGTH])?;
        self.popped += 1;
        Some(oldest)
    }
}
