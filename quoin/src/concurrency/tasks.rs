//! Tasks, and the scopes that `Async` and `Plan` run them in.

use std::time::Duration;

use jiff::SignedDuration;
use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::task::{Group, Rule, Task};
use shared_runtime::vm::{Cause, Native, Outcome, Unwind, Vm};

use crate::library::errors::fail;
use crate::library::typed::{Either, Read};
use crate::library::{Arguments, blocks, id};

/// Any longer wait is as good as for ever, and might overflow the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub static CLASS_METHODS: &[Native] = &documented![
    /// `block` Starts the block as a task, which runs alongside this one.
    Native::new("spawn:", 2, |vm, args| spawn(vm, args, 1, id::TASK)),
    /// A List of the tasks that have not ended.
    Native::new("running", 1, running),
];
pub static METHODS: &[Native] = &documented![
    /// Waits for the task, and gives its result or throws its error.
    Native::new("join", 1, join),
    /// Stops the task. That cannot be caught, but its `finally:` blocks run.
    Native::new("cancel", 1, |vm, args| task(vm, args).map(|task| vm.cancel(task)).map(|()| Value::NIL)),
    /// 'running', 'done', 'failed' or 'cancelled'.
    Native::new("status", 1, |vm, args| status(vm, args).map(|status| vm.string(status))),
    /// Whether its block has returned.
    Native::new("done?", 1, |vm, args| status(vm, args).map(|status| (status == "done").into())),
];
pub static ASYNC_CLASS_METHODS: &[Native] = &documented![
    /// `length` Parks this task for some milliseconds, or for a Duration.
    Native::new("sleep:", 2, |vm, args| duration(vm, args, 1).and_then(|length| vm.sleep(length))),
    /// `blocks` Runs the blocks as tasks, waits for all of them, and gives a List of their results.
    Native::new("gather:", 2, |vm, args| supervise(vm, args, 1, GATHER)),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("race:", 1, |vm, args| supervise(vm, args, 0, RACE)),
    Native::new("within:run:", 2, within),
    Native::new("spawnHelper:", 1, |vm, args| spawn(vm, args, 0, id::HELPER)),
];

/// The first failure cancels the rest.
const GATHER: Rule = Rule {
    decides: |vm, _, task| ended(vm, task).is_err(),
    ..Rule::new(gathered)
};
/// The first success cancels the rest.
const RACE: Rule = Rule {
    decides: |vm, _, task| ended(vm, task).is_ok(),
    ..Rule::new(raced)
};

#[inline]
fn task(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Task>> {
    args.object(vm, 0, "Task")
}

#[inline]
fn spawn(vm: &mut Vm, args: &[Value], index: usize, class: ClassId) -> Outcome {
    let block = blocks::block_in(vm, args, index)?;
    let task = vm.new_task(class, block, &[Value::ABSENT]);
    vm.spawn(task);
    Ok(task.value())
}

fn running(vm: &mut Vm, _: &[Value]) -> Outcome {
    let handles = vm
        .live_tasks()
        .into_iter()
        .map(Gc::value)
        .filter(|task| task.class() == id::TASK)
        .collect();
    Ok(vm.list(handles).value())
}

/// How a task that has ended did so. `^^` ends only the task's own block.
#[inline]
fn ended(vm: &Vm, task: Gc<Task>) -> Result<Value, Gc<Unwind>> {
    vm[task]
        .ending()
        .unwrap_or(Ok(Value::NIL))
        .or_else(|record| match vm[record].cause {
            Cause::Jump { value, .. } => Ok(value),
            _ => Err(record),
        })
}

/// Its value, or its error raised here.
#[inline]
fn result(vm: &mut Vm, task: Gc<Task>) -> Outcome {
    ended(vm, task).map_err(|record| match vm[record].error() {
        Some(_) => {
            vm.heed(task);
            vm.rethrow(record)
        }
        None => fail(vm, "joined task was cancelled"),
    })
}

fn join(vm: &mut Vm, args: &[Value]) -> Outcome {
    let target = task(vm, args)?;
    if target == vm.current_task() {
        return Err(fail(vm, "a task cannot join itself"));
    }
    vm.join(target, |vm, target| {
        task(vm, &[target]).and_then(|target| result(vm, target))
    })
}

fn status(vm: &mut Vm, args: &[Value]) -> Outcome<&'static str> {
    let task = task(vm, args)?;
    Ok(match ended(vm, task).map_err(|record| vm[record].error()) {
        _ if vm[task].ending().is_none() => "running",
        Ok(_) => "done",
        Err(Some(_)) => "failed",
        Err(None) => "cancelled",
    })
}

