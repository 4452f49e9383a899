//! A coroutine's guest frames, in one growable row of values.
//!
//! ```text
//! | link | closure | register 0 | register 1 | ...
//!                  ^ base
//! ```
//!
//! A callee's frame overlaps the top of its caller's, so arguments are already in place. The link holds the
//! caller's `pc` and the distance back to its base, and is tagged so as not to look like an object.
//!
//! **Invariant:** every slot holds a valid value, and the running frame's registers are all inside the
//! row. Registers are not cleared on entry; instead each collection clears all that are not in use.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::LazyLock;

use super::{Outcome, Vm, link};
use crate::code::{Function, Op, Reg};
use crate::heap::{Routine, Trace, Tracer, Value};

/// The link and the closure.
pub const HEADER: usize = 2;
/// 256 MiB, which is 500,000 frames of 65 registers, or millions of ordinary ones.
const MAX_SLOTS: usize = 1 << 25;
/// A row up to this long grows only as far as it must, since there may be a million of them.
const SMALL_SLOTS: usize = 64;
/// How many frames may lie between a wait and the loop that it is part of.
const WAITING_FRAMES: usize = 3;
const LINK_TAG: u64 = 1;
const DISTANCE_SHIFT: u32 = 48;

/// Under every stack lies a frame that has just "called" the coroutine's function.
static BOTTOM: LazyLock<&Routine> = LazyLock::new(|| {
    link(Function::assemble(
        "<bottom>",
        1,
        vec![Op::Move { dst: 0, src: 0 }, Op::Finish],
    ))
});

pub struct Stack {
    start: *mut Value,
    pub(super) end: *mut Value,
    pub(super) base: *mut Value,
    /// Just after the instruction that is running, or is waiting for its result.
    pub(super) pc: *const Op,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub routine: &'static Routine,
    /// The index of the instruction that it is at.
    pub at: u32,
    base: *mut Value,
}

impl Frame {
    /// The register that its call will overwrite, if nothing can read that first.
    fn awaited(self) -> Option<Reg> {
        let op = &self.routine.ops[self.at as usize];
        let (dst, window) = op.dst().zip(op.window())?;
        let is_read = dst >= window
            || matches!(*op, Op::Call { callee, .. } if callee == dst)
            || self
                .routine
                .handlers
                .iter()
                .any(|handler| handler.covers.contains(&self.at));
        (!is_read).then_some(dst)
    }
}

/// The link that returns to `pc`, in a frame whose base is this many slots lower.
#[inline(always)]
pub fn make_link(pc: *const Op, distance: usize) -> Value {
    // SAFETY: with the tag, these bits spell neither an object nor a native.
    unsafe {
        Value::from_bits(
            pc.expose_provenance() as u64 | LINK_TAG | (distance as u64) << DISTANCE_SHIFT,
        )
    }
}

/// The caller's `pc` and base.
///
/// # Safety
/// `base` must be that of a frame other than the bottom one.
#[inline(always)]
pub(super) unsafe fn follow_link(base: *mut Value) -> (*const Op, *mut Value) {
    // SAFETY: such a frame has a link, which leads to a frame in the same row.
    unsafe {
        let link = base.sub(HEADER).read().bits();
        let pc = ((link << (64 - DISTANCE_SHIFT) >> (64 - DISTANCE_SHIFT)) - LINK_TAG) as usize;
        (
            ptr::with_exposed_provenance(pc),
            base.sub((link >> DISTANCE_SHIFT) as usize),
        )
    }
}

/// Stores the result of the instruction before `pc`.
///
/// # Safety
/// That instruction must be one with a `dst`, in the frame at `base`.
#[inline(always)]
pub(super) unsafe fn store_result(pc: *const Op, base: *mut Value, value: Value) {
    // SAFETY: `Op` is `repr(u16)`, so a variant's first field follows the two-byte tag.
    unsafe {
        base.add(pc.sub(1).cast::<Reg>().add(1).read().into())
            .write(value)
    }
}

impl Default for Stack {
    /// No frames and no memory. It must be `prepare`d before it runs.
    #[inline]
    fn default() -> Stack {
        let nowhere = ptr::dangling_mut();
        Stack {
            start: nowhere,
            end: nowhere,
            base: nowhere,
            pc: ptr::null(),
        }
    }
}

impl Stack {
    /// Leaves only the bottom frame, with room above it for a frame of `registers`.
    #[inline(always)]
    pub fn prepare(&mut self, registers: usize) {
        assert!(
            self.reserve(2 * HEADER + 1 + registers),
            "there is no memory for a first frame"
        );
        self.slots_mut()[HEADER - 1] = BOTTOM.value();
        // SAFETY: the row has room for the bottom frame, whose routine has two instructions.
        (self.base, self.pc) = unsafe { (self.start.add(HEADER), BOTTOM.entry().add(1)) };
    }

