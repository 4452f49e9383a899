//! The objects that are just a row of values after a header: cells, closures and instances.

#![allow(unsafe_code)]

use std::ptr::NonNull;

use super::{Class, Gc, Header, Heap, Immortal, Kind, Layout, Routine, Value};
use crate::code::ClassId;

/// A variable that closures share and assign.
#[repr(C)]
pub struct Cell {
    header: Header,
    value: Value,
}

/// A routine, followed by what it captured.
#[repr(C)]
pub struct Closure {
    header: Header,
    routine: &'static Routine,
}

/// Followed by one value for each field of its layout.
#[repr(C)]
pub struct Instance {
    header: Header,
}

/// The row of values that follows a `T`.
#[inline(always)]
fn row<T>(object: Gc<T>, len: usize) -> NonNull<[Value]> {
    // SAFETY: this is at most one past the end of the object.
    NonNull::slice_from_raw_parts(unsafe { object.header().cast::<T>().add(1).cast() }, len)
}

/// # Safety
/// The object must be a live cell, closure or instance.
#[inline(always)]
pub(super) unsafe fn values(object: NonNull<Header>) -> NonNull<[Value]> {
    // SAFETY: the caller says that it is alive.
    match unsafe { object.read() }.kind {
        Kind::Instance => Gc::<Instance>::new(object).fields(),
        Kind::Closure => Gc::<Closure>::new(object).captures(),
        _ => row(Gc::<Header>::new(object), 1),
    }
}

impl Value {
    #[inline(always)]
    pub fn as_cell(self) -> Option<Gc<Cell>> {
        self.of_kind(Kind::Cell)
    }

    #[inline(always)]
    pub fn as_closure(self) -> Option<Gc<Closure>> {
        self.of_kind(Kind::Closure)
    }

    #[inline(always)]
    pub fn as_instance(self) -> Option<Gc<Instance>> {
        self.of_kind(Kind::Instance)
    }
}

impl Gc<Cell> {
    #[inline(always)]
    pub fn get(self) -> Value {
        // SAFETY: alive by rules 1 and 2. No reference to a cell is ever held.
        unsafe { (*self.header().cast::<Cell>().as_ptr()).value }
    }
}

impl Gc<Closure> {
    #[inline(always)]
    pub fn routine(self) -> &'static Routine {
        // SAFETY: alive by rules 1 and 2, and never changed.
        unsafe { (*self.header().cast::<Closure>().as_ptr()).routine }
    }

    #[inline(always)]
    fn captures(self) -> NonNull<[Value]> {
        row(self, self.routine().captured.len())
    }

    /// # Safety
    /// The closure must have that many captures.
    #[inline(always)]
    pub(crate) unsafe fn capture(self, index: u16) -> Value {
        // SAFETY: in bounds, as the caller says.
        unsafe { row(self, 0).cast::<Value>().add(index.into()).read() }
    }
}

impl Gc<Instance> {
    #[inline(always)]
    pub fn layout(self) -> &'static Layout {
        // SAFETY: alive by rules 1 and 2.
        Layout::by_id(unsafe { self.header().read() }.layout)
    }

    #[inline(always)]
    fn fields(self) -> NonNull<[Value]> {
        // SAFETY: alive by rules 1 and 2.
        row(
            self,
            Layout::width_of(unsafe { self.header().read() }.layout),
        )
    }

    /// # Safety
    /// The instance's layout must have this slot.
    #[inline(always)]
    pub(crate) unsafe fn field(self, slot: usize) -> Value {
        // SAFETY: in bounds, as the caller says.
        unsafe { row(self, 0).cast::<Value>().add(slot).read() }
    }
}

impl Heap {
    /// Allocates a `T` with a row of `len` values, given by `value_at`.
    #[inline(always)]
    fn with_row<T>(
        &mut self,
        head: T,
        len: usize,
        mut value_at: impl FnMut(usize) -> Value,
    ) -> Gc<T> {
        let object = Gc::new(self.allocate(size_of::<T>() + len * size_of::<Value>()));
        // SAFETY: the place is free, and large enough for both.
        unsafe {
            object.header().cast().write(head);
            (0..len).for_each(|index| row(object, len).cast().add(index).write(value_at(index)));
        }
        object
    }

    #[inline(always)]
    pub fn cell(&mut self, value: Value) -> Gc<Cell> {
        self.with_row(
            Cell {
                header: Header::new(Kind::Cell, ClassId::INTERNAL, 0),
                value,
            },
            0,
            |_| value,
        )
    }

    #[inline(always)]
    pub fn set_cell(&mut self, cell: Gc<Cell>, value: Value) {
        // SAFETY: alive by rules 1 and 2, and ours to write by rule 3.
        unsafe { (*cell.header().cast::<Cell>().as_ptr()).value = value };
        self.barrier_for(cell.header(), value);
    }

