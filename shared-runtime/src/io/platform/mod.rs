//! The calls that only Linux has. On another system each one fails as unsupported, until it is ported.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod calls;

pub use calls::*;

#[derive(Clone, Copy)]
pub enum Lock {
    Shared,
    Exclusive,
    Released,
}

pub struct ProcessStatus {
    pub id: u32,
    pub group: u32,
    /// In clock ticks since the system started.
    pub start_time: u64,
    /// A process that has ended keeps its id until it is reaped.
    pub has_ended: bool,
}
