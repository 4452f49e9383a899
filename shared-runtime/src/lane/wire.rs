//! Messages as bytes, for another process: a length, and then bincode. No other module knows of bincode.

use std::io;

use bincode::config;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Message;
use super::message::Node;
use super::word::Word;
use crate::heap::LONGEST_INLINE;

/// The longest frame.
pub const MAX_BYTES: usize = 1 << 31;

const CONFIG: config::Configuration<config::LittleEndian, config::Fixint, config::Limit<{ MAX_BYTES * 8 }>> =
    config::standard().with_fixed_int_encoding().with_limit();

const LENGTH_BYTES: usize = 4;

/// Appends a frame.
pub fn write(to: &mut Vec<u8>, frame: &impl Serialize) -> io::Result<()> {
    let start = to.len();
    to.extend([0; LENGTH_BYTES]);
    let length = bincode::serde::encode_into_std_write(frame, to, CONFIG).map_err(io::Error::other)?;
    if length > MAX_BYTES {
        return Err(io::Error::other("a message to another process may hold at most 2 GiB"));
    }
    to[start..][..LENGTH_BYTES].copy_from_slice(&(length as u32).to_le_bytes());
    Ok(())
}

/// Takes the first frame, unless some of it is still to come.
pub fn read<T: DeserializeOwned>(from: &mut &[u8]) -> io::Result<Option<T>> {
    let Some((&length, rest)) = from.split_first_chunk::<LENGTH_BYTES>() else { return Ok(None) };
    let Some((frame, rest)) = rest.split_at_checked(u32::from_le_bytes(length) as usize) else {
        return Ok(None);
    };
    *from = rest;
    Ok(Some(bincode::serde::decode_from_slice(frame, CONFIG).map_err(io::Error::other)?.0))
}

impl Message {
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
                    let text = words.split_off(..len.div_ceil(8)).filter(|_| len <= LONGEST_INLINE)?;
                    let bytes: smallvec::SmallVec<[u8; 256]> =
                        text.iter().flat_map(|word| word.to_ne_bytes()).collect();
                    let is_padded = bytes[len..].iter().all(|&byte| byte == 0);
                    (is_padded && str::from_utf8(&bytes[..len]).ok()?.is_ascii() == ascii).then_some(0)?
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
