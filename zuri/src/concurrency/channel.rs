//! Channels, and `select`.

use std::sync::Arc;

use shared_runtime::documented;
use shared_runtime::heap::{Gc, List, Object, Trace, Tracer, Value};
use shared_runtime::lane::{self, Lane, Message, SendError, Traveller};
use shared_runtime::task::{Awaited, Wait};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::crossing::{Faithful, place_in_message, refuse};
use super::subscription::{self, Subscription};
use super::{scope, wait};
use crate::library::error::{ISOLATE_ERROR, Raise, VALUE_ERROR};
use crate::library::native::{Answer, Rest, arguments, function, item_of, method};
use crate::library::{CHANNEL, subclass};

#[derive(Clone)]
pub struct Channel {
    pub lane: Arc<Lane>,
    /// Given if it came from a broadcast.
    pub subscription: Option<Arc<Subscription>>,
}

impl Trace for Channel {
    fn trace(&self, _: &mut Tracer) {}
}

impl Object for Channel {
    fn footprint(&self) -> usize {
        match self.subscription {
            Some(_) => Subscription::FOOTPRINT,
            None => 0,
        }
    }
}

arguments! { Gc<Channel>, "a Channel", Value::cast; }

impl Traveller for Channel {
    fn lane(&self) -> Option<&Arc<Lane>> {
        Some(&self.lane)
    }

    fn arrive(&self, vm: &mut Vm) -> Outcome {
        self.clone().answer(vm)
    }
}

impl Answer for Channel {
    fn answer(self, vm: &mut Vm) -> Outcome {
        if self.subscription.is_some() {
            subscription::note_arrival(vm);
        }
        Ok(vm.alloc(CHANNEL, self).value())
    }
}

pub static FUNCTIONS: [Native; 2] = documented![
    /// `capacity?` A queue between isolates. With a capacity, a send waits while it is full.
    function!(channel),
    /// `channels, timeout?` Waits until one has a value or closes, and gives `[channel, value]`.
    function!(select),
];
pub static MAKE: [Native; 1] = documented![
    /// `capacity?` The same as `isolate.channel`.
    function!("<make>", channel),
];
pub static METHODS: [Native; 8] = documented![
    method!("@new", |vm: &mut Vm, this: Value, capacity: Option<i64>, _: Rest| {
        let channel = channel(vm, capacity)?;
        subclass::initialise(vm, this, channel)
    }),
    /// The channel itself.
    method!("handle", |_: &mut Vm, it: Gc<Channel>| it),
    /// `value, timeout?` Sends a copy, waiting for room for at most `timeout` seconds. It raises if closed.
    method!(send),
    /// `timeout?` The next value, waiting for at most `timeout` seconds. It is nil once closed and empty.
    method!(recv),
    /// The next value if there is one now, or nil.
    method!(try_recv),
    /// Refuses further sends. What is queued can still be received.
    method!(close),
    /// Whether it has been closed.
    method!("is_closed", |vm: &mut Vm, it: Gc<Channel>| wait::polled(vm, vm[it].lane.is_closed())),
    /// How many values are queued.
    method!("length", |vm: &mut Vm, it: Gc<Channel>| wait::polled_count(vm, vm[it].lane.queued())),
];

/// Zero, like none, means no limit.
pub fn limit(vm: &mut Vm, capacity: Option<i64>) -> Outcome<Option<usize>> {
    match capacity.unwrap_or(0) {
        negative @ ..0 => vm.fail(
            VALUE_ERROR,
            format!("a capacity cannot be negative, got {negative}"),
        ),
        capacity => Ok((capacity > 0).then_some(capacity as usize)),
    }
}

fn channel(vm: &mut Vm, capacity: Option<i64>) -> Outcome<Channel> {
    Ok(Channel {
        lane: Lane::new(limit(vm, capacity)?),
        subscription: None,
    })
}

fn close(vm: &mut Vm, channel: Gc<Channel>) {
    if let Some(subscription) = &vm[channel].subscription {
        subscription.note_closed();
    }
    vm[channel].lane.close();
}

