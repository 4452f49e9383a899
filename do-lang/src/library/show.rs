//! Values as text: `str`, `dbg` and `verbatim`, and the concatenations that use them.

use std::fmt::Write;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Bound, Class, Dict, Gc, List, Str, Value};
use shared_runtime::library::nested::{Piece, Printer, bracketed};
use shared_runtime::vm::{Fault, Native, Outcome, Vm};
use shared_runtime::{documented, object, symbol};

use super::class_ids::*;
use super::cursor::Cursor;
use super::error::{self, expected};
use super::number::{Number, Spelled};
use super::range::Range;
use super::value::{plain, special};
use super::walk::{self, Step, Walk};
use super::{MODULES, class, path, text};

/// How much of a value an error's message shows.
const ROUGH_BYTES: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    /// Keeps a number's spelling and a symbol's colons, as a program's arguments need.
    Verbatim,
    /// What is inside a container is always shown this way.
    Debug,
}

pub static FUNCTIONS: &[Native] = &documented![
    /// `value` Its text.
    Native::new("str", 1, |vm, args| convert(vm, args[0], Style::Plain)),
    /// `value` Its text as a program's argument, in which a number keeps its spelling.
    Native::new("verbatim", 1, |vm, args| convert(vm, args[0], Style::Verbatim)),
    /// `value` Its text for a programmer, with quotes around strings.
    Native::new("dbg", 1, |vm, args| concat(vm, args, Style::Debug)),
];

fn convert(vm: &mut Vm, value: Value, style: Style) -> Outcome {
    if value.as_string().is_some() {
        Ok(value)
    } else {
        concat(vm, &[value], style)
    }
}

pub fn concat(vm: &mut Vm, parts: &[Value], style: Style) -> Outcome {
    // A first string is appended to rather than copied, which keeps `s = "$s..."` in a loop linear.
    let first = parts
        .first()
        .and_then(|first| first.as_string())
        .filter(|_| style != Style::Debug);
    let pieces = parts[usize::from(first.is_some())..]
        .iter()
        .map(|&part| Piece::Value(part));
    let mut showing = Showing::new(pieces, style, finish_string);
    showing.first = first;
    walk::run(vm, showing)
}

/// Gives `finish` the text of these pieces.
pub fn then(
    vm: &mut Vm,
    pieces: impl IntoIterator<Item = Piece>,
    style: Style,
    finish: Finish,
) -> Outcome {
    walk::run(vm, Showing::new(pieces, style, finish))
}

/// The start of a value's text, without running any of the program's methods.
pub fn roughly(vm: &mut Vm, value: Value, style: Style) -> String {
    let mut showing = Showing::new([Piece::Value(value)], style, finish_string);
    while let Some(value) = showing.printer.next_value() {
        showing.write(vm, value);
        if showing.printer.text.len() > ROUGH_BYTES && showing.printer.is_inside() {
            return showing.printer.text + "...";
        }
    }
    showing.printer.text
}

type Finish = fn(&mut Vm, Option<Gc<Str>>, &str) -> Outcome;

pub fn finish_string(vm: &mut Vm, first: Option<Gc<Str>>, text: &str) -> Outcome {
    match first {
        Some(first) => vm
            .concat(first, text)
            .ok_or_else(|| vm.fault(Fault::TooLarge)),
        None => Ok(vm.string(text)),
    }
}

struct Showing {
    printer: Printer,
    style: Style,
    first: Option<Gc<Str>>,
    finish: Finish,
}

object!(Showing: printer, first);

impl Walk for Showing {
    fn step(&mut self, vm: &mut Vm, answer: Option<Value>) -> Step {
        if let Some(answer) = answer {
            match plain(vm, answer).as_str() {
                Some(text)
                    if let Err(flow) = vm.check_text(self.printer.text.len() + text.len()) =>
                {
                    return Step::Done(Err(flow));
                }
                Some(text) => self.printer.text.push_str(text),
                None => return Step::Done(Err(expected(vm, "a conversion to give a Str", answer))),
            }
        }
        while let Some(value) = self.printer.next_value() {
            if let Some(method) = self.own_conversion(vm, value) {
                return Step::Ask(method, vec![value]);
            }
            self.write(vm, value);
            if let Err(flow) = self.printer.check_size(vm) {
                return Step::Done(Err(flow));
            }
        }
        Step::Done((self.finish)(vm, self.first, &self.printer.text))
    }
}

