//! What the interpreter has seen a routine do, and the code that has been compiled from that.
//!
//! Every isolate shares it. Feedback only ever widens and is written only on change, so races can at worst
//! delay a fact, and cache lines soon settle.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use super::{Class, Dict, KeyTable, Kind, Layout, Member, Routine, Value};
use crate::code::Intrinsic;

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
    pub const OBJECT: Kinds = Kinds::LIST
        .or(Kinds::DICT)
        .or(Kinds::STRING)
        .or(Kinds::OTHER);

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// The name of a field.
    pub const READER: u64 = 3;
    /// The slot of a global.
    pub const GLOBAL: u64 = 5;
    pub const RECEIVER: Target = Target(6);
    /// Anything that has no special treatment.
    pub const OTHER: Target = Target(7);
    /// In a `SendTable`, a member that has not been looked up.
    pub const VACANT: Target = Target(15);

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
            callee
                .as_closure()
                .map_or(Target::OTHER, |c| Target::routine(c.routine(), tag))
        };
        match member {
            Member::Method(callee) => Target::of_callee(callee),
            Member::Function(callee) => tagged(callee, Target::FUNCTION),
            Member::Constructor(callee) => tagged(callee, Target::CONSTRUCTOR),
            Member::Global(global) => Target(u64::from(global.0) << 3 | Target::GLOBAL),
            Member::Reader(field) => Target(u64::from(field.0) << 3 | Target::READER),
            Member::Receiver => Target::RECEIVER,
            Member::Field(_) | Member::Missing => Target::OTHER,
        }
    }
}

/// The shape of an object that an instruction has met or made.
#[derive(Clone, Copy)]
pub enum Seen {
    Instance(&'static Layout),
    /// One that was made with defaults other than nil.
    Preset(&'static Layout),
    Record(&'static KeyTable),
    /// A dict with keys of its own.
    Table,
    /// The `layout` in its header.
    List(u16),
    /// A fiber that is suspended in this routine.
    Fiber(&'static Routine),
    /// The address of the instruction that a fiber will go on with.
    Suspension(usize),
}

impl Seen {
    pub fn of_dict(dict: &Dict) -> Seen {
        dict.as_record()
            .map_or(Seen::Table, |(keys, _)| Seen::Record(keys))
    }

    /// What instantiating it makes.
    pub fn of_class(class: &Class) -> Seen {
        if class.mould & 1 == 0 {
            Seen::Instance(class.layout())
        } else {
            Seen::Preset(class.layout())
        }
    }

    /// For the first two kinds, this is the `mould` of a class.
    pub fn word(self) -> u64 {
        (match self {
            Seen::Instance(layout) => layout.address(),
            Seen::Preset(layout) => layout.address() | 1,
            Seen::Record(keys) => keys.address() as usize | 2,
            Seen::Table => 3,
            Seen::List(checked) => usize::from(checked) << 3 | 4,
            Seen::Fiber(routine) => std::ptr::from_ref(routine).expose_provenance() | 5,
            Seen::Suspension(pc) => pc | 6,
        }) as u64
    }

    #[allow(unsafe_code)]
    fn from_word(word: u64) -> Seen {
        let address = word as usize & !7;
        // SAFETY: `word` made it, from a static of the type that the tag says.
        unsafe {
            match word & 7 {
                0 => Seen::Instance(&*std::ptr::with_exposed_provenance(address)),
                1 => Seen::Preset(&*std::ptr::with_exposed_provenance(address)),
                2 => Seen::Record(&*std::ptr::with_exposed_provenance(address)),
                3 => Seen::Table,
                4 => Seen::List((word >> 3) as u16),
                5 => Seen::Fiber(&*std::ptr::with_exposed_provenance(address)),
                _ => Seen::Suspension(address),
            }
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
        Few {
            words: [const { AtomicU64::new(0) }; N],
            overflowed: AtomicBool::new(false),
        }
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

    /// `None` if there were too many.
    pub fn all(&self) -> Option<Vec<u64>> {
        let words = self
            .words
            .iter()
            .map(|slot| slot.load(Relaxed))
            .filter(|&word| word != 0);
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
    /// Two operands, and then what was read from a field or a list. For an intrinsic, its operands come second.
    operands: [AtomicU8; 3],
    slow: AtomicBool,
    /// A bit for each `Intrinsic` that has covered its operands, and then the two below.
    intrinsics: AtomicU32,
    /// For a call, `Target`s.
    pub targets: Few<4>,
    /// The `Target` behind a `RECEIVER` or `GLOBAL` one. For a resume, the word that names a fiber's type.
    pub details: Few<1>,
    shapes: Few<4>,
}

/// A native that has an intrinsic was given operands that it does not cover.
const UNCOVERED: u32 = 1 << 31;
/// A slice was not just one character.
const LONG_SLICE: u32 = 1 << 30;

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
    pub fn note_shape(&self, seen: Seen) {
        self.shapes.add(seen.word());
    }

    /// `None` if there were too many.
    pub fn shapes(&self) -> Option<Vec<Seen>> {
        self.shapes
            .all()
            .map(|words| words.into_iter().map(Seen::from_word).collect())
    }

    #[inline]
    fn set_bit(&self, bit: u32) {
        if !self.has_bit(bit) {
            self.intrinsics.fetch_or(bit, Relaxed);
        }
    }

    #[inline]
    fn has_bit(&self, bit: u32) -> bool {
        self.intrinsics.load(Relaxed) & bit != 0
    }

    /// `None` for operands that the native's intrinsic does not cover.
    #[inline]
    pub fn note_intrinsic(&self, intrinsic: Option<Intrinsic>) {
        self.set_bit(intrinsic.map_or(UNCOVERED, |intrinsic| 1 << intrinsic as u8));
    }

    pub fn has_seen(&self, intrinsic: Intrinsic) -> bool {
        self.has_bit(1 << intrinsic as u8)
    }

    pub fn was_uncovered(&self) -> bool {
        self.has_bit(UNCOVERED)
    }

    pub fn note_long_slice(&self) {
        self.set_bit(LONG_SLICE);
    }

    pub fn had_long_slice(&self) -> bool {
        self.has_bit(LONG_SLICE)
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
