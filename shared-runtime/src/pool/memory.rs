//! The process's allocator. It keeps freed pages by thread, so each pool thread must return its own.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Gives this thread's unused pages back to the system.
#[allow(unsafe_code)]
pub fn release() {
    // SAFETY: the call has no preconditions.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
