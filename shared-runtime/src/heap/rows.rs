//! Short lists and records, whose values lie in the object's own cell.
//!
//! Such an object costs one allocation and has no destructor. Its [`List`] does not own its row, so nobody may
//! have `&mut` of it: [`Heap::edit`] first moves the row out, and sets `OWNS`. The methods here change values
//! where they lie.

#![allow(unsafe_code)]

use std::any::Any;
use std::ptr::NonNull;

use super::object::{Boxed, body_of};
use super::{Dict, Gc, Header, Heap, KeyTable, List, Object, Value};
use crate::code::ClassId;

/// The most values that lie in a cell.
pub const SHORT_ROW: usize = 16;

/// How many values a short list has room for. An empty one is about to be filled.
pub const fn room_for(len: usize) -> usize {
    if len == 0 { 4 } else { len }
}

impl Heap {
    /// The row is filled by `value_at`, which may allocate.
    #[inline(always)]
    fn with_short_row<T: Object>(
        &mut self,
        class: ClassId,
        (len, room): (usize, usize),
        mut value_at: impl FnMut(&mut Heap, usize) -> Value,
        body: impl FnOnce(List) -> T,
    ) -> Gc<T> {
        let place = self.allocate(size_of::<Boxed<T>>() + room * size_of::<Value>());
        // SAFETY: the place is free, and has room for both. Without `OWNS` the list is never dropped.
        unsafe {
            let row = place.cast::<Boxed<T>>().add(1).cast::<Value>();
            for at in 0..len {
                row.add(at).write(value_at(self, at));
            }
            place.cast().write(
                Boxed::new(class, body(List::borrowing(row, len, room))).without_destructor(),
            );
        }
        Gc::new(place)
    }

    #[inline(always)]
    pub fn list_of(&mut self, items: &[Value]) -> Gc<List> {
        match items.len() {
            len @ 0..=SHORT_ROW => self.list_with(len, |_, at| items[at]),
            _ => self.list(items.to_vec()),
        }
    }

    #[inline(always)]
    pub fn list_with(
        &mut self,
        len: usize,
        item_at: impl FnMut(&mut Heap, usize) -> Value,
    ) -> Gc<List> {
        if len <= SHORT_ROW {
            return self.with_short_row(ClassId::LIST, (len, room_for(len)), item_at, |list| list);
        }
        let items = self.long_row(len, item_at);
        self.list(items)
    }

    /// A list of a class of the language's own, which the operators can read but not change.
    #[inline]
    pub fn tuple(&mut self, class: ClassId, items: &[Value]) -> Gc<List> {
        let tuple = match items.len() {
            len @ 0..=SHORT_ROW => {
                self.with_short_row(class, (len, len), |_, at| items[at], |list| list)
            }
            _ => self.alloc(class, List::from(items.to_vec())),
        };
        self.mark_checked(tuple, ClassId::INTERNAL);
        tuple
    }

    /// A dict with one value for each key of the table.
    #[inline(always)]
    pub(crate) fn record(
        &mut self,
        keys: &'static KeyTable,
        value_at: impl FnMut(&mut Heap, usize) -> Value,
    ) -> Gc<Dict> {
        let len = keys.len();
        if len <= SHORT_ROW {
            return self.with_short_row(ClassId::DICT, (len, len), value_at, |row| {
                Dict::with_keys(keys, row)
            });
        }
        let values = self.long_row(len, value_at);
        self.alloc(ClassId::DICT, Dict::with_keys(keys, values.into()))
    }

    /// A plain loop, so that the closure's captures can stay in registers.
    #[inline(always)]
    fn long_row(
        &mut self,
        len: usize,
        mut value_at: impl FnMut(&mut Heap, usize) -> Value,
    ) -> Vec<Value> {
        let mut row = vec![Value::NIL; len];
        for (at, value) in row.iter_mut().enumerate() {
            *value = value_at(self, at);
        }
        row
    }

    /// Overwrites an element of a list, if there is one. Storing a number needs no barrier.
    #[inline(always)]
    pub fn set_element(&mut self, list: Gc<List>, index: usize, value: Value) -> Option<()> {
        // SAFETY: `&mut self` is exclusive access, by rule 3.
        *unsafe { list.body().as_mut() }.get_mut(index)? = value;
        self.barrier_for(list.header(), value);
        Some(())
    }

    #[inline(always)]
    pub fn push(&mut self, list: Gc<List>, value: Value) {
        // SAFETY: as in `set_element`.
        match unsafe { list.body().as_mut() }.push_if_room(value) {
            true => self.barrier_for(list.header(), value),
            false => self.push_to_full(list, value),
        }
    }

    #[inline(never)]
    fn push_to_full(&mut self, list: Gc<List>, value: Value) {
        self.edit(list).push(value);
    }

    /// Overwrites the value at one of a dict's positions.
    #[inline(always)]
    pub(crate) fn set_value_at(&mut self, dict: Gc<Dict>, position: usize, value: Value) {
        // SAFETY: as in `set_element`.
        unsafe { dict.body().as_mut() }.values[position] = value;
        self.barrier_for(dict.header(), value);
    }

    /// Gives a short list or record a row of its own.
    #[inline(never)]
    pub(super) fn move_row_out(&mut self, mut object: NonNull<Header>) {
        // SAFETY: the object is a live `Boxed`, and ours by rule 3. The old list must not be dropped.
        unsafe {
            let body: &mut dyn Any = body_of(object).as_mut();
            let row: *mut List = match body.downcast_mut::<Dict>() {
                Some(dict) => &raw mut dict.values,
                None => std::ptr::from_mut(body).cast(),
            };
            let mut items = Vec::with_capacity((&*row).len() * 2);
            items.extend_from_slice(&*row);
            self.charge(items.capacity() * size_of::<Value>());
            row.write(items.into());
            object.as_mut().flags |= Header::OWNS;
        }
    }
}
