use std::ops::Deref;
use std::sync::OnceLock;

use super::{Immortal, Value};
use crate::code::{Function, Op};

/// A function that is linked and ready to run. It lasts as long as the process, and every isolate shares it.
pub struct Routine {
    /// A call needs no binding if its count is `least_args`, or at most `spare_args` more.
    least_args: u32,
    spare_args: u32,
    function: Function,
    closure: OnceLock<Immortal>,
}

impl Routine {
    pub(crate) fn new(function: Function) -> &'static Routine {
        let signature = &function.signature;
        let plain = signature.rest.is_none() && signature.params.iter().all(|param| param.key.is_none());
        Box::leak(Box::new(Routine {
            least_args: if plain { signature.params.len() as u32 } else { u32::MAX },
            spare_args: if plain && !signature.strict { u16::MAX.into() } else { 0 },
            function,
            closure: OnceLock::new(),
        }))
    }

    /// Whether this many arguments already lie where the parameters are.
    #[inline(always)]
    pub(crate) fn takes_as_is(&self, count: u32) -> bool {
        count.wrapping_sub(self.least_args) <= self.spare_args
    }

    #[inline(always)]
    pub(crate) fn entry(&self) -> *const Op {
        self.function.ops.as_ptr()
    }

    /// The routine as a value that can be called. It must come from `compile`, and so capture nothing.
    pub fn value(&'static self) -> Value {
        self.closure.get_or_init(|| Immortal::closure(self)).get()
    }
}

impl Deref for Routine {
    type Target = Function;

    #[inline(always)]
    fn deref(&self) -> &Function {
        &self.function
    }
}
