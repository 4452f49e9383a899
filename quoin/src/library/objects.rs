//! What every value understands.

use shared_runtime::code::Symbol;
use shared_runtime::heap::{Class, Member, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::classes::{self, Meta};
use super::{Arguments, dispatch, keys, pretty};

/// An array, so that these have one address, which `is_default` looks for.
pub static DEFAULTS: [Native; 3] = [
    Native::new("s", 1, |vm, args| pretty::value(vm, args[0], pretty::WIDTH)),
    Native::new("==:", 2, |vm, args| Ok(keys::built_in_equal(vm, args[0], args[1]).into())),
    Native::new("hash", 1, |vm, args| Ok(Value::count(keys::built_in_hash(vm, args[0]) as usize))),
];
pub static METHODS: &[Native] = &[
    Native::new("class", 1, class),
    Native::new("can?:", 2, can),
    Native::new("perform:args:", 3, dispatch::perform),
    Native::new("sealed!", 1, classes::seal_object),
    Native::new("throw", 1, |vm, args| Err(vm.throw(args[0]))),
    Native::new("pp", 1, |vm, args| pretty::value(vm, args[0], pretty::WIDTH)),
    Native::new("pp:", 2, |vm, args| args.size(vm, 1).and_then(|width| pretty::value(vm, args[0], width))),
];

/// Whether a class leaves `s`, `==:` or `hash` as `Object` has it.
pub fn is_default(vm: &mut Vm, value: Value, selector: Symbol) -> bool {
    let Member::Method(method) = vm.member(value.class(), selector) else { return false };
    method.as_native().is_some_and(|native| DEFAULTS.as_ptr_range().contains(&std::ptr::from_ref(native)))
}

fn class(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(vm.get(args[0]).map(|&Meta(class)| class).unwrap_or_else(|| classes::class_of(vm, args[0])).value())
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
