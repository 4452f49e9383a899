//! The one unwinder, for errors, cancellation, process exit and non-local exits.

use super::flow::Signal;
use super::notes::Notes;
use super::stack::Frame;
use super::{Backtrace, Fault, Flow, Vm};
use crate::code::{ClassId, Handler, HandlerKind};
use crate::heap::{Gc, Object, Trace, Tracer, Value};

/// How many handlers in a row may start after the fuel has run out. A lone handler is never interrupted before its
/// first instruction, so it can let go of memory before `--max-heap` is checked.
const HANDLERS_WITHOUT_FUEL: i32 = 16;

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// A thrown value. This is all that a `Catch` stops.
    Error(Value),
    /// A cancellation that cannot be caught.
    Cancel,
    /// The program is ending, with this status.
    Exit(i32),
    /// A non-local exit, to the block that owns `token`.
    Jump { token: Value, value: Value },
}

/// Why a stack is unwinding, and from where.
pub struct Unwind {
    pub cause: Cause,
    /// Empty, except for an error.
    pub trace: Backtrace,
    pub(super) notes: Option<Gc<Notes>>,
    /// Whether this is the cancellation of the task that it is unwinding.
    pub(crate) is_cancellation: bool,
}

impl Unwind {
    pub fn new(cause: Cause, trace: Backtrace) -> Unwind {
        Unwind {
            cause,
            trace,
            notes: None,
            is_cancellation: false,
        }
    }

    pub fn error(&self) -> Option<Value> {
        match self.cause {
            Cause::Error(error) => Some(error),
            _ => None,
        }
    }
}

impl Trace for Unwind {
    fn trace(&self, tracer: &mut Tracer) {
        self.notes.trace(tracer);
        match self.cause {
            Cause::Error(error) => error.trace(tracer),
            Cause::Jump { token, value } => [token, value].trace(tracer),
            Cause::Cancel | Cause::Exit(_) => {}
        }
    }
}

impl Object for Unwind {
    fn footprint(&self) -> usize {
        size_of_val(self.trace.frames())
    }
}

impl Vm {
    pub fn throw(&mut self, error: Value) -> Flow {
        self.unwind(Cause::Error(error))
    }

    #[cold]
    pub fn unwind(&mut self, cause: Cause) -> Flow {
        let trace = match cause {
            Cause::Error(_) => self.backtrace(),
            Cause::Jump { token, .. }
                if token.as_cell().is_none_or(|token| token.get().is_nil()) =>
            {
                return self.fault(Fault::ExpiredExit);
            }
            _ => Backtrace::default(),
        };
        let record = self.alloc(ClassId::INTERNAL, Unwind::new(cause, trace));
        self.rethrow(record)
    }

    /// Unwinds again, with the original trace.
    pub fn rethrow(&mut self, record: Gc<Unwind>) -> Flow {
        if let Some(notes) = self[record].notes {
            self.note_waiter(notes);
        }
        self.roots.unwinding = Some(record);
        Flow(Signal::Raise)
    }

    /// Takes back what a flow would raise, if it is a raise. The flow must then be dropped.
    pub fn intercept(&mut self, flow: Flow) -> Option<Gc<Unwind>> {
        self.roots.unwinding.take_if(|_| flow.is_raise())
    }

    /// The error that the innermost `Catch` handler or `Finally` cleanup is running for. Asking is slow, so
    /// that entering one is free.
    pub fn error_in_hand(&self) -> Option<Gc<Unwind>> {
        let stack = &self.roots.running.stack;
        stack.frames().find_map(|frame| {
            let running = frame
                .routine
                .in_hand
                .iter()
                .filter(|(code, _)| code.contains(&frame.at));
            let mut records = running
                .filter_map(|&(_, register)| stack.register_of(frame, register).cast::<Unwind>());
            records.find(|&record| self[record].error().is_some())
        })
    }

    /// Whether an unwinding is for an error other than a cancellation.
    pub(crate) fn is_failure(&mut self, record: Gc<Unwind>) -> bool {
        self[record]
            .error()
            .is_some_and(|error| !self.language().is_cancellation(self, error))
    }

    /// The record that is unwinding.
    pub(super) fn take_unwinding(&mut self) -> Gc<Unwind> {
        self.roots
            .unwinding
            .take()
            .expect("a native returned a raise that it had intercepted")
    }

