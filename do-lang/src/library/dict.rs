//! Dicts, records and sets, which share one table. A dict or record may hold a key more than once.
//!
//! Every entry for one key holds the very same key object, or an equal string. So a lookup compares in
//! full only until it finds that object, which is all that a program's `(hash)` and `(eq)` are needed for.

use std::cmp::Ordering;

use shared_runtime::code::{ClassId, Intrinsic};
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object, symbol};

use super::class_ids::{RECORD, SET};
use super::compare::{self, EQUAL, HASH, Standing};
use super::cursor::{Cursor, Yield};
use super::error::index_error;
use super::range::optional_position;
use super::value::{Fallback, LEN, cast, options};
use super::walk::{self, Step, Walk};
use super::{STD, class, spread};

static INSERT: Native = Native::new("insert", 3, |vm, args| with_key(vm, args, insert));

pub static FUNCTIONS: &[Native] = &documented![
    /// `...entries` A Dict of the arguments. Positional ones are numbered.
    Native::new("dict", 0, |vm, args| of_arguments(vm, ClassId::DICT, args)).variadic().keyed(),
    /// `...entries` A Record of the arguments.
    Native::new("record", 0, |vm, args| of_arguments(vm, RECORD, args)).variadic().keyed(),
    Native::new("_to_record", 1, |vm, args| {
        let dict = table(vm, args[0])?;
        Ok(copy_as(vm, dict, RECORD))
    }),
    Native::new("_is_plain_subset", 2, is_plain_subset),
    Native::new("_new_set", 0, |vm, _| Ok(vm.alloc(SET, Dict::default()).value())),
];

pub static TABLE_METHODS: &[Native] = &documented![
    /// How many entries there are.
    LEN,
    /// Removes every entry.
    Native::new("clear", 1, clear),
    /// A copy that shares its values.
    Native::new("copy", 1, copy),
];

pub static DICT_METHODS: &[Native] = &documented![
    /// `key instance? :default :else` The key's last value, or the one numbered, or a fallback, or nil.
    Native::new("get", 2, get).optional(1).keyed().like(Intrinsic::KeyedLookup),
    /// `key value?` Whether it has the key, and with this value if one is given.
    Native::new("contains", 2, |vm, args| with_key(vm, args, contains)).optional(1).like(Intrinsic::HasKey),
    /// `key value` Adds an entry, keeping any others with this key.
    Native::new("insert", 3, |vm, args| with_key(vm, args, insert)),
    /// `key instance? :default :else` Removes the key's first value, or the one numbered, and gives it.
    Native::new("pop", 2, |vm, args| with_key(vm, args, pop)).optional(1).keyed(),
    /// `key` Removes every entry with the key, and gives whether there were any.
    Native::new("delete", 2, |vm, args| with_key(vm, args, delete)),
    /// An iterator of each key with its value.
    Native::new("pairs", 1, pairs),
    /// An iterator of the keys.
    Native::new("keys", 1, keys),
    /// `key?` An iterator of all the values, or of one key's.
    Native::new("values", 1, values).optional(1),
    /// `key?` How many different keys there are, or how many values one key has.
    Native::new("count", 1, count).optional(1),
];

pub static SET_METHODS: &[Native] = &documented![
    /// `item` Adds the item unless it is there.
    Native::new("add", 2, |vm, args| with_key(vm, args, add)),
    Native::new("(put)", 2, |vm, args| with_key(vm, args, add)),
    /// `item` Whether it has the item.
    Native::new("contains", 2, |vm, args| with_key(vm, args, contains)).like(Intrinsic::HasKey),
    /// `item` Removes the item, and gives whether it was there.
    Native::new("delete", 2, |vm, args| with_key(vm, args, delete)),
];

/// A key as the table holds it, or would.
#[derive(Clone, Copy)]
pub struct Key {
    value: Value,
    hash: u32,
}

/// The rest of an operation, once its key is known. It is given the arguments after the key.
type Operation = fn(&mut Vm, Gc<Dict>, Key, &[Value]) -> Outcome;

