//! Destructuring.

use std::cmp::Ordering;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{List, Value};
use shared_runtime::symbol;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::class_ids::*;
use super::compare::{self, Standing};
use super::cursor::{self, Cursor, Yield};
use super::error::{about_key, expected};
use super::value::{plain, special};
use super::{STD, dict};

pub static FUNCTIONS: &[Native] = &[
    Native::new("_unpack", 2, unpack).variadic(),
    Native::new("_positions_needed", 1, positions_needed),
];

/// What a pattern asks for. Its keys are passed beside it.
pub struct Shape {
    slots: Vec<Slot>,
    positions: usize,
    /// If the pattern allows more items, whether it names them.
    rest: Option<bool>,
    /// Whether a mismatch gives nil, rather than raising.
    conditional: bool,
}

struct Slot {
    keyed: bool,
    optional: bool,
}

/// An error's class, and the key or position that it is about.
type Mismatch = (ClassId, Value);

impl Shape {
    /// Each slot says whether it is keyed, and whether it is optional.
    pub fn new(
        slots: impl Iterator<Item = (bool, bool)>,
        rest: Option<bool>,
        conditional: bool,
    ) -> Shape {
        let slots: Vec<Slot> = slots
            .map(|(keyed, optional)| Slot { keyed, optional })
            .collect();
        Shape {
            positions: slots.iter().filter(|slot| !slot.keyed).count(),
            slots,
            rest,
            conditional,
        }
    }

    /// A part for each slot, `ABSENT` where a default is due. `take` removes the item with a key or position.
    fn fill(
        &self,
        keys: &[Value],
        mut take: impl FnMut(bool, Value) -> Option<Value>,
    ) -> Result<Vec<Value>, Mismatch> {
        let (mut keys, mut positions) = (keys.iter().copied(), (0..).map(Value::count));
        let parts = self.slots.iter().map(|slot| {
            let (wanted, error) = if slot.keyed {
                (keys.next(), MISSING_KEY_ERROR)
            } else {
                (positions.next(), MISSING_POS_ERROR)
            };
            let wanted = wanted.unwrap_or_default();
            take(slot.keyed, wanted)
                .or(slot.optional.then_some(Value::ABSENT))
                .ok_or((error, wanted))
        });
        parts.collect()
    }
}

/// Takes the value, the shape and the keys. Gives a sequence with a part for each name.
pub fn unpack(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (value, keys) = (args[0], &args[2..]);
    let Some(shape) = vm.as_static::<Shape>(args[1]) else {
        return Err(expected(vm, "a pattern", args[1]));
    };
    if let (ClassId::LIST | TUPLE, [], None) = (value.class(), keys, shape.rest)
        && vm.get::<List>(value).is_some_and(|list| list.len() == shape.positions)
        // A default may change an array before its later parts are read.
        && shape.slots.last().is_none_or(|last| !last.optional)
    {
        return Ok(value);
    }
    if special(vm, value, symbol!("(unpack)")).is_some() {
        return STD.call(vm, "_unpack_stand_in", args);
    }
    let (value, resumed) = (plain(vm, value), Cursor::resume(vm, value));
    let Some(mut cursor) = resumed.or(cursor::of(vm, value)?) else {
        return match special(vm, value, symbol!("<next>")) {
            Some(_) => STD.call(vm, "_unpack_iterator", args),
            None => Err(expected(vm, "something to destructure", value)),
        };
    };
    let matched = if cursor.is_keyed() {
        by_key(vm, shape, keys, &mut cursor)?
    } else {
        in_order(vm, shape, keys, &mut cursor, resumed.and(Some(value)))?
    };
    match matched {
        // An iterator moves on only if it matched.
        Ok(parts) => {
            cursor.save(vm, value);
            Ok(vm.list(parts).value())
        }
        Err(_) if shape.conditional => Ok(Value::NIL),
        Err((MISSING_POS_ERROR, _)) if cursor.is_split() => {
            let required = shape
                .slots
                .iter()
                .filter(|slot| !slot.keyed && !slot.optional)
                .count();
            Err(about_key(vm, MISSING_POS_ERROR, Value::count(required)))
        }
        Err((class, key)) => Err(about_key(vm, class, key)),
    }
}

