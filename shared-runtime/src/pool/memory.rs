//! The process's allocator. It keeps freed pages by thread, so each pool thread must return its own.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

/// Every block of mimalloc's is aligned to a word. Asking it for that makes its slow path much slower, for
/// each size that is not a power of two.
struct Allocator;

#[cfg_attr(not(feature = "memcheck"), global_allocator)]
#[cfg_attr(
    feature = "memcheck",
    expect(dead_code, reason = "valgrind cannot see into mimalloc")
)]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every block comes from mimalloc, with the layout's size and at least its alignment.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller says.
        unsafe {
            match layout.align() <= align_of::<usize>() {
                true => libmimalloc_sys::mi_malloc(layout.size()).cast(),
                false => MiMalloc.alloc(layout),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller says.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller says.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller says.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

/// Gives this thread's unused pages back to the system.
pub fn release() {
    // SAFETY: the call has no preconditions.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
