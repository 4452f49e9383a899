//! Strings, which are immutable and indexed by character, and symbols.

use shared_runtime::code::{Intrinsic, Symbol};
use shared_runtime::heap::{Dict, Gc, Str, Value};
use shared_runtime::library::text;
use shared_runtime::vm::{Fault, Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use super::errors::{not_understood, raise};
use super::printing::{self, write_plain};
use super::{Arguments, id, regexes};

pub static METHODS: &[Native] = &documented![
    Native::new("s", 1, |_, args| Ok(args[0])),
    /// How many characters it has.
    Native::new("length", 1, |vm, args| {
        string(vm, args).map(|string| Value::count(text::char_count(vm, string)))
    })
    .like(Intrinsic::Length),
    /// `other` Whether it sorts first, by code point.
    Native::new("<:", 2, |vm, args| test(vm, args, |left, right| left < right)),
    /// `part` Whether the part occurs in it.
    Native::new("contains?:", 2, |vm, args| test(vm, args, |text, part| text.contains(part)))
        .like(Intrinsic::Contains),
    /// `part` Whether it starts with the part.
    Native::new("starts?:", 2, |vm, args| test(vm, args, |text, part| text.starts_with(part))),
    /// `part` Whether it ends with the part.
    Native::new("ends?:", 2, |vm, args| test(vm, args, |text, part| text.ends_with(part))),
    /// In capitals.
    Native::new("upper", 1, |vm, args| map(vm, args, str::to_uppercase)),
    /// In small letters.
    Native::new("lower", 1, |vm, args| map(vm, args, str::to_lowercase)),
    /// With each `[` doubled, so that it is not taken for markup.
    Native::new("ansiEscaped", 1, |vm, args| map(vm, args, |text| text.replace('[', "[["))),
    /// `part` Where the part first occurs, in characters, or nil.
    Native::new("index:", 2, index),
    /// `start end` The characters from `start` up to, but not including, `end`.
    Native::new("sliceFrom:to:", 3, slice).like(Intrinsic::Slice),
    /// `separator` A List of the parts between each String or Regex separator.
    Native::new("split:", 2, split),
    /// `separator` Like `split:`, for a String only.
    Native::new("splitString:", 2, |vm, args| args.text(vm, 1).and_then(|_| split(vm, args))),
    /// `pattern replacement` A copy with each occurrence of a String or Regex replaced.
    Native::new("replace:with:", 3, replace),
    /// The Integer that it spells, or a ValueError.
    Native::new("to_integer", 1, to_integer),
    /// Its UTF-8 bytes.
    Native::new("asBytes", 1, |vm, args| args.text(vm, 0).map(|text| vm.bytes(text.into()))),
];
pub static SYMBOL_METHODS: &[Native] = &[Native::new("s", 1, printing::plain)];
pub static PRIMITIVES: &[Native] = &[
    Native::new("format:with:named:", 3, format),
    Native::new("join:with:", 2, join),
    Native::new("spaces:", 1, spaces),
    Native::new("oneLine:", 1, |vm, args| map(vm, args, text::one_line)),
    Native::new("symbolNamed:", 1, |vm, args| {
        args.text(vm, 0)
            .map(|name| Value::symbol(Symbol::new(name)))
    }),
];

fn string(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Str>> {
    args[0]
        .as_string()
        .ok_or_else(|| args.expected(vm, 0, "String"))
}

/// A new String, unless it would be too long.
pub fn checked(vm: &mut Vm, text: &str) -> Outcome {
    vm.check_text(text.len())?;
    Ok(vm.string(text))
}

fn test(vm: &mut Vm, args: &[Value], holds: fn(&str, &str) -> bool) -> Outcome {
    Ok(holds(args.text(vm, 0)?, args.text(vm, 1)?).into())
}

fn map(vm: &mut Vm, args: &[Value], change: fn(&str) -> String) -> Outcome {
    let changed = change(args.text(vm, 0)?);
    checked(vm, &changed)
}

/// `left + right`, where rendering `right` runs no guest code.
#[inline]
pub fn append(vm: &mut Vm, left: Value, right: Value) -> Option<Outcome> {
    let (left, mut rendered) = (left.as_string()?, String::new());
    let right = right
        .as_str()
        .or_else(|| write_plain(vm, right, &mut rendered).then_some(&rendered))?;
    Some(
        vm.concat(left, right)
            .ok_or_else(|| vm.fault(Fault::TooLarge)),
    )
}

/// Joins the renderings of any values.
pub fn concatenate(vm: &mut Vm, parts: &[Value]) -> Outcome {
    let args = [vm.list(parts.to_vec()).value(), vm.string("")];
    vm.tail_send(symbol!("join:"), &args)
}

/// Gives nil if an element needs its `s` method run.
fn join(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (list, separator) = (args.list(vm, 0)?, args.text(vm, 1)?);
    let lengths = vm[list]
        .iter()
        .map(|part| part.as_str().map_or(0, str::len) + separator.len());
    let length = lengths.fold(0, usize::saturating_add);
    vm.check_text(length)?;
    let mut joined = String::with_capacity(length);
    for (index, &part) in vm[list].iter().enumerate() {
        joined.push_str(if index == 0 { "" } else { separator });
        if !write_plain(vm, part, &mut joined) {
            return Ok(Value::NIL);
        }
    }
    checked(vm, &joined)
}

fn spaces(vm: &mut Vm, args: &[Value]) -> Outcome {
    let count = args.size(vm, 0)?;
    text::repeat(vm, " ", count).map(|spaces| vm.string(&spaces))
}

fn index(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (string, found) = (string(vm, args)?, args.text(vm, 0)?.find(args.text(vm, 1)?));
    Ok(found.map_or(Value::NIL, |offset| {
        Value::count(text::char_index(vm, string, offset))
    }))
}

fn slice(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (string, start, end) = (string(vm, args)?, args.size(vm, 1)?, args.size(vm, 2)?);
    Ok(text::slice(vm, string, start..end.max(start)))
}

fn split(vm: &mut Vm, args: &[Value]) -> Outcome {
    let whole = args.text(vm, 0)?;
    match args[1].as_str() {
        Some(separator) if let &[byte] = separator.as_bytes() => {
            Ok(text::list(vm, whole.split(byte as char)))
        }
        Some(separator) => Ok(text::list(vm, whole.split(separator))),
        None if args[1].class() == id::REGEX => regexes::split(vm, &[args[1], args[0]]),
        None => Err(not_understood(vm, args[0], "split:")),
    }
}

fn replace(vm: &mut Vm, args: &[Value]) -> Outcome {
    match (args.text(vm, 0)?, args[1].as_str(), args[2].as_str()) {
        (whole, Some(pattern), Some(replacement)) => {
            if replacement.len() > pattern.len() {
                let growth = whole
                    .matches(pattern)
                    .count()
                    .saturating_mul(replacement.len() - pattern.len());
                vm.check_text(growth.saturating_add(whole.len()))?;
            }
            Ok(vm.string(&whole.replace(pattern, replacement)))
        }
        (whole, None, Some(replacement)) if args[1].class() == id::REGEX => {
            regexes::replace(vm, args[1], whole, replacement)
        }
        _ => Err(not_understood(vm, args[0], "replace:with:")),
    }
}

fn to_integer(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = args.text(vm, 0)?;
    match text.parse::<i64>() {
        Ok(integer) => Ok(vm.integer(integer)),
        Err(fault) => Err(raise(
            vm,
            id::VALUE_ERROR,
            format!("'{text}' is not an Integer: {fault}"),
        )),
    }
}

/// Fills `%`, `%1` and `%a` from a List and a Map of values that are rendered already.
fn format(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (mut rest, values, named) = (
        args.text(vm, 0)?,
        args.list(vm, 1)?,
        args.object::<Dict>(vm, 2, "Map")?,
    );
    let (mut text, mut next) = (String::new(), 0);
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let letter = after
            .chars()
            .next()
            .filter(|letter| letter.is_alphabetic() && !vm[named].is_empty());
        let (key, remaining) = after.split_at(letter.map_or(digits, char::len_utf8));
        let value = if letter.is_some() {
            vm[named].get_str(key)
        } else if digits > 0 {
            key.parse::<usize>()
                .ok()
                .and_then(|place| vm[values].get(place.checked_sub(1)?).copied())
        } else {
            next += 1;
            vm[values].get(next - 1).copied()
        };
        match value {
            Some(value) => text.push_str(&printing::text_of(vm, value)),
            None if letter.is_some() || after.is_empty() => text.extend(["%", key]),
            None => {}
        }
        vm.check_text(text.len())?;
        rest = remaining;
    }
    checked(vm, &(text + rest))
}