    /// A word at a time. `pc` and `base` have just been stored singly, and a wider load would stall on that.
    #[inline(always)]
    pub fn swap(&mut self, other: &mut Stack) {
        fn exchange<T: Copy>(own: &mut T, other: &mut T) {
            // SAFETY: both are plain references.
            (*own, *other) = unsafe { (ptr::read_volatile(other), ptr::read_volatile(own)) };
        }
        exchange(&mut self.start, &mut other.start);
        exchange(&mut self.end, &mut other.end);
        exchange(&mut self.base, &mut other.base);
        exchange(&mut self.pc, &mut other.pc);
    }

    /// After `prepare`, calls a closure that takes these arguments as they are.
    #[inline(always)]
    pub(super) fn push_first_frame(&mut self, closure: Value, args: &[Value]) {
        let window = self.slot_of(1);
        self.slots_mut()[window + HEADER..]
            .iter_mut()
            .zip(args)
            .for_each(|(slot, &arg)| *slot = arg);
        closure
            .as_closure()
            .into_iter()
            .for_each(|own| self.push_frame(window, closure, own.routine()));
    }

    /// Forgets its frames and values, so that it can be kept for another coroutine without being traced.
    #[inline]
    pub fn clear(&mut self) {
        self.slots_mut().fill(Value::NIL);
        self.pc = ptr::null();
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        // SAFETY: both are in the one row.
        unsafe { self.end.offset_from_unsigned(self.start) }
    }

    #[inline(always)]
    pub(super) fn slots(&self) -> &[Value] {
        // SAFETY: the row is ours, and every slot is valid.
        unsafe { std::slice::from_raw_parts(self.start, self.capacity()) }
    }

    #[inline(always)]
    pub(super) fn slots_mut(&mut self) -> &mut [Value] {
        // SAFETY: as in `slots`.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.capacity()) }
    }

    /// The slot of one of the running frame's registers.
    #[inline(always)]
    pub(super) fn slot_of(&self, register: Reg) -> usize {
        // SAFETY: both are in the one row.
        unsafe { self.base.offset_from_unsigned(self.start) + usize::from(register) }
    }

    #[inline(always)]
    pub(super) fn register(&self, register: Reg) -> Value {
        self.slots()[self.slot_of(register)]
    }

    #[inline(always)]
    pub(super) fn set_register(&mut self, register: Reg, value: Value) {
        let slot = self.slot_of(register);
        self.slots_mut()[slot] = value;
    }

    /// Makes the row at least this long. False if that would pass the limit, or the system refuses.
    #[inline(always)]
    pub(super) fn reserve(&mut self, len: usize) -> bool {
        if len > self.capacity() && len <= MAX_SLOTS {
            let roomy = if len <= SMALL_SLOTS {
                len.next_multiple_of(4)
            } else {
                self.capacity() * 2
            };
            self.resize(len.max(roomy).min(MAX_SLOTS));
        }
        len <= self.capacity()
    }

    #[inline(never)]
    fn resize(&mut self, len: usize) {
        let base = self.slot_of(0);
        // SAFETY: the row is a leaked boxed slice, and is leaked again.
        unsafe {
            let mut row = Box::from_raw(self.slots_mut()).into_vec();
            if row.try_reserve_exact(len.saturating_sub(row.len())).is_ok() {
                row.resize(len, Value::NIL);
            }
            let len = row.len();
            self.start = Box::into_raw(row.into_boxed_slice()).cast();
            (self.end, self.base) = (self.start.add(len), self.start.add(base));
        }
    }

    /// Moves its frames to a row that is no longer than they need, and is left clear. Only between instructions.
    pub(crate) fn take_fitted(&mut self) -> Stack {
        let top = |frame: Frame| {
            frame.base.addr() + usize::from(frame.routine.registers) * size_of::<Value>()
        };
        let len = (self.frames().map(top).max().unwrap_or(self.start.addr()) - self.start.addr())
            / size_of::<Value>();
        let start = Box::into_raw(Box::<[Value]>::from(&self.slots()[..len])).cast::<Value>();
        // SAFETY: the new row holds every frame, each at its old offset.
        let fitted = unsafe {
            Stack {
                start,
                end: start.add(len),
                base: start.add(self.slot_of(0)),
                pc: self.pc,
            }
        };
        self.clear();
        fitted
    }

    /// Gives back what a deep recursion left unused. Only between instructions.
    pub(super) fn shrink(&mut self) {
        // A caller's registers may reach above its callee's, by at most a frame's greatest size.
        let needed = self.slot_of(0) + 2 * usize::from(Reg::MAX);
        if self.capacity() > needed * 4 {
            self.resize(needed * 2);
        }
    }

