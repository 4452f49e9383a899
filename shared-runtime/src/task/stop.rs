//! How an isolate stops: the first two steps of the procedure in [`crate::io::stop`].
//!
//! One task *leads* the stop: the main task, or the task that called exit. It unwinds first, and no other task is
//! cancelled until it has ended. The library's helper tasks are neither cancelled nor waited for.

use super::cancel::{Cancellation, Reason};
use super::record::State;
use super::{Doorbell, Ending, Task};
use crate::code::ClassId;
use crate::heap::{Gc, Trace, Tracer};
use crate::io::stop::{self, Request};
use crate::vm::{Backtrace, Cause, Flow, Unwind, Vm};

/// While the program is stopping, a cooperative task that uses up its fuel this many times without waiting is
/// preempted. Otherwise the tasks that are being stopped would never get a turn.
const MAX_REFUELS: u32 = 256;

/// Tasks that are left after this many rounds of step 2 are abandoned. Otherwise one that spawns its own replacement
/// would never let the isolate end.
const MAX_ROUNDS: u8 = 16;

#[derive(Default)]
pub struct Stopping {
    /// The isolate ends when this task has, and then any that are `remaining`.
    pub(super) leader: Option<Gc<Task>>,
    /// Whether this is the main isolate of a command, so that requests to stop the process come here.
    stops_process: bool,
    /// Whether such a request has come.
    requested: bool,
    /// Whether an exit call is running its handlers, so that a request cancels nothing.
    runs_exit_handlers: bool,
    /// The status of an exit call that ends the isolate.
    exit_status: Option<i32>,
    /// After the leader has ended, how many cancelled tasks are still running their cleanups. Tasks in groups are not
    /// counted, as their parents wait for them.
    remaining: usize,
    /// How many times the remaining tasks have been cancelled.
    rounds: u8,
    /// The number of the task that last used up its fuel, and how many times in a row it has.
    refuels: (u32, u32),
}

impl Trace for Stopping {
    fn trace(&self, tracer: &mut Tracer) {
        self.leader.trace(tracer);
    }
}

impl Task {
    fn is_being_stopped(&self) -> bool {
        self.cancelled.is_some_and(|it| it.reason == Reason::Stop)
    }
}

impl Stopping {
    #[inline]
    pub(super) fn is_requested(&self) -> bool {
        self.requested
    }

    /// Whether the leader has ended, and other tasks are being waited for.
    #[inline]
    pub(super) fn is_draining(&self) -> bool {
        self.remaining > 0
    }
}

impl Vm {
    /// From now on, a request to stop the process stops this isolate.
    pub(crate) fn receive_stop_requests(&mut self) {
        let scheduler = self.scheduler();
        scheduler.stop.stops_process = true;
        let doorbell = scheduler.futures.doorbell.get_or_insert_default().clone();
        stop::on_request(move || doorbell.ring(Doorbell::STOP));
    }

    /// Whether the process ends when this isolate does.
    pub fn stops_process(&mut self) -> bool {
        self.scheduler().stop.stops_process
    }

    /// Whether a task has made an exit call that will end this isolate.
    pub(crate) fn is_exiting(&mut self) -> bool {
        self.scheduler().stop.exit_status.is_some()
    }

    /// For a language whose exit call runs handlers in place, and does not unwind. No later request interrupts them.
    pub fn begin_exit_handlers(&mut self) {
        self.scheduler().stop.runs_exit_handlers = true;
    }

    /// Step 1, for a signal, a closed output or an exit call in another isolate.
    #[cold]
    pub(super) fn answer_stop_request(&mut self) {
        let scheduler = self.scheduler();
        scheduler.stop.requested = true;
        let cancellation = match stop::requested() {
            Some(Request::Signal(_)) => Cancellation::new(Reason::Stop),
            Some(Request::OutputLost) => Cancellation::UNCATCHABLE,
            Some(Request::Exit(_)) | None => Cancellation::IMMEDIATE,
        };
        let leader = scheduler
            .stop
            .leader
            .filter(|_| !scheduler.stop.runs_exit_handlers);
        self.cancel_all(leader.into_iter().collect(), cancellation);
        stop::acknowledge();
    }

    /// Step 1, for an exit call that ends the isolate from any task. The running task unwinds through its cleanups,
    /// followed by the tasks that supervise it. Every other task, apart from helpers, ends where it is.
    ///
    /// The isolate then ends with `Cause::Exit`, whatever the cleanups do.
    #[cold]
    pub fn exit_isolate(&mut self, status: i32) -> Flow {
        let exiting = self.current_task();
        let lineage: Vec<_> =
            std::iter::successors(Some(exiting), |&task| self.supervisor_of(task)).collect();
        for &task in &lineage {
            self.edit(task).cancelled = Some(Cancellation::IMMEDIATE);
        }
        let scheduler = self.scheduler();
        scheduler.stop.leader = lineage.last().copied();
        scheduler.stop.exit_status = Some(status);
        scheduler.stop.remaining = 0;
        if scheduler.stop.stops_process {
            stop::note_exit(status);
        }
        self.abandon_all_but(&lineage);
        self.watch_cleanups(true);
        self.unwind(Cause::Exit(status))
    }

