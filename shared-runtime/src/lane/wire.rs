//! Messages as bytes, for another process: a length, and then bincode. No other module knows of bincode.

use std::io::{self, Read, Write};

use bincode::config;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Message;
use super::message::Item;

/// The longest frame.
pub const MAX_BYTES: usize = 1 << 31;

const CONFIG: config::Configuration<config::LittleEndian, config::Varint, config::Limit<{ MAX_BYTES * 8 }>> =
    config::standard().with_limit();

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
    /// Whether every index in a message that was read is in range, as unpacking assumes.
    pub(crate) fn is_well_formed(&self) -> bool {
        let Some(graph) = &self.graph else { return matches!(self.root, Item::Constant(_)) };
        let in_range = |item: &Item| match *item {
            Item::Constant(_) => true,
            Item::Node(index) => (index as usize) < graph.nodes.len(),
            Item::Text { start, len } => graph.text.get(start..start.saturating_add(len.into())).is_some(),
        };
        let width = graph.nodes.iter().try_fold(0, |sum: usize, node| sum.checked_add(node.width()));
        width == Some(graph.items.len()) && graph.items.iter().chain([&self.root]).all(in_range)
    }
}

/// A constant goes by what it means, as its bits may be an address or a symbol's number.
pub(super) mod constant {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    use crate::code::Symbol;
    use crate::heap::{Immortal, Value};

    #[derive(Serialize, Deserialize)]
    enum Constant {
        Nil,
        Bool(bool),
        Int(i64),
        Float(f64),
        Symbol(String),
    }

    pub fn serialize<S: Serializer>(constant: &Immortal, serializer: S) -> Result<S::Ok, S::Error> {
        let value = constant.get();
        let meaning = (value.is_nil().then_some(Constant::Nil))
            .or(value.as_bool().map(Constant::Bool))
            .or(value.as_small().map(Constant::Int))
            .or(value.as_float().map(Constant::Float))
            .or(value.as_symbol().map(|symbol| Constant::Symbol(symbol.name().to_owned())));
        meaning
            .ok_or_else(|| ser::Error::custom("this value cannot leave its process"))?
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Immortal, D::Error> {
        let value = match Constant::deserialize(deserializer)? {
            Constant::Nil => Some(Value::NIL),
            Constant::Bool(value) => Some(Value::bool(value)),
            Constant::Int(value) => Value::small(value),
            Constant::Float(value) => Some(Value::float(value)),
            Constant::Symbol(name) => Some(Value::symbol(Symbol::new(&name))),
        };
        value.and_then(Immortal::new).ok_or_else(|| de::Error::custom("an integer is out of range"))
    }
}
