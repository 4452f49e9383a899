//! The error classes, and raising and catching their instances.

use std::fmt::Display;
use std::io;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::vm::{ClassDef, Fault, Flow, Mismatch, Native, Outcome, Unwind, Vm};
use shared_runtime::{object, symbol};

pub use super::class_ids::{
    ACCESS_ERROR, ARGUMENT_ERROR, ASSERT_ERROR, ERROR, ISOLATE_CANCELLED_ERROR, ISOLATE_ERROR,
    ISOLATE_TIMEOUT_ERROR, MODULE_NOT_FOUND_ERROR, NOT_IMPLEMENTED_ERROR, NUMERIC_ERROR,
    PROPERTY_ERROR, RANGE_ERROR, TYPE_ERROR, UNDEFINED_ERROR, VALUE_ERROR,
};
use super::native::{Answer, Rest, function, method};
use super::show;
use crate::concurrency::wait;

/// All but the last three, which belong to the `isolate` module.
pub const GLOBAL_CLASSES: [ClassId; 12] = [
    ERROR,
    TYPE_ERROR,
    VALUE_ERROR,
    NUMERIC_ERROR,
    ARGUMENT_ERROR,
    NOT_IMPLEMENTED_ERROR,
    RANGE_ERROR,
    ACCESS_ERROR,
    ASSERT_ERROR,
    PROPERTY_ERROR,
    UNDEFINED_ERROR,
    MODULE_NOT_FOUND_ERROR,
];

static METHODS: [&[Native]; 1] = [&[method!("@new", initialise)]];

pub const fn error_class(id: ClassId, name: &'static str, parents: &'static [ClassId]) -> ClassDef {
    ClassDef::new(id, name)
        .parents(parents)
        .fields(&["message", "type", "stacktrace"])
        .methods(&METHODS)
}

pub static RAISE: Native = function!(raise);
pub static CAUGHT: Native = function!(caught);
pub static FAIL_ASSERTION: Native = function!(fail_assertion);

pub trait Raise {
    /// Raises a new error of a built-in class.
    fn raise(&mut self, class: ClassId, message: impl AsRef<str>) -> Flow;

    /// Gives the result of a system call, or raises its failure as "cannot `action`: why".
    fn check<T>(&mut self, result: io::Result<T>, action: impl Display) -> Outcome<T> {
        result.map_err(|error| self.raise(ERROR, format!("cannot {action}: {error}")))
    }

    fn fail<T>(&mut self, class: ClassId, message: impl AsRef<str>) -> Outcome<T> {
        Err(self.raise(class, message))
    }
}

impl Raise for Vm {
    #[cold]
    fn raise(&mut self, class: ClassId, message: impl AsRef<str>) -> Flow {
        raise_text(self, class, message.as_ref())
    }
}

fn raise_text(vm: &mut Vm, class: ClassId, message: &str) -> Flow {
    let class = vm.class(class);
    let (error, message) = (vm.instance(class).value(), vm.string(message));
    initialise(vm, error, Rest(vec![message]));
    vm.throw(error)
}

fn initialise(vm: &mut Vm, error: Value, Rest(arguments): Rest) -> Value {
    let mut messages = arguments
        .first()
        .copied()
        .into_iter()
        .chain(vm.field(error, symbol!("message")));
    let message = messages.find(|message| !message.is_nil());
    let message = message.unwrap_or_else(|| vm.string("An unexpected error has occurred"));
    vm.set_field(error, symbol!("message"), message);
    if vm.field(error, symbol!("type")).is_some_and(Value::is_nil) {
        let name = show::type_name(vm, error);
        let name = vm.string(name);
        vm.set_field(error, symbol!("type"), name);
    }
    let frames = vm.list(Vec::new()).value();
    vm.set_field(error, symbol!("stacktrace"), frames);
    error
}

/// The latest error that was given a name, so that raising it again reports where it first came from.
#[derive(Default)]
struct Latest(Option<Gc<Unwind>>);

object!(Latest: 0);

