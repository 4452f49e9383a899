//! Builds values from the parser's events.

use foldhash::{HashMap, HashSet};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput};

use super::scalar;
use crate::code::ClassId;
use crate::heap::{Dict, Heap, List, Value};
use crate::library::json::MAX_DEPTH;
use crate::library::number::Integers;
use crate::library::text::unmarked;
use crate::limits;

/// Aliases may copy this many values in all, or else this many for each byte of the text.
const MAX_COPIES: usize = 1_000_000;
const MAX_COPIES_PER_BYTE: usize = 10;

/// Every document in the text, with merge keys applied and unknown tags dropped.
pub fn decode_all(heap: &mut Heap, text: &str, integers: Integers) -> Result<Vec<Value>, String> {
    let text = unmarked(text);
    refuse_control_characters(text)?;
    let copies = MAX_COPIES.max(text.len() * MAX_COPIES_PER_BYTE);
    let mut loader = Loader {
        heap,
        integers,
        parser: Parser::new_from_str(text),
        position: Marker::new(0, 1, 0),
        anchors: HashMap::default(),
        copies_left: copies.min(limits::largest_value() / size_of::<List>()),
    };
    loader.documents().map_err(|message| {
        let position = loader.position;
        // For a tab that indents a line, the parser gives the place of the scalar before it.
        if message.ends_with("plain scalar, found a tab")
            && let Some((line, column)) = next_indenting_tab(text, position.line())
        {
            return located("a tab cannot indent a line", line, column);
        }
        located(&message, position.line(), position.col())
    })
}

/// The line and column of the first tab in the indentation of a later line.
fn next_indenting_tab(text: &str, after_line: usize) -> Option<(usize, usize)> {
    text.lines()
        .zip(1..)
        .skip(after_line)
        .find_map(|(line, number)| {
            let rest = line.trim_start_matches(' ');
            rest.starts_with('\t')
                .then_some((number, line.len() - rest.len()))
        })
}

/// The only document, or nil if there is none.
pub fn decode(heap: &mut Heap, text: &str, integers: Integers) -> Result<Value, String> {
    match decode_all(heap, text, integers)?[..] {
        [] => Ok(Value::NIL),
        [only] => Ok(only),
        ref several => Err(format!("expected one document, found {}", several.len())),
    }
}

/// The parser counts lines from 1, and columns from 0.
fn located(message: &str, line: usize, column: usize) -> String {
    format!("{message} at line {line} column {}", column + 1)
}

/// YAML forbids them, and the parser would take a NUL for the end of the text.
fn refuse_control_characters(text: &str) -> Result<(), String> {
    let is_forbidden = |byte: u8| byte < b' ' && !b"\t\n\r".contains(&byte);
    let Some(offset) = text.bytes().position(is_forbidden) else {
        return Ok(());
    };
    let lines = text[..offset].split('\n');
    let column = lines
        .clone()
        .next_back()
        .unwrap_or_default()
        .chars()
        .count();
    Err(located(
        "a control character must be escaped",
        lines.count(),
        column,
    ))
}

struct Loader<'a> {
    heap: &'a mut Heap,
    integers: Integers,
    parser: Parser<'a, StrInput<'a>>,
    /// Where the latest event or error is.
    position: Marker,
    /// The finished nodes of this document, by the parser's number for their anchor.
    anchors: HashMap<usize, Value>,
    copies_left: usize,
}

impl<'a> Loader<'a> {
    fn next_event(&mut self) -> Result<Event<'a>, String> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.position = span.start;
                Ok(event)
            }
            Some(Err(error)) => {
                self.position = *error.marker();
                Err(error.info().to_owned())
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn documents(&mut self) -> Result<Vec<Value>, String> {
        let mut documents = Vec::new();
        loop {
            match self.next_event()? {
                Event::StreamEnd => return Ok(documents),
                Event::StreamStart | Event::DocumentEnd => {}
                Event::DocumentStart(_) => self.anchors.clear(),
                event => documents.push(self.node(event, 0)?),
            }
        }
    }

    /// The node that starts with an event, inside `depth` collections.
    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, String> {
        let (value, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let tag = tag.map(|tag| format!("{}{}", tag.handle, tag.suffix));
                let is_plain = style == ScalarStyle::Plain;
                let value = scalar::read(self.heap, &text, is_plain, tag.as_deref(), self.integers);
                (value?, anchor)
            }
            Event::SequenceStart(anchor, _) => (self.sequence(deeper(depth)?)?, anchor),
            Event::MappingStart(anchor, _) => (self.mapping(deeper(depth)?)?, anchor),
            Event::Alias(anchor) => {
                let original = self.anchors.get(&anchor).copied();
                let original =
                    original.ok_or("an alias must follow the end of its node, in one document")?;
                return self.copy(original, depth);
            }
            _ => return Err("expected a value".to_owned()),
        };
        // The parser gives 0 for a node with no anchor.
        if anchor != 0 {
            self.anchors.insert(anchor, value);
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.next_event()? {
                Event::SequenceEnd => return Ok(self.heap.list(items).value()),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, String> {
        let mut dict = Dict::default();
        // The positions of entries that came from a merge, which the mapping's own keys may replace.
        let mut merged = HashSet::default();
        loop {
            let event = self.next_event()?;
            if event == Event::MappingEnd {
                return Ok(self.heap.alloc(ClassId::DICT, dict).value());
            }
            let is_merge =
                matches!(&event, Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<");
            let key = self.node(event, depth)?;
            if !is_merge && dict.position(key).is_some_and(|at| !merged.remove(&at)) {
                return Err(match key.as_str() {
                    Some(name) => format!("duplicate key {name:?}"),
                    None => "duplicate key".to_owned(),
                });
            }
            let event = self.next_event()?;
            let value = self.node(event, depth)?;
            if is_merge && let Some(entries) = entries_to_merge(self.heap, value) {
                for (key, value) in entries {
                    if dict.position(key).is_none() {
                        merged.insert(dict.len());
                        dict.set(key, value);
                    }
                }
            } else {
                dict.set(key, value);
            }
        }
    }

    /// An alias gives a copy, so that changing one part of a document leaves the others alone.
    fn copy(&mut self, original: Value, depth: usize) -> Result<Value, String> {
        let copies_left = self.copies_left.checked_sub(1);
        self.copies_left = copies_left.ok_or("the aliases repeat too much data")?;
        if let Some(list) = self.heap.get::<List>(original) {
            let mut items = list.to_vec();
            let depth = deeper(depth)?;
            for item in &mut items {
                *item = self.copy(*item, depth)?;
            }
            Ok(self.heap.list(items).value())
        } else if let Some(dict) = self.heap.get::<Dict>(original) {
            let entries: Vec<_> = dict.iter().collect();
            let depth = deeper(depth)?;
            let mut dict = Dict::default();
            for (key, value) in entries {
                dict.set(self.copy(key, depth)?, self.copy(value, depth)?);
            }
            Ok(self.heap.alloc(ClassId::DICT, dict).value())
        } else {
            Ok(original)
        }
    }
}

fn deeper(depth: usize) -> Result<usize, String> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(format!("more than {MAX_DEPTH} levels of nesting"))
    }
}

/// The entries of a mapping, or of a sequence of mappings. `None` for any other value.
fn entries_to_merge(heap: &Heap, value: Value) -> Option<Vec<(Value, Value)>> {
    let sources = heap
        .get::<List>(value)
        .map_or(vec![value], |list| list.to_vec());
    let mut entries = Vec::new();
    for source in sources {
        entries.extend(heap.get::<Dict>(source)?.iter());
    }
    Some(entries)
}
