//! Values, and the heap that each isolate keeps them in.
//!
//! # Why a [`Value`] may be used freely
//!
//! 1. Objects never move, and are freed only by a collection.
//! 2. A collection runs only at a safepoint, when no Rust code that holds a `Value` is running. A native
//!    that outlives a safepoint keeps its values as roots: `Value` is not `Send`, and that is how
//!    `vm::Scope` refuses to let one be held.
//! 3. Objects are read through `&Heap` and written through `&mut Heap`, so the borrow checker rules out
//!    aliasing. Writing goes through [`Heap::edit`], which applies the write barrier.
//! 4. *Immortal* objects belong to no heap and are never written, so every isolate may use them.
//!
//! The `unsafe` blocks in this folder cite these rules by number.

mod buffer;
mod class;
mod collect;
mod data;
mod dict;
mod layout;
mod list;
mod members;
mod object;
pub(crate) mod offsets;
mod paging;
pub(crate) mod prefetch;
mod profile;
mod prune;
mod quota;
mod record;
mod routine;
mod rows;
mod sends;
mod space;
mod text;
mod trace;
pub(crate) mod value;
mod visits;

pub use buffer::Buffer;
pub use class::Class;
pub use collect::Tracer;
pub(crate) use data::Wide;
pub use data::{Big, Bound, Bytes};
pub use dict::{Dict, KeyTable};
pub use layout::Layout;
pub use list::List;
pub use members::Member;
pub use object::{Edit, Gc, Object};
pub(crate) use object::{Header, Kind};
pub(crate) use profile::{Kinds, Seen, Site, Target};
pub use prune::Prune;
pub(crate) use quota::Verdict;
pub use record::{Cell, Closure, Instance};
pub use routine::Routine;
pub(crate) use rows::{SHORT_ROW, room_for};
pub(crate) use sends::{SendEntry, SendTable};
pub(crate) use text::{CHARACTERS, LONGEST_INLINE, SharedText};
pub use text::{Str, hash_text};
pub use trace::Trace;
pub use value::{Immortal, Value};
pub(crate) use visits::Visits;

use crate::code::ClassId;

pub struct Heap {
    /// Counts down at safepoints. The heap empties it to ask for a collection.
    pub(crate) fuel: i32,
    space: space::Space,
    pub(crate) classes: class::ClassTable,
    collector: collect::Collector,
}

impl Heap {
    /// Classes from `first_dynamic` up are made by the program; those below are built in.
    pub(crate) fn new(first_dynamic: ClassId) -> Heap {
        Heap {
            fuel: 0,
            space: space::Space::new(),
            classes: class::ClassTable::new(first_dynamic),
            collector: collect::Collector::new(),
        }
    }
}