    /// Pops the running stack to the nearest handler, and gives its kind. If it has none, gives what is then unwinding.
    ///
    /// An error that leaves a cleanup does not replace the cancellation or exit that the cleanup was running for.
    /// It is printed, and that unwinding goes on.
    pub(super) fn find_handler(
        &mut self,
        mut record: Gc<Unwind>,
    ) -> Result<HandlerKind, Gc<Unwind>> {
        for frame in self.roots.running.stack.frames() {
            let handlers = frame.routine.handlers.iter();
            for handler in handlers.filter(|handler| handler.covers.contains(&frame.at)) {
                record = self.leave_cleanups(record, frame, Some(handler.target));
                if let Some(delivered) = self.offer(record, frame, handler) {
                    let stack = &mut self.roots.running.stack;
                    stack.land(frame, handler.target);
                    stack.set_register(handler.register, delivered);
                    stack.shrink();
                    return Ok(handler.kind);
                }
            }
            record = self.leave_cleanups(record, frame, None);
        }
        Err(record)
    }

    /// Gives what goes on unwinding from a frame's instruction to `target`, or with `None` out of the frame.
    #[inline]
    fn leave_cleanups(
        &mut self,
        record: Gc<Unwind>,
        frame: Frame,
        target: Option<u32>,
    ) -> Gc<Unwind> {
        if frame.routine.cleanups.is_empty() || self[record].error().is_none() {
            return record;
        }
        match self.stop_interrupted_by_error(frame, target) {
            Some(stop) if stop != record => {
                self.warn_of_cleanup_error(record);
                stop
            }
            _ => record,
        }
    }

    /// If the handler stops this unwinding, gives the value for its register.
    fn offer(&mut self, record: Gc<Unwind>, frame: Frame, handler: &Handler) -> Option<Value> {
        match (handler.kind, self[record].cause) {
            (HandlerKind::Finally, _) | (HandlerKind::Catch, Cause::Error(_)) => {
                Some(record.value())
            }
            (HandlerKind::Catch, _) => None,
            (HandlerKind::Exit(register), cause) => {
                let own = self.roots.running.stack.register_of(frame, register);
                if let Cause::Jump { token, value } = cause
                    && token == own
                {
                    return Some(value);
                }
                // The block is being left, so its token expires.
                if let Some(cell) = own.as_cell() {
                    self.set_cell(cell, Value::NIL);
                }
                None
            }
        }
    }

    /// Entering a handler burns fuel, and is a safepoint once that is overdue. Otherwise a deep stack whose every
    /// handler raises again would unwind with no collection, and no look at signals or deadlines.
    pub(super) fn enter_handler(&mut self, kind: HandlerKind) -> Flow {
        self.heap.fuel -= 1;
        let is_overdue = self.heap.fuel < -HANDLERS_WITHOUT_FUEL;
        // A `Finally` handler only passes the unwinding on, so the cleanups that are watched have not ended there.
        let may_end_cleanups = self.watches_cleanups && !matches!(kind, HandlerKind::Finally);
        if !is_overdue && !may_end_cleanups {
            return Flow::CONTINUE;
        }
        // As at any safepoint, the instruction that is about to run counts as the running one.
        self.roots.running.stack.step(1);
        if may_end_cleanups && self.interrupt_after_cleanup() || is_overdue {
            return Flow(Signal::Refuel);
        }
        self.roots.running.stack.step(-1);
        Flow::CONTINUE
    }

    /// What to print for an unwinding that nothing stopped: its description, any hint, an excerpt and its trace.
    pub fn report(&mut self, record: Gc<Unwind>) -> String {
        let headline = match self[record].cause {
            Cause::Error(error) => self.language.describe_error(self, error),
            Cause::Cancel => "cancelled".to_owned(),
            Cause::Exit(status) => format!("exited with status {status}"),
            Cause::Jump { .. } => format!("error: {}", Fault::ExpiredExit),
        };
        let (hint, trace) = (self.hint(record), &self[record].trace);
        format!(
            "{}\n{hint}{}{trace}{}",
            headline.trim_end(),
            trace.excerpt(),
            self.sequel(record)
        )
    }
}
