//! JSON, YAML, TOML and MessagePack. `source/formats.qn` reduces a value to plain data before it is written.

use rust_decimal::Decimal;
use serde::de::DeserializeSeed;
use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;
use shared_runtime::documented;
use shared_runtime::heap::{Big, Bytes, Dict, Heap, List, Value};
use shared_runtime::library::json::{self, MAX_DEPTH, Plain, Reader, Writer};
use shared_runtime::library::nested::check_expansion;
use shared_runtime::library::number::Integers;
use shared_runtime::library::{toml, yaml};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::datum::Datum;
use crate::library::bytes::bytes_in;
use crate::library::typed::{Answer, Octets, bad_syntax, bad_value};
use crate::library::{Arguments, id};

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
        parse(vm, args, "TOML", |heap, text, _| {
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
        check_expansion(vm, args[0], 8)
            .map(|()| yaml::encode(vm, args[0], YAML_STYLE) + "\n")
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

const INTEGERS: Integers = Integers {
    make: integer,
    has_big: true,
};

const YAML_STYLE: yaml::Style = yaml::Style {
    null: "null",
    indents_sequences: false,
    uses_blocks: true,
    quoting: yaml::Quoting::Minimal,
    numeral: decimal_as_float,
};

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
    decode: fn(&mut Heap, &str, Integers) -> Result<Value, String>,
) -> Outcome {
    let text = args.text(vm, 1)?;
    decode(vm, text, INTEGERS)
        .map_err(|fault| bad_syntax(format!("{format}.parse:: {fault}")))
        .answer(vm)
}

/// Only a document with a long number in it needs the slower reader.
fn parse_json(vm: &mut Vm, args: &[Value]) -> Outcome {
    parse(vm, args, "JSON", |heap, text, integers| {
        let mut runs = text
            .as_bytes()
            .split(|byte| !byte.is_ascii_digit() && *byte != b'.');
        if runs.all(|run| run.len() <= SAFE_DIGITS) {
            json::decode(heap, text, integers)
        } else {
            json::decode_exactly(heap, text, integers, big_decimal)
        }
    })
}

/// A BigDecimal, if a Double would lose some of the digits.
fn big_decimal(heap: &mut Heap, text: &str) -> Option<Value> {
    let exact: Decimal = text.parse().ok()?;
    let double: f64 = text.parse().ok()?;
    let is_finer = double.to_string().parse() != Ok(exact);
    is_finer.then(|| {
        heap.alloc(id::BIG_DECIMAL, Datum::Decimal(Box::new(exact)))
            .value()
    })
}

fn unpack(vm: &mut Vm, args: &[Value]) -> Outcome {
    let bytes = bytes_in(vm, args, 1).map(|bytes| vm[bytes].0.to_vec())?;
    let mut input = rmp_serde::Deserializer::new(bytes.as_slice());
    input.set_max_depth(MAX_DEPTH + 1);
    let value = Reader { heap: vm, integer }.deserialize(&mut input);
    let has_more = !input.get_ref().is_empty();
    match value {
        Ok(_) if has_more => Err(bad_syntax(
            "MessagePack.unpack:: more bytes follow the value",
        )),
        other => other.map_err(bad_syntax),
    }
    .answer(vm)
}

/// The digits of a `BigInteger` or `BigDecimal`.
fn digits(heap: &Heap, value: Value) -> Option<String> {
    heap.get(value)
        .map(|Big(integer)| integer.to_string())
        .or_else(|| heap.get(value).map(Datum::to_string))
}

/// Every digit of a `BigDecimal`, with the point that makes it a float in YAML and TOML.
fn decimal_as_float(heap: &Heap, value: Value) -> Option<String> {
    let Datum::Decimal(decimal) = heap.get(value)? else {
        return None;
    };
    let point = if decimal.scale() == 0 { ".0" } else { "" };
    Some(format!("{decimal}{point}"))
}

/// The value of a `BigInteger` that fits 64 signed bits.
fn narrow(heap: &Heap, value: Value) -> Option<i64> {
    heap.get(value)
        .and_then(|Big(integer)| integer.try_into().ok())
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
        let float = decimal_as_float(heap, value).and_then(|text| text.parse().ok());
        float.or_else(|| heap.get(value).map(Datum::to_string).map(Into::into))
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
        } else if let Some(integer) = narrow(heap, value) {
            out.serialize_i64(integer)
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
