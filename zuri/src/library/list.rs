//! The methods of lists. Those that take a callback are in `list.zu`.

use foldhash::HashSet;
use shared_runtime::code::Intrinsic;
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::library::sort::{natural_order, order_by};
use shared_runtime::vm::{Flow, Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use super::compare::{self, equal};
use super::dict;
use super::error::{RANGE_ERROR, Raise};
use super::native::{Callback, Given, Rest, method, position, wrong_type};
use super::package::call_helper;

type Items = Gc<List>;

pub static METHODS: [Native; 27] = documented![
    /// How many items there are.
    method!("length", |vm: &mut Vm, list: Items| vm[list].len()),
    /// Whether there are none.
    method!("is_empty", |vm: &mut Vm, list: Items| vm[list].is_empty()).like(Intrinsic::IsEmpty),
    /// The first item, or nil.
    method!("first", |vm: &mut Vm, list: Items| vm[list].first().copied()),
    /// The last item, or nil.
    method!("last", |vm: &mut Vm, list: Items| vm[list].last().copied()),
    /// A copy that shares its items.
    method!("clone", |vm: &mut Vm, list: Items| vm[list].to_vec()),
    /// Removes every item.
    method!("clear", |vm: &mut Vm, list: Items| vm.edit(list).clear()),
    /// Removes the last item, and gives it or nil.
    method!("pop", |vm: &mut Vm, list: Items| vm.edit(list).pop()).like(Intrinsic::Pop),
    /// `item` Adds at the end.
    method!(append),
    /// `other` Adds the other's items at the end.
    method!(extend),
    /// `item, index` Adds at an index. One past the end pads the list with nil.
    method!(insert),
    /// `count?` Removes the first item and gives it, or the first few and gives a list.
    method!(shift),
    /// `item` Removes the first item that is equal to this.
    method!(remove),
    /// `index` Removes the item at an index, and gives it.
    method!(remove_at),
    /// `first, last?` Removes the items from one index to another, both included, and gives how many.
    method!(delete),
    /// `index, fallback?` The item at an index, or else the fallback, or else an error.
    method!(get),
    /// `count` A list of the first few.
    method!(take),
    /// `item` Whether some item is equal to this.
    method!(contains),
    /// `item` How many items are equal to this.
    method!(count),
    /// `item, start?` Where the item first is, or -1.
    method!(index_of),
    /// `item, end?` Where the item last is, or -1.
    method!(last_index_of),
    /// A new list, last item first.
    method!(reverse),
    /// A new list without the nils.
    method!(compact),
    /// A new list without repeats.
    method!(unique),
    /// `...others` A list for each index, of its item and those of the other lists.
    method!(zip),
    /// `others` Like `zip`, with the other lists in a list.
    method!(zip_from),
    /// A dict from each index to its item.
    method!(to_dict),
    /// `comparator?` Sorts in place. A comparator gives a number below zero if its first argument comes first.
    method!(sort),
];

fn append(vm: &mut Vm, list: Items, item: Value) -> Items {
    vm.edit(list).push(item);
    list
}

fn extend(vm: &mut Vm, list: Items, other: Items) -> Outcome<Items> {
    vm.check_items(vm[list].len() + vm[other].len())?;
    let items = vm[other].to_vec();
    vm.edit(list).extend_from_slice(&items);
    Ok(list)
}

/// An index past the end pads the list with nil.
fn insert(vm: &mut Vm, list: Items, item: Value, index: usize) -> Outcome<Items> {
    vm.check_items(index)?;
    let mut items = vm.edit(list);
    (items.len()..index).for_each(|_| items.push(Value::NIL));
    items.insert(index, item);
    Ok(list)
}

/// Asking for more than there are empties the list, and gives nil.
fn shift(vm: &mut Vm, list: Items, count: Option<usize>) -> Option<Value> {
    let (count, mut items) = (count.unwrap_or(1), vm.edit(list));
    if count > items.len() {
        items.clear();
        return None;
    }
    if count == 1 {
        return Some(items.remove(0));
    }
    let taken = items[..count].to_vec();
    items.splice(0..count, &[]);
    drop(items);
    Some(vm.list(taken).value())
}

fn remove(vm: &mut Vm, list: Items, item: Value) {
    if let Ok(at) = usize::try_from(index_of(vm, list, item, None)) {
        vm.edit(list).remove(at);
    }
}

/// A method's index into a list or bytes, which may not be negative.
pub fn checked(vm: &mut Vm, kind: &str, method: &str, index: i64, length: usize) -> Outcome<usize> {
    let at = usize::try_from(index).ok().filter(|&at| at < length);
    at.ok_or_else(|| out_of_range(vm, kind, method, index))
}

fn out_of_range(vm: &mut Vm, kind: &str, method: &str, index: i64) -> Flow {
    vm.raise(
        RANGE_ERROR,
        format!("{kind} index {index} out of range at {method}()"),
    )
}

fn remove_at(vm: &mut Vm, list: Items, index: i64) -> Outcome {
    checked(vm, "list", "remove_at", index, vm[list].len()).map(|at| vm.edit(list).remove(at))
}

/// Both ends are included.
fn delete(vm: &mut Vm, list: Items, first: i64, last: Option<i64>) -> Outcome<usize> {
    let start = checked(vm, "list", "delete", first, vm[list].len())?;
    let end = checked(vm, "list", "delete", last.unwrap_or(first), vm[list].len())? + 1;
    vm.edit(list).splice(start..end.max(start), &[]);
    Ok(end.saturating_sub(start))
}

/// Unlike `list[index]`, this drops a fraction.
fn get(vm: &mut Vm, list: Items, index: f64, Given(fallback): Given) -> Outcome {
    let found = vm[list]
        .get(index as usize)
        .copied()
        .filter(|_| index >= 0.0 || index.is_nan());
    found
        .or(fallback)
        .ok_or_else(|| out_of_range(vm, "list", "get", index as i64))
}

/// The first `count`, or for a negative count all but that many.
pub fn leading<T: Copy>(items: &[T], count: i64) -> Vec<T> {
    let count = if count < 0 {
        count.saturating_add(items.len() as i64)
    } else {
        count
    };
    items[..count.clamp(0, items.len() as i64) as usize].to_vec()
}

fn take(vm: &mut Vm, list: Items, count: i64) -> Vec<Value> {
    leading(&vm[list], count)
}

fn contains(vm: &mut Vm, list: Items, item: Value) -> bool {
    index_of(vm, list, item, None) >= 0
}

fn count(vm: &mut Vm, list: Items, item: Value) -> usize {
    vm[list]
        .iter()
        .filter(|&&held| equal(vm, held, item))
        .count()
}

/// The first match at or after `start`.
pub fn search<T>(items: &[T], start: Option<i64>, matches: impl FnMut(&T) -> bool) -> i64 {
    let start = start.unwrap_or(0).max(0) as usize;
    position(
        items
            .iter()
            .skip(start)
            .position(matches)
            .map(|at| at + start),
    )
}

/// The last match at or before `end`.
pub fn search_back<T>(items: &[T], end: Option<i64>, matches: impl FnMut(&T) -> bool) -> i64 {
    let count = end.map_or(items.len(), |end| end.saturating_add(1).max(0) as usize);
    position(items.iter().take(count).rposition(matches))
}

fn index_of(vm: &mut Vm, list: Items, item: Value, start: Option<i64>) -> i64 {
    search(&vm[list], start, |&held| equal(vm, held, item))
}

fn last_index_of(vm: &mut Vm, list: Items, item: Value, end: Option<i64>) -> i64 {
    search_back(&vm[list], end, |&held| equal(vm, held, item))
}

fn reverse(vm: &mut Vm, list: Items) -> Vec<Value> {
    vm[list].iter().rev().copied().collect()
}

fn compact(vm: &mut Vm, list: Items) -> Vec<Value> {
    vm[list]
        .iter()
        .copied()
        .filter(|item| !item.is_nil())
        .collect()
}

fn unique(vm: &mut Vm, list: Items) -> Vec<Value> {
    let seen = dict::from_entries(vm, vm[list].iter().map(|&item| (item, Value::NIL)));
    seen.iter().map(|(item, _)| item).collect()
}

fn zip(vm: &mut Vm, list: Items, Rest(others): Rest) -> Outcome<Vec<Value>> {
    let mut columns = vec![list];
    for other in others {
        columns.push(
            other
                .as_list()
                .map_or_else(|| wrong_type(vm, "zip", columns.len(), "a list", other), Ok)?,
        );
    }
    vm.check_items(vm[list].len().saturating_mul(columns.len()))?;
    let rows = (0..vm[list].len()).map(|at| {
        let row = columns
            .iter()
            .map(|&column| vm[column].get(at).copied().unwrap_or_default())
            .collect();
        vm.list(row).value()
    });
    Ok(rows.collect())
}

fn zip_from(vm: &mut Vm, list: Items, others: Items) -> Outcome<Vec<Value>> {
    zip(vm, list, Rest(vm[others].to_vec()))
}

fn to_dict(vm: &mut Vm, list: Items) -> Dict {
    dict::from_entries(vm, (0..).map(Value::count).zip(vm[list].iter().copied()))
}

/// Without a comparator, the lists inside it are sorted first.
fn sort(vm: &mut Vm, list: Items, comparator: Option<Callback>) -> Outcome {
    if let Some(Callback(comparator)) = comparator {
        return call_helper(vm, symbol!("_sort_by"), &[list.value(), comparator]);
    }
    let (mut lists, mut seen, mut visited) = (vec![list], HashSet::default(), 0);
    while let Some(&outer) = lists.get(visited) {
        lists.extend(
            vm[outer]
                .iter()
                .filter_map(|item| item.as_list().filter(|_| seen.insert(item.bits()))),
        );
        visited += 1;
    }
    for &list in lists.iter().rev() {
        let items = &vm[list];
        let in_general = || {
            order_by(items.len(), |a, b| {
                Ok(compare::order(vm, items[a], items[b]).is_gt())
            })
        };
        let order: Outcome<_> = natural_order(items).map_or_else(in_general, Ok);
        *vm.edit(list) = order?.iter().map(|&at| vm[list][at]).collect();
    }
    Ok(list.value())
}
