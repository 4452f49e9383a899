//! The `struct` module: values to and from fixed binary layouts.

use half::f16;
use num_bigint::{BigInt, Sign};
use shared_runtime::documented;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::library::codec;
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ARGUMENT_ERROR, RANGE_ERROR, Raise, VALUE_ERROR};
use crate::library::native::{Answer, Argument, Data, Rest, Text, Whole, function, wrong_type};
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&documented![
        /// `format, ...values` The values as bytes, laid out by a format.
        function!(pack),
        /// `format, data, offset?` A dict of the values that a format finds in the data.
        function!(unpack),
        /// `format` How many bytes a format takes.
        function!(calcsize),
    ]],
    source: include_str!("struct.zu"),
    ..Package::new("struct", "Packs values into bytes, and back.")
};

#[derive(Clone, Copy, PartialEq)]
enum Scalar {
    Signed,
    Unsigned,
    Float,
    Bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Code {
    Scalar {
        kind: Scalar,
        size: usize,
        big_endian: bool,
    },
    Text {
        padding: Option<u8>,
        terminated: bool,
    },
    Hex {
        low_first: bool,
    },
    Skip,
    Back,
    Seek,
}

/// `CODE[COUNT][:NAME]`.
struct Field<'a> {
    code: Code,
    /// `None` for `*`.
    count: Option<usize>,
    name: Option<&'a str>,
}

impl Code {
    fn of(letter: char) -> Option<Code> {
        let (kind, size) = match letter {
            'a' => {
                return Some(Code::Text {
                    padding: None,
                    terminated: false,
                });
            }
            'A' => {
                return Some(Code::Text {
                    padding: Some(b' '),
                    terminated: false,
                });
            }
            'Z' => {
                return Some(Code::Text {
                    padding: None,
                    terminated: true,
                });
            }
            'h' | 'H' => {
                return Some(Code::Hex {
                    low_first: letter == 'h',
                });
            }
            'x' => return Some(Code::Skip),
            'X' => return Some(Code::Back),
            '@' => return Some(Code::Seek),
            '?' => (Scalar::Bool, 1),
            'c' => (Scalar::Signed, 1),
            's' => (Scalar::Signed, 2),
            'i' | 'l' => (Scalar::Signed, 4),
            'q' => (Scalar::Signed, 8),
            'u' => (Scalar::Signed, 16),
            'C' => (Scalar::Unsigned, 1),
            'S' | 'n' | 'v' => (Scalar::Unsigned, 2),
            'I' | 'L' | 'N' | 'V' => (Scalar::Unsigned, 4),
            'Q' | 'J' | 'P' => (Scalar::Unsigned, 8),
            'U' => (Scalar::Unsigned, 16),
            'w' | 'W' => (Scalar::Float, 2),
            'f' | 'g' | 'G' => (Scalar::Float, 4),
            'd' | 'e' | 'E' => (Scalar::Float, 8),
            _ => return None,
        };
        let big = if cfg!(target_endian = "big") {
            "nNJWGEsSilILqQfd"
        } else {
            "nNJWGE"
        };
        Some(Code::Scalar {
            kind,
            size,
            big_endian: big.contains(letter),
        })
    }

    /// Where a field that starts at `at` ends, unless that is before the start of the data.
    fn end(self, at: usize, count: usize) -> Option<usize> {
        match self {
            Code::Scalar { size, .. } => Some(at.saturating_add(count.saturating_mul(size))),
            Code::Text { .. } | Code::Skip => Some(at.saturating_add(count)),
            Code::Hex { .. } => Some(at.saturating_add(count.div_ceil(2))),
            Code::Back => at.checked_sub(count),
            Code::Seek => Some(count),
        }
    }
}

/// Unnamed fields need no `/` between them.
fn parse(format: &str) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    for part in format.split('/') {
        let (mut rest, name) = part
            .split_once(':')
            .map_or((part, None), |(codes, name)| (codes, Some(name)));
        while let Some(letter) = rest.chars().next() {
            let (code, after) = (Code::of(letter)?, &rest[1..]);
            rest = after
                .strip_prefix('*')
                .unwrap_or(after.trim_start_matches(|c: char| c.is_ascii_digit()));
            let count = match &after[..after.len() - rest.len()] {
                "*" => None,
                "" => Some(1),
                digits => Some(digits.parse().ok()?),
            };
            fields.push(Field {
                code,
                count,
                name: name.filter(|_| rest.is_empty()),
            });
        }
    }
    Some(fields)
}

