//! Compressing Bytes, with `flate2` and `ruzstd`.

use std::io::Read;

use flate2::read::{
    DeflateDecoder, DeflateEncoder, GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder,
};
use flate2::{Compression, Crc};
use ruzstd::decoding::StreamingDecoder;
use shared_runtime::limits;
use shared_runtime::vm::Native;

use crate::library::typed::{Checked, Octets, bad_syntax, bad_value, typed};

/// A few bytes can stand for a great many, so output stops here.
const MAX_BYTES: usize = 1 << 30;

pub static BYTES_METHODS: &[Native] = typed! {
    /// Compressed as gzip.
    "encodeGz" |bytes: Octets| drain(GzEncoder::new(&*bytes.0, Compression::default()));
    /// Decompressed from gzip.
    "decodeGz" |bytes: Octets| drain(MultiGzDecoder::new(&*bytes.0));
    /// Compressed as zlib.
    "encodeDeflate" |bytes: Octets| drain(ZlibEncoder::new(&*bytes.0, Compression::default()));
    /// Compressed as deflate, with no header.
    "encodeDeflateRaw" |bytes: Octets| drain(DeflateEncoder::new(&*bytes.0, Compression::default()));
    /// Decompressed from zlib or bare deflate.
    "decodeDeflate" |bytes: Octets| drain(ZlibDecoder::new(&*bytes.0)).or_else(|_| drain(DeflateDecoder::new(&*bytes.0)));
    /// Decompressed from Zstandard.
    "decodeZstd" |bytes: Octets| drain(StreamingDecoder::new(&*bytes.0).map_err(bad_syntax)?);
    /// Their CRC-32, as an Integer.
    "crc32" |bytes: Octets| {
        let mut crc = Crc::new();
        crc.update(&bytes.0);
        crc.sum()
    };
};

fn drain(codec: impl Read) -> Checked<Octets> {
    let (mut output, limit) = (Vec::new(), MAX_BYTES.min(limits::max_heap()));
    match codec
        .take(limit as u64 + 1)
        .read_to_end(&mut output)
        .map_err(bad_syntax)?
        <= limit
    {
        true => Ok(Octets(output)),
        false => Err(bad_value(limits::complaint("the result", MAX_BYTES))),
    }
}
