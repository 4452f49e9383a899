//! The plain objects that every language has.

use std::any::Any;

use num_bigint::BigInt;

use super::{Buffer, Gc, Heap, Immortal, List, Object, Trace, Tracer, Value};
use crate::code::ClassId;
use crate::object;

pub struct Bytes(pub Buffer);

impl Trace for Bytes {
    fn trace(&self, _: &mut Tracer) {}
}

impl Object for Bytes {
    fn footprint(&self) -> usize {
        self.0.capacity()
    }
}

/// An integer of any size, which is a type of its own rather than a wider `INT`.
pub struct Big(pub BigInt);

impl Trace for Big {
    fn trace(&self, _: &mut Tracer) {}
}

impl Object for Big {
    fn footprint(&self) -> usize {
        self.0.bits() as usize / 8
    }
}

/// Calls `function` with `receiver` before the other arguments.
#[derive(Clone, Copy)]
pub struct Bound {
    pub function: Value,
    pub receiver: Value,
}

object!(Bound: function, receiver);

/// An integer too wide for a value. It is kept as bytes, as objects are aligned only to eight.
pub struct Wide([u8; 16]);

object!(Wide);

struct Static(&'static (dyn Any + Send + Sync));

object!(Static);

impl Heap {
    #[inline(always)]
    pub fn list(&mut self, items: Vec<Value>) -> Gc<List> {
        self.alloc(ClassId::LIST, List::from(items))
    }

    pub fn bytes(&mut self, bytes: Vec<u8>) -> Value {
        self.alloc(ClassId::BYTES, Bytes(bytes.into())).value()
    }

    pub fn big(&mut self, integer: BigInt) -> Value {
        self.alloc(ClassId::BIGINT, Big(integer)).value()
    }

    pub fn bind(&mut self, function: Value, receiver: Value) -> Value {
        self.alloc(ClassId::FUNCTION, Bound { function, receiver })
            .value()
    }

    /// An integer, boxed only if it must be.
    #[inline]
    pub fn integer(&mut self, integer: impl Into<i128>) -> Value {
        let integer = integer.into();
        unboxed(integer).unwrap_or_else(|| {
            self.alloc(ClassId::INT, Wide(integer.to_ne_bytes()))
                .value()
        })
    }

    /// Reads an integer, boxed or not.
    #[inline]
    pub fn as_integer(&self, value: Value) -> Option<i128> {
        value.as_small().map(i128::from).or_else(|| {
            self.get(value)
                .map(|Wide(bytes)| i128::from_ne_bytes(*bytes))
        })
    }

    /// Reads the data of a `Constant::Static`.
    pub fn as_static<T: Any>(&self, value: Value) -> Option<&'static T> {
        self.get::<Static>(value)?.0.downcast_ref()
    }
}

impl Value {
    /// A constant that is too wide for a value, but fits 64 bits.
    pub(crate) fn as_wide_constant(self) -> Option<i64> {
        let boxed = Immortal::new(self).and(self.cast::<Wide>())?;
        // SAFETY: it is immortal, and so is never written or freed.
        #[allow(unsafe_code)]
        i128::from_ne_bytes(unsafe { boxed.body().as_ref() }.0)
            .try_into()
            .ok()
    }
}

#[inline]
fn unboxed(integer: i128) -> Option<Value> {
    Value::small(integer.try_into().ok()?)
}

impl Immortal {
    pub(crate) fn integer(integer: i128) -> Immortal {
        let unboxed = unboxed(integer).and_then(Immortal::new);
        unboxed.unwrap_or_else(|| Immortal::leak(ClassId::INT, Wide(integer.to_ne_bytes())))
    }

    pub fn data(data: &'static (dyn Any + Send + Sync)) -> Immortal {
        Immortal::leak(ClassId::INTERNAL, Static(data))
    }
}
