//! How an isolate's uncaught error becomes a failure, and that an error in whoever joins it.

use shared_runtime::heap::{Gc, Value};
use shared_runtime::isolate::{Failure, FailureKind};
use shared_runtime::symbol;
use shared_runtime::vm::{Flow, Unwind, Vm};

use crate::library::error::{self, ISOLATE_CANCELLED_ERROR, ISOLATE_ERROR, Raise};

/// What each join that an error passes through puts before its message.
const WRAPPER: &str = "IsolateError: ";
/// After this many joins an error is passed on as it is. Otherwise deep nesting would take quadratic time.
const MAX_WRAPPERS: usize = 16;
/// For the same reason.
const MAX_NOTE_LINES: usize = 100;

/// The message of an `IsolateError`, which for a join is the text of the failure.
pub fn message(vm: &Vm, error: Value) -> Option<String> {
    let message = vm.field(error, symbol!("message"))?;
    let message = message.as_str().filter(|_| error.class() == ISOLATE_ERROR);
    message.map(str::to_owned)
}

/// Whether an error says only that this isolate was cancelled. In a cancelled isolate, that includes the
/// error from joining another that was cancelled too.
pub fn is_cancellation(vm: &mut Vm, error: Value) -> bool {
    let wraps_cancellation = |message: String| {
        message
            .trim_start_matches(WRAPPER)
            .starts_with("IsolateCancelledError: ")
    };
    vm.inherits(error.class(), ISOLATE_CANCELLED_ERROR)
        || vm.is_interrupted() && message(vm, error).is_some_and(wraps_cancellation)
}

/// For an unwinding that has ended an isolate.
pub fn of_unwinding(vm: &mut Vm, record: Gc<Unwind>) -> Failure {
    let error = vm[record].error().unwrap_or_default();
    let kind = if is_cancellation(vm, error) {
        FailureKind::Cancelled
    } else {
        FailureKind::Error
    };
    if let Some(message) = message(vm, error)
        && message.starts_with(&WRAPPER.repeat(MAX_WRAPPERS))
    {
        return Failure::new(kind, message);
    }
    let headline = error::headline(vm, error);
    let trace = &vm[record].trace;
    let text = format!("{headline}\n{}{trace}", trace.excerpt());
    Failure::new(kind, text.trim_end().to_owned())
}

pub fn raise(vm: &mut Vm, failure: &Failure) -> Flow {
    let raised = vm.raise(ISOLATE_ERROR, &failure.text);
    let lines = failure.notes.split_inclusive('\n');
    vm.annotate(raised, &lines.take(MAX_NOTE_LINES).collect::<String>())
}
