//! Cancellation: a mark on a task that is never cleared.
//!
//! | The task is                 | The cancellation is raised                                        |
//! | --------------------------- | ----------------------------------------------------------------- |
//! | waiting                     | at once, and the wait is aborted                                  |
//! | running, or ready to run    | at its next wait, or at a safepoint once its grace period is over |
//! | inside a cleanup            | not there; the end of the cleanup counts as a safepoint           |
//! | supervising a group         | in the group's tasks, and it goes on waiting for them             |
//!
//! The *grace period* is one more turn. It lets a task store a value that it has just received. A cooperative
//! task is interrupted at a safepoint only if the program has been asked to stop. Otherwise, once its grace period is
//! over, operations that would normally finish without waiting fail too, so that a loop of them ends.

use super::Task;
use super::record::State;
use super::scheduler::{LONG_FUEL, SHARED_FUEL};
use crate::heap::{Gc, Value};
use crate::vm::{Cause, Fault, Flow, Outcome, Vm};

/// How many masked waits a cancelled cooperative task may make in a row. See `count_masked_wait`.
const MAX_MASKED_WAITS: u8 = 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    /// The program cancelled the task, or another task of its group has decided the outcome.
    Request,
    Deadline,
    /// The isolate is stopping. This replaces either of the other reasons.
    Stop,
}

#[derive(Clone, Copy, PartialEq)]
enum Grace {
    NotStarted,
    Running,
    Over,
}

#[derive(Clone, Copy)]
pub(super) struct Cancellation {
    pub reason: Reason,
    grace: Grace,
    /// Whether it is raised as the language's own error. If not, no handler can catch it.
    catchable: bool,
    /// Whether a cleanup has held it back since the last safepoint outside any cleanup.
    deferred: bool,
    /// Whether a cleanup has ever held it back.
    met_cleanup: bool,
    /// How many masked waits have been counted since it was last raised.
    masked_waits: u8,
}

impl Cancellation {
    pub const fn new(reason: Reason) -> Cancellation {
        Cancellation {
            reason,
            grace: Grace::NotStarted,
            catchable: true,
            deferred: false,
            met_cleanup: false,
            masked_waits: 0,
        }
    }

    pub const UNCATCHABLE: Cancellation = Cancellation {
        catchable: false,
        ..Cancellation::new(Reason::Stop)
    };

    /// Uncatchable, and with no grace period.
    pub const IMMEDIATE: Cancellation = Cancellation {
        grace: Grace::Over,
        ..Cancellation::UNCATCHABLE
    };
}

impl Task {
    /// Whether it was inside a cleanup at some time after it was cancelled.
    pub fn was_cancelled_in_cleanup(&self) -> bool {
        self.cancelled.is_some_and(|it| it.met_cleanup)
    }
}

impl Vm {
    pub fn cancel(&mut self, task: Gc<Task>) {
        self.cancel_all(vec![task], Cancellation::new(Reason::Request));
    }

    pub(super) fn cancel_all(&mut self, mut pending: Vec<Gc<Task>>, cancellation: Cancellation) {
        // Whether a task is stopped even if what it was waiting for has just happened.
        let aborts_woken = self.scheduler().manners.preemptive || cancellation.grace == Grace::Over;
        pending.reverse();
        while let Some(task) = pending.pop() {
            let is_new = self[task].cancelled.is_none_or(|earlier| {
                cancellation.reason == Reason::Stop && earlier.reason != Reason::Stop
            });
            if !is_new || self[task].ending().is_some() {
                continue;
            }
            self.edit(task).cancelled = Some(cancellation);
            let state = self[task].state;
            let is_woken = matches!(state, State::Received(_) | State::Polling(_));
            let can_abort = self[task].is_waiting() || is_woken && aborts_woken;
            if !can_abort || self.is_task_shielded(task) {
                continue;
            }
            match state {
                State::Supervising(group) => {
                    pending.extend(self[group].tasks.iter().rev());
                    continue;
                }
                State::Awaiting(slot) | State::Polling(slot) => {
                    if self.scheduler().futures.must_finish(slot) {
                        // It may be able to finish sooner, now that it is not wanted.
                        self.queue_poll(slot);
                        continue;
                    }
                    self.scheduler().futures.release(slot);
                }
                State::Received(handoff) => self.give_back(handoff),
                _ => {}
            }
            let aborted = State::Notified(|vm, _| Err(vm.raise_cancellation()), Value::NIL);
            if is_woken {
                // It is in the ready queue already.
                self.expire_ticket(task, aborted);
            } else {
                self.end_wait(task, aborted);
            }
        }
    }

