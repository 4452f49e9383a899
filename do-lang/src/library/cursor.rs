//! The iterator over every built-in collection, and the protocols of iterators and sinks.
//!
//! Programs end an iteration by throwing `IterStop`. Inside the library, the hidden method `<next>` gives
//! `ABSENT` instead, and a program's own `(next)` is wrapped to do the same.
//!
//! The iterators of arrays and of ranges of integers are instead written in Do, for compiled code to inline.
//! Natives see those as cursors too, through [`Cursor::resume`] and [`Cursor::save`].

use std::cmp::Ordering;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{object, symbol};

use super::class_ids::*;
use super::error::{overflow, raise, type_error, value_error};
use super::number::Number;
use super::range::{self, Range};
use super::text::{self, Text};
use super::value::{cast, plain, special};
use super::{STD, array, spread};
use crate::concurrency::channel;

pub const SPLIT: &str = "str split";

#[derive(Clone, Copy, PartialEq)]
pub enum Yield {
    Values,
    /// Each once, where it first appears.
    Keys,
    /// Tuples of an index or key and its value.
    Pairs,
    /// The parts of a string between its delimiters. The position counts bytes.
    Parts {
        backwards: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Cursor {
    /// A list, a dict, a range or a string.
    source: Value,
    delimiter: Value,
    position: usize,
    yields: Yield,
    /// A dict that must keep this many entries.
    watched: Option<Gc<Dict>>,
    watched_len: usize,
    /// The key that spreads as the first position.
    pub first_key: usize,
    pub label: &'static str,
}

object!(Cursor: source, delimiter, watched);

pub static METHODS: &[Native] = &[Native::new("<next>", 1, |vm, args| {
    let cursor = cast(vm, args[0], "an iterator")?;
    advance(vm, cursor)
})];

pub static FUNCTIONS: &[Native] = &[
    Native::new("_iter", 1, |vm, args| iter(vm, args[0])),
    // An `(iter)` may give a built-in collection in place of an iterator.
    Native::new("_as_iterator", 1, |vm, args| {
        args[0]
            .as_instance()
            .map_or_else(|| iter(vm, args[0]), |_| Ok(args[0]))
    }),
    Native::new("_collectable", 1, |vm, args| {
        let cursor = Cursor::resume(vm, args[0]).or(of(vm, args[0])?);
        cursor
            .map_or(Ok(()), |cursor| cursor.check_collectable(vm))
            .and(Ok(args[0]))
    }),
    Native::new("_sink", 1, |vm, args| sink(vm, args[0])),
];

impl Cursor {
    pub fn new(vm: &Vm, source: Value, yields: Yield, label: &'static str) -> Cursor {
        Cursor {
            source,
            delimiter: Value::NIL,
            position: 0,
            yields,
            watched: None,
            watched_len: 0,
            first_key: 0,
            label,
        }
        .watching(vm, source.cast())
    }

    pub fn over(vm: &mut Vm, items: Vec<Value>, label: &'static str) -> Cursor {
        let items = vm.list(items).value();
        Cursor::new(vm, items, Yield::Values, label)
    }

    pub fn split(vm: &Vm, text: Value, delimiter: Value, backwards: bool) -> Cursor {
        Cursor {
            delimiter,
            ..Cursor::new(vm, text, Yield::Parts { backwards }, SPLIT)
        }
    }

    pub fn watching(self, vm: &Vm, dict: Option<Gc<Dict>>) -> Cursor {
        Cursor {
            watched: dict,
            watched_len: dict.map_or(0, |dict| vm[dict].len()),
            ..self
        }
    }

    pub fn value(self, vm: &mut Vm) -> Value {
        vm.alloc(CURSOR, self).value()
    }

    /// Where a built-in iterator has got to.
    pub fn resume(vm: &Vm, iterator: Value) -> Option<Cursor> {
        let label = match iterator.class() {
            ARRAY_ITER => "array iterator",
            RANGE_ITER => "range iterator",
            _ => return vm.get(iterator).copied(),
        };
        let &[source, at, ..] = vm.fields(iterator.as_instance()?) else {
            return None;
        };
        Some(Cursor {
            position: at.as_index()?,
            ..Cursor::new(vm, source, Yield::Values, label)
        })
    }

    /// Moves the iterator that this was resumed from. Any other value is left alone.
    pub fn save(self, vm: &mut Vm, iterator: Value) {
        if let Some(handle) = iterator.cast::<Cursor>() {
            vm.edit(handle).position = self.position;
        } else if matches!(iterator.class(), ARRAY_ITER | RANGE_ITER) {
            vm.set_field(iterator, symbol!("<at>"), Value::count(self.position));
        }
    }

    /// Whether it walks a dict's entries, and so spreads and unpacks with their keys.
    pub fn is_keyed(&self) -> bool {
        self.yields == Yield::Pairs && self.source.cast::<Dict>().is_some()
    }

    /// Too few parts of a split are reported by how many were wanted, rather than by the first one missing.
    pub fn is_split(&self) -> bool {
        self.label == SPLIT
    }

    /// Refuses a range that has no end, or more items left than a list may hold.
    pub fn check_collectable(&self, vm: &mut Vm) -> Outcome<()> {
        let Some(&Range { start, end, step }) = vm.get(self.source) else {
            return Ok(());
        };
        let [Some(start), Some(end), Some(step)] = [start, end, step].map(|it| Number::of(vm, it))
        else {
            return Err(value_error(
                vm,
                "a range with no end cannot be spread or collected",
            ));
        };
        let distance = match (start, end) {
            (Number::Int(start), Number::Int(end)) => end.saturating_sub(start) as f64,
            _ => end.float() - start.float(),
        };
        vm.check_items(((distance / step.float()) as usize).saturating_sub(self.position))
    }

    /// The next index or key, and its value.
    #[inline]
    pub fn entry(&mut self, vm: &mut Vm) -> Outcome<Option<(Value, Value)>> {
        if self
            .watched
            .is_some_and(|dict| vm[dict].len() != self.watched_len)
        {
            return Err(raise(
                vm,
                CONCURRENCY_ERROR,
                "collection was modified during iteration",
            ));
        }
        let index = Value::count(self.position);
        let entry = if let Some(list) = vm.get::<List>(self.source) {
            list.get(self.position).map(|&item| (index, item))
        } else if let Some(dict) = vm.get::<Dict>(self.source) {
            let mut later = std::iter::successors(dict.next_position(self.position), |at| {
                dict.next_position(at + 1)
            });
            let Some(at) = later.find(|&at| self.yields != Yield::Keys || dict.is_first(at)) else {
                return Ok(None);
            };
            self.position = at;
            dict.entry_at(at)
        } else if let Yield::Parts { backwards } = self.yields {
            let part = text::next_part(
                vm,
                Text(self.source),
                Text(self.delimiter),
                &mut self.position,
                backwards,
            )?;
            return Ok(part.map(|part| (index, part)));
        } else {
            nth(vm, self.source, self.position)?.map(|item| (index, item))
        };
        self.position += usize::from(entry.is_some());
        Ok(entry)
    }

    #[inline]
    pub fn item(&mut self, vm: &mut Vm) -> Outcome<Option<Value>> {
        Ok(self.entry(vm)?.map(|(key, value)| match self.yields {
            Yield::Values | Yield::Parts { .. } => value,
            Yield::Keys => key,
            Yield::Pairs => array::tuple(vm, &[key, value]),
        }))
    }
}

#[inline(always)]
fn nth(vm: &mut Vm, range: Value, index: usize) -> Outcome<Option<Value>> {
    let Some(&range) = vm.get::<Range>(range) else {
        return Ok(None);
    };
    counted(&range, index).map_or_else(|| nth_of_any(vm, &range, index), |item| Ok(Some(item)))
}

/// An item of a range that counts up in small integers.
#[inline(always)]
fn counted(range: &Range, index: usize) -> Option<Value> {
    let item = range
        .step
        .as_index()?
        .checked_mul(index)?
        .checked_add(range.start.as_index()?)?;
    (item < range.end.as_index()?).then_some(Value::count(item))
}

#[inline(never)]
fn nth_of_any(
    vm: &mut Vm,
    &Range { start, end, step }: &Range,
    index: usize,
) -> Outcome<Option<Value>> {
    let Some((start, step)) = Number::of(vm, start).zip(Number::of(vm, step)) else {
        return Ok(None);
    };
    let item = match (start, step) {
        (Number::Int(start), Number::Int(step)) => {
            match step
                .checked_mul(index as i128)
                .and_then(|distance| start.checked_add(distance))
            {
                Some(item) => Number::Int(item),
                None if end.is_nil() => return Err(overflow(vm)),
                None => return Ok(None),
            }
        }
        _ => Number::Float(start.float() + step.float() * index as f64),
    };
    let onward = if step.float() < 0.0 {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    Ok(Number::of(vm, end)
        .is_none_or(|end| item.compare(end) == Some(onward))
        .then(|| item.value(vm)))
}

#[inline(never)]
fn advance(vm: &mut Vm, handle: Gc<Cursor>) -> Outcome {
    let mut cursor = vm[handle];
    let item = cursor.item(vm)?;
    vm.edit(handle).position = cursor.position;
    Ok(item.unwrap_or(Value::ABSENT))
}

/// A fresh cursor over a built-in collection.
pub fn of(vm: &mut Vm, value: Value) -> Outcome<Option<Cursor>> {
    let (yields, label) = match value.class() {
        ClassId::LIST => (Yield::Values, "array iterator"),
        TUPLE => (Yield::Values, "tuple iterator"),
        ClassId::DICT => (Yield::Pairs, "dict iterator"),
        RECORD => (Yield::Pairs, "record iterator"),
        SET => (Yield::Keys, "set iterator"),
        ARGS => {
            return spread::args_as_dict(vm, value)
                .map(|dict| Some(Cursor::new(vm, dict, Yield::Pairs, "arg iter")));
        }
        RANGE => match vm.get::<Range>(value) {
            Some(range) if range.start.is_nil() => return Err(range::no_start(vm)),
            Some(range) if range.step.as_number() == Some(0.0) => {
                return Err(value_error(vm, "a range's step must not be zero"));
            }
            _ => (Yield::Values, "range iterator"),
        },
        _ => return Ok(None),
    };
    Ok(Some(Cursor::new(vm, value, yields, label)))
}

pub fn iter(vm: &mut Vm, value: Value) -> Outcome {
    match value.class() {
        CURSOR | ARRAY_ITER | RANGE_ITER | RECEIVER => return Ok(value),
        ClassId::LIST => return Ok(vm.built_in_instance(ARRAY_ITER, &[value, Value::int(0)])),
        RANGE if let Some([count, start, step]) = vm.get(value).and_then(Range::as_small_steps) => {
            return Ok(
                vm.built_in_instance(RANGE_ITER, &[value, Value::int(0), count, start, step])
            );
        }
        _ => {}
    }
    if let Some(cursor) = of(vm, value)? {
        return Ok(cursor.value(vm));
    }
    match (special(vm, value, symbol!("(iter)")), plain(vm, value)) {
        (Some(method), _) => STD.call(vm, "_iter_of_result", &[method, value]),
        _ if special(vm, value, symbol!("<next>")).is_some() => Ok(value),
        (None, base) if base != value => iter(vm, base),
        _ => Err(type_error(vm, "iteration protocol not supported")),
    }
}

/// The interpreter walks an array or a tuple itself. A range needs no cursor either, as the loop counts.
pub fn loop_source(vm: &mut Vm, args: &[Value]) -> Outcome {
    if matches!(args[0].class(), ClassId::LIST | TUPLE) {
        return Ok(args[0]);
    }
    match of(vm, args[0])? {
        Some(_) if args[0].class() == RANGE => Ok(args[0]),
        Some(cursor) => Ok(cursor.value(vm)),
        None => iter(vm, args[0]),
    }
}

#[inline(always)]
pub fn next(vm: &mut Vm, source: Value, count: usize) -> Outcome {
    match source.class() {
        RECEIVER => channel::next_or_absent(vm, &[source]),
        RANGE => Ok(nth(vm, source, count)?.unwrap_or(Value::ABSENT)),
        _ if let Some(cursor) = source.cast() => advance(vm, cursor),
        _ => vm.tail_send(symbol!("<next>"), &[source]),
    }
}

/// Something with a `(put)` method.
fn sink(vm: &mut Vm, value: Value) -> Outcome {
    match special(vm, value, symbol!("(sink)")) {
        Some(method) => vm.tail_call(method, &[value]),
        None if special(vm, value, symbol!("(put)")).is_some() => Ok(value),
        None => Err(type_error(vm, "sink protocol not supported")),
    }
}
