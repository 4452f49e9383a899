//! Messages as bytes, for another process: a length, and then bincode. No other module knows of bincode.

use std::io::{self, Read, Write};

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

pub fn write(to: &mut impl Write, frame: &impl Serialize) -> io::Result<()> {
    let bytes = bincode::serde::encode_to_vec(frame, CONFIG).map_err(io::Error::other)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other("a message to another process may hold at most 2 GiB"));
    }
    to.write_all(&(bytes.len() as u32).to_le_bytes())?;
    to.write_all(&bytes)
}

pub fn read<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 4], Vec::new());
    from.read_exact(&mut length)?;
    from.take(u32::from_le_bytes(length).into()).read_to_end(&mut bytes)?;
    Ok(bincode::serde::decode_from_slice(&bytes, CONFIG).map_err(io::Error::other)?.0)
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
