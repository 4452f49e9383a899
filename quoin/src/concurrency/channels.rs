//! Channels between the tasks of one isolate.

use shared_runtime::documented;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::task::Channel;
use shared_runtime::vm::{Fault, Native, Outcome, Vm};

use crate::library::errors::raise;
use crate::library::{Arguments, id};

pub static CLASS_METHODS: &[Native] = &documented![
    /// A channel with no buffer: each send waits for a receive.
    Native::new("new", 1, |vm, _| Ok(vm.alloc(id::CHANNEL, Channel::new(0)).value())),
    /// `capacity` A channel that holds this many values before a send waits.
    Native::new("buffered:", 2, buffered),
];
pub static METHODS: &[Native] = &documented![
    /// `value` Hands the value over, waiting for room. It throws if the channel is closed.
    Native::new("send:", 2, send),
    /// The next value, waiting for one. It is nil once the channel is closed and empty.
    Native::new("receive", 1, receive),
    /// Refuses further sends. What is buffered can still be received.
    Native::new("close", 1, close),
    /// Whether it has been closed.
    Native::new("closed?", 1, |vm, args| channel(vm, args).map(|channel| vm[channel].is_closed().into())),
    /// How many values are buffered.
    Native::new("count", 1, |vm, args| channel(vm, args).map(|channel| Value::count(vm[channel].buffered()))),
    /// How many values it can buffer.
    Native::new("capacity", 1, |vm, args| {
        channel(vm, args).map(|channel| vm[channel].capacity() as u64).map(|n| vm.integer(n))
    }),
];

#[inline]
fn channel(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Channel>> {
    args.object(vm, 0, "Channel")
}

fn buffered(vm: &mut Vm, args: &[Value]) -> Outcome {
    let capacity = args.integer(vm, 1)?;
    match usize::try_from(capacity) {
        Ok(capacity) => Ok(vm.alloc(id::CHANNEL, Channel::new(capacity)).value()),
        Err(_) => Err(raise(
            vm,
            id::VALUE_ERROR,
            format!("Channel.buffered: capacity must be >= 0, got {capacity}"),
        )),
    }
}

fn send(vm: &mut Vm, args: &[Value]) -> Outcome {
    let channel = channel(vm, args)?;
    vm.channel_send(channel, args[1], |vm, _| Err(vm.fault(Fault::Closed)))
}

fn receive(vm: &mut Vm, args: &[Value]) -> Outcome {
    let channel = channel(vm, args)?;
    vm.channel_receive(channel, |_, _| Ok(Value::NIL))
}

/// For `each:`.
#[inline(always)]
pub fn next(vm: &mut Vm, args: &[Value]) -> Outcome {
    let channel = channel(vm, args)?;
    vm.channel_receive(channel, |_, _| Ok(Value::ABSENT))
}

fn close(vm: &mut Vm, args: &[Value]) -> Outcome {
    let channel = channel(vm, args)?;
    vm.channel_close(channel, false);
    Ok(Value::NIL)
}
