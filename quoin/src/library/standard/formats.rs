//! JSON, YAML, TOML, MessagePack and CSV. `source/formats.qn` reduces a value to plain data before it is written.

use indexmap::IndexMap;
use num_bigint::BigInt;
use rust_decimal::Decimal;
use serde::de::DeserializeSeed;
use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;
use shared_runtime::documented;
use shared_runtime::heap::{Big, Bytes, Dict, Heap, List, Value};
use shared_runtime::library::json::{self, MAX_DEPTH, Plain, Reader, Writer};
use shared_runtime::library::nested::check_expansion;
use shared_runtime::library::text::unmarked;
use shared_runtime::library::{csv, toml, yaml};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::datum::Datum;
use crate::library::bytes::bytes_in;
use crate::library::typed::{Answer, Octets, bad_syntax, bad_value, typed};
use crate::library::{Arguments, maps};

/// A Double holds any number with this many digits.
const SAFE_DIGITS: usize = 15;

pub static JSON_CLASS_METHODS: &[Native] = &documented![
    /// `text` The value that the text spells. A number that is too long for 64 bits stays exact.
    Native::new("parse:", 2, parse_json),
];
pub static YAML_CLASS_METHODS: &[Native] = &documented![
    /// `text` The value that the text spells.
    Native::new("parse:", 2, |vm, args| parse(vm, args, "YAML", yaml::decode)),
];
pub static TOML_CLASS_METHODS: &[Native] = &documented![
    /// `text` The document, as a Map.
    Native::new("parse:", 2, |vm, args| {
        parse(vm, args, "TOML", |heap, text, integer| {
            toml::decode(
                heap,
                text,
                toml::Reading { integer, datetime: |heap, moment| heap.string(&moment.to_string()) },
            )
        })
    }),
];
pub static MESSAGE_PACK_CLASS_METHODS: &[Native] = &documented![
    /// `bytes` The value that the Bytes hold.
    Native::new("unpack:", 2, unpack),
];
pub static CSV_CLASS_METHODS: &[Native] = typed! {
    /// A List of rows, each a List of Strings.
    "parse:" |_: Value, text: String| csv::decode(&text, csv::Dialect::default()).map_err(bad_syntax);
    /// Internal.
    "generateFromText:" |_: Value, rows: Vec<Vec<String>>| csv::encode(&rows, csv::Dialect::default()).map_err(bad_value);
};
pub static PRIMITIVES: &[Native] = &[
    Native::new("json:", 1, |vm, args| {
        serde_json::to_string(&Exact(vm, args[0]))
            .map_err(bad_value)
            .answer(vm)
    }),
    Native::new("prettyJson:", 1, |vm, args| {
        serde_json::to_string_pretty(&Exact(vm, args[0]))
            .map_err(bad_value)
            .answer(vm)
    }),
    Native::new("messagePack:", 1, |vm, args| {
        rmp_serde::to_vec(&Exact(vm, args[0]))
            .map(Octets)
            .map_err(bad_value)
            .answer(vm)
    }),
    Native::new("yaml:", 1, |vm, args| {
        yaml::encode(writer(vm, args[0]))
            .map_err(bad_value)
            .answer(vm)
    }),
    Native::new("toml:", 1, write_toml),
    // That reduction copies each shared part wherever it appears.
    Native::new("expandable:", 1, |vm, args| {
        check_expansion(vm, args[0], size_of::<List>())
            .map(|()| args[0])
            .map_err(bad_value)
            .answer(vm)
    }),
    Native::new("deepestData", 0, |_, _| Ok(Value::count(MAX_DEPTH))),
];

type MakeInteger = fn(&mut Heap, i128) -> Value;

pub fn integer(heap: &mut Heap, integer: i128) -> Value {
    if i64::try_from(integer).is_ok() {
        heap.integer(integer)
    } else {
        heap.big(integer.into())
    }
}

fn parse(
    vm: &mut Vm,
    args: &[Value],
    format: &str,
    decode: fn(&mut Heap, &str, MakeInteger) -> Result<Value, String>,
) -> Outcome {
    let text = args.text(vm, 1)?;
    decode(vm, text, integer)
        .map_err(|fault| bad_syntax(format!("{format}.parse:: {fault}")))
        .answer(vm)
}

