//! Channels. One starts as a queue between the tasks of an isolate, and is *shared* when it is first sent to another.
//! From then on it looks closed to the scheduler, and every operation goes to the shared channel.

use shared_runtime::documented;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::link::{self, ChannelEnd, shared_channel_of};
use shared_runtime::task::{Awaited, Channel, Wait};
use shared_runtime::vm::{Fault, Flow, Native, Outcome, Vm};

use super::crossing::{self, Copying};
use super::links::peer_error;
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
    Native::new("closed?", 1, |vm, args| measure(vm, args, |_, is_closed| is_closed.into())),
    /// How many values are buffered.
    Native::new("count", 1, |vm, args| measure(vm, args, |count, _| Value::count(count))),
    /// How many values it can buffer.
    Native::new("capacity", 1, capacity),
];

#[inline]
fn local(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Channel>> {
    args.object(vm, 0, "Channel")
}

fn shared(vm: &Vm, channel: Value) -> Option<link::Channel> {
    shared_channel_of(vm, channel).cloned()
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
    match args[0].cast::<Channel>() {
        Some(channel) if !vm[channel].is_closed() => {
            vm.channel_send(channel, args[1], |vm, _| Err(vm.fault(Fault::Closed)))
        }
        _ => send_if_shared(vm, args),
    }
}

/// For a task that was waiting to send when the channel was shared. Takes a List of the channel and the value.
pub fn resend(vm: &mut Vm, pair: Value) -> Outcome {
    vm.check_cancelled()?;
    let pair = [pair].list(vm, 0)?;
    let args = [vm[pair][0], vm[pair][1]];
    send_if_shared(vm, &args)
}

#[inline(never)]
fn send_if_shared(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(channel) = shared(vm, args[0]) else {
        local(vm, args)?;
        return Err(vm.fault(Fault::Closed));
    };
    let Copying {
        purpose,
        destination,
    } = Copying::FOR_CHANNEL;
    let message = crossing::pack(vm, args[1], purpose, destination)?;
    vm.send_on(&channel, message, |vm, sent| {
        sent.map_err(|end| match end {
            ChannelEnd::Closed => vm.fault(Fault::Closed),
            ChannelEnd::Abandoned => abandoned(vm),
        })
    })
}

fn receive(vm: &mut Vm, args: &[Value]) -> Outcome {
    receive_until_end::<false>(vm, args[0])
}

/// For `each:`. Gives `ABSENT` at the end.
#[inline(always)]
pub fn next(vm: &mut Vm, args: &[Value]) -> Outcome {
    receive_until_end::<true>(vm, args[0])
}

/// At the end it gives `ABSENT` for a loop, and otherwise nil.
#[inline(always)]
fn receive_until_end<const FOR_LOOP: bool>(vm: &mut Vm, channel: Value) -> Outcome {
    match channel.cast::<Channel>() {
        Some(channel) => vm.channel_receive(channel, receive_if_shared::<FOR_LOOP>),
        None => receive_if_shared::<FOR_LOOP>(vm, channel),
    }
}

#[inline(never)]
fn receive_if_shared<const FOR_LOOP: bool>(vm: &mut Vm, channel: Value) -> Outcome {
    let conclude = |vm: &mut Vm, received| match received {
        Ok(value) => Ok(value),
        Err(ChannelEnd::Closed) if FOR_LOOP => Ok(Value::ABSENT),
        Err(ChannelEnd::Closed) => Ok(Value::NIL),
        Err(ChannelEnd::Abandoned) => Err(abandoned(vm)),
    };
    match shared(vm, channel) {
        Some(channel) => vm.receive_on(&channel, conclude),
        None => {
            local(vm, &[channel])?;
            conclude(vm, Err(ChannelEnd::Closed))
        }
    }
}

#[cold]
fn abandoned(vm: &mut Vm) -> Flow {
    let message = "the isolate that made this Channel has exited without closing it";
    peer_error(vm, id::PEER_DIED_ERROR, "Channel", "exited", message)
}

fn close(vm: &mut Vm, args: &[Value]) -> Outcome {
    match shared(vm, args[0]) {
        Some(channel) => channel.close(),
        None => {
            let channel = local(vm, args)?;
            vm.channel_close(channel, false);
        }
    }
    Ok(Value::NIL)
}

fn capacity(vm: &mut Vm, args: &[Value]) -> Outcome {
    let capacity = match shared(vm, args[0]) {
        Some(channel) => channel.capacity(),
        None => local(vm, args).map(|channel| vm[channel].capacity())?,
    };
    Ok(vm.integer(capacity as u64))
}

/// Gives what `pick` makes of how many values the channel holds, and of whether it is closed.
#[inline]
fn measure(vm: &mut Vm, args: &[Value], pick: fn(usize, bool) -> Value) -> Outcome {
    let Some(channel) = shared(vm, args[0]) else {
        let channel = local(vm, args)?;
        return Ok(pick(vm[channel].buffered(), vm[channel].is_closed()));
    };
    if let Some(lane) = channel.lane() {
        return Ok(pick(lane.queued(), lane.is_closed()));
    }
    let how = Wait {
        on: Awaited::Reply,
        ..Wait::default()
    };
    let measured = async move { channel.measure().await };
    vm.wait(how, measured, move |_, (count, is_closed), _| {
        Ok(pick(count, is_closed))
    })
}
