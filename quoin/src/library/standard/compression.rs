//! Compressing Bytes, with `flate2` and `ruzstd`.

use std::io::Read;

use flate2::read::{
    DeflateDecoder, DeflateEncoder, GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder,
};
use flate2::{Compression, Crc};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use shared_runtime::heap::Value;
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

/// For the body of an HTTP request. It gives nil if the result would pass the limit.
pub static BOUNDED_METHODS: &[Native] = typed! {
    "decode:coding:limit:" |_: Value, bytes: Octets, coding: String, limit: i64| {
        let decode = match coding.as_str() {
            "zstd" => decode_zstd,
            "deflate" => decode_deflate,
            _ => decode_gzip,
        };
        decode(&bytes.0, most_bytes().min(limit.max(0) as usize))
    };
};

/// What a codec gave, or `None` if that passed the limit.
type Bounded = Checked<Option<Octets>>;

fn most_bytes() -> usize {
    MAX_BYTES.min(limits::max_heap())
}

fn whole(output: Bounded) -> Checked<Octets> {
    output?.ok_or_else(|| bad_value(limits::complaint("the result", MAX_BYTES)))
}

fn drain(codec: impl Read) -> Checked<Octets> {
    whole(read_within(codec, most_bytes()))
}

fn read_within(codec: impl Read, limit: usize) -> Bounded {
    let mut output = Vec::new();
    codec
        .take(limit as u64 + 1)
        .read_to_end(&mut output)
        .map_err(bad_syntax)?;
    Ok((output.len() <= limit).then_some(Octets(output)))
}

fn decode_gzip(input: &[u8], limit: usize) -> Bounded {
    read_within(MultiGzDecoder::new(input), limit)
}

fn decode_deflate(input: &[u8], limit: usize) -> Bounded {
    read_within(ZlibDecoder::new(input), limit)
        .or_else(|_| read_within(DeflateDecoder::new(input), limit))
}

/// A stream is one or more frames, some of which may hold only metadata. The decoder reads one, and checks no checksum.
fn decode_zstd(mut input: &[u8], limit: usize) -> Bounded {
    let mut output = Vec::new();
    loop {
        match StreamingDecoder::new(&mut input) {
            Ok(mut frame) => {
                let Some(Octets(part)) = read_within(&mut frame, limit - output.len())? else {
                    return Ok(None);
                };
                output.extend(part);
                let decoder = frame.into_frame_decoder();
                let stored = decoder.get_checksum_from_data();
                if stored.is_some() && stored != decoder.get_calculated_checksum() {
                    return Err(bad_syntax("a Zstandard frame does not match its checksum"));
                }
            }
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let rest = input.get(length as usize..);
                input = rest.ok_or_else(|| bad_syntax("a Zstandard frame is cut short"))?;
            }
            Err(error) => return Err(bad_syntax(error)),
        }
        if input.is_empty() {
            return Ok(Some(Octets(output)));
        }
    }
}
