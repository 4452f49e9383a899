//! The instruction set.
//!
//! Two rules keep the interpreter small, and let a compiler leave and re-enter a frame anywhere:
//!
//! 1. An instruction that can call or park has `dst` as its first field. Whatever it starts puts its
//!    result there, and the frame carries on with the next instruction.
//! 2. So a branch that can call is followed by a *tail* that finishes the job from `dst`. The fast path
//!    skips the tail.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{ClassId, Global, Operator, Symbol, Truth};

/// A register of the running frame.
pub type Reg = u16;

/// Set in a call's `count` when keys are among its arguments. No plain signature accepts such a count.
pub const KEYED: u32 = 1 << 31;

/// An index into one of the function's tables, until linking replaces it with what it names.
#[derive(Clone, Copy, Debug)]
pub struct Linked(pub u64);

/// What a compare-and-jump tests when its operands are not both integers.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub operator: Operator,
    /// The result on which to jump.
    pub sense: bool,
}

/// An inline cache: a layout's id and a field's slot in it. That fact is true in every isolate and for
/// ever, so the cache is shared and never invalidated.
#[derive(Debug)]
pub struct FieldCache(AtomicU32);

impl FieldCache {
    const EMPTY: u32 = u32::MAX;

    pub fn empty() -> FieldCache {
        FieldCache(AtomicU32::new(FieldCache::EMPTY))
    }

    #[inline(always)]
    pub fn slot(&self, layout: u16) -> Option<usize> {
        let word = self.0.load(Ordering::Relaxed);
        (word as u16 == layout).then_some(word as usize >> 16)
    }

    /// The first layout stays, so that threads at a polymorphic site do not fight over the cache line.
    pub fn offer(&self, layout: u16, slot: u16) {
        if self.0.load(Ordering::Relaxed) == FieldCache::EMPTY {
            self.0
                .store(u32::from(slot) << 16 | u32::from(layout), Ordering::Relaxed);
        }
    }
}

/// One instruction. A `jump` is in bytes, from the instruction that follows.
///
/// A call's `window` is two registers for the callee's frame header, followed by its arguments.
#[derive(Debug)]
#[allow(dead_code, reason = "a result finds `dst` by its offset, not its name")]
#[repr(u16)]
pub enum Op {
    Move {
        dst: Reg,
        src: Reg,
    },
    Load {
        dst: Reg,
        constant: Linked,
    },
    GetGlobal {
        dst: Reg,
        global: Global,
    },
    SetGlobal {
        src: Reg,
        global: Global,
    },
    GetCapture {
        dst: Reg,
        index: u16,
    },
    /// Reads through a capture that is a cell.
    GetCaptureCell {
        dst: Reg,
        index: u16,
    },
    SetCaptureCell {
        src: Reg,
        index: u16,
    },
    NewCell {
        dst: Reg,
        src: Reg,
    },
    GetCell {
        dst: Reg,
        cell: Reg,
    },
    SetCell {
        src: Reg,
        cell: Reg,
    },
    Closure {
        dst: Reg,
        function: Linked,
    },

    Add {
        dst: Reg,
        left: Reg,
        right: Reg,
    },
    Subtract {
        dst: Reg,
        left: Reg,
        right: Reg,
    },
    Multiply {
        dst: Reg,
        left: Reg,
        right: Reg,
    },
    Divide {
        dst: Reg,
        left: Reg,
        right: Reg,
    },
    Quotient {
        dst: Reg,
        left: Reg,
        right: Reg,
    },
    Remainder {
        dst: Reg,
        left: Reg,
        right: Reg,
    },
    AddInt {
        dst: Reg,
        left: Reg,
        right: i32,
    },
    SubtractInt {
        dst: Reg,
        left: Reg,
        right: i32,
    },
    MultiplyInt {
        dst: Reg,
        left: Reg,
        right: i32,
    },
    RemainderInt {
        dst: Reg,
        left: Reg,
        right: i32,
    },
    /// Any other operator with two operands.
    Binary {
        dst: Reg,
        left: Reg,
        right: Reg,
        operator: Operator,
    },
    Unary {
        dst: Reg,
        src: Reg,
        operator: Operator,
    },
    /// `Count` or `Length`.
    Size {
        dst: Reg,
        src: Reg,
        operator: Operator,
    },
    GetIndex {
        dst: Reg,
        container: Reg,
        key: Reg,
    },
    SetIndex {
        dst: Reg,
        container: Reg,
        key: Reg,
        src: Reg,
    },
    Append {
        dst: Reg,
        container: Reg,
        src: Reg,
    },
    GetField {
        dst: Reg,
        object: Reg,
        name: Symbol,
        cache: FieldCache,
    },
    SetField {
        dst: Reg,
        object: Reg,
        src: Reg,
        name: Symbol,
        cache: FieldCache,
    },
    New {
        dst: Reg,
        class: Reg,
    },
    NewList {
        dst: Reg,
        first: Reg,
        count: u16,
    },
    /// Adds the next stretch of a long list literal.
    Extend {
        list: Reg,
        first: Reg,
        count: u16,
    },
    NewRecord {
        dst: Reg,
        first: Reg,
        keys: Linked,
    },
    Concat {
        dst: Reg,
        first: Reg,
        count: u16,
    },

