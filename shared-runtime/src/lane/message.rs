//! A copied value, which belongs to no heap.
//!
//! The graph is written out as one row of [`Word`](super::word::Word)s, depth first. An object that is met again
//! goes by its number, so cycles and sharing survive. The items of one that lies deeper than `MAX_DEPTH` are put
//! off until the rest has been written. Last come the globals that its closures carry, each after its slot.

use std::sync::Arc;

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::code::{ClassId, Symbol};
use crate::heap::{Layout, SharedText, Value};
use crate::vm::{Outcome, Vm};

pub(super) const MAX_DEPTH: usize = 24;
pub(super) const BRIEF_WORDS: usize = 6;

/// Cheap to clone, so it can be unpacked any number of times. A small one needs no allocation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    /// The words, unless there is a tape.
    pub(super) brief: [u64; BRIEF_WORDS],
    pub(super) brief_len: usize,
    pub(super) tape: Option<Arc<Tape>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tape {
    pub words: Vec<u64>,
    pub nodes: Vec<Node>,
    /// Whether any object appears twice.
    pub repeats: bool,
    /// One for each `Node::Bytes`. The last to unpack the message takes them as they are.
    pub buffers: Vec<ByteBuf>,
}

impl Message {
    pub const NIL: Message = Message::single(Value::NIL.bits());

    #[inline(always)]
    pub(super) const fn single(word: u64) -> Message {
        Message {
            brief: [word; BRIEF_WORDS],
            brief_len: 1,
            tape: None,
        }
    }

    #[inline(always)]
    pub(super) fn parts(&self) -> (&[u64], &[Node]) {
        match &self.tape {
            Some(tape) => (&tape.words, &tape.nodes),
            None => (&self.brief[..BRIEF_WORDS.min(self.brief_len)], &[]),
        }
    }

    /// It was not sent after all, so what it moved goes back, unless a copy of it may yet be received.
    #[inline(always)]
    pub(super) fn turn_back(self) {
        Message::turn_back_tape(self.tape);
    }

    #[cold]
    fn turn_back_tape(tape: Option<Arc<Tape>>) {
        for node in tape
            .and_then(Arc::into_inner)
            .iter()
            .flat_map(|tape| &tape.nodes)
        {
            if let Node::Traveller(traveller, _) = node {
                traveller.turn_back();
            }
        }
    }
}

/// An object that one word cannot describe. The variants that serde skips hold pointers, so they cross only within
/// a process.
#[derive(Serialize, Deserialize)]
pub(super) enum Node {
    Text(Box<str>),
    Symbol(Box<str>),
    Bytes,
    Integer(Box<i128>),
    Big(Box<BigInt>),
    List {
        class: Class,
        len: usize,
    },
    /// Its items are keys and values in turn.
    Dict {
        class: Class,
        len: usize,
        plain: bool,
    },
    #[serde(skip)]
    SharedText(SharedText),
    #[serde(skip)]
    Bound,
    #[serde(skip)]
    BuiltInClass(ClassId),
    #[serde(skip)]
    Class(Box<ClassParts>),
    #[serde(skip)]
    Traveller(Box<dyn Traveller>, usize),
}

/// The id of a built-in class.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Class(pub u32);

/// Its items are `extra`, then parents, defaults, and each side's methods.
pub(super) struct ClassParts {
    pub name: Symbol,
    pub identity: Option<u64>,
    pub layout: &'static Layout,
    pub guarded: bool,
    pub parents: usize,
    pub defaults: usize,
    pub methods: [Vec<Symbol>; 2],
}

impl Node {
    /// How many items are its own.
    #[inline]
    pub fn width(&self) -> usize {
        match self {
            Node::List { len, .. } | Node::Traveller(_, len) => *len,
            Node::Dict { len, .. } => len.saturating_mul(2),
            Node::Bound => 2,
            Node::Class(class) => {
                1 + class.parents + class.defaults + class.methods[0].len() + class.methods[1].len()
            }
            _ => 0,
        }
    }
}

/// A front end's own kind of object, in transit.
pub trait Traveller: Send + Sync {
    /// The whole message has been packed, so a resource that moves may now leave its old owner.
    fn depart(&self) {}

    /// Undoes `depart`, as the send failed.
    fn turn_back(&self) {}

    /// Makes the object in the receiving isolate. This may raise, but not call or wait.
    fn arrive(&self, vm: &mut Vm) -> Outcome;

    /// Gives the object its copied parts, if it named any.
    fn fill(&self, _vm: &mut Vm, _object: Value, _parts: &[Value]) {}
}
