//! Stopping the process. A signal, an exit call, a lost output and the end of the main task share one procedure:
//!
//! 1. The main task is cancelled, alone, so that its cleanups can still use everything else.
//! 2. The main isolate's other tasks are cancelled and run their cleanups, where the language asks for that.
//! 3. Output is flushed, children are ended and reaped, and the terminal's modes are restored.
//! 4. The process ends, and the runtime's helpers with it.
//!
//! This module carries a request from any thread to the main isolate, whose scheduler takes steps 1 and 2.
//! [`output::exit`] and [`signal::decline`] take steps 3 and 4. A second signal goes straight to those.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::process::supervisor;
use super::{Stream, output, signal, terminal};
use crate::wake::Latch;

/// How long a worker's process that has been signalled waits to hear that its parent was too.
const PARENT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Signal(i32),
    /// Standard output or standard error can no longer be written.
    OutputLost,
    /// An exit call, with its status.
    Exit(i32),
}

/// How the process is about to end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Exit {
    WithStatus,
    BySignal,
}

/// Gives the exit status after a signal, or `None` if the process is to die of the signal itself.
type SignalStatus = Box<dyn Fn(i32) -> Option<i32> + Send + Sync>;

/// Why the process is stopping, which decides its exit status.
static REQUEST: Mutex<Option<Request>> = Mutex::new(None);
static STOPPING: AtomicBool = AtomicBool::new(false);
static WAKE_MAIN_ISOLATE: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
static SIGNAL_STATUS: OnceLock<SignalStatus> = OnceLock::new();
static ACKNOWLEDGED: OnceLock<Latch<()>> = OnceLock::new();

/// Whether a signal, an exit call or a lost output has begun to stop the process. It costs one load.
#[inline]
pub fn is_stopping() -> bool {
    STOPPING.load(Ordering::Acquire)
}

/// Asks the main isolate to stop. Only the first request counts.
///
/// False if there is nobody to ask, as at a REPL or in a worker's process. The caller must then end the process.
#[must_use]
pub fn request(request: Request) -> bool {
    let Some(wake) = WAKE_MAIN_ISOLATE.get() else {
        return false;
    };
    REQUEST.lock().get_or_insert(request);
    STOPPING.store(true, Ordering::Release);
    wake();
    true
}

/// Waits until the main isolate has acted on a request.
pub async fn acknowledged() {
    ACKNOWLEDGED.get_or_init(Latch::default).wait().await;
}

pub(crate) fn acknowledge() {
    ACKNOWLEDGED.get_or_init(Latch::default).set(());
}

pub(crate) fn requested() -> Option<Request> {
    *REQUEST.lock()
}

/// The main isolate is stopping for an exit call of its own. That status replaces any earlier one.
pub(crate) fn note_exit(status: i32) {
    *REQUEST.lock() = Some(Request::Exit(status));
    STOPPING.store(true, Ordering::Release);
}

/// Has each `request` call `wake`.
pub(crate) fn on_request(wake: impl Fn() + Send + Sync + 'static) {
    WAKE_MAIN_ISOLATE.get_or_init(|| Box::new(wake));
}

/// From now on, `SIGINT`, `SIGTERM` and `SIGHUP` are requests to stop.
pub(crate) fn on_signals(status: impl Fn(i32) -> Option<i32> + Send + Sync + 'static) {
    SIGNAL_STATUS.get_or_init(|| Box::new(status));
    for number in signal::stopping_signals() {
        signal::redirect(number, |number| {
            if !request(Request::Signal(number)) {
                signal::decline(number);
            }
        });
    }
}

/// For a worker's process. A terminal or a service manager signals it along with its parent, whose cleanups may still
/// need it. So it lives on if its parent says in time that the program is stopping, and ends when that does.
pub(crate) fn on_signals_wait_for_parent() {
    for number in signal::stopping_signals() {
        signal::redirect(number, |number| {
            std::thread::sleep(PARENT_TIMEOUT);
            if ACKNOWLEDGED.get().and_then(Latch::get).is_none() {
                signal::decline(number);
            }
        });
    }
}

/// The part of step 3 that prints nothing, so it can be taken even while a write to standard output is stuck.
pub(crate) fn release(exit: Exit) {
    output::last_writes();
    release_system(exit);
}

/// Leaves children, the terminal and standard input as the next program should find them. A panic calls this too.
pub(crate) fn release_system(exit: Exit) {
    supervisor::end_children(exit == Exit::BySignal);
    terminal::restore_all();
    if let Some(input) = Stream::stdin_if_used() {
        input.wind_back_at_exit();
        if !std::thread::panicking()
            && supervisor::has_children()
            && let Err(error) = input.hand_over_relay_at_exit()
        {
            output::report_loss("a child's input", &error);
        }
    }
}

/// Steps 3 and 4, with the exit status that a request calls for.
pub(crate) fn end_process(request: Request) -> ! {
    match request {
        Request::Exit(status) => output::exit(status),
        // `exit` knows how the output was lost, and gives the status for that.
        Request::OutputLost => output::exit(0),
        Request::Signal(number) => {
            let status = SIGNAL_STATUS.get().and_then(|status| status(number));
            if status.is_none() {
                signal::decline(number);
            }
            output::exit(status.unwrap_or(128 + number))
        }
    }
}
