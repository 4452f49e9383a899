//! A task, and its life from spawn to join.

use smallvec::SmallVec;

use super::scheduler::Scheduler;
use super::{Group, Then, Ticket};
use crate::code::ClassId;
use crate::heap::{Gc, Object, Trace, Tracer, Value};
use crate::vm::{Backtrace, Coroutine, Outcome, Unwind, Vm};

/// What a task's stack counts for towards a collection.
const USUAL_STACK_BYTES: usize = 128;

/// A task's result, or what unwound it.
pub type Ending = Result<Value, Gc<Unwind>>;

/// The states marked "ready" are in the scheduler's queue, and no others are.
#[derive(Clone, Copy)]
pub(super) enum State {
    /// Made, but not yet spawned.
    Created {
        callee: Value,
        argument: Option<Value>,
    },
    /// Ready for its first turn.
    Starting {
        callee: Value,
        argument: Option<Value>,
    },
    Running,
    /// Ready: it was preempted.
    Interrupted,
    /// Waiting. `Then` runs if it is `notify`d.
    Parked(Then),
    /// Ready, with a result.
    Woken(Value),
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

pub struct Task {
    pub(super) coroutine: Coroutine,
    pub(super) state: State,
    /// Which of its tickets is the valid one.
    pub(super) serial: u32,
    /// Once cancelled, whether it was by a deadline.
    pub(super) cancelled: Option<bool>,
    /// Tasks that have not ended form a list, which keeps them alive without their handles.
    pub(super) older: Option<Gc<Task>>,
    newer: Option<Gc<Task>>,
    joiners: SmallVec<[Ticket; 1]>,
    pub(super) group: Option<Gc<Group>>,
    /// Whatever the front end keeps for each task. It starts as nil.
    pub context: Value,
}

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
        matches!(self.state, State::Parked(_) | State::Awaiting(_) | State::Supervising(_))
    }

    /// The group that it was started in.
    pub fn group(&self) -> Option<Gc<Group>> {
        self.group
    }
}

impl Trace for Task {
    fn trace(&self, tracer: &mut Tracer) {
        self.coroutine.trace(tracer);
        match self.state {
            State::Created { callee, argument } | State::Starting { callee, argument } => {
                (callee, argument).trace(tracer)
            }
            State::Woken(value) | State::Notified(_, value) | State::Ended(Ok(value)) => value.trace(tracer),
            State::Supervising(group) => group.trace(tracer),
            State::Ended(Err(record)) => record.trace(tracer),
            State::Running
            | State::Interrupted
            | State::Parked(_)
            | State::Awaiting(_)
            | State::Polling(_) => {}
        }
        [self.older, self.newer].trace(tracer);
        self.joiners.trace(tracer);
        (self.group, self.context).trace(tracer);
    }
}

impl Object for Task {
    #[inline(always)]
    fn footprint(&self) -> usize {
        USUAL_STACK_BYTES
    }
}

impl Vm {
    /// A task that will call `callee`, once it is given to `spawn` or `supervise`.
    #[inline]
    pub fn new_task(&mut self, class: ClassId, callee: Value, args: &[Value]) -> Gc<Task> {
        let (argument, bound) = args.split_last().map_or((None, args), |(last, bound)| (Some(*last), bound));
        let callee = bound.iter().fold(callee, |callee, &arg| self.bind(callee, arg));
        let task = Task {
            coroutine: Coroutine::default(),
            state: State::Created { callee, argument },
            serial: 0,
            cancelled: None,
            older: None,
            newer: None,
            joiners: SmallVec::new(),
            group: None,
            context: Value::NIL,
        };
        self.alloc(class, task)
    }

    /// Queues a new task behind all that are ready. The caller runs on.
    #[inline]
    pub fn spawn(&mut self, task: Gc<Task>) {
        if self.enlist(task) {
            self.scheduler().ready.push_back(task);
            self.hurry();
            if self.is_draining() {
                self.cancel(task);
            }
        }
    }

    /// Adds a task to the live ones. The caller must queue it, unless it was started before.
    #[inline]
    pub(super) fn enlist(&mut self, task: Gc<Task>) -> bool {
        let State::Created { callee, argument } = self[task].state else { return false };
        let older = self.scheduler().newest.replace(task);
        if let Some(older) = older {
            self.edit(older).newer = Some(task);
        }
        let mut edit = self.edit(task);
        (edit.state, edit.older) = (State::Starting { callee, argument }, older);
        true
    }

    /// Records how a task ended, and tells whoever was waiting for that.
    pub(super) fn retire(&mut self, task: Gc<Task>, ending: Ending) {
        let mut edit = self.edit(task);
        edit.state = State::Ended(ending);
        let (older, newer, joiners) =
            (edit.older.take(), edit.newer.take(), std::mem::take(&mut edit.joiners));
        let group = edit.group.take();
        drop(edit);
        if let Some(older) = older {
            self.edit(older).newer = newer;
        }
        match newer {
            Some(newer) => self.edit(newer).older = older,
            None => self.scheduler().newest = older,
        }
        for joiner in joiners {
            self.notify(joiner, task.value());
        }
        if let Some(group) = group {
            self.leave_group(group, task);
        }
    }

    /// Waits for a task to end, and then gives `then` that task.
    #[inline]
    pub fn join(&mut self, task: Gc<Task>, then: Then) -> Outcome {
        if self[task].ending().is_some() {
            return then(self, task.value());
        }
        self.park(then, |vm, ticket| {
            let mut joiners = std::mem::take(&mut vm.edit(task).joiners);
            if joiners.len() == joiners.capacity() {
                joiners.retain(|joiner| vm.is_valid(*joiner));
                joiners.reserve(joiners.len());
            }
            joiners.push(ticket);
            vm.edit(task).joiners = joiners;
        })
    }

    /// The task that is running.
    #[inline]
    pub fn current_task(&mut self) -> Gc<Task> {
        self.scheduler().current.expect("natives and hooks run only inside a task")
    }

    /// The tasks that have not ended, oldest first. The main task is one of them.
    pub fn live_tasks(&mut self) -> Vec<Gc<Task>> {
        let newest = self.scheduler().newest;
        let mut tasks: Vec<_> = std::iter::successors(newest, |&task| self[task].older).collect();
        tasks.reverse();
        tasks
    }

    /// Where a task that is not running has got to.
    pub fn task_backtrace(&self, task: Gc<Task>) -> Backtrace {
        Backtrace::of(&self[task].coroutine, self)
    }

    #[inline(always)]
    pub(super) fn scheduler(&mut self) -> &mut Scheduler {
        self.first_state()
    }
}
