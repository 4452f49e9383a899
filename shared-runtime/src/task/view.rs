//! What each task is doing, as plain data. It is worked out when asked for, so waiting records almost nothing.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::record::State;
use super::{Channel, Task};
use crate::heap::Gc;
use crate::vm::{Place, Vm};

/// What a task waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Awaited {
    /// A file, socket or process.
    #[default]
    Outside,
    Receive,
    Send,
    Select,
    Timer,
    Task,
    Children,
    Isolate,
    /// The reply to a call that it has made to another isolate.
    Reply,
    /// Calls from other isolates.
    Call,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doing {
    Running,
    Ready,
    Waiting(Awaited),
}

pub struct TaskView {
    /// The main task's is zero.
    pub number: u32,
    pub doing: Doing,
    pub at: Option<Place>,
    pub spawned: Option<Place>,
    /// The numbers of the tasks that must end first.
    pub awaits: Vec<u32>,
    /// If it waits on a future, the address of that future's waker.
    pub waker: Option<usize>,
}

/// Called in an isolate whose doorbell has rung for the roll call.
pub(crate) static ON_ROLL_CALL: OnceLock<fn(&mut Vm)> = OnceLock::new();

impl Vm {
    /// The tasks that have not ended, oldest first, apart from the library's own.
    pub fn view_tasks(&mut self) -> Vec<TaskView> {
        let helper = self.language().vocabulary().helper;
        let (mut views, mut places) = (Vec::new(), HashMap::default());
        for task in self.live_tasks() {
            let view = self.view_task(task, &places);
            if view.doing == Doing::Waiting(Awaited::Children) {
                places.extend(view.at.map(|at| (view.number, at)));
            }
            if Some(task.value().class()) != helper || view.at.is_some() {
                views.push(view);
            }
        }
        views
    }

    /// `parents` says where each task that supervises a group has got to.
    fn view_task(&mut self, task: Gc<Task>, parents: &HashMap<u32, Place>) -> TaskView {
        let (doing, is_current) = (self.doing(task), self.scheduler().current == Some(task));
        let Task {
            number,
            state,
            berth,
            group,
            spawned,
            ..
        } = self[task];
        let waker = match state {
            State::Awaiting(slot) | State::Polling(slot) => {
                self.scheduler().futures.waker_address(slot)
            }
            _ => None,
        };
        let awaited = match state {
            State::Parked(_, subject) => subject.cast().into_iter().collect(),
            State::Supervising(group) => self[group].tasks.clone(),
            _ => Vec::new(),
        };
        let awaits = awaited
            .into_iter()
            .map(|task| &self[task])
            .filter(|task| task.ending().is_none());
        let awaits = awaits.map(|task| task.number).collect();

        let coroutine = if is_current {
            Some(self.coroutine())
        } else {
            berth.map(|it| &self[it].coroutine)
        };
        let parent_at =
            group.and_then(|group| parents.get(&self[self[group].parent].number).copied());
        let at = coroutine
            .and_then(|coroutine| Place::reached_by(coroutine, self))
            .or(parent_at);
        let spawned = spawned
            .shown()
            .or(parent_at)
            .or_else(|| Place::origin_of(coroutine?, self));
        TaskView {
            number,
            doing,
            at,
            spawned: spawned.filter(|_| number != 0),
            awaits,
            waker,
        }
    }

    pub(crate) fn doing(&mut self, task: Gc<Task>) -> Doing {
        Doing::Waiting(match self[task].state {
            State::Running => return Doing::Running,
            State::Supervising(_) => Awaited::Children,
            // Any wake of an isolate polls its only task, so that shows no progress.
            State::Awaiting(slot) | State::Polling(slot) => self.scheduler().futures.awaited(slot),
            State::Parked(_, subject) => match subject.cast::<Channel>() {
                Some(channel) if self.blocked_sender(channel).is_some() => Awaited::Send,
                Some(_) => Awaited::Receive,
                None if subject.is_nil() => Awaited::Timer,
                None => Awaited::Task,
            },
            _ => return Doing::Ready,
        })
    }
}