impl Key {
    /// `None` if this needs a program's code.
    #[inline]
    fn now(vm: &mut Vm, dict: Gc<Dict>, value: Value) -> Option<Key> {
        let key = Key {
            value,
            hash: compare::hash_now(vm, value)?,
        };
        if value.simple_hash().is_some() && vm[dict].is_plain() || key.last(&vm[dict]).is_some() {
            return Some(key);
        }
        for held in key.rivals(&vm[dict]) {
            match compare::standing(vm, false, held, value) {
                Standing::Known(Some(Ordering::Equal)) => return Some(Key { value: held, ..key }),
                Standing::Ask(..) => return None,
                _ => {}
            }
        }
        Some(key)
    }

    /// The keys that have this one's hash.
    fn rivals(self, dict: &Dict) -> Vec<Value> {
        dict.candidates(self.hash)
            .filter_map(|at| Some(dict.entry_at(at)?.0))
            .collect()
    }

    #[inline]
    fn last(self, dict: &Dict) -> Option<usize> {
        match self.value.simple_hash() {
            Some(hash) if hash == self.hash => dict.position(self.value),
            _ => dict.find(self.hash, |held| held.simply_equals(self.value)),
        }
    }

    fn positions(self, dict: &Dict) -> Vec<usize> {
        self.last(dict)
            .into_iter()
            .flat_map(|last| dict.repeats(last))
            .collect()
    }

    fn values(self, dict: &Dict) -> Vec<Value> {
        self.positions(dict)
            .into_iter()
            .filter_map(|at| Some(dict.entry_at(at)?.1))
            .collect()
    }
}

/// Finds a key by asking for its hash, and then comparing it with each rival.
struct Lookup {
    dict: Gc<Dict>,
    key: Value,
    hash: Option<u32>,
    rivals: Vec<Value>,
    rest: Vec<Value>,
    operation: Operation,
}

object!(Lookup: dict, key, rivals, rest);

impl Walk for Lookup {
    fn step(&mut self, vm: &mut Vm, answer: Option<Value>) -> Step {
        let Some(answer) = answer else {
            return Step::Ask(HASH.value(), vec![self.key]);
        };
        let mut key = Key {
            value: self.key,
            hash: self.hash.unwrap_or(answer.as_index().unwrap_or(0) as u32),
        };
        if self.hash.replace(key.hash).is_none() {
            self.rivals = key.rivals(&vm[self.dict]);
        } else if let Some(held) = self.rivals.pop().filter(|_| answer == Value::TRUE) {
            key.value = held;
            self.rivals.clear();
        }
        match self.rivals.last() {
            Some(&held) => Step::Ask(EQUAL.value(), vec![held, self.key]),
            None => Step::Done((self.operation)(vm, self.dict, key, &self.rest)),
        }
    }
}

fn table(vm: &mut Vm, value: Value) -> Outcome<Gc<Dict>> {
    cast(vm, value, "a Dict, a Record or a Set")
}

/// The arguments start with the table and the key.
#[inline]
pub fn with_key(vm: &mut Vm, args: &[Value], operation: Operation) -> Outcome {
    if args[..2].iter().any(|arg| arg.as_key().is_some()) {
        return with_key(vm, &spread::keys_last(args), operation);
    }
    let (dict, key, rest) = (table(vm, args[0])?, args[1], &args[2..]);
    match Key::now(vm, dict, key) {
        Some(key) => operation(vm, dict, key, rest),
        None => walk::run(
            vm,
            Lookup {
                dict,
                key,
                hash: None,
                rivals: Vec::new(),
                rest: rest.to_vec(),
                operation,
            },
        ),
    }
}

/// Builds a table from keys and values in turn, where `ABSENT` stands for the next position.
struct Filling {
    dict: Gc<Dict>,
    entries: Gc<List>,
    done: usize,
    position: usize,
}

object!(Filling: dict, entries);

impl Walk for Filling {
    fn step(&mut self, vm: &mut Vm, _: Option<Value>) -> Step {
        while let Some(&[key, value]) = vm[self.entries].get(self.done..self.done + 2) {
            let given = key.present().unwrap_or(Value::count(self.position));
            self.position += usize::from(key == Value::ABSENT);
            self.done += 2;
            match Key::now(vm, self.dict, given) {
                Some(key) => _ = insert(vm, self.dict, key, &[value]),
                None => return Step::Ask(INSERT.value(), vec![self.dict.value(), given, value]),
            }
        }
        Step::Done(Ok(self.dict.value()))
    }
}

