//! Object headers, typed pointers, and Rust values that live in the heap.

#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut, Index};
use std::ptr::NonNull;

use super::{Class, Dict, Heap, Immortal, List, Trace, Value};
use crate::code::ClassId;

/// How an object is laid out after its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Free,
    Str,
    Cell,
    Closure,
    Instance,
    /// A boxed [`List`] of the class `LIST`, which the interpreter may use directly.
    List,
    /// A [`List`] of another class that the interpreter may read, and store one class of value in.
    Checked,
    /// A boxed [`Dict`] of the class `DICT`.
    Dict,
    /// A boxed [`Class`].
    Class,
    /// Any other [`Object`].
    Boxed,
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Header {
    pub class: ClassId,
    /// An instance's layout, or zero. For a checked list, the class that it accepts, counted down from the top.
    pub layout: u16,
    pub kind: Kind,
    pub flags: u8,
}

impl Header {
    /// The two colours of mark. Each major collection changes colour, and so unmarks everything at once.
    pub const COLOURS: u8 = 0b11;
    /// Old, and not written since the last collection. The write barrier watches for this.
    pub const CLEAN: u8 = 1 << 2;
    /// Has a destructor to run.
    pub const OWNS: u8 = 1 << 3;
    pub const ASCII: u8 = 1 << 4;
    /// The copier has seen it, and borrowed `class` to say where the copy is.
    pub const VISITED: u8 = 1 << 5;
    /// A string whose bytes are not in its cell.
    pub const LONG: u8 = 1 << 6;

    #[inline(always)]
    pub(crate) const fn new(kind: Kind, class: ClassId, flags: u8) -> Header {
        Header {
            class,
            layout: 0,
            kind,
            flags,
        }
    }

    const CHECKED_TOP: u16 = u16::MAX - 1;

    /// The class that a checked list accepts, given the `layout` of its header.
    pub fn accepted(layout: u16) -> ClassId {
        ClassId((Header::CHECKED_TOP - layout).into())
    }

    /// Marked in both colours, so that no collector ever writes to it.
    pub(super) const fn immortal(self) -> Header {
        Header {
            flags: self.flags | Header::COLOURS,
            ..self
        }
    }

    #[inline(always)]
    pub fn is_immortal(self) -> bool {
        self.flags & Header::COLOURS == Header::COLOURS
    }
}

/// A Rust value that can live in the heap. It is dropped some time after it becomes unreachable, and
/// its destructor must not look at the values that it holds.
pub trait Object: Trace + Any {
    /// Roughly how many bytes it owns outside the heap, so that they count towards a collection.
    #[inline(always)]
    fn footprint(&self) -> usize {
        0
    }
}

pub(super) struct Type {
    id: TypeId,
    body: unsafe fn(NonNull<Header>) -> NonNull<dyn Object>,
}

#[repr(C)]
pub(super) struct Boxed<T> {
    header: Header,
    pub(super) of: &'static Type,
    pub(super) body: T,
}

impl<T: Object> Boxed<T> {
    pub(super) const TYPE: &Type = &Type {
        id: TypeId::of::<T>(),
        body: |header| Gc::<T>::new(header).body(),
    };

    #[inline(always)]
    pub(super) fn new(class: ClassId, body: T) -> Boxed<T> {
        const {
            assert!(
                align_of::<T>() <= align_of::<Header>(),
                "the heap aligns objects to 8 bytes"
            )
        };
        let flags = if std::mem::needs_drop::<T>() {
            Header::OWNS
        } else {
            0
        };
        let header = Header::new(boxed_kind(TypeId::of::<T>(), class), class, flags);
        Boxed {
            header,
            of: Boxed::<T>::TYPE,
            body,
        }
    }

    #[inline(always)]
    pub(super) fn without_destructor(self) -> Boxed<T> {
        Boxed {
            header: Header {
                flags: 0,
                ..self.header
            },
            ..self
        }
    }
}

#[inline(always)]
fn boxed_kind(id: TypeId, class: ClassId) -> Kind {
    match class {
        ClassId::LIST if id == TypeId::of::<List>() => Kind::List,
        ClassId::DICT if id == TypeId::of::<Dict>() => Kind::Dict,
        _ if id == TypeId::of::<Class>() => Kind::Class,
        _ => Kind::Boxed,
    }
}

