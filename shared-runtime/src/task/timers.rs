//! Sleeps and deadlines. A timer is just a ticket, so one whose wait has ended needs no removing.

use std::cmp::Ordering;
use std::time::Duration;

use super::Ticket;
use super::agenda::Agenda;
use super::park::give;
use super::record::State;
use crate::heap::{Trace, Tracer, Value};
use crate::pool::{self, Time};
use crate::vm::{Outcome, Vm};

#[derive(Default)]
pub struct Timers {
    agenda: Agenda<Timer>,
    set: u64,
    /// How many timers there may be before the stale ones are dropped.
    prune_at: usize,
}

struct Timer {
    /// When it is due, and then the order in which it was set.
    key: (Time, u64),
    ticket: Ticket,
}

impl Ord for Timer {
    fn cmp(&self, other: &Timer) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for Timer {
    fn partial_cmp(&self, other: &Timer) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Timer {
    fn eq(&self, other: &Timer) -> bool {
        self.key == other.key
    }
}

impl Eq for Timer {}

impl Trace for Timers {
    fn trace(&self, tracer: &mut Tracer) {
        self.agenda
            .iter()
            .for_each(|timer| timer.ticket.trace(tracer));
    }
}

impl Vm {
    /// Parks the running task for at least this long. Gives nil.
    pub fn sleep(&mut self, duration: Duration) -> Outcome {
        if duration.is_zero() {
            return self.yield_now();
        }
        self.park(Value::NIL, give, |vm, ticket| {
            vm.set_timer(ticket, Time::now() + duration)
        })
    }

    pub(super) fn set_timer(&mut self, ticket: Ticket, due: Time) {
        let due = pool::chance().map_or(due, |mut chance| due + chance.slack());
        let timers = &mut self.scheduler().timers;
        if timers.agenda.len() >= timers.prune_at {
            let mut agenda = std::mem::take(&mut timers.agenda);
            agenda.retain(|timer| self.is_valid(timer.ticket));
            let timers = &mut self.scheduler().timers;
            (timers.prune_at, timers.agenda) = (agenda.len() * 2 + 16, agenda);
        }
        let timers = &mut self.scheduler().timers;
        timers.set += 1;
        timers.agenda.push(Timer {
            key: (due, timers.set),
            ticket,
        });
    }

    /// When the first timer that still matters is due.
    #[inline(always)]
    pub(crate) fn next_deadline(&mut self) -> Option<Time> {
        while self.scheduler().timers.agenda.len() > 0 {
            let &Timer {
                key: (due, _),
                ticket,
            } = self.scheduler().timers.agenda.least()?;
            if self.is_valid(ticket) {
                return Some(due);
            }
            self.scheduler().timers.agenda.pop();
        }
        None
    }

    #[inline(always)]
    pub(super) fn fire_timers(&mut self) {
        let mut now = None;
        while self
            .next_deadline()
            .is_some_and(|due| due <= *now.get_or_insert_with(Time::now))
        {
            let Some(Timer { ticket, .. }) = self.scheduler().timers.agenda.pop() else {
                break;
            };
            match self[ticket.task].state {
                State::Awaiting(slot) | State::Polling(slot) => self.time_out_future(slot),
                State::Supervising(group) => self.time_out_group(group),
                _ => _ = self.wake(ticket, Value::NIL),
            }
        }
    }
}
