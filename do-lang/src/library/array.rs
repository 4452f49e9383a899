//! Arrays and tuples.

use std::cmp::Ordering;

use shared_runtime::code::Intrinsic;
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::library::sort;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use super::STD;
use super::class_ids::TUPLE;
use super::compare::{self, Standing};
use super::cursor::{Cursor, Yield};
use super::error::{expected, index_error, type_error};
use super::range::{Slice, boundary, optional_position, position};
use super::value::{Fallback, LEN, cast, flag, options, plain};

pub static FUNCTIONS: &[Native] = &documented![
    /// `...items` An Array of the arguments.
    Native::new("array", 0, |vm, args| Ok(vm.list(args.to_vec()).value())).variadic(),
    /// `...items` A Tuple of the arguments.
    Native::new("tuple", 0, |vm, args| Ok(tuple(vm, args))).variadic(),
    Native::new("_to_tuple", 1, |vm, args| {
        let items = sequence(vm, args[0])?;
        let items = vm[items].to_vec();
        Ok(tuple(vm, &items))
    }),
    Native::new("_sort_by", 3, sort_by),
];

pub static SEQUENCE_METHODS: &[Native] = &documented![
    /// How many items there are.
    LEN,
    /// `index :default :else` The item at an index, or a fallback, or nil. Below 0 counts from the end.
    Native::new("get", 2, get).keyed(),
    /// `item` Whether some item is equal to this.
    Native::new("contains", 2, contains),
    /// An iterator of each index with its item.
    Native::new("pairs", 1, pairs),
    /// A copy that shares its items.
    Native::new("copy", 1, copy),
];

pub static ARRAY_METHODS: &[Native] = &documented![
    /// `...items` Adds at the end.
    Native::new("push", 1, push).variadic(),
    Native::new("(put)", 2, push),
    /// `index ...items` Adds at an index.
    Native::new("insert", 2, insert).variadic(),
    /// `index? :default :else` Removes the last item, or the one at an index, and gives it.
    Native::new("pop", 1, pop).optional(1).keyed().like(Intrinsic::Pop),
    /// `index` Removes the item at an index, and gives whether there was one.
    Native::new("delete", 2, delete),
    /// Removes every item.
    Native::new("clear", 1, clear),
    /// `:key :reverse` Sorts in place, by the items or by what `key` gives for each.
    Native::new("sort", 1, sort).keyed(),
];

#[inline]
pub fn tuple(vm: &mut Vm, items: &[Value]) -> Value {
    vm.tuple(TUPLE, items).value()
}

fn sequence(vm: &mut Vm, value: Value) -> Outcome<Gc<List>> {
    cast(vm, value, "an Array or a Tuple")
}

pub fn array(vm: &mut Vm, value: Value) -> Outcome<Gc<List>> {
    plain(vm, value)
        .as_list()
        .ok_or_else(|| expected(vm, "an Array", value))
}

pub fn index(vm: &mut Vm, list: Gc<List>, index: Value) -> Outcome {
    let len = vm[list].len();
    if let Some(at) = position(vm, index, len) {
        return Ok(vm[list][at]);
    }
    let items = Slice::of(vm, index, len)?
        .ok_or_else(|| index_error(vm))?
        .pick(&vm[list]);
    Ok(vm.alloc(list.value().class(), List::from(items)).value())
}

pub fn assign(vm: &mut Vm, list: Gc<List>, index: Value, value: Value) -> Outcome {
    let len = vm[list].len();
    if let Some(at) = position(vm, index, len) {
        vm.edit(list)[at] = value;
        return Ok(value);
    }
    let (within, replacement) = (Slice::contiguous(vm, index, len)?, plain(vm, value));
    let items = vm
        .get::<List>(replacement)
        .filter(|_| replacement.as_list().is_some() || replacement.class() == TUPLE);
    let items = items
        .cloned()
        .ok_or_else(|| type_error(vm, "range assignment requires an array or tuple"))?;
    vm.check_items(len - within.len() + items.len())?;
    vm.edit(list).splice(within, &items);
    Ok(value)
}

