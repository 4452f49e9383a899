//! How an object shows the collector what it holds.

use std::collections::VecDeque;

use super::{Gc, Tracer, Value};
use crate::code::ClassId;

/// Shows the collector every value that something holds.
pub trait Trace {
    fn trace(&self, tracer: &mut Tracer);
}

/// Implements [`Trace`] and `Object` for a struct, given the fields that hold values, and perhaps its usual footprint.
#[macro_export]
macro_rules! object {
    ($type:ty $(: $($field:tt),+)? $(; footprint $bytes:expr)?) => {
        impl $crate::heap::Trace for $type {
            fn trace(&self, _tracer: &mut $crate::heap::Tracer) {
                $($($crate::heap::Trace::trace(&self.$field, _tracer);)+)?
            }
        }
        impl $crate::heap::Object for $type {
            $(#[inline(always)]
            fn footprint(&self) -> usize {
                $bytes
            })?
        }
    };
}

impl Trace for Value {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        tracer.mark(*self);
    }
}

impl<T> Trace for Gc<T> {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        tracer.mark(self.value());
    }
}

/// An id keeps its class alive.
impl Trace for ClassId {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        tracer.classes.dynamic(*self).trace(tracer);
    }
}

impl<T: Trace> Trace for Option<T> {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        if let Some(held) = self {
            held.trace(tracer);
        }
    }
}

impl<T: Trace + ?Sized> Trace for Box<T> {
    fn trace(&self, tracer: &mut Tracer) {
        (**self).trace(tracer);
    }
}

impl<T: Trace + ?Sized> Trace for &T {
    fn trace(&self, tracer: &mut Tracer) {
        (**self).trace(tracer);
    }
}

impl<A: Trace, B: Trace> Trace for (A, B) {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.trace(tracer);
        self.1.trace(tracer);
    }
}

impl<T: Trace> Trace for [T] {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        self.iter().for_each(|held| held.trace(tracer));
    }
}

impl<T: Trace, const N: usize> Trace for [T; N] {
    fn trace(&self, tracer: &mut Tracer) {
        self.as_slice().trace(tracer);
    }
}

impl<T: Trace> Trace for Vec<T> {
    fn trace(&self, tracer: &mut Tracer) {
        self.as_slice().trace(tracer);
    }
}

impl<T: Trace> Trace for VecDeque<T> {
    fn trace(&self, tracer: &mut Tracer) {
        self.as_slices().trace(tracer);
    }
}

/// Keys are not traced, and `Send` shows that they hold no values.
impl<K: Send, V: Trace, S> Trace for std::collections::HashMap<K, V, S> {
    fn trace(&self, tracer: &mut Tracer) {
        self.values().for_each(|held| held.trace(tracer));
    }
}