/// # Safety
/// The object must be a `Boxed` that has not been dropped.
#[inline(always)]
unsafe fn type_of(header: NonNull<Header>) -> &'static Type {
    // SAFETY: the type follows the header, whatever the body is.
    unsafe { (*header.cast::<Boxed<()>>().as_ptr()).of }
}

/// # Safety
/// As for `type_of`.
#[inline(always)]
pub(super) unsafe fn body_of(header: NonNull<Header>) -> NonNull<dyn Object> {
    // SAFETY: the function was made for this object's own type.
    unsafe { (type_of(header).body)(header) }
}

/// A pointer to an object of a known type. Read it with `heap[gc]`, and write it with `heap.edit(gc)`.
pub struct Gc<T>(NonNull<Header>, PhantomData<T>);

impl<T> Gc<T> {
    #[inline(always)]
    pub(super) fn new(header: NonNull<Header>) -> Gc<T> {
        Gc(header, PhantomData)
    }

    #[inline(always)]
    pub(super) fn header(self) -> NonNull<Header> {
        self.0
    }

    #[inline(always)]
    pub fn value(self) -> Value {
        Value::from_header(self.0)
    }
}

impl<T: Object> Gc<T> {
    /// Any object that has this word is a `T`, although a `T` may have another.
    pub(crate) fn type_word(self) -> u64 {
        // SAFETY: it is a live `Boxed`, by rules 1 and 2.
        std::ptr::from_ref(unsafe { type_of(self.0) }).expose_provenance() as u64
    }

    #[inline(always)]
    pub(crate) fn body(self) -> NonNull<T> {
        // SAFETY: a `Gc<T>` is made only for a `Boxed<T>`, so the offset is inside it.
        unsafe { self.0.byte_add(std::mem::offset_of!(Boxed<T>, body)).cast() }
    }
}

impl<T> Clone for Gc<T> {
    fn clone(&self) -> Gc<T> {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    fn eq(&self, other: &Gc<T>) -> bool {
        self.0 == other.0
    }
}

impl<T> From<Gc<T>> for Value {
    fn from(object: Gc<T>) -> Value {
        object.value()
    }
}

impl Value {
    /// The object, if it is a `T`, whatever its class.
    #[inline(always)]
    pub fn cast<T: Object>(self) -> Option<Gc<T>> {
        let (header, id) = (self.header()?, TypeId::of::<T>());
        let matches = match self.kind() {
            Kind::List | Kind::Checked => id == TypeId::of::<List>(),
            Kind::Dict => id == TypeId::of::<Dict>(),
            Kind::Class => id == TypeId::of::<Class>(),
            // SAFETY: the kind says that it is a `Boxed`, and it is alive by rules 1 and 2.
            Kind::Boxed => unsafe { type_of(header) }.id == id,
            _ => false,
        };
        matches.then(|| Gc::new(header))
    }

    /// A `List` of the class `LIST`.
    #[inline(always)]
    pub fn as_list(self) -> Option<Gc<List>> {
        self.of_kind(Kind::List)
    }

    /// A list whose elements can be read with no help from the language.
    #[inline(always)]
    pub(crate) fn as_readable_list(self) -> Option<Gc<List>> {
        self.as_list().or_else(|| self.of_kind(Kind::Checked))
    }

    /// A list that `element` can be stored in with no help from the language.
    #[inline(always)]
    pub(crate) fn as_list_for(self, element: Value) -> Option<Gc<List>> {
        self.as_list().or_else(|| {
            self.of_kind(Kind::Checked)
                .filter(|_| Header::accepted(self.layout_id()) == element.class())
        })
    }

    /// A `Dict` of the class `DICT`.
    #[inline(always)]
    pub fn as_dict(self) -> Option<Gc<Dict>> {
        self.of_kind(Kind::Dict)
    }

