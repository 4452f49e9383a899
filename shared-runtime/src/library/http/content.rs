//! A body's character set and compression.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use super::body::too_large;
use super::form::parameter;
use crate::limits;

/// As in browsers, all of these mean Windows-1252.
const LATIN_1_NAMES: [&str; 6] = [
    "iso-8859-1",
    "iso8859-1",
    "iso_8859-1",
    "latin1",
    "windows-1252",
    "cp1252",
];
/// Windows-1252's characters from 0x80 to 0x9F. Every other byte is its own code point.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// The body's text, if its `Content-Type` declares Latin-1.
pub fn latin_1_text(content_type: &str, body: &[u8]) -> Option<String> {
    let charset = parameter(content_type, "charset")?.to_ascii_lowercase();
    let decode = |&byte: &u8| match byte {
        0x80..0xA0 => WINDOWS_1252.chars().nth(usize::from(byte - 0x80)),
        _ => Some(char::from(byte)),
    };
    LATIN_1_NAMES
        .contains(&charset.as_str())
        .then(|| body.iter().filter_map(decode).collect())
}

/// Undoes each coding that a `Content-Encoding` lists. The result may take at most `limit` bytes.
pub fn decompress(codings: &str, mut body: Vec<u8>, limit: u64) -> io::Result<Vec<u8>> {
    let malformed = |why: String| io::Error::new(io::ErrorKind::InvalidData, why);
    for coding in codings.to_ascii_lowercase().rsplit(',').map(str::trim) {
        let decoder: Box<dyn Read> = match coding {
            "" | "identity" => continue,
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
            "deflate" if has_zlib_header(&body) => Box::new(ZlibDecoder::new(&body[..])),
            "deflate" => Box::new(DeflateDecoder::new(&body[..])),
            _ => {
                return Err(malformed(format!(
                    "the content coding '{coding}' is not supported"
                )));
            }
        };
        let decoded = limits::read_all(decoder.take(limit.saturating_add(1)), 0);
        body = decoded.map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => error,
            _ => malformed(format!("the body is not valid {coding}: {error}")),
        })?;
        if body.len() as u64 > limit {
            return Err(too_large());
        }
    }
    Ok(body)
}

/// `deflate` should have this header, but some servers leave it out.
fn has_zlib_header(body: &[u8]) -> bool {
    matches!(*body, [method, flags, ..] if method & 0x0F == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}
