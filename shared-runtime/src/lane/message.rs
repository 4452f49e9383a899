//! A copied value, which belongs to no heap.
//!
//! The graph is written out as one row of [`Word`](super::word::Word)s, depth first. An object that is met again
//! goes by its number, so cycles and sharing survive. The items of one that lies deeper than `MAX_DEPTH` are put
//! off until the rest has been written. Last come the globals that its closures carry, each after its slot.

use std::any::Any;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Lane;
use super::word::Word;
use crate::code::{ClassId, Symbol};
use crate::heap::{Layout, SharedText, Value};
use crate::vm::{Outcome, Vm};

pub(super) const MAX_DEPTH: usize = 24;
pub(super) const BRIEF_WORDS: usize = 6;

/// Cheap to clone, so it can be unpacked any number of times. A small one needs no allocation.
#[derive(Clone)]
pub struct Message {
    /// The words, unless there is a tape.
    pub(super) brief: [u64; BRIEF_WORDS],
    pub(super) brief_len: u32,
    /// For a message that was received from another process, its place among those, from one. It keeps the messages
    /// that are put back in their old order. Otherwise zero.
    pub(crate) rank: u32,
    pub(super) tape: Option<Arc<Tape>>,
}

#[derive(Default)]
pub(super) struct Tape {
    pub words: Vec<u64>,
    pub nodes: Vec<Node>,
    /// Whether any object appears twice.
    pub repeats: bool,
    /// One for each `Node::Bytes`. The last to unpack the message takes them as they are.
    pub buffers: Vec<ByteBuf>,
}

impl Tape {
    pub fn travellers(&self) -> impl Iterator<Item = &dyn Traveller> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Traveller(traveller, _) => Some(&**traveller),
            _ => None,
        })
    }

    /// The lanes that it names, once for each `Arc` that it holds.
    pub fn lanes(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.travellers().filter_map(Traveller::lane)
    }

    /// Roughly how much memory it keeps alive.
    pub fn size(&self) -> usize {
        let nodes: usize = self.nodes.iter().map(Node::size).sum();
        let buffers: usize = self.buffers.iter().map(|buffer| buffer.len()).sum();
        size_of_val(&self.words[..]) + nodes + buffers
    }
}

thread_local! {
    /// While this thread is dropping a tape's travellers, the nodes of other tapes that wait their turn. It has no
    /// destructor, so it is still there when those of other thread-locals drop whole heaps.
    static TO_DROP: ManuallyDrop<RefCell<Option<Vec<Vec<Node>>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// A traveller may hold the last reference to a lane, whose messages hold more lanes, to any depth. So only the
/// outermost drop does the work, in a loop, and the native stack stays shallow.
impl Drop for Tape {
    #[inline]
    fn drop(&mut self) {
        if self.travellers().next().is_some() {
            self.drop_nodes_in_turn();
        }
    }
}

impl Tape {
    #[inline(never)]
    fn drop_nodes_in_turn(&mut self) {
        TO_DROP.with(|to_drop| {
            let nodes = std::mem::take(&mut self.nodes);
            if let Some(waiting) = &mut *to_drop.borrow_mut() {
                waiting.push(nodes);
                return;
            }
            to_drop.replace(Some(Vec::new()));
            let mut next = Some(nodes);
            while let Some(nodes) = next {
                drop(nodes);
                next = to_drop.borrow_mut().as_mut().and_then(Vec::pop);
            }
            to_drop.replace(None);
        });
    }
}

impl Message {
    pub const NIL: Message = Message::single(Value::NIL.bits());

    #[inline(always)]
    pub(super) const fn single(word: u64) -> Message {
        Message {
            brief: [word; BRIEF_WORDS],
            brief_len: 1,
            rank: 0,
            tape: None,
        }
    }

    /// A list whose only item is this traveller.
    pub fn list_of(traveller: Box<dyn Traveller>) -> Message {
        let mut tape = Tape::default();
        tape.words = vec![Word::List(1).bits(), Word::Node.bits()];
        tape.nodes.push(Node::Traveller(traveller, 0));
        Message {
            tape: Some(Arc::new(tape)),
            ..Message::NIL
        }
    }

    #[inline(always)]
    pub(super) fn parts(&self) -> (&[u64], &[Node]) {
        match &self.tape {
            Some(tape) => (&tape.words, &tape.nodes),
            None => (&self.brief[..BRIEF_WORDS.min(self.brief_len as usize)], &[]),
        }
    }

    /// Roughly how much memory it keeps alive.
    pub fn size(&self) -> usize {
        size_of::<Message>() + self.tape.as_ref().map_or(0, |tape| tape.size())
    }

    /// The front end's own objects in it, in order.
    pub fn travellers(&self) -> impl Iterator<Item = &dyn Traveller> {
        self.tape.iter().flat_map(|tape| tape.travellers())
    }

    /// It was not sent after all, so what it moved goes back, unless a copy of it may yet be received.
    #[inline(always)]
    pub fn turn_back(self) {
        Message::turn_back_tape(self.tape);
    }

    #[cold]
    fn turn_back_tape(tape: Option<Arc<Tape>>) {
        if let Some(tape) = tape.and_then(Arc::into_inner) {
            for traveller in tape.travellers() {
                traveller.turn_back();
            }
        }
    }
}

/// An object that one word cannot describe.
pub(super) enum Node {
    Text(Box<str>),
    SharedText(SharedText),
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
    Bound,
    BuiltInClass(ClassId),
    Class(Box<ClassParts>),
    Traveller(Box<dyn Traveller>, usize),
    /// What was a `Word::Constant` in another process. Like that word, it has no number.
    Literal(Literal),
    /// What was a `Word::Record` in another process. These are its keys, and its items are the values.
    Record(Arc<[Literal]>),
}

/// A constant of another process, by its content instead of its address.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Literal {
    Nil,
    Bool(bool),
    Integer(i64),
    Text(Arc<str>),
    Symbol(Box<str>),
}

/// The id of a built-in class.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Class(pub u32);

/// Its items are `extra`, then parents, defaults, and each side's methods.
pub(super) struct ClassParts {
    pub name: Symbol,
    pub identity: Option<u64>,
    /// Keeps the original alive, as far as its copies can tell, until this has arrived.
    pub original: Option<Arc<()>>,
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
            Node::Record(keys) => keys.len(),
            Node::Class(class) => {
                1 + class.parents + class.defaults + class.methods[0].len() + class.methods[1].len()
            }
            _ => 0,
        }
    }

    fn size(&self) -> usize {
        size_of::<Node>()
            + match self {
                Node::Text(text) => text.len(),
                Node::SharedText(text) => text.as_str().len(),
                Node::Big(integer) => integer.bits() as usize / 8,
                _ => 0,
            }
    }
}

/// A front end's own kind of object, in transit.
pub trait Traveller: Any + Send + Sync {
    /// The lane that it holds, if it holds one. Saying so lets a cycle of unread messages be freed.
    fn lane(&self) -> Option<&Arc<Lane>> {
        None
    }

    /// The whole message has been packed, so a resource that moves may now leave its old owner.
    fn depart(&self) {}

    /// Undoes `depart`, as the send failed.
    fn turn_back(&self) {}

    /// Makes the object in the receiving isolate. This may raise, but not call or wait.
    fn arrive(&self, vm: &mut Vm) -> Outcome;

    /// Gives the object its copied parts, if it named any.
    fn fill(&self, _vm: &mut Vm, _object: Value, _parts: &[Value]) {}
}
