//! `s`: values as text for people.

use std::fmt::Write;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, List, Value};
use shared_runtime::library::nested::{Piece, Printer, bracketed};
use shared_runtime::symbol;
use shared_runtime::vm::{Outcome, Root, Scope, Vm};

use super::{id, methods, numbers, pretty, strings};

/// Writes a value whose text no program can change. False for any other.
#[inline]
pub fn write_plain(vm: &Vm, value: Value, text: &mut String) -> bool {
    if let Some(string) = value.as_str() {
        text.push_str(string);
    } else if let Some(integer) = numbers::as_integer(vm, value) {
        text.push_str(itoa::Buffer::new().format(integer));
    } else if let Some(double) = value.as_float() {
        _ = write!(text, "{double}");
    } else if let Some(boolean) = value.as_bool() {
        _ = write!(text, "{boolean}");
    } else if let Some(symbol) = value.as_symbol() {
        text.push_str(symbol.name());
    } else {
        return value.is_nil();
    }
    true
}

/// Text for any value, without running guest code.
pub fn text_of(vm: &mut Vm, value: Value) -> String {
    let mut text = String::new();
    if write_plain(vm, value, &mut text) {
        text
    } else {
        pretty::text(vm, value, pretty::WIDTH).unwrap_or("…".to_owned())
    }
}

/// `s` for numbers and symbols.
pub fn plain(vm: &mut Vm, args: &[Value]) -> Outcome {
    if let Some(integer) = args[0].as_small() {
        return Ok(vm.string(itoa::Buffer::new().format(integer)));
    }
    let text = text_of(vm, args[0]);
    Ok(vm.string(&text))
}

/// Writes up to the next value that must be sent `s`.
fn advance(vm: &mut Vm, printer: &mut Printer) -> Outcome<Option<Value>> {
    while let Some(value) = printer.next_value() {
        printer.check_size(vm)?;
        if write_plain(vm, value, &mut printer.text) {
            continue;
        }
        if methods::replaces_built_in(vm, value.class(), symbol!("s")) {
            return Ok(Some(value));
        }
        let is_set = value.cast::<Dict>().is_some() && vm.inherits(value.class(), id::SET);
        let (marks, items): (_, Vec<Value>) = match (vm.get::<List>(value), vm.get::<Dict>(value)) {
            (Some(list), _) => (["#(", " ", ")"], list.to_vec()),
            (_, Some(set)) if is_set => {
                (["#<", " ", ">"], set.iter().map(|(key, _)| key).collect())
            }
            _ => return Ok(Some(value)),
        };
        if !printer.enter(
            value,
            bracketed(marks, items.into_iter().map(|item| [Piece::Value(item)])),
        ) {
            printer.text.extend([marks[0], "…", marks[2]]);
        }
    }
    Ok(None)
}

/// `s` for Lists and Sets.
pub fn collection(scope: &mut Scope) -> Outcome<Root> {
    let receiver = scope.arg(0);
    let root = scope.with(|vm| {
        let mut printer = Printer::default();
        printer.push([Piece::Value(vm.at(receiver))]);
        let printer = vm.alloc(ClassId::INTERNAL, printer);
        vm.root(printer)
    });
    let held = |vm: &Vm| vm.at(root).cast::<Printer>().expect("it was rooted above");
    let step = |vm: &mut Vm| {
        let held = held(vm);
        let mut printer = std::mem::take(&mut *vm.edit(held));
        let next = advance(vm, &mut printer);
        *vm.edit(held) = printer;
        next?.map_or(Ok(Value::ABSENT), |value| {
            vm.tail_send(symbol!("s"), &[value])
        })
    };
    let append = |vm: &mut Vm, answer: Value| {
        let (held, text) = (held(vm), answer.present().map(|answer| text_of(vm, answer)));
        Ok(text
            .map(|text| vm.edit(held).text.push_str(&text))
            .is_some())
    };
    while scope.step_then(step, append)? {}
    scope.step(|vm| {
        let held = held(vm);
        let text = std::mem::take(&mut vm.edit(held).text);
        strings::checked(vm, &text)
    })
}
