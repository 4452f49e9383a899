//! What each strand has of its own: its input and output, working directory, environment and so on.
//!
//! A context is a small dict that is never changed, so a new strand shares its parent's for nothing.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Dict, Value};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use crate::library::SHELL;

pub static FUNCTIONS: &[Native] = &documented![
    /// The iterator that this strand reads: the stage before, or standard input.
    Native::new("input", 0, input),
    /// The sink that this strand writes to: the stage after, or standard output.
    Native::new("output", 0, output),
];

pub static PRIMITIVES: &[Native] = &[
    Native::new("_context", 1, |vm, args| {
        Ok(args[0]
            .as_symbol()
            .and_then(|part| get(vm, part))
            .unwrap_or_default())
    }),
    Native::new("_set_context", 2, |vm, args| {
        let (task, context) = (vm.current_task(), current(vm));
        let context = changed(vm, context, args[0], args[1]);
        vm.edit(task).context = context;
        Ok(Value::NIL)
    }),
];

#[inline]
pub fn current(vm: &mut Vm) -> Value {
    let task = vm.current_task();
    vm[task].context
}

pub fn get(vm: &mut Vm, part: Symbol) -> Option<Value> {
    let context = current(vm);
    vm.get::<Dict>(context)?
        .get(Value::symbol(part))
        .filter(|value| !value.is_nil())
}

fn changed(vm: &mut Vm, context: Value, part: Value, value: Value) -> Value {
    let mut parts = vm.get::<Dict>(context).cloned().unwrap_or_default();
    parts.set(part, value);
    vm.alloc(ClassId::DICT, parts).value()
}

/// A background strand takes no `Key` values or `Resource` reservations with it.
#[inline]
pub fn for_background(vm: &mut Vm) -> Value {
    let context = current(vm);
    if context.is_nil() || get(vm, symbol!("scoped")).is_none() {
        return context;
    }
    changed(vm, context, Value::symbol(symbol!("scoped")), Value::NIL)
}

fn stream(vm: &mut Vm, part: Symbol, standard: &str) -> Outcome {
    get(vm, part).map_or_else(
        || {
            SHELL
                .item(standard)
                .map_or(Ok(Value::NIL), |stream| stream.load(vm))
        },
        Ok,
    )
}

pub fn input(vm: &mut Vm, _: &[Value]) -> Outcome {
    stream(vm, symbol!("input"), "stdin")
}

fn output(vm: &mut Vm, _: &[Value]) -> Outcome {
    stream(vm, symbol!("output"), "stdout")
}
