//! A bus that copies each value into every subscriber's channel.

use std::sync::Arc;

use parking_lot::Mutex;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::lane::{Lane, SendError, Traveller};
use shared_runtime::task::{Awaited, Wait};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::channel::{Channel, limit};
use super::crossing::{pack, place_in_message};
use super::wait;
use crate::library::BROADCAST;
use crate::library::error::{ISOLATE_ERROR, Raise};
use crate::library::native::{arguments, function, method};

/// Every isolate that holds it sees the same subscribers.
#[derive(Clone)]
pub struct Broadcast {
    capacity: Option<usize>,
    bus: Arc<Mutex<Bus>>,
}

#[derive(Default)]
struct Bus {
    subscribers: Vec<Arc<Lane>>,
    closed: bool,
}

object!(Broadcast);

arguments! { Gc<Broadcast>, "a Broadcast", Value::cast; }

impl Traveller for Broadcast {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        Ok(vm.alloc(BROADCAST, self.clone()).value())
    }
}

pub static FUNCTIONS: [Native; 1] = documented![
    /// `capacity?` A bus that sends each value to every subscriber. Each can hold `capacity` unread values.
    function!(broadcast),
];
pub static MAKE: [Native; 1] = documented![
    /// `capacity?` The same as `isolate.broadcast`.
    function!("<make>", broadcast),
];
pub static METHODS: [Native; 6] = documented![
    /// A new channel, which gets a copy of each value that is sent from now on.
    method!(subscribe),
    /// `channel` Stops sending to that channel.
    method!(unsubscribe),
    /// `value` Sends a copy to every subscriber, waiting for any that are full.
    method!(send),
    /// Closes it, and every subscriber's channel.
    method!(close),
    /// Whether it has been closed.
    method!("is_closed", |vm: &mut Vm, it: Gc<Broadcast>| vm[it].bus.lock().closed),
    /// How many channels it sends to.
    method!("subscriber_count", |vm: &mut Vm, it: Gc<Broadcast>| vm[it].bus.lock().subscribers.len()),
];

fn broadcast(vm: &mut Vm, capacity: Option<i64>) -> Outcome {
    Broadcast {
        capacity: limit(vm, capacity)?,
        bus: Arc::default(),
    }
    .arrive(vm)
}

fn subscribe(vm: &mut Vm, broadcast: Gc<Broadcast>) -> Outcome<Channel> {
    let (lane, mut bus) = (Lane::new(vm[broadcast].capacity), vm[broadcast].bus.lock());
    if bus.closed {
        drop(bus);
        return vm.fail(ISOLATE_ERROR, "cannot subscribe to a closed broadcast");
    }
    bus.subscribers.push(lane.clone());
    Ok(Channel(lane))
}

fn unsubscribe(vm: &mut Vm, broadcast: Gc<Broadcast>, channel: Gc<Channel>) {
    vm[broadcast]
        .bus
        .lock()
        .subscribers
        .retain(|lane| !Arc::ptr_eq(lane, &vm[channel].0));
}

/// Subscribers with room get the value at once. A subscriber that has closed its channel is passed over.
fn send(vm: &mut Vm, broadcast: Gc<Broadcast>, value: Value) -> Outcome {
    let (message, shared) = (
        pack(vm, value, place_in_message)?,
        vm[broadcast].bus.clone(),
    );
    let bus = shared.lock();
    if bus.closed {
        return vm.fail(ISOLATE_ERROR, "cannot send on a closed broadcast");
    }
    let is_full =
        |lane: &&Arc<Lane>| matches!(lane.try_send(message.clone()), Err(SendError::Full(_)));
    let full: Vec<_> = bus.subscribers.iter().filter(is_full).cloned().collect();
    drop(bus);
    if full.is_empty() {
        return Ok(Value::NIL);
    }
    let how = Wait {
        on: Awaited::Send,
        ..wait::interruptible(vm, "send", None)?
    };
    let delivered = async move {
        for lane in full {
            lane.send(message.clone()).await;
        }
    };
    vm.wait(how, delivered, |_, (), _| Ok(Value::NIL))
}

fn close(vm: &mut Vm, broadcast: Gc<Broadcast>) {
    let mut bus = vm[broadcast].bus.lock();
    bus.closed = true;
    bus.subscribers.drain(..).for_each(|lane| lane.close());
}
