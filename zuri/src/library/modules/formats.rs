//! `json` and `yaml`.

use std::io::Read;

use json_comments::CommentSettings;
use shared_runtime::documented;
use shared_runtime::heap::{Bytes, Heap, Value};
use shared_runtime::library::json::{self, MAX_DEPTH, Plain, Writer};
use shared_runtime::library::number::{Integers, exact_integer};
use shared_runtime::library::yaml;
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ERROR, Raise};
use crate::library::native::{Text, function};
use crate::library::package::{Package, call_member};
use crate::library::{RANGE, number};

pub static JSON: Package = Package {
    natives: &[&documented![
        /// `value, compact?, depth?` The value as JSON. An instance needs `@to_json`.
        function!(encode),
        /// `text, comments?` The value that JSON text spells. Comments are allowed, unless `comments` is false.
        function!(decode),
    ]],
    source: include_str!("json.zu"),
    ..Package::new("json", "Reads and writes JSON.")
};

pub static YAML: Package = Package {
    natives: &[&[
        function!("_read", read_yaml),
        function!("_scalar", yaml_scalar),
    ]],
    source: include_str!("yaml.zu"),
    ..Package::new("yaml", "Reads and writes YAML.")
};

/// Why a writer stopped, when guest code may yet find a way.
const MET_INSTANCE: &str = "an instance is not plain data";

/// Up to here, a number holds every integer. A larger integer is read as a bigint.
const MAX_SAFE_INTEGER: u64 = 1 << 53;

const INTEGERS: Integers = Integers {
    make: |heap, integer| match i64::try_from(integer) {
        Ok(safe) if safe.unsigned_abs() <= MAX_SAFE_INTEGER => number::from_integer(safe),
        _ => heap.big(integer.into()),
    },
    has_big: true,
};

const YAML_STYLE: yaml::Style = yaml::Style {
    null: "null",
    indents_sequences: true,
    uses_blocks: false,
    quoting: yaml::Quoting::Minimal,
    numeral: |_, _| None,
};

/// The integer to write for a float. A larger one is written as a float, so that it does not read back as a bigint.
fn safe_integer(value: Value) -> Option<i64> {
    exact_integer(value.as_float()?).filter(|integer| integer.unsigned_abs() <= MAX_SAFE_INTEGER)
}

fn special(heap: &Heap, value: Value) -> Result<Option<Plain>, String> {
    if value.as_instance().is_some() || value.class() == RANGE {
        return Err(MET_INSTANCE.to_owned());
    }
    if let Some(float) = value.as_float().filter(|float| !float.is_finite()) {
        return Err(format!("it has no way to write {float}"));
    }
    let bytes = || heap.get(value).map(|Bytes(bytes)| bytes[..].into());
    Ok(safe_integer(value).map(Plain::from).or_else(bytes))
}

fn encode(vm: &mut Vm, value: Value, compact: Option<bool>, depth: Option<usize>) -> Outcome {
    let (compact, depth) = (compact.unwrap_or(true), depth.unwrap_or(MAX_DEPTH));
    match json::encode(
        Writer {
            heap: vm,
            value,
            special,
            depth,
        },
        (!compact).then_some("  "),
    ) {
        Ok(text) => Ok(vm.string(&text)),
        Err(why) if why == MET_INSTANCE => call_member(
            vm,
            &JSON,
            "_encode_instances",
            &[value, Value::bool(compact), Value::count(depth)],
        ),
        Err(why) => vm.fail(ERROR, format!("cannot encode JSON: {why}")),
    }
}

fn decode(vm: &mut Vm, text: Text, comments: Option<bool>) -> Outcome {
    let (mut text, mut blanked) = (&*text, String::new());
    if comments != Some(false) && (text.contains("//") || text.contains("/*")) {
        let read = CommentSettings::c_style()
            .strip_comments(text.as_bytes())
            .read_to_string(&mut blanked);
        // What it cannot read, the parser describes better.
        text = if read.is_ok() { &blanked } else { text };
    }
    json::decode(vm, text, INTEGERS).map_err(|why| vm.raise(ERROR, format!("invalid JSON: {why}")))
}

fn read_yaml(vm: &mut Vm, text: Text) -> Outcome<Vec<Value>> {
    yaml::decode_all(vm, &text, INTEGERS).map_err(|why| vm.raise(ERROR, why))
}

/// A value that is not a collection, on one line.
fn yaml_scalar(vm: &mut Vm, value: Value) -> String {
    match safe_integer(value) {
        Some(integer) => integer.to_string(),
        None => yaml::encode(vm, value, YAML_STYLE),
    }
}
