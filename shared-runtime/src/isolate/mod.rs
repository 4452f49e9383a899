//! An isolate is a heap and a scheduler, run as one pool job or in a child process.

pub mod admission;
mod handle;
mod job;
mod places;
mod process;
pub(crate) mod roster;
pub mod service;
mod spares;
mod tenure;

pub use handle::{Handle, any_ended};
pub(crate) use job::{main_job, spawn_main};
pub use process::{ParentLink, spawn_process};
pub(crate) use process::{shut_down_parent_link, unblock_stopping_signals};
pub use roster::Origin;

pub use crate::link::{Failure, FailureKind, Report};
use crate::task::{Ending, Manners};
use crate::vm::{Language, Outcome, Vm};

/// A language, and how its isolates behave.
pub struct Dialect {
    pub language: &'static dyn Language,
    pub manners: Manners,
    /// Whether an isolate that is used again keeps its globals, apart from those that messages brought.
    pub keeps_globals: bool,
    /// Clears whatever else the front end keeps in `Vm::state` that the next user must not see.
    pub reset: fn(&mut Vm),
}

/// What an isolate is to do.
pub trait Work: Send {
    /// Runs as a native, at the bottom of the isolate's main task. It usually ends in a tail call.
    fn start(&mut self, vm: &mut Vm) -> Outcome;

    /// Runs outside any task, so it may read and pack values, but not raise, call or wait.
    fn finish(self: Box<Self>, vm: &mut Vm, ending: Ending) -> Report;

    /// Roughly how much memory it holds until it starts.
    fn size(&self) -> usize {
        0
    }

    /// It will never start, so whatever was moved into it goes back.
    fn turn_back(self: Box<Self>) {}

    /// How reports speak of it.
    fn origin(&self) -> Origin {
        Origin::default()
    }
}
