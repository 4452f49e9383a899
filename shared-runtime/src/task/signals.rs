//! What a signal does to an isolate: it stops every task, or it calls the program's handler.

use std::io;
use std::sync::OnceLock;

use super::{Doorbell, Task};
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::io::signal::{self, SIGINT, SIGTERM};
use crate::object;
use crate::vm::Vm;
use crate::wake::Outside;

#[derive(Default)]
pub struct Signals {
    handlers: Vec<(Value, Value)>,
    /// The signal that is stopping the program.
    pub stopping: Option<i32>,
    /// Whether a cancelled task stops at its next safepoint, even where manners would have it run on to a wait.
    pub breaking: bool,
    /// A handler may yet wake a task, so a program that has one is never deadlocked.
    outside: Option<Outside>,
}

object!(Signals: handlers);

/// Called between turns, in an isolate that `Handle::break_in` has rung.
pub(crate) static ON_BREAK: OnceLock<fn(&mut Vm)> = OnceLock::new();

impl Vm {
    /// From now on, `SIGINT` and `SIGTERM` cancel every task, and the isolate ends when they all have.
    pub(crate) fn stop_on_signals(&mut self) {
        [SIGINT, SIGTERM]
            .into_iter()
            .for_each(|number| signal::redirect(number, self.signal_bell()));
    }

    /// Cancels a task however busy it is, and any that would otherwise never let it have a turn.
    pub(crate) fn break_off(&mut self, task: Option<Gc<Task>>) {
        let scheduler = self.scheduler();
        scheduler.signals.breaking = true;
        let in_the_way = scheduler.current.filter(|_| !scheduler.manners.preemptive);
        self.cancel_all(task.into_iter().chain(in_the_way).collect(), false);
    }

    /// Goes back to the language's manners after `break_off`.
    pub(crate) fn end_break(&mut self) {
        self.scheduler().signals.breaking = false;
    }

    /// The signal that cancelled every task, if one has.
    pub fn stopping_signal(&mut self) -> Option<i32> {
        self.scheduler().signals.stopping
    }

    /// Has a signal call `handler` with its number, in a task of its own that interrupts a busy one. The
    /// handler should end in `signal::handled` or `signal::decline`.
    pub fn trap_signal(&mut self, number: i32, handler: Value) -> io::Result<()> {
        signal::trap(number, self.signal_bell())?;
        let signals = &mut self.scheduler().signals;
        signals
            .handlers
            .retain(|&(trapped, _)| trapped != Value::int(number));
        signals.handlers.push((Value::int(number), handler));
        signals.outside.get_or_insert_with(Outside::awaited);
        Ok(())
    }

    /// An isolate that has ended declines its signals.
    fn signal_bell(&mut self) -> impl Fn(i32) + Send + Sync + use<> {
        let doorbell = self
            .scheduler()
            .futures
            .doorbell
            .get_or_insert_default()
            .clone();
        move |number| match doorbell.is_retired() {
            true => signal::decline(number),
            false => doorbell.ring(Doorbell::FIRST_SIGNAL + number as u32),
        }
    }

    #[cold]
    pub(super) fn answer_signal(&mut self, number: i32) {
        let handlers = &self.scheduler().signals.handlers;
        if let Some(&(number, handler)) = handlers
            .iter()
            .find(|(trapped, _)| *trapped == Value::int(number))
        {
            let task = self.new_task(ClassId::INTERNAL, handler, &[number]);
            self.spawn(task);
            self.scheduler().contested = true;
        } else if self.scheduler().signals.stopping.is_none() {
            let scheduler = self.scheduler();
            (scheduler.signals.stopping, scheduler.manners.drains) = (Some(number), true);
            let roots = self
                .live_tasks()
                .into_iter()
                .filter(|&task| self[task].group.is_none())
                .collect();
            self.cancel_all(roots, false);
        }
    }
}
