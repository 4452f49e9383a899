//! The methods of strings. Those that take a pattern are in `pattern`, and a callback in `string.zu`.

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use shared_runtime::code::Intrinsic;
use shared_runtime::documented;
use shared_runtime::heap::Value;
use shared_runtime::library::text::{self, byte_offset, char_count, char_index};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{ERROR, Raise};
use super::native::{Text, method, position, wrong_type};
use super::{bigint, show};
use crate::syntax::fraction_and_exponent;

/// A method that needs only the strings.
macro_rules! pure {
    ($name:literal, |$($text:ident),+| $body:expr) => { method!($name, |_: &mut Vm, $($text: Text),+| $body) };
}

pub static METHODS: [Native; 34] = documented![
    /// How many characters it has.
    method!("length", char_count),
    /// Whether it has none.
    pure!("is_empty", |text| text.is_empty()),
    /// The string itself.
    pure!("to_string", |text| text),
    /// Its UTF-8 bytes.
    pure!("to_bytes", |text| text.as_bytes().to_vec()),
    /// In capitals.
    pure!("upper", |text| text.to_uppercase()),
    /// In small letters.
    pure!("lower", |text| text.to_lowercase()),
    /// With a capital first letter.
    pure!("capitalize", |text| text::capitalize(&text)),
    /// With a capital at the start of each word.
    pure!("title", |text| text::title_case(&text)),
    /// In the form for comparing without regard to case.
    pure!("case_fold", |text| caseless::default_case_fold_str(&text)),
    /// A character for each of its UTF-8 bytes.
    pure!("ascii", |text| text.bytes().map(char::from).collect::<String>()),
    /// Whether it is one or more letters.
    pure!("is_alpha", |text| consists_of(&text, char::is_alphabetic)),
    /// Whether it is one or more letters or digits.
    pure!("is_alnum", |text| consists_of(&text, char::is_alphanumeric)),
    /// Whether it is one or more digits.
    pure!("is_number", |text| consists_of(&text, |c| c.is_ascii_digit())),
    /// Whether it is one or more characters of white space.
    pure!("is_space", |text| consists_of(&text, char::is_whitespace)),
    /// Whether it has small letters and no capitals.
    pure!("is_lower", |text| text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)),
    /// Whether it has capitals and no small letters.
    pure!("is_upper", |text| text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)),
    /// `part` Whether the part occurs in it.
    pure!("contains", |text, part| text.contains(&*part)).like(Intrinsic::Contains),
    /// `part` Whether it starts with the part.
    pure!("starts_with", |text, part| text.starts_with(&*part)),
    /// `part` Whether it ends with the part.
    pure!("ends_with", |text, part| text.ends_with(&*part)),
    /// `part` How many times the part occurs.
    pure!("count", |text, part| if part.is_empty() { 0 } else { text.matches(&*part).count() }),
    /// `other` -1, 0 or 1, as it sorts against the other.
    pure!("compare", |text, other| str::cmp(&text, &other) as i64),
    /// A list of its characters.
    method!("to_list", |vm: &mut Vm, text: Text| text::list(vm, text::characters(&text))),
    /// A list of its lines, without their endings.
    method!("lines", |vm: &mut Vm, text: Text| text::list(vm, text::unmarked(&text).lines())),
    /// The code point of its one character.
    method!(ord).like(Intrinsic::CodePoint),
    /// `chars?` Without white space, or these characters, at either end.
    method!(trim),
    /// `chars?` Without white space, or these characters, at the start.
    method!(ltrim),
    /// `chars?` Without white space, or these characters, at the end.
    method!(rtrim),
    /// `width, fill?` Filled out on the left to a width.
    method!(lpad),
    /// `width, fill?` Filled out on the right to a width.
    method!(rpad),
    /// `items` The items' texts, with this string between them.
    method!(join),
    /// `part, start?` Where the part first occurs, or -1.
    method!(index_of),
    /// `part, end?` Where the part last occurs, or -1.
    method!(last_index_of),
    /// `base?` The first number in it, or 0.
    method!(to_number),
    /// `base?` The first whole number in it, as a bigint.
    method!(to_bigint),
];

fn consists_of(text: &str, test: impl Fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(test)
}

fn ord(vm: &mut Vm, text: Text) -> Outcome<i64> {
    match text.parse::<char>() {
        Ok(only) => Ok(u32::from(only).into()),
        Err(_) => vm.fail(
            ERROR,
            format!("ord() must be called on a single character, got {}", &*text),
        ),
    }
}

fn trimmed(chars: Option<Text>) -> impl Fn(char) -> bool {
    move |c| chars.as_deref().unwrap_or(" \t\n\x0b\x0c\r").contains(c)
}

fn part_of(vm: &mut Vm, text: Text, part: &str) -> Value {
    if part.len() == text.len() {
        text.value()
    } else {
        vm.string(part)
    }
}

fn trim(vm: &mut Vm, text: Text, chars: Option<Text>) -> Value {
    part_of(vm, text, text.trim_matches(trimmed(chars)))
}

