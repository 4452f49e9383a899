//! `json`, `toml`, `yaml` and `base64`.

use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::heap::{Dict, Heap, List, Value};
use shared_runtime::library::json::{self, MAX_DEPTH, Writer};
use shared_runtime::library::nested::check_expansion;
use shared_runtime::library::number::Integers;
use shared_runtime::library::toml::{self, Reading, edit};
use shared_runtime::library::{codec, yaml};
use shared_runtime::vm::{Native, Outcome, Vm};

use crate::library::class_ids::{OVERFLOW_ERROR, RECORD, TUPLE};
use crate::library::error::{raise, type_error, value_error};
use crate::library::text;
use crate::library::value::{plain, string, type_name};

const INTEGERS: Integers = Integers {
    make: integer,
    has_big: false,
};

const YAML_STYLE: yaml::Style = yaml::Style {
    null: "~",
    indents_sequences: true,
    uses_blocks: false,
    quoting: yaml::Quoting::Cautious,
    numeral: |_, _| None,
};

pub static JSON: &[Native] = &documented![
    /// `value` The value as JSON.
    Native::new("encode", 1, |vm, args| {
        let value = whole(vm, args[0], "JSON")?;
        let encoded = json::encode(writer(vm, value), None);
        as_text(vm, encoded)
    }),
    /// `text` The value that the text spells.
    Native::new("decode", 1, |vm, args| {
        let text = string(vm, args[0])?;
        json::decode(vm, &text, INTEGERS).map_err(|error| value_error(vm, error))
    }),
];

pub static TOML: &[Native] = &documented![
    /// `value` A Dict as a document, or anything else as a lone value.
    Native::new("encode", 1, encode_toml),
    /// `text` The document or lone value that the text spells.
    Native::new("decode", 1, decode_toml),
];

pub static YAML: &[Native] = &documented![
    /// `value` The value as YAML.
    Native::new("encode", 1, |vm, args| {
        let value = whole(vm, args[0], "YAML")?;
        let text = yaml::encode(vm, value, YAML_STYLE);
        Ok(vm.string(&text))
    }),
    /// `text` The value of the one document in the text.
    Native::new("decode", 1, decode_yaml),
];

pub static BASE64: &[Native] = &documented![
    /// `data` A Str or a Bin as text.
    Native::new("encode", 1, |vm, args| bytes(vm, args[0]).map(|bytes| vm.string(&codec::to_base64(&bytes)))),
    /// `text` The Bin that the text spells, in the standard alphabet with padding.
    Native::new("decode", 1, |vm, args| {
        let text = plain(vm, args[0]).as_string().ok_or_else(|| type_error(vm, "expected Str"))?;
        if text.len() % 4 != 0 || text.contains(|c: char| c == '-' || c == '_' || c.is_ascii_whitespace()) {
            return Err(value_error(vm, "Invalid base64: expected the standard alphabet, with padding"));
        }
        codec::from_base64(&text).map(|bytes| vm.bytes(bytes)).map_err(|error| value_error(vm, error))
    }),
];

pub fn bytes(vm: &mut Vm, value: Value) -> Outcome<Vec<u8>> {
    text::bytes(vm, &plain(vm, value))
        .map(<[u8]>::to_vec)
        .ok_or_else(|| type_error(vm, "expected Str or Bin"))
}

fn integer(heap: &mut Heap, value: i128) -> Value {
    heap.integer(value)
}

fn writer(heap: &Heap, value: Value) -> Writer<'_> {
    Writer {
        heap,
        value,
        special: |_, _| Ok(None),
        depth: MAX_DEPTH,
    }
}

fn as_text(vm: &mut Vm, encoded: Result<String, String>) -> Outcome {
    encoded
        .map(|text| vm.string(&text))
        .map_err(|error| value_error(vm, error))
}

/// The portable copy of a value, which has each shared part wherever it appears.
fn whole(vm: &mut Vm, value: Value, format: &str) -> Outcome {
    check_expansion(vm, plain(vm, value), size_of::<List>())
        .map_err(|error| value_error(vm, error))?;
    portable(vm, value, format, MAX_DEPTH)
}

