//! `Str` and `Bin`. Both are measured and sliced in bytes, so most methods serve both, and buffers too.

use std::ops::Range;

use memchr::memmem;
use shared_runtime::code::{ClassId, Intrinsic};
use shared_runtime::heap::{Bytes, List, Value};
use shared_runtime::library::codec;
use shared_runtime::library::nested::Piece;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, limits, symbol};

use super::buffer::Buffer;
use super::class_ids::*;
use super::cursor::{Cursor, SPLIT};
use super::error::{expected, index_error, overflow, raise, type_error, value_error};
use super::range::{Slice, boundary};
use super::show::{self, Style};
use super::value::{LEN, integer, options, plain, string};
use super::{STD, spread};

pub static SEARCHES: &[Native] = &documented![
    /// Its length in bytes.
    LEN,
    /// `part` Whether it starts with the part.
    Native::new("starts_with", 2, |vm, args| search(vm, args, <[u8]>::starts_with)),
    /// `part` Whether it ends with the part.
    Native::new("ends_with", 2, |vm, args| search(vm, args, <[u8]>::ends_with)),
    /// `part` Whether the part occurs in it.
    Native::new("contains", 2, |vm, args| {
        search(vm, args, |text, needle| memmem::find(text, needle).is_some())
    })
    .like(Intrinsic::Contains),
    /// `start end?` The bytes from `start` up to, but not including, `end`.
    Native::new("sub", 2, sub).optional(1).like(Intrinsic::Slice),
];

pub static METHODS: &[Native] = &documented![
    /// `part` It, without the part at its start if that is there.
    Native::new("without_prefix", 2, |vm, args| {
        without(vm, args, |text, end| text.starts_with(end).then_some(end.len()..text.len()))
    }),
    /// `part` It, without the part at its end if that is there.
    Native::new("without_suffix", 2, |vm, args| {
        without(vm, args, |text, end| text.strip_suffix(end).map(|rest| 0..rest.len()))
    }),
    /// `delimiter :limit` An iterator of the parts between each delimiter.
    Native::new("split", 2, |vm, args| split(vm, args, false)).keyed(),
    /// `delimiter :limit` Like `split`, last part first.
    Native::new("rsplit", 2, |vm, args| split(vm, args, true)).keyed(),
    /// `items?` The items, or this strand's input, with this between them.
    Native::new("join", 1, join).optional(1),
    /// `characters?` Without white space, or these characters, at either end.
    Native::new("trim", 1, |vm, args| trim(vm, args, "trim")).optional(1),
    /// `characters?` Without white space, or these characters, at the start.
    Native::new("trim_start", 1, |vm, args| trim(vm, args, "trim_start")).optional(1),
    /// `characters?` Without white space, or these characters, at the end.
    Native::new("trim_end", 1, |vm, args| trim(vm, args, "trim_end")).optional(1),
    /// Without one line ending at the end.
    Native::new("chomp", 1, chomp),
];

pub static STR_METHODS: &[Native] = &documented![
    /// In capitals.
    Native::new("upper", 1, |vm, args| string(vm, args[0]).map(|text| vm.string(&text.to_uppercase()))),
    /// In small letters.
    Native::new("lower", 1, |vm, args| string(vm, args[0]).map(|text| vm.string(&text.to_lowercase()))),
    /// `from to` A copy with each occurrence replaced.
    Native::new("replace", 3, replace),
    /// `count` It, that many times.
    Native::new("repeat", 2, repeat),
];

pub static HEX: &[Native] = &documented![
    /// Two hexadecimal digits for each byte.
    Native::new("hex", 1, hex),
];
pub static BIN_METHODS: &[Native] = &documented![
    /// An Array of its bytes, as Ints.
    Native::new("unpack", 1, unpack),
];
pub static STR_CLASS_METHODS: &[Native] = &documented![
    /// `text` A Str from a Str, or from a Bin of UTF-8.
    Native::new("<new>", 2, new_str),
];
pub static BIN_CLASS_METHODS: &[Native] = &documented![
    /// `data` A Bin from a Str or a Bin.
    Native::new("<new>", 2, new_bin),
    /// `bytes` A Bin from Ints from 0 to 255.
    Native::new("pack", 2, pack),
];

pub static FUNCTIONS: &[Native] = &[
    Native::new("_chomp", 1, chomp),
    Native::new("_crimp", 2, crimp),
];

/// The bytes of a string, binary string or buffer.
#[inline]
pub fn bytes<'a>(vm: &'a Vm, value: &'a Value) -> Option<&'a [u8]> {
    (value.as_str().map(str::as_bytes))
        .or_else(|| vm.get::<Bytes>(*value).map(|bytes| &bytes.0[..]))
        .or_else(|| vm.get::<Buffer>(*value).map(Buffer::bytes))
}

