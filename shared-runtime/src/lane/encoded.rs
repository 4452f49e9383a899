//! A message in a form that means the same in another process.
//!
//! A message names constants and the keys of records by their addresses, and its travellers hold pointers. Encoding
//! replaces each of those by its content, and leaves the other words as they are. So a sender need not know whether
//! its message will leave the process. Decoding is the only way to make a message from bytes, and checks every word.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::sync::Arc;

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use smallvec::SmallVec;

use super::message::{BRIEF_WORDS, Class, Literal, Node, Tape};
use super::word::Word;
use super::{Message, Traveller, wire};
use crate::heap::{KeyTable, LONGEST_INLINE, Value};
use crate::limits;

/// `T` is the caller's own form of a traveller.
#[derive(Serialize, Deserialize)]
pub struct Encoded<'a, T> {
    words: SmallVec<[u64; BRIEF_WORDS]>,
    nodes: Vec<EncodedNode<'a, T>>,
    /// The keys of its records. Records with the same keys share an entry.
    key_tables: Vec<Arc<[Literal]>>,
    /// Each constant that it names, once.
    literals: Vec<Literal>,
    buffers: Cow<'a, [ByteBuf]>,
    repeats: bool,
}

#[derive(Serialize, Deserialize)]
enum EncodedNode<'a, T> {
    Text(Cow<'a, str>),
    Bytes,
    Integer(i128),
    Big(Cow<'a, BigInt>),
    List {
        class: Class,
        len: usize,
    },
    Dict {
        class: Class,
        len: usize,
        plain: bool,
    },
    Traveller(T, usize),
    /// An index into `literals`.
    Literal(usize),
    /// An index into `key_tables`.
    Record(usize),
}

impl Message {
    /// Refuses one that is too long for a frame, so that its sender can be told.
    pub fn check_length(&self) -> Result<(), String> {
        if self.size() <= wire::MAX_BYTES.min(limits::max_heap()) {
            Ok(())
        } else {
            Err(limits::complaint("a message", wire::MAX_BYTES))
        }
    }
}

impl<'a, T> Encoded<'a, T> {
    /// `None` if the message holds code, or a traveller that `encode_traveller` refuses.
    pub fn new(
        message: &'a Message,
        mut encode_traveller: impl FnMut(&dyn Traveller) -> Option<T>,
    ) -> Option<Encoded<'a, T>> {
        let (mut words, nodes) = message.parts();
        let mut nodes = nodes.iter();
        let tape = message.tape.as_deref();
        let mut encoded = Encoded {
            words: SmallVec::with_capacity(words.len()),
            nodes: Vec::with_capacity(nodes.len()),
            key_tables: Vec::new(),
            literals: Vec::new(),
            buffers: Cow::Borrowed(tape.map_or(&[], |tape| &tape.buffers)),
            repeats: tape.is_some_and(|tape| tape.repeats),
        };
        // From the address of a record's keys to their place in `key_tables`.
        let mut known_keys = foldhash::HashMap::<usize, usize>::default();

        // Likewise from a constant's bits, or the address of a literal's text, to its place in `literals`.
        let mut known_literals = foldhash::HashMap::<u64, usize>::default();
        while let Some(&bits) = words.split_off_first() {
            // SAFETY: a message's words are made by `pack`, or have been checked by `decode`.
            let node = match unsafe { Word::from_bits(bits) } {
                Word::Text { len, .. } => {
                    encoded.words.push(bits);
                    let text = words.split_off(..len.div_ceil(8))?;
                    encoded.words.extend_from_slice(text);
                    continue;
                }
                _ if Word::portable(bits).is_some_and(|word| !matches!(word, Word::Node)) => {
                    encoded.words.push(bits);
                    continue;
                }
                // Only the usual NaN is portable.
                Word::Constant(constant) if constant.get().as_float().is_some() => {
                    encoded.words.push(Value::float(f64::NAN).bits());
                    continue;
                }
                Word::Constant(constant) => {
                    encoded.literal(&mut known_literals, bits, || literal(constant.get()))?
                }
                Word::Record(keys) => {
                    let address = keys.address() as usize;
                    encoded.record(&mut known_keys, address, || literals(keys))?
                }
                Word::Node => match nodes.next()? {
                    Node::Record(keys) => {
                        let address = keys.as_ptr().addr();
                        encoded.record(&mut known_keys, address, || Some(keys.clone()))?
                    }
                    Node::Literal(literal) => {
                        let identity = match literal {
                            Literal::Text(text) => text.as_ptr().addr(),
                            _ => std::ptr::from_ref(literal).addr(),
                        };
                        encoded.literal(&mut known_literals, identity as u64, || {
                            Some(literal.clone())
                        })?
                    }
                    Node::Traveller(traveller, len) => {
                        EncodedNode::Traveller(encode_traveller(&**traveller)?, *len)
                    }
                    node => EncodedNode::of_data(node)?,
                },
                _ => return None,
            };
            encoded.words.push(Word::Node.bits());
            encoded.nodes.push(node);
        }
        Some(encoded)
    }

    fn record(
        &mut self,
        known_keys: &mut foldhash::HashMap<usize, usize>,
        address: usize,
        keys: impl FnOnce() -> Option<Arc<[Literal]>>,
    ) -> Option<EncodedNode<'a, T>> {
        let index = *known_keys.entry(address).or_insert(self.key_tables.len());
        if index == self.key_tables.len() {
            self.key_tables.push(keys()?);
        }
        Some(EncodedNode::Record(index))
    }

    fn literal(
        &mut self,
        known_literals: &mut foldhash::HashMap<u64, usize>,
        identity: u64,
        literal: impl FnOnce() -> Option<Literal>,
    ) -> Option<EncodedNode<'a, T>> {
        let index = *known_literals
            .entry(identity)
            .or_insert(self.literals.len());
        if index == self.literals.len() {
            self.literals.push(literal()?);
        }
        Some(EncodedNode::Literal(index))
    }

    /// `None` unless the message is well formed, and `decode_traveller` accepts each traveller.
    pub fn decode(
        self,
        mut decode_traveller: impl FnMut(T) -> Option<Box<dyn Traveller>>,
    ) -> Option<Message> {
        let mut nodes = Vec::with_capacity(self.nodes.len());
        for node in self.nodes {
            nodes.push(match node {
                EncodedNode::Text(text) => Node::Text(text.into()),
                EncodedNode::Bytes => Node::Bytes,
                EncodedNode::Integer(integer) => Node::Integer(Box::new(integer)),
                EncodedNode::Big(integer) => Node::Big(Box::new(integer.into_owned())),
                EncodedNode::List { class, len } => Node::List { class, len },
                EncodedNode::Dict { class, len, plain } => Node::Dict { class, len, plain },
                EncodedNode::Traveller(traveller, len) => {
                    Node::Traveller(decode_traveller(traveller)?, len)
                }
                EncodedNode::Literal(index) => Node::Literal(self.literals.get(index)?.clone()),
                EncodedNode::Record(index) => Node::Record(self.key_tables.get(index)?.clone()),
            });
        }
        check(&self.words, &nodes)?;

        let mut message = Message::NIL;
        if self.words.len() <= BRIEF_WORDS && nodes.is_empty() && !self.repeats {
            message.brief[..self.words.len()].copy_from_slice(&self.words);
            message.brief_len = self.words.len() as u32;
        } else {
            message.tape = Some(Arc::new(Tape {
                words: self.words.into_vec(),
                nodes,
                repeats: self.repeats,
                buffers: self.buffers.into_owned(),
            }));
        }
        Some(message)
    }
}

