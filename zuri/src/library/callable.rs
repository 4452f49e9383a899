//! The methods of functions.

use shared_runtime::documented;
use shared_runtime::heap::{Bound, Gc, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::native::{Rest, method};

pub static METHODS: [Native; 5] = documented![
    /// Its name.
    method!("name", |vm: &mut Vm, function: Value| outline(vm, function).name),
    /// How many parameters it has.
    method!("arity", |vm: &mut Vm, function: Value| outline(vm, function).arity),
    /// Whether it takes any number of arguments.
    method!("is_variadic", |vm: &mut Vm, function: Value| outline(vm, function).variadic),
    /// `...arguments` Calls it.
    method!(call),
    /// `arguments?` Calls it with the items of a list.
    method!(apply),
];

#[derive(Default)]
pub struct Outline {
    pub name: &'static str,
    /// Counts a variadic parameter, and a method's receiver.
    pub arity: usize,
    pub variadic: bool,
}

/// What a bound method calls, or else the function itself.
pub fn unbound(vm: &Vm, function: Value) -> Value {
    vm.get::<Bound>(function)
        .map_or(function, |bound| bound.function)
}

pub fn outline(vm: &Vm, function: Value) -> Outline {
    let function = unbound(vm, function);
    if let Some(routine) = function.as_closure().map(|closure| closure.routine()) {
        let variadic = routine.signature.rest.is_some();
        return Outline {
            name: routine.name.name(),
            arity: routine.signature.params.len() + usize::from(variadic),
            variadic,
        };
    }
    function
        .as_native()
        .map_or_else(Outline::default, |native| Outline {
            name: native.name,
            arity: native.least_args(),
            variadic: native.is_variadic(),
        })
}

fn call(vm: &mut Vm, function: Value, Rest(arguments): Rest) -> Outcome {
    vm.tail_call(function, &arguments)
}

pub fn apply(vm: &mut Vm, function: Value, arguments: Option<Gc<List>>) -> Outcome {
    let arguments = arguments.map(|list| vm[list].to_vec()).unwrap_or_default();
    vm.tail_call(function, &arguments)
}
