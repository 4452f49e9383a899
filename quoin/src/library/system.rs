//! The process: its arguments, its clocks and its end.

use shared_runtime::heap::Value;
use shared_runtime::library::text;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, pool};

use super::errors::raise;
use super::{Arguments, id};
use crate::program::Program;

pub static RUNTIME_CLASS_METHODS: &[Native] = &documented![
    /// `status` Ends the program, after running `finally:` blocks.
    Native::new("exit:", 2, exit),
    /// A List of the words after the program's name.
    Native::new("arguments", 1, |vm, _| {
        Ok(text::list(vm, Program::get().arguments.iter().map(String::as_str)))
    }),
    /// `depth` The file, line and column of a call that is this many frames up, or nil.
    Native::new("callerLocation:", 2, caller_location),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("mainUnit", 0, main_unit),
    Native::new("nanosecondsRun", 0, nanoseconds_run),
];

fn exit(vm: &mut Vm, args: &[Value]) -> Outcome {
    match i32::try_from(args.integer(vm, 1)?) {
        Ok(status) => Err(vm.exit_through_callers(status)),
        Err(_) => Err(raise(
            vm,
            id::VALUE_ERROR,
            "an exit status must fit in 32 bits",
        )),
    }
}

/// Frames of the library are not counted, nor are blocks that run in line.
fn caller_location(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (depth, trace) = (args.size(vm, 1)?, vm.backtrace());
    Ok(trace.frames().get(depth).map_or(Value::NIL, |frame| {
        vm.string(&frame.routine.source.place(frame.span))
    }))
}

pub fn main_unit(vm: &mut Vm, _: &[Value]) -> Outcome {
    let path = Program::get()
        .unit
        .as_ref()
        .and_then(|path| path.canonicalize().ok());
    Ok(path.map_or(Value::NIL, |path| vm.string(&path.to_string_lossy())))
}

/// A monotonic clock.
fn nanoseconds_run(vm: &mut Vm, _: &[Value]) -> Outcome {
    Ok(vm.integer(pool::uptime().as_nanos() as i64))
}