    #[inline(always)]
    pub(super) fn of_kind<T>(self, kind: Kind) -> Option<Gc<T>> {
        if self.kind() == kind {
            // SAFETY: only an object has a kind other than `Free`, which no caller asks for.
            Some(Gc::new(unsafe { self.header_unchecked() }))
        } else {
            None
        }
    }
}

impl Immortal {
    /// Leaks an object that holds no values of any heap, as `Sync` proves.
    pub(super) fn leak<T: Object + Sync>(class: ClassId, body: T) -> Immortal {
        let boxed = Box::leak(Box::new(Boxed::new(class, body)));
        boxed.header = boxed.header.immortal();
        Immortal::from_header(NonNull::from(boxed).cast())
    }
}

impl Heap {
    #[inline(always)]
    pub fn alloc<T: Object>(&mut self, class: ClassId, body: T) -> Gc<T> {
        self.charge(body.footprint());
        // With nothing to drop on unwinding, the body need not be built on the stack first.
        let body = ManuallyDrop::new(body);
        let place = self.allocate(size_of::<Boxed<T>>());
        let body = ManuallyDrop::into_inner(body);
        // SAFETY: the place is free, large enough, and aligned as `Boxed::new` asserts.
        unsafe { place.cast().write(Boxed::new(class, body)) };
        Gc::new(place)
    }

    /// The object behind a value, if it is a `T`.
    #[inline(always)]
    pub fn get<T: Object>(&self, value: Value) -> Option<&T> {
        value.cast().map(|object| &self[object])
    }

    /// Write access to an object.
    #[inline(always)]
    pub fn edit<T: Object>(&mut self, object: Gc<T>) -> Edit<'_, T> {
        let has_row =
            TypeId::of::<T>() == TypeId::of::<List>() || TypeId::of::<T>() == TypeId::of::<Dict>();
        // SAFETY: the object is alive, by rules 1 and 2.
        if has_row && unsafe { object.0.read() }.flags & Header::OWNS == 0 {
            self.move_row_out(object.0);
        }
        self.barrier(object.0);
        Edit {
            before: self[object].footprint(),
            heap: self,
            object,
        }
    }

    /// Gives a list of a class of the language's own the operators' fast paths: for all reading, and for
    /// storing values of exactly this class, if it is built in.
    pub fn mark_checked(&mut self, list: Gc<List>, accepted: ClassId) {
        let unused = |layout: &u16| {
            usize::from(*layout) > super::Layout::LIMIT + 1 && self.is_built_in(accepted)
        };
        let layout = |class: ClassId| {
            Header::CHECKED_TOP.saturating_sub(class.0.try_into().unwrap_or(u16::MAX))
        };
        let layout = Some(layout(accepted))
            .filter(unused)
            .unwrap_or(layout(ClassId::INTERNAL));
        // SAFETY: the list is alive and ours. No real layout has this id, so no inline cache matches it.
        unsafe {
            list.0.write(Header {
                kind: Kind::Checked,
                layout,
                ..list.0.read()
            })
        }
    }

    /// Moves one object to another class. A constant belongs to every isolate, so it refuses.
    #[must_use]
    pub fn set_class(&mut self, value: Value, class: ClassId) -> bool {
        let Some(mut header) = value.header().filter(|_| Immortal::new(value).is_none()) else {
            return false;
        };
        self.barrier(header);
        // SAFETY: the object is alive and ours, and only a `Boxed` has its type read.
        unsafe {
            if matches!(
                header.as_ref().kind,
                Kind::List | Kind::Checked | Kind::Dict | Kind::Boxed
            ) {
                header.as_mut().layout = 0;
                header.as_mut().kind = boxed_kind(type_of(header).id, class);
            }
            header.as_mut().class = class;
        }
        true
    }
}

impl<T: Object> Index<Gc<T>> for Heap {
    type Output = T;

    #[inline(always)]
    fn index(&self, object: Gc<T>) -> &T {
        // SAFETY: alive by rules 1 and 2, and not being written by rule 3.
        unsafe { object.body().as_ref() }
    }
}

/// Write access to an object. When it ends, any growth is counted towards the next collection.
pub struct Edit<'heap, T: Object> {
    heap: &'heap mut Heap,
    object: Gc<T>,
    before: usize,
}

impl<T: Object> Deref for Edit<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.heap[self.object]
    }
}

impl<T: Object> DerefMut for Edit<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we hold the heap exclusively (rule 3). No immortal type can be named outside this folder.
        unsafe { self.object.body().as_mut() }
    }
}

impl<T: Object> Drop for Edit<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        let after = self.footprint();
        if after > self.before {
            self.heap.charge_growth(self.object.0, after - self.before);
        }
    }
}
