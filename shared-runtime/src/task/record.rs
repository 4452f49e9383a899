//! A task, and its life from spawn to join.

use smallvec::SmallVec;

use super::cancel::Cancellation;
use super::channel::Handoff;
use super::scheduler::Scheduler;
use super::{Group, Notice, Then, Ticket};
use crate::code::{ClassId, Symbol};
use crate::heap::{Gc, Heap, Object, Trace, Tracer, Value};
use crate::vm::{Coroutine, Outcome, Place, Unwind, Vm};

/// What a task's stack counts for towards a collection.
const USUAL_STACK_BYTES: usize = 128;

/// A task's result, or what unwound it.
pub type Ending = Result<Value, Gc<Unwind>>;

#[derive(Clone, Copy)]
pub(super) struct Start {
    pub callee: Value,
    /// `NO_ARGUMENT` if there is none.
    pub argument: Value,
}

/// No program can have this as a value.
pub(super) const NO_ARGUMENT: Value = Value::key(Symbol::NONE);

/// The states marked "ready" are in the scheduler's queue, and no others are.
#[derive(Clone, Copy)]
pub(super) enum State {
    /// Made, but not yet spawned.
    Created(Start),
    /// Ready for its first turn.
    Starting(Start),
    Running,
    /// Ready: it was preempted.
    Interrupted,
    /// Waiting on a channel or a task, or else on nil. `Then` runs if it is `notify`d.
    Parked(Then, Value),
    /// Ready, with a result.
    Woken(Value),
    /// Ready, with a value that a sender has handed to it.
    Received(Handoff),
    /// Ready, to compute its result.
    Notified(Then, Value),
    /// Waiting on the future in this slot.
    Awaiting(u32),
    /// Ready, to poll the future in this slot.
    Polling(u32),
    /// Waiting for a group's tasks to end.
    Supervising(Gc<Group>),
    Ended(Ending),
}

/// There may be millions that have not started or have ended, so it is small, and has no destructor.
pub struct Task {
    pub(super) state: State,
    /// Which of its tickets is the valid one.
    pub(super) serial: u32,
    pub(super) cancelled: Option<Cancellation>,
    /// Counts up from the main task's zero, and wraps.
    pub(super) number: u32,
    /// The instruction that made it.
    pub(super) spawned: Place,
    /// From when it first stops running until it ends.
    pub(super) berth: Option<Gc<Berth>>,
    pub(super) joiners: Option<Gc<Joiners>>,
    pub(super) group: Option<Gc<Group>>,
    /// Whatever the front end keeps for each task. It starts as nil.
    pub context: Value,
}

/// Where a task's coroutine is while it is not running. Berths form a list, which keeps their tasks alive.
pub(super) struct Berth {
    pub coroutine: Coroutine,
    task: Gc<Task>,
    older: Option<Gc<Berth>>,
    newer: Option<Gc<Berth>>,
}

impl Trace for Berth {
    fn trace(&self, tracer: &mut Tracer) {
        (&self.coroutine, (self.task, [self.older, self.newer])).trace(tracer);
    }
}

impl Object for Berth {
    #[inline(always)]
    fn footprint(&self) -> usize {
        USUAL_STACK_BYTES
    }
}

#[derive(Default)]
pub(super) struct Joiners {
    pub tickets: SmallVec<[Ticket; 1]>,
    /// Set by `spawn_watched`.
    pub watcher: Option<fn(&mut Vm, Gc<Task>)>,
    /// From when the task fails until it is joined.
    pub notice: Option<Notice>,
}

impl Trace for Joiners {
    fn trace(&self, tracer: &mut Tracer) {
        self.tickets[..].trace(tracer);
    }
}

impl Object for Joiners {}

impl Task {
    /// `None` until it has ended.
    #[inline]
    pub fn ending(&self) -> Option<Ending> {
        match self.state {
            State::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    /// Whether it has been asked to stop, whatever came of that.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.is_some()
    }

    pub fn is_waiting(&self) -> bool {
        matches!(
            self.state,
            State::Parked(..) | State::Awaiting(_) | State::Supervising(_)
        )
    }

    pub(crate) fn number(&self) -> u32 {
        self.number
    }

    /// The group that it was started in.
    pub fn group(&self) -> Option<Gc<Group>> {
        self.group
    }
}

impl Trace for Task {
    fn trace(&self, tracer: &mut Tracer) {
        match self.state {
            State::Created(start) | State::Starting(start) => {
                (start.callee, start.argument).trace(tracer)
            }
            State::Woken(value)
            | State::Parked(_, value)
            | State::Notified(_, value)
            | State::Ended(Ok(value)) => value.trace(tracer),
            State::Received(handoff) => handoff.trace(tracer),
            State::Supervising(group) => group.trace(tracer),
            State::Ended(Err(record)) => record.trace(tracer),
            State::Running | State::Interrupted | State::Awaiting(_) | State::Polling(_) => {}
        }
        ((self.berth, self.joiners), (self.group, self.context)).trace(tracer);
    }
}

impl Object for Task {}

impl Heap {
    /// Whether a task that is not running is inside a cleanup.
    pub(super) fn is_task_shielded(&self, task: Gc<Task>) -> bool {
        self[task]
            .berth
            .is_some_and(|berth| self[berth].coroutine.is_shielded(self))
    }
}

impl Vm {
    /// A task that will call `callee`, once it is given to `spawn` or `supervise`.
    #[inline(always)]
    pub fn new_task(&mut self, class: ClassId, callee: Value, args: &[Value]) -> Gc<Task> {
        let (&argument, bound) = args.split_last().unwrap_or((&NO_ARGUMENT, args));
        let callee = bound
            .iter()
            .fold(callee, |callee, &arg| self.bind(callee, arg));
        let made = &mut self.scheduler().made;
        let number = std::mem::replace(made, made.wrapping_add(1));
        let task = Task {
            state: State::Created(Start { callee, argument }),
            serial: 0,
            cancelled: None,
            number,
            spawned: self.instruction(),
            berth: None,
            joiners: None,
            group: None,
            context: Value::NIL,
        };
        self.alloc(class, task)
    }

