//! A row of values that grows and shrinks at either end in constant time, amortised.
//!
//! It is a `Vec` with a gap before its first item. The fields describe what follows the gap, so that reading
//! a list costs no more than reading a `Vec`, here and in compiled code.

#![allow(unsafe_code)]

use std::mem::{self, ManuallyDrop, offset_of};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::{iter, slice};

use super::{Object, Trace, Tracer, Value};

/// With a class other than `LIST` it serves for tuples, packs and the like.
///
/// Its rule: it owns the `Vec` that begins `gap` before `start`, whose length is `gap + len` and whose
/// capacity is `gap + room`. What the gap holds is stale. The exception is one that is `borrowing`.
pub struct List {
    start: NonNull<Value>,
    len: usize,
    room: usize,
    gap: usize,
}

impl List {
    pub(super) const START: usize = offset_of!(List, start);
    pub(super) const LEN: usize = offset_of!(List, len);
    pub(super) const ROOM: usize = offset_of!(List, room);
    pub(super) const GAP: usize = offset_of!(List, gap);

    /// # Safety
    /// The row must have this room, and outlive the list. The list must never be dropped, or be changed other
    /// than by `push_if_room` and by writing its items.
    #[inline(always)]
    pub(super) unsafe fn borrowing(start: NonNull<Value>, len: usize, room: usize) -> List {
        List {
            start,
            len,
            room,
            gap: 0,
        }
    }

    #[inline(always)]
    fn from_parts(buffer: Vec<Value>, gap: usize) -> List {
        let len = buffer
            .len()
            .checked_sub(gap)
            .expect("the gap is part of the buffer");
        let mut buffer = ManuallyDrop::new(buffer);
        // SAFETY: a `Vec`'s pointer is never null, and the gap is within its length.
        let start = unsafe { NonNull::new_unchecked(buffer.as_mut_ptr().add(gap)) };
        List {
            start,
            len,
            room: buffer.capacity() - gap,
            gap,
        }
    }

    /// Leaves it empty.
    #[inline(always)]
    fn take_parts(&mut self) -> (Vec<Value>, usize) {
        let List {
            start,
            len,
            room,
            gap,
        } = *ManuallyDrop::new(mem::take(self));
        // SAFETY: by the rule, and the list that owned it is forgotten.
        (
            unsafe { Vec::from_raw_parts(start.sub(gap).as_ptr(), gap + len, gap + room) },
            gap,
        )
    }

    #[inline(always)]
    fn change(&mut self, change: impl FnOnce(&mut Vec<Value>, &mut usize)) {
        let (mut buffer, mut gap) = self.take_parts();
        change(&mut buffer, &mut gap);
        *self = List::from_parts(buffer, gap);
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        if self.room - self.len < more {
            self.grow(more);
        }
    }

    #[inline(never)]
    fn grow(&mut self, more: usize) {
        // The removals that made so wide a gap have paid for closing it.
        let closes_gap = self.gap > self.len;
        self.change(|buffer, gap| {
            if closes_gap {
                buffer.drain(..mem::take(gap));
            }
            buffer.reserve(more);
        });
    }

    #[inline(always)]
    pub fn push(&mut self, item: Value) {
        self.reserve(1);
        self.push_if_room(item);
    }

    #[inline(always)]
    pub(super) fn push_if_room(&mut self, item: Value) -> bool {
        let has_room = self.len < self.room;
        if has_room {
            // SAFETY: there is room for it.
            unsafe { self.start.add(self.len).write(item) };
            self.len += 1;
        }
        has_room
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Value> {
        self.last().copied().inspect(|_| self.len -= 1)
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline]
    pub fn extend_from_slice(&mut self, items: &[Value]) {
        self.reserve(items.len());
        self.change(|buffer, _| buffer.extend_from_slice(items));
    }

    pub fn insert(&mut self, at: usize, item: Value) {
        self.splice(at..at, &[item]);
    }

    pub fn remove(&mut self, at: usize) -> Value {
        let item = self[at];
        self.splice(at..at + 1, &[]);
        item
    }

    /// Replaces a range. Of the items before it and those after it, the fewer are moved.
    #[inline]
    pub fn splice(&mut self, within: Range<usize>, items: &[Value]) {
        let (removed, len) = (self[within.clone()].len(), self.len);
        if within.start >= len - within.end {
            self.reserve(items.len().saturating_sub(removed));
            return self.change(|buffer, &mut gap| {
                buffer.splice(gap + within.start..gap + within.end, items.iter().copied());
            });
        }
        self.change(|buffer, gap| {
            if *gap + removed < items.len() {
                let wider = items.len() + len / 2;
                buffer.splice(..0, iter::repeat_n(Value::NIL, wider));
                *gap += wider;
            }
            let old_gap = mem::replace(gap, *gap + removed - items.len());
            buffer.copy_within(old_gap..old_gap + within.start, *gap);
            buffer[*gap + within.start..][..items.len()].copy_from_slice(items);
        });
    }
}

impl Default for List {
    #[inline(always)]
    fn default() -> List {
        List::from(Vec::new())
    }
}

impl Clone for List {
    fn clone(&self) -> List {
        self.to_vec().into()
    }
}

impl From<Vec<Value>> for List {
    #[inline(always)]
    fn from(items: Vec<Value>) -> List {
        List::from_parts(items, 0)
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> List {
        Vec::from_iter(items).into()
    }
}

impl Drop for List {
    #[inline(always)]
    fn drop(&mut self) {
        self.take_parts();
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline(always)]
    fn deref(&self) -> &[Value] {
        // SAFETY: by the rule.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for List {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Value] {
        // SAFETY: by the rule.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Trace for List {
    fn trace(&self, tracer: &mut Tracer) {
        self[..].trace(tracer);
    }
}

impl Object for List {
    #[inline(always)]
    fn footprint(&self) -> usize {
        (self.gap + self.room) * size_of::<Value>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_vec_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut list, mut model) = (List::default(), Vec::new());
        for step in 0..20_000 {
            let items: Vec<_> = (0..random.i32(0..6))
                .map(|n| Value::int(step * 8 + n))
                .collect();
            let start = random.usize(..=model.len());
            let within = start..random.usize(start..=model.len().min(start + 12));
            match random.u8(..200) {
                0 => {
                    list.clear();
                    model.clear();
                }
                1..30 => {
                    list.push(Value::int(step));
                    model.push(Value::int(step));
                }
                30..50 => {
                    list.extend_from_slice(&items);
                    model.extend(items);
                }
                50..80 => {
                    list.insert(0, Value::int(step));
                    model.insert(0, Value::int(step));
                }
                80..100 => assert_eq!(list.pop(), model.pop()),
                100..130 if !model.is_empty() => assert_eq!(list.remove(0), model.remove(0)),
                _ => {
                    list.splice(within.clone(), &items);
                    model.splice(within, items);
                }
            }
            assert_eq!(*list, *model);
        }
    }

    #[test]
    fn a_queue_seldom_moves_and_stays_small() {
        let steps: [fn(&mut List); 2] = [
            |list| {
                list.remove(0);
                list.push(Value::NIL);
            },
            |list| {
                list.pop();
                list.insert(0, Value::NIL);
            },
        ];
        for step in steps {
            let (mut list, mut moves) = (List::from(vec![Value::NIL; 1000]), 0);
            for _ in 0..100_000 {
                let before = list.as_ptr().addr();
                step(&mut list);
                moves += usize::from(list.as_ptr().addr().abs_diff(before) != size_of::<Value>());
            }
            assert!(moves < 250, "{moves}");
            assert!(list.footprint() <= 4 * size_of_val(&*list));
        }
    }
}