    /// `capture_at` must give a cell wherever the routine expects one.
    #[inline(always)]
    pub(crate) fn closure(
        &mut self,
        routine: &'static Routine,
        capture_at: impl FnMut(usize) -> Value,
    ) -> Gc<Closure> {
        let header = Header::new(Kind::Closure, ClassId::FUNCTION, 0);
        self.with_row(
            Closure { header, routine },
            routine.captured.len(),
            capture_at,
        )
    }

    /// A closure of a routine that `compile_within` made for the captures of `original`.
    pub fn closure_like(
        &mut self,
        routine: &'static Routine,
        original: Gc<Closure>,
    ) -> Option<Gc<Closure>> {
        let cells =
            |routine: &'static Routine| routine.captured.iter().map(|captured| captured.in_cell);
        let captures = self.captures(original).to_vec();
        cells(routine)
            .eq(cells(original.routine()))
            .then(|| self.closure(routine, |index| captures[index]))
    }

    /// A closure of a routine that `compile_within` made for these cells, and no others.
    pub fn closure_over(&mut self, routine: &'static Routine, cells: &[Gc<Cell>]) -> Gc<Closure> {
        self.closure(routine, |index| cells[index].value())
    }

    /// A closure whose captured variables have no values yet: each is `ABSENT` in a cell of its own, or else nil.
    pub fn blank_closure(&mut self, routine: &'static Routine) -> Gc<Closure> {
        let mut captures = Vec::with_capacity(routine.captured.len());
        for captured in &routine.captured {
            captures.push(match captured.in_cell {
                true => self.cell(Value::ABSENT).value(),
                false => Value::NIL,
            });
        }
        self.closure(routine, |index| captures[index])
    }

    /// Gives values to the first variables of a closure from `blank_closure`, which must not have run yet.
    pub fn fill_closure(&mut self, closure: Gc<Closure>, values: &[Value]) {
        for (index, &value) in values.iter().enumerate().take(self.captures(closure).len()) {
            match self.captures(closure)[index].as_cell() {
                Some(cell) => self.set_cell(cell, value),
                None => self.captures_mut(closure)[index] = value,
            }
        }
    }

    /// In the order of the routine's `captured`. Those that are assigned are cells.
    pub fn captures(&self, closure: Gc<Closure>) -> &[Value] {
        // SAFETY: alive by rules 1 and 2, and not being written by rule 3.
        unsafe { closure.captures().as_ref() }
    }

    /// An instance with its class's default fields.
    #[inline(always)]
    pub fn instance(&mut self, class: Gc<Class>) -> Gc<Instance> {
        // SAFETY: allocating does not touch the class, so this borrow may overlap it.
        let class = unsafe { class.body().as_ref() };
        self.instance_of(class.id(), class.layout(), |slot| {
            class.defaults().get(slot).copied().unwrap_or_default()
        })
    }

    #[inline(always)]
    pub(crate) fn instance_of(
        &mut self,
        class: ClassId,
        layout: &Layout,
        field_at: impl FnMut(usize) -> Value,
    ) -> Gc<Instance> {
        let header = Header {
            layout: layout.id(),
            ..Header::new(Kind::Instance, class, 0)
        };
        self.with_row(Instance { header }, layout.fields().len(), field_at)
    }

    /// In the order of the instance's layout.
    #[inline(always)]
    pub fn fields(&self, instance: Gc<Instance>) -> &[Value] {
        // SAFETY: alive by rules 1 and 2, and not being written by rule 3.
        unsafe { instance.fields().as_ref() }
    }

    #[inline(always)]
    pub fn fields_mut(&mut self, instance: Gc<Instance>) -> &mut [Value] {
        self.barrier(instance.header());
        // SAFETY: alive by rules 1 and 2, and ours to write by rule 3.
        unsafe { instance.fields().as_mut() }
    }

    /// For the copier, which fills a closure in after making it.
    pub(crate) fn captures_mut(&mut self, closure: Gc<Closure>) -> &mut [Value] {
        self.barrier(closure.header());
        // SAFETY: as in `fields_mut`. An immortal closure has no captures to write.
        unsafe { closure.captures().as_mut() }
    }

    /// # Safety
    /// The instance's layout must have this slot.
    #[inline(always)]
    pub(crate) unsafe fn set_field_at(
        &mut self,
        instance: Gc<Instance>,
        slot: usize,
        value: Value,
    ) {
        // SAFETY: in bounds as the caller says, and ours to write by rule 3.
        unsafe { row(instance, 0).cast::<Value>().add(slot).write(value) };
        self.barrier_for(instance.header(), value);
    }
}

impl Immortal {
    /// No collector looks at its captures, so it has none.
    pub(super) fn closure(routine: &'static Routine) -> Immortal {
        let header = Header::new(Kind::Closure, ClassId::FUNCTION, 0).immortal();
        Immortal::from_header(
            NonNull::from(Box::leak(Box::new(Closure { header, routine }))).cast(),
        )
    }
}
