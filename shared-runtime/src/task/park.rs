//! The one primitive: park, then wake or abort.

use std::collections::VecDeque;

use super::Task;
use super::record::State;
use crate::heap::{Gc, Heap, Prune, Trace, Tracer, Value};
use crate::vm::{Flow, Outcome, Vm};

/// Computes the outcome of a wait. It runs in the task that waited, so it may raise or call as a native may.
pub type Then = fn(&mut Vm, Value) -> Outcome;

/// The right to end one wait of one task.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub(super) task: Gc<Task>,
    serial: u32,
}

impl Trace for Ticket {
    fn trace(&self, tracer: &mut Tracer) {
        self.task.trace(tracer);
    }
}

impl Heap {
    /// Whether that wait is still going on.
    #[inline(always)]
    pub fn is_valid(&self, ticket: Ticket) -> bool {
        self[ticket.task].serial == ticket.serial
    }

    /// Adds to a queue of waiters. Stale entries are dropped before it grows, so it stays in proportion
    /// to the live ones however many waits are aborted.
    #[inline]
    pub fn enqueue<T>(&self, queue: &mut VecDeque<(Ticket, T)>, ticket: Ticket, payload: T) {
        queue.prune_if_full(|(ticket, _)| self.is_valid(*ticket));
        queue.push_back((ticket, payload));
    }
}

impl Vm {
    /// Parks the running task, unless it is cancelled. `leave` puts the ticket where a waker will find it. `on` is
    /// the channel or task that it waits for, or nil for a sleep.
    #[inline(always)]
    pub fn park(&mut self, on: Value, then: Then, leave: impl FnOnce(&mut Vm, Ticket)) -> Outcome {
        self.check_cancelled()?;
        let ticket = self.begin_wait(State::Parked(then, on));
        leave(self, ticket);
        Err(Flow::PARK)
    }

    /// Ends a wait with this value as its result. False if the ticket is stale.
    #[inline(always)]
    pub fn wake(&mut self, ticket: Ticket, value: Value) -> bool {
        let valid = self.is_valid(ticket);
        if valid {
            self.end_wait(ticket.task, State::Woken(value));
        }
        valid
    }

    /// Ends a wait by passing this value to its `Then`. False if the ticket is stale.
    #[inline]
    pub fn notify(&mut self, ticket: Ticket, value: Value) -> bool {
        let State::Parked(then, _) = self[ticket.task].state else {
            return false;
        };
        let valid = self.is_valid(ticket);
        if valid {
            self.end_wait(ticket.task, State::Notified(then, value));
        }
        valid
    }

    /// Lets every task that is ready have a turn. Gives nil.
    pub fn yield_now(&mut self) -> Outcome {
        self.park(Value::NIL, give, |vm, ticket| {
            _ = vm.wake(ticket, Value::NIL)
        })
    }

    #[inline(always)]
    pub(super) fn begin_wait(&mut self, state: State) -> Ticket {
        let task = self.current_task();
        let mut edit = self.edit(task);
        edit.state = state;
        Ticket {
            task,
            serial: edit.serial,
        }
    }

    /// Makes a task ready, and its ticket stale.
    #[inline(always)]
    pub(super) fn end_wait(&mut self, task: Gc<Task>, state: State) {
        self.expire_ticket(task, state);
        self.scheduler().ready.push(task);
        self.hurry();
    }

    #[inline(always)]
    pub(super) fn expire_ticket(&mut self, task: Gc<Task>, state: State) {
        let mut edit = self.edit(task);
        (edit.state, edit.serial) = (state, edit.serial.wrapping_add(1));
    }
}

pub(super) fn give(_: &mut Vm, value: Value) -> Outcome {
    Ok(value)
}
