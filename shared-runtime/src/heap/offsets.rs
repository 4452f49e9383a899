//! Where things are in memory, for compiled code.

use std::mem::offset_of;
use std::sync::LazyLock;

use super::object::Boxed;
use super::{Class, Dict, Header, Heap, List, Object, Routine, Wide};

pub const CLASS: usize = offset_of!(Header, class);
pub const LAYOUT: usize = offset_of!(Header, layout);
pub const KIND: usize = offset_of!(Header, kind);
pub const FLAGS: usize = offset_of!(Header, flags);
/// A cell's value, an instance's first field, a closure's routine, a string's length, and a free cell's successor.
pub const BODY: usize = size_of::<Header>();
/// A short string's bytes, or the address of a long one's.
pub const TEXT: usize = size_of::<super::Str>();
pub const CAPTURES: usize = size_of::<super::Closure>();

/// Within a `List`.
pub const ROW_START: usize = List::START;
pub const ROW_LEN: usize = List::LEN;
pub const ROW_ROOM: usize = List::ROOM;
pub const ROW_GAP: usize = List::GAP;
pub const LIST_ROW: usize = offset_of!(Boxed<List>, body);
pub const DICT_ROW: usize = offset_of!(Boxed<Dict>, body.values);
/// Zero for a record.
pub const DICT_OWNS_KEYS: usize = offset_of!(Boxed<Dict>, body) + Dict::HELD;
pub const DICT_KEYS: usize = DICT_OWNS_KEYS + size_of::<usize>();
pub const BOXED_TYPE: usize = offset_of!(Boxed<List>, of);

/// The halves of a `Wide`.
pub const WIDE_LOW: usize = body::<Wide>() + if cfg!(target_endian = "little") { 0 } else { 8 };
pub const WIDE_HIGH: usize = body::<Wide>() + if cfg!(target_endian = "little") { 8 } else { 0 };

pub const CLASS_GUARDED: usize = offset_of!(Boxed<Class>, body.guarded);
pub const CLASS_ID: usize = offset_of!(Boxed<Class>, body.id);
pub const CLASS_MOULD: usize = offset_of!(Boxed<Class>, body.mould);
pub const CLASS_DEFAULTS: usize = offset_of!(Boxed<Class>, body.defaults);

pub const ROUTINE_LEAST_ARGS: usize = offset_of!(Routine, least_args);
pub const ROUTINE_SPARE_ARGS: usize = offset_of!(Routine, spare_args);
pub const ROUTINE_ENTRY_CODE: usize = offset_of!(Routine, entry_code);

pub const HEAP_FUEL: usize = offset_of!(Heap, fuel);
pub const HEAP_SEND_ENTRIES: usize = offset_of!(Heap, classes.sends.entries);
pub const HEAP_SEND_ROWS: usize = offset_of!(Heap, classes.sends.rows);

pub const fn body<T>() -> usize {
    offset_of!(Boxed<T>, body)
}

/// The size of a boxed `T`, and the word that names its type.
pub fn boxed<T: Object>() -> (usize, u64) {
    (
        size_of::<Boxed<T>>(),
        std::ptr::from_ref(Boxed::<T>::TYPE).expose_provenance() as u64,
    )
}

/// The free list for objects of this size, if they have one.
pub fn heap_free_list(bytes: usize) -> Option<usize> {
    super::space::Space::free_list(bytes).map(|list| offset_of!(Heap, space) + list)
}

/// Where a `Vec` keeps its pointer. Rust does not promise the order of its parts, so this looks at one.
#[allow(unsafe_code)]
pub static VEC_START: LazyLock<usize> = LazyLock::new(|| {
    let sample = vec![super::Value::NIL];
    // SAFETY: a `Vec` is documented to be three words: a pointer, a capacity and a length.
    let words: [usize; 3] = unsafe { std::mem::transmute_copy(&sample) };
    words
        .iter()
        .position(|&word| word == sample.as_ptr().addr())
        .expect("as documented")
        * size_of::<usize>()
});