fn in_order(
    vm: &mut Vm,
    shape: &Shape,
    keys: &[Value],
    cursor: &mut Cursor,
    handle: Option<Value>,
) -> Outcome<Result<Vec<Value>, Mismatch>> {
    let wanted = shape.positions + usize::from(shape.rest.is_none());
    let items: Vec<Value> = std::iter::from_fn(|| cursor.item(vm).transpose())
        .take(wanted)
        .collect::<Outcome<_>>()?;
    if items.len() > shape.positions {
        return Ok(Err((UNEXPECTED_POS_ERROR, Value::count(shape.positions))));
    }
    let parts = shape.fill(keys, |keyed, at| {
        items.get(at.as_index().filter(|_| !keyed)?).copied()
    });
    let rest = (shape.rest == Some(true)).then(|| handle.unwrap_or_else(|| cursor.value(vm)));
    Ok(parts.map(|parts| parts.into_iter().chain(rest).collect()))
}

fn by_key(
    vm: &mut Vm,
    shape: &Shape,
    keys: &[Value],
    cursor: &mut Cursor,
) -> Outcome<Result<Vec<Value>, Mismatch>> {
    let mut entries: Vec<(Value, Value)> =
        std::iter::from_fn(|| cursor.entry(vm).transpose()).collect::<Outcome<_>>()?;
    let first = cursor.first_key;
    let parts = shape.fill(keys, |keyed, wanted| {
        let wanted = wanted
            .as_index()
            .filter(|_| !keyed)
            .map_or(wanted, |at| Value::count(first + at));
        let is_wanted = |key: Value| {
            key.class() == wanted.class()
                && (key == wanted
                    || key.is_object()
                        && matches!(
                            compare::standing(vm, false, key, wanted),
                            Standing::Known(Some(Ordering::Equal))
                        ))
        };
        let at = entries.iter().map(|entry| entry.0).position(is_wanted)?;
        Some(entries.remove(at).1)
    });
    let mut parts = match (parts, entries.first(), shape.rest) {
        (Ok(_), Some(&(extra, _)), None) if extra == Value::count(first + shape.positions) => {
            return Ok(Err((UNEXPECTED_POS_ERROR, extra)));
        }
        (Ok(_), Some(&(extra, _)), None) => return Ok(Err((UNEXPECTED_KEY_ERROR, extra))),
        (Ok(parts), _, Some(true)) => parts,
        (result, ..) => return Ok(result),
    };
    parts.push(remainder(vm, entries, first + shape.positions));
    Ok(Ok(parts))
}

/// An iterator over the positions from `first` on, and then the keys that are not integers.
fn remainder(vm: &mut Vm, entries: Vec<(Value, Value)>, first: usize) -> Value {
    let (mut positional, keyed): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .partition(|(key, _)| key.as_small().is_some());
    positional.sort_by_key(|(key, _)| key.as_small());
    let run = positional
        .into_iter()
        .skip_while(|(key, _)| key.as_index().is_none_or(|at| at < first))
        .zip(first..);
    let run = run
        .take_while(|((key, _), at)| *key == Value::count(*at))
        .map(|(entry, _)| entry);
    let rest = dict::for_iteration(vm, run.chain(keyed));
    let mut cursor = Cursor::new(vm, rest, Yield::Pairs, "dict iterator");
    cursor.first_key = first;
    cursor.value(vm)
}

/// How many items to take from an iterator, and whether the pattern names the rest.
fn positions_needed(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(shape) = vm.as_static::<Shape>(args[0]) else {
        return Err(expected(vm, "a pattern", args[0]));
    };
    let needs = [
        Value::count(shape.positions + usize::from(shape.rest.is_none())),
        (shape.rest == Some(true)).into(),
    ];
    Ok(vm.list(needs.to_vec()).value())
}
