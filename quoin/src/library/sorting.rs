//! Sorting a List in place. It is stable, and puts nils last.

use shared_runtime::heap::{List, Value};
use shared_runtime::library::sort;
use shared_runtime::symbol;
use shared_runtime::vm::{Native, Outcome, Root, Scope, Vm};

use super::{Arguments, blocks};

pub static PRIMITIVES: &[Native] = &[
    Native::new("sort:keys:", 2, by_keys),
    Native::scoped("sort:inOrder:", 2, by_comparator),
];
static BY_SENDING: Native = Native::scoped("sort", 2, by_sending);

/// Takes a List, and a List of its elements' keys.
pub fn by_keys(vm: &mut Vm, args: &[Value]) -> Outcome {
    let keys = args.list(vm, 1)?;
    match sort::natural_order(&vm[keys]) {
        Some(order) => Ok(rearrange(vm, args[0], &order)),
        None => vm.tail_call(BY_SENDING.value(), args),
    }
}

/// Anything that guest code has added meanwhile stays at the end. A List never shrinks.
fn rearrange(vm: &mut Vm, list: Value, order: &[usize]) -> Value {
    if let Some(list) = list.cast::<List>() {
        let sorted: Vec<Value> = order.iter().map(|&from| vm[list][from]).collect();
        vm.edit(list)[..sorted.len()].copy_from_slice(&sorted);
    }
    list
}

/// Sorts the first argument. `ask` is given two of `keys`, and its answer's truth is `means_after` if they must swap.
fn sort_by(
    scope: &mut Scope,
    keys: Root,
    means_after: bool,
    ask: impl Fn(&mut Vm, Value, Value) -> Outcome + Sync,
) -> Outcome<Root> {
    let list = scope.arg(0);
    let length = scope.with(|vm| [vm.at(keys)].list(vm, 0).map(|keys| vm[keys].len()))?;
    let order = sort::order_by(length, |first, second| {
        let compare = |vm: &mut Vm| {
            let keys = [vm.at(keys)].list(vm, 0)?;
            ask(vm, vm[keys][first], vm[keys][second])
        };
        scope.step_then(compare, |_, answer| {
            Ok(blocks::is_truthy(answer) == means_after)
        })
    })?;
    scope.with(|vm| _ = rearrange(vm, vm.at(list), &order));
    Ok(list)
}

fn by_sending(scope: &mut Scope) -> Outcome<Root> {
    sort_by(scope, scope.arg(1), true, |vm, first, second| {
        match (first.is_nil(), second.is_nil()) {
            (false, false) => vm.tail_send(symbol!(">:"), &[first, second]),
            (first, second) => Ok((first && !second).into()),
        }
    })
}

/// The block says whether its arguments are in order.
fn by_comparator(scope: &mut Scope) -> Outcome<Root> {
    let block = scope.arg(1);
    sort_by(scope, scope.arg(0), false, |vm, first, second| {
        vm.tail_call(vm.at(block), &[Value::ABSENT, first, second])
    })
}
