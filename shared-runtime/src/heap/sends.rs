//! The table that compiled code looks members up in: a row for each class, and a column for each name.
//!
//! Shared code cannot know this isolate's class ids or closures. It finds the entry for a class and a
//! name, and checks that the entry's `target` is the one that it was compiled for.

use super::{Heap, Member, Target, Value};
use crate::code::ClassId;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct SendEntry {
    pub target: Target,
    /// The closure to call. The class's own cache keeps it alive.
    pub callee: Value,
}

const VACANT: SendEntry = SendEntry {
    target: Target::VACANT,
    callee: Value::NIL,
};

/// It is empty until compiled code first wants a column.
#[derive(Default)]
pub struct SendTable {
    /// The first row stays vacant.
    pub(super) entries: Vec<SendEntry>,
    /// By class id, where its row starts, in bytes. Every class that the isolate could meet is here.
    pub(super) rows: Vec<usize>,
    columns: usize,
    /// The classes that have a row of their own.
    filled: Vec<ClassId>,
}

impl SendTable {
    pub(super) fn clear(&mut self) {
        self.entries.truncate(self.columns);
        self.filled
            .drain(..)
            .for_each(|class| self.rows[class.0 as usize] = 0);
    }

    /// Makes room for both sides of this many classes.
    pub(super) fn cover(&mut self, classes: usize) {
        if self.columns > 0 {
            self.rows.resize(self.rows.len().max(classes * 2), 0);
        }
    }
}

impl Heap {
    pub(crate) fn reserve_send_columns(&mut self, columns: usize) {
        let (classes, table) = (self.classes.count(), &mut self.classes.sends);
        if columns > table.columns {
            table.clear();
            table.columns = columns.max(table.columns + table.columns / 2);
            table.entries.resize(table.columns, VACANT);
            table.cover(classes);
        }
    }

    pub(crate) fn cache_send(&mut self, class: ClassId, column: usize, member: Member) {
        let table = &mut self.classes.sends;
        let row = &mut table.rows[class.0 as usize];
        if *row == 0 {
            *row = size_of_val(table.entries.as_slice());
            table.entries.extend_from_within(..table.columns);
            table.filled.push(class);
        }
        let callee = match member {
            Member::Method(callee) | Member::Function(callee) | Member::Constructor(callee) => {
                callee
            }
            _ => Value::NIL,
        };
        table.entries[*row / size_of::<SendEntry>() + column] = SendEntry {
            target: Target::of_member(member),
            callee,
        };
    }
}
