//! `for` over anything but a list. The loop holds a cursor, and reads each key from its field.

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Bytes, Member, Value};
use shared_runtime::library::text;
use shared_runtime::symbol;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{Raise, TYPE_ERROR};
use super::native::function;
use super::package::call_helper;
use super::range::Range;
use super::{RANGE, show};

/// `place` is a position in a dict or a byte offset in a string, and `count` the items so far. `end` is what
/// guest code returns to stop the loop.
pub const FIELDS: &[&str] = &["source", "key", "place", "count", "end"];

pub static CURSOR: Native = function!(cursor);

pub fn is_iterable(vm: &mut Vm, value: Value) -> bool {
    let class = value.class();
    matches!(
        class,
        ClassId::LIST | ClassId::DICT | ClassId::STRING | ClassId::BYTES | RANGE
    ) || [symbol!("@key"), symbol!("@value")]
        .iter()
        .all(|&name| matches!(vm.member(class, name), Member::Method(_)))
}

fn cursor(vm: &mut Vm, source: Value) -> Outcome {
    // An instance fails later, naming the method that it lacks.
    if source.as_instance().is_none() && !is_iterable(vm, source) {
        let given = show::type_name(vm, source);
        return vm.fail(TYPE_ERROR, format!("cannot iterate over a {given}"));
    }
    Ok(vm.built_in_instance(
        super::CURSOR,
        &[
            source,
            Value::NIL,
            Value::int(0),
            Value::int(0),
            Value::ABSENT,
        ],
    ))
}

pub fn next(vm: &mut Vm, cursor: Value) -> Outcome {
    let Some((instance, &[source, _, place, count, _])) =
        cursor.as_instance().map(|it| (it, vm.fields(it)))
    else {
        return Ok(Value::ABSENT);
    };
    let (place, index) = (place.as_index().unwrap_or(0), count.as_index().unwrap_or(0));
    let step = if let Some(dict) = source.as_dict() {
        let entry = vm[dict]
            .next_position(place)
            .and_then(|at| Some((at, vm[dict].entry_at(at)?)));
        entry.map(|(at, (key, value))| (key, value, at + 1))
    } else if let Some(string) = source.as_str() {
        string[place..]
            .chars()
            .next()
            .map(|c| (count, text::from_char(vm, c), place + c.len_utf8()))
    } else if let Some(range) = Range::of(vm, source) {
        range.item(index).map(|item| (count, item, 0))
    } else if let Some(Bytes(bytes)) = vm.get(source) {
        bytes
            .get(index)
            .map(|&byte| (count, Value::int(byte.into()), 0))
    } else {
        return call_helper(vm, symbol!("_advance"), &[cursor]);
    };
    let Some((key, value, place)) = step else {
        return Ok(Value::ABSENT);
    };
    vm.fields_mut(instance)[1..4].copy_from_slice(&[
        key,
        Value::count(place),
        Value::count(index + 1),
    ]);
    Ok(value)
}