/// A copy that has only arrays, dicts and plain scalars, or an error for what the format cannot hold.
fn portable(vm: &mut Vm, value: Value, format: &str, depth: usize) -> Outcome {
    let value = plain(vm, value);
    let inner = |vm: &mut Vm, part| match depth.checked_sub(1) {
        Some(depth) => portable(vm, part, format, depth),
        None => Err(value_error(
            vm,
            format!("cyclic reference, or more than {MAX_DEPTH} levels of nesting"),
        )),
    };
    match value.class() {
        ClassId::NIL if format == "TOML" => {
            Err(value_error(vm, "nil values are not TOML-representable"))
        }
        ClassId::BYTES if format == "YAML" => {
            Err(type_error(vm, "binary values are not YAML-representable"))
        }
        ClassId::BYTES => Err(value_error(
            vm,
            format!("binary values are not {format}-representable"),
        )),
        ClassId::INT
            if vm
                .as_integer(value)
                .is_some_and(|wide| i64::try_from(wide).is_err()) =>
        {
            Err(raise(
                vm,
                OVERFLOW_ERROR,
                format!("an integer outside i64 range is not {format}-representable"),
            ))
        }
        ClassId::FLOAT
            if format == "JSON" && value.as_float().is_some_and(|it| !it.is_finite()) =>
        {
            Err(value_error(
                vm,
                "NaN and infinity are not JSON-representable",
            ))
        }
        ClassId::NIL | ClassId::BOOL | ClassId::INT | ClassId::FLOAT | ClassId::STRING => Ok(value),
        ClassId::SYMBOL => Ok(vm.string(value.as_symbol().map_or("", |name| name.name()))),
        ClassId::LIST | TUPLE => {
            let items = vm.get::<List>(value).cloned().unwrap_or_default();
            let items = items
                .iter()
                .map(|&item| inner(vm, item))
                .collect::<Outcome<_>>()?;
            Ok(vm.list(items).value())
        }
        ClassId::DICT | RECORD => {
            let mut copy = Dict::default();
            for (key, item) in vm.get::<Dict>(value).cloned().unwrap_or_default().iter() {
                let key = inner(vm, key)?;
                if format == "TOML" && key.as_string().is_none() {
                    return Err(value_error(vm, "TOML table keys must be Str or Sym values"));
                }
                let item = inner(vm, item)?;
                match key.simple_hash() {
                    // TOML and YAML forbid a repeated key, so they get the value that indexing would give.
                    Some(hash) if format == "JSON" && copy.position(key).is_some() => {
                        copy.push_duplicate(hash, key, item)
                    }
                    _ => copy.set(key, item),
                }
            }
            Ok(vm.alloc(ClassId::DICT, copy).value())
        }
        _ => {
            let class = type_name(vm, value);
            Err(type_error(
                vm,
                format!("unsupported {format} type: {class}"),
            ))
        }
    }
}

/// A dict is a document, and anything else a lone value.
fn encode_toml(vm: &mut Vm, args: &[Value]) -> Outcome {
    let value = whole(vm, args[0], "TOML")?;
    let encoded = match value.as_dict() {
        Some(_) => toml::document(vm, value, |_, _| None).map(|document| document.to_string()),
        None => toml::write(vm, value, |_, _| None).map(|item| {
            item.into_value()
                .map_or(String::new(), |lone| lone.to_string())
        }),
    };
    as_text(vm, encoded)
}

fn decode_toml(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (text, reading) = (
        string(vm, args[0])?,
        Reading {
            integer,
            datetime: |heap, moment| heap.string(&moment.to_string()),
        },
    );
    // `["a"]` is both an array and a table's header. It is the header if it ends its line, as in a file.
    let is_document = || text.ends_with('\n') && toml::parse(&text).is_ok();
    let decoded = match text
        .trim_matches([' ', '\t', '\r', '\n'])
        .parse::<edit::Value>()
    {
        Ok(lone) if !is_document() => toml::read(vm, edit::Item::Value(lone), reading),
        _ => toml::decode(vm, &text, reading).map_err(|error| value_error(vm, error))?,
    };
    sort_tables(vm, decoded);
    Ok(decoded)
}

/// A decoded table has its keys in alphabetical order.
fn sort_tables(vm: &mut Vm, decoded: Value) {
    let mut pending = vec![decoded];
    while let Some(value) = pending.pop() {
        pending.extend(
            vm.get::<List>(value)
                .into_iter()
                .flat_map(|items| items.iter()),
        );
        let Some(table) = value.as_dict() else {
            continue;
        };
        let (mut entries, mut sorted) = (vm[table].iter().collect::<Vec<_>>(), Dict::default());
        entries.sort_by(|a, b| a.0.as_str().cmp(&b.0.as_str()));
        for (key, item) in entries {
            sorted.set(key, item);
            pending.push(item);
        }
        *vm.edit(table) = sorted;
    }
}

fn decode_yaml(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = string(vm, args[0])?;
    match yaml::decode_all(vm, &text, INTEGERS).as_deref() {
        Ok(&[only]) => Ok(only),
        Ok([]) if text.trim().is_empty() => Err(value_error(vm, "no YAML document")),
        Ok([]) => Ok(Value::NIL),
        Ok(_) => Err(value_error(vm, "expected a single document")),
        Err(error) => Err(value_error(vm, error)),
    }
}