fn fields<'a>(vm: &mut Vm, format: &'a str) -> Outcome<Vec<Field<'a>>> {
    parse(format).ok_or_else(|| vm.raise(VALUE_ERROR, format!("invalid struct format '{format}'")))
}

fn end_of(vm: &mut Vm, code: Code, at: usize, count: usize) -> Outcome<usize> {
    let end = code
        .end(at, count)
        .ok_or_else(|| vm.raise(RANGE_ERROR, "'X' goes back past the start"))?;
    vm.check_bytes(end).map(|()| end)
}

fn calcsize(vm: &mut Vm, format: Text) -> Outcome<usize> {
    fields(vm, &format)?
        .iter()
        .try_fold(0, |at, field| match field.count {
            Some(count) => end_of(vm, field.code, at, count),
            None => vm.fail(VALUE_ERROR, "a format with a '*' has no fixed size"),
        })
}

fn pack(vm: &mut Vm, format: Text, Rest(values): Rest) -> Outcome<Vec<u8>> {
    let (mut out, mut values) = (Vec::new(), values.into_iter().enumerate());
    for Field { code, count, .. } in fields(vm, &format)? {
        let (start, left) = (out.len(), values.len());
        let mut next = |vm: &mut Vm| match values.next() {
            Some((index, value)) => match encode(vm, code, value) {
                Ok(bytes) => Ok(bytes),
                Err(expected) => wrong_type(vm, "pack", index + 2, expected, value),
            },
            None => vm.fail(
                ARGUMENT_ERROR,
                format!("pack() was given too few values for '{}'", &*format),
            ),
        };
        let count = match code {
            Code::Scalar { .. } => {
                (0..count.unwrap_or(left))
                    .try_for_each(|_| next(vm).map(|bytes| out.extend(bytes)))?;
                continue;
            }
            Code::Text { terminated, .. } => {
                let (text, terminator) = (next(vm)?, usize::from(terminated));
                let count = count.unwrap_or(text.len() + terminator);
                out.extend(text.iter().take(count.saturating_sub(terminator)));
                count
            }
            Code::Hex { low_first } => {
                let nibbles = next(vm)?;
                let count = count.unwrap_or(nibbles.len());
                let pairs = nibbles[..count.min(nibbles.len())].chunks(2);
                out.extend(
                    pairs.map(|pair| ordered(pair[0] << 4 | pair.get(1).unwrap_or(&0), low_first)),
                );
                count
            }
            Code::Skip | Code::Back | Code::Seek => count.unwrap_or(0),
        };
        let padding = if let Code::Text { padding, .. } = code {
            padding
        } else {
            None
        };
        out.resize(end_of(vm, code, start, count)?, padding.unwrap_or(0));
    }
    if values.len() > 0 {
        return vm.fail(
            ARGUMENT_ERROR,
            format!("pack() was given too many values for '{}'", &*format),
        );
    }
    Ok(out)
}

fn ordered(byte: u8, low_first: bool) -> u8 {
    if low_first { byte.rotate_left(4) } else { byte }
}

/// One value's bytes, or for hex its nibbles. An error says what was expected.
fn encode(vm: &Vm, code: Code, value: Value) -> Result<Vec<u8>, &'static str> {
    let Code::Scalar {
        kind,
        size,
        big_endian,
    } = code
    else {
        let data = Data::read(value).ok_or(Data::EXPECTED)?;
        let nibble = |&digit: &u8| {
            char::from(digit)
                .to_digit(16)
                .map(|it| it as u8)
                .ok_or("hex digits")
        };
        return match code {
            Code::Hex { .. } => data.bytes(vm).iter().map(nibble).collect(),
            _ => Ok(data.bytes(vm).to_vec()),
        };
    };
    let float = || value.as_number().ok_or(f64::EXPECTED);
    let mut bytes = match (kind, size) {
        (Scalar::Bool, _) => vec![value.as_bool().ok_or(bool::EXPECTED)?.into()],
        (Scalar::Float, 2) => f16::from_f64(float()?).to_le_bytes().to_vec(),
        (Scalar::Float, 4) => (float()? as f32).to_le_bytes().to_vec(),
        (Scalar::Float, _) => float()?.to_le_bytes().to_vec(),
        _ => {
            let Whole(integer) = Whole::of(vm, value).ok_or(i64::EXPECTED)?;
            let mut bytes = integer.to_signed_bytes_le();
            bytes.resize(
                size,
                if integer.sign() == Sign::Minus {
                    0xff
                } else {
                    0
                },
            );
            bytes
        }
    };
    if big_endian {
        bytes.reverse();
    }
    Ok(bytes)
}

