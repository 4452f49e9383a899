//! Finding a key in a Map or Set. Most keys need no guest code; one whose class defines `hash` does.

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Big, Bytes, Dict, Gc, Value, hash_text};
use shared_runtime::library::number::exact_integer;
use shared_runtime::link::{Reference, shared_channel_of};
use shared_runtime::symbol;
use shared_runtime::vm::{Outcome, Root, Scope, Vm};

use super::standard::datum::Datum;
use super::{Arguments, blocks, numbers, objects};
use crate::concurrency::proxies::reference_of;

/// Where a key is in a table, or would go.
#[derive(Clone, Copy)]
pub struct Place {
    pub hash: u32,
    pub position: Option<usize>,
}

/// `1.0` and `1` are one key, and both are hashed as the Integer.
pub fn normal(key: Value) -> Value {
    key.as_float()
        .and_then(exact_integer)
        .and_then(Value::small)
        .unwrap_or(key)
}

fn wide(vm: &Vm, key: Value) -> Option<i64> {
    numbers::as_integer(vm, key).or_else(|| exact_integer(key.as_float()?))
}

/// The hash of a key, ignoring any `hash` method.
pub fn built_in_hash(vm: &Vm, key: Value) -> u32 {
    let key = normal(key);
    key.simple_hash()
        .unwrap_or_else(|| match (wide(vm, key), vm.get(key)) {
            (Some(integer), _) => Value::float(integer as f64).identity_hash() ^ integer as u32,
            (_, Some(Bytes(bytes))) => hash_text(&String::from_utf8_lossy(bytes)),
            _ if let Some(Big(integer)) = vm.get(key) => hash_text(&integer.to_str_radix(16)),
            _ if let Some(channel) = shared_channel_of(vm, key) => channel.hash,
            _ if let Some(reference) = reference_of(vm, key) => {
                Value::float(reference.address() as f64).identity_hash()
            }
            _ => vm.get(key).map_or(key.identity_hash(), Datum::hash),
        })
}

/// Strings, Bytes, numbers, times and identifiers go by content, and all else by identity.
pub fn built_in_equal(vm: &Vm, left: Value, right: Value) -> bool {
    left.simply_equals(right)
        || wide(vm, left).is_some_and(|left| Some(left) == wide(vm, right))
        || vm
            .get(left)
            .zip(vm.get(right))
            .is_some_and(|(Bytes(left), Bytes(right))| left == right)
        || vm
            .get(left)
            .zip(vm.get(right))
            .is_some_and(|(Big(left), Big(right))| left == right)
        || vm
            .get(left)
            .zip(vm.get(right))
            .is_some_and(|(left, right)| Datum::equals(left, right))
        || shared_address(vm, left).is_some_and(|left| Some(left) == shared_address(vm, right))
}

/// For a shared Channel or a proxy, which several objects may stand for, the address of what they share.
fn shared_address(vm: &Vm, value: Value) -> Option<usize> {
    match shared_channel_of(vm, value) {
        Some(channel) => Some(channel.address()),
        None => reference_of(vm, value).map(Reference::address),
    }
}

/// `None` if the key's own `hash` must be run.
#[inline]
pub fn locate(vm: &mut Vm, table: Gc<Dict>, key: Value) -> Option<Place> {
    let key = normal(key);
    let simple = key.simple_hash();
    // A table that is not plain may hold an Integer key as a Double.
    if let Some(hash) = simple.filter(|_| vm[table].is_plain()) {
        return Some(Place {
            hash,
            position: vm[table].position(key),
        });
    }
    if simple.is_none()
        && key.class() != ClassId::FLOAT
        && !objects::is_default(vm, key, symbol!("hash"))
    {
        return None;
    }
    let hash = built_in_hash(vm, key);
    Some(Place {
        hash,
        position: vm[table].find(hash, |held| built_in_equal(vm, held, key)),
    })
}

/// Like `locate`, by sending `hash` and `==:`.
pub fn locate_by_sending(scope: &mut Scope, table: Root, key: Root) -> Outcome<Place> {
    let hash = scope.step_then(
        |vm| vm.tail_send(symbol!("hash"), &[vm.at(key)]),
        |vm, hash| [hash].integer(vm, 0).map(|_| built_in_hash(vm, hash)),
    )?;
    let candidates = |vm: &Vm| -> Vec<(usize, Value)> {
        let table = vm.get::<Dict>(vm.at(table)).into_iter();
        table
            .flat_map(|table| {
                table
                    .candidates(hash)
                    .filter_map(|at| Some((at, table.entry_at(at)?.0)))
            })
            .collect()
    };
    let held: Vec<Root> = scope.with(|vm| {
        candidates(vm)
            .into_iter()
            .map(|(_, held)| vm.root(held))
            .collect()
    });
    for held in held {
        let equal = scope.send(symbol!("==:"), &[key, held])?;
        // `==:` may have changed the table, so the position is looked up afresh.
        let position = scope.with(|vm| {
            let same = candidates(vm)
                .into_iter()
                .find(|&(_, candidate)| candidate == vm.at(held));
            same.filter(|_| blocks::is_truthy(vm.at(equal)))
                .map(|(position, _)| position)
        });
        if position.is_some() {
            return Ok(Place { hash, position });
        }
    }
    Ok(Place {
        hash,
        position: None,
    })
}