    /// Whether `check_cancelled` would raise.
    pub(crate) fn is_cancelled(&mut self) -> bool {
        self.cancellation().is_some()
    }

    /// Raises if the running task has been cancelled, and is not in a cleanup. A native that changes the outside
    /// world without waiting, such as one that starts a program, calls this first.
    #[inline(always)]
    pub fn check_cancelled(&mut self) -> Outcome<()> {
        match self.cancellation() {
            Some(_) => Err(self.raise_cancellation()),
            None => Ok(()),
        }
    }

    /// Raises if the running task must not take a value from a channel or a queue, because its cancellation could
    /// arrive before it has stored that value. Call it before taking anything.
    #[inline(always)]
    pub fn check_may_receive(&mut self) -> Outcome<()> {
        let task = self.current_task();
        if !self[task].is_cancelled() {
            return Ok(());
        }
        std::hint::cold_path();
        if self.scheduler().manners.preemptive {
            self.check_cancelled()
        } else {
            self.check_overdue()
        }
    }

    /// Like `check_cancelled`, but only once the grace period is over. It is for an operation that seldom waits, such
    /// as printing: a handler can still report the cancellation, but a loop of such operations ends.
    #[inline]
    pub fn check_overdue(&mut self) -> Outcome<()> {
        let task = self.current_task();
        match self[task].cancelled {
            Some(cancellation) if cancellation.grace == Grace::Over => self.check_cancelled(),
            _ => Ok(()),
        }
    }

    /// The running task's cancellation, unless it is in a cleanup.
    #[inline(always)]
    pub(super) fn cancellation(&mut self) -> Option<Cancellation> {
        let task = self.current_task();
        self[task].cancelled.filter(|_| !self.is_shielded())
    }

    /// For a task that is about to start a group. Gives the cancellation that the group's tasks start with.
    ///
    /// A cooperative task's children run up to their first wait even so.
    pub(super) fn cancellation_for_children(&mut self) -> Outcome<Option<Cancellation>> {
        let Some(cancellation) = self.cancellation() else {
            return Ok(None);
        };
        if self.scheduler().manners.preemptive
            || cancellation.reason == Reason::Stop
            || cancellation.grace == Grace::Over
        {
            return Err(self.raise_cancellation());
        }
        self.count_masked_wait()?;
        Ok(Some(Cancellation::new(cancellation.reason)))
    }

    /// Counts a wait that a cooperative task's cancellation does not fail: one for a group, or those in a cleanup
    /// that has just ended. Raises after a few, or a loop that waits in no other way would never end.
    fn count_masked_wait(&mut self) -> Outcome<()> {
        let task = self.current_task();
        let count = self[task].cancelled.map_or(0, |it| it.masked_waits);
        if count == MAX_MASKED_WAITS {
            return Err(self.raise_cancellation());
        }
        self.update_cancellation(|it| it.masked_waits += 1);
        Ok(())
    }

    /// For a cancelled task that is given a turn after a wait.
    #[cold]
    pub(super) fn resume_cancelled(&mut self) {
        if self.is_shielded() {
            self.defer_cancellation();
        }
    }

    /// For a task that has stopped at a safepoint. Raises its cancellation if that is due.
    #[inline]
    pub(super) fn checkpoint(&mut self) -> Outcome<()> {
        let task = self.current_task();
        match self[task].cancelled {
            Some(cancellation) => self.checkpoint_cancelled(cancellation),
            None => Ok(()),
        }
    }

