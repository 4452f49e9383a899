//! The program's own signal handlers, and the REPL's Ctrl-C.

use std::io;
use std::sync::OnceLock;

use super::cancel::{Cancellation, Reason};
use super::{Doorbell, Task};
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::io::signal;
use crate::object;
use crate::vm::Vm;
use crate::wake::Outside;

#[derive(Default)]
pub struct Signals {
    handlers: Vec<(Value, Value)>,
    /// Whether a cancelled task stops at its next safepoint, even where manners would have it run on to a wait.
    pub breaking: bool,
    /// A handler may yet wake a task, so a program that has one is never deadlocked.
    outside: Option<Outside>,
}

object!(Signals: handlers);

/// Called between turns, in an isolate that `Handle::break_in` has rung.
pub(crate) static ON_BREAK: OnceLock<fn(&mut Vm)> = OnceLock::new();

impl Vm {
    /// Cancels a task however busy it is, and any that would otherwise never let it have a turn.
    pub(crate) fn break_off(&mut self, task: Option<Gc<Task>>) {
        let scheduler = self.scheduler();
        scheduler.signals.breaking = true;
        let in_the_way = scheduler.current.filter(|_| !scheduler.manners.preemptive);
        let tasks = task.into_iter().chain(in_the_way).collect();
        self.cancel_all(tasks, Cancellation::new(Reason::Request));
    }

    /// Goes back to the language's manners after `break_off`.
    pub(crate) fn end_break(&mut self) {
        self.scheduler().signals.breaking = false;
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
        }
    }
}
