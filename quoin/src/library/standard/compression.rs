//! Compressing Bytes with `flate2`, and decompressing them with the runtime's decoders.

use std::io::{self, ErrorKind, Read};

use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use flate2::{Compression, Crc};
use shared_runtime::heap::Value;
use shared_runtime::library::compression::{decode_deflate, decode_gzip, decode_zstd};
use shared_runtime::library::http::content;
use shared_runtime::limits;
use shared_runtime::vm::Native;

use crate::library::typed::{Checked, Octets, bad_syntax, bad_value, typed};

/// A few bytes can stand for a great many, so output stops here.
const MAX_BYTES: usize = 1 << 30;

pub static BYTES_METHODS: &[Native] = typed! {
    /// Compressed as gzip.
    "encodeGz" |bytes: Octets| drain(GzEncoder::new(&*bytes.0, Compression::default()));
    /// Decompressed from gzip.
    "decodeGz" |bytes: Octets| whole(decode_gzip(&bytes.0, most_bytes()));
    /// Compressed as zlib.
    "encodeDeflate" |bytes: Octets| drain(ZlibEncoder::new(&*bytes.0, Compression::default()));
    /// Compressed as deflate, with no header.
    "encodeDeflateRaw" |bytes: Octets| drain(DeflateEncoder::new(&*bytes.0, Compression::default()));
    /// Decompressed from zlib or bare deflate.
    "decodeDeflate" |bytes: Octets| whole(decode_deflate(&bytes.0, most_bytes()));
    /// Decompressed from Zstandard.
    "decodeZstd" |bytes: Octets| whole(decode_zstd(&bytes.0, most_bytes()));
    /// Their CRC-32, as an Integer.
    "crc32" |bytes: Octets| {
        let mut crc = Crc::new();
        crc.update(&bytes.0);
        crc.sum()
    };
};

/// For the body of an HTTP message. Given a limit, it gives nil if the result would pass it.
pub static CONTENT_METHODS: &[Native] = typed! {
    "decompress:codings:" |_: Value, bytes: Octets, codings: String| {
        whole(content::decompress(&codings, bytes.0, most_bytes() as u64))
    };
    "decompress:codings:limit:" |_: Value, bytes: Octets, codings: String, limit: i64| {
        bounded(content::decompress(&codings, bytes.0, most_bytes().min(limit.max(0) as usize) as u64))
    };
};

fn most_bytes() -> usize {
    MAX_BYTES.min(limits::max_heap())
}

/// What a codec gave, or `None` if that passed the limit.
fn bounded(output: io::Result<Vec<u8>>) -> Checked<Option<Octets>> {
    match output {
        Ok(bytes) => Ok(Some(Octets(bytes))),
        Err(error) => match error.kind() {
            ErrorKind::FileTooLarge | ErrorKind::OutOfMemory => Ok(None),
            ErrorKind::Unsupported => Err(bad_value(error)),
            _ => Err(bad_syntax(error)),
        },
    }
}

fn whole(output: io::Result<Vec<u8>>) -> Checked<Octets> {
    bounded(output)?.ok_or_else(|| bad_value(limits::complaint("the result", MAX_BYTES)))
}

fn drain(encoder: impl Read) -> Checked<Octets> {
    whole(limits::read_all(encoder, 0))
}
