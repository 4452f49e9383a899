//! Fibers: coroutines that the program resumes itself.
//!
//! A switch swaps one stack. While a fiber runs, its object holds its resumer's stack in place of its own.

use super::stack::Frame;
use super::{Cause, Fault, Flow, Outcome, Stack, Unwind, Vm};
use crate::heap::{Gc, Heap, Object, Trace, Tracer, Value};

/// How many fibers may be resuming one another at once.
const MAX_DEPTH: u32 = 100_000;

/// All that a task needs to carry on: the stack that was running, and the fibers beneath it.
#[derive(Default)]
pub struct Coroutine {
    pub(crate) stack: Stack,
    fiber: Option<Gc<Fiber>>,
}

crate::object!(Coroutine: stack, fiber);

impl Coroutine {
    #[inline(always)]
    pub(crate) fn swap(&mut self, other: &mut Coroutine) {
        self.stack.swap(&mut other.stack);
        std::mem::swap(&mut self.fiber, &mut other.fiber);
    }

    /// From the running frame down, through every resumer.
    pub(super) fn frames(&self, heap: &Heap) -> impl Iterator<Item = Frame> {
        let fibers = std::iter::successors(self.fiber, |&fiber| heap[fiber].resumer);
        self.stack
            .frames()
            .chain(fibers.flat_map(|fiber| heap[fiber].stack.frames()))
    }

    /// Whether it is inside a cleanup, where cancellation waits. Asking is slow, so entering one is free.
    pub(crate) fn is_shielded(&self, heap: &Heap) -> bool {
        self.frames(heap).any(|frame| {
            frame
                .routine
                .cleanups
                .iter()
                .any(|cleanup| cleanup.code.contains(&frame.at))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FiberState {
    Created,
    Suspended,
    /// It may in turn have resumed another, or its task may be parked.
    Running,
    Done,
    Failed,
}

pub struct Fiber {
    pub(super) stack: Stack,
    resumer: Option<Gc<Fiber>>,
    /// First its function, and in the end its result or error.
    value: Value,
    /// The unwinding that `close_fiber` started.
    closing: Option<Gc<Unwind>>,
    depth: u32,
    pub(super) state: FiberState,
}

impl Fiber {
    /// The first resume calls `body` with that resume's value. Allocate it with a class of your own.
    pub fn new(body: Value) -> Fiber {
        Fiber {
            stack: Stack::default(),
            resumer: None,
            value: body,
            closing: None,
            depth: 0,
            state: FiberState::Created,
        }
    }

    #[inline]
    pub fn state(&self) -> FiberState {
        self.state
    }

    /// Its result once done, or its error once failed.
    pub fn ending(&self) -> Option<Value> {
        matches!(self.state, FiberState::Done | FiberState::Failed).then_some(self.value)
    }
}

impl Trace for Fiber {
    fn trace(&self, tracer: &mut Tracer) {
        (&self.stack, (self.resumer, (self.value, self.closing))).trace(tracer);
    }
}

/// The stack is not counted: it changes at every switch, and is small unless it is running.
impl Object for Fiber {}

impl Vm {
    pub fn current_fiber(&self) -> Option<Gc<Fiber>> {
        self.roots.running.fiber
    }

    /// Where the stack of the running fiber's resumer is.
    #[inline(always)]
    pub(super) fn resumer_stack(&self) -> Option<*const Value> {
        Some(self[self.roots.running.fiber?].stack.slots().as_ptr())
    }

    /// Runs a fiber until it yields or ends, and gives that value. Its error is raised here.
    #[inline(always)]
    pub fn resume_fiber(&mut self, fiber: Gc<Fiber>, value: Value) -> Outcome {
        if self.switch_into(fiber)? == FiberState::Suspended {
            return self.switched(value);
        }
        self.start_fiber(fiber, value)
    }

    #[inline(never)]
    fn start_fiber(&mut self, fiber: Gc<Fiber>, value: Value) -> Outcome {
        let body = std::mem::take(&mut self.edit(fiber).value);
        self.start(body, &[value])
    }

    /// Suspends the running fiber. Gives the value of its next resume.
    #[inline]
    pub fn yield_fiber(&mut self, value: Value) -> Outcome {
        let Some(fiber) = self.roots.running.fiber else {
            return Err(self.fault(Fault::NoFiber));
        };
        self.switch_out(fiber, FiberState::Suspended);
        self.switched(value)
    }

    /// Unwinds a suspended fiber, so that its cleanups run. Gives nil, unless one of them yields.
    pub fn close_fiber(&mut self, fiber: Gc<Fiber>) -> Outcome {
        if self[fiber].state != FiberState::Suspended {
            return Ok(Value::NIL);
        }
        self.switch_into(fiber)?;
        let flow = self.unwind(Cause::Cancel);
        self.edit(fiber).closing = self.roots.unwinding;
        Err(flow)
    }

    /// Gives the state that the fiber was in.
    #[inline(always)]
    fn switch_into(&mut self, fiber: Gc<Fiber>) -> Outcome<FiberState> {
        let (state, depth) = (self[fiber].state, self.fiber_depth());
        match state {
            FiberState::Running => return Err(self.fault(Fault::FiberRunning)),
            FiberState::Done | FiberState::Failed => return Err(self.fault(Fault::FiberEnded)),
            _ if depth >= MAX_DEPTH => return Err(self.fault(Fault::StackOverflow)),
            FiberState::Created | FiberState::Suspended => {}
        }
        self.swap_into(fiber);
        Ok(state)
    }

    #[inline(always)]
    pub(super) fn swap_into(&mut self, fiber: Gc<Fiber>) {
        let depth = self.fiber_depth();
        let (running, mut edit) = (&mut self.roots.running, self.heap.edit(fiber));
        running.stack.swap(&mut edit.stack);
        (edit.resumer, edit.depth, edit.state) =
            (running.fiber.replace(fiber), depth, FiberState::Running);
    }

    #[inline(always)]
    fn fiber_depth(&self) -> u32 {
        self.roots
            .running
            .fiber
            .map_or(0, |outer| self[outer].depth + 1)
    }

    #[inline(always)]
    fn switch_out(&mut self, fiber: Gc<Fiber>, state: FiberState) {
        let (running, mut edit) = (&mut self.roots.running, self.heap.edit(fiber));
        running.stack.swap(&mut edit.stack);
        (running.fiber, edit.state) = (edit.resumer.take(), state);
    }

    #[inline(always)]
    fn switched(&mut self, value: Value) -> Outcome {
        self.roots.running.stack.deliver(value);
        Err(Flow::CONTINUE)
    }

    /// The running fiber's stack has run out. Gives its resumer's outcome.
    pub(super) fn end_fiber(
        &mut self,
        fiber: Gc<Fiber>,
        ending: Result<Value, Gc<Unwind>>,
    ) -> Outcome {
        let ending = match ending.map_err(|record| (record, self[record].cause)) {
            // A non-local exit does not leave its fiber, but ends it.
            Ok(value) | Err((_, Cause::Jump { value, .. })) => Ok(value),
            Err((record, _)) if self[fiber].closing == Some(record) => Ok(Value::NIL),
            Err((record, _)) => Err(record),
        };
        self.switch_out(
            fiber,
            if ending.is_ok() {
                FiberState::Done
            } else {
                FiberState::Failed
            },
        );
        let value = ending.unwrap_or_else(|record| self[record].error().unwrap_or_default());
        let mut edit = self.edit(fiber);
        (edit.value, edit.stack, edit.closing) = (value, Stack::default(), None);
        drop(edit);
        ending.map_err(|record| self.rethrow(record))
    }
}
