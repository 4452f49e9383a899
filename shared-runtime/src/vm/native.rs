//! Functions written in Rust.

use super::{Fault, Mismatch, Outcome, Root, Scope, Vm};
use crate::code::{Intrinsic, Symbol};
use crate::heap::Value;

/// A native lives in a static table, so it costs an isolate nothing.
///
/// The VM checks the argument count, receiver included, so a body may index its arguments freely.
#[repr(align(8))]
pub struct Native {
    pub name: &'static str,
    /// See [`documented!`](crate::documented).
    pub about: &'static str,
    least: u32,
    /// How many more than `least` it takes.
    spare: u32,
    keyed: bool,
    ignores_extra: bool,
    has_receiver: bool,
    pub(crate) intrinsic: Option<Intrinsic>,
    body: Body,
}

/// An array of natives or classes, in which a `///` line above a row becomes its entry in the reference.
///
/// A native's line starts with its parameters, in backticks and without the receiver. `name?` is optional,
/// `...name` takes the rest, and `:name` is a key.
#[macro_export]
macro_rules! documented {
    (@ [$($done:expr),*]) => { [$($done),*] };
    (@ [$($done:expr),*] #[doc = $about:literal] $row:expr $(, $($rest:tt)*)?) => {
        $crate::documented!(@ [$($done,)* $row.about($about)] $($($rest)*)?)
    };
    (@ [$($done:expr),*] $row:expr $(, $($rest:tt)*)?) => {
        $crate::documented!(@ [$($done,)* $row] $($($rest)*)?)
    };
    ($($rows:tt)*) => { $crate::documented!(@ [] $($rows)*) };
}

#[derive(Clone, Copy)]
enum Body {
    Plain(fn(&mut Vm, &[Value]) -> Outcome),
    Scoped(fn(&mut Scope) -> Outcome<Root>),
}

const UNLIMITED: u32 = u32::MAX >> 2;

impl Native {
    /// A native that runs to its end without a collection, and so needs no rooting.
    pub const fn new(
        name: &'static str,
        args: u32,
        body: fn(&mut Vm, &[Value]) -> Outcome,
    ) -> Native {
        Native::with_body(name, args, Body::Plain(body))
    }

    /// A native that carries on after calling guest code or waiting. See [`Scope`].
    pub const fn scoped(
        name: &'static str,
        args: u32,
        body: fn(&mut Scope) -> Outcome<Root>,
    ) -> Native {
        Native::with_body(name, args, Body::Scoped(body))
    }

    const fn with_body(name: &'static str, args: u32, body: Body) -> Native {
        Native {
            name,
            about: "",
            least: args,
            spare: 0,
            keyed: false,
            ignores_extra: false,
            has_receiver: false,
            intrinsic: None,
            body,
        }
    }

    pub const fn about(self, about: &'static str) -> Native {
        Native { about, ..self }
    }

    /// Takes up to this many more arguments.
    pub const fn optional(self, spare: u32) -> Native {
        Native { spare, ..self }
    }

    pub const fn variadic(self) -> Native {
        self.optional(UNLIMITED)
    }

    /// Whether more arguments than it takes are allowed. Its body is given them, and must pass over them.
    pub const fn ignoring_extra(self, ignores_extra: bool) -> Native {
        Native {
            ignores_extra,
            ..self
        }
    }

    /// Takes keyed arguments too, each as a `Value::key` and then its value. Only positional ones are
    /// counted. See [`split_keys`].
    pub const fn keyed(self) -> Native {
        Native {
            keyed: true,
            ..self
        }
    }

    /// Leaves its first argument out of the counts in a [`Mismatch`].
    pub const fn with_receiver(self, has_receiver: bool) -> Native {
        Native {
            has_receiver,
            ..self
        }
    }

    /// Promises that it agrees with an intrinsic, so that compiled code need not call it.
    pub const fn like(self, intrinsic: Intrinsic) -> Native {
        Native {
            intrinsic: Some(intrinsic),
            ..self
        }
    }

    pub fn least_args(&self) -> usize {
        self.least as usize
    }

    pub fn is_variadic(&self) -> bool {
        self.spare == UNLIMITED
    }

    #[allow(unsafe_code)]
    pub fn value(&'static self) -> Value {
        // SAFETY: it is static.
        unsafe { Value::from_native_address(std::ptr::from_ref(self).expose_provenance()) }
    }

    /// The body, if it can be called directly with this count.
    #[inline(always)]
    pub(super) fn direct(&self, count: u32) -> Option<fn(&mut Vm, &[Value]) -> Outcome> {
        match self.body {
            Body::Plain(body) if count.wrapping_sub(self.least) <= self.spare => Some(body),
            _ => None,
        }
    }

    /// Likewise for arguments that may have keys.
    pub(crate) fn direct_for(&self, args: &[Value]) -> Option<fn(&mut Vm, &[Value]) -> Outcome> {
        match self.body {
            Body::Plain(body) if self.mismatch(args, true).is_none() => Some(body),
            _ => None,
        }
    }

    pub(super) fn call(&self, vm: &mut Vm, args: &[Value], keyed: bool) -> Outcome {
        if let Some(mismatch) = self.mismatch(args, keyed) {
            return Err(vm.fault(Fault::Arguments {
                function: self.name,
                mismatch,
            }));
        }
        match self.body {
            Body::Plain(body) => body(vm, args),
            Body::Scoped(body) => vm.start_scope(body, args),
        }
    }

    fn mismatch(&self, args: &[Value], keyed: bool) -> Option<Mismatch> {
        let mut keys = args
            .iter()
            .take(if keyed { args.len() } else { 0 })
            .filter_map(|arg| arg.as_key());
        if !self.keyed
            && let Some(key) = keys.next()
        {
            return Some(Mismatch::UnexpectedKey(key));
        }
        let (least, given) = (
            self.least as usize,
            args.len().saturating_sub(keys.count() * 2),
        );
        let most = (self.spare < UNLIMITED).then_some(least + self.spare as usize);
        let written = |count: usize| count.saturating_sub(self.has_receiver.into());
        let has_too_many = !self.ignores_extra && most.is_some_and(|most| given > most);
        (given < least || has_too_many).then(|| Mismatch::Count {
            least: written(least),
            most: most.map(written),
            given: written(given),
        })
    }
}

impl Value {
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn as_native(self) -> Option<&'static Native> {
        // SAFETY: only `Native::value` makes a value with this tag.
        self.native_address()
            .map(|address| unsafe { &*std::ptr::with_exposed_provenance(address) })
    }
}

/// Arguments in order, each with its key if it has one.
pub fn split_keys(args: &[Value]) -> impl Iterator<Item = (Option<Symbol>, Value)> {
    let mut args = args.iter().copied();
    std::iter::from_fn(move || {
        let first = args.next()?;
        Some(first.as_key().map_or((None, first), |key| {
            (Some(key), args.next().unwrap_or_default())
        }))
    })
}