/// A value that is known to have bytes.
#[derive(Clone, Copy)]
pub struct Text(pub Value);

impl Text {
    #[inline]
    pub fn of(vm: &mut Vm, value: Value) -> Outcome<Text> {
        let value = plain(vm, value);
        if bytes(vm, &value).is_some() {
            Ok(Text(value))
        } else {
            Err(expected(vm, "a Str or a Bin", value))
        }
    }

    /// Another to use with this one, which must be UTF-8 if this one is.
    #[inline]
    pub fn alike(self, vm: &mut Vm, value: Value) -> Outcome<Text> {
        let other = Text(plain(vm, value));
        match bytes(vm, &other.0) {
            Some(_) if other.is_utf8() || !self.is_utf8() => Ok(other),
            _ => Err(expected(
                vm,
                if self.is_utf8() { "a Str" } else { "a Bin" },
                value,
            )),
        }
    }

    #[inline]
    pub fn is_utf8(self) -> bool {
        matches!(self.0.class(), ClassId::STRING | STR_BUF)
    }

    #[inline]
    pub fn bytes<'a>(&'a self, vm: &'a Vm) -> &'a [u8] {
        bytes(vm, &self.0).unwrap_or_default()
    }

    /// Refuses a place inside a character.
    pub fn check_boundary(self, vm: &mut Vm, at: usize) -> Outcome<()> {
        match self.bytes(vm).get(at) {
            Some(0x80..0xC0) if self.is_utf8() => Err(raise(
                vm,
                RUNTIME_ERROR,
                "invalid UTF-8 substring boundaries",
            )),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn part(self, vm: &mut Vm, within: Range<usize>) -> Outcome {
        match self.0.as_str() {
            Some(text) if within.len() == text.len() => return Ok(self.0),
            Some(text) if let Some(part) = text.get(within.clone()) => return Ok(vm.string(part)),
            _ => {}
        }
        self.check_boundary(vm, within.start)?;
        self.check_boundary(vm, within.end)?;
        let bytes = self.bytes(vm)[within].to_vec();
        make(vm, bytes, self.is_utf8())
    }
}

pub fn make(vm: &mut Vm, bytes: Vec<u8>, utf8: bool) -> Outcome {
    match utf8.then(|| str::from_utf8(&bytes)) {
        None => Ok(vm.bytes(bytes)),
        Some(Ok(text)) => vm.check_text(text.len()).map(|()| vm.string(text)),
        Some(Err(_)) => Err(value_error(vm, "Str: invalid UTF-8")),
    }
}

pub fn index(vm: &mut Vm, text: Text, index: Value) -> Outcome {
    let len = text.bytes(vm).len();
    if text.is_utf8() {
        let within = Slice::contiguous(vm, index, len)?;
        return text.part(vm, within);
    }
    let bytes = Slice::of(vm, index, len)?
        .ok_or_else(|| index_error(vm))?
        .pick(text.bytes(vm));
    Ok(vm.bytes(bytes))
}

#[inline]
fn both(vm: &mut Vm, args: &[Value]) -> Outcome<(Text, Text)> {
    let text = Text::of(vm, args[0])?;
    Ok((text, text.alike(vm, args[1])?))
}

#[inline]
fn search(vm: &mut Vm, args: &[Value], test: fn(&[u8], &[u8]) -> bool) -> Outcome {
    let (text, needle) = both(vm, args)?;
    Ok(test(text.bytes(vm), needle.bytes(vm)).into())
}

fn sub(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = Text::of(vm, args[0])?;
    let len = text.bytes(vm).len();
    match (
        boundary(vm, args[1], len),
        args.get(2).map_or(Some(len), |&end| boundary(vm, end, len)),
    ) {
        (Some(start), Some(end)) if start <= end => text.part(vm, start..end),
        _ => Err(index_error(vm)),
    }
}

fn without(vm: &mut Vm, args: &[Value], kept: fn(&[u8], &[u8]) -> Option<Range<usize>>) -> Outcome {
    let (text, end) = both(vm, args)?;
    kept(text.bytes(vm), end.bytes(vm)).map_or(Ok(text.0), |within| text.part(vm, within))
}

fn split(vm: &mut Vm, args: &[Value], backwards: bool) -> Outcome {
    let (args, [limit]) = options(vm, args, [symbol!("limit")])?;
    let (text, delimiter) = both(vm, &args)?;
    let limit = limit
        .filter(|limit| !limit.is_nil())
        .map(|limit| integer(vm, limit))
        .transpose()?;
    if delimiter.bytes(vm).is_empty() {
        return Err(value_error(vm, "the delimiter must not be empty"));
    }
    let Some(limit) = limit else {
        // A copy, if it is a buffer that could change meanwhile.
        let delimiter = delimiter.part(vm, 0..delimiter.bytes(vm).len())?;
        return Ok(Cursor::split(vm, text.0, delimiter, backwards).value(vm));
    };
    let (haystack, needle) = (text.bytes(vm), delimiter.bytes(vm));
    let (most, from_right) = (
        limit.unsigned_abs().try_into().unwrap_or(usize::MAX),
        backwards != (limit < 0),
    );
    let mut cuts: Vec<usize> = match from_right {
        false => memmem::find_iter(haystack, needle).take(most).collect(),
        true => memmem::rfind_iter(haystack, needle).take(most).collect(),
    };
    if from_right {
        cuts.reverse();
    }
    let (width, mut start, mut parts) = (needle.len(), 0, Vec::with_capacity(cuts.len() + 1));
    for end in cuts.into_iter().chain([haystack.len()]) {
        parts.push(text.part(vm, start..end)?);
        start = end + width;
    }
    if backwards {
        parts.reverse();
    }
    Ok(Cursor::over(vm, parts, SPLIT).value(vm))
}

/// The part that starts `done` bytes in from one end. Moves `done` past it and its delimiter.
pub fn next_part(
    vm: &mut Vm,
    text: Text,
    delimiter: Text,
    done: &mut usize,
    backwards: bool,
) -> Outcome<Option<Value>> {
    let (all, needle) = (text.bytes(vm), delimiter.bytes(vm));
    let Some(left) = all.len().checked_sub(*done) else {
        return Ok(None);
    };
    let find = |rest| {
        if let &[byte] = needle {
            memchr::memchr(byte, rest)
        } else {
            memmem::find(rest, needle)
        }
    };
    let within = match backwards {
        true => memmem::rfind(&all[..left], needle).map_or(0, |at| at + needle.len())..left,
        false => *done..*done + find(&all[*done..]).unwrap_or(left),
    };
    *done += within.len() + needle.len();
    text.part(vm, within).map(Some)
}

fn join(vm: &mut Vm, args: &[Value]) -> Outcome {
    let separator = Text::of(vm, args[0])?;
    let Some(items) = args.get(1).and_then(|items| items.as_list()) else {
        return STD.call(vm, "_join_any", args);
    };
    if !separator.is_utf8() {
        let parts: Vec<Value> = vm[items]
            .iter()
            .flat_map(|&item| [separator.0, item])
            .skip(1)
            .collect();
        return join_bin(vm, &parts);
    }
    let texts: Option<Vec<&str>> = vm[items].iter().map(Value::as_str).collect();
    let glue = separator.0.as_str().unwrap_or_default();
    match texts {
        Some(texts)
            if texts
                .iter()
                .map(|text| text.len() + glue.len())
                .sum::<usize>()
                <= limits::largest_value() =>
        {
            let joined = texts.join(glue);
            Ok(vm.string(&joined))
        }
        _ => {
            let pieces: Vec<Piece> = vm[items]
                .iter()
                .flat_map(|&item| [separator.0, item])
                .skip(1)
                .map(Piece::Value)
                .collect();
            show::then(vm, pieces, Style::Plain, show::finish_string)
        }
    }
}

pub fn join_bin(vm: &mut Vm, parts: &[Value]) -> Outcome {
    let mut joined = Vec::new();
    for &part in parts {
        let part = Text::of(vm, part)?;
        vm.check_text(joined.len() + part.bytes(vm).len())?;
        joined.extend_from_slice(part.bytes(vm));
    }
    Ok(vm.bytes(joined))
}

/// The characters or bytes of a pattern, or `None` if it is an iterable that only a program can walk.
fn pattern(vm: &mut Vm, text: Text, pattern: Value) -> Outcome<Option<Vec<u8>>> {
    let mut parts = Vec::new();
    if bytes(vm, &plain(vm, pattern)).is_some() {
        parts.push(pattern);
    } else if !spread::with_cursor(vm, pattern, |vm, cursor| {
        parts = std::iter::from_fn(|| cursor.item(vm).transpose()).collect::<Outcome<_>>()?;
        Ok(())
    })? {
        return Ok(None);
    }
    let mut all = Vec::new();
    for part in parts
        .into_iter()
        .map(|part| Text(plain(vm, part)))
        .collect::<Vec<_>>()
    {
        if bytes(vm, &part.0).is_none() || part.is_utf8() != text.is_utf8() {
            return Err(type_error(
                vm,
                if text.is_utf8() {
                    "invalid pattern: not a string"
                } else {
                    "invalid pattern: not binary data"
                },
            ));
        }
        vm.check_text(all.len() + part.bytes(vm).len())?;
        all.extend_from_slice(part.bytes(vm));
    }
    Ok(Some(all))
}

fn trim(vm: &mut Vm, args: &[Value], method: &str) -> Outcome {
    let text = Text::of(vm, args[0])?;
    let set = match args
        .get(1)
        .map(|&given| pattern(vm, text, given))
        .transpose()?
    {
        Some(None) => {
            let method = vm.string(method);
            return STD.call(vm, "_trim_any", &[text.0, method, args[1]]);
        }
        set => set.flatten(),
    };
    let all = text.bytes(vm);
    let (leading, kept) = match text.0.as_str() {
        Some(whole) => {
            let set = set.as_deref().map(String::from_utf8_lossy);
            let unwanted = |c: char| {
                set.as_ref()
                    .map_or(c.is_whitespace(), |set| set.contains(c))
            };
            (
                whole.len() - whole.trim_start_matches(unwanted).len(),
                whole.trim_end_matches(unwanted).len(),
            )
        }
        None => {
            let wanted = |byte: &u8| {
                !set.as_ref()
                    .map_or(byte.is_ascii_whitespace(), |set| set.contains(byte))
            };
            (
                all.iter().position(wanted).unwrap_or(all.len()),
                all.iter().rposition(wanted).map_or(0, |last| last + 1),
            )
        }
    };
    let within = match method {
        "trim_start" => leading..all.len(),
        "trim_end" => 0..kept,
        _ => leading.min(kept)..kept,
    };
    text.part(vm, within)
}

fn chomp(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = Text::of(vm, args[0])?;
    let all = text.bytes(vm);
    let kept = all
        .strip_suffix(b"\r\n")
        .or_else(|| all.strip_suffix(b"\n"))
        .unwrap_or(all)
        .len();
    text.part(vm, 0..kept)
}

fn crimp(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (text, terminator) = (Text::of(vm, args[0])?, Text::of(vm, args[1])?);
    vm.check_text(text.bytes(vm).len() + terminator.bytes(vm).len())?;
    let joined = [text.bytes(vm), terminator.bytes(vm)].concat();
    if text.is_utf8() && str::from_utf8(terminator.bytes(vm)).is_err() {
        return Err(type_error(
            vm,
            "this terminator would leave a Str invalid UTF-8",
        ));
    }
    make(vm, joined, text.is_utf8())
}

fn replace(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (text, from, to) = (
        string(vm, args[0])?,
        string(vm, args[1])?,
        string(vm, args[2])?,
    );
    if (text.len() + 1).saturating_mul(to.len() + 1) > limits::largest_value() {
        vm.check_text(
            text.len() + text.matches(&*from).count() * to.len().saturating_sub(from.len()),
        )?;
    }
    Ok(vm.string(&text.replace(&*from, &to)))
}

fn repeat(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = string(vm, args[0])?;
    let count = usize::try_from(integer(vm, args[1])?).map_err(|_| overflow(vm))?;
    vm.check_text(text.len().saturating_mul(count))?;
    Ok(vm.string(&text.repeat(count)))
}

fn hex(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = Text::of(vm, args[0])?;
    let digits = codec::to_hex(text.bytes(vm));
    Ok(vm.string(&digits))
}

fn unpack(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = Text::of(vm, args[0])?;
    vm.check_items(text.bytes(vm).len())?;
    let items = text
        .bytes(vm)
        .iter()
        .map(|&byte| Value::int(byte.into()))
        .collect();
    Ok(vm.list(items).value())
}

pub fn byte(vm: &mut Vm, value: Value) -> Outcome<u8> {
    u8::try_from(integer(vm, value)?).map_err(|_| value_error(vm, "a byte must be from 0 to 255"))
}

fn pack(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(items) = vm.get::<List>(args[1]).map(|items| items.to_vec()) else {
        return STD.call(vm, "_pack_any", &args[1..]);
    };
    let packed = items
        .into_iter()
        .map(|item| byte(vm, item))
        .collect::<Outcome<_>>()?;
    Ok(vm.bytes(packed))
}

fn convert(vm: &mut Vm, value: Value, utf8: bool, refusal: &str) -> Outcome {
    let value = plain(vm, value);
    if value.class()
        == if utf8 {
            ClassId::STRING
        } else {
            ClassId::BYTES
        }
    {
        return Ok(value);
    }
    let copy = bytes(vm, &value)
        .map(<[u8]>::to_vec)
        .ok_or_else(|| type_error(vm, refusal))?;
    make(vm, copy, utf8)
}

fn new_str(vm: &mut Vm, args: &[Value]) -> Outcome {
    convert(vm, args[1], true, "Str: expected Str or Bin")
}

fn new_bin(vm: &mut Vm, args: &[Value]) -> Outcome {
    convert(vm, args[1], false, "Bin: expected Str or Bin")
}

pub fn literal(vm: &mut Vm, args: &[Value]) -> Outcome {
    let bytes = vm
        .as_static::<Vec<u8>>(args[0])
        .cloned()
        .unwrap_or_default();
    Ok(vm.bytes(bytes))
}