    Jump {
        jump: i32,
    },
    /// Jumps backwards, to a safepoint.
    Loop {
        jump: i32,
    },
    JumpIfSame {
        src: Reg,
        jump: i32,
        constant: Linked,
    },
    JumpUnlessSame {
        src: Reg,
        jump: i32,
        constant: Linked,
    },
    JumpIfClass {
        src: Reg,
        sense: bool,
        class: ClassId,
        jump: i32,
    },
    /// Jumps if the truth of `src` is `sense`. Its tail is one instruction.
    Test {
        dst: Reg,
        src: Reg,
        truth: Truth,
        sense: bool,
        jump: i32,
    },
    // Each of these jumps if two integers stand as its name says. Its tail is two instructions.
    JumpLess {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: Reg,
        jump: i32,
    },
    JumpLessEqual {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: Reg,
        jump: i32,
    },
    JumpGreater {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: Reg,
        jump: i32,
    },
    JumpGreaterEqual {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: Reg,
        jump: i32,
    },
    JumpEqual {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: Reg,
        jump: i32,
    },
    JumpNotEqual {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: Reg,
        jump: i32,
    },
    JumpLessInt {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: i32,
        jump: i32,
    },
    JumpLessEqualInt {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: i32,
        jump: i32,
    },
    JumpGreaterInt {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: i32,
        jump: i32,
    },
    JumpGreaterEqualInt {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: i32,
        jump: i32,
    },
    JumpEqualInt {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: i32,
        jump: i32,
    },
    JumpNotEqualInt {
        dst: Reg,
        left: Reg,
        test: Comparison,
        right: i32,
        jump: i32,
    },
    /// A `Loop` that is taken if `left < right`. Its tail is three instructions.
    LoopLess {
        dst: Reg,
        left: Reg,
        right: Reg,
        jump: i32,
    },
    /// Adds 1 to `dst`. For integers it also does the work of the `LoopLess` that follows it.
    CountUp {
        dst: Reg,
        limit: Reg,
        jump: i32,
    },
    /// Fetches an item and loops. The register after `source` counts. Its tail is two instructions.
    Next {
        dst: Reg,
        source: Reg,
        jump: i32,
    },

    Call {
        dst: Reg,
        window: Reg,
        callee: Reg,
        count: u32,
    },
    CallGlobal {
        dst: Reg,
        window: Reg,
        count: u32,
        global: Global,
    },
    CallConstant {
        dst: Reg,
        window: Reg,
        count: u16,
        constant: Linked,
    },
    Send {
        dst: Reg,
        window: Reg,
        count: u32,
        name: Symbol,
    },
    Return {
        src: Reg,
    },
    Throw {
        dst: Reg,
        src: Reg,
    },
    /// Carries on unwinding if `record` is an `Unwind`. Otherwise it marks the end of a cleanup, where a
    /// cancellation that the cleanup has held back is looked at.
    Rethrow {
        dst: Reg,
        record: Reg,
    },
    /// Reads the thrown value out of an `Unwind`.
    Caught {
        dst: Reg,
        record: Reg,
    },
    /// A non-local exit.
    Exit {
        dst: Reg,
        token: Reg,
        src: Reg,
    },
    /// Resumes the native whose stack this frame owns.
    Continue {
        dst: Reg,
    },
    /// Ends the coroutine, with the value in register 0.
    Finish,
}

const _: () = assert!(size_of::<Op>() == 16);

