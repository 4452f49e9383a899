//! The one unwinder, for errors, cancellation, process exit and non-local exits.

use super::flow::Signal;
use super::notes::Notes;
use super::{Backtrace, Fault, Flow, Vm};
use crate::code::{ClassId, HandlerKind};
use crate::heap::{Gc, Object, Trace, Tracer, Value};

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
}

impl Unwind {
    pub fn new(cause: Cause, trace: Backtrace) -> Unwind {
        Unwind {
            cause,
            trace,
            notes: None,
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

    /// The record that is unwinding.
    pub(super) fn take_unwinding(&mut self) -> Gc<Unwind> {
        self.roots
            .unwinding
            .take()
            .expect("a native returned a raise that it had intercepted")
    }

    /// Pops the running stack to the nearest handler. False if it has none.
    pub(super) fn find_handler(&mut self, record: Gc<Unwind>) -> bool {
        let cause = self[record].cause;
        for frame in self.roots.running.stack.frames() {
            for handler in frame
                .routine
                .handlers
                .iter()
                .filter(|handler| handler.covers.contains(&frame.at))
            {
                let delivered = match (handler.kind, cause) {
                    (HandlerKind::Finally, _) | (HandlerKind::Catch, Cause::Error(_)) => {
                        record.value()
                    }
                    (HandlerKind::Catch, _) => continue,
                    (HandlerKind::Exit(register), _) => {
                        let own = self.roots.running.stack.register_of(frame, register);
                        match (cause, own.as_cell()) {
                            (Cause::Jump { token, value }, _) if token == own => value,
                            (_, cell) => {
                                cell.into_iter()
                                    .for_each(|cell| self.set_cell(cell, Value::NIL));
                                continue;
                            }
                        }
                    }
                };
                let stack = &mut self.roots.running.stack;
                stack.land(frame, handler.target);
                stack.set_register(handler.register, delivered);
                stack.shrink();
                return true;
            }
        }
        false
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
