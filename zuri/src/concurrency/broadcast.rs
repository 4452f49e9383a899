//! A bus that copies each value into every subscriber's channel.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::FutureExt;
use parking_lot::Mutex;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::lane::{Lane, Message, SendError, Traveller};
use shared_runtime::task::{Awaited, Wait};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object, pool};

use super::channel::{Channel, limit};
use super::crossing::{pack, place_in_message};
use super::subscription::{self, Subscriber, Subscription};
use super::{scope, wait};
use crate::library::error::{ISOLATE_ERROR, Raise};
use crate::library::native::{Rest, arguments, function, method};
use crate::library::{BROADCAST, subclass};

/// A send that has waited this long collects its own heap, which may hold the last copy of a full subscriber.
const COLLECT_AFTER: Duration = Duration::from_millis(100);
/// With fewer subscribers than this, only `send` looks for those that have gone.
const MANY_SUBSCRIBERS: usize = 1024;

/// Every isolate that holds it sees the same subscribers.
#[derive(Clone)]
pub struct Broadcast {
    capacity: Option<usize>,
    bus: Arc<Mutex<Bus>>,
}

#[derive(Default)]
struct Bus {
    subscribers: Vec<Subscriber>,
    /// How many were removed because nothing could reach them. They still count as subscribers, so that the count
    /// does not depend on when the collector runs.
    unreachable: usize,
    /// How many closed ones `subscribe` has removed. They count until the next send.
    closed_since_send: usize,
    closed: bool,
}

impl Bus {
    fn count(&self) -> usize {
        self.subscribers.len() + self.unreachable + self.closed_since_send
    }

    /// Removes the subscribers that are closed or unreachable, and gives the lane of each other one to `visit`.
    fn prune(&mut self, mut visit: impl FnMut(Arc<Lane>)) {
        self.subscribers.retain(|subscriber| {
            // The lane comes first, as it may be closed and then freed at any moment.
            let lane = subscriber.lane.upgrade();
            match lane {
                _ if subscriber.is_closed() => self.closed_since_send += 1,
                None => self.unreachable += 1,
                Some(lane) => {
                    visit(lane);
                    return true;
                }
            }
            false
        });
    }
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
pub static METHODS: [Native; 7] = documented![
    method!("@new", |vm: &mut Vm, this: Value, capacity: Option<i64>, _: Rest| {
        let broadcast = broadcast(vm, capacity)?;
        subclass::initialise(vm, this, broadcast)
    }),
    /// A new channel, which gets a copy of each value that is sent from now on.
    method!(subscribe),
    /// `channel` Stops sending to that channel.
    method!(unsubscribe),
    /// `value` Sends a copy to every subscriber, waiting for any that are full. It drops those that are closed.
    method!(send),
    /// Closes it, and every subscriber's channel.
    method!(close),
    /// Whether it has been closed.
    method!("is_closed", |vm: &mut Vm, it: Gc<Broadcast>| {
        let closed = vm[it].bus.lock().closed;
        wait::polled(vm, closed)
    }),
    /// How many channels have subscribed, less those that were unsubscribed, or closed before the last send.
    method!("subscriber_count", |vm: &mut Vm, it: Gc<Broadcast>| {
        let count = vm[it].bus.lock().count();
        wait::polled_count(vm, count)
    }),
];

fn broadcast(vm: &mut Vm, capacity: Option<i64>) -> Outcome {
    Broadcast {
        capacity: limit(vm, capacity)?,
        bus: Arc::default(),
    }
    .arrive(vm)
}

fn subscribe(vm: &mut Vm, broadcast: Gc<Broadcast>) -> Outcome<Channel> {
    let lane = Lane::new(vm[broadcast].capacity);
    let mut bus = vm[broadcast].bus.lock();
    if bus.closed {
        drop(bus);
        return vm.fail(ISOLATE_ERROR, "cannot subscribe to a closed broadcast");
    }
    let count = bus.subscribers.len();
    if count == bus.subscribers.capacity() && count >= MANY_SUBSCRIBERS {
        bus.prune(drop);
        // So the next pass is at least as many subscriptions away as it will cost.
        let kept = bus.subscribers.len();
        bus.subscribers.reserve(kept);
    }
    let subscriber = Subscriber::new(&lane);
    bus.subscribers.push(subscriber.clone());
    let subscription = Some(Arc::new(Subscription(subscriber)));
    Ok(Channel { lane, subscription })
}

fn unsubscribe(vm: &mut Vm, broadcast: Gc<Broadcast>, channel: Gc<Channel>) {
    let lane = Arc::as_ptr(&vm[channel].lane);
    let mut bus = vm[broadcast].bus.lock();
    bus.subscribers.retain(|it| it.lane.as_ptr() != lane);
}

/// Subscribers with room get the value at once.
fn send(vm: &mut Vm, broadcast: Gc<Broadcast>, value: Value) -> Outcome {
    let message = pack(vm, value, place_in_message)?;
    let shared = vm[broadcast].bus.clone();
    let mut bus = shared.lock();
    if bus.closed {
        return vm.fail(ISOLATE_ERROR, "cannot send on a closed broadcast");
    }
    let mut full = VecDeque::new();
    bus.prune(|lane| {
        if let Err(SendError::Full(_)) = lane.try_send(message.clone()) {
            full.push_back(lane);
        }
    });
    bus.closed_since_send = 0;
    drop(bus);
    if full.is_empty() {
        return Ok(Value::NIL);
    }
    let how = waiting_for_room(vm)?;
    let first_try = async move {
        let delivered = deliver(&message, &mut full);
        delivered.or(pool::sleep(COLLECT_AFTER)).await;
        (message, full)
    };
    scope::wait_or_fail(vm, how, first_try, |vm, (message, mut full), _| {
        if full.is_empty() {
            return Ok(Value::NIL);
        }
        subscription::release_garbage(vm);
        let how = waiting_for_room(vm)?;
        let delivered = async move { deliver(&message, &mut full).await };
        scope::wait_or_fail(vm, how, delivered, |_, (), _| Ok(Value::NIL))
    })
}

fn waiting_for_room(vm: &mut Vm) -> Outcome<Wait> {
    Ok(Wait {
        on: Awaited::Send,
        ..wait::interruptible(vm, "send", None)?
    })
}

/// If it is aborted, `lanes` has those that did not get the message.
async fn deliver(message: &Message, lanes: &mut VecDeque<Arc<Lane>>) {
    while let Some(lane) = lanes.front() {
        lane.send(message.clone()).await;
        lanes.pop_front();
    }
}

fn close(vm: &mut Vm, broadcast: Gc<Broadcast>) {
    let mut bus = vm[broadcast].bus.lock();
    bus.closed = true;
    for lane in bus.subscribers.iter().filter_map(|it| it.lane.upgrade()) {
        lane.close();
    }
}
