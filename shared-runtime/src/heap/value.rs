//! A value is eight bytes. Floats are stored offset by 2^49, which frees both ends of the range:
//!
//! | Top 16 bits   | Meaning                                                          |
//! | ------------- | ---------------------------------------------------------------- |
//! | `0000`        | the low three bits say: an object's address, or a small constant |
//! | `0002`–`FFFA` | a float                                                          |
//! | `FFFC`–`FFFF` | an integer, in the low 50 bits                                   |
//!
//! So an object needs no decoding, and one comparison tells that two values are both integers.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::{Header, Kind};
use crate::code::{ClassId, Symbol};

pub const INT_TAG: u64 = 0xFFFC << 48;
pub const INT_SHIFT: u32 = 14;
pub const FLOAT_OFFSET: u64 = 1 << 49;
/// None of these is set in an object's address.
pub const NOT_OBJECT: u64 = !(FLOAT_OFFSET - 1) | 0b111;

// The low three bits of a small constant. The stack uses 0b001 for its frame links.
const SPECIAL: u64 = 0b010;
const SYMBOL: u64 = 0b011;
const NATIVE: u64 = 0b100;
const KEY: u64 = 0b101;

/// Any guest value. `==` compares bits, so it means "the very same".
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Value(u64, PhantomData<*const ()>);

impl Value {
    pub const NIL: Value = Value::special(0);
    pub const FALSE: Value = Value::special(2);
    pub const TRUE: Value = Value::special(3);
    /// "No value". Front ends keep it from programs.
    pub const ABSENT: Value = Value::special(4);

    pub const SMALL_MAX: i64 = i64::MAX >> INT_SHIFT;
    pub const SMALL_MIN: i64 = i64::MIN >> INT_SHIFT;

    const fn special(n: u64) -> Value {
        Value(n << 3 | SPECIAL, PhantomData)
    }

    /// # Safety
    /// If the bits spell an address, it must be that of a live object or a static native.
    #[inline(always)]
    pub(crate) const unsafe fn from_bits(bits: u64) -> Value {
        Value(bits, PhantomData)
    }

    /// Equal for the very same value, so fit for an identity hash.
    #[inline(always)]
    pub const fn bits(self) -> u64 {
        self.0
    }

    pub const fn marker(n: u8) -> Value {
        Value::special(8 + n as u64)
    }

    #[inline(always)]
    pub const fn bool(value: bool) -> Value {
        Value::special(2 + value as u64)
    }

    #[inline(always)]
    pub const fn int(value: i32) -> Value {
        Value(value as i64 as u64 | INT_TAG, PhantomData)
    }

    /// An integer, if it fits without a box. `Heap::integer` takes any.
    #[inline(always)]
    pub const fn small(value: i64) -> Option<Value> {
        if value << INT_SHIFT >> INT_SHIFT == value {
            Some(Value(value as u64 | INT_TAG, PhantomData))
        } else {
            None
        }
    }

    /// A length or an index. Nothing in memory has 2^49 elements.
    #[inline(always)]
    pub const fn count(value: usize) -> Value {
        Value(value as u64 | INT_TAG, PhantomData)
    }

    #[inline(always)]
    pub const fn float(value: f64) -> Value {
        // A NaN from outside may carry a payload that would spell something else.
        Value::computed(if value.is_nan() { f64::NAN } else { value })
    }

    /// The result of arithmetic on other values, which can only make a NaN with no payload.
    #[inline(always)]
    pub(crate) const fn computed(value: f64) -> Value {
        Value(value.to_bits().wrapping_add(FLOAT_OFFSET), PhantomData)
    }

    pub const fn symbol(symbol: Symbol) -> Value {
        Value((symbol.0 as u64) << 3 | SYMBOL, PhantomData)
    }

    /// Among arguments, says that the next one has this key.
    pub const fn key(symbol: Symbol) -> Value {
        Value((symbol.0 as u64) << 3 | KEY, PhantomData)
    }