pub fn forget_latest(vm: &mut Vm) {
    vm.state::<Latest>().0 = None;
}

fn raise(vm: &mut Vm, error: Value) -> Outcome {
    if !vm.inherits(error.class(), ERROR) {
        let given = show::type_name(vm, error);
        return vm.fail(
            TYPE_ERROR,
            format!("can only raise an Error or subclass, got a {given}"),
        );
    }
    match vm
        .state::<Latest>()
        .0
        .filter(|&record| vm[record].error() == Some(error))
    {
        Some(record) => Err(vm.rethrow(record)),
        None => Err(vm.throw(error)),
    }
}

/// Gives the error of an unwinding, with its `stacktrace` filled in unless it has one already.
fn caught(vm: &mut Vm, record: Value) -> Outcome {
    let Some(record) = record.cast::<Unwind>() else {
        return Ok(Value::NIL);
    };
    vm.state::<Latest>().0 = Some(record);
    let error = vm[record].error().unwrap_or_default();
    let frames = vm.field(error, symbol!("stacktrace")).unwrap_or_default();
    if frames.is_nil() || frames.as_list().is_some_and(|frames| vm[frames].is_empty()) {
        let frames = stacktrace(vm, record).answer(vm)?;
        vm.set_field(error, symbol!("stacktrace"), frames);
    }
    Ok(error)
}

/// A line for each frame. Those of a recursion share their lines, so that an error costs little more at any depth.
fn stacktrace(vm: &mut Vm, record: Gc<Unwind>) -> Vec<Value> {
    const LONGEST_CYCLE: usize = 8;
    let frames = vm[record].trace.frames().to_vec();
    let mut lines = Vec::with_capacity(frames.len());
    for (index, frame) in frames.iter().enumerate() {
        let mut recent = (0..index).rev().take(LONGEST_CYCLE);
        let line = match recent.find(|&earlier| frames[earlier] == *frame) {
            Some(earlier) => lines[earlier],
            None => {
                let file = frame.routine.source.name();
                let line = frame.position().line;
                vm.string(&format!("{file}:{line} -> {}()", frame.routine.name))
            }
        };
        lines.push(line);
    }
    lines
}

fn fail_assertion(vm: &mut Vm, message: Option<Value>) -> Outcome {
    let message = message.map_or(Ok("assertion failed".to_owned()), |message| {
        show::text(vm, message)
    })?;
    vm.fail(ASSERT_ERROR, message)
}

/// `Type: message`.
pub fn headline(vm: &mut Vm, error: Value) -> String {
    let [kind, message] = [symbol!("type"), symbol!("message")].map(|name| {
        let field = vm.field(error, name).unwrap_or_default();
        show::text(vm, field).unwrap_or_else(|too_large| {
            vm.intercept(too_large);
            "(too long to show)".to_owned()
        })
    });
    format!("{kind}: {message}")
}

pub fn for_fault(vm: &mut Vm, fault: Fault) -> Flow {
    match fault {
        Fault::Arguments {
            function,
            mismatch: Mismatch::Count { least, most, given },
        } => {
            let count = match most {
                None => format!("at least {least}"),
                Some(most) if most > least => format!("between {least} and {most}"),
                Some(_) => least.to_string(),
            };
            let plural = if least == 1 && most.is_none_or(|most| most == 1) {
                ""
            } else {
                "s"
            };
            vm.raise(
                ARGUMENT_ERROR,
                format!("'{function}' expects {count} argument{plural}, got {given}"),
            )
        }
        Fault::NotCallable(value) => {
            let given = show::type_name(vm, value);
            vm.raise(TYPE_ERROR, format!("cannot call object of type {given}"))
        }
        Fault::StackOverflow | Fault::TooLarge | Fault::TooMany | Fault::HeapFull => {
            vm.raise(RANGE_ERROR, fault.to_string())
        }
        Fault::Cancelled { .. } => wait::cancelled(vm),
        Fault::TimedOut => wait::timed_out(vm),
        _ => vm.raise(ERROR, fault.to_string()),
    }
}
