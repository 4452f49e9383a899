//! The methods of dicts. Those that take a callback are in `dict.zu`.

use shared_runtime::code::Intrinsic;
use shared_runtime::documented;
use shared_runtime::heap::{Dict, Gc, Heap, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::compare::{as_key, equal, hash};
use super::error::{PROPERTY_ERROR, Raise};
use super::native::{function, method};
use super::show;

type Table = Gc<Dict>;

/// Takes a list of alternating keys and values.
pub static LITERAL: Native = function!("dict", |vm: &mut Vm, items: Gc<List>| {
    from_entries(vm, vm[items].chunks_exact(2).map(|pair| (pair[0], pair[1])))
});

pub static METHODS: [Native; 15] = documented![
    /// How many keys there are.
    method!("length", |vm: &mut Vm, dict: Table| vm[dict].len()),
    /// Whether there are none.
    method!("is_empty", |vm: &mut Vm, dict: Table| vm[dict].is_empty()),
    /// A copy that shares its values.
    method!("clone", |vm: &mut Vm, dict: Table| vm[dict].clone()),
    /// Removes every key.
    method!("clear", |vm: &mut Vm, dict: Table| *vm.edit(dict) = Dict::default()),
    /// `key` Whether it has the key.
    method!("contains", |vm: &mut Vm, dict: Table, key: Value| lookup(vm, dict, key).is_some())
        .like(Intrinsic::HasKey),
    /// `key, fallback?` The key's value, or else the fallback.
    method!(get).like(Intrinsic::Lookup),
    /// `key, value` Sets the key's value.
    method!(set),
    /// `key, value` The same as `set`.
    method!("add", set),
    /// `key` Removes the key, and gives its value or nil.
    method!(remove),
    /// `other` Sets each of the other's keys.
    method!(extend),
    /// A copy without the keys whose values are nil.
    method!(compact),
    /// A list of the keys, in the order that they were added.
    method!(keys),
    /// A list of the values.
    method!(values),
    /// `wanted` The first key with this value, or nil.
    method!(find_key),
    /// A list of the keys and a list of the values, in a list.
    method!(to_list),
];

#[inline]
fn find(heap: &Heap, dict: &Dict, key: Value) -> Option<usize> {
    let key = as_key(key);
    match key.simple_hash() {
        Some(_) => dict.position(key),
        None => dict.find(hash(heap, key), |held| {
            held == key || equal(heap, held, key)
        }),
    }
}

#[inline]
pub fn lookup(heap: &Heap, dict: Table, key: Value) -> Option<Value> {
    heap[dict]
        .entry_at(find(heap, &heap[dict], key)?)
        .map(|(_, value)| value)
}

pub fn require(vm: &mut Vm, dict: Table, key: Value) -> Outcome {
    lookup(vm, dict, key).map_or_else(
        || show::text(vm, key).and_then(|key| undefined_key(vm, &key)),
        Ok,
    )
}

pub fn undefined_key(vm: &mut Vm, key: &str) -> Outcome {
    vm.fail(PROPERTY_ERROR, format!("undefined key '{key}' in dict"))
}

/// Where a key is, or else the hash to add it under.
fn place(heap: &Heap, dict: &Dict, key: Value) -> Result<usize, u32> {
    find(heap, dict, key).ok_or_else(|| hash(heap, key))
}

fn store(dict: &mut Dict, place: Result<usize, u32>, key: Value, value: Value) {
    match place {
        Ok(at) => dict
            .value_at_mut(at)
            .into_iter()
            .for_each(|held| *held = value),
        Err(hash) => dict.push(hash, as_key(key), value),
    }
}

pub fn from_entries(heap: &Heap, entries: impl IntoIterator<Item = (Value, Value)>) -> Dict {
    let mut dict = Dict::default();
    for (key, value) in entries {
        let place = place(heap, &dict, key);
        store(&mut dict, place, key, value);
    }
    dict
}

/// A dict with these names as its keys.
pub fn record(vm: &mut Vm, entries: impl IntoIterator<Item = (&'static str, Value)>) -> Dict {
    let mut dict = Dict::default();
    entries
        .into_iter()
        .for_each(|(key, value)| dict.set(vm.string(key), value));
    dict
}

pub fn set(vm: &mut Vm, dict: Table, key: Value, value: Value) {
    let place = place(vm, &vm[dict], key);
    store(&mut vm.edit(dict), place, key, value);
}

fn get(vm: &mut Vm, dict: Table, key: Value, fallback: Option<Value>) -> Option<Value> {
    lookup(vm, dict, key).or(fallback)
}

fn remove(vm: &mut Vm, dict: Table, key: Value) -> Option<Value> {
    let at = find(vm, &vm[dict], key)?;
    vm.edit(dict).remove_at(at).map(|(_, value)| value)
}

fn extend(vm: &mut Vm, dict: Table, other: Table) {
    let entries: Vec<_> = vm[other].iter().collect();
    entries
        .into_iter()
        .for_each(|(key, value)| set(vm, dict, key, value));
}

fn compact(vm: &mut Vm, dict: Table) -> Dict {
    from_entries(vm, vm[dict].iter().filter(|(_, value)| !value.is_nil()))
}

fn keys(vm: &mut Vm, dict: Table) -> Vec<Value> {
    vm[dict].iter().map(|(key, _)| key).collect()
}

fn values(vm: &mut Vm, dict: Table) -> Vec<Value> {
    vm[dict].iter().map(|(_, value)| value).collect()
}

fn find_key(vm: &mut Vm, dict: Table, wanted: Value) -> Option<Value> {
    vm[dict]
        .iter()
        .find(|&(_, value)| equal(vm, value, wanted))
        .map(|(key, _)| key)
}

fn to_list(vm: &mut Vm, dict: Table) -> Vec<Value> {
    [keys(vm, dict), values(vm, dict)]
        .map(|items| vm.list(items).value())
        .to_vec()
}
