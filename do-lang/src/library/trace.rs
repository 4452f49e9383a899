//! Backtraces as values, and the report of an error that nothing caught.

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::symbol;
use shared_runtime::vm::{Backtrace, Cause, Native, Outcome, Unwind, Vm};
use shared_runtime::{documented, object};

use super::class_ids::{BACKTRACE, ERROR, STATE_ERROR};
use super::error::{self, raise};
use super::show::{self, Style};
use super::value::{cast, options, type_name};

struct Trace(Backtrace);

object!(Trace);

/// The error that ended the main program, and what `str` made of it.
#[derive(Default)]
struct Uncaught {
    error: Value,
    text: Value,
}

object!(Uncaught: error, text);

pub static FUNCTIONS: &[Native] = &documented![
    /// The Backtrace of this call.
    Native::new("backtrace", 0, |vm, _| Ok(wrap(vm, vm.backtrace()))),
    /// Inside `catch`, the Backtrace of the error.
    Native::new("error_backtrace", 0, error_backtrace),
    /// `error :backtrace` Throws an error with a Backtrace of your choice.
    Native::new("throw", 1, |vm, args| {
        let (args, [trace]) = options(vm, args, [symbol!("backtrace")])?;
        let record = record(vm, args[0], trace)?;
        Err(vm.rethrow(record))
    })
    .keyed(),
];

pub static NOTE: &[Native] = &[Native::new("_set_uncaught", 2, |vm, args| {
    *vm.state() = Uncaught {
        error: args[0],
        text: args[1],
    };
    Ok(Value::NIL)
})];

pub static METHODS: &[Native] = &documented![
    /// How many frames it has.
    Native::new(".len", 1, |vm, args| Ok(Value::count(read(vm, args[0])?.frames().len()))),
    Native::new("<frames>", 1, frames),
];

fn wrap(vm: &mut Vm, trace: Backtrace) -> Value {
    vm.alloc(BACKTRACE, Trace(trace)).value()
}

fn read(vm: &mut Vm, value: Value) -> Outcome<Backtrace> {
    cast::<Trace>(vm, value, "a Backtrace").map(|trace| vm[trace].0.clone())
}

/// An error that is ready to be raised, with this trace or else the present one.
pub fn record(vm: &mut Vm, error: Value, trace: Option<Value>) -> Outcome<Gc<Unwind>> {
    let trace = match trace.filter(|trace| !trace.is_nil()) {
        Some(trace) => read(vm, trace)?,
        None => vm.backtrace(),
    };
    Ok(vm.alloc(ClassId::INTERNAL, Unwind::new(Cause::Error(error), trace)))
}

fn error_backtrace(vm: &mut Vm, _: &[Value]) -> Outcome {
    let record = vm
        .error_in_hand()
        .ok_or_else(|| raise(vm, STATE_ERROR, "no active handled exception"))?;
    Ok(wrap(vm, vm[record].trace.clone()))
}

/// For each frame, its function, file and line.
fn frames(vm: &mut Vm, args: &[Value]) -> Outcome {
    let trace = read(vm, args[0])?;
    let frames = trace.frames().iter().map(|frame| {
        let (function, file) = (
            vm.string(frame.routine.name.name()),
            vm.string(frame.routine.source.name()),
        );
        vm.list(vec![function, file, Value::count(frame.position().line)])
            .value()
    });
    let frames = frames.collect();
    Ok(vm.list(frames).value())
}

pub fn describe(vm: &mut Vm, error: Value) -> String {
    let Uncaught { error: noted, text } = *vm.state();
    let text = text
        .as_str()
        .filter(|_| noted == error)
        .map_or_else(|| show::roughly(vm, error, Style::Plain), str::to_owned);
    // A built-in error's wording already says what kind it is.
    let is_named = !vm.is_built_in(error.class()) && vm.inherits(error.class(), ERROR);
    match type_name(vm, error) {
        name if is_named && error::message(vm, error).is_none() && text == format!("<{name}>") => {
            format!("error: {name}")
        }
        name if is_named && name != "Error" => format!("error: {name}: {text}"),
        _ => format!("error: {text}"),
    }
}
