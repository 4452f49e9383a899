//! The iterator over every built-in collection, and the protocols of iterators and sinks.
//!
//! Programs end an iteration by throwing `IterStop`. Inside the library, the hidden method `<next>` gives
//! `ABSENT` instead, and a program's own `(next)` is wrapped to do the same.

use std::cmp::Ordering;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{object, symbol};

use super::class_ids::*;
use super::error::{overflow, raise, type_error, value_error};
use super::number::Number;
use super::range::{self, Range};
use super::value::{cast, plain, special};
use super::{array, spread};
use crate::concurrency::channel;

#[derive(Clone, Copy, PartialEq)]
pub enum Yield {
    Values,
    Keys,
    /// Tuples of an index or key and its value.
    Pairs,
}

#[derive(Clone, Copy)]
pub struct Cursor {
    /// A list, a dict or a range.
    source: Value,
    position: usize,
    yields: Yield,
    /// A dict that must keep this many entries.
    watched: Option<Gc<Dict>>,
    watched_len: usize,
    pub label: &'static str,
}

object!(Cursor: source, watched);

pub static METHODS: &[Native] = &[Native::new("<next>", 1, |vm, args| {
    let cursor = cast(vm, args[0], "an iterator")?;
    advance(vm, cursor)
})];

pub static FUNCTIONS: &[Native] = &[
    Native::new("_iter", 1, |vm, args| iter(vm, args[0])),
    Native::new("_sink", 1, |vm, args| sink(vm, args[0])),
];

impl Cursor {
    pub fn new(vm: &Vm, source: Value, yields: Yield, label: &'static str) -> Cursor {
        Cursor { source, position: 0, yields, watched: None, watched_len: 0, label }
            .watching(vm, source.cast())
    }

    pub fn over(vm: &mut Vm, items: Vec<Value>, label: &'static str) -> Cursor {
        let items = vm.list(items).value();
        Cursor::new(vm, items, Yield::Values, label)
    }

    pub fn watching(self, vm: &Vm, dict: Option<Gc<Dict>>) -> Cursor {
        Cursor { watched: dict, watched_len: dict.map_or(0, |dict| vm[dict].len()), ..self }
    }

    pub fn value(self, vm: &mut Vm) -> Value {
        vm.alloc(CURSOR, self).value()
    }

    /// Whether it walks a dict's entries, and so spreads and unpacks with their keys.
    pub fn is_keyed(&self) -> bool {
        self.yields == Yield::Pairs && self.source.cast::<Dict>().is_some()
    }

    pub fn is_endless(&self, vm: &Vm) -> bool {
        vm.get::<Range>(self.source).is_some_and(|range| range.end.is_nil())
    }

    /// The next index or key, and its value.
    #[inline]
    pub fn entry(&mut self, vm: &mut Vm) -> Outcome<Option<(Value, Value)>> {
        if self.watched.is_some_and(|dict| vm[dict].len() != self.watched_len) {
            return Err(raise(vm, CONCURRENCY_ERROR, "collection was modified during iteration"));
        }
        let index = Value::count(self.position);
        let entry = if let Some(list) = vm.get::<List>(self.source) {
            list.get(self.position).map(|&item| (index, item))
        } else if let Some(dict) = vm.get::<Dict>(self.source) {
            self.position = dict.next_position(self.position).unwrap_or(self.position);
            dict.entry_at(self.position)
        } else {
            nth(vm, self.source, self.position)?.map(|item| (index, item))
        };
        self.position += usize::from(entry.is_some());
        Ok(entry)
    }

    #[inline]
    pub fn item(&mut self, vm: &mut Vm) -> Outcome<Option<Value>> {
        Ok(self.entry(vm)?.map(|(key, value)| match self.yields {
            Yield::Values => value,
            Yield::Keys => key,
            Yield::Pairs => array::tuple(vm, vec![key, value]),
        }))
    }
}

fn nth(vm: &mut Vm, range: Value, index: usize) -> Outcome<Option<Value>> {
    let Some(&Range { start, end, step }) = vm.get(range) else { return Ok(None) };
    let Some((start, step)) = Number::of(vm, start).zip(Number::of(vm, step)) else { return Ok(None) };
    let item = match (start, step) {
        (Number::Int(start), Number::Int(step)) => {
            match step.checked_mul(index as i128).and_then(|distance| start.checked_add(distance)) {
                Some(item) => Number::Int(item),
                None if end.is_nil() => return Err(overflow(vm)),
                None => return Ok(None),
            }
        }
        _ => Number::Float(start.float() + step.float() * index as f64),
    };
    let onward = if step.float() < 0.0 { Ordering::Greater } else { Ordering::Less };
    Ok(Number::of(vm, end).is_none_or(|end| item.compare(end) == Some(onward)).then(|| item.value(vm)))
}

#[inline]
fn advance(vm: &mut Vm, handle: Gc<Cursor>) -> Outcome {
    let mut cursor = vm[handle];
    let item = cursor.item(vm)?;
    vm.edit(handle).position = cursor.position;
    Ok(item.unwrap_or(Value::ABSENT))
}

/// A fresh cursor over a built-in collection.
pub fn of(vm: &mut Vm, value: Value) -> Outcome<Option<Cursor>> {
    let (yields, label) = match value.class() {
        ClassId::LIST => (Yield::Values, "array"),
        TUPLE => (Yield::Values, "tuple"),
        ClassId::DICT => (Yield::Pairs, "dict"),
        RECORD => (Yield::Pairs, "record"),
        SET => (Yield::Keys, "set"),
        ARGS => {
            return spread::args_as_dict(vm, value)
                .map(|dict| Some(Cursor::new(vm, dict, Yield::Pairs, "args")));
        }
        RANGE => match vm.get::<Range>(value) {
            Some(range) if range.start.is_nil() => return Err(range::no_start(vm)),
            Some(range) if range.step.as_number() == Some(0.0) => {
                return Err(value_error(vm, "a range's step must not be zero"));
            }
            _ => (Yield::Values, "range"),
        },
        _ => return Ok(None),
    };
    Ok(Some(Cursor::new(vm, value, yields, label)))
}

pub fn iter(vm: &mut Vm, value: Value) -> Outcome {
    if matches!(value.class(), CURSOR | RECEIVER) {
        return Ok(value);
    }
    if let Some(cursor) = of(vm, value)? {
        return Ok(cursor.value(vm));
    }
    match (special(vm, value, symbol!("(iter)")), plain(vm, value)) {
        (Some(method), _) => vm.tail_call(method, &[value]),
        _ if special(vm, value, symbol!("<next>")).is_some() => Ok(value),
        (None, base) if base != value => iter(vm, base),
        _ => Err(type_error(vm, "iteration protocol not supported")),
    }
}

/// The interpreter walks an array itself.
pub fn loop_source(vm: &mut Vm, args: &[Value]) -> Outcome {
    if args[0].as_list().is_some() { Ok(args[0]) } else { iter(vm, args[0]) }
}

#[inline]
pub fn next(vm: &mut Vm, iterator: Value) -> Outcome {
    match (iterator.class(), iterator.cast()) {
        (RECEIVER, _) => channel::next_or_absent(vm, &[iterator]),
        (_, Some(cursor)) => advance(vm, cursor),
        _ => vm.tail_send(symbol!("<next>"), &[iterator]),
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