impl Showing {
    fn new(pieces: impl IntoIterator<Item = Piece>, style: Style, finish: Finish) -> Showing {
        let mut printer = Printer::default();
        printer.push(pieces);
        Showing {
            printer,
            style,
            first: None,
            finish,
        }
    }

    fn current_style(&self) -> Style {
        if self.printer.is_inside() {
            Style::Debug
        } else {
            self.style
        }
    }

    /// Each style falls back on the next. A built-in parent's own text comes before `(dbg)`.
    fn own_conversion(&self, vm: &mut Vm, value: Value) -> Option<Value> {
        value.as_instance()?;
        let inherits_text = plain(vm, value) != value || error::message(vm, value).is_some();
        let names = [symbol!("(verbatim)"), symbol!("(str)"), symbol!("(dbg)")];
        let names = match self.current_style() {
            Style::Verbatim => &names[..3 - usize::from(inherits_text)],
            Style::Plain => &names[1..3 - usize::from(inherits_text)],
            Style::Debug => &names[2..],
        };
        names.iter().find_map(|&name| special(vm, value, name))
    }

    fn write(&mut self, vm: &mut Vm, value: Value) {
        let (style, out) = (self.current_style(), &mut self.printer.text);
        let keeps_spelling =
            style == Style::Verbatim || style == Style::Debug && value.class() == ClassId::INT;
        if let Some(Spelled { text, .. }) = vm.get(value).filter(|_| keeps_spelling) {
            return out.push_str(text.as_str().unwrap_or_default());
        }
        let value = plain(vm, value);
        if let Some(bytes) = text::bytes(vm, &value) {
            return write_text(out, value, bytes, style);
        }
        let _ = match (Number::of(vm, value), value.as_symbol(), style) {
            (Some(Number::Int(number)), ..) => write!(out, "{number}"),
            (Some(Number::Float(number)), ..) => write!(out, "{number}"),
            (_, Some(name), Style::Plain) => write!(out, "{name}"),
            (_, Some(name), Style::Verbatim) => write!(out, ":{name}:"),
            (_, Some(name), Style::Debug) => write!(out, "<sym {name}>"),
            _ => {
                match contents(vm, value) {
                    Some(pieces) => {
                        if !self.printer.enter(value, pieces) {
                            self.printer.text.push_str("<cycle>");
                        }
                    }
                    None => out.push_str(&opaque(vm, value, style)),
                }
                Ok(())
            }
        };
    }
}

fn write_text(out: &mut String, value: Value, bytes: &[u8], style: Style) {
    if style != Style::Debug && !matches!(value.class(), STR_BUF | BIN_BUF) {
        return out.push_str(
            &value
                .as_str()
                .map_or_else(|| String::from_utf8_lossy(bytes), Into::into),
        );
    }
    let (open, close) = match value.class() {
        ClassId::STRING => ("\"", "\""),
        STR_BUF => ("StrBuf(\"", "\")"),
        BIN_BUF => ("BinBuf(\"", "\")"),
        _ => ("b\"", "\""),
    };
    let is_binary = !matches!(value.class(), ClassId::STRING | STR_BUF);
    out.push_str(open);
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '$' if is_binary => out.push('$'),
                '"' | '\\' | '$' => out.extend(['\\', character]),
                '\n' | '\t' | '\r' => out.extend(character.escape_debug()),
                '\0' if is_binary => out.push_str("\\0"),
                control if is_binary && control.is_ascii_control() => {
                    _ = write!(out, "\\x{:02x}", u32::from(control))
                }
                other => out.push(other),
            }
        }
        chunk
            .invalid()
            .iter()
            .for_each(|byte| _ = write!(out, "\\x{byte:02x}"));
    }
    out.push_str(close);
}

