//! Strings as rows of characters.
//!
//! Strings are UTF-8, so only an ASCII one can be indexed directly. For the last few long ones that were
//! indexed, the isolate keeps a table of offsets, which makes a loop over any string's indices linear.

use std::ops::Range;

use crate::heap::{Gc, Str, Value};
use crate::object;
use crate::vm::{Outcome, Vm};

/// A table has the offset of one character in this many. A string no longer than this needs none.
const STRIDE: usize = 64;
const TABLES: usize = 4;

struct Table {
    string: Gc<Str>,
    chars: usize,
    offsets: Vec<u32>,
}

object!(Table: string);

/// The most recently used comes last.
#[derive(Default)]
struct Tables(Vec<Table>);

object!(Tables: 0);

impl Tables {
    fn of(&mut self, string: Gc<Str>) -> &Table {
        // A string that was made by appending starts at the same address, so its table needs only extending.
        let known = self.0.iter().rposition(|table| {
            table.string.as_ptr() == string.as_ptr() && table.string.len() <= string.len()
        });
        let (mut table, covered) = match known.map(|at| self.0.remove(at)) {
            Some(table) => (Table { string, ..table }, table.string.len()),
            None => (
                Table {
                    string,
                    chars: 0,
                    offsets: Vec::new(),
                },
                0,
            ),
        };
        for (offset, _) in string[covered..].char_indices() {
            if table.chars % STRIDE == 0 {
                table.offsets.push((covered + offset) as u32);
            }
            table.chars += 1;
        }
        if self.0.len() == TABLES {
            self.0.remove(0);
        }
        self.0.push_mut(table)
    }
}

fn table(vm: &mut Vm, string: Gc<Str>) -> Option<&Table> {
    (string.len() > STRIDE).then(|| vm.state::<Tables>().of(string))
}

#[inline]
pub fn char_count(vm: &mut Vm, string: Gc<Str>) -> usize {
    if string.is_ascii() {
        return string.len();
    }
    table(vm, string).map_or_else(|| string.char_count(), |table| table.chars)
}

/// Where a character starts. Any index past the last gives the string's length in bytes.
#[inline]
pub fn byte_offset(vm: &mut Vm, string: Gc<Str>, index: usize) -> usize {
    if string.is_ascii() {
        return index.min(string.len());
    }
    let (start, skipped) = match table(vm, string) {
        Some(table) => (
            table
                .offsets
                .get(index / STRIDE)
                .map_or(string.len(), |&at| at as usize),
            index % STRIDE,
        ),
        None => (0, index),
    };
    string[start..]
        .char_indices()
        .nth(skipped)
        .map_or(string.len(), |(offset, _)| start + offset)
}

/// The index of the character that starts at a byte offset.
#[inline]
pub fn char_index(vm: &mut Vm, string: Gc<Str>, offset: usize) -> usize {
    if string.is_ascii() {
        return offset;
    }
    let (start, before) = table(vm, string).map_or((0, 0), |table| {
        let stride = table.offsets.partition_point(|&at| at as usize <= offset) - 1;
        (table.offsets[stride] as usize, stride * STRIDE)
    });
    before + string[start..offset].chars().count()
}

/// The characters in a range, as far as the string has them.
#[inline]
pub fn slice(vm: &mut Vm, string: Gc<Str>, range: Range<usize>) -> Value {
    let (start, end) = (
        byte_offset(vm, string, range.start),
        byte_offset(vm, string, range.end),
    );
    vm.string(&string[start..end.max(start)])
}

#[inline]
pub fn from_char(vm: &mut Vm, c: char) -> Value {
    vm.string(c.encode_utf8(&mut [0; 4]))
}

/// A list of strings.
pub fn list<'a>(vm: &mut Vm, texts: impl IntoIterator<Item = &'a str>) -> Value {
    let items = texts.into_iter().map(|text| vm.string(text)).collect();
    vm.list(items).value()
}

/// Each character, as text.
pub fn characters(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split_inclusive(|_| true)
}

pub fn repeat(vm: &mut Vm, text: &str, times: usize) -> Outcome<String> {
    vm.check_text(text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

/// This many characters, taken from `fill` over and over.
pub fn padding(vm: &mut Vm, fill: &str, width: usize) -> Outcome<String> {
    let chars = fill.chars().count().max(1);
    let mut padding = repeat(vm, fill, width / chars)?;
    padding.extend(fill.chars().take(width % chars));
    Ok(padding)
}

/// The first character in upper case, and the rest in lower.
pub fn capitalize(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + &rest.to_lowercase()
}

/// Capitalises each run of characters between spaces.
pub fn title_case(text: &str) -> String {
    text.split_inclusive(char::is_whitespace)
        .map(capitalize)
        .collect()
}

/// Without the byte-order mark that some editors put first in a file.
pub fn unmarked(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// How many more bytes would complete the last character of some UTF-8.
pub fn missing_bytes(bytes: &[u8]) -> usize {
    let mut tail = bytes.iter().rev().take(3).zip(1..);
    let lead = tail.find(|(byte, _)| !matches!(byte, 0x80..0xC0));
    lead.map_or(0, |(byte, present)| {
        (byte.leading_ones().min(4) as usize).saturating_sub(present)
    })
}

/// Escapes what could make logged text pass for another entry, or steer a terminal.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        let is_separator = matches!(character, '\u{2028}' | '\u{2029}');
        if is_separator || character.is_control() && character != '\t' {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