    /// Queues a new task behind all that are ready. The caller runs on.
    #[inline]
    pub fn spawn(&mut self, task: Gc<Task>) {
        if self.enlist(task) {
            self.scheduler().ready.push(task);
            self.hurry();
        }
    }

    /// Like `spawn`. When the task ends, however it does, `watcher` is called between tasks, and answers for any failure.
    pub(crate) fn spawn_watched(&mut self, task: Gc<Task>, watcher: fn(&mut Vm, Gc<Task>)) {
        let joiners = Joiners {
            watcher: Some(watcher),
            ..Joiners::default()
        };
        let joiners = self.alloc(ClassId::INTERNAL, joiners);
        self.edit(task).joiners = Some(joiners);
        self.spawn(task);
    }

    /// Adds a task to the live ones. The caller must queue it, unless it was started before.
    #[inline]
    pub(super) fn enlist(&mut self, task: Gc<Task>) -> bool {
        let State::Created(start) = self[task].state else {
            return false;
        };
        self.edit(task).state = State::Starting(start);
        self.scheduler().live += 1;
        true
    }

    #[inline]
    pub(super) fn give_berth(&mut self, task: Gc<Task>) -> Gc<Berth> {
        let older = self.scheduler().newest;
        let berth = self.alloc(
            ClassId::INTERNAL,
            Berth {
                coroutine: Coroutine::default(),
                task,
                older,
                newer: None,
            },
        );
        if let Some(older) = older {
            self.edit(older).newer = Some(berth);
        }
        self.scheduler().newest = Some(berth);
        *self.edit(task).berth.insert(berth)
    }

    /// Records how a task ended, and tells whoever was waiting for that.
    #[inline(always)]
    pub(super) fn retire(&mut self, task: Gc<Task>, ending: Ending) {
        self.scheduler().live -= 1;
        let mut edit = self.edit(task);
        edit.state = State::Ended(ending);
        let (berth, joiners, group) = (edit.berth.take(), edit.joiners.take(), edit.group.take());
        drop(edit);
        if let Some(Berth { older, newer, .. }) = berth.map(|berth| &self[berth]) {
            let (older, newer) = (*older, *newer);
            if let Some(older) = older {
                self.edit(older).newer = newer;
            }
            match newer {
                Some(newer) => self.edit(newer).older = older,
                None => self.scheduler().newest = older,
            }
        }
        if let Some(joiners) = joiners {
            for index in 0..self[joiners].tickets.len() {
                self.notify(self[joiners].tickets[index], task.value());
            }
        }
        // To a task that joins it, or to a parent that was not cancelled itself, its cancellation is an ordinary error.
        if let Err(record) = ending
            && !group.is_some_and(|group| self[self[group].parent].is_cancelled())
        {
            self.edit(record).is_cancellation = false;
        }
        if let Some(group) = group {
            self.leave_group(group, task);
        } else if let Some(watcher) = joiners.and_then(|joiners| self[joiners].watcher) {
            watcher(self, task);
        } else if let Err(record) = ending {
            self.note_unwound(task, record);
        }
        if let Err(record) = ending
            && !self[task].is_cancelled()
        {
            self.note_spawn(record, self[task].spawned);
        }
    }

    /// Waits for a task to end, and then gives `then` that task.
    #[inline]
    pub fn join(&mut self, task: Gc<Task>, then: Then) -> Outcome {
        if self[task].ending().is_some() {
            return then(self, task.value());
        }
        self.park(task.value(), then, |vm, ticket| {
            let held = vm[task]
                .joiners
                .unwrap_or_else(|| vm.alloc(ClassId::INTERNAL, Joiners::default()));
            vm.edit(task).joiners = Some(held);
            let mut joiners = std::mem::take(&mut vm.edit(held).tickets);
            if joiners.len() == joiners.capacity() {
                joiners.retain(|joiner| vm.is_valid(*joiner));
                joiners.reserve(joiners.len());
            }
            joiners.push(ticket);
            vm.edit(held).tickets = joiners;
        })
    }

    /// The task that is running.
    #[inline]
    pub fn current_task(&mut self) -> Gc<Task> {
        self.scheduler()
            .current
            .expect("natives and hooks run only inside a task")
    }

    /// The tasks that have not ended, oldest first. The main task is one of them.
    pub fn live_tasks(&mut self) -> Vec<Gc<Task>> {
        let Scheduler {
            newest,
            current,
            ref ready,
            ..
        } = *self.scheduler();
        let mut tasks: Vec<_> = ready.iter().copied().chain(current).collect();
        tasks.extend(
            std::iter::successors(newest, |&berth| self[berth].older).map(|berth| self[berth].task),
        );
        tasks.sort_unstable_by_key(|&task| self[task].number);
        tasks.dedup();
        tasks
    }

    #[inline(always)]
    pub(super) fn scheduler(&mut self) -> &mut Scheduler {
        self.scheduler_as()
    }
}