pub fn of_entries(vm: &mut Vm, class: ClassId, entries: Gc<List>) -> Outcome {
    let dict = vm.alloc(class, Dict::default());
    walk::run(
        vm,
        Filling {
            dict,
            entries,
            done: 0,
            position: 0,
        },
    )
}

pub fn of_arguments(vm: &mut Vm, class: ClassId, args: &[Value]) -> Outcome {
    let entries = vm.list(spread::entries_of_arguments(args).collect());
    of_entries(vm, class, entries)
}

pub fn index(vm: &mut Vm, dict: Gc<Dict>, key: Key, _: &[Value]) -> Outcome {
    key.last(&vm[dict])
        .and_then(|at| vm[dict].entry_at(at))
        .map(|entry| entry.1)
        .ok_or_else(|| index_error(vm))
}

/// Leaves one value for the key, where its first was.
pub fn assign(vm: &mut Vm, dict: Gc<Dict>, key: Key, rest: &[Value]) -> Outcome {
    let (positions, mut dict) = (key.positions(&vm[dict]), vm.edit(dict));
    match positions
        .first()
        .and_then(|&first| dict.value_at_mut(first))
    {
        Some(value) => *value = rest[0],
        None => dict.push(key.hash, key.value, rest[0]),
    }
    positions
        .iter()
        .skip(1)
        .for_each(|&at| _ = dict.remove_at(at));
    Ok(rest[0])
}

fn insert(vm: &mut Vm, dict: Gc<Dict>, key: Key, rest: &[Value]) -> Outcome {
    match key.last(&vm[dict]) {
        Some(_) => vm.edit(dict).push_duplicate(key.hash, key.value, rest[0]),
        None => vm.edit(dict).push(key.hash, key.value, rest[0]),
    }
    Ok(Value::NIL)
}

fn add(vm: &mut Vm, set: Gc<Dict>, key: Key, _: &[Value]) -> Outcome {
    if key.last(&vm[set]).is_none() {
        vm.edit(set).push(key.hash, key.value, Value::NIL);
    }
    Ok(Value::NIL)
}

/// The entry of a key that `index`, or else `instance:`, picks from its repeats, and what to do without one.
fn instance(
    vm: &mut Vm,
    dict: Gc<Dict>,
    key: Key,
    args: &[Value],
    usual: i32,
) -> Outcome<(Option<usize>, Fallback)> {
    let (index, [named, default, otherwise]) = options(
        vm,
        args,
        [symbol!("instance"), symbol!("default"), symbol!("else")],
    )?;
    let fallback = Fallback::new(vm, default, otherwise)?;
    let Some(last) = key.last(&vm[dict]) else {
        return Ok((None, fallback));
    };
    let index = index
        .first()
        .copied()
        .or(named)
        .unwrap_or(Value::int(usual));
    let index = optional_position(vm, index, vm[dict].repeat_count(last))?;
    Ok((
        index.map(|index| vm[dict].nth_repeat(last, index)),
        fallback,
    ))
}

fn get(vm: &mut Vm, args: &[Value]) -> Outcome {
    let default = match *args {
        [_, _] => Some(Value::NIL),
        [_, _, name, default] if name.as_key() == Some(symbol!("default")) => default.present(),
        _ => None,
    };
    if let (Some(default), Some(dict)) = (default, vm.get::<Dict>(args[0]))
        && dict.is_plain()
        && args[1].simple_hash().is_some()
    {
        return Ok(dict.get(args[1]).unwrap_or(default));
    }
    with_key(vm, args, |vm, dict, key, rest| {
        let (found, fallback) = instance(vm, dict, key, rest, -1)?;
        match found.and_then(|at| vm[dict].entry_at(at)) {
            Some((_, value)) => Ok(value),
            None => fallback.or(vm, |_| Ok(Value::NIL)),
        }
    })
}

fn pop(vm: &mut Vm, dict: Gc<Dict>, key: Key, rest: &[Value]) -> Outcome {
    let (found, fallback) = instance(vm, dict, key, rest, 0)?;
    match found.and_then(|at| vm.edit(dict).remove_at(at)) {
        Some((_, value)) => Ok(value),
        None => fallback.or(vm, |vm| Err(index_error(vm))),
    }
}

