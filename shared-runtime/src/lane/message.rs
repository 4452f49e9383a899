//! A copied value, which belongs to no heap.
//!
//! The graph is flat. Each object is one node, however many times it is held, and the nodes' contents lie
//! in one row of items, in the nodes' order. So cycles and sharing survive, and nothing recurses.

use std::sync::Arc;

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::code::{ClassId, Global, Symbol};
use crate::heap::{Immortal, KeyTable, Layout, Routine, SharedText, Value};
use crate::vm::{Outcome, Vm};

/// Cheap to clone, and can be unpacked any number of times. A number or a constant needs no allocation.
#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    pub(super) root: Item,
    pub(super) graph: Option<Arc<Graph>>,
}

impl Message {
    pub const NIL: Message = Message { root: Item::Constant(Immortal::NIL), graph: None };

    /// It was not sent after all, so what it moved goes back, unless a copy of it may yet be received.
    pub(super) fn turn_back(self) {
        for node in self.graph.and_then(Arc::into_inner).iter().flat_map(|graph| &graph.nodes) {
            if let Node::Traveller(traveller) = node {
                traveller.0.turn_back();
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Graph {
    pub nodes: SmallVec<[Node; 1]>,
    pub items: SmallVec<[Item; 4]>,
    /// Every short string, end to end.
    pub text: String,
    #[serde(skip)]
    pub globals: Vec<(Global, Item)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Item {
    Constant(#[serde(with = "super::wire::constant")] Immortal),
    Node(u32),
    Text { start: usize, len: u8 },
}

/// The variants that serde skips hold pointers, so they cross only within a process.
#[derive(Serialize, Deserialize)]
pub(super) enum Node {
    Text(Box<str>),
    Bytes(Box<[u8]>),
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
    Record(&'static KeyTable),
    #[serde(skip)]
    SharedText(Box<SharedText>),
    #[serde(skip)]
    Cell,
    #[serde(skip)]
    Closure(&'static Routine),
    #[serde(skip)]
    Bound,
    /// Its items are its class and then its fields.
    #[serde(skip)]
    Instance(&'static Layout),
    #[serde(skip)]
    BuiltInClass(ClassId),
    #[serde(skip)]
    Class(Box<ClassParts>),
    #[serde(skip)]
    Traveller(Box<(Box<dyn Traveller>, usize)>),
}

/// The id of a built-in class.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Class(pub u32);

/// Its items are `extra`, then parents, defaults, and each side's names and methods.
pub(super) struct ClassParts {
    pub name: Symbol,
    pub identity: Option<u64>,
    pub layout: &'static Layout,
    pub guarded: bool,
    pub parents: usize,
    pub defaults: usize,
    pub methods: [usize; 2],
}

impl Node {
    /// How many items are its own.
    #[inline]
    pub fn width(&self) -> usize {
        match self {
            Node::Text(_)
            | Node::Bytes(_)
            | Node::Integer(_)
            | Node::Big(_)
            | Node::SharedText(_)
            | Node::BuiltInClass(_) => 0,
            Node::List { len, .. } => *len,
            Node::Dict { len, .. } => len.saturating_mul(2),
            Node::Record(keys) => keys.len(),
            Node::Cell => 1,
            Node::Closure(routine) => routine.captured.len(),
            Node::Bound => 2,
            Node::Instance(layout) => 1 + layout.fields().len(),
            Node::Class(class) => {
                1 + class.parents + class.defaults + 2 * (class.methods[0] + class.methods[1])
            }
            Node::Traveller(traveller) => traveller.1,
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
