//! `x[i]` and `x[a, b]`.

use std::ops::Range;

use shared_runtime::code::Intrinsic;
use shared_runtime::heap::{Bytes, Value};
use shared_runtime::library::text;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{NUMERIC_ERROR, RANGE_ERROR, Raise, TYPE_ERROR};
use super::native::{Answer, Argument, function};
use super::{dict, show};

pub static SLICE: Native = function!(slice).like(Intrinsic::Slice);

pub fn get(vm: &mut Vm, of: Value, key: Value) -> Outcome {
    if let Some(string) = of.as_string() {
        let length = text::char_count(vm, string);
        let at = position(vm, key, length)?;
        Ok(text::slice(vm, string, at..at + 1))
    } else if let Some(list) = of.as_list() {
        position(vm, key, vm[list].len()).map(|at| vm[list][at])
    } else if let Some(bytes) = of.cast::<Bytes>() {
        position(vm, key, vm[bytes].0.len())
            .map(|at| vm[bytes].0[at])
            .answer(vm)
    } else if let Some(dict) = of.as_dict() {
        dict::require(vm, dict, key)
    } else {
        unsupported(vm, "index into", of)
    }
}

pub fn set(vm: &mut Vm, of: Value, key: Value, value: Value) -> Outcome {
    if let Some(dict) = of.as_dict() {
        dict::set(vm, dict, key, value);
    } else if let Some(list) = of.as_list() {
        let at = position(vm, key, vm[list].len())?;
        vm.set_element(list, at, value);
    } else if let Some(bytes) = of.cast::<Bytes>() {
        let (at, byte) = (position(vm, key, vm[bytes].0.len())?, byte(vm, value)?);
        vm.edit(bytes).0[at] = byte;
    } else {
        return unsupported(vm, "assign to an index of", of);
    }
    Ok(value)
}

pub fn byte(vm: &mut Vm, value: Value) -> Outcome<u8> {
    if let Some(byte) = i64::read(value).and_then(|integer| integer.try_into().ok()) {
        return Ok(byte);
    }
    if value.as_number().is_none() {
        let given = show::type_name(vm, value);
        return vm.fail(
            TYPE_ERROR,
            format!("bytes element must be a number, got {given}"),
        );
    }
    let given = show::text(vm, value)?;
    vm.fail(
        NUMERIC_ERROR,
        format!("bytes element must be an integer in 0..=255, got {given}"),
    )
}

fn slice(vm: &mut Vm, of: Value, from: Option<Value>, to: Option<Value>) -> Outcome {
    if let Some(string) = of.as_string() {
        let length = text::char_count(vm, string);
        bounds(vm, from, to, length).map(|range| text::slice(vm, string, range))
    } else if let Some(list) = of.as_list() {
        bounds(vm, from, to, vm[list].len())
            .map(|range| vm[list][range].to_vec())
            .answer(vm)
    } else if let Some(bytes) = of.cast::<Bytes>() {
        bounds(vm, from, to, vm[bytes].0.len())
            .map(|range| vm[bytes].0[range].to_vec())
            .answer(vm)
    } else {
        unsupported(vm, "slice", of)
    }
}

fn unsupported(vm: &mut Vm, action: &str, of: Value) -> Outcome {
    let given = show::type_name(vm, of);
    vm.fail(TYPE_ERROR, format!("cannot {action} a {given}"))
}

fn whole(vm: &mut Vm, key: Value) -> Outcome<i64> {
    if let Some(index) = i64::read(key) {
        return Ok(index);
    }
    let given = key.as_float().map_or_else(
        || show::type_name(vm, key).to_owned(),
        |float| float.to_string(),
    );
    vm.fail(
        TYPE_ERROR,
        format!("an index must be a whole number, got {given}"),
    )
}

/// A negative index counts back from the end.
fn from_start(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 {
        index + length as i64
    } else {
        index
    })
    .ok()
}

fn position(vm: &mut Vm, key: Value, length: usize) -> Outcome<usize> {
    let index = whole(vm, key)?;
    let at = from_start(index, length).filter(|&at| at < length);
    at.ok_or_else(|| {
        vm.raise(
            RANGE_ERROR,
            format!("index {index} out of bounds (length {length})"),
        )
    })
}

fn bounds(
    vm: &mut Vm,
    from: Option<Value>,
    to: Option<Value>,
    length: usize,
) -> Outcome<Range<usize>> {
    let from = from.map_or(Ok(0), |from| whole(vm, from))?;
    let to = to.map_or(Ok(length as i64), |to| whole(vm, to))?;
    match [from, to].map(|bound| from_start(bound, length).filter(|&at| at <= length)) {
        [Some(start), Some(end)] => Ok(start..end.max(start)),
        _ => vm.fail(
            RANGE_ERROR,
            format!("slice bounds {from}..{to} out of range (length {length})"),
        ),
    }
}