fn send(vm: &mut Vm, channel: Gc<Channel>, value: Value, timeout: Option<f64>) -> Outcome {
    wait::timeout(vm, "send", timeout)?;
    let tried = vm.try_send(|vm| &vm[channel].lane, value, &Faithful);
    match tried.map_err(|refused| refuse(vm, value, refused, place_in_message))? {
        Ok(()) => sent(vm, true),
        Err(SendError::Closed) => sent(vm, false),
        Err(SendError::Full(message)) => {
            let lane = vm[channel].lane.clone();
            let how = Wait {
                on: Awaited::Send,
                ..wait::interruptible(vm, "send", timeout)?
            };
            scope::wait_or_fail(
                vm,
                how,
                async move { lane.send(message).await },
                |vm, was_open, _| sent(vm, was_open),
            )
        }
    }
}

fn sent(vm: &mut Vm, was_open: bool) -> Outcome {
    if was_open {
        Ok(Value::NIL)
    } else {
        vm.fail(ISOLATE_ERROR, "cannot send on a closed channel")
    }
}

fn recv(vm: &mut Vm, channel: Gc<Channel>, timeout: Option<f64>) -> Outcome {
    wait::timeout(vm, "recv", timeout)?;
    if scope::is_any_open(vm) {
        return recv_in_scope(vm, channel, timeout);
    }
    let how = |vm: &mut Vm| wait::interruptible(vm, "recv", timeout);
    vm.receive(
        |vm| &vm[channel].lane,
        Value::NIL,
        how,
        |_, value, _| Ok(value.unwrap_or_default()),
    )
}

#[inline(never)]
fn recv_in_scope(vm: &mut Vm, channel: Gc<Channel>, timeout: Option<f64>) -> Outcome {
    if let Some(message) = vm[channel].lane.try_receive() {
        return received(vm, message);
    }
    let how = Wait {
        on: Awaited::Receive,
        ..wait::interruptible(vm, "recv", timeout)?
    };
    let lane = vm[channel].lane.clone();
    let message = async move { lane.receive().await };
    scope::wait_or_fail(vm, how, message, |vm, message, _| received(vm, message))
}

fn try_recv(vm: &mut Vm, channel: Gc<Channel>) -> Outcome {
    let message = vm[channel].lane.try_receive().flatten();
    wait::polled(vm, message.is_some());
    received(vm, message)
}

#[inline]
fn received(vm: &mut Vm, message: Option<Message>) -> Outcome {
    message.map_or(Ok(Value::NIL), |message| vm.unpack(message))
}

/// Gives the channel, and what it gave.
fn select(vm: &mut Vm, channels: Gc<List>, timeout: Option<f64>) -> Outcome {
    wait::timeout(vm, "select", timeout)?;
    if vm[channels].is_empty() {
        return vm.fail(VALUE_ERROR, "select() expects at least one channel");
    }
    let count = vm[channels].len();
    for index in 0..count {
        item_of::<Gc<Channel>>(vm, "select", channels, index)?;
    }
    for index in 0..count {
        let channel: Gc<Channel> = item_of(vm, "select", channels, index)?;
        let given = vm[channels][index];
        if let Some(outcome) = vm.try_receive(|vm| &vm[channel].lane, given, selected) {
            return outcome;
        }
    }
    let mut lanes = Vec::with_capacity(count);
    for index in 0..count {
        let channel: Gc<Channel> = item_of(vm, "select", channels, index)?;
        lanes.push(vm[channel].lane.clone());
    }
    let how = Wait {
        keep: channels.value(),
        on: Awaited::Select,
        ..wait::interruptible(vm, "select", timeout)?
    };
    scope::wait_or_fail(
        vm,
        how,
        lane::select(lanes),
        |vm, (index, message), channels| {
            let value = received(vm, message)?;
            selected(vm, Some(value), super::task::item(vm, channels, index))
        },
    )
}

#[inline]
fn selected(vm: &mut Vm, value: Option<Value>, channel: Value) -> Outcome {
    Ok(vm.list_of(&[channel, value.unwrap_or_default()]).value())
}
