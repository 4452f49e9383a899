//! Fibers.

use shared_runtime::code::Intrinsic;
use shared_runtime::documented;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::vm::{Fiber, FiberState, Native, Outcome, Vm};

use crate::library::errors::raise;
use crate::library::{Arguments, blocks, id};

pub static CLASS_METHODS: &[Native] = &documented![
    /// `value` Suspends this fiber and gives the value to its resumer. `^>value` is short for it.
    Native::new("yield:", 2, |vm, args| vm.yield_fiber(args[1])).like(Intrinsic::Yield),
    /// Suspends this fiber and gives nil to its resumer.
    Native::new("yield", 1, |vm, _| vm.yield_fiber(Value::NIL)).like(Intrinsic::Yield),
    /// `block` A fiber that starts the block when it is first resumed.
    Native::new("new:", 2, new),
    /// The fiber that is running, or nil outside one.
    Native::new("current", 1, |vm, _| Ok(vm.current_fiber().map_or(Value::NIL, Gc::value))),
];
pub static METHODS: &[Native] = &documented![
    /// Runs it until it yields or ends, and gives that value.
    Native::new("resume", 1, |vm, args| resume(vm, args, Value::NIL)).like(Intrinsic::Resume),
    /// `value` Like `resume`, and the value becomes the result of its `yield`.
    Native::new("resume:", 2, |vm, args| resume(vm, args, args[1])).like(Intrinsic::Resume),
    /// Whether it can still be resumed.
    Native::new("alive?", 1, |vm, args| fiber(vm, args).map(|fiber| vm[fiber].ending().is_none().into())),
    /// Whether its block has returned.
    Native::new("done?", 1, |vm, args| Ok(ending(vm, args, FiberState::Done)?.is_some().into())),
    /// Whether it ended with an error.
    Native::new("failed?", 1, |vm, args| Ok(ending(vm, args, FiberState::Failed)?.is_some().into())),
    /// What its block returned, or nil.
    Native::new("result", 1, |vm, args| Ok(ending(vm, args, FiberState::Done)?.unwrap_or_default())),
    /// What it threw, or nil.
    Native::new("error", 1, |vm, args| Ok(ending(vm, args, FiberState::Failed)?.unwrap_or_default())),
    /// 'created', 'suspended', 'running', 'done' or 'failed'.
    Native::new("status", 1, status),
];
pub static PRIMITIVES: &[Native] = &[Native::new("closeFiber:", 1, |vm, args| {
    fiber(vm, args).and_then(|fiber| vm.close_fiber(fiber))
})];

#[inline]
fn fiber(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Fiber>> {
    args.object(vm, 0, "Fiber")
}

#[inline]
fn resume(vm: &mut Vm, args: &[Value], value: Value) -> Outcome {
    let fiber = fiber(vm, args)?;
    let refusal = match vm[fiber].state() {
        FiberState::Failed => "cannot resume a failed Fiber",
        FiberState::Running if vm.current_fiber() == Some(fiber) => "a Fiber cannot resume itself",
        _ => return vm.resume_fiber(fiber, value),
    };
    Err(raise(vm, id::FIBER_ERROR, refusal))
}

fn new(vm: &mut Vm, args: &[Value]) -> Outcome {
    let block = blocks::block_in(vm, args, 1)?;
    let body = vm.bind(block, Value::ABSENT);
    Ok(vm.alloc(id::FIBER, Fiber::new(body)).value())
}

/// What it ended with, if it ended this way.
fn ending(vm: &mut Vm, args: &[Value], state: FiberState) -> Outcome<Option<Value>> {
    fiber(vm, args).map(|fiber| vm[fiber].ending().filter(|_| vm[fiber].state() == state))
}

fn status(vm: &mut Vm, args: &[Value]) -> Outcome {
    let state = fiber(vm, args).map(|fiber| vm[fiber].state())?;
    Ok(vm.string(match state {
        FiberState::Created => "created",
        FiberState::Suspended => "suspended",
        FiberState::Running => "running",
        FiberState::Done => "done",
        FiberState::Failed => "failed",
    }))
}