    /// Starts running the closure whose arguments follow the header at `window`. The caller has reserved
    /// room for its registers.
    #[inline(always)]
    pub(super) fn push_frame(&mut self, window: usize, closure: Value, routine: &Routine) {
        let distance = window + HEADER - self.slot_of(0);
        assert!(window + HEADER + usize::from(routine.registers) <= self.capacity());
        let header = [make_link(self.pc, distance), closure];
        self.slots_mut()[window..window + HEADER].copy_from_slice(&header);
        // SAFETY: asserted above.
        (self.base, self.pc) = (unsafe { self.base.add(distance) }, routine.entry());
    }

    /// The routine of the running frame.
    #[inline(always)]
    pub(super) fn routine(&self) -> &'static Routine {
        // SAFETY: every frame has a closure.
        unsafe {
            self.base
                .sub(1)
                .read()
                .as_closure()
                .unwrap_unchecked()
                .routine()
        }
    }

    /// Compiled code that starts where the running frame is about to.
    #[inline(always)]
    pub(super) fn code(&self) -> Option<usize> {
        let routine = self.routine();
        routine.site(routine.index_of(self.pc)).code()
    }

    /// Whether the coroutine's function has returned.
    #[inline(always)]
    pub(super) fn is_finished(&self) -> bool {
        self.slot_of(0) == HEADER
    }

    /// The instruction that the running frame is at.
    #[inline(always)]
    pub(super) fn current_op(&self) -> &'static Op {
        // SAFETY: `pc` is just after an instruction of a routine, and routines are never freed.
        unsafe { &*self.pc.sub(1) }
    }

    /// Moves `pc` by whole instructions. It must stay within the routine.
    #[inline(always)]
    pub(super) fn step(&mut self, instructions: isize) {
        self.pc = self.pc.wrapping_offset(instructions);
    }

    /// The result that the running frame was last given.
    #[inline(always)]
    pub(super) fn delivered(&self) -> Option<Value> {
        self.current_op().dst().map(|dst| self.register(dst))
    }

    /// Gives the running frame the result that it is waiting for.
    #[inline(always)]
    pub(super) fn deliver(&mut self, value: Value) {
        // SAFETY: a frame waits only at an instruction with a `dst`.
        unsafe { store_result(self.pc, self.base, value) }
    }

    /// Pops down to `frame`, which must be one of ours, and goes on at instruction `target`.
    pub(super) fn land(&mut self, frame: Frame, target: u32) {
        (self.base, self.pc) = (frame.base, &frame.routine.ops[target as usize]);
    }

    /// A register of `frame`, which must be one of ours.
    pub(super) fn register_of(&self, frame: Frame, register: Reg) -> Value {
        self.slots()
            [(frame.base.addr() - self.start.addr()) / size_of::<Value>() + usize::from(register)]
    }

    /// From the running frame down. They are stale once the stack changes.
    #[inline]
    pub fn frames(&self) -> impl Iterator<Item = Frame> + use<> {
        let bottom = self.start.wrapping_add(HEADER);
        let first = (!self.pc.is_null()).then_some((self.pc, self.base));
        // SAFETY: every frame has a closure, and all but the bottom one a link.
        unsafe {
            std::iter::successors(first, move |&(_, base)| {
                (base != bottom).then(|| follow_link(base))
            })
            .map(|(pc, base)| {
                let routine = base.sub(1).read().as_closure().unwrap_unchecked().routine();
                Frame {
                    routine,
                    at: pc.offset_from_unsigned(routine.entry()) as u32 - 1,
                    base,
                }
            })
        }
    }
}

impl Trace for Stack {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.unowned_bytes += size_of_val(self.slots());
        let Some(frame) = self.frames().next() else {
            return;
        };
        let top = self.slot_of(frame.routine.live[frame.at as usize]);
        // SAFETY: the row is a separate allocation, to which no reference is held during a collection.
        unsafe {
            std::slice::from_raw_parts_mut(self.start.add(top), self.capacity() - top)
                .fill(Value::NIL);
            // Otherwise a loop that receives would keep each message alive while it waits for the next.
            for frame in self.frames().take(WAITING_FRAMES) {
                frame
                    .awaited()
                    .into_iter()
                    .for_each(|dst| frame.base.add(dst.into()).write(Value::NIL));
            }
        }
        self.slots()[..top].trace(tracer);
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the row is a leaked boxed slice, or empty.
        drop(unsafe { Box::from_raw(self.slots_mut()) });
    }
}

impl Vm {
    /// Lends a native or a hook some slots of the running stack, as its arguments.
    #[inline(always)]
    pub(super) fn with_slots(
        &mut self,
        slots: std::ops::Range<usize>,
        native: impl FnOnce(&mut Vm, &[Value]) -> Outcome,
    ) -> Outcome {
        let args = ptr::from_ref(&self.roots.running.stack.slots()[slots]);
        // SAFETY: a native can set the running stack aside, but nothing that it can reach writes to that
        // stack or frees it before the native returns.
        native(self, unsafe { &*args })
    }
}
