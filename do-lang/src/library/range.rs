//! Ranges, and the indexes and slices that they and integers pick out.

use std::cmp::Ordering;
use std::num::NonZero;

use shared_runtime::code::ClassId;
use shared_runtime::heap::Value;
use shared_runtime::symbol;
use shared_runtime::vm::{Flow, Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::class_ids::*;
use super::error::{expected, index_error, raise};
use super::number::Number;
use super::value::{cast, options, plain};

/// A bound is a number or nil.
#[derive(Clone, Copy)]
pub struct Range {
    pub start: Value,
    pub end: Value,
    pub step: Value,
}

object!(Range: start, end, step);

impl Range {
    /// How many items it has, its start and its step, if it ends and all are small integers.
    pub fn as_small_steps(&self) -> Option<[Value; 3]> {
        let (start, end, step) = (
            self.start.as_small()?,
            self.end.as_small()?,
            self.step.as_small()?,
        );
        let distance = u64::try_from((end - start) * step.signum()).unwrap_or(0);
        let count =
            i32::try_from(distance.div_ceil(NonZero::new(step.unsigned_abs())?.get())).ok()?;
        Some([Value::int(count), self.start, self.step])
    }
}

pub static METHODS: &[Native] = &documented![
    /// Where it starts, or nil.
    Native::new(".start", 1, |vm, args| Ok(read(vm, args[0])?.start)),
    /// Where it ends, or nil.
    Native::new(".end", 1, |vm, args| Ok(read(vm, args[0])?.end)),
    /// Its step.
    Native::new(".step", 1, |vm, args| Ok(read(vm, args[0])?.step)),
    /// `number` Whether the number lies in it.
    Native::new("contains", 2, contains),
];

pub static CONSTRUCTOR: &[Native] = &documented![
    /// `start? end? step?` A range. One argument alone is the end, and each may be given by key.
    Native::new("<new>", 1, construct).optional(3).keyed(),
];

fn read(vm: &mut Vm, value: Value) -> Outcome<Range> {
    cast(vm, value, "a Range").map(|range| vm[range])
}

fn bound(vm: &mut Vm, value: Value) -> Outcome {
    match plain(vm, value) {
        bound if bound.is_nil() || Number::of(vm, bound).is_some() => Ok(bound),
        other => Err(expected(vm, "a number or nil as a range's bound", other)),
    }
}

pub fn new(vm: &mut Vm, start: Value, end: Value, step: Value) -> Outcome {
    let step = Number::of(vm, step)
        .ok_or_else(|| expected(vm, "a number as a range's step", step))?
        .value(vm);
    let range = Range {
        start: bound(vm, start)?,
        end: bound(vm, end)?,
        step,
    };
    Ok(vm.alloc(RANGE, range).value())
}

fn construct(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (positional, mut parts) = options(
        vm,
        &args[1..],
        [symbol!("start"), symbol!("end"), symbol!("step")],
    )?;
    let first = usize::from(positional.len() == 1 && parts[1].is_none());
    for (at, value) in (first..).zip(positional) {
        if parts[at].replace(value).is_some() {
            return Err(raise(
                vm,
                UNEXPECTED_KEY_ERROR,
                ["start", "end", "step"][at],
            ));
        }
    }
    let end = parts[1].ok_or_else(|| raise(vm, MISSING_KEY_ERROR, "end"))?;
    new(
        vm,
        parts[0].unwrap_or(Value::int(0)),
        end,
        parts[2].unwrap_or(Value::int(1)),
    )
}

fn contains(vm: &mut Vm, args: &[Value]) -> Outcome {
    let range = read(vm, args[0])?;
    let [start, end] = [range.start, range.end].map(|bound| Number::of(vm, bound));
    let Some(item) = Number::of(vm, args[1]) else {
        return Ok(Value::FALSE);
    };
    let falls = match start.zip(end) {
        Some((start, end)) => start.compare(end) == Some(Ordering::Greater),
        None => Number::of(vm, range.step).is_some_and(|step| step.float() < 0.0),
    };
    let onward = if falls {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    let begun = start.is_none_or(|start| {
        start
            .compare(item)
            .is_some_and(|order| order != onward.reverse())
    });
    Ok((begun && end.is_none_or(|end| item.compare(end) == Some(onward))).into())
}

pub fn no_start(vm: &mut Vm) -> Flow {
    raise(vm, RUNTIME_ERROR, "cannot iterate range without a start")
}

/// Checks the first bound of a loop that counts without making a range.
pub fn loop_start(vm: &mut Vm, args: &[Value]) -> Outcome {
    if args[0].is_nil() {
        Err(no_start(vm))
    } else {
        bound(vm, args[0])
    }
}

pub fn loop_end(vm: &mut Vm, args: &[Value]) -> Outcome {
    if args[0].is_nil() {
        Ok(Value::float(f64::INFINITY))
    } else {
        bound(vm, args[0])
    }
}

/// A place from 0 to `len`, where a negative one counts from the end.
pub fn boundary(vm: &Vm, index: Value, len: usize) -> Option<usize> {
    let index = plain(vm, index).as_small()?;
    usize::try_from(if index < 0 { index + len as i64 } else { index })
        .ok()
        .filter(|&at| at <= len)
}

/// The place of an element.
pub fn position(vm: &Vm, index: Value, len: usize) -> Option<usize> {
    boundary(vm, index, len).filter(|&at| at < len)
}

/// For a lookup that may miss, which still refuses an index that is not an integer.
pub fn optional_position(vm: &mut Vm, index: Value, len: usize) -> Outcome<Option<usize>> {
    match position(vm, index, len) {
        None if plain(vm, index).class() != ClassId::INT => Err(index_error(vm)),
        found => Ok(found),
    }
}

/// What a range picks out of a sequence.
pub struct Slice {
    pub within: std::ops::Range<usize>,
    step: i64,
}

impl Slice {
    /// `None` if the index is not a range.
    pub fn of(vm: &mut Vm, index: Value, len: usize) -> Outcome<Option<Slice>> {
        let Some(&Range { start, end, step }) = vm.get(plain(vm, index)) else {
            return Ok(None);
        };
        let given = |bound: Value, default, read: &dyn Fn(Value) -> Option<usize>| {
            if bound.is_nil() {
                Some(default)
            } else {
                read(bound)
            }
        };
        let (before, after) = (
            |at| boundary(vm, at, len),
            |at| position(vm, at, len).map(|at| at + 1),
        );
        let step = step.as_small().unwrap_or(0);
        let within = match step.cmp(&0) {
            Ordering::Greater => given(start, 0, &before).zip(given(end, len, &before)),
            Ordering::Less => given(end, 0, &after).zip(given(start, len, &after)),
            Ordering::Equal => None,
        };
        match within {
            Some((low, high)) if low <= high => Ok(Some(Slice {
                within: low..high,
                step,
            })),
            _ => Err(index_error(vm)),
        }
    }

    /// Refuses an index that is not a range with a step of 1.
    pub fn contiguous(vm: &mut Vm, index: Value, len: usize) -> Outcome<std::ops::Range<usize>> {
        Slice::of(vm, index, len)?
            .filter(|slice| slice.step == 1)
            .map(|slice| slice.within)
            .ok_or_else(|| index_error(vm))
    }

    pub fn pick<T: Copy>(&self, items: &[T]) -> Vec<T> {
        let (items, stride) = (
            items[self.within.clone()].iter().copied(),
            self.step.unsigned_abs() as usize,
        );
        if self.step > 0 {
            items.step_by(stride).collect()
        } else {
            items.rev().step_by(stride).collect()
        }
    }
}
