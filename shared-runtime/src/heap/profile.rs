//! What the interpreter has seen a routine do, and the code that has been compiled from that.
//!
//! Every isolate shares it. Feedback only ever widens and is written only on change, so races can at worst
//! delay a fact, and cache lines soon settle.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use super::{Kind, Member, Routine, Value};

/// A set of kinds of value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    pub const INT: Kinds = Kinds(1);
    pub const FLOAT: Kinds = Kinds(2);
    pub const BOOL: Kinds = Kinds(4);
    /// Nil, symbols and whatever else is not in memory.
    pub const CONSTANT: Kinds = Kinds(8);
    pub const LIST: Kinds = Kinds(16);
    pub const DICT: Kinds = Kinds(32);
    pub const STRING: Kinds = Kinds(64);
    pub const OTHER: Kinds = Kinds(128);
    pub const NUMBER: Kinds = Kinds::INT.or(Kinds::FLOAT);
    pub const OBJECT: Kinds = Kinds::LIST.or(Kinds::DICT).or(Kinds::STRING).or(Kinds::OTHER);

    #[inline]
    pub fn of(value: Value) -> Kinds {
        match value.header().map(|_| value.kind()) {
            Some(Kind::List | Kind::Checked) => Kinds::LIST,
            Some(Kind::Dict) => Kinds::DICT,
            Some(Kind::Str) => Kinds::STRING,
            Some(_) => Kinds::OTHER,
            None if value.as_small().is_some() => Kinds::INT,
            None if value.as_float().is_some() => Kinds::FLOAT,
            None if value.as_bool().is_some() => Kinds::BOOL,
            None => Kinds::CONSTANT,
        }
    }

    pub const fn or(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    pub fn meets(self, other: Kinds) -> bool {
        self.0 & other.0 != 0
    }

    pub fn within(self, other: Kinds) -> bool {
        self.0 & !other.0 == 0
    }
}

/// What a call reached, in one word that means the same in every isolate: an address or a number, and a tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target(pub u64);

impl Target {
    pub const TAG: u64 = 0b111;
    /// A routine, given the receiver if there is one.
    pub const ROUTINE: u64 = 0;
    /// A routine, not given the receiver.
    pub const FUNCTION: u64 = 1;
    pub const CONSTRUCTOR: u64 = 2;
    /// The same tag that its value has.
    pub const NATIVE: u64 = 4;
    /// The slot of a global.
    pub const GLOBAL: u64 = 5;
    pub const READER: Target = Target(3);
    pub const RECEIVER: Target = Target(6);
    /// Anything that has no special treatment.
    pub const OTHER: Target = Target(7);

    pub fn routine(routine: &'static Routine, tag: u64) -> Target {
        Target(std::ptr::from_ref(routine).expose_provenance() as u64 | tag)
    }

    #[inline]
    pub fn of_callee(callee: Value) -> Target {
        match callee.as_closure() {
            Some(closure) => Target::routine(closure.routine(), Target::ROUTINE),
            None if callee.native_address().is_some() => Target(callee.bits()),
            None => Target::OTHER,
        }
    }

    pub fn of_member(member: Member) -> Target {
        let tagged = |callee: Value, tag| {
            callee.as_closure().map_or(Target::OTHER, |c| Target::routine(c.routine(), tag))
        };
        match member {
            Member::Method(callee) => Target::of_callee(callee),
            Member::Function(callee) => tagged(callee, Target::FUNCTION),
            Member::Constructor(callee) => tagged(callee, Target::CONSTRUCTOR),
            Member::Global(global) => Target(u64::from(global.0) << 3 | Target::GLOBAL),
            Member::Reader(_) => Target::READER,
            Member::Receiver => Target::RECEIVER,
            Member::Field(_) | Member::Missing => Target::OTHER,
        }
    }
}

/// The first few distinct words that were seen, none of them zero.
pub struct Few<const N: usize> {
    words: [AtomicU64; N],
    overflowed: AtomicBool,
}

impl<const N: usize> Default for Few<N> {
    fn default() -> Few<N> {
        Few { words: [const { AtomicU64::new(0) }; N], overflowed: AtomicBool::new(false) }
    }
}

impl<const N: usize> Few<N> {
    #[inline]
    pub fn add(&self, word: u64) {
        for slot in &self.words {
            match slot.load(Relaxed) {
                0 => return slot.store(word, Relaxed),
                held if held == word => return,
                _ => {}
            }
        }
        if !self.overflowed.load(Relaxed) {
            self.overflowed.store(true, Relaxed);
        }
    }

    #[inline]
    pub fn has_several(&self) -> bool {
        self.words.get(1).is_some_and(|second| second.load(Relaxed) != 0)
    }

    /// `None` if there were too many.
    pub fn all(&self) -> Option<Vec<u64>> {
        let words = self.words.iter().map(|slot| slot.load(Relaxed)).filter(|&word| word != 0);
        (!self.overflowed.load(Relaxed)).then(|| words.collect())
    }
}

/// The record of one instruction.
#[derive(Default)]
pub struct Site {
    /// The address of compiled code that starts here, or zero.
    code: AtomicUsize,
    /// How often the interpreter could have entered such code, since the last was discarded.
    pub heat: AtomicU32,
    /// At a loop head, registers (modulo 32) whose type must not be guessed on the way in.
    pub bad_guesses: AtomicU32,
    /// For an operator that has called a method, that method's name.
    pub overload: AtomicU32,
    /// How many times code that starts here has been discarded.
    pub generation: AtomicU8,
    pub requested: AtomicBool,
    /// Two operands, and then what was read from a field or a list.
    operands: [AtomicU8; 3],
    slow: AtomicBool,
    /// For a call, `Target`s. For a field, the addresses of layouts. For a list, one more than its header's `layout`.
    pub targets: Few<4>,
    /// The `Target` behind a `RECEIVER` or `GLOBAL` one.
    pub details: Few<1>,
    /// The address of the layout that was instantiated.
    pub instantiated: Few<1>,
}

impl Site {
    #[inline(always)]
    pub fn code(&self) -> Option<usize> {
        Some(self.code.load(Acquire)).filter(|&address| address != 0)
    }

    pub fn set_code(&self, address: usize) {
        self.code.store(address, Release);
    }

    #[inline]
    pub fn note_operand(&self, index: usize, value: Value) {
        let (seen, Kinds(kind)) = (&self.operands[index], Kinds::of(value));
        if seen.load(Relaxed) & kind == 0 {
            seen.fetch_or(kind, Relaxed);
        }
    }

    pub fn operand(&self, index: usize) -> Kinds {
        Kinds(self.operands[index].load(Relaxed))
    }

    #[inline]
    pub fn note_loaded(&self, value: Value) {
        self.note_operand(2, value);
    }

    pub fn loaded(&self) -> Kinds {
        self.operand(2)
    }

    #[inline]
    pub fn note_slow(&self) {
        if !self.was_slow() {
            self.slow.store(true, Relaxed);
        }
    }

    /// Whether it has needed more than its fast path.
    pub fn was_slow(&self) -> bool {
        self.slow.load(Relaxed)
    }
}
