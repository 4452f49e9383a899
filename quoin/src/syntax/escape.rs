//! What is inside a string's quotes: escapes, and the `%{…}` parts of a template.

use std::ops::Range;

/// Replaces the escapes in `raw`, or gives the place and fault of a bad one.
pub fn unescape(raw: &str) -> Result<String, (Range<usize>, &'static str)> {
    let mut text = String::with_capacity(raw.len());
    let mut done = 0;
    while let Some(found) = raw[done..].find('\\') {
        let at = done + found;
        text.push_str(&raw[done..at]);
        let (character, length) = match raw.as_bytes().get(at + 1) {
            Some(b't') => ('\t', 2),
            Some(b'n') => ('\n', 2),
            Some(b'r') => ('\r', 2),
            Some(&same @ (b'"' | b'\'' | b'\\')) => (same as char, 2),
            Some(b'u' | b'x') => (
                code_point(&raw[at + 2..]).map_err(|fault| (at..at + 2, fault))?,
                6,
            ),
            _ => {
                return Err((
                    at..at + 2,
                    r#"unknown escape; there are \t \n \r \" \' \\ and \uXXXX"#,
                ));
            }
        };
        text.push(character);
        done = at + length;
    }
    text.push_str(&raw[done..]);
    Ok(text)
}

fn code_point(text: &str) -> Result<char, &'static str> {
    let digits = text
        .get(..4)
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let code = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
    char::from_u32(code.ok_or("this escape needs four hexadecimal digits")?)
        .ok_or("this escape is a surrogate, not a character")
}

/// A range of a template: plain text, or the code between `%{` and `}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(Range<usize>),
    Code(Range<usize>),
}

/// Splits a template. Braces nest by counting alone, and a `%{` that never closes is text.
pub fn split_template(template: &str) -> Vec<Piece> {
    let bytes = template.as_bytes();
    let mut open = Vec::new();
    let mut groups: Vec<Range<usize>> = Vec::new();
    for (at, &byte) in bytes.iter().enumerate() {
        if byte == b'{' {
            open.push(at);
        } else if byte == b'}'
            && let Some(start) = open.pop()
            && bytes[..start].ends_with(b"%")
        {
            groups.truncate(groups.partition_point(|earlier| earlier.start <= start));
            groups.push(start + 1..at);
        }
    }
    let mut pieces = Vec::new();
    let mut done = 0;
    for group in groups {
        pieces.push(Piece::Text(done..group.start - 2));
        done = group.end + 1;
        pieces.push(Piece::Code(group));
    }
    pieces.push(Piece::Text(done..bytes.len()));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    pieces
}
