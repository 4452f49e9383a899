//! Writes values in block style.

use super::scalar::resembles_another_type;
use crate::heap::{Big, Dict, Heap, List, Value};

/// A longer key needs the explicit `? key` form.
const MAX_IMPLICIT_KEY: usize = 1000;

/// The choices of layout in which the languages differ.
#[derive(Clone, Copy)]
pub struct Style {
    pub null: &'static str,
    /// Whether a sequence is indented under its key.
    pub indents_sequences: bool,
    /// Whether a string of several lines may be a literal block.
    pub uses_blocks: bool,
    pub quoting: Quoting,
    /// The text of a number whose type belongs to one language.
    pub numeral: fn(&Heap, Value) -> Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// Quotes only where they are needed, and single ones unless there is something to escape.
    Minimal,
    /// Double quotes, also around any string that holds one of YAML's punctuation marks.
    Cautious,
}

/// The text has no final line break, which a style that `uses_blocks` must add. The caller has checked that the value
/// is not cyclic, deep or huge.
pub fn encode(heap: &Heap, value: Value, style: Style) -> String {
    let mut emitter = Emitter {
        heap,
        style,
        out: String::new(),
    };
    emitter.node(value, "\n");
    emitter.out
}

struct Emitter<'a> {
    heap: &'a Heap,
    style: Style,
    out: String,
}

impl Emitter<'_> {
    /// `margin` starts each line but the first.
    fn node(&mut self, value: Value, margin: &str) {
        let heap = self.heap;
        if !self.has_items(value) {
            return self.leaf(value, margin);
        }
        let inner = format!("{margin}  ");
        if let Some(list) = heap.get::<List>(value) {
            for (index, &item) in list.iter().enumerate() {
                self.out
                    .extend([if index == 0 { "" } else { margin }, "- "]);
                self.node(item, &inner);
            }
        } else if let Some(dict) = heap.get::<Dict>(value) {
            for (index, (key, item)) in dict.iter().enumerate() {
                self.out.push_str(if index == 0 { "" } else { margin });
                self.entry(key, item, margin, &inner);
            }
        }
    }

    fn entry(&mut self, key: Value, item: Value, margin: &str, inner: &str) {
        let name = self.scalar(key);
        if self.has_items(key) || name.len() > MAX_IMPLICIT_KEY {
            self.out.push_str("? ");
            self.node(key, inner);
            self.out.extend([margin, ": "]);
            self.node(item, inner);
        } else if self.has_items(item) {
            let is_indented = self.style.indents_sequences || item.as_list().is_none();
            let margin = if is_indented { inner } else { margin };
            self.out.extend([&name, ":", margin]);
            self.node(item, margin);
        } else {
            self.out.extend([&name, ": "]);
            self.leaf(item, inner);
        }
    }

    fn has_items(&self, value: Value) -> bool {
        self.heap
            .get::<List>(value)
            .is_some_and(|list| !list.is_empty())
            || self
                .heap
                .get::<Dict>(value)
                .is_some_and(|dict| !dict.is_empty())
    }

    fn leaf(&mut self, value: Value, margin: &str) {
        match value.as_str() {
            Some(text) if self.style.uses_blocks && fits_block(text) => {
                let margin = if margin == "\n" { "\n  " } else { margin };
                self.out
                    .push_str(if text.ends_with('\n') { "|" } else { "|-" });
                for line in text.lines() {
                    self.out
                        .extend([if line.is_empty() { "\n" } else { margin }, line]);
                }
            }
            _ => self.out.push_str(&self.scalar(value)),
        }
    }

    fn scalar(&self, value: Value) -> String {
        if let Some(text) = value.as_str() {
            string(text, self.style.quoting)
        } else if let Some(number) = value.as_float() {
            float(number)
        } else if let Some(integer) = self.heap.as_integer(value) {
            integer.to_string()
        } else if let Some(Big(integer)) = self.heap.get(value) {
            integer.to_string()
        } else if let Some(truth) = value.as_bool() {
            truth.to_string()
        } else if value.as_list().is_some() {
            "[]".to_owned()
        } else if value.as_dict().is_some() {
            "{}".to_owned()
        } else if let Some(numeral) = (self.style.numeral)(self.heap, value) {
            numeral
        } else {
            self.style.null.to_owned()
        }
    }
}

/// YAML 1.1 needs a point in every float, and a sign on its exponent.
fn float(number: f64) -> String {
    let text = format!("{number:?}");
    let Some((mantissa, exponent)) = text.split_once('e') else {
        return text.replace("inf", ".inf").replace("NaN", ".nan");
    };
    let point = if mantissa.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with('-') { "" } else { "+" };
    format!("{mantissa}{point}e{sign}{exponent}")
}

fn string(text: &str, quoting: Quoting) -> String {
    let has_escapes = text.contains(is_unprintable);
    let is_plain = !has_escapes
        && !resembles_another_type(text)
        && !resembles_syntax(text)
        && (quoting == Quoting::Minimal || !has_punctuation(text));
    if is_plain {
        text.to_owned()
    } else if quoting == Quoting::Minimal && !has_escapes {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }
}

/// Whether a reader would take part of it for structure or a comment, or would trim it.
fn resembles_syntax(text: &str) -> bool {
    text.trim() != text
        || text.starts_with(|c| "[]{},#&*!|>'\"%@`:?".contains(c))
        || ["- ", "---", "..."]
            .iter()
            .any(|start| text.starts_with(start))
        || text.ends_with(':')
        || text.contains(": ")
        || text.contains(" #")
}

fn has_punctuation(text: &str) -> bool {
    text.starts_with(['-', '<', '=', '.']) || text.contains(|c| ":{}[],#`\"'\\".contains(c))
}

/// Whether it has several lines, and a literal block would keep all of it.
fn fits_block(text: &str) -> bool {
    text.trim_end().contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text
            .strip_suffix('\n')
            .unwrap_or(text)
            .ends_with(char::is_whitespace)
        && !text.contains(|c| c != '\n' && is_unprintable(c))
}

fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn escape(character: char) -> String {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ if is_unprintable(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    }
}