/// A document with a long number in it is read a second time, keeping each number's text.
fn parse_json(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (text, value) = (args.text(vm, 1)?, parse(vm, args, "JSON", json::decode)?);
    if text
        .as_bytes()
        .split(|byte| !byte.is_ascii_digit() && *byte != b'.')
        .all(|run| run.len() <= SAFE_DIGITS)
    {
        return Ok(value);
    }
    read_exactly(vm, unmarked(text).trim())
        .map_err(bad_syntax)
        .answer(vm)
}

/// The text is known to be valid, and not too deep.
fn read_exactly(vm: &mut Vm, text: &str) -> serde_json::Result<Value> {
    if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text)?;
        let items = items
            .iter()
            .map(|item| read_exactly(vm, item.get()))
            .collect::<Result<_, _>>()?;
        return Ok(vm.list(items).value());
    }
    if text.starts_with('{') {
        let entries: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
        let values = entries
            .values()
            .map(|value| read_exactly(vm, value.get()))
            .collect::<Result<Vec<_>, _>>()?;
        return Ok(maps::from_entries(
            vm,
            entries.keys().map(String::as_str).zip(values),
        ));
    }
    let value =
        Reader { heap: vm, integer }.deserialize(&mut serde_json::Deserializer::from_str(text))?;
    let Some(double) = value.as_float() else {
        return Ok(value);
    };
    if let Ok(whole) = text.parse::<BigInt>() {
        return Ok(if double == 0.0 {
            Value::int(0)
        } else {
            vm.big(whole)
        });
    }
    let finer = Decimal::from_str_exact(text)
        .ok()
        .filter(|&exact| double.to_string().parse() != Ok(exact));
    Ok(finer
        .and_then(|exact| exact.answer(vm).ok())
        .unwrap_or(value))
}

fn unpack(vm: &mut Vm, args: &[Value]) -> Outcome {
    let bytes = bytes_in(vm, args, 1).map(|bytes| vm[bytes].0.to_vec())?;
    let mut input = rmp_serde::Deserializer::from_read_ref(&bytes);
    input.set_max_depth(MAX_DEPTH + 1);
    Reader { heap: vm, integer }
        .deserialize(&mut input)
        .map_err(bad_syntax)
        .answer(vm)
}

/// The digits of a `BigInteger` or `BigDecimal`.
fn digits(heap: &Heap, value: Value) -> Option<String> {
    heap.get(value)
        .map(|Big(integer)| integer.to_string())
        .or_else(|| heap.get(value).map(Datum::to_string))
}

/// Big numbers become text, in a format that cannot hold them.
fn writer(heap: &Heap, value: Value) -> Writer<'_> {
    Writer {
        heap,
        value,
        special: |heap, value| Ok(digits(heap, value).map(Plain::String)),
        depth: MAX_DEPTH,
    }
}

fn write_toml(vm: &mut Vm, args: &[Value]) -> Outcome {
    let document = toml::document(vm, args[0], |heap, value| {
        digits(heap, value).map(Into::into)
    });
    document
        .map(|document| document.to_string())
        .map_err(bad_value)
        .answer(vm)
}

/// Plain data of bounded depth. JSON gets big numbers in full, and MessagePack gets Bytes.
#[derive(Clone, Copy)]
struct Exact<'a>(&'a Heap, Value);

impl Serialize for Exact<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (Exact(heap, value), is_json) = (*self, out.is_human_readable());
        if let Some(list) = heap.get::<List>(value) {
            out.collect_seq(list.iter().map(|&item| Exact(heap, item)))
        } else if let Some(dict) = heap.get::<Dict>(value) {
            out.collect_map(
                dict.iter()
                    .map(|(key, item)| (Exact(heap, key), Exact(heap, item)))
                    .collect::<Vec<_>>(),
            )
        } else if let Some(Bytes(bytes)) = heap.get(value) {
            out.serialize_bytes(bytes)
        } else if let Some(Ok(wide)) = heap.get(value).map(|Big(integer)| u64::try_from(integer)) {
            out.serialize_u64(wide)
        } else if is_json && let Some(digits) = digits(heap, value) {
            RawValue::from_string(digits)
                .map_err(Error::custom)?
                .serialize(out)
        } else if is_json && value.as_float().is_some_and(|double| !double.is_finite()) {
            Err(Error::custom("JSON cannot represent NaN or infinity"))
        } else {
            writer(heap, value).serialize(out)
        }
    }
}