fn delete(vm: &mut Vm, dict: Gc<Dict>, key: Key, _: &[Value]) -> Outcome {
    let positions = key.positions(&vm[dict]);
    positions
        .iter()
        .for_each(|&at| _ = vm.edit(dict).remove_at(at));
    Ok((!positions.is_empty()).into())
}

fn contains(vm: &mut Vm, dict: Gc<Dict>, key: Key, rest: &[Value]) -> Outcome {
    let Some(&wanted) = rest.first() else {
        return Ok(key.last(&vm[dict]).is_some().into());
    };
    let Some(last) = key.last(&vm[dict]) else {
        return Ok(Value::FALSE);
    };
    for index in 0..vm[dict].repeat_count(last) {
        let Some((_, held)) = vm[dict].entry_at(vm[dict].nth_repeat(last, index)) else {
            break;
        };
        match compare::standing(vm, false, held, wanted) {
            Standing::Known(Some(Ordering::Equal)) => return Ok(Value::TRUE),
            Standing::Ask(..) => {
                let values = key.values(&vm[dict]);
                let values = vm.list(values).value();
                return STD.call(vm, "_contains", &[values, wanted]);
            }
            _ => {}
        }
    }
    Ok(Value::FALSE)
}

/// Nil unless every key of both is simple.
fn is_plain_subset(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (part, whole) = (table(vm, args[0])?, table(vm, args[1])?);
    let (part, whole) = (&vm[part], &vm[whole]);
    if !(part.is_plain() && whole.is_plain()) {
        return Ok(Value::NIL);
    }
    Ok(part
        .iter()
        .all(|(key, _)| whole.position(key).is_some())
        .into())
}

fn clear(vm: &mut Vm, args: &[Value]) -> Outcome {
    let dict = table(vm, args[0])?;
    *vm.edit(dict) = Dict::default();
    Ok(Value::NIL)
}

fn copy_as(vm: &mut Vm, dict: Gc<Dict>, class: ClassId) -> Value {
    let copy = vm[dict].clone();
    vm.alloc(class, copy).value()
}

fn copy(vm: &mut Vm, args: &[Value]) -> Outcome {
    let dict = table(vm, args[0])?;
    let copy = copy_as(vm, dict, dict.value().class());
    class::as_class_of(vm, args[0], copy)
}

fn pairs(vm: &mut Vm, args: &[Value]) -> Outcome {
    let dict = table(vm, args[0])?;
    Ok(Cursor::new(vm, dict.value(), Yield::Pairs, "dict iterator").value(vm))
}

fn keys(vm: &mut Vm, args: &[Value]) -> Outcome {
    let dict = table(vm, args[0])?;
    Ok(Cursor::new(vm, dict.value(), Yield::Keys, "keys iterator").value(vm))
}

fn values(vm: &mut Vm, args: &[Value]) -> Outcome {
    if args.len() == 1 {
        let dict = table(vm, args[0])?;
        return Ok(Cursor::new(vm, dict.value(), Yield::Values, "values iterator").value(vm));
    }
    with_key(vm, args, |vm, dict, key, _| {
        let values = key.values(&vm[dict]);
        Ok(Cursor::over(vm, values, "key values iterator")
            .watching(vm, Some(dict))
            .value(vm))
    })
}

fn count(vm: &mut Vm, args: &[Value]) -> Outcome {
    if args.len() > 1 {
        return with_key(vm, args, |vm, dict, key, _| {
            Ok(Value::count(
                key.last(&vm[dict])
                    .map_or(0, |last| vm[dict].repeat_count(last)),
            ))
        });
    }
    let dict = table(vm, args[0])?;
    Ok(Value::count(vm[dict].distinct_len()))
}

/// A dict that will only be walked, so that no key's own `(hash)` is needed.
pub fn for_iteration(vm: &mut Vm, entries: impl Iterator<Item = (Value, Value)>) -> Value {
    let mut dict = Dict::default();
    entries.for_each(|(key, value)| dict.push_duplicate(key.identity_hash(), key, value));
    vm.alloc(ClassId::DICT, dict).value()
}
