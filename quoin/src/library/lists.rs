//! Lists.

use shared_runtime::code::Operator;
use shared_runtime::documented;
use shared_runtime::heap::{List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::errors::{not_understood, out_of_range};
use super::{Arguments, equality, numbers, printing, sorting, tags};

pub static METHODS: &[Native] = &documented![
    /// How many items there are.
    Native::new("count", 1, |vm, args| args.list(vm, 0).map(|list| Value::count(vm[list].len()))),
    /// `index` The item at an index from 0, or nil.
    Native::new("at:", 2, at),
    /// `index item` Replaces an item, and gives the List.
    Native::new("at:put:", 3, put),
    /// `item` Adds at the end, and gives the List.
    Native::new("add:", 2, add),
    /// `item` Adds at the front, and gives the List.
    Native::new("push:", 2, push),
    /// `start` A new List of the items from `start` on.
    Native::new("sliceFrom:", 2, |vm, args| slice(vm, args, "sliceFrom:")),
    /// `start end` A new List of the items from `start` up to, but not including, `end`.
    Native::new("sliceFrom:to:", 3, |vm, args| slice(vm, args, "sliceFrom:to:")),
    /// A new List, last item first.
    Native::new("reverse", 1, reverse),
    /// Sorts in place by `>`, with nils last, and gives the List.
    Native::new("sort", 1, |vm, args| sorting::by_keys(vm, &[args[0], args[0]])),
    /// `other` Whether both have equal items in the same order.
    Native::new("==:", 2, equality::equal),
    Native::scoped("s", 1, printing::collection),
];

/// What the interpreter's indexing leaves to us, where that needs no send: tagged Lists, and absent keys.
#[inline]
pub fn operate(vm: &mut Vm, operator: Operator, operands: &[Value]) -> Option<Outcome> {
    let container = operands[0];
    if operator == Operator::GetIndex
        && operands[1].is_simple_key()
        && let Some(map) = container.as_dict().filter(|&map| vm[map].is_plain())
    {
        return Some(Ok(vm[map].get(operands[1]).unwrap_or_default()));
    }
    container.cast::<List>()?;
    let class = vm.class(container.class());
    if !vm[class].methods[0].is_empty() {
        return None;
    }
    Some(match operator {
        Operator::GetIndex => at(vm, operands),
        Operator::SetIndex => put(vm, operands),
        _ => add(vm, operands),
    })
}

/// Only a method that takes an Integer exists.
#[inline]
fn index(vm: &mut Vm, args: &[Value], place: usize, selector: &str) -> Outcome<i64> {
    numbers::as_integer(vm, args[place]).ok_or_else(|| not_understood(vm, args[0], selector))
}

#[inline]
fn at(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (list, index) = (args.list(vm, 0)?, index(vm, args, 1, "at:")?);
    Ok(usize::try_from(index)
        .ok()
        .and_then(|index| vm[list].get(index).copied())
        .unwrap_or_default())
}

#[inline]
fn put(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (list, index) = (args.list(vm, 0)?, index(vm, args, 1, "at:put:")?);
    tags::check(vm, args[0], args[2])?;
    match usize::try_from(index)
        .ok()
        .and_then(|index| vm.set_element(list, index, args[2]))
    {
        Some(()) => Ok(args[0]),
        None => {
            let length = vm[list].len();
            Err(out_of_range(
                vm,
                index,
                length,
                &format!("Index out of bounds: index is {index}, but length is {length}"),
            ))
        }
    }
}

#[inline]
fn add(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = args.list(vm, 0)?;
    tags::check(vm, args[0], args[1])?;
    vm.edit(list).push(args[1]);
    Ok(args[0])
}

fn push(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = args.list(vm, 0)?;
    tags::check(vm, args[0], args[1])?;
    vm.edit(list).insert(0, args[1]);
    Ok(args[0])
}

fn slice(vm: &mut Vm, args: &[Value], selector: &str) -> Outcome {
    let list = args.list(vm, 0)?;
    let length = vm[list].len();
    let mut bound = |place| {
        index(vm, args, place, selector)
            .map(|index| usize::try_from(index).unwrap_or(0).min(length))
    };
    let (start, end) = (bound(1)?, if args.len() > 2 { bound(2)? } else { length });
    let items = vm[list][start..end.max(start)].to_vec();
    Ok(tags::list_like(vm, args[0], items))
}

fn reverse(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = args.list(vm, 0)?;
    let items = vm[list].iter().rev().copied().collect();
    Ok(tags::list_like(vm, args[0], items))
}
