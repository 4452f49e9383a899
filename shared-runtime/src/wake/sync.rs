//! What the code that loom explores is built from. The models compile that code against their own copy of this module.

pub use std::sync::OnceLock;
pub use std::sync::atomic::{
    AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};
pub use std::thread::{Builder, yield_now};

pub use crossbeam_deque::{Injector, Steal, Stealer, Worker};
pub use parking_lot::{Condvar, Mutex, MutexGuard};
pub use spin::Once;

/// A lock for a few instructions' work. Releasing it is a plain store, which halves the cost of a hand-off
/// between isolates. A thread that finds it held yields, in case the holder has been descheduled.
pub type Spin<T> = spin::mutex::SpinMutex<T, spin::relax::Yield>;
pub type RawSpin = Spin<()>;