/// Milliseconds or a `Duration`. A negative one is zero.
pub fn duration(vm: &mut Vm, args: &[Value], index: usize) -> Outcome<Duration> {
    let length = match Read::read(vm, args[index])
        .ok_or_else(|| args.expected(vm, index, "Integer milliseconds or a Duration"))?
    {
        Either::Left(milliseconds) => SignedDuration::from_millis(milliseconds),
        Either::Right(length) => length,
    };
    Ok(Duration::try_from(length)
        .unwrap_or_default()
        .min(LONGEST_WAIT))
}

/// Runs blocks as the children of this task, which carry on its conversation with any service.
fn run_children(vm: &mut Vm, bodies: &[Value], rule: Rule) -> Outcome {
    let parent = vm.current_task();
    let context = vm[parent].context;
    let mut children = Vec::with_capacity(bodies.len());
    for index in 0..bodies.len() {
        let block = blocks::block_in(vm, bodies, index)?;
        let child = vm.new_task(ClassId::INTERNAL, block, &[Value::ABSENT]);
        vm.edit(child).context = context;
        children.push(child);
    }
    vm.supervise(children, rule, Value::NIL)
}

fn supervise(vm: &mut Vm, args: &[Value], index: usize, rule: Rule) -> Outcome {
    let bodies = args.list(vm, index).map(|list| vm[list].to_vec())?;
    run_children(vm, &bodies, rule)
}

/// Raises for a group that has no value to give, with the error of its child `failed`.
///
/// A child's exit call comes before that error, and so does the parent's own cancellation. An error that is not
/// raised is printed if it came from the cleanup of a cancelled child.
fn fail_group(vm: &mut Vm, group: Gc<Group>, failed: Option<Gc<Task>>) -> Outcome {
    let cancelled = vm.check_cancelled().err().and_then(|it| vm.intercept(it));
    let mut exit = None;
    for task in vm[group].tasks.clone() {
        let Err(record) = ended(vm, task) else {
            continue;
        };
        let is_raised = cancelled.is_none() && failed == Some(task);
        if let Cause::Exit(_) = vm[record].cause {
            exit = Some(record);
        } else if !is_raised && vm[task].was_cancelled_in_cleanup() {
            vm.warn_of_cleanup_error(record);
        }
    }
    match (exit.or(cancelled), failed) {
        (Some(record), _) => Err(vm.rethrow(record)),
        (None, Some(task)) => result(vm, task),
        (None, None) => Ok(Value::NIL),
    }
}

fn group_in(vm: &mut Vm, group: Value) -> Outcome<Gc<Group>> {
    [group].object(vm, 0, "a group of tasks")
}

/// Children that have all finished give their values even to a cancelled parent, so that none is lost.
fn gathered(vm: &mut Vm, group: Value) -> Outcome {
    let group = group_in(vm, group)?;
    if let Some(failed) = vm[group].decider {
        return fail_group(vm, group, Some(failed));
    }
    let results = vm[group]
        .tasks
        .iter()
        .map(|&task| ended(vm, task).unwrap_or_default())
        .collect();
    Ok(vm.list(results).value())
}

/// The winner's value, or else the last child's error.
fn raced(vm: &mut Vm, group: Value) -> Outcome {
    let group = group_in(vm, group)?;
    let Some(winner) = vm[group].decider else {
        return fail_group(vm, group, vm[group].tasks.last().copied());
    };
    for loser in vm[group].tasks.clone() {
        match ended(vm, loser) {
            Err(record) if matches!(vm[record].cause, Cause::Exit(_)) => {
                return Err(vm.rethrow(record));
            }
            Err(record) if vm[loser].was_cancelled_in_cleanup() => vm.warn_of_cleanup_error(record),
            _ => {}
        }
    }
    result(vm, winner)
}

/// Gives a List of the block's value, or nil if the deadline cancelled it.
fn within(vm: &mut Vm, args: &[Value]) -> Outcome {
    let timeout = Some(duration(vm, args, 0)?);
    run_children(
        vm,
        &args[1..],
        Rule {
            timeout,
            eager: true,
            ..Rule::new(timed)
        },
    )
}

fn timed(vm: &mut Vm, group: Value) -> Outcome {
    let group = group_in(vm, group)?;
    let block = vm[group].tasks[0];
    match ended(vm, block) {
        Ok(value) => Ok(vm.list(vec![value]).value()),
        Err(record) => fail_group(vm, group, vm[record].error().and(Some(block))),
    }
}
