//! Messages as bytes, for another process: a length, and then bincode. No other module knows of bincode.

use std::io;

use bincode::de::read::SliceReader;
use bincode::de::{Decoder, DecoderImpl};
use bincode::error::DecodeError;
use bincode::serde::Compat;
use bincode::{Decode, config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Message;
use super::message::Node;
use super::word::Word;
use crate::heap::LONGEST_INLINE;
use crate::limits;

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

impl Message {
    /// Refuses one that is too long for a frame, so that its sender can be told.
    pub fn check_length(&self) -> Result<(), String> {
        /// More than a node's own fields take, or a frame's.
        const OVERHEAD: usize = 32;
        let (words, nodes) = self.parts();
        let texts = nodes.iter().map(|node| match node {
            Node::Text(text) | Node::Symbol(text) => text.len(),
            Node::Big(integer) => integer.bits() as usize / 8,
            _ => 0,
        });
        let buffers = self
            .tape
            .iter()
            .flat_map(|tape| &tape.buffers)
            .map(|bytes| bytes.len());
        let fixed = size_of::<Message>() + size_of_val(words) + (nodes.len() + 1) * OVERHEAD;
        match fixed + texts.chain(buffers).sum::<usize>() <= MAX_BYTES.min(limits::max_heap()) {
            true => Ok(()),
            false => Err(limits::complaint("a message to another process", MAX_BYTES)),
        }
    }

    /// Whether a message that was read is safe to unpack: it holds no address, its strings are sound, and it has
    /// just as many items as its objects say.
    pub(crate) fn is_well_formed(&self) -> bool {
        self.check().is_some()
    }

    fn check(&self) -> Option<()> {
        let (mut words, nodes) = self.parts();
        let (mut nodes, mut wanted) = (nodes.iter(), 1_usize);
        while let Some((&bits, rest)) = words.split_first() {
            words = rest;
            let width = match Word::portable(bits)? {
                Word::Text { len, ascii } => {
                    let text = words
                        .split_off(..len.div_ceil(8))
                        .filter(|_| len <= LONGEST_INLINE)?;
                    let bytes: smallvec::SmallVec<[u8; 256]> =
                        text.iter().flat_map(|word| word.to_ne_bytes()).collect();
                    let is_padded = bytes[len..].iter().all(|&byte| byte == 0);
                    (is_padded && str::from_utf8(&bytes[..len]).ok()?.is_ascii() == ascii)
                        .then_some(0)?
                }
                Word::List(len) => len,
                Word::Node => nodes.next().map(Node::width)?,
                Word::Cell => return None,
                _ => 0,
            };
            wanted = wanted.checked_sub(1)?.checked_add(width)?;
        }
        (wanted == 0).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_that_a_text_claims_is_not_believed() {
        let mut frame = Vec::new();
        write(&mut frame, &Node::Text("text".into())).unwrap();
        assert!(matches!(read(&mut &frame[..]), Ok(Some(Node::Text(text))) if &*text == "text"));
        for claim in [5_u64, 1 << 30, 1 << 60] {
            frame[8..16].copy_from_slice(&claim.to_le_bytes());
            assert!(matches!(
                decode::<Node>(&frame[LENGTH_BYTES..]),
                Err(DecodeError::LimitExceeded)
            ));
        }
    }
}
