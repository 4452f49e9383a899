//! `...` in calls, arrays and dicts, and the argument packs that `...rest` makes.
//!
//! *Entries* are keys and values in turn, with `ABSENT` as the key of a positional one. A pack instead holds
//! its arguments as a call passes them, so that it can be passed on as it is.

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm, split_keys};
use shared_runtime::{documented, object, symbol};

use super::class_ids::*;
use super::cursor::{self, Cursor};
use super::error::{about_key, expected};
use super::value::{cast, plain, special};
use super::{STD, array, dict};

pub static ARGS_METHODS: &[Native] = &documented![
    /// How many arguments there are.
    Native::new(".len", 1, len),
    /// `...arguments` Adds positional or keyed arguments.
    Native::new("push", 1, push).variadic().keyed(),
    /// An iterator of the positional arguments. A keyed one is an error.
    Native::new("pos_only", 1, pos_only),
    /// Two iterators: of the positional arguments, and of each key with its value.
    Native::new("pos_keys", 1, pos_keys),
];

pub static ARGS_CONSTRUCTOR: &[Native] = &documented![
    /// `...arguments` A pack of the arguments.
    Native::new("<new>", 1, |vm, args| Ok(pack(vm, &args[1..]))).variadic().keyed(),
];

pub static FUNCTIONS: &[Native] = &[Native::new("_spread", 2, spread)];

pub fn pack(vm: &mut Vm, args: &[Value]) -> Value {
    vm.alloc(ARGS, List::from(args.to_vec())).value()
}

pub fn entries_of_arguments(args: &[Value]) -> impl Iterator<Item = Value> {
    split_keys(args).flat_map(|(key, value)| [key.map_or(Value::ABSENT, Value::symbol), value])
}

pub fn keys_last(args: &[Value]) -> Vec<Value> {
    let keyed = split_keys(args).filter_map(|(key, value)| Some([Value::key(key?), value]));
    split_keys(args)
        .filter_map(|(key, value)| key.is_none().then_some(value))
        .chain(keyed.flatten())
        .collect()
}

/// Its keys are all simple, so this never calls out.
pub fn args_as_dict(vm: &mut Vm, pack: Value) -> Outcome {
    let args = cast::<List>(vm, pack, "Args").map(|pack| vm[pack].to_vec())?;
    dict::of_arguments(vm, ClassId::DICT, &args)
}

/// Runs `drain` over a built-in collection or its iterator. False for anything else.
pub fn with_cursor(
    vm: &mut Vm,
    value: Value,
    drain: impl FnOnce(&mut Vm, &mut Cursor) -> Outcome<()>,
) -> Outcome<bool> {
    let has_own = value.as_instance().is_some() && special(vm, value, symbol!("(iter)")).is_some();
    let value = if has_own { value } else { plain(vm, value) };
    let Some(mut cursor) = Cursor::resume(vm, value).or(cursor::of(vm, value)?) else {
        return Ok(false);
    };
    cursor.check_collectable(vm)?;
    drain(vm, &mut cursor)?;
    cursor.save(vm, value);
    Ok(true)
}

/// Adds the items of an iterable to an array.
pub fn extend(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = array::array(vm, args[0])?;
    if let Some(items) = args[1].as_list() {
        vm.check_items(vm[list].len() + vm[items].len())?;
        let items = vm[items].to_vec();
        vm.edit(list).extend_from_slice(&items);
        return Ok(args[0]);
    }
    let done = with_cursor(vm, args[1], |vm, cursor| {
        let items: Vec<Value> =
            std::iter::from_fn(|| cursor.item(vm).transpose()).collect::<Outcome<_>>()?;
        vm.check_items(vm[list].len() + items.len())?;
        vm.edit(list).extend_from_slice(&items);
        Ok(())
    })?;
    if done {
        Ok(args[0])
    } else {
        STD.call(vm, "_extend", args)
    }
}

