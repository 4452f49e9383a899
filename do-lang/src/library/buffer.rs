//! `StrBuf` and `BinBuf`.

use std::ops::Range;

use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::heap::{Gc, Object, Trace, Tracer, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::STD;
use super::class_ids::{BIN_BUF, STR_BUF};
use super::error::{index_error, type_error};
use super::range::{Slice, boundary, position};
use super::text::{self, Text};
use super::value::{cast, count, plain};

#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    /// How many bytes at the front have been drained. They are dropped once they are the greater part.
    drained: usize,
}

impl Trace for Buffer {
    fn trace(&self, _: &mut Tracer) {}
}

impl Object for Buffer {
    fn footprint(&self) -> usize {
        self.bytes.capacity()
    }
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.drained..]
    }

    fn replace(&mut self, within: Range<usize>, bytes: &[u8]) {
        self.bytes.splice(
            self.drained + within.start..self.drained + within.end,
            bytes.iter().copied(),
        );
    }
}

pub static METHODS: &[Native] = &documented![
    /// `value` Adds the value's text at the end.
    Native::new("append", 2, append),
    Native::new("(put)", 2, append),
    /// `text` Adds a string or binary string at the end.
    Native::new("extend", 2, extend),
    /// `offset text` Adds at an offset.
    Native::new("insert", 3, insert),
    /// `range` Removes a part, and gives it.
    Native::new("remove", 2, remove),
    /// `length` Keeps only this many bytes.
    Native::new("truncate", 2, truncate),
    /// Empties it.
    Native::new("clear", 1, |vm, args| truncate(vm, &[args[0], Value::int(0)])),
    /// Empties it, and gives what it held as a Str or a Bin.
    Native::new("freeze", 1, freeze),
    /// `size?` An iterator that removes chunks of about this size from the front.
    Native::new("drain", 1, |vm, args| STD.call(vm, "_drain", args)).optional(1),
    Native::new("<take>", 2, take),
];

pub static BIN_METHODS: &[Native] = &documented![
    /// `...bytes` Adds numbers from 0 to 255 at the end.
    Native::new("push", 1, push).variadic(),
];
pub static STR_CONSTRUCTOR: &[Native] = &documented![
    /// `text?` A buffer that starts with the text, or empty.
    Native::new("<new>", 1, |vm, args| new(vm, STR_BUF, args)).optional(1),
];
pub static BIN_CONSTRUCTOR: &[Native] = &documented![
    /// `bytes?` A buffer that starts with the bytes, or empty.
    Native::new("<new>", 1, |vm, args| new(vm, BIN_BUF, args)).optional(1),
];

fn new(vm: &mut Vm, class: ClassId, args: &[Value]) -> Outcome {
    let buffer = vm.alloc(class, Buffer::default()).value();
    args.get(1).map_or(Ok(buffer), |&initial| {
        extend(vm, &[buffer, initial]).and(Ok(buffer))
    })
}

fn open(vm: &mut Vm, value: Value) -> Outcome<(Gc<Buffer>, Text, usize)> {
    let buffer = cast::<Buffer>(vm, value, "a StrBuf or a BinBuf")?;
    Ok((buffer, Text(buffer.value()), vm[buffer].bytes().len()))
}

/// The bytes of a value that this buffer can take as they are.
fn acceptable(vm: &Vm, buffer: Text, value: Value) -> Option<Vec<u8>> {
    let value = plain(vm, value);
    text::bytes(vm, &value)
        .filter(|_| !buffer.is_utf8() || Text(value).is_utf8())
        .map(<[u8]>::to_vec)
}

fn replace(
    vm: &mut Vm,
    buffer: Gc<Buffer>,
    within: Range<usize>,
    value: Value,
    method: &str,
) -> Outcome {
    let text = Text(buffer.value());
    let bytes = acceptable(vm, text, value).ok_or_else(|| match text.is_utf8() {
        true => type_error(vm, format!("StrBuf.{method}: expected Str")),
        false => type_error(vm, "not binary data: unknown"),
    })?;
    text.check_boundary(vm, within.start)?;
    text.check_boundary(vm, within.end)?;
    vm.check_text(vm[buffer].bytes().len() - within.len() + bytes.len())?;
    vm.edit(buffer).replace(within, &bytes);
    Ok(Value::NIL)
}