    /// Ends tasks as if they had been cancelled, but without running their cleanups. Helpers and their groups go on,
    /// unless the helper is one of `spared`.
    fn abandon_all_but(&mut self, spared: &[Gc<Task>]) {
        let spared: foldhash::HashSet<u32> = spared.iter().map(|&task| self[task].number).collect();
        let mut pending = self.root_tasks();
        pending.extend(
            self.scheduler()
                .stop
                .leader
                .filter(|&it| self.is_helper(it)),
        );
        let mut abandoned = Vec::new();
        while let Some(task) = pending.pop() {
            if let State::Supervising(group) = self[task].state {
                pending.extend(&self[group].tasks);
            }
            if self[task].ending().is_none() && !spared.contains(&self[task].number) {
                self.edit(task).cancelled = Some(Cancellation::IMMEDIATE);
                abandoned.push(task);
            }
        }

        let record = Unwind::new(Cause::Cancel, Backtrace::default());
        let record = self.alloc(ClassId::INTERNAL, record);
        // Children go first, as the end of a group wakes its parent.
        for &task in abandoned.iter().rev() {
            match self[task].state {
                State::Awaiting(slot) | State::Polling(slot) => {
                    self.scheduler().futures.release(slot)
                }
                State::Received(handoff) => self.give_back(handoff),
                _ => {}
            }
            self.expire_ticket(task, State::Running);
            self.retire(task, Err(record));
        }
        let mut ready = std::mem::take(self.scheduler().ready.rearrange());
        ready.retain(|&task| self[task].ending().is_none());
        *self.scheduler().ready.rearrange() = ready;
    }

    /// Step 2, once the leader has ended. Gives the isolate's ending, unless there are tasks to wait for.
    ///
    /// Tasks that their cleanups spawn run as usual. Any that are left afterwards are cancelled in another round.
    #[cold]
    pub(super) fn cancel_remaining(&mut self) -> Option<Ending> {
        let scheduler = self.scheduler();
        let manners = scheduler.manners;
        let stop = &scheduler.stop;
        let cleans_up = manners.drains || manners.unwinds_on_signal && stop.requested;
        if cleans_up && stop.exit_status.is_none() && stop.rounds < MAX_ROUNDS && scheduler.live > 0
        {
            scheduler.stop.rounds += 1;
            let remaining = self.root_tasks();
            self.scheduler().stop.remaining = remaining.len();
            self.cancel_all(remaining, Cancellation::new(Reason::Stop));
        }
        self.isolate_ending()
    }

    /// For a task outside any group that has ended during step 2. Gives the isolate's ending if it was the last.
    #[cold]
    pub(super) fn ended_while_draining(&mut self, task: Gc<Task>) -> Option<Ending> {
        if !self[task].is_being_stopped() {
            return None;
        }
        let stop = &mut self.scheduler().stop;
        stop.remaining -= 1;
        if stop.is_draining() {
            None
        } else {
            self.cancel_remaining()
        }
    }

    fn isolate_ending(&mut self) -> Option<Ending> {
        let stop = &self.scheduler().stop;
        if stop.is_draining() {
            return None;
        }
        let leader = stop.leader?;
        let Some(status) = stop.exit_status else {
            return self[leader].ending();
        };
        let record = Unwind::new(Cause::Exit(status), Backtrace::default());
        Some(Err(self.alloc(ClassId::INTERNAL, record)))
    }

    /// For a task that has used up its fuel while the program is stopping.
    #[cold]
    pub(super) fn preempt_if_in_the_way(&mut self, task: Gc<Task>) {
        if self[task].is_being_stopped() {
            return;
        }
        let number = self[task].number;
        let scheduler = self.scheduler();
        let (last, count) = scheduler.stop.refuels;
        let count = if last == number { count + 1 } else { 1 };
        scheduler.stop.refuels = (number, count % MAX_REFUELS);
        scheduler.contested |= count == MAX_REFUELS;
    }

    /// The live tasks that are in no group, apart from helpers.
    fn root_tasks(&mut self) -> Vec<Gc<Task>> {
        let mut tasks = self.live_tasks();
        tasks.retain(|&task| self[task].group.is_none() && !self.is_helper(task));
        tasks
    }

    fn supervisor_of(&self, task: Gc<Task>) -> Option<Gc<Task>> {
        Some(self[self[task].group?].parent)
    }

    fn is_helper(&self, task: Gc<Task>) -> bool {
        Some(task.value().class()) == self.language().vocabulary().helper
    }
}
