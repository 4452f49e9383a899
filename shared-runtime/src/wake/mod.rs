//! Waiting across threads.
//!
//! Such a wait is a plain `Future`. A wake-up hands nothing over: it only says "try again". So what a
//! waiter wants stays where it is until the waiter takes it, and dropping the future, which is how a
//! timeout or a cancellation aborts a wait, can lose nothing.

mod latch;
mod monitor;
mod outside;
pub(crate) mod sync;

pub use latch::Latch;
pub use monitor::{Guarded, Locked, Monitor, Queue, SlowMonitor};
pub use outside::Outside;
pub(crate) use sync::Spin;
