//! `json` and `yaml`.

use std::io::Read;

use json_comments::CommentSettings;
use shared_runtime::documented;
use shared_runtime::heap::{Big, Bytes, Heap, Value};
use shared_runtime::library::json::{self, MAX_DEPTH, Plain, Writer};
use shared_runtime::library::number::exact_integer;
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
        function!("_write", write_yaml),
    ]],
    source: include_str!("yaml.zu"),
    ..Package::new("yaml", "Reads and writes YAML.")
};

/// Why a writer stopped, when guest code may yet find a way.
const MET_INSTANCE: &str = "an instance is not plain data";

fn special(heap: &Heap, value: Value) -> Result<Option<Plain>, String> {
    if value.as_instance().is_some() || value.class() == RANGE {
        return Err(MET_INSTANCE.to_owned());
    }
    let whole = value.as_float().and_then(exact_integer).map(Plain::from);
    let big = || {
        heap.get(value)
            .map(|Big(integer)| integer.to_string().into())
    };
    Ok(whole
        .or_else(big)
        .or_else(|| heap.get(value).map(|Bytes(bytes)| bytes[..].into())))
}

fn special_in_json(heap: &Heap, value: Value) -> Result<Option<Plain>, String> {
    match value.as_float() {
        Some(float) if !float.is_finite() => Err(format!("it has no way to write {float}")),
        _ => special(heap, value),
    }
}

fn integer(_: &mut Heap, integer: i128) -> Value {
    number::from_float(integer as f64)
}

fn encode(vm: &mut Vm, value: Value, compact: Option<bool>, depth: Option<usize>) -> Outcome {
    let (compact, depth) = (compact.unwrap_or(true), depth.unwrap_or(MAX_DEPTH));
    match json::encode(
        Writer {
            heap: vm,
            value,
            special: special_in_json,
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
    json::decode(vm, text, integer).map_err(|why| vm.raise(ERROR, format!("invalid JSON: {why}")))
}

fn read_yaml(vm: &mut Vm, text: Text) -> Outcome<Vec<Value>> {
    yaml::decode_all(vm, &text, integer).map_err(|why| vm.raise(ERROR, why))
}

fn write_yaml(vm: &mut Vm, value: Value) -> Outcome<String> {
    yaml::encode(Writer {
        heap: vm,
        value,
        special,
        depth: MAX_DEPTH,
    })
    .map_err(|why| vm.raise(ERROR, why))
}
