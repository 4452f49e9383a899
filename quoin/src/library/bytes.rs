//! Bytes, which are immutable.

use std::fmt::Write;

use shared_runtime::documented;
use shared_runtime::heap::{Bytes, Gc, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::errors::{not_understood, out_of_range, raise};
use super::{Arguments, id, numbers, strings};

/// How many bytes `s` shows.
const PREVIEW: usize = 16;

pub static METHODS: &[Native] = &documented![
    /// How many bytes there are.
    Native::new("count", 1, |vm, args| bytes_in(vm, args, 0).map(|bytes| Value::count(vm[bytes].0.len()))),
    /// `index` One byte, as an Integer.
    Native::new("at:", 2, at),
    /// `start end` The bytes from `start` up to, but not including, `end`.
    Native::new("from:to:", 3, slice),
    /// `other` Both, joined.
    Native::new("+:", 2, join),
    /// `key` The exclusive-or of the bytes with a key that repeats.
    Native::new("maskWith:", 2, mask),
    /// Decodes UTF-8, and throws if it is not valid.
    Native::new("asString", 1, as_string),
    /// Decodes UTF-8, replacing what is not valid.
    Native::new("asStringLossy", 1, as_string_lossy),
];
pub static CLASS_METHODS: &[Native] = &documented![
    /// `integers` Bytes from a List of Integers from 0 to 255.
    Native::new("of:", 2, from_list),
];

pub fn bytes_in(vm: &mut Vm, args: &[Value], index: usize) -> Outcome<Gc<Bytes>> {
    args.object(vm, index, "Bytes")
}

pub fn preview(bytes: &[u8]) -> String {
    let mut text = format!("Bytes[{}]", bytes.len());
    bytes
        .iter()
        .take(PREVIEW)
        .for_each(|byte| _ = write!(text, " {byte:02x}"));
    text + if bytes.len() > PREVIEW { " …" } else { "" }
}

/// A String, or a `ParseError`.
pub fn decode(vm: &mut Vm, bytes: &[u8]) -> Outcome {
    match str::from_utf8(bytes) {
        Ok(text) => strings::checked(vm, text),
        Err(fault) => Err(raise(
            vm,
            id::PARSE_ERROR,
            format!("invalid UTF-8 after {} valid bytes", fault.valid_up_to()),
        )),
    }
}

fn from_list(vm: &mut Vm, args: &[Value]) -> Outcome {
    let list = args.list(vm, 1)?;
    let is_integer = |&item: &Value| numbers::as_integer(vm, item).is_some();
    if let Some(stray) = vm[list].iter().copied().find(|item| !is_integer(item)) {
        return Err([stray].expected(vm, 0, "Integer"));
    }
    match vm[list]
        .iter()
        .map(|item| u8::try_from(item.as_small()?).ok())
        .collect()
    {
        Some(bytes) => Ok(vm.bytes(bytes)),
        None => Err(raise(
            vm,
            id::VALUE_ERROR,
            "Bytes.of: takes Integers from 0 to 255",
        )),
    }
}

fn at(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (bytes, index) = (bytes_in(vm, args, 0)?, args.integer(vm, 1)?);
    match usize::try_from(index)
        .ok()
        .and_then(|index| vm[bytes].0.get(index))
    {
        Some(&byte) => Ok(Value::int(byte.into())),
        None => {
            let size = vm[bytes].0.len();
            Err(out_of_range(
                vm,
                index,
                size,
                &format!("Bytes.at:: index {index} out of range (size {size})"),
            ))
        }
    }
}

fn slice(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (bytes, start, end) = (bytes_in(vm, args, 0)?, args.size(vm, 1)?, args.size(vm, 2)?);
    let part = vm[bytes]
        .0
        .get(start..end.min(vm[bytes].0.len()))
        .unwrap_or_default()
        .to_vec();
    Ok(vm.bytes(part))
}

fn join(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (Some(left), Some(right)) = (args[0].cast::<Bytes>(), args[1].cast::<Bytes>()) else {
        return Err(not_understood(vm, args[0], "+:"));
    };
    vm.check_bytes(vm[left].0.len() + vm[right].0.len())?;
    let joined = [&vm[left].0[..], &vm[right].0].concat();
    Ok(vm.bytes(joined))
}

/// Exclusive-or with a key that repeats.
fn mask(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (bytes, key) = (bytes_in(vm, args, 0)?, bytes_in(vm, args, 1)?);
    if vm[key].0.is_empty() {
        return Err(raise(
            vm,
            id::VALUE_ERROR,
            "maskWith: needs a key of at least one byte",
        ));
    }
    let masked = vm[bytes]
        .0
        .iter()
        .zip(vm[key].0.iter().cycle())
        .map(|(byte, key)| byte ^ key)
        .collect();
    Ok(vm.bytes(masked))
}

fn as_string(vm: &mut Vm, args: &[Value]) -> Outcome {
    let bytes = bytes_in(vm, args, 0).map(|bytes| vm[bytes].0.to_vec())?;
    decode(vm, &bytes)
}

fn as_string_lossy(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text =
        bytes_in(vm, args, 0).map(|bytes| String::from_utf8_lossy(&vm[bytes].0).into_owned())?;
    strings::checked(vm, &text)
}
