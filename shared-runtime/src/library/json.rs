//! JSON, read straight into values and written straight from them.
//!
//! [`Reader`] and [`Writer`] speak serde, so they serve any other self-describing format too.

use std::{fmt, io};

use indexmap::IndexMap;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{self, Serialize, Serializer};
pub use serde_json::Value as Plain;
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;

use super::nested::{check_expansion, is_long};
use super::number::Integers;
use super::text::unmarked;
use crate::code::ClassId;
use crate::heap::{Big, Dict, Heap, List, Value};

/// How deeply lists and dicts may nest. It is serde_json's own limit for reading.
pub const MAX_DEPTH: usize = 127;

/// The fewest characters, with any sign, in an integer that does not fit 64 bits.
const WIDE_INTEGER_LENGTH: usize = 20;

/// Reads null, booleans, numbers, strings, lists and dicts. No integer is rounded.
pub fn decode(heap: &mut Heap, text: &str, integers: Integers) -> Result<Value, String> {
    if has_wide_integer(text) {
        return decode_exactly(heap, text, integers, |_, _| None);
    }
    read(heap, unmarked(text), integers)
}

/// The quick way, which gives a float for an integer that does not fit 64 bits.
fn read(heap: &mut Heap, text: &str, integers: Integers) -> Result<Value, String> {
    let mut input = serde_json::Deserializer::from_str(text);
    let value = Reader {
        heap,
        integer: integers.make,
    }
    .deserialize(&mut input);
    value
        .and_then(|value| input.end().map(|()| value))
        .map_err(|error| error.to_string())
}

/// Whether the text may hold an integer that does not fit 64 bits.
fn has_wide_integer(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_numeric = |byte: &&u8| byte.is_ascii_digit() || **byte == b'-';
    // Such an integer is so long that it must cover one of the bytes that are sampled.
    let mut at = 0;
    while at < bytes.len() {
        let end = at + bytes[at..].iter().take_while(is_numeric).count();
        if end > at {
            let start = at - bytes[..at].iter().rev().take_while(is_numeric).count();
            let is_fraction_or_string = text[..start].ends_with(['.', '"']);
            if end - start >= WIDE_INTEGER_LENGTH && !is_fraction_or_string {
                return true;
            }
        }
        at = end + WIDE_INTEGER_LENGTH;
    }
    false
}

/// A language's own value for the text of a number that is not an integer, or `None` for a float.
pub type Fraction = fn(&mut Heap, &str) -> Option<Value>;

/// Like [`decode`], but slower, as it makes each number from its text.
pub fn decode_exactly(
    heap: &mut Heap,
    text: &str,
    integers: Integers,
    fraction: Fraction,
) -> Result<Value, String> {
    let whole = parse(unmarked(text))?;
    ExactReader {
        heap,
        integers,
        fraction,
    }
    .value(whole, MAX_DEPTH)
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

struct ExactReader<'a> {
    heap: &'a mut Heap,
    integers: Integers,
    fraction: Fraction,
}

impl ExactReader<'_> {
    /// `depth` is how many more levels of lists and dicts may follow.
    fn value(&mut self, raw: &RawValue, depth: usize) -> Result<Value, String> {
        let text = raw.get();
        if !text.starts_with(['[', '{']) {
            return self.scalar(text);
        }
        let depth = depth.checked_sub(1).ok_or("recursion limit exceeded")?;
        if text.starts_with('[') {
            let items: Vec<&RawValue> = parse(text)?;
            let items = items
                .iter()
                .map(|item| self.value(item, depth))
                .collect::<Result<_, _>>()?;
            return Ok(self.heap.list(items).value());
        }
        let mut dict = Dict::default();
        for (key, item) in parse::<IndexMap<String, &RawValue>>(text)? {
            dict.set(self.heap.string(&key), self.value(item, depth)?);
        }
        Ok(self.heap.alloc(ClassId::DICT, dict).value())
    }

    fn scalar(&mut self, text: &str) -> Result<Value, String> {
        let digits = text.trim_start_matches('-');
        if text != "-0" && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return self
                .integers
                .parse(self.heap, text.starts_with('-'), digits, 10);
        }
        let value = read(self.heap, text, self.integers)?;
        let own = value
            .as_float()
            .and_then(|_| (self.fraction)(self.heap, text));
        Ok(own.unwrap_or(value))
    }
}

