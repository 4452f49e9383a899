//! One word of a message. A constant is its own bits, and the rest use patterns that no value has.

#![allow(unsafe_code)]

use std::ptr::{from_ref, with_exposed_provenance};

use crate::heap::value::NOT_OBJECT;
use crate::heap::{Immortal, KeyTable, Layout, Routine, Value};

/// Above any address.
const HIGH: u64 = 1 << 48;
/// With a kind in the next three bits, and then a number.
const COUNTED: u64 = 0b001;
const SHAPE: u64 = 0b110;
const CODE: u64 = 0b111;

/// Each from `List` on is an object, whose items follow it. Objects are numbered in the order that they appear.
#[derive(Clone, Copy)]
pub enum Word {
    Constant(Immortal),
    /// The object with this number, again.
    Earlier(usize),
    /// A short string, followed by its words. It is written out each time, as that is cheaper than a number.
    Text {
        len: usize,
        ascii: bool,
    },
    List(usize),
    Cell,
    /// The message's next `Node`.
    Node,
    Record(&'static KeyTable),
    /// Its items are its class and then its fields.
    Instance(&'static Layout),
    Closure(&'static Routine),
}

fn address<T>(target: &'static T) -> u64 {
    from_ref(target).expose_provenance() as u64
}

impl Word {
    #[inline(always)]
    pub fn bits(self) -> u64 {
        let counted = |kind: u64, number: usize| (number as u64) << 6 | kind << 3 | COUNTED;
        match self {
            Word::Constant(constant) => constant.get().bits(),
            Word::Text { len, ascii } => counted(ascii.into(), len),
            Word::Earlier(number) => counted(2, number),
            Word::List(len) => counted(3, len),
            Word::Cell => counted(4, 0),
            Word::Node => counted(5, 0),
            Word::Record(keys) => address(keys) | SHAPE,
            Word::Instance(layout) => address(layout) | SHAPE | HIGH,
            Word::Closure(routine) => address(routine) | CODE,
        }
    }

    /// # Safety
    /// `bits` must have made them in this process, unless they are `portable`.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u64) -> Word {
        let (number, address) = ((bits >> 6) as usize, (bits & (HIGH - 8)) as usize);
        // SAFETY: as the caller says.
        unsafe {
            match bits & NOT_OBJECT {
                COUNTED => match bits >> 3 & 0b111 {
                    kind @ (0 | 1) => Word::Text {
                        len: number,
                        ascii: kind == 1,
                    },
                    2 => Word::Earlier(number),
                    3 => Word::List(number),
                    4 => Word::Cell,
                    _ => Word::Node,
                },
                SHAPE if bits & HIGH == 0 => Word::Record(&*with_exposed_provenance(address)),
                SHAPE => Word::Instance(&*with_exposed_provenance(address)),
                CODE => Word::Closure(&*with_exposed_provenance(address)),
                _ => Word::Constant(Immortal::from_bits(bits)),
            }
        }
    }

    /// `None` unless it means the same in any process.
    pub fn portable(bits: u64) -> Option<Word> {
        let is_plain = match bits & NOT_OBJECT {
            // A cell belongs to a closure, and code never leaves its process.
            COUNTED => bits >> 3 & 0b111 != 4,
            0..8 => [Value::NIL, Value::TRUE, Value::FALSE]
                .iter()
                .any(|value| value.bits() == bits),
            // SAFETY: it is a number. Arithmetic on a NaN with a payload could spell anything.
            _ => unsafe { Value::from_bits(bits) }
                .as_float()
                .is_none_or(|float| !float.is_nan() || float.abs().to_bits() == f64::NAN.to_bits()),
        };
        // SAFETY: it holds no address.
        is_plain.then(|| unsafe { Word::from_bits(bits) })
    }
}
