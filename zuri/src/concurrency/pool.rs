//! The pool, as a program sees it: a number of places, which the runtime's admission keeps.

use shared_runtime::heap::Value;
use shared_runtime::isolate::admission;
use shared_runtime::task::{Awaited, Wait};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, pool};

use super::wait;
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::function;

pub static FUNCTIONS: [Native; 8] = documented![
    /// `threads` Sets how many isolates may compute at once. It gives false once the pool has started.
    function!(configure),
    /// `timeout?` Refuses new isolates, and waits for the rest for at most `timeout` seconds.
    function!(shutdown),
    /// How many isolates may compute at once.
    function!("pool_size", |_: &mut Vm| admission::size()),
    /// How many processors there are.
    function!("cpu_count", |_: &mut Vm| pool::cpu_count()),
    /// The most places in the pool that have been in use at once.
    function!("started_count", |_: &mut Vm| admission::counts().started),
    /// How many isolates have started and not ended. With those that wait, it may pass `pool_size`.
    function!("active_count", |vm: &mut Vm| wait::polled_count(vm, admission::counts().active)),
    /// How many isolates are waiting for a place.
    function!("queued_count", |vm: &mut Vm| wait::polled_count(vm, admission::counts().queued)),
    /// Whether `shutdown` has been called.
    function!("is_shutdown", |vm: &mut Vm| wait::polled(vm, admission::is_shut_down())),
];

fn configure(vm: &mut Vm, threads: i64) -> Outcome<bool> {
    if threads < 1 {
        return vm.fail(
            VALUE_ERROR,
            format!("configure() expects threads to be at least 1, got {threads}"),
        );
    }
    Ok(admission::configure(threads as usize))
}

fn shutdown(vm: &mut Vm, timeout: Option<f64>) -> Outcome {
    let how = Wait {
        interruptible: false,
        on: Awaited::Isolate,
        ..wait::interruptible(vm, "shutdown", timeout)?
    };
    admission::shut_down();
    vm.wait(how, admission::drained(), |_, (), _| Ok(Value::NIL))
}
