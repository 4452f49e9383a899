//! Shows what a program's tasks are doing: in a deadlock, on `SIGQUIT`, and in a trace.

mod census;
mod cycles;
mod listing;
pub(crate) mod trace;

pub(crate) use census::{dump, explain_stall};
pub use listing::activity;
