//! What the runtime tells a tracer. With none, each place that could tell costs one branch.

use std::sync::OnceLock;

use super::Vm;
use crate::heap::Value;

/// A queue is known by its address, and a task by its number in the running isolate.
pub enum Event<'a> {
    /// This thread is about to run this isolate.
    Entered(&'a mut Vm),
    /// This task is about to run.
    Resumed(&'a mut Vm, Value),
    /// The running task has begun to wait.
    Parked(&'a mut Vm),
    /// The running task has ended.
    Ended,
    Collecting,
    Collected,
    /// A message has joined a queue, from the running task unless it is from one that is `waiting`.
    Queued {
        queue: usize,
        was_empty: bool,
        waiting: Option<u32>,
    },
    /// The running task has taken a queue's oldest message.
    Taken {
        queue: usize,
    },
    /// The running task has given a message straight to one that is waiting.
    Handed {
        to: u32,
    },
}

static LISTENER: OnceLock<fn(Event)> = OnceLock::new();

pub fn listen(listener: fn(Event)) {
    LISTENER.get_or_init(|| listener);
}

#[inline(always)]
pub fn is_on() -> bool {
    LISTENER.get().is_some()
}

#[inline(always)]
pub fn tell<'a>(event: impl FnOnce() -> Event<'a>) {
    if let Some(listener) = LISTENER.get() {
        std::hint::cold_path();
        listener(event());
    }
}