/// The brackets and parts of a container.
fn contents(vm: &Vm, value: Value) -> Option<Vec<Piece>> {
    let alone = |item: Value| [Piece::Value(item)];
    let items = || {
        vm.get::<List>(value)
            .map(|list| list.iter().copied().map(alone))
    };
    Some(match value.class() {
        ClassId::LIST => bracketed(["[", ", ", "]"], items()?).collect(),
        TUPLE => bracketed(["(", ", ", ")"], items()?).collect(),
        SET => bracketed(
            ["set([", ", ", "])"],
            vm.get::<Dict>(value)?.iter().map(|(item, _)| alone(item)),
        )
        .collect(),
        ClassId::DICT => bracketed(["{", ", ", "}"], entries(vm.get(value)?)).collect(),
        RECORD => bracketed(["<record ", " ", ">"], entries(vm.get(value)?)).collect(),
        RANGE => {
            let &Range { start, end, step } = vm.get(value)?;
            let bounds = [("start: ", start), ("end: ", end), ("step: ", step)].into_iter();
            let given = bounds
                .filter(|&(name, bound)| name != "end: " || !bound.is_nil())
                .map(|(name, bound)| [Piece::Text(name), Piece::Value(bound)]);
            bracketed(["<Range ", ", ", ">"], given).collect()
        }
        _ => {
            let &Bound { function, receiver } = vm.get(value)?;
            let name = Piece::Text(function_name(function).rsplit('.').next()?);
            vec![
                Piece::Text("<bound method: "),
                name,
                Piece::Text(" receiver: "),
                Piece::Value(receiver),
                Piece::Text(">"),
            ]
        }
    })
}

/// Keys that count up from 0 are left out, as they are in a literal, until an integer breaks the run.
fn entries(dict: &Dict) -> impl Iterator<Item = impl Iterator<Item = Piece>> {
    let mut position = Some(0);
    dict.iter().map(move |(key, value)| {
        let is_positional = position.is_some_and(|position| key == Value::count(position));
        if key.class() == ClassId::INT {
            position = position
                .filter(|_| is_positional)
                .map(|position| position + 1);
        }
        let key = key
            .as_symbol()
            .map_or(Piece::Value(key), |name| Piece::Text(name.name()));
        [key, Piece::Text(": "), Piece::Value(value)]
            .into_iter()
            .skip(if is_positional { 2 } else { 0 })
    })
}

fn function_name(function: Value) -> &'static str {
    let closure = function
        .as_closure()
        .map(|closure| closure.routine().name.name());
    closure
        .or_else(|| function.as_native().map(|native| native.name))
        .unwrap_or("function")
}

/// A value with no parts to show.
fn opaque(vm: &mut Vm, value: Value, style: Style) -> String {
    let named = |name: &str| {
        if style == Style::Debug {
            format!("<{name}>")
        } else {
            name.to_owned()
        }
    };
    if let Some(message) = error::message(vm, value) {
        let message = message.as_str().unwrap_or_default();
        return if style == Style::Debug {
            format!("<error: {message}>")
        } else {
            message.to_owned()
        };
    }
    if let Some(class) = vm.get::<Class>(value) {
        return if class.id() == TYPE {
            "<type>".to_owned()
        } else {
            format!("<type {}>", class.name)
        };
    }
    if let Some(path) = path::borrow(vm, value) {
        return if style == Style::Debug {
            format!("<fs.unix.Path {path:?}>")
        } else {
            shared_runtime::io::files::path_to_text(path)
        };
    }
    let class = vm.class(value.class());
    match (value.class(), value.as_native()) {
        (ClassId::NIL, _) => "nil".to_owned(),
        (ClassId::BOOL, _) => (value == Value::TRUE).to_string(),
        (_, Some(native)) => {
            match MODULES
                .iter()
                .find(|module| module.natives().any(|own| std::ptr::eq(own, native)))
            {
                Some(module) => named(&format!("{}.{}", module.name, native.name)),
                None => named(native.name),
            }
        }
        (ClassId::FUNCTION, _) => {
            named(&function_name(value).replace("<block ", "").replace('>', ""))
        }
        (ARGS, _) => "<args>".to_owned(),
        (BACKTRACE, _) => "<backtrace>".to_owned(),
        (SENDER, _) => "<channel send>".to_owned(),
        (RECEIVER, _) => "<channel recv>".to_owned(),
        _ if let Some(cursor) = Cursor::resume(vm, value) => format!("<{}>", cursor.label),
        _ if class::is_module(vm, value) => named(vm[class].name.name()),
        _ => format!("<{}>", vm[class].name.name().replace("._", ".")),
    }
}
