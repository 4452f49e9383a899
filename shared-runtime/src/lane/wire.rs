//! Frames as bytes, for another process: a length, and then bincode. No other module knows of bincode.

use std::io;

use bincode::de::read::SliceReader;
use bincode::de::{Decoder, DecoderImpl};
use bincode::error::DecodeError;
use bincode::serde::Compat;
use bincode::{Decode, config};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The longest frame.
pub const MAX_BYTES: usize = 1 << 31;

const CONFIG: config::Configuration<config::LittleEndian, config::Fixint> =
    config::standard().with_fixed_int_encoding();

const LENGTH_BYTES: usize = 4;

/// Appends a frame.
pub fn write(to: &mut Vec<u8>, frame: &impl Serialize) -> io::Result<()> {
    let start = to.len();
    to.extend([0; LENGTH_BYTES]);
    let length =
        bincode::serde::encode_into_std_write(frame, to, CONFIG).map_err(io::Error::other)?;
    if length > MAX_BYTES {
        return Err(io::Error::other(
            "a message to another process may hold at most 2 GiB",
        ));
    }
    to[start..][..LENGTH_BYTES].copy_from_slice(&(length as u32).to_le_bytes());
    Ok(())
}

/// Takes the first frame, unless some of it is still to come.
pub fn read<T: DeserializeOwned>(from: &mut &[u8]) -> io::Result<Option<T>> {
    let Some((&length, rest)) = from.split_first_chunk::<LENGTH_BYTES>() else {
        return Ok(None);
    };
    let Some((frame, rest)) = rest.split_at_checked(u32::from_le_bytes(length) as usize) else {
        return Ok(None);
    };
    *from = rest;
    decode(frame).map(Some).map_err(io::Error::other)
}

/// Bincode allocates whatever length a text claims, up to its limit. That is a constant, so all but the frame's own
/// length is used up first.
fn decode<T: DeserializeOwned>(frame: &[u8]) -> Result<T, DecodeError> {
    let mut decoder = DecoderImpl::new(
        SliceReader::new(frame),
        CONFIG.with_limit::<MAX_BYTES>(),
        (),
    );
    decoder.claim_bytes_read(MAX_BYTES.saturating_sub(frame.len()))?;
    Compat::decode(&mut decoder).map(|Compat(value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_that_a_text_claims_is_not_believed() {
        let mut frame = Vec::new();
        write(&mut frame, &Some("text")).unwrap();
        let read_back: Option<Option<String>> = read(&mut &frame[..]).unwrap();
        assert_eq!(read_back.flatten().unwrap(), "text");
        for claim in [5_u64, 1 << 30, 1 << 60] {
            frame[5..13].copy_from_slice(&claim.to_le_bytes());
            assert!(matches!(
                decode::<Option<String>>(&frame[LENGTH_BYTES..]),
                Err(DecodeError::LimitExceeded)
            ));
        }
    }
}