/// With an `indent`, each item gets a line of its own.
pub fn encode(writer: Writer, indent: Option<&str>) -> Result<String, String> {
    let mut text = Output {
        bytes: Vec::new(),
        unchecked: Some(writer),
    };
    let written = match indent.map(|indent| PrettyFormatter::with_indent(indent.as_bytes())) {
        Some(pretty) => writer.serialize(&mut serde_json::Serializer::with_formatter(
            &mut text, pretty,
        )),
        None => serde_json::to_writer(&mut text, &writer),
    };
    written.map_err(|error| error.to_string())?;
    String::from_utf8(text.bytes).map_err(|error| error.to_string())
}

/// Refuses to hold the text of a value that is too large.
struct Output<'a> {
    bytes: Vec<u8>,
    unchecked: Option<Writer<'a>>,
}

impl Output<'_> {
    #[cold]
    fn grow(&mut self, more: usize) -> io::Result<()> {
        if let Some(Writer { heap, value, .. }) =
            self.unchecked.take_if(|_| is_long(self.bytes.len() + more))
        {
            check_expansion(heap, value, 2).map_err(io::Error::other)?;
        }
        self.bytes.reserve(more);
        Ok(())
    }
}

impl io::Write for Output<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.bytes.capacity() - self.bytes.len() < bytes.len() {
            self.grow(bytes.len())?;
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Reader<'a> {
    pub heap: &'a mut Heap,
    pub integer: fn(&mut Heap, i128) -> Value,
}

impl Reader<'_> {
    fn inner(&mut self) -> Reader<'_> {
        Reader {
            heap: self.heap,
            integer: self.integer,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("plain data")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::NIL)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Value, E> {
        Ok(Value::bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        Ok((self.integer)(self.heap, value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        Ok((self.integer)(self.heap, value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        Ok(Value::float(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(self.heap.string(text))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(self.heap.bytes(bytes.to_vec()))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self.inner())? {
            items.push(item);
        }
        Ok(self.heap.list(items).value())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut input: A) -> Result<Value, A::Error> {
        let mut dict = Dict::default();
        while let Some(key) = input.next_key_seed(self.inner())? {
            dict.set(key, input.next_value_seed(self.inner())?);
        }
        Ok(self.heap.alloc(ClassId::DICT, dict).value())
    }
}

/// A language's own way of writing a value, or `None` for the usual one. It is asked first, for keys too.
pub type Special = fn(&Heap, Value) -> Result<Option<Plain>, String>;

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub heap: &'a Heap,
    pub value: Value,
    pub special: Special,
    /// How many more levels of lists and dicts may follow, up to [`MAX_DEPTH`].
    pub depth: usize,
}

impl Serialize for Writer<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Writer {
            heap,
            value,
            special,
            depth,
        } = *self;
        if let Some(plain) = special(heap, value).map_err(ser::Error::custom)? {
            return plain.serialize(out);
        }
        let inner = |value| Writer {
            value,
            depth: depth.min(MAX_DEPTH) - 1,
            ..*self
        };
        if value.is_nil() {
            out.serialize_unit()
        } else if let Some(value) = value.as_bool() {
            out.serialize_bool(value)
        } else if let Some(integer) = heap.as_integer(value) {
            // Not every format has wider integers.
            match i64::try_from(integer) {
                Ok(narrow) => out.serialize_i64(narrow),
                Err(_) => out.serialize_i128(integer),
            }
        } else if let Some(float) = value.as_float() {
            out.serialize_f64(float)
        } else if let Some(Big(integer)) = heap.get(value) {
            // Only JSON has these. For another format, `special` must answer first.
            let digits = RawValue::from_string(integer.to_string());
            digits.map_err(ser::Error::custom)?.serialize(out)
        } else if let Some(text) = value
            .as_str()
            .or(value.as_symbol().map(|symbol| symbol.name()))
        {
            out.serialize_str(text)
        } else if depth == 0 {
            Err(ser::Error::custom(
                "the value is nested too deeply, or contains itself",
            ))
        } else if let Some(list) = heap.get::<List>(value) {
            out.collect_seq(list.iter().copied().map(inner))
        } else if let Some(dict) = heap.get::<Dict>(value) {
            out.collect_map(dict.iter().map(|(key, value)| (inner(key), inner(value))))
        } else {
            Err(ser::Error::custom("the value is not plain data"))
        }
    }
}