    /// The first row that fits decides. A task is *interruptible* if it is preemptive, or the program is stopping.
    ///
    /// | The task                                                 | At this safepoint it                          |
    /// | -------------------------------------------------------- | --------------------------------------------- |
    /// | cannot be interrupted, and has had its grace period      | runs on, as its next wait will raise          |
    /// | is preemptive, and has only just been cancelled          | starts its grace period                       |
    /// | is in a cleanup                                          | runs on, until that cleanup ends              |
    /// | was interrupted at a REPL                                | raises, and no handler can catch that         |
    /// | has had its grace period                                 | raises                                        |
    /// | is preemptive, and has just left a cleanup               | may return a value, but raises at the next    |
    /// | cannot be interrupted, and has just left a cleanup       | counts that, so that a loop of cleanups ends  |
    /// | is interruptible, and has used up its grace period now   | raises                                        |
    /// | is anything else                                         | starts or ends its grace period               |
    #[cold]
    fn checkpoint_cancelled(&mut self, cancellation: Cancellation) -> Outcome<()> {
        let scheduler = self.scheduler();
        let preemptive = scheduler.manners.preemptive;
        let breaking = scheduler.signals.breaking;
        let interruptible =
            preemptive || cancellation.reason == Reason::Stop && scheduler.stop.is_requested();
        let Cancellation {
            grace, deferred, ..
        } = cancellation;

        if grace == Grace::Over && !(interruptible || deferred || breaking) {
            return Ok(());
        }
        if preemptive && grace == Grace::NotStarted && !deferred {
            self.advance_grace();
            return Ok(());
        }
        if self.is_shielded() {
            self.defer_cancellation();
            return Ok(());
        }
        if breaking {
            // A loop whose body catches everything would swallow an error, as its safepoint is in that body.
            self.update_cancellation(|it| it.catchable = false);
            return Err(self.raise_cancellation());
        }
        self.update_cancellation(|it| it.deferred = false);
        match grace {
            Grace::Over => return Err(self.raise_cancellation()),
            // A cleanup has just ended. The task may return a value from here, but may not call or loop.
            _ if preemptive && deferred => {
                self.update_cancellation(|it| it.grace = Grace::Over);
                self.refuel(0);
            }
            _ if deferred && !interruptible => self.count_masked_wait()?,
            Grace::Running if interruptible => return Err(self.raise_cancellation()),
            Grace::NotStarted | Grace::Running => self.advance_grace(),
        }
        Ok(())
    }

    /// Starts the running task's grace period, or ends it if it has started.
    fn advance_grace(&mut self) {
        self.update_cancellation(|it| {
            it.grace = match it.grace {
                Grace::NotStarted => Grace::Running,
                Grace::Running | Grace::Over => Grace::Over,
            }
        });
        let preemptive = self.scheduler().manners.preemptive;
        self.refuel(if preemptive { SHARED_FUEL } else { LONG_FUEL });
    }

    /// The running task is in a cleanup, so its cancellation is looked at again when that ends.
    fn defer_cancellation(&mut self) {
        // A cooperative task's cancellation is already on its way to the handlers, which must not be interrupted.
        if !self.scheduler().manners.preemptive && self.is_cleaning_up_to_stop() {
            return;
        }
        self.update_cancellation(|it| {
            it.deferred = true;
            it.met_cleanup = true;
        });
        self.watch_cleanups(true);
    }

    /// Raises the cancellation of the running task, which must have one.
    #[cold]
    pub(super) fn raise_cancellation(&mut self) -> Flow {
        let task = self.current_task();
        let cancellation = self[task].cancelled.expect("the task is cancelled");
        let raised = if cancellation.catchable {
            let timed_out = cancellation.reason == Reason::Deadline;
            self.fault(Fault::Cancelled { timed_out })
        } else {
            self.unwind(Cause::Cancel)
        };
        let Some(record) = self.intercept(raised) else {
            return raised;
        };
        self.edit(record).is_cancellation = true;

        // A handler gets a new grace period. If there can be no handler, only a jump out of a cleanup could
        // make the task carry on, and then the cancellation is raised again.
        let may_be_handled = self[record].error().is_some();
        self.update_cancellation(|it| {
            it.catchable &= it.reason != Reason::Stop;
            it.deferred = !may_be_handled;
            it.masked_waits = 0;
            it.grace = if may_be_handled {
                Grace::NotStarted
            } else {
                Grace::Over
            };
        });
        self.watch_cleanups(!may_be_handled);
        self.rethrow(record)
    }

    fn update_cancellation(&mut self, update: impl FnOnce(&mut Cancellation)) {
        let task = self.current_task();
        if let Some(cancellation) = &mut self.edit(task).cancelled {
            update(cancellation);
        }
    }
}
