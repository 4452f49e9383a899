//! Raising the built-in errors.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::Value;
use shared_runtime::symbol;
use shared_runtime::vm::{Fault, Flow, Native, Vm};

use super::{classes, hints, id, overriding, printing, unsupported};

/// Takes a receiver, and a selector as a String.
pub static NOT_UNDERSTOOD: Native = Native::new("if:", 2, |vm, args| {
    Err(overriding::unfit_receiver(
        vm,
        args[0],
        args[1].as_str().unwrap_or_default(),
    ))
});

/// An instance of a built-in class, with these fields set.
pub fn record(vm: &mut Vm, class: ClassId, fields: &[(Symbol, Value)]) -> Value {
    let class = vm.class(class);
    let instance = vm.instance(class).value();
    for &(name, value) in fields {
        vm.set_field(instance, name, value);
    }
    instance
}

#[cold]
pub fn raise(vm: &mut Vm, class: ClassId, message: impl AsRef<str>) -> Flow {
    raise_with(vm, class, message.as_ref(), &[])
}

#[cold]
pub fn raise_with(vm: &mut Vm, class: ClassId, message: &str, fields: &[(Symbol, Value)]) -> Flow {
    let (message, error) = (vm.string(message), record(vm, class, fields));
    vm.set_field(error, symbol!("message"), message);
    vm.throw(error)
}

/// Throws a bare String, which is what Quoin does for the failures that have no class.
#[cold]
pub fn fail(vm: &mut Vm, message: impl AsRef<str>) -> Flow {
    let message = vm.string(message.as_ref());
    vm.throw(message)
}

#[cold]
pub fn not_understood(vm: &mut Vm, receiver: Value, selector: &str) -> Flow {
    let class = classes::name_of(vm, receiver);
    let message = format!("no method '{selector}' for {class}");
    if let Some(advice) = unsupported::advice(vm, receiver, selector) {
        return raise(
            vm,
            id::MESSAGE_NOT_UNDERSTOOD,
            format!("{message}: {advice}"),
        );
    }
    let raised = raise(vm, id::MESSAGE_NOT_UNDERSTOOD, message);
    let selector = vm.string(selector);
    vm.advise(raised, hints::selector, receiver, selector)
}

#[cold]
pub fn out_of_range(vm: &mut Vm, index: i64, length: usize, message: &str) -> Flow {
    let fields = [
        (symbol!("index"), vm.integer(index)),
        (symbol!("length"), Value::count(length)),
    ];
    raise_with(vm, id::INDEX_ERROR, message, &fields)
}

pub fn from_fault(vm: &mut Vm, fault: Fault) -> Flow {
    let (class, message) = match fault {
        Fault::NotCallable(value) => return not_understood(vm, value, "value"),
        Fault::StackOverflow => (
            id::STACK_ERROR,
            "stack overflow: is a method or block re-entering itself without end?",
        ),
        Fault::ExpiredExit => (
            id::ERROR,
            "`^^` cannot return from a method that has already returned",
        ),
        Fault::FiberEnded => (id::FIBER_ERROR, "cannot resume a finished Fiber"),
        Fault::FiberRunning => (
            id::FIBER_ERROR,
            "cannot resume a Fiber that is currently resuming this one (would deadlock)",
        ),
        Fault::NoFiber => (id::FIBER_ERROR, "Fiber.yield: called outside of a Fiber"),
        Fault::Arguments { .. } => return raise(vm, id::ARGUMENT_ERROR, fault.to_string()),
        Fault::HeapFull => return raise(vm, id::ERROR, fault.to_string()),
        Fault::TooLarge | Fault::TooMany | Fault::Closed => {
            return raise(vm, id::VALUE_ERROR, fault.to_string());
        }
        Fault::TimedOut => return raise(vm, id::TIMEOUT_ERROR, fault.to_string()),
        Fault::Cancelled { .. } => return vm.unwind(shared_runtime::vm::Cause::Cancel),
    };
    raise(vm, class, message)
}

/// A thrown value as text, without running any of the program's code.
pub fn describe(vm: &mut Vm, error: Value) -> String {
    match vm
        .field(error, symbol!("message"))
        .filter(|_| vm.inherits(error.class(), id::ERROR))
    {
        Some(message) => format!(
            "{}: {}",
            classes::name_of(vm, error),
            printing::text_of(vm, message)
        ),
        None if error.is_nil() => "nil".to_owned(),
        None => printing::text_of(vm, error),
    }
}
