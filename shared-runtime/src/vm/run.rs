//! The run loop, which acts on each [`Flow`] until the coroutine cannot go on.

use super::flow::Signal;
use super::interpreter::interpret;
use super::{Coroutine, Flow, Outcome, Unwind, Vm};
use crate::heap::{Gc, Heap, Value};

/// Roughly how many safepoints lie between one `Signal::Refuel` and the next.
const REFUEL_WORK: u32 = 1000;

pub enum Stop {
    /// It waits at an instruction, for the outcome that `run` is next given.
    Parked,
    /// It ran out of fuel. Carry on with `retry`, or with a raise.
    Interrupted,
    Ended(Result<Value, Gc<Unwind>>),
}

impl Vm {
    #[inline(always)]
    pub(crate) fn running(&mut self) -> &mut Coroutine {
        &mut self.roots.running
    }

    pub(crate) fn coroutine(&self) -> &Coroutine {
        &self.roots.running
    }

    #[inline(always)]
    pub(crate) fn running_and_heap(&mut self) -> (&mut Coroutine, &mut Heap) {
        (&mut self.roots.running, &mut self.heap)
    }

    /// Whether the running coroutine is inside a cleanup.
    pub fn is_shielded(&self) -> bool {
        self.roots.running.is_shielded(self)
    }

    /// Makes `callee` the function of a running stack that is empty.
    #[inline(always)]
    pub(crate) fn start(&mut self, callee: Value, args: &[Value]) -> Outcome {
        let stack = &mut self.roots.running.stack;
        let routine = callee.as_closure().map(|closure| closure.routine());
        stack.prepare(
            args.len()
                .max(routine.map_or(0, |routine| routine.registers.into())),
        );
        if !routine.is_some_and(|routine| routine.takes_as_is(args.len() as u32)) {
            return self.tail_call(callee, args);
        }
        stack.push_first_frame(callee, args);
        if self.heap.verdict().is_some() {
            // A chain of tasks that only spawn and join has no other safepoint at which `--max-heap` could raise.
            std::hint::cold_path();
            stack.step(1);
            return Err(Flow(Signal::Refuel));
        }
        Err(Flow::CONTINUE)
    }

    /// The outcome that carries on after [`Stop::Interrupted`].
    #[inline]
    pub(crate) fn retry(&mut self) -> Outcome {
        self.roots.running.stack.step(-1);
        Err(Flow::CONTINUE)
    }

    #[inline(always)]
    fn interpret(&mut self) -> Flow {
        if self.tier.on {
            while let Some(code) = self
                .roots
                .running
                .stack
                .code()
                .filter(|_| !self.tier.lingers)
            {
                match self.enter_compiled(code) {
                    Ok(value) => self.roots.running.stack.deliver(value),
                    Err(Flow::CONTINUE) => {}
                    Err(flow) => return flow,
                }
                if self.roots.running.stack.is_finished() {
                    return Flow(Signal::Finish);
                }
            }
            return interpret::<true>(self);
        }
        self.tier.warm_up(1);
        interpret::<false>(self)
    }

    /// Gives the running coroutine the outcome that it is waiting for, and runs it.
    #[inline(always)]
    pub(crate) fn run(&mut self, mut outcome: Outcome) -> Stop {
        loop {
            let Flow(signal) = match outcome {
                Ok(value) => {
                    self.roots.running.stack.deliver(value);
                    self.interpret()
                }
                Err(Flow::CONTINUE) => self.interpret(),
                Err(flow) => flow,
            };
            let ending = match signal {
                Signal::Park => return Stop::Parked,
                Signal::Continue => unreachable!("the interpreter acts on this itself"),
                Signal::Call => {
                    outcome = self.call_staged();
                    continue;
                }
                Signal::Refuel => {
                    self.tier.warm_up(REFUEL_WORK);
                    self.roots.running.stack.shrink();
                    self.collect_if_due();
                    if let Some(flow) = self.verdict().and_then(|verdict| self.deliver(verdict)) {
                        outcome = Err(flow);
                        continue;
                    }
                    if !self.withdraw_fuel() {
                        return Stop::Interrupted;
                    }
                    outcome = self.retry();
                    continue;
                }
                Signal::Raise => {
                    let record = self.take_unwinding();
                    match self.find_handler(record) {
                        Ok(kind) => {
                            outcome = Err(self.enter_handler(kind));
                            continue;
                        }
                        Err(record) => Err(record),
                    }
                }
                Signal::Finish => Ok(self.register(0)),
            };
            match self.current_fiber() {
                Some(fiber) => outcome = self.end_fiber(fiber, ending),
                None => return Stop::Ended(ending),
            }
        }
    }
}