fn append(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, text, len) = open(vm, args[0])?;
    let Some(bytes) = acceptable(vm, text, args[1]) else {
        return STD.call(vm, "_append_as_str", args);
    };
    vm.check_text(len + bytes.len())?;
    vm.edit(buffer).bytes.extend(bytes);
    Ok(Value::NIL)
}

fn extend(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, _, len) = open(vm, args[0])?;
    replace(vm, buffer, len..len, args[1], "extend")
}

fn push(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, text, len) = open(vm, args[0])?;
    let bytes = args[1..]
        .iter()
        .map(|&byte| text::byte(vm, byte))
        .collect::<Outcome<_>>()?;
    let bytes = vm.bytes(bytes);
    replace(
        vm,
        buffer,
        len..len,
        bytes,
        if text.is_utf8() { "push" } else { "" },
    )
}

/// In a `BinBuf`, an integer stands for one byte.
fn byte_or_text(vm: &mut Vm, buffer: Text, value: Value) -> Outcome {
    if buffer.is_utf8() || plain(vm, value).class() != ClassId::INT {
        return Ok(value);
    }
    text::byte(vm, value).map(|byte| vm.bytes(vec![byte]))
}

fn insert(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, text, len) = open(vm, args[0])?;
    let at = boundary(vm, args[1], len).ok_or_else(|| index_error(vm))?;
    let value = byte_or_text(vm, text, args[2])?;
    replace(vm, buffer, at..at, value, "insert")
}

/// The bytes that a range, or in a `BinBuf` an integer, picks out.
fn picked(vm: &mut Vm, buffer: Text, index: Value, len: usize) -> Outcome<Range<usize>> {
    match position(vm, index, len).filter(|_| !buffer.is_utf8()) {
        Some(at) => Ok(at..at + 1),
        None => Slice::contiguous(vm, index, len),
    }
}

pub fn index(vm: &mut Vm, value: Value, index: Value) -> Outcome {
    let (_, text, len) = open(vm, value)?;
    match position(vm, index, len).filter(|_| !text.is_utf8()) {
        Some(at) => Ok(Value::int(text.bytes(vm)[at].into())),
        None => text::index(vm, text, index),
    }
}

pub fn assign(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, text, len) = open(vm, args[0])?;
    let (within, value) = (
        picked(vm, text, args[1], len)?,
        byte_or_text(vm, text, args[2])?,
    );
    replace(vm, buffer, within, value, "(assign)")
}

fn remove(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, text, len) = open(vm, args[0])?;
    if text.is_utf8() && Slice::of(vm, args[1], len)?.is_none() {
        return Err(type_error(vm, "StrBuf.remove: expected a range"));
    }
    let (within, removed) = (
        picked(vm, text, args[1], len)?,
        index(vm, args[0], args[1])?,
    );
    vm.edit(buffer).replace(within, &[]);
    Ok(removed)
}

fn truncate(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, text, len) = open(vm, args[0])?;
    let kept = count(vm, args[1], "the length", 0)?.min(len);
    text.check_boundary(vm, kept)?;
    vm.edit(buffer).replace(kept..len, &[]);
    Ok(Value::NIL)
}

fn freeze(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, text, _) = open(vm, args[0])?;
    let Buffer { mut bytes, drained } = std::mem::take(&mut *vm.edit(buffer));
    bytes.drain(..drained);
    text::make(vm, bytes, text.is_utf8())
}

/// Removes about this many bytes from the front: whole characters, and at least one.
fn take(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (buffer, text, len) = open(vm, args[0])?;
    let wanted = count(vm, args[1], "chunk size", 1)?.min(len);
    let is_boundary =
        |&at: &usize| !text.is_utf8() || !matches!(text.bytes(vm).get(at), Some(0x80..0xC0));
    let Some(end) = (1..=wanted).rev().chain(wanted + 1..=len).find(is_boundary) else {
        return Ok(Value::ABSENT);
    };
    let chunk = text.part(vm, 0..end)?;
    let Buffer { bytes, drained } = &mut *vm.edit(buffer);
    *drained += end;
    if *drained * 2 > bytes.len() {
        bytes.drain(..std::mem::take(drained));
    }
    Ok(chunk)
}
