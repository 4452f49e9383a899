//! Compressing Bytes, with `flate2` and `ruzstd`.

use std::io::Read;

use flate2::read::{
    DeflateDecoder, DeflateEncoder, GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder,
};
use flate2::{Compression, Crc};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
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
    "decodeZstd" |bytes: Octets| decode_zstd(&bytes.0);
    /// Their CRC-32, as an Integer.
    "crc32" |bytes: Octets| {
        let mut crc = Crc::new();
        crc.update(&bytes.0);
        crc.sum()
    };
};

fn drain(codec: impl Read) -> Checked<Octets> {
    let mut output = Vec::new();
    append(codec, &mut output)?;
    Ok(Octets(output))
}

fn append(codec: impl Read, output: &mut Vec<u8>) -> Checked<()> {
    let limit = MAX_BYTES.min(limits::max_heap());
    let room = limit - output.len();
    codec
        .take(room as u64 + 1)
        .read_to_end(output)
        .map_err(bad_syntax)?;
    if output.len() > limit {
        return Err(bad_value(limits::complaint("the result", MAX_BYTES)));
    }
    Ok(())
}

/// A stream is one or more frames, some of which may hold only metadata. The decoder reads one, and checks no checksum.
fn decode_zstd(mut input: &[u8]) -> Checked<Octets> {
    let mut output = Vec::new();
    loop {
        match StreamingDecoder::new(&mut input) {
            Ok(mut frame) => {
                append(&mut frame, &mut output)?;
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
            return Ok(Octets(output));
        }
    }
}