fn unpack(vm: &mut Vm, format: Text, data: Data, offset: Option<usize>) -> Outcome<Dict> {
    let (mut found, mut unnamed, mut at, mut read) = (Dict::default(), 0, 0, 0);
    let Some(length) = data.bytes(vm).len().checked_sub(offset.unwrap_or(0)) else {
        return vm.fail(
            RANGE_ERROR,
            "unpack() was given an offset past the end of the data",
        );
    };
    for Field { code, count, name } in fields(vm, &format)? {
        let repeats = count != Some(1) && matches!(code, Code::Scalar { .. });
        let count = count.unwrap_or(match code {
            Code::Scalar { size, .. } => (length - at) / size,
            Code::Hex { .. } => (length - at) * 2,
            _ => length - at,
        });
        let end = end_of(vm, code, at, count)?;
        if end > length {
            return vm.fail(
                RANGE_ERROR,
                format!("unpack() needs {end} bytes, and was given {length}"),
            );
        }
        // `X` and `@` let it read the same bytes again and again.
        read += end.saturating_sub(at);
        vm.check_bytes(read)?;
        let span = std::mem::replace(&mut at, end)..end;
        let bytes = data.bytes(vm)[offset.unwrap_or(0)..]
            .get(span)
            .unwrap_or_default()
            .to_vec();
        for (number, value) in (1..).zip(decode(vm, code, count, &bytes)?) {
            unnamed += usize::from(name.is_none());
            let key = match name {
                Some(name) if repeats => vm.string(&format!("{name}{number}")),
                Some(name) => vm.string(name),
                None => Value::count(unnamed),
            };
            found.set(key, value);
        }
    }
    Ok(found)
}

fn decode(vm: &mut Vm, code: Code, count: usize, bytes: &[u8]) -> Outcome<Vec<Value>> {
    let text = match code {
        Code::Scalar {
            kind,
            size,
            big_endian,
        } => {
            return bytes
                .chunks(size)
                .map(|bytes| scalar(vm, kind, big_endian, bytes))
                .collect();
        }
        Code::Text {
            padding,
            terminated,
        } => {
            let text = String::from_utf8_lossy(bytes);
            let text = text
                .split('\0')
                .next()
                .filter(|_| terminated)
                .unwrap_or(&text);
            text.trim_end_matches(['\0', padding.unwrap_or(0).into()])
                .to_owned()
        }
        Code::Hex { low_first } => {
            let bytes: Vec<u8> = bytes.iter().map(|&byte| ordered(byte, low_first)).collect();
            codec::to_hex(&bytes)[..count].to_owned()
        }
        Code::Skip | Code::Back | Code::Seek => return Ok(Vec::new()),
    };
    Ok(vec![vm.string(&text)])
}

fn scalar(vm: &mut Vm, kind: Scalar, big_endian: bool, bytes: &[u8]) -> Outcome {
    let push = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
    let bits = if big_endian {
        bytes.iter().fold(0, push)
    } else {
        bytes.iter().rfold(0, push)
    };
    let unused = 128 - 8 * bytes.len();
    match (kind, bytes.len()) {
        (Scalar::Bool, _) => (bits != 0).answer(vm),
        (Scalar::Float, 2) => f16::from_bits(bits as u16).to_f64().answer(vm),
        (Scalar::Float, 4) => f64::from(f32::from_bits(bits as u32)).answer(vm),
        (Scalar::Float, _) => f64::from_bits(bits as u64).answer(vm),
        (Scalar::Signed, _) => Whole(BigInt::from((bits << unused) as i128 >> unused)).answer(vm),
        (Scalar::Unsigned, _) => Whole(bits.into()).answer(vm),
    }
}
