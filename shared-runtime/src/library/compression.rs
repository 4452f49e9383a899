//! Decompressing gzip, deflate and Zstandard.
//!
//! A few bytes can stand for a great many, so each decoder takes a limit. A result that would pass it is a
//! `FileTooLarge` error, and one that would pass `--max-heap` is `OutOfMemory`. Bad input is `InvalidData`.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};

use crate::limits;

pub fn decode_gzip(input: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    append(Vec::new(), MultiGzDecoder::new(input), limit)
}

/// With or without zlib's header.
pub fn decode_deflate(input: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    if has_zlib_header(input) {
        append(Vec::new(), ZlibDecoder::new(input), limit)
    } else {
        append(Vec::new(), DeflateDecoder::new(input), limit)
    }
}

/// A stream is one or more frames, some of which may hold only metadata. The decoder reads one, and checks no checksum.
pub fn decode_zstd(mut input: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    loop {
        match StreamingDecoder::new(&mut input) {
            Ok(mut frame) => {
                output = append(output, &mut frame, limit)?;
                let decoder = frame.into_frame_decoder();
                let stored = decoder.get_checksum_from_data();
                if stored.is_some() && stored != decoder.get_calculated_checksum() {
                    return Err(malformed("a Zstandard frame does not match its checksum"));
                }
            }
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let rest = input.get(length as usize..);
                input = rest.ok_or_else(|| malformed("a Zstandard frame is cut short"))?;
            }
            Err(error) => return Err(malformed(error)),
        }
        if input.is_empty() {
            return Ok(output);
        }
    }
}

fn append(mut output: Vec<u8>, decoder: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let room = limit.min(limits::largest_value()) - output.len();
    decoder
        .take(room as u64 + 1)
        .read_to_end(&mut output)
        .map_err(malformed)?;
    if output.len() > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    limits::check_read(output.len()).map(|()| output)
}

fn has_zlib_header(input: &[u8]) -> bool {
    matches!(*input, [method, flags, ..] if method & 0x0F == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

fn malformed(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}