/// A reference to an instruction's `jump`, as mutable as the one to the instruction.
macro_rules! jump_of {
    ($op:expr) => {
        match $op {
            Op::Jump { jump }
            | Op::Loop { jump }
            | Op::JumpIfSame { jump, .. }
            | Op::JumpUnlessSame { jump, .. }
            | Op::JumpIfClass { jump, .. }
            | Op::Test { jump, .. }
            | Op::JumpLess { jump, .. }
            | Op::JumpLessEqual { jump, .. }
            | Op::JumpGreater { jump, .. }
            | Op::JumpGreaterEqual { jump, .. }
            | Op::JumpEqual { jump, .. }
            | Op::JumpNotEqual { jump, .. }
            | Op::JumpLessInt { jump, .. }
            | Op::JumpLessEqualInt { jump, .. }
            | Op::JumpGreaterInt { jump, .. }
            | Op::JumpGreaterEqualInt { jump, .. }
            | Op::JumpEqualInt { jump, .. }
            | Op::JumpNotEqualInt { jump, .. }
            | Op::LoopLess { jump, .. }
            | Op::CountUp { jump, .. }
            | Op::Next { jump, .. } => Some(jump),
            _ => None,
        }
    };
}

impl Op {
    /// The `jump` of the instruction at index `from` that lands on index `to`.
    pub const fn distance(from: usize, to: usize) -> i32 {
        (to as i32 - from as i32 - 1) * size_of::<Op>() as i32
    }

    pub fn jump(&self) -> Option<i32> {
        jump_of!(self).copied()
    }

    pub(super) fn jump_mut(&mut self) -> Option<&mut i32> {
        jump_of!(self)
    }

    /// How many instructions its fast path skips.
    pub fn tail(&self) -> u32 {
        match self {
            Op::Jump { .. } | Op::Loop { .. } | Op::CountUp { .. } => 0,
            Op::JumpIfSame { .. } | Op::JumpUnlessSame { .. } | Op::JumpIfClass { .. } => 0,
            Op::Test { .. } => 1,
            Op::LoopLess { .. } => 3,
            _ if self.jump().is_some() => 2,
            _ => 0,
        }
    }

    /// The register for its result, if it has one.
    #[allow(unsafe_code)]
    pub fn dst(&self) -> Option<Reg> {
        match self {
            Op::SetGlobal { .. }
            | Op::SetCaptureCell { .. }
            | Op::SetCell { .. }
            | Op::Extend { .. } => None,
            Op::JumpIfSame { .. } | Op::JumpUnlessSame { .. } | Op::JumpIfClass { .. } => None,
            Op::Jump { .. } | Op::Loop { .. } | Op::Return { .. } | Op::Finish => None,
            // SAFETY: every other variant starts with `dst`, which follows the two-byte tag.
            _ => Some(unsafe { std::ptr::from_ref(self).cast::<Reg>().add(1).read() }),
        }
    }

    /// For arithmetic or a comparison, its operands. The right one is `None` if it is a constant.
    pub fn operands(&self) -> Option<(Reg, Option<Reg>)> {
        match *self {
            Op::Add { left, right, .. }
            | Op::Subtract { left, right, .. }
            | Op::Multiply { left, right, .. }
            | Op::Divide { left, right, .. }
            | Op::Quotient { left, right, .. }
            | Op::Remainder { left, right, .. }
            | Op::Binary { left, right, .. }
            | Op::JumpLess { left, right, .. }
            | Op::JumpLessEqual { left, right, .. }
            | Op::JumpGreater { left, right, .. }
            | Op::JumpGreaterEqual { left, right, .. }
            | Op::JumpEqual { left, right, .. }
            | Op::JumpNotEqual { left, right, .. }
            | Op::LoopLess { left, right, .. } => Some((left, Some(right))),
            Op::AddInt { left, .. }
            | Op::SubtractInt { left, .. }
            | Op::MultiplyInt { left, .. }
            | Op::RemainderInt { left, .. }
            | Op::JumpLessInt { left, .. }
            | Op::JumpLessEqualInt { left, .. }
            | Op::JumpGreaterInt { left, .. }
            | Op::JumpGreaterEqualInt { left, .. }
            | Op::JumpEqualInt { left, .. }
            | Op::JumpNotEqualInt { left, .. } => Some((left, None)),
            _ => None,
        }
    }

    /// For a call, the register at which the callee's frame begins.
    pub fn window(&self) -> Option<Reg> {
        match *self {
            Op::Call { window, .. }
            | Op::CallGlobal { window, .. }
            | Op::CallConstant { window, .. }
            | Op::Send { window, .. } => Some(window),
            _ => None,
        }
    }

    pub fn has_keys(&self) -> bool {
        matches!(self, Op::Call { count, .. } | Op::CallGlobal { count, .. } | Op::Send { count, .. } if count & KEYED != 0)
    }

    pub fn never_returns(&self) -> bool {
        matches!(self, Op::Throw { .. } | Op::Exit { .. })
    }
}
