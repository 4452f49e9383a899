//! The cooperative scheduler of one isolate.
//!
//! Every wait is the same three steps. The task *parks* and leaves a ticket somewhere. Then either
//! somebody *wakes* it with that ticket, or a cancellation *aborts* the wait. Whichever comes first makes
//! the ticket stale, so exactly one wins, and whoever holds a stale ticket just drops it.
//!
//! Channels, joins, sleeps, groups and futures are all built on that. The languages differ only in their
//! [`Manners`], and in what `Language::fault` makes of a cancellation.

mod agenda;
mod cancel;
mod channel;
mod doorbell;
mod future;
mod group;
mod park;
mod ready;
mod record;
mod scheduler;
mod signals;
mod stop;
mod timers;
mod unjoined;
mod view;

pub use channel::Channel;
pub(crate) use doorbell::Doorbell;
pub(crate) use future::Pending;
pub use future::{OnCancel, Wait};
pub use group::{Group, Rule};
pub use park::{Then, Ticket};
pub use record::{Ending, Task};
pub(crate) use scheduler::Pause;
pub(crate) use signals::ON_BREAK;
pub(crate) use unjoined::{NEVER_JOINED, Notice};
pub(crate) use view::ON_ROLL_CALL;
pub use view::{Awaited, Doing, TaskView};

#[derive(Clone, Copy, Default)]
pub struct Manners {
    /// Whether busy tasks take turns and can be cancelled, rather than only at waits.
    pub preemptive: bool,
    /// Whether the main task's end cancels the others and waits for them, rather than abandoning them.
    pub drains: bool,
    /// Whether `SIGINT`, `SIGTERM` and `SIGHUP` cancel the main task and then the others, so that their cleanups run.
    /// If not, a signal that the program does not handle just ends the process.
    pub unwinds_on_signal: bool,
}
