//! What every value understands.

use shared_runtime::code::Symbol;
use shared_runtime::documented;
use shared_runtime::heap::{Class, Member, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::classes::{self, Meta};
use super::{Arguments, dispatch, keys, pretty};

/// An array, so that these have one address, which `is_default` looks for.
pub static DEFAULTS: [Native; 3] = documented![
    /// Its text, as `print` shows it.
    Native::new("s", 1, |vm, args| pretty::value(vm, args[0], pretty::WIDTH)),
    /// `other` Whether the two are equal. A class that redefines this should redefine `hash` too.
    Native::new("==:", 2, |vm, args| Ok(keys::built_in_equal(vm, args[0], args[1]).into())),
    /// An Integer that is the same for equal values.
    Native::new("hash", 1, |vm, args| Ok(Value::count(keys::built_in_hash(vm, args[0]) as usize))),
];
pub static METHODS: &[Native] = &documented![
    /// Its class.
    Native::new("class", 1, class),
    /// `wanted` Whether it understands a selector, or belongs to a class or mixin.
    Native::new("can?:", 2, can),
    /// `selector arguments` Sends it a selector, with a List of arguments.
    Native::new("perform:args:", 3, dispatch::perform),
    /// Forbids further methods on this one object.
    Native::new("sealed!", 1, classes::seal_object),
    /// Throws it. Any value can be thrown.
    Native::new("throw", 1, |vm, args| Err(vm.throw(args[0]))),
    /// Its structure as text, broken into lines where it is long.
    Native::new("pp", 1, |vm, args| pretty::value(vm, args[0], pretty::WIDTH)),
    /// `width` Like `pp`, to fit this many columns.
    Native::new("pp:", 2, print_to_width),
];

/// Whether a class leaves `s`, `==:` or `hash` as `Object` has it.
pub fn is_default(vm: &mut Vm, value: Value, selector: Symbol) -> bool {
    let Member::Method(method) = vm.member(value.class(), selector) else {
        return false;
    };
    method.as_native().is_some_and(|native| {
        DEFAULTS
            .as_ptr_range()
            .contains(&std::ptr::from_ref(native))
    })
}

/// A width that is not positive means the usual one.
fn print_to_width(vm: &mut Vm, args: &[Value]) -> Outcome {
    let width = match args.size(vm, 1)? {
        0 => pretty::WIDTH,
        width => width,
    };
    pretty::value(vm, args[0], width)
}

fn class(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(vm
        .get(args[0])
        .map(|&Meta(class)| class)
        .unwrap_or_else(|| classes::class_of(vm, args[0]))
        .value())
}

/// A class answers for its instances, and a metaclass for its class.
fn can(vm: &mut Vm, args: &[Value]) -> Outcome {
    let side = classes::side_named_by(vm, args[0]).unwrap_or(args[0].class());
    if let Some(class) = args[1].cast::<Class>() {
        return Ok(classes::matches(vm, class, args[0]).into());
    }
    let selector = classes::selector_in(vm, args, 1)?;
    Ok(dispatch::responds_to(vm, side, selector).into())
}
