use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use super::{Immortal, Site, Value};
use crate::code::{Function, Op};

/// A function that is linked and ready to run. It lasts as long as the process, and every isolate shares it.
pub struct Routine {
    /// A call needs no binding if its count is `least_args`, or at most `spare_args` more.
    pub(super) least_args: u32,
    pub(super) spare_args: u32,
    /// What compiled code calls: the first site's code, or else `uncompiled`.
    pub(super) entry_code: AtomicUsize,
    uncompiled: usize,
    /// How many requests to compile it are unanswered.
    pub(crate) requests: AtomicU32,
    makes_calls: bool,
    /// One for each instruction.
    sites: Box<[Site]>,
    function: Function,
    closure: OnceLock<Immortal>,
}

impl Routine {
    pub(crate) fn new(function: Function, uncompiled: usize) -> &'static Routine {
        let signature = &function.signature;
        let plain =
            signature.rest.is_none() && signature.params.iter().all(|param| param.key.is_none());
        Box::leak(Box::new(Routine {
            least_args: if plain {
                signature.params.len() as u32
            } else {
                u32::MAX
            },
            spare_args: if plain && !signature.strict {
                u16::MAX.into()
            } else {
                0
            },
            entry_code: AtomicUsize::new(uncompiled),
            uncompiled,
            requests: AtomicU32::new(0),
            makes_calls: function.ops.iter().any(|op| op.window().is_some()),
            sites: function.ops.iter().map(|_| Site::default()).collect(),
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

    /// If not, it cannot recurse by itself, and compiled code needs no safepoint on entry.
    #[inline(always)]
    pub(crate) fn makes_calls(&self) -> bool {
        self.makes_calls
    }

    /// The index of one of its instructions.
    #[inline(always)]
    pub(crate) fn index_of(&self, op: *const Op) -> u32 {
        ((op.addr() - self.entry().addr()) / size_of::<Op>()) as u32
    }

    #[inline(always)]
    pub(crate) fn site(&self, at: u32) -> &Site {
        &self.sites[at as usize]
    }

    /// The interpreter watches a routine, except while the compiler has it.
    #[inline(always)]
    pub(crate) fn wants_feedback(&self) -> bool {
        self.requests.load(Ordering::Relaxed) == 0
    }

    #[inline(always)]
    pub(crate) fn entry_code(&self) -> Option<usize> {
        Some(self.entry_code.load(Ordering::Acquire)).filter(|&address| address != self.uncompiled)
    }

    /// Zero discards the code.
    pub(crate) fn set_code(&self, at: u32, address: usize) {
        self.site(at).set_code(address);
        if at == 0 {
            self.entry_code.store(
                if address == 0 {
                    self.uncompiled
                } else {
                    address
                },
                Ordering::Release,
            );
        }
    }

    /// The routine as a value that can be called. It must come from `compile`, and so capture nothing.
    pub fn value(&'static self) -> Value {
        assert!(
            self.captured.is_empty(),
            "only a function with no captures can be a constant"
        );
        self.stand_in()
    }

    /// A closure without its captures. It serves to name a frame's routine, and must not be called.
    pub(crate) fn stand_in(&'static self) -> Value {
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
