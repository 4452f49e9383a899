//! Turns a channel between the tasks of one isolate into one that any isolate can use.
//!
//! The first channel stays where it is, closed, and its `context` leads to the shared one. Every operation on a closed
//! channel leaves the fast path already, so channels that are never shared pay nothing for this.

use std::sync::Arc;

use super::Channel;
use super::channel::Place;
use super::host::Host;
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::lane::{Lane, Message};
use crate::object;
use crate::task::{self, Then};
use crate::vm::Vm;

/// What a shared channel counts for towards a collection, before anything is sent on it.
const CHANNEL_WEIGHT: usize = 512;

/// An isolate's handle on a shared channel.
pub struct SharedChannel(pub Channel);

object!(SharedChannel);

/// The shared channel that a value stands for: it is a handle, or a channel of this isolate that has been shared.
#[inline]
pub fn shared_channel_of(vm: &Vm, value: Value) -> Option<&Channel> {
    let handle = vm
        .get::<task::Channel>(value)
        .map_or(value, |local| local.context);
    vm.get(handle).map(|SharedChannel(channel)| channel)
}

/// A channel that has just been shared, and that has yet to be given what it held.
#[must_use]
pub struct Unfilled {
    lane: Arc<Lane>,
    was_closed: bool,
    /// Oldest first. They may name this channel, or others that are being shared.
    pub values: Vec<Value>,
}

impl Unfilled {
    /// `messages` are the copies of `values`, in the same order.
    pub fn fill(self, messages: Vec<Message>) {
        for message in messages.into_iter().rev() {
            self.lane.put_back(message);
        }
        if self.was_closed {
            self.lane.close();
        }
    }
}

impl Vm {
    /// Shares a channel that has not been shared before. Its waiting receivers are told that it has closed, and must
    /// then look for the shared channel. Its waiting senders run `resend`, on a list of the channel and their value.
    pub fn share_channel(&mut self, local: Gc<task::Channel>, resend: Then) -> Unfilled {
        let lane = Lane::with_capacity(self[local].capacity());
        self.state::<Host>().add_channel(&lane);
        let channel = Channel {
            place: Place::Local(lane.clone()),
            hash: local.value().identity_hash(),
        };
        let handle = self.channel_handle(local.value().class(), channel);
        self.edit(local).context = handle;
        Unfilled {
            lane,
            was_closed: self[local].is_closed(),
            values: self.channel_evacuate(local, resend),
        }
    }

    /// A new handle, which belongs to the front end's class of channels.
    pub fn channel_handle(&mut self, class: ClassId, channel: Channel) -> Value {
        self.note_import(CHANNEL_WEIGHT);
        self.alloc(class, SharedChannel(channel)).value()
    }
}