fn get(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (args, fallback) = Fallback::of(vm, args)?;
    let list = sequence(vm, args[0])?;
    match optional_position(vm, args[1], vm[list].len())? {
        Some(at) => Ok(vm[list][at]),
        None => fallback.or(vm, |_| Ok(Value::NIL)),
    }
}

fn contains(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = sequence(vm, args[0])?;
    for at in 0..vm[list].len() {
        match compare::standing(vm, false, vm[list][at], args[1]) {
            Standing::Known(Some(Ordering::Equal)) => return Ok(Value::TRUE),
            Standing::Ask(..) => return STD.call(vm, "_contains", &[list.value(), args[1]]),
            _ => {}
        }
    }
    Ok(Value::FALSE)
}

fn pairs(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = sequence(vm, args[0])?;
    Ok(Cursor::new(vm, list.value(), Yield::Pairs, "array pair iterator").value(vm))
}

fn copy(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = sequence(vm, args[0])?;
    let copy = match list.value() {
        unchanging if unchanging.class() == TUPLE => unchanging,
        _ => {
            let items = vm[list].to_vec();
            vm.list(items).value()
        }
    };
    super::class::as_class_of(vm, args[0], copy)
}

fn push(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = array(vm, args[0])?;
    vm.edit(list).extend_from_slice(&args[1..]);
    Ok(Value::NIL)
}

fn insert(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = array(vm, args[0])?;
    let at = boundary(vm, args[1], vm[list].len()).ok_or_else(|| index_error(vm))?;
    vm.edit(list).splice(at..at, &args[2..]);
    Ok(Value::NIL)
}

fn pop(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (args, fallback) = Fallback::of(vm, args)?;
    let list = array(vm, args[0])?;
    match optional_position(
        vm,
        args.get(1).copied().unwrap_or(Value::int(-1)),
        vm[list].len(),
    )? {
        Some(at) => Ok(vm.edit(list).remove(at)),
        None => fallback.or(vm, |vm| Err(index_error(vm))),
    }
}

fn delete(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = array(vm, args[0])?;
    Ok(optional_position(vm, args[1], vm[list].len())?
        .map(|at| vm.edit(list).remove(at))
        .is_some()
        .into())
}

fn clear(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = array(vm, args[0])?;
    vm.edit(list).clear();
    Ok(Value::NIL)
}

fn sort(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (args, [key, reverse]) = options(vm, args, [symbol!("key"), symbol!("reverse")])?;
    let (list, reverse) = (
        array(vm, args[0])?.value(),
        flag(vm, "reverse", reverse, false)?.into(),
    );
    match key.filter(|key| !key.is_nil()) {
        Some(key) => STD.call(vm, "_sort_with_key", &[list, key, reverse]),
        None => sort_by(vm, &[list, list, reverse]),
    }
}

/// Sorts an array by another of the same length. Equal keys keep their order, even in reverse.
fn sort_by(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (list, keys, reverse) = (
        array(vm, args[0])?,
        array(vm, args[1])?,
        args[2] == Value::TRUE,
    );
    let (mut items, mut keys) = (vm[list].to_vec(), vm[keys].to_vec());
    if reverse {
        items.reverse();
        keys.reverse();
    }
    let order = sort::natural_order(&keys).map(Ok).unwrap_or_else(|| {
        sort::order_by(keys.len(), |first, second| {
            match compare::standing(vm, true, keys[first], keys[second]) {
                Standing::Known(order) => Ok(order == Some(Ordering::Greater)),
                other => Err(other),
            }
        })
    });
    match order {
        Ok(mut order) => {
            if reverse {
                order.reverse();
            }
            *vm.edit(list) = order
                .into_iter()
                .filter_map(|at| items.get(at).copied())
                .collect();
            Ok(Value::NIL)
        }
        Err(Standing::Incomparable(left, right)) => Err(compare::incomparable(vm, left, right)),
        Err(_) => STD.call(vm, "_merge_sort", args),
    }
}
