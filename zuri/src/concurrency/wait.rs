//! Timeouts, and the errors that end a wait early.

use std::time::Duration;

use shared_runtime::isolate::admission;
use shared_runtime::object;
use shared_runtime::task::Wait;
use shared_runtime::vm::{Flow, Outcome, Vm};

use crate::library::error::{
    ERROR, ISOLATE_CANCELLED_ERROR, ISOLATE_TIMEOUT_ERROR, Raise, VALUE_ERROR,
};

/// A longer wait is cut to this, which no clock can overflow on.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// The call that this isolate last waited in, for an error to name. Only its main task times out.
#[derive(Clone, Copy, Default)]
struct Waiting {
    call: &'static str,
    seconds: f64,
    on_socket: bool,
}

object!(Waiting);

pub fn duration(vm: &mut Vm, call: &str, seconds: f64) -> Outcome<Duration> {
    match Duration::try_from_secs_f64(seconds) {
        Ok(duration) => Ok(duration.min(LONGEST)),
        Err(_) => vm.fail(
            VALUE_ERROR,
            format!("{call}() cannot wait for {seconds} seconds"),
        ),
    }
}

#[inline]
pub fn timeout(vm: &mut Vm, call: &str, seconds: Option<f64>) -> Outcome<Option<Duration>> {
    seconds
        .map(|seconds| duration(vm, call, seconds))
        .transpose()
}

/// How a call of the `isolate` module waits.
#[inline(always)]
pub fn interruptible(vm: &mut Vm, call: &'static str, seconds: Option<f64>) -> Outcome<Wait> {
    *vm.state() = Waiting {
        call,
        seconds: seconds.unwrap_or(0.0),
        on_socket: false,
    };
    Ok(Wait {
        timeout: timeout(vm, call, seconds)?,
        interruptible: true,
        ..Wait::default()
    })
}

/// How a socket's call waits.
pub fn on_socket(vm: &mut Vm, call: &'static str, timeout: Option<Duration>) -> Wait {
    *vm.state() = Waiting {
        call,
        seconds: timeout.unwrap_or_default().as_secs_f64(),
        on_socket: true,
    };
    Wait {
        timeout,
        ..Wait::default()
    }
}

/// Passes on the answer of a call that a loop may repeat until it is true. Such a loop is a wait, not work.
#[inline]
pub fn polled(vm: &mut Vm, has_happened: bool) -> bool {
    if !has_happened {
        admission::note_empty_poll(vm);
    }
    has_happened
}

/// Likewise for a count, of which no value is known to be the awaited one.
pub fn polled_count(vm: &mut Vm, count: usize) -> usize {
    admission::note_empty_poll(vm);
    count
}

pub fn timed_out(vm: &mut Vm) -> Flow {
    admission::note_empty_poll(vm);
    let Waiting {
        call,
        seconds,
        on_socket,
    } = *vm.state();
    vm.raise(
        if on_socket {
            ERROR
        } else {
            ISOLATE_TIMEOUT_ERROR
        },
        format!("{call}() timed out after {seconds} seconds"),
    )
}

pub fn cancelled(vm: &mut Vm) -> Flow {
    let call = vm.state::<Waiting>().call;
    vm.raise(
        ISOLATE_CANCELLED_ERROR,
        format!("{call}() was interrupted: the calling isolate was cancelled"),
    )
}
