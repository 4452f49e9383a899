//! Where things are in memory, for compiled code.

use std::mem::offset_of;
use std::sync::LazyLock;

use super::object::Boxed;
use super::{Class, Header, Heap, List, Routine};

pub const CLASS: usize = offset_of!(Header, class);
pub const LAYOUT: usize = offset_of!(Header, layout);
pub const KIND: usize = offset_of!(Header, kind);
pub const FLAGS: usize = offset_of!(Header, flags);
/// A cell's value, an instance's first field, a closure's routine, a string's length, and a free cell's successor.
pub const BODY: usize = size_of::<Header>();
pub const TEXT: usize = size_of::<super::Str>();
pub const CAPTURES: usize = size_of::<super::Closure>();

pub const LIST_START: usize = offset_of!(Boxed<List>, body) + List::START;
pub const LIST_LEN: usize = offset_of!(Boxed<List>, body) + List::LEN;
pub const LIST_ROOM: usize = offset_of!(Boxed<List>, body) + List::ROOM;
pub const CLASS_GUARDED: usize = offset_of!(Boxed<Class>, body.guarded);
pub const CLASS_ID: usize = offset_of!(Boxed<Class>, body.id);
pub const CLASS_LAYOUT: usize = offset_of!(Boxed<Class>, body.layout);
pub const CLASS_DEFAULTS: usize = offset_of!(Boxed<Class>, body.defaults);

pub const ROUTINE_LEAST_ARGS: usize = offset_of!(Routine, least_args);
pub const ROUTINE_SPARE_ARGS: usize = offset_of!(Routine, spare_args);
pub const ROUTINE_ENTRY_CODE: usize = offset_of!(Routine, entry_code);

pub const HEAP_FUEL: usize = offset_of!(Heap, fuel);
pub const HEAP_SENDS: usize = offset_of!(Heap, classes.sends.entries);
pub const HEAP_SENDS_MASK: usize = offset_of!(Heap, classes.sends.mask);

/// The free list for objects of this size, if they have one.
pub fn heap_free_list(bytes: usize) -> Option<usize> {
    super::space::Space::free_list(bytes).map(|list| offset_of!(Heap, space) + list)
}

/// The parts of a `Vec`. Rust does not promise their order, so it is found by looking at one.
pub struct VecParts {
    pub start: usize,
    pub len: usize,
}

#[allow(unsafe_code)]
pub static VEC: LazyLock<VecParts> = LazyLock::new(|| {
    let mut sample = Vec::with_capacity(2);
    sample.push(super::Value::NIL);
    // SAFETY: a `Vec` is documented to be three words: a pointer, a capacity and a length.
    let words: [usize; 3] = unsafe { std::mem::transmute_copy(&sample) };
    let find =
        |word| words.iter().position(|&held| held == word).expect("as documented") * size_of::<usize>();
    VecParts { start: find(sample.as_ptr().addr()), len: find(sample.len()) }
});
