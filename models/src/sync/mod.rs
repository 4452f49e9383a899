//! The runtime's `wake::sync`, over loom. Whatever a modelled file takes from that module needs its like here.

mod atomic;
mod lock;
mod queues;
pub mod threads;

pub use std::sync::atomic::Ordering;

pub use atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use lock::{
    Condvar, Mutex, Mutex as Spin, MutexGuard, OnceLock, OnceLock as Once, RawLock as RawSpin,
};
pub use queues::{Injector, Steal, Stealer, Worker};
pub use threads::{Builder, yield_now};
