//! Bytes as text.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use percent_encoding::{
    NON_ALPHANUMERIC, percent_decode_str, percent_encode_byte, utf8_percent_encode,
};

pub fn to_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

/// Takes either alphabet, with or without padding, and ignores white space.
pub fn from_base64(text: &str) -> Result<Vec<u8>, String> {
    let standard = text
        .replace(|c: char| c.is_ascii_whitespace(), "")
        .replace('-', "+")
        .replace('_', "/");
    STANDARD_PAD_INDIFFERENT
        .decode(standard)
        .map_err(|error| error.to_string())
}

pub fn to_hex(bytes: &[u8]) -> String {
    hex::encode(bytes)
}

pub fn from_hex(text: &str) -> Result<Vec<u8>, String> {
    hex::decode(text).map_err(|error| error.to_string())
}

/// Escapes all but ASCII letters, digits and the characters in `kept`.
pub fn percent_encode(text: &str, kept: &str) -> String {
    let is_kept = |piece: &str| {
        kept.bytes()
            .find(|&byte| percent_encode_byte(byte) == piece)
    };
    let mut encoded = String::new();
    for piece in utf8_percent_encode(text, NON_ALPHANUMERIC) {
        match is_kept(piece) {
            Some(byte) => encoded.push(byte.into()),
            None => encoded.push_str(piece),
        }
    }
    encoded
}

/// A malformed escape is left as it is.
pub fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Whether each `%` has two hexadecimal digits after it.
pub fn has_whole_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|after| {
        after
            .get(..2)
            .is_some_and(|digits| from_hex(digits).is_ok())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_is_read_in_either_alphabet() {
        assert_eq!(from_base64("-_8"), from_base64("+/8=\n"));
    }

    #[test]
    fn percent_encoding_keeps_only_what_it_is_told_to() {
        assert_eq!(percent_encode("a-b é/", "-"), "a-b%20%C3%A9%2F");
        assert_eq!(percent_decode("%C3%A9%2"), "é%2");
    }
}
