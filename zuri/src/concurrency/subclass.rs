//! Subclasses of `Channel`, `Broadcast`, `Isolate` and `Scope`.
//!
//! A value of one of those classes is a native object, with no fields. An instance of a subclass is an ordinary
//! instance, which keeps the native object in a private field. So it crosses to other isolates as any instance does.
//! A native method that is given such an instance is called again with the object.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::symbol;
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{Raise, TYPE_ERROR};
use crate::library::native::{Argument, wrong_type};
use crate::library::{BROADCAST, CHANNEL, ISOLATE, SCOPE, show};

pub const PARENTS: [ClassId; 4] = [ISOLATE, CHANNEL, BROADCAST, SCOPE];

/// The field that holds the native object.
pub fn field() -> Symbol {
    symbol!("_ptr")
}

/// Whether a class is one of `PARENTS`, or descends from one.
pub fn wraps_native(vm: &mut Vm, class: ClassId) -> bool {
    PARENTS.iter().any(|&parent| vm.inherits(class, parent))
}

/// What `parent(...)` ends in.
pub fn initialise(vm: &mut Vm, this: Value, native: Value) -> Value {
    vm.set_field(this, field(), native);
    this
}

/// The native object inside an instance of a subclass, or else the value itself.
#[inline]
pub fn native(vm: &Vm, value: Value) -> Value {
    vm.field(value, field())
        .filter(|inner| PARENTS.contains(&inner.class()))
        .unwrap_or(value)
}

/// For a native method whose receiver, `args[0]`, is an instance of a subclass.
#[cold]
pub fn forward(vm: &mut Vm, method: &str, args: &[Value]) -> Outcome {
    let mut args = args.to_vec();
    let this = args[0];
    args[0] = native(vm, this);
    if args[0] == this {
        let class = show::type_name(vm, this);
        let message = format!("{method}() needs the constructor of {class} to call parent()");
        return vm.fail(TYPE_ERROR, message);
    }
    vm.tail_send(Symbol::new(method), &args)
}

/// The native object of an argument, which may be an instance of a subclass.
pub fn argument<T: Argument>(vm: &mut Vm, function: &str, value: Value) -> Outcome<T> {
    match T::read(native(vm, value)) {
        Some(object) => Ok(object),
        None => wrong_type(vm, function, 1, T::EXPECTED, value),
    }
}

/// Likewise for an item of a function's first argument.
#[inline]
pub fn item<T: Argument>(vm: &mut Vm, function: &str, list: Gc<List>, index: usize) -> Outcome<T> {
    let item = vm[list][index];
    match T::read(item).or_else(|| T::read(native(vm, item))) {
        Some(object) => Ok(object),
        None => {
            let expected = format!("a list in which each item is {}", T::EXPECTED);
            wrong_type(vm, function, 1, &expected, item)
        }
    }
}