impl<'a, T> EncodedNode<'a, T> {
    /// `None` for a node that holds code.
    fn of_data(node: &'a Node) -> Option<EncodedNode<'a, T>> {
        Some(match *node {
            Node::Text(ref text) => EncodedNode::Text(Cow::Borrowed(text)),
            Node::SharedText(ref text) => EncodedNode::Text(Cow::Borrowed(text.as_str())),
            Node::Bytes => EncodedNode::Bytes,
            Node::Integer(ref integer) => EncodedNode::Integer(**integer),
            Node::Big(ref integer) => EncodedNode::Big(Cow::Borrowed(integer)),
            Node::List { class, len } => EncodedNode::List { class, len },
            Node::Dict { class, len, plain } => EncodedNode::Dict { class, len, plain },

            _ => return None,
        })
    }
}

fn literal(constant: Value) -> Option<Literal> {
    if let Some(text) = constant.as_str() {
        Some(Literal::Text(text.into()))
    } else if let Some(symbol) = constant.as_symbol() {
        Some(Literal::Symbol(symbol.name().into()))
    } else if let Some(integer) = constant.as_small().or(constant.as_wide_constant()) {
        Some(Literal::Integer(integer))
    } else if let Some(boolean) = constant.as_bool() {
        Some(Literal::Bool(boolean))
    } else {
        constant.is_nil().then_some(Literal::Nil)
    }
}

fn literals(keys: &KeyTable) -> Option<Arc<[Literal]>> {
    keys.keys().map(literal).collect()
}

/// Whether these are safe to unpack: no word holds an address, each string is sound, and there are just as many
/// items as the objects say.
fn check(mut words: &[u64], nodes: &[Node]) -> Option<()> {
    let mut nodes = nodes.iter();
    let mut items_wanted = 1_usize;
    while let Some(&bits) = words.split_off_first() {
        let width = match Word::portable(bits)? {
            Word::Text { len, ascii } => {
                check_text(words.split_off(..len.div_ceil(8))?, len, ascii)?;
                0
            }
            Word::List(len) => len,
            Word::Node => nodes.next()?.width(),
            _ => 0,
        };
        items_wanted = items_wanted.checked_sub(1)?.checked_add(width)?;
    }
    (items_wanted == 0).then_some(())
}

fn check_text(words: &[u64], len: usize, ascii: bool) -> Option<()> {
    if len > LONGEST_INLINE {
        return None;
    }
    let bytes: SmallVec<[u8; 256]> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let (text, padding) = bytes.split_at(len);
    let is_padded = padding.iter().all(|&byte| byte == 0);
    (is_padded && str::from_utf8(text).ok()?.is_ascii() == ascii).then_some(())
}