/// Adds to a list of entries. A dict's keys that count up from 0 are positions.
pub fn spread(vm: &mut Vm, args: &[Value]) -> Outcome {
    let entries = array::array(vm, args[0])?;
    if let Some(pack) = vm.get::<List>(args[1]).filter(|_| args[1].class() == ARGS) {
        let added: Vec<Value> = entries_of_arguments(pack).collect();
        vm.check_items(vm[entries].len() + added.len())?;
        vm.edit(entries).extend_from_slice(&added);
        return Ok(args[0]);
    }
    let done = with_cursor(vm, args[1], |vm, cursor| add_entries(vm, entries, cursor))?;
    if done {
        Ok(args[0])
    } else {
        STD.call(vm, "_spread_any", args)
    }
}

pub fn add_entries(vm: &mut Vm, entries: Gc<List>, cursor: &mut Cursor) -> Outcome<()> {
    let mut position = cursor.first_key;
    loop {
        let entry = if cursor.is_keyed() {
            cursor.entry(vm)?
        } else {
            cursor.item(vm)?.map(|item| (Value::ABSENT, item))
        };
        let Some((key, value)) = entry else {
            return Ok(());
        };
        let is_positional = plain(vm, key) == Value::count(position);
        position += usize::from(is_positional);
        vm.check_items(vm[entries].len() + 2)?;
        vm.edit(entries)
            .extend_from_slice(&[if is_positional { Value::ABSENT } else { key }, value]);
    }
}

/// Calls a function, or sends a name to a receiver, with a list of entries.
pub fn apply(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (name, entries) = (args[1].as_symbol(), array::array(vm, args[2])?);
    let mut call: Vec<Value> = name.map(|_| args[0]).into_iter().collect();
    for at in (1..vm[entries].len()).step_by(2) {
        let (key, value) = (vm[entries][at - 1], vm[entries][at]);
        match key.as_symbol() {
            Some(key) => call.extend([Value::key(key), value]),
            None if key == Value::ABSENT => call.push(value),
            None => return Err(about_key(vm, UNEXPECTED_KEY_ERROR, key)),
        }
    }
    match name {
        Some(name) => vm.tail_send(name, &call),
        None => vm.tail_call(args[0], &call),
    }
}

fn receiver(vm: &mut Vm, value: Value) -> Outcome<Gc<List>> {
    let pack = plain(vm, value);
    pack.cast()
        .filter(|_| pack.class() == ARGS)
        .ok_or_else(|| expected(vm, "Args", value))
}

/// The last long pack whose length was read. Packs only grow, so just its newer items need counting next time.
#[derive(Default)]
struct Counted {
    pack: Option<Gc<List>>,
    items: usize,
    arguments: usize,
}

object!(Counted: pack);

fn len(vm: &mut Vm, args: &[Value]) -> Outcome {
    const SHORT: usize = 32;
    let pack = receiver(vm, args[0])?;
    let (items, known) = (vm[pack].len(), vm.state::<Counted>());
    let (from, before) = if known.pack == Some(pack) {
        (known.items, known.arguments)
    } else {
        (0, 0)
    };
    let arguments = before + split_keys(&vm[pack][from..]).count();
    if items > SHORT {
        *vm.state() = Counted {
            pack: Some(pack),
            items,
            arguments,
        };
    }
    Ok(Value::count(arguments))
}

fn push(vm: &mut Vm, args: &[Value]) -> Outcome {
    let pack = receiver(vm, args[0])?;
    vm.edit(pack).extend_from_slice(&args[1..]);
    Ok(Value::NIL)
}

fn pos_only(vm: &mut Vm, args: &[Value]) -> Outcome {
    let items = receiver(vm, args[0]).map(|pack| vm[pack].to_vec())?;
    match items.iter().find_map(|item| item.as_key()) {
        Some(key) => Err(about_key(vm, UNEXPECTED_KEY_ERROR, Value::symbol(key))),
        None => Ok(Cursor::over(vm, items, "arg iter").value(vm)),
    }
}

fn pos_keys(vm: &mut Vm, args: &[Value]) -> Outcome {
    let mut positional = receiver(vm, args[0]).map(|pack| keys_last(&vm[pack]))?;
    let keyed = positional.split_off(
        positional
            .iter()
            .position(|item| item.as_key().is_some())
            .unwrap_or(positional.len()),
    );
    let keyed = dict::of_arguments(vm, ClassId::DICT, &keyed)?;
    let both = vec![
        Cursor::over(vm, positional, "arg iter").value(vm),
        cursor::iter(vm, keyed)?,
    ];
    Ok(array::tuple(vm, &both))
}