fn ltrim(vm: &mut Vm, text: Text, chars: Option<Text>) -> Value {
    part_of(vm, text, text.trim_start_matches(trimmed(chars)))
}

fn rtrim(vm: &mut Vm, text: Text, chars: Option<Text>) -> Value {
    part_of(vm, text, text.trim_end_matches(trimmed(chars)))
}

fn padding(vm: &mut Vm, text: Text, width: f64, fill: Option<Text>) -> Outcome<String> {
    let missing = (width as usize).saturating_sub(char_count(vm, text));
    text::padding(vm, fill.as_deref().unwrap_or(" "), missing)
}

fn lpad(vm: &mut Vm, text: Text, width: f64, fill: Option<Text>) -> Outcome<String> {
    Ok(padding(vm, text, width, fill)? + &text)
}

fn rpad(vm: &mut Vm, text: Text, width: f64, fill: Option<Text>) -> Outcome<String> {
    Ok([&*text, &padding(vm, text, width, fill)?].concat())
}

fn join(vm: &mut Vm, separator: Text, items: Value) -> Outcome<String> {
    let items: Vec<Value> = match (items.as_list(), items.as_dict(), items.as_str()) {
        (Some(list), ..) => vm[list].to_vec(),
        (_, Some(dict), _) => vm[dict].iter().map(|(_, value)| value).collect(),
        (.., Some(text)) => text.chars().map(|c| text::from_char(vm, c)).collect(),
        _ => return wrong_type(vm, "join", 1, "a list, a dict or a string", items),
    };
    let known = items
        .iter()
        .map(|item| item.as_str().map_or(0, str::len) + separator.len())
        .sum();
    vm.check_text(known)?;
    let mut joined = String::with_capacity(known);
    for (index, item) in items.into_iter().enumerate() {
        joined.push_str(if index == 0 { "" } else { &separator });
        match item.as_str() {
            Some(text) => joined.push_str(text),
            None => show::append(vm, &mut joined, item)?,
        }
    }
    Ok(joined)
}

fn index_of(vm: &mut Vm, text: Text, part: Text, start: Option<i64>) -> i64 {
    let start = byte_offset(vm, text, start.unwrap_or(0).max(0) as usize);
    let found = text[start..].find(&*part).filter(|_| !part.is_empty());
    position(found.map(|offset| char_index(vm, text, start + offset)))
}

/// `end` bounds where a match may start.
fn last_index_of(vm: &mut Vm, text: Text, part: Text, end: Option<i64>) -> i64 {
    let Ok(last_start) = usize::try_from(end.unwrap_or(i64::MAX)) else {
        return -1;
    };
    let reach = text.floor_char_boundary(byte_offset(vm, text, last_start) + part.len());
    let found = text[..reach].rfind(&*part).filter(|_| !part.is_empty());
    position(found.map(|offset| char_index(vm, text, offset)))
}

/// The first run of digits with any minus sign before it, and the text from that sign on.
fn first_integer(text: &str, radix: u32) -> Option<(&str, &str)> {
    let first_digit = text.find(|c: char| c.is_digit(radix))?;
    let end = text[first_digit..]
        .find(|c: char| !c.is_digit(radix))
        .map_or(text.len(), |at| first_digit + at);
    let start = first_digit - usize::from(text[..first_digit].ends_with('-'));
    Some((&text[start..end], &text[start..]))
}

/// The text from the sign or the point on, if its first number starts like `.5`. After a letter or another point, as in
/// `No.5`, a point is punctuation.
fn leading_fraction(text: &str) -> Option<&str> {
    let first_digit = text.find(|c: char| c.is_ascii_digit())?;
    let before = text[..first_digit].strip_suffix('.')?;
    if before.ends_with(|c: char| c.is_alphabetic() || c == '.') {
        return None;
    }
    Some(&text[before.strip_suffix('-').unwrap_or(before).len()..])
}

fn to_bigint(vm: &mut Vm, text: Text, base: Option<i64>) -> Outcome<BigInt> {
    let radix = bigint::radix(vm, base)?;
    if radix == 10 && leading_fraction(&text).is_some() {
        return Ok(BigInt::ZERO);
    }
    let found = first_integer(&text, radix)
        .and_then(|(digits, _)| BigInt::parse_bytes(digits.as_bytes(), radix));
    Ok(found.unwrap_or_default())
}

fn to_number(vm: &mut Vm, text: Text, base: Option<i64>) -> Outcome<f64> {
    if base.is_some_and(|base| base != 10) {
        return Ok(to_bigint(vm, text, base)?.to_f64().unwrap_or(0.0));
    }
    let fraction =
        leading_fraction(&text).map(|rest| (if rest.starts_with('-') { "-" } else { "" }, rest));
    let Some((whole, rest)) = fraction.or_else(|| first_integer(&text, 10)) else {
        return Ok(0.0);
    };
    let end = whole.len() + fraction_and_exponent(&rest[whole.len()..], |c| c.is_ascii_digit());
    Ok(rest[..end].parse().unwrap_or(0.0))
}
