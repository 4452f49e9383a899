//! TOML. It goes through `toml_edit`'s documents, so that a language may also edit a file in place.

pub use toml_edit as edit;
use toml_edit::{Datetime, DocumentMut, InlineTable, Item, Value as Leaf};

use crate::code::ClassId;
use crate::heap::{Big, Dict, Heap, List, Value};

/// How deeply lists and dicts may nest. The parser's own limit is the same.
const MAX_DEPTH: usize = 79;

/// How a language holds what has no plain value.
#[derive(Clone, Copy)]
pub struct Reading {
    pub integer: fn(&mut Heap, i128) -> Value,
    pub datetime: fn(&mut Heap, &Datetime) -> Value,
}

/// A language's own way of writing a value, or `None` for the usual one. It is asked first.
pub type Special = fn(&Heap, Value) -> Option<Leaf>;

pub fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse()
        .map_err(|error: toml_edit::TomlError| error.to_string().trim_end().to_owned())
}

/// A string that spans lines is the same whichever line ends the file has.
pub fn decode(heap: &mut Heap, text: &str, reading: Reading) -> Result<Value, String> {
    Ok(read(
        heap,
        parse(&text.replace("\r\n", "\n"))?.into_item(),
        reading,
    ))
}

/// Nil for an item that is not there.
pub fn read(heap: &mut Heap, item: Item, reading: Reading) -> Value {
    item.into_value()
        .map_or(Value::NIL, |leaf| read_leaf(heap, &leaf, reading))
}

fn read_leaf(heap: &mut Heap, leaf: &Leaf, reading: Reading) -> Value {
    match leaf {
        Leaf::String(text) => heap.string(text.value()),
        Leaf::Integer(integer) => (reading.integer)(heap, (*integer.value()).into()),
        Leaf::Float(float) => Value::float(*float.value()),
        Leaf::Boolean(truth) => Value::bool(*truth.value()),
        Leaf::Datetime(moment) => (reading.datetime)(heap, moment.value()),
        Leaf::Array(items) => {
            let items = items
                .iter()
                .map(|item| read_leaf(heap, item, reading))
                .collect();
            heap.list(items).value()
        }
        Leaf::InlineTable(table) => {
            let mut dict = Dict::default();
            table
                .iter()
                .for_each(|(key, item)| dict.set(heap.string(key), read_leaf(heap, item, reading)));
            heap.alloc(ClassId::DICT, dict).value()
        }
    }
}

/// The value must be a dict.
pub fn document(heap: &Heap, value: Value, special: Special) -> Result<DocumentMut, String> {
    let table = write(heap, value, special)?
        .into_table()
        .map_err(|_| "a TOML document must be a table")?;
    Ok(table.into())
}

/// Dicts become tables with headers, and lists of dicts arrays of tables.
pub fn write(heap: &Heap, value: Value, special: Special) -> Result<Item, String> {
    super::nested::check_expansion(heap, value, size_of::<Leaf>())?;
    write_leaf(heap, value, special, MAX_DEPTH).map(expanded)
}

fn write_leaf(heap: &Heap, value: Value, special: Special, depth: usize) -> Result<Leaf, String> {
    let inner = |value| write_leaf(heap, value, special, depth - 1);
    let scalar = special(heap, value)
        .or(value.as_bool().map(Leaf::from))
        .or(value.as_float().map(Leaf::from));
    if let Some(leaf) = scalar.or_else(|| value.as_str().map(Leaf::from)) {
        Ok(leaf)
    } else if let Some(integer) = heap.as_integer(value) {
        i64::try_from(integer)
            .map(Leaf::from)
            .map_err(|_| format!("{integer} is too large for TOML"))
    } else if let Some(Big(integer)) = heap.get(value) {
        i64::try_from(integer)
            .map(Leaf::from)
            .map_err(|_| format!("{integer} is too large for TOML"))
    } else if depth == 0 {
        Err("the value is nested too deeply, or contains itself".to_owned())
    } else if let Some(list) = heap.get::<List>(value) {
        list.iter().copied().map(inner).collect()
    } else if let Some(dict) = heap.get::<Dict>(value) {
        let entries = dict.iter().map(|(key, value)| {
            let key = key.as_str().or(key.as_symbol().map(|symbol| symbol.name()));
            Ok((
                key.ok_or("a TOML key must be a string")?.to_owned(),
                inner(value)?,
            ))
        });
        entries
            .collect::<Result<InlineTable, String>>()
            .map(Leaf::from)
    } else {
        Err(format!(
            "TOML has no way to write {}",
            if value.is_nil() { "nil" } else { "this value" }
        ))
    }
}

fn expanded(leaf: Leaf) -> Item {
    match leaf {
        Leaf::InlineTable(inline) => {
            let mut table: toml_edit::Table = inline
                .into_iter()
                .map(|(key, leaf)| (key, expanded(leaf)))
                .collect();
            // A table that holds only other tables needs no header.
            table.set_implicit(!table.is_empty());
            Item::Table(table)
        }
        Leaf::Array(items) if !items.is_empty() && items.iter().all(Leaf::is_inline_table) => {
            Item::ArrayOfTables(
                items
                    .into_iter()
                    .filter_map(|leaf| expanded(leaf).into_table().ok())
                    .collect(),
            )
        }
        other => Item::Value(other),
    }
}
