//! Background strands, and the scopes that wait for scoped ones.

use std::cmp::Reverse;
use std::time::Duration;

use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::task::{Ending, Group, Rule, Task};
use shared_runtime::vm::{Cause, Native, Outcome, Unwind, Vm};

use super::context;
use crate::library::class_ids::{CANCELED_ERROR, STRAND};
use crate::library::error::raise;
use crate::library::value::cast;

pub static FUNCTIONS: &[Native] = &documented![
    /// `block` Starts the block in the background, and gives its Strand.
    Native::new("spawn", 1, spawn),
    /// `...blocks` Runs the blocks at once, for an Array of their results. A failure cancels the rest.
    Native::new("fork", 0, fork).variadic(),
    Native::new("_in_background", 0, in_background),
    Native::new("_current", 0, |vm, _| Ok(vm.current_task().value())),
];

pub static METHODS: &[Native] = &documented![
    /// Waits for it, and gives its result or throws its error.
    Native::new("join", 1, |vm, args| task(vm, args[0]).and_then(|task| vm.join(task, result))),
    /// Waits for it, however it ends.
    Native::new("wait", 1, |vm, args| {
        task(vm, args[0]).and_then(|task| vm.join(task, |_, _| Ok(Value::NIL)))
    }),
    /// Makes its present wait, and each later one, throw CanceledError.
    Native::new("cancel", 1, |vm, args| task(vm, args[0]).map(|task| vm.cancel(task)).and(Ok(Value::NIL))),
    /// Whether it has ended.
    Native::new(".done", 1, |vm, args| task(vm, args[0]).map(|task| vm[task].ending().is_some().into())),
];

#[inline]
fn task(vm: &mut Vm, handle: Value) -> Outcome<Gc<Task>> {
    cast(vm, handle, "a Strand")
}

#[inline]
fn new_task(vm: &mut Vm, class: ClassId, block: Value, context: Value) -> Gc<Task> {
    let task = vm.new_task(class, block, &[]);
    if !context.is_nil() {
        vm.edit(task).context = context;
    }
    task
}

fn spawn(vm: &mut Vm, args: &[Value]) -> Outcome {
    let context = context::for_background(vm);
    let task = new_task(vm, STRAND, args[0], context);
    vm.spawn(task);
    Ok(task.value())
}

/// Whether the running strand is a background one, or scoped within one.
fn in_background(vm: &mut Vm, _: &[Value]) -> Outcome {
    let current = vm.current_task();
    let mut ancestors =
        std::iter::successors(Some(current), |&task| Some(vm[vm[task].group()?].parent));
    Ok(ancestors.any(|task| task.value().class() == STRAND).into())
}

/// An error, an `exit` or a non-local branch carries on in whoever asks.
fn pass_on(vm: &mut Vm, ending: Option<Ending>) -> Outcome {
    ending
        .unwrap_or(Ok(Value::NIL))
        .map_err(|record| vm.rethrow(record))
}

fn result(vm: &mut Vm, task: Value) -> Outcome {
    let ending = vm.get::<Task>(task).and_then(Task::ending);
    if let Some((Err(record), task)) = ending.zip(task.cast()) {
        vm.heed(task);
        // What no handler in that strand could catch is an ordinary cancellation to the strand that joins it.
        if matches!(vm[record].cause, Cause::Cancel) {
            vm.check_cancelled()?;
            return Err(raise(vm, CANCELED_ERROR, ""));
        }
    }
    pass_on(vm, ending)
}

fn fork(vm: &mut Vm, blocks: &[Value]) -> Outcome {
    let context = context::current(vm);
    let tasks = blocks
        .iter()
        .map(|&block| new_task(vm, ClassId::INTERNAL, block, context))
        .collect();
    let failed =
        |vm: &mut Vm, _, task: Gc<Task>| vm[task].ending().is_some_and(|ending| ending.is_err());
    vm.supervise(
        tasks,
        Rule {
            decides: failed,
            eager: true,
            ..Rule::new(gather)
        },
        Value::NIL,
    )
}

/// The results in order, or else the first of the failures with the highest `precedence`.
fn gather(vm: &mut Vm, group: Value) -> Outcome {
    let group = cast::<Group>(vm, group, "a group")?;
    let endings: Vec<Ending> = vm[group]
        .tasks
        .iter()
        .filter_map(|&task| vm[task].ending())
        .collect();
    match endings
        .iter()
        .filter_map(|ending| ending.err())
        .min_by_key(|&record| Reverse(precedence(vm, record)))
    {
        Some(failure) => Err(vm.rethrow(failure)),
        None => Ok(vm.list(endings.into_iter().flatten().collect()).value()),
    }
}

/// An exit comes before an error, and an error before the cancellations that it caused.
fn precedence(vm: &mut Vm, record: Gc<Unwind>) -> u8 {
    let cause = vm[record].cause;
    match cause {
        Cause::Exit(_) => 3,
        Cause::Error(error) if vm.inherits(error.class(), CANCELED_ERROR) => 0,
        Cause::Cancel => 1,
        Cause::Error(_) | Cause::Jump { .. } => 2,
    }
}

/// The block runs as a strand of its own, so that the deadline cancels it and nothing outside.
pub fn timeout(vm: &mut Vm, limit: Duration, block: Value) -> Outcome {
    let context = context::current(vm);
    let task = new_task(vm, ClassId::INTERNAL, block, context);
    vm.supervise(
        vec![task],
        Rule {
            timeout: Some(limit),
            eager: true,
            ..Rule::new(resume_caller)
        },
        task.value(),
    )
}

/// To the program the block ran in the caller, so whatever it did to its context stays done.
fn resume_caller(vm: &mut Vm, group: Value) -> Outcome {
    let group = cast::<Group>(vm, group, "a group")?;
    let (caller, block) = (vm[group].parent, task(vm, vm[group].context)?);
    let context = vm[block].context;
    vm.edit(caller).context = context;
    result(vm, block.value())
}
