//! The queue of ready tasks. It may hold millions, so a minor collection looks only at those that are new to it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Deref;

use super::Task;
use crate::heap::{Gc, Trace, Tracer};

#[derive(Default)]
pub struct Ready {
    tasks: VecDeque<Gc<Task>>,
    /// This many at the front were there at the last collection, and so are old.
    old: Cell<usize>,
}

impl Ready {
    #[inline(always)]
    pub fn push(&mut self, task: Gc<Task>) {
        self.tasks.push_back(task);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Gc<Task>> {
        self.old.set(self.old.get().saturating_sub(1));
        self.tasks.pop_front()
    }

    /// For any other change.
    #[inline]
    pub fn rearrange(&mut self) -> &mut VecDeque<Gc<Task>> {
        self.old.set(0);
        &mut self.tasks
    }
}

impl Deref for Ready {
    type Target = VecDeque<Gc<Task>>;

    #[inline(always)]
    fn deref(&self) -> &VecDeque<Gc<Task>> {
        &self.tasks
    }
}

impl Trace for Ready {
    fn trace(&self, tracer: &mut Tracer) {
        let old = self.old.replace(self.tasks.len());
        self.tasks
            .range(if tracer.is_major { 0 } else { old }..)
            .for_each(|task| task.trace(tracer));
    }
}
