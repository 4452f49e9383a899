//! Values as text.

use std::fmt::Write;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Big, Bytes, Class, Dict, Gc, List, Member, Value};
use shared_runtime::library::nested::{Piece, Printer, bracketed};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use super::error::{Raise, TYPE_ERROR};
use super::file::File;
use super::module::Module;
use super::native::{Argument, Rest, function};
use super::package::call_helper;
use super::range::Range;
use super::{callable, console, dict};

pub static ECHO: Native = Native::new("echo", 1, |vm, args| display(vm, args, true));
pub static FUNCTIONS: [Native; 2] = documented![
    /// `...values` Writes the values with no newline after them, unlike `echo`.
    function!(print),
    function!("_display_with", display_with),
];

/// What `typeof` gives.
pub fn type_name(vm: &mut Vm, value: Value) -> &'static str {
    if value.class().is_meta() {
        return "class";
    }
    let class = vm.class(value.class());
    vm[class].name.name()
}

/// A value as interpolation shows it, which runs none of the program's code.
pub fn text(vm: &mut Vm, value: Value) -> Outcome<String> {
    let mut text = String::new();
    append(vm, &mut text, value)?;
    Ok(text)
}

pub fn to_string(vm: &mut Vm, value: Value) -> Outcome {
    match value.as_small() {
        Some(integer) => Ok(vm.string(itoa::Buffer::new().format(integer))),
        None => text(vm, value).map(|text| vm.string(&text)),
    }
}

pub fn append(vm: &mut Vm, text: &mut String, value: Value) -> Outcome<()> {
    append_with(vm, text, value, &mut |_, _| None)
}

/// `custom` may give the text for an instance.
fn append_with(
    vm: &mut Vm,
    text: &mut String,
    value: Value,
    custom: &mut dyn FnMut(&mut Vm, Value) -> Option<Value>,
) -> Outcome<()> {
    let mut printer = Printer::default();
    std::mem::swap(&mut printer.text, text);
    let mut next = Some(value);
    while let Some(value) = next {
        if let Some(list) = value.as_list() {
            let items = vm[list].iter().map(|&item| [Piece::Value(item)]);
            if !printer.enter(value, bracketed(["[", ", ", "]"], items)) {
                printer.text.push_str("[...]");
            }
        } else if let Some(dict) = value.as_dict() {
            let entries = vm[dict]
                .iter()
                .map(|(k, v)| [Piece::Value(k), Piece::Text(": "), Piece::Value(v)]);
            if !printer.enter(value, bracketed(["{", ", ", "}"], entries)) {
                printer.text.push_str("{...}");
            }
        } else {
            let shown = value
                .as_instance()
                .and_then(|_| custom(vm, value))
                .unwrap_or(value);
            _ = write_leaf(vm, &mut printer.text, shown);
        }
        printer.check_size(vm)?;
        next = printer.next_value();
    }
    *text = printer.text;
    Ok(())
}

fn write_leaf(vm: &mut Vm, out: &mut String, value: Value) -> std::fmt::Result {
    if let Some(text) = value.as_str() {
        out.write_str(text)
    } else if let Some(integer) = value.as_small() {
        out.write_str(itoa::Buffer::new().format(integer))
    } else if let Some(float) = value.as_float() {
        write!(out, "{float}")
    } else if let Some(truth) = value.as_bool() {
        write!(out, "{truth}")
    } else if value.is_nil() {
        out.write_str("nil")
    } else if let Some(Big(integer)) = vm.get(value) {
        write!(out, "{integer}n")
    } else if let Some(Bytes(bytes)) = vm.get(value) {
        out.push('(');
        for (index, byte) in bytes.iter().enumerate() {
            write!(out, "{}{byte:02x}", if index == 0 { "" } else { " " })?;
        }
        out.write_char(')')
    } else if let Some(range) = Range::of(vm, value) {
        write!(out, "{}..{}", range.start, range.end)
    } else if let Some(class) = vm.get::<Class>(value) {
        write!(out, "<class {}>", class.name)
    } else if let Some(module) = value.as_symbol().and_then(Module::at) {
        write!(out, "<module {}>", module.name())
    } else if let Some(file) = vm.get::<File>(value) {
        write!(out, "{file}")
    } else if value.class() == ClassId::FUNCTION {
        let outline = callable::outline(vm, value);
        write!(out, "<function {}({})>", outline.name, outline.arity)
    } else {
        write!(out, "<instance of {}>", type_name(vm, value))
    }
}

fn print(vm: &mut Vm, Rest(values): Rest) -> Outcome {
    display(vm, &values, false)
}

/// Writes values out. If any instance among them has `@to_string`, guest code first collects their texts.
fn display(vm: &mut Vm, values: &[Value], is_line: bool) -> Outcome {
    let mut wanted = Vec::new();
    let output = render(vm, values, is_line, &mut |vm, instance| {
        if matches!(
            vm.member(instance.class(), symbol!("@to_string")),
            Member::Method(_)
        ) {
            wanted.push(instance);
        }
        None
    })?;
    if wanted.is_empty() {
        console::print(vm, output);
        return Ok(Value::NIL);
    }
    let [values, wanted] = [values.to_vec(), wanted].map(|items| vm.list(items).value());
    call_helper(
        vm,
        symbol!("_display"),
        &[values, Value::bool(is_line), wanted],
    )
}

fn display_with(vm: &mut Vm, values: Gc<List>, is_line: bool, texts: Gc<Dict>) -> Outcome {
    let wrong = vm[texts].iter().find(|(_, text)| text.as_str().is_none());
    if let Some((_, wrong)) = wrong {
        let given = type_name(vm, wrong);
        return vm.fail(
            TYPE_ERROR,
            format!("@to_string() must return a string, got {given}"),
        );
    }
    let values = vm[values].to_vec();
    let output = render(vm, &values, is_line, &mut |vm, instance| {
        dict::lookup(vm, texts, instance)
    })?;
    console::print(vm, output);
    Ok(Value::NIL)
}

fn render(
    vm: &mut Vm,
    values: &[Value],
    is_line: bool,
    custom: &mut dyn FnMut(&mut Vm, Value) -> Option<Value>,
) -> Outcome<Vec<u8>> {
    let mut output = Vec::new();
    for &value in values {
        if let Some(raw) = Gc::<Bytes>::read(value).filter(|_| !is_line) {
            output.extend_from_slice(&vm[raw].0);
        } else {
            let mut text = String::new();
            append_with(vm, &mut text, value, custom)?;
            output.extend(text.as_bytes());
        }
        vm.check_text(output.len())?;
    }
    output.extend(is_line.then_some(b'\n'));
    Ok(output)
}
