//! Cancellation is a flag that is never cleared. It fails the task's present wait and every later one,
//! except inside a cleanup. A task that supervises a group passes it on, and waits for the group to end.

use super::Task;
use super::record::State;
use crate::heap::{Gc, Value};
use crate::vm::{Fault, Outcome, Vm};

impl Vm {
    pub fn cancel(&mut self, task: Gc<Task>) {
        self.cancel_all(vec![task], false);
    }

    pub(super) fn cancel_all(&mut self, mut pending: Vec<Gc<Task>>, timed_out: bool) {
        pending.reverse();
        while let Some(task) = pending.pop() {
            if self[task].ending().is_some() || self[task].is_cancelled() {
                continue;
            }
            self.edit(task).cancelled = Some(timed_out);
            if !self[task].is_waiting() || self.is_task_shielded(task) {
                continue;
            }
            match self[task].state {
                State::Supervising(group) => {
                    pending.extend(self[group].tasks.iter().rev());
                    continue;
                }
                State::Awaiting(slot) => self.scheduler().futures.release(slot),
                _ => {}
            }
            self.end_wait(
                task,
                State::Notified(raise_cancelled, Value::bool(timed_out)),
            );
        }
    }

    /// Raises if the running task has been cancelled, and is not in a cleanup.
    #[inline(always)]
    pub fn check_cancelled(&mut self) -> Outcome<()> {
        match self.cancellation() {
            Some(timed_out) => Err(self.fault(Fault::Cancelled { timed_out })),
            None => Ok(()),
        }
    }

    #[inline(always)]
    pub(super) fn cancellation(&mut self) -> Option<bool> {
        let task = self.current_task();
        self[task].cancelled.filter(|_| !self.is_shielded())
    }
}

fn raise_cancelled(vm: &mut Vm, timed_out: Value) -> Outcome {
    Err(vm.fault(Fault::Cancelled {
        timed_out: timed_out == Value::TRUE,
    }))
}
