//! How a program ends.

use std::sync::atomic::{AtomicI32, Ordering};

use shared_runtime::code::Global;
use shared_runtime::heap::Value;
use shared_runtime::io::output;
use shared_runtime::io::stop::{self, Request};
use shared_runtime::task::Wait;
use shared_runtime::vm::{Cause, Native, Outcome, Vm};
use shared_runtime::{documented, driver, symbol};

use super::PACKAGE;
use crate::library::console::release_captures;
use crate::library::native::function;
use crate::library::package::call_member;

static STATUS: AtomicI32 = AtomicI32::new(0);

/// Follows the entry file, even if that fails.
pub static RUN_HANDLERS: Native = function!(run_handlers);
/// Follows that, if it did not.
pub static FINISH: Native = function!(finish);

pub static FUNCTIONS: [Native; 3] = documented![
    /// `status` Sets the status that the program will end with.
    function!("set_exit_code", |_: &mut Vm, status: i64| STATUS.store(status as i32, Ordering::Relaxed)),
    function!("_begin_exit", |vm: &mut Vm| vm.begin_exit_handlers()),
    function!("_finish", finish),
];

fn run_handlers(vm: &mut Vm) -> Outcome {
    release_captures(vm);
    match vm.global(Global::new(symbol!("os"), symbol!("_exit_handlers"))) {
        Some(_) => call_member(vm, &PACKAGE, "_run_exit_handlers", &[]),
        None => Ok(Value::NIL),
    }
}

/// Ends the program. In a worker isolate it has the main isolate do that, so that its exit handlers run too.
fn finish(vm: &mut Vm) -> Outcome {
    release_captures(vm);
    if driver::is_embedded() {
        return Err(vm.unwind(Cause::Exit(STATUS.swap(0, Ordering::Relaxed))));
    }
    let status = STATUS.load(Ordering::Relaxed);
    if vm.stops_process() || !stop::request(Request::Exit(status)) {
        output::exit(status);
    }
    // The worker ends too, as an exit handler may join it. That must not wake the main isolate's ordinary code.
    vm.wait(Wait::default(), stop::acknowledged(), move |vm, (), _| {
        Err(vm.unwind(Cause::Exit(status)))
    })
}
