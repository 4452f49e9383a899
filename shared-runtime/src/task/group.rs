//! Structured concurrency: a task starts some children, and goes on only when all have ended.

use std::time::Duration;

use super::cancel::{Cancellation, Reason};
use super::record::State;
use super::{Task, Then};
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::object;
use crate::pool::Time;
use crate::vm::{Fault, Flow, Outcome, Vm};

/// How deeply groups may nest. Beyond this, recursion through them is taken to be endless.
const MAX_DEPTH: u32 = 100_000;

#[derive(Clone, Copy)]
pub struct Rule {
    /// Called as each child ends, outside any task. If it says so, the others are cancelled.
    pub decides: fn(&mut Vm, Gc<Group>, Gc<Task>) -> bool,
    /// After this long, the children are cancelled.
    pub timeout: Option<Duration>,
    /// Whether the children start ahead of the tasks that are ready already.
    pub eager: bool,
    /// Given the group, once all have ended. If the parent was cancelled, so were they.
    pub then: Then,
}

impl Rule {
    /// Waits for every child, whatever becomes of each.
    pub const fn new(then: Then) -> Rule {
        Rule {
            decides: |_, _, _| false,
            timeout: None,
            eager: false,
            then,
        }
    }
}

pub struct Group {
    pub tasks: Vec<Gc<Task>>,
    pub parent: Gc<Task>,
    /// The first child for which `decides` was true.
    pub decider: Option<Gc<Task>>,
    /// Whether the timeout passed before they had all ended.
    pub timed_out: bool,
    /// Whatever the front end gave to `supervise`.
    pub context: Value,
    rule: Rule,
    running: usize,
    /// How many groups enclose it.
    depth: u32,
}

object!(Group: tasks, parent, decider, context);

impl Group {
    /// How many tasks it put ahead of those that were ready, if any.
    pub(super) fn eager_count(&self) -> Option<usize> {
        self.rule.eager.then_some(self.tasks.len())
    }
}

impl Vm {
    /// Starts these new tasks, in order, and waits for them. A cancelled parent either raises, or has its children start
    /// cancelled.
    pub fn supervise(&mut self, mut tasks: Vec<Gc<Task>>, rule: Rule, context: Value) -> Outcome {
        let parent = self.current_task();
        let cancelled = self.cancellation_for_children()?;
        let depth = self[parent].group.map_or(0, |outer| self[outer].depth + 1);
        if depth >= MAX_DEPTH {
            return Err(self.fault(Fault::StackOverflow));
        }
        tasks.retain(|&task| self.enlist(task));
        let ready = &mut self.scheduler().ready;
        match rule.eager {
            true => tasks
                .iter()
                .rev()
                .for_each(|&task| ready.rearrange().push_front(task)),
            false => tasks.iter().for_each(|&task| ready.push(task)),
        }
        let group = Group {
            running: tasks.len(),
            tasks,
            parent,
            decider: None,
            timed_out: false,
            context,
            rule,
            depth,
        };
        let group = self.alloc(ClassId::INTERNAL, group);
        if self[group].running == 0 {
            return (rule.then)(self, group.value());
        }
        for index in 0..self[group].running {
            let task = self[group].tasks[index];
            let mut edit = self.edit(task);
            (edit.group, edit.cancelled) = (Some(group), cancelled);
        }
        let ticket = self.begin_wait(State::Supervising(group));
        if let Some(timeout) = rule.timeout {
            self.set_timer(ticket, Time::now() + timeout);
        }
        Err(Flow::PARK)
    }

    /// Whether the running task has been cancelled because another has decided the outcome of a group that it is in.
    pub(crate) fn is_result_unwanted(&mut self) -> bool {
        if !self.is_cancelled() {
            return false;
        }
        let task = self.current_task();
        let mut groups =
            std::iter::successors(self[task].group, |&group| self[self[group].parent].group);
        groups.any(|group| self[group].decider.is_some())
    }

    pub(super) fn leave_group(&mut self, group: Gc<Group>, task: Gc<Task>) {
        let Group {
            rule,
            parent,
            decider,
            ..
        } = self[group];
        if (rule.decides)(self, group, task) && decider.is_none() {
            self.edit(group).decider = Some(task);
            self.cancel_all(
                self[group].tasks.clone(),
                Cancellation::new(Reason::Request),
            );
        }
        self.edit(group).running -= 1;
        if self[group].running == 0 {
            self.end_wait(parent, State::Notified(rule.then, group.value()));
        }
    }

    pub(super) fn time_out_group(&mut self, group: Gc<Group>) {
        self.edit(group).timed_out = true;
        self.cancel_all(
            self[group].tasks.clone(),
            Cancellation::new(Reason::Deadline),
        );
    }
}
