//! A body's character set and compression.

use std::io::{self, ErrorKind};

use encoding_rs::{Encoding, UTF_8};

use super::body::too_large;
use super::form::parameter;
use crate::library::compression;

pub struct Decoded {
    /// With U+FFFD for whatever was not valid.
    pub text: String,
    pub charset: &'static str,
    pub is_valid: bool,
}

/// Reads a body in the character set that its `Content-Type` names, as a browser would, or else as UTF-8.
pub fn decode(content_type: &str, body: &[u8]) -> Decoded {
    let declared = parameter(content_type, "charset")
        .and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let (text, encoding, has_errors) = declared.unwrap_or(UTF_8).decode(body);
    Decoded {
        text: text.into_owned(),
        charset: encoding.name(),
        is_valid: !has_errors,
    }
}

/// Undoes each coding that a `Content-Encoding` lists. The result may take at most `limit` bytes.
pub fn decompress(codings: &str, mut body: Vec<u8>, limit: u64) -> io::Result<Vec<u8>> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    for coding in codings.to_ascii_lowercase().rsplit(',').map(str::trim) {
        let decode = match coding {
            "" | "identity" => continue,
            "gzip" | "x-gzip" => compression::decode_gzip,
            "deflate" => compression::decode_deflate,
            "zstd" => compression::decode_zstd,
            _ => {
                let why = format!("the content coding '{coding}' is not supported");
                return Err(io::Error::new(ErrorKind::Unsupported, why));
            }
        };
        body = decode(&body, limit).map_err(|error| match error.kind() {
            ErrorKind::FileTooLarge => too_large(),
            ErrorKind::InvalidData => io::Error::new(
                ErrorKind::InvalidData,
                format!("the body is not valid {coding}: {error}"),
            ),
            _ => error,
        })?;
    }
    Ok(body)
}
