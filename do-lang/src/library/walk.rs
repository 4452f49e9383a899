//! Natives that may need a program's own method part of the way through, such as `(str)` or `(eq)`.
//!
//! A walk usually finishes at once. If it has to ask, it moves to the heap and a loop in bytecode drives
//! it, so it holds no native stack however deeply such methods call each other.

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Trace, Value};
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::STD;

pub enum Step {
    Done(Outcome),
    /// Calls a function, and gives its result to the next step.
    Ask(Value, Vec<Value>),
}

pub trait Walk: Trace + 'static {
    fn step(&mut self, vm: &mut Vm, answer: Option<Value>) -> Step;
}

struct Paused {
    /// `None` once it is done.
    walk: Option<Box<dyn Walk>>,
    /// The first question, until it is asked.
    question: Option<(Value, Vec<Value>)>,
}

object!(Paused: walk, question);

pub static NATIVES: &[Native] = &[
    Native::new("_is_paused", 1, is_paused),
    Native::new("_resume", 2, resume),
];

#[inline]
pub fn run(vm: &mut Vm, mut walk: impl Walk) -> Outcome {
    match walk.step(vm, None) {
        Step::Done(outcome) => outcome,
        Step::Ask(callee, args) => {
            let paused = vm.alloc(
                ClassId::INTERNAL,
                Paused {
                    walk: Some(Box::new(walk)),
                    question: Some((callee, args)),
                },
            );
            STD.call(vm, "_drive", &[paused.value()])
        }
    }
}

fn is_paused(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(vm
        .get::<Paused>(args[0])
        .is_some_and(|paused| paused.walk.is_some())
        .into())
}

fn resume(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(paused) = args[0].cast::<Paused>() else {
        return Ok(Value::NIL);
    };
    let question = vm.edit(paused).question.take();
    if let Some((callee, args)) = question {
        return vm.tail_call(callee, &args);
    }
    let Some(mut walk) = vm.edit(paused).walk.take() else {
        return Ok(Value::NIL);
    };
    match walk.step(vm, Some(args[1])) {
        Step::Done(outcome) => outcome,
        Step::Ask(callee, args) => {
            vm.edit(paused).walk = Some(walk);
            vm.tail_call(callee, &args)
        }
    }
}
