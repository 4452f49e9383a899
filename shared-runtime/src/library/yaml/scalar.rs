//! What the text of a scalar means.

use crate::heap::{Heap, Value};
use crate::library::number::Integers;

const STANDARD_TAG: &str = "tag:yaml.org,2002:";

/// Resolves a scalar by the core schema of YAML 1.2. One that `is_plain` has no quotes and is not a block.
pub fn read(
    heap: &mut Heap,
    text: &str,
    is_plain: bool,
    tag: Option<&str>,
    integers: Integers,
) -> Result<Value, String> {
    let Some(kind) = tag.and_then(|tag| tag.strip_prefix(STANDARD_TAG)) else {
        if !is_plain || tag == Some("!") {
            return Ok(heap.string(text));
        }
        return integer(heap, text, integers).unwrap_or_else(|| {
            let value = null(text).or_else(|| boolean(text)).or_else(|| float(text));
            Ok(value.unwrap_or_else(|| heap.string(text)))
        });
    };
    let value = match kind {
        "null" => null(text),
        "bool" => boolean(text),
        "int" => integer(heap, text, integers).transpose()?,
        "float" => float(text),
        _ => Some(heap.string(text)),
    };
    value.ok_or_else(|| format!("{text:?} is not a valid !!{kind}"))
}

fn null(text: &str) -> Option<Value> {
    matches!(text, "" | "~" | "null" | "Null" | "NULL").then_some(Value::NIL)
}

fn boolean(text: &str) -> Option<Value> {
    match text {
        "true" | "True" | "TRUE" => Some(Value::TRUE),
        "false" | "False" | "FALSE" => Some(Value::FALSE),
        _ => None,
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

/// The radix of an integer that has no sign, and the text after its prefix.
fn split_radix(text: &str) -> (u32, &str) {
    match text.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, text),
    }
}

/// `None` if it is not an integer, and an error if it is one that the language cannot hold.
fn integer(heap: &mut Heap, text: &str, integers: Integers) -> Option<Result<Value, String>> {
    let (radix, digits) = split_radix(unsigned(text));
    let is_integer = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    is_integer.then(|| integers.parse(heap, text.starts_with('-'), digits, radix))
}

fn float(text: &str) -> Option<Value> {
    let number = match unsigned(text) {
        ".inf" | ".Inf" | ".INF" if text.starts_with('-') => f64::NEG_INFINITY,
        ".inf" | ".Inf" | ".INF" => f64::INFINITY,
        ".nan" | ".NaN" | ".NAN" if text.starts_with('.') => f64::NAN,
        // Rust also parses words such as `inf`. Those stay text, as does a commit hash such as `12e4567`.
        _ => text
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())?,
    };
    Some(Value::float(number))
}

/// Whether a reader of YAML 1.1 or 1.2 might take this text, without quotes, for something other than a string.
pub fn resembles_another_type(text: &str) -> bool {
    const WORDS: [&str; 15] = [
        "", "~", "null", "true", "false", "yes", "no", "y", "n", "on", "off", ".inf", ".nan", "<<",
        "=",
    ];
    let magnitude = unsigned(text);
    let is_word = WORDS
        .iter()
        .any(|word| word.eq_ignore_ascii_case(magnitude));
    // YAML 1.1 allows underscores in numbers, and colons for base 60. Dates fit this shape too.
    let is_number = match split_radix(magnitude) {
        (10, digits) => {
            digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
                && digits
                    .chars()
                    .all(|c| c.is_ascii_digit() || "_.:eE+-".contains(c))
        }
        (radix, digits) => digits.chars().all(|c| c.is_digit(radix) || c == '_'),
    };
    let is_timestamp = text.starts_with(|c: char| c.is_ascii_digit())
        && text.get(4..5) == Some("-")
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || "-+:. TtZ".contains(c));
    is_word || is_number || is_timestamp
}