    /// # Safety
    /// The address must be that of a static `Native`.
    pub(crate) unsafe fn from_native_address(address: usize) -> Value {
        Value(address as u64 | NATIVE, PhantomData)
    }

    #[inline(always)]
    pub(super) fn from_header(header: NonNull<Header>) -> Value {
        Value(header.as_ptr().expose_provenance() as u64, PhantomData)
    }

    #[inline(always)]
    pub fn is_nil(self) -> bool {
        self == Value::NIL
    }

    /// Itself, unless it is `ABSENT`.
    #[inline(always)]
    pub fn present(self) -> Option<Value> {
        (self != Value::ABSENT).then_some(self)
    }

    #[inline(always)]
    pub fn as_bool(self) -> Option<bool> {
        (self.0 | 0b1000 == Value::TRUE.0).then_some(self == Value::TRUE)
    }

    /// An unboxed integer. `as_integer` reads boxed ones too.
    #[inline(always)]
    pub fn as_small(self) -> Option<i64> {
        (self.0 >= INT_TAG).then_some(self.scaled() >> INT_SHIFT)
    }

    /// An integer that is not negative.
    #[inline(always)]
    pub fn as_index(self) -> Option<usize> {
        let index = self.0.wrapping_sub(INT_TAG);
        (index <= Value::SMALL_MAX as u64).then_some(index as usize)
    }

    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        let bits = self.0.wrapping_sub(FLOAT_OFFSET);
        (bits < INT_TAG - FLOAT_OFFSET).then_some(f64::from_bits(bits))
    }

    /// A float, or an unboxed integer, which a float holds exactly.
    #[inline(always)]
    pub fn as_number(self) -> Option<f64> {
        self.as_float()
            .or_else(|| self.as_small().map(|n| n as f64))
    }

    #[inline(always)]
    pub fn as_symbol(self) -> Option<Symbol> {
        (self.0 & NOT_OBJECT == SYMBOL).then_some(Symbol((self.0 >> 3) as u32))
    }

    #[inline(always)]
    pub fn as_key(self) -> Option<Symbol> {
        (self.0 & NOT_OBJECT == KEY).then_some(Symbol((self.0 >> 3) as u32))
    }

    #[inline(always)]
    pub(crate) fn native_address(self) -> Option<usize> {
        (self.0 & NOT_OBJECT == NATIVE).then_some((self.0 ^ NATIVE) as usize)
    }

    /// Whether it is in memory, rather than wholly in these eight bytes.
    #[inline(always)]
    pub fn is_object(self) -> bool {
        self.0 & NOT_OBJECT == 0
    }

    #[inline(always)]
    pub(crate) fn header(self) -> Option<NonNull<Header>> {
        if self.is_object() {
            // SAFETY: it is an object.
            Some(unsafe { self.header_unchecked() })
        } else {
            None
        }
    }

    /// What kind of object it is. `Free` if it is not one.
    #[inline(always)]
    pub(crate) fn kind(self) -> Kind {
        if self.is_object() {
            // SAFETY: the object is alive, by rules 1 and 2.
            unsafe { (*std::ptr::with_exposed_provenance::<Header>(self.0 as usize)).kind }
        } else {
            Kind::Free
        }
    }

    /// Its header's `layout`, or zero if it is not an object.
    #[inline(always)]
    pub(crate) fn layout_id(self) -> u16 {
        if self.is_object() {
            // SAFETY: as in `kind`.
            unsafe { (*std::ptr::with_exposed_provenance::<Header>(self.0 as usize)).layout }
        } else {
            0
        }
    }

    /// # Safety
    /// It must be an object.
    #[inline(always)]
    pub(crate) unsafe fn header_unchecked(self) -> NonNull<Header> {
        // SAFETY: an object's address is not zero. Saying so lets tests of an `Option` of it fold away.
        unsafe {
            std::hint::assert_unchecked(self.0 != 0);
            NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(self.0 as usize))
        }
    }

    #[inline(always)]
    pub fn class(self) -> ClassId {
        match self.header() {
            // SAFETY: the object is alive, by rules 1 and 2.
            Some(header) => unsafe { header.as_ref().class },
            None if self.0 >= INT_TAG => ClassId::INT,
            None if self.0 >= FLOAT_OFFSET => ClassId::FLOAT,
            None if self.is_nil() => ClassId::NIL,
            None if self.as_bool().is_some() => ClassId::BOOL,
            None if self.as_symbol().is_some() => ClassId::SYMBOL,
            None if self.native_address().is_some() => ClassId::FUNCTION,
            None => ClassId::INTERNAL,
        }
    }

    /// An integer's bits, shifted up so that the processor's overflow flag guards the 50-bit range.
    #[inline(always)]
    pub(crate) fn scaled(self) -> i64 {
        (self.0 << INT_SHIFT) as i64
    }

    #[inline(always)]
    pub(crate) fn from_scaled(scaled: i64) -> Value {
        Value(scaled as u64 >> INT_SHIFT | INT_TAG, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn both_small(self, other: Value) -> bool {
        self.0 & other.0 >= INT_TAG
    }
}

impl Default for Value {
    #[inline(always)]
    fn default() -> Value {
        Value::NIL
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Value {
        Value::bool(value)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_small(), self.as_float(), self.as_str()) {
            (Some(integer), ..) => integer.fmt(f),
            (_, Some(float), _) => float.fmt(f),
            (.., Some(text)) => text.fmt(f),
            _ => write!(f, "<{:?} {:#x}>", self.class(), self.0),
        }
    }
}

/// A value that belongs to no heap, so it may be kept in a static or sent to another isolate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Immortal(u64);

impl Immortal {
    pub const NIL: Immortal = Immortal(Value::NIL.0);

    #[inline(always)]
    pub fn new(value: Value) -> Option<Immortal> {
        // SAFETY: the object is alive, by rules 1 and 2.
        value
            .header()
            .is_none_or(|header| unsafe { header.as_ref() }.is_immortal())
            .then_some(Immortal(value.0))
    }

    /// # Safety
    /// The bits must be those of an immortal value.
    #[inline(always)]
    pub(crate) unsafe fn from_bits(bits: u64) -> Immortal {
        Immortal(bits)
    }

    /// For an object that `Header::immortal` heads.
    pub(super) fn from_header(header: NonNull<Header>) -> Immortal {
        Immortal(Value::from_header(header).0)
    }

    #[inline(always)]
    pub fn get(self) -> Value {
        Value(self.0, PhantomData)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_keep_their_value_up_to_the_edges() {
        for n in [0, 1, -1, Value::SMALL_MAX, Value::SMALL_MIN] {
            let value = Value::small(n).unwrap();
            assert_eq!(
                (value.as_small(), value.as_float(), value.is_object()),
                (Some(n), None, false)
            );
            assert_eq!(value.as_index(), usize::try_from(n).ok());
        }
        assert_eq!(Value::small(Value::SMALL_MAX + 1), None);
        assert_eq!(Value::small(Value::SMALL_MIN - 1), None);
    }

    #[test]
    fn no_float_is_mistaken_for_something_else() {
        let odd_nan = f64::from_bits(u64::MAX);
        for float in [
            0.0,
            -0.0,
            5e-324,
            f64::MAX,
            f64::INFINITY,
            f64::NEG_INFINITY,
            -f64::NAN,
            odd_nan,
        ] {
            let value = Value::float(float);
            assert_eq!(
                (value.class(), value.as_small(), value.as_index()),
                (ClassId::FLOAT, None, None)
            );
            assert!(float.is_nan() || value.as_float().unwrap().to_bits() == float.to_bits());
        }
    }
}
