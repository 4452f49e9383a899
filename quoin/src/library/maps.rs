//! Maps and Sets. Both are the runtime's ordered table; a Set's values are nil.

use shared_runtime::code::{ClassId, Intrinsic};
use shared_runtime::documented;
use shared_runtime::heap::{Dict, Gc, Value};
use shared_runtime::vm::{Native, Outcome, Root, Scope, Vm};

use super::keys::{self, Place};
use super::{Arguments, equality, id, printing, tags};

/// Takes a List of alternating keys and values.
pub static MAP_LITERAL: Native = Native::new("#{", 1, |vm, args| {
    literal(vm, args, ClassId::DICT, Access::Put)
});
/// Takes a List.
pub static SET_LITERAL: Native =
    Native::new("#<", 1, |vm, args| literal(vm, args, id::SET, Access::Add));
static BY_SENDING: Native = Native::scoped("at:", 3, by_sending).variadic();

pub static MAP_METHODS: &[Native] = &documented![
    /// `key` The key's value, or nil.
    Native::new("at:", 2, |vm, args| access(vm, args, Access::Get)).like(Intrinsic::Lookup),
    /// `key value` Sets the key's value, and gives the Map.
    Native::new("at:put:", 3, |vm, args| access(vm, args, Access::Put)),
    /// `key` Whether it has the key.
    Native::new("containsKey?:", 2, |vm, args| access(vm, args, Access::Has)).like(Intrinsic::HasKey),
    /// `key` Removes the key, and gives its value or nil.
    Native::new("remove:", 2, |vm, args| access(vm, args, Access::Take)),
    /// How many keys there are.
    Native::new("count", 1, count),
    /// A List of the keys, in the order that they were added.
    Native::new("keys", 1, |vm, args| listed(vm, args, |(key, _)| key)),
    /// A List of the values.
    Native::new("values", 1, |vm, args| listed(vm, args, |(_, value)| value)),
    /// `other` Whether both have the same keys, with equal values.
    Native::new("==:", 2, equality::equal),
];
pub static SET_METHODS: &[Native] = &documented![
    /// `item` Adds the item unless it is there, and gives the Set.
    Native::new("add:", 2, |vm, args| access(vm, args, Access::Add)),
    /// `item` Whether it has the item.
    Native::new("contains?:", 2, |vm, args| access(vm, args, Access::Has)).like(Intrinsic::HasKey),
    /// `item` Removes the item if it is there.
    Native::new("remove:", 2, |vm, args| access(vm, args, Access::Discard)),
    /// How many items there are.
    Native::new("count", 1, count),
    Native::scoped("s", 1, printing::collection),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("keysOf:", 1, |vm, args| listed(vm, args, |(key, _)| key)),
    Native::new("pairOf:key:place:", 3, pair),
];

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Get,
    Has,
    Put,
    Add,
    /// Removes, and gives the value.
    Take,
    /// Removes, and gives the table.
    Discard,
}

impl Access {
    const ALL: [Access; 6] = [
        Access::Get,
        Access::Has,
        Access::Put,
        Access::Add,
        Access::Take,
        Access::Discard,
    ];

    /// How many arguments follow the table.
    fn width(self) -> usize {
        1 + usize::from(self == Access::Put)
    }

    /// `entry` is a key, and for `Put` its value.
    fn apply(
        self,
        vm: &mut Vm,
        table: Gc<Dict>,
        entry: &[Value],
        Place { hash, position }: Place,
    ) -> Outcome {
        let held = position
            .and_then(|position| vm[table].entry_at(position))
            .map(|(_, value)| value);
        match self {
            Access::Get => return Ok(held.unwrap_or_default()),
            Access::Has => return Ok(held.is_some().into()),
            Access::Put | Access::Add => {
                tags::check(vm, table.value(), entry[self.width() - 1])?;
                let (value, mut edit) = (entry.get(1).copied().unwrap_or_default(), vm.edit(table));
                match position.and_then(|position| edit.value_at_mut(position)) {
                    Some(slot) => *slot = value,
                    None => edit.push(hash, entry[0], value),
                }
            }
            Access::Take | Access::Discard => {
                _ = position.map(|position| vm.edit(table).remove_at(position))
            }
        }
        Ok(if self == Access::Take {
            held.unwrap_or_default()
        } else {
            table.value()
        })
    }
}

fn table_in(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Dict>> {
    args.object(vm, 0, "Map or Set")
}

/// Takes a table and any number of entries, and gives the result for the last.
fn access(vm: &mut Vm, args: &[Value], access: Access) -> Outcome {
    let (table, mut result) = (table_in(vm, args)?, args[0]);
    for start in (1..args.len()).step_by(access.width()) {
        let Some(place) = keys::locate(vm, table, args[start]) else {
            return vm.tail_call(
                BY_SENDING.value(),
                &[&[Value::count(access as usize), args[0]], &args[start..]].concat(),
            );
        };
        result = access.apply(vm, table, &args[start..start + access.width()], place)?;
    }
    Ok(result)
}

/// Carries on from `access` at a key that needs guest code. Takes the `Access` first.
fn by_sending(scope: &mut Scope) -> Outcome<Root> {
    let (args, table) = (scope.args(), scope.arg(1));
    let access = Access::ALL[scope.with(|vm| vm.at(args[0]).as_index().unwrap_or(0))];
    let mut result = table;
    for entry in args[2..].chunks(access.width()) {
        let known = scope.with(|vm| {
            table_in(vm, &[vm.at(table)]).map(|table| keys::locate(vm, table, vm.at(entry[0])))
        })?;
        let place = known.map_or_else(|| keys::locate_by_sending(scope, table, entry[0]), Ok)?;
        result = scope.step(|vm| {
            let (table, entry) = (
                table_in(vm, &[vm.at(table)])?,
                entry.iter().map(|&root| vm.at(root)),
            );
            let entry: Vec<Value> = entry.collect();
            access.apply(vm, table, &entry, place)
        })?;
    }
    Ok(result)
}

fn literal(vm: &mut Vm, args: &[Value], class: ClassId, kind: Access) -> Outcome {
    let (items, table) = (args.list(vm, 0)?, vm.alloc(class, Dict::default()).value());
    let all = [&[table], &vm[items][..]].concat();
    access(vm, &all, kind)
}

fn count(vm: &mut Vm, args: &[Value]) -> Outcome {
    table_in(vm, args).map(|table| Value::count(vm[table].len()))
}

/// The entry at a place, unless removals have moved its key from there.
fn pair(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (table, place) = (table_in(vm, args)?, args.size(vm, 2)?);
    let entry = vm[table].entry_at(place).filter(|&(key, _)| key == args[1]);
    Ok(entry.map_or(Value::NIL, |(key, value)| {
        vm.built_in_instance(id::PAIR, &[key, value])
    }))
}

fn listed(vm: &mut Vm, args: &[Value], item: impl Fn((Value, Value)) -> Value) -> Outcome {
    let table = table_in(vm, args)?;
    let items = vm[table].iter().map(item).collect();
    Ok(vm.list(items).value())
}

/// A Map with these String keys.
pub fn from_entries<'k>(vm: &mut Vm, entries: impl IntoIterator<Item = (&'k str, Value)>) -> Value {
    let mut dict = Dict::default();
    entries
        .into_iter()
        .for_each(|(key, value)| dict.set(vm.string(key), value));
    vm.alloc(ClassId::DICT, dict).value()
}
