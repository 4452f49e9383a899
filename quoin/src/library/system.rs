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
    /// `fragment` The place of the nearest call in a file whose name lacks the fragment, or nil.
    Native::new("callerLocationSkipping:", 2, caller_location_skipping),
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
    let Ok(depth) = usize::try_from(args.integer(vm, 1)?) else {
        let message = "callerLocation: takes no negative depth";
        return Err(raise(vm, id::VALUE_ERROR, message));
    };
    let trace = vm.backtrace();
    Ok(trace.frames().get(depth).map_or(Value::NIL, |frame| {
        vm.string(&frame.routine.source.place(frame.span))
    }))
}

fn caller_location_skipping(vm: &mut Vm, args: &[Value]) -> Outcome {
    let fragment = args.text(vm, 1)?;
    let trace = vm.backtrace();
    let mut frames = trace.frames().iter();
    let caller = frames.find(|frame| !frame.routine.source.name().contains(fragment));
    Ok(caller.map_or(Value::NIL, |frame| {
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
