//! Notices when nothing can read a broadcast's subscriber any more, so that it neither fills up nor holds up the sender.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use shared_runtime::lane::Lane;
use shared_runtime::vm::Vm;
use shared_runtime::{object, pool};

/// What a broadcast holds of a subscriber. It does not keep the channel, or its messages, alive.
#[derive(Clone)]
pub struct Subscriber {
    pub lane: Weak<Lane>,
    /// Whether the program has closed the channel. This can still be read once the lane has been freed.
    is_closed: Arc<AtomicBool>,
}

impl Subscriber {
    pub fn new(lane: &Arc<Lane>) -> Subscriber {
        Subscriber {
            lane: Arc::downgrade(lane),
            is_closed: Arc::default(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }
}

/// Every copy of a subscriber's channel shares one of these. When the last has been collected, it closes the lane.
pub struct Subscription(pub Subscriber);

impl Subscription {
    /// A subscriber that is garbage still gets messages, so each must bring a collection nearer.
    pub const FOOTPRINT: usize = 2 << 10;

    /// The program is about to close the channel.
    pub fn note_closed(&self) {
        self.0.is_closed.store(true, Ordering::Release);
    }
}

impl Drop for Subscription {
    /// The lane outlives its channels only while a sender is using it.
    fn drop(&mut self) {
        if let Some(lane) = self.0.lane.upgrade() {
            // This may be part of a message that is dropped while some lane is locked.
            pool::detach(async move { lane.close() });
        }
    }
}

/// Whether this isolate has had a subscriber's channel.
#[derive(Default)]
struct Subscribed(bool);

object!(Subscribed);

pub fn note_arrival(vm: &mut Vm) {
    vm.state::<Subscribed>().0 = true;
}

/// Has the heap collected soon, if it may hold the last copy of a subscriber.
pub fn release_garbage(vm: &mut Vm) {
    if vm.state::<Subscribed>().0 {
        vm.request_major_collection();
    }
}

/// For an isolate that has ended, and whose heap is kept for another.
pub fn release_all(vm: &mut Vm) {
    release_garbage(vm);
    vm.state::<Subscribed>().0 = false;
}
