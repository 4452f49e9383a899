//! What natives and hooks return.

use std::fmt;

use super::Vm;
use crate::code::Symbol;
use crate::heap::Value;
use crate::limits;

/// A value, or a [`Flow`] that will produce one in its place.
pub type Outcome<T = Value> = Result<T, Flow>;

/// An instruction to the VM: raise, call, park or switch. Its details are already in the [`Vm`], so the
/// native that gets one must return it at once.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow(pub(super) Signal);

/// As wide as a value, so that an `Outcome` is returned in two registers rather than through memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub(super) enum Signal {
    /// The running stack has changed. Carry on from where it says.
    Continue,
    Raise,
    Call,
    Park,
    /// A safepoint found no fuel.
    Refuel,
    Finish,
}

impl Flow {
    pub(super) const CONTINUE: Flow = Flow(Signal::Continue);
    pub(crate) const PARK: Flow = Flow(Signal::Park);

    pub fn is_raise(self) -> bool {
        self.0 == Signal::Raise
    }
}

/// A failure that the runtime found. `Language::fault` turns it into one of the language's own errors.
#[derive(Debug)]
pub enum Fault {
    /// Too many frames, native stacks or nested fibers.
    StackOverflow,
    /// The arguments do not fit the function. A receiver counts as one.
    Arguments {
        function: &'static str,
        mismatch: Mismatch,
    },
    NotCallable(Value),
    /// A string would be longer than 4 GiB.
    TooLarge,
    /// A list or a byte buffer would take more than 2 GiB.
    TooMany,
    /// The isolate holds more than `--max-heap` allows, or one value would.
    HeapFull,
    /// A non-local exit whose block has ended.
    ExpiredExit,
    /// Resuming a fiber that is done or has failed.
    FiberEnded,
    /// Resuming a fiber that is running, here or in another task.
    FiberRunning,
    /// Yielding outside any fiber.
    NoFiber,
    /// The task was cancelled, by a group's deadline if `timed_out`. For an interruptible wait, the
    /// isolate was.
    Cancelled {
        timed_out: bool,
    },
    /// A wait ran out of time.
    TimedOut,
    /// Sending on a closed channel.
    Closed,
}

#[derive(Clone, Copy, Debug)]
pub enum Mismatch {
    /// `most` is `None` if there is no limit.
    Count {
        least: usize,
        most: Option<usize>,
        given: usize,
    },
    MissingKey(Symbol),
    UnexpectedKey(Symbol),
}

/// Wording for a language that has none of its own.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Fault::Arguments { function, mismatch } => return write!(f, "{function} {mismatch}"),
            Fault::StackOverflow => "stack overflow: calls are nested too deeply",
            Fault::NotCallable(_) => "this value cannot be called",
            Fault::TooLarge => "a string may hold at most 4 GiB",
            Fault::TooMany => "a list or bytes may take at most 2 GiB",
            Fault::HeapFull => {
                let limit = limits::size(limits::max_heap());
                return write!(
                    f,
                    "out of memory: this isolate needs more than the {limit} of --max-heap"
                );
            }
            Fault::ExpiredExit => "the block that this would leave has already ended",
            Fault::FiberEnded => "cannot resume a fiber that has ended",
            Fault::FiberRunning => "cannot resume a fiber that is running",
            Fault::NoFiber => "cannot yield outside a fiber",
            Fault::Cancelled { timed_out: false } => "cancelled",
            Fault::Cancelled { timed_out: true } | Fault::TimedOut => "timed out",
            Fault::Closed => "send on a closed channel",
        })
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Mismatch::Count {
                least,
                most: None,
                given,
            } => {
                write!(f, "takes at least {least} arguments, not {given}")
            }
            Mismatch::Count {
                least,
                most: Some(most),
                given,
            } if least < most => {
                write!(f, "takes {least} to {most} arguments, not {given}")
            }
            Mismatch::Count { least, given, .. } => {
                write!(f, "takes {least} arguments, not {given}")
            }
            Mismatch::MissingKey(key) => write!(f, "needs the key argument {key}"),
            Mismatch::UnexpectedKey(key) => write!(f, "takes no key argument {key}"),
        }
    }
}

impl Vm {
    /// Raises the language's error for a fault.
    #[cold]
    pub fn fault(&mut self, fault: Fault) -> Flow {
        self.language.fault(self, fault)
    }
}
