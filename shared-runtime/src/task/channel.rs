//! Channels between the tasks of one isolate. Values are passed, not copied.

use std::collections::VecDeque;

use super::record::State;
use super::{Then, Ticket};
use crate::heap::{Gc, Object, Trace, Tracer, Value};
use crate::vm::probe::{self, Event};
use crate::vm::{Outcome, Vm};

/// Allocate it with a class of your own.
#[derive(Default)]
pub struct Channel {
    capacity: usize,
    closed: bool,
    buffer: VecDeque<Value>,
    /// Live receivers wait only while there is no value, and live senders only while there is no room.
    receivers: VecDeque<(Ticket, Value)>,
    senders: VecDeque<(Ticket, Value)>,
    /// How many values have been handed straight to a receiver. It wraps.
    handoffs: u32,
    /// Values whose receivers were cancelled before they ran, oldest first. They come before the buffer's.
    returned: Option<Box<Returned>>,
    /// Whatever the front end keeps, such as why it was closed.
    pub context: Value,
}

/// A value that has been sent to a waiting receiver, which has yet to run.
#[derive(Clone, Copy)]
pub(super) struct Handoff {
    channel: Gc<Channel>,
    value: Value,
    /// Its place among the channel's handoffs.
    number: u32,
}

impl Handoff {
    fn is_before(&self, other: &Handoff) -> bool {
        self.number.wrapping_sub(other.number).cast_signed() < 0
    }
}

impl Trace for Handoff {
    fn trace(&self, tracer: &mut Tracer) {
        (self.channel, self.value).trace(tracer);
    }
}

/// Never empty. Few channels ever have one, so it is boxed.
#[derive(Default)]
struct Returned(VecDeque<Handoff>);

impl Trace for Channel {
    fn trace(&self, tracer: &mut Tracer) {
        if let Some(returned) = &self.returned {
            returned.0.trace(tracer);
        }
        (
            (&self.buffer, self.context),
            [&self.receivers, &self.senders],
        )
            .trace(tracer);
        // A footprint would be measured at every send and receive.
        tracer.unowned_bytes += self.buffer.capacity() * size_of::<Value>();
    }
}

impl Object for Channel {}

impl Channel {
    /// With no capacity, each send waits for its receiver.
    pub fn new(capacity: usize) -> Channel {
        Channel {
            capacity,
            ..Channel::default()
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn buffered(&self) -> usize {
        self.buffer.len() + self.returned.as_ref().map_or(0, |it| it.0.len())
    }

    /// What it holds, oldest first.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let returned = self.returned.iter().flat_map(|returned| &returned.0);
        let returned = returned.map(|handoff| handoff.value);
        returned.chain(self.buffer.iter().copied())
    }

    fn add_returned(&mut self, handoff: Handoff) {
        let returned = &mut self.returned.get_or_insert_default().0;
        let place = returned.partition_point(|other| other.is_before(&handoff));
        returned.insert(place, handoff);
    }

    #[cold]
    fn take_returned(&mut self) -> Option<Value> {
        let oldest = self.returned.as_mut()?.0.pop_front();
        self.returned.take_if(|returned| returned.0.is_empty());
        oldest.map(|handoff| handoff.value)
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed
    }
}

impl Vm {
    /// Gives nil once the value is taken or buffered. If the channel is closed first, the value is never
    /// received, and `on_closed` is given the channel.
    #[inline(always)]
    pub fn channel_send(&mut self, channel: Gc<Channel>, value: Value, on_closed: Then) -> Outcome {
        if self[channel].closed {
            return on_closed(self, channel.value());
        }
        if probe::is_on() {
            self.tell_of_send(channel);
        }
        if !self[channel].receivers.is_empty() {
            let number = self[channel].handoffs;
            self.edit(channel).handoffs = number.wrapping_add(1);
            if self.hand_to_receiver(Handoff {
                channel,
                value,
                number,
            }) {
                return Ok(Value::NIL);
            }
        }
        let held = self[channel].buffer.len();
        if held < self[channel].capacity {
            if held == self[channel].buffer.capacity() {
                self.charge_unowned(held * size_of::<Value>());
            }
            self.edit(channel).buffer.push_back(value);
            return Ok(Value::NIL);
        }
        self.wait_in(channel, |channel| &mut channel.senders, value, on_closed)
    }

    /// Wakes the receiver that has waited longest. False if none is waiting.
    #[inline(always)]
    fn hand_to_receiver(&mut self, handoff: Handoff) -> bool {
        loop {
            let Some((receiver, _)) = self.edit(handoff.channel).receivers.pop_front() else {
                return false;
            };
            if self.is_valid(receiver) {
                self.end_wait(receiver.task, State::Received(handoff));
                return true;
            }
        }
    }

    /// For a receiver that will not take the value it was handed. The next receiver gets it.
    pub(super) fn give_back(&mut self, handoff: Handoff) {
        if !self.hand_to_receiver(handoff) {
            self.edit(handoff.channel).add_returned(handoff);
        }
    }

    /// The result of a receive that was handed a value. If an older value has been given back meanwhile, the two
    /// change places, so that the receiver sees them in the order they were sent.
    #[inline(always)]
    pub(super) fn accept(&mut self, handoff: Handoff) -> Value {
        if self[handoff.channel].returned.is_none() {
            return handoff.value;
        }
        std::hint::cold_path();
        let mut channel = self.edit(handoff.channel);
        channel.add_returned(handoff);
        channel.take_returned().expect("one was just added")
    }

    /// Gives the next value. Once the channel is closed and drained, `on_closed` is given the channel.
    #[inline(always)]
    pub fn channel_receive(&mut self, channel: Gc<Channel>, on_closed: Then) -> Outcome {
        self.check_may_receive()?;
        match self.channel_try_receive(channel) {
            Some(value) => Ok(value),
            None if self[channel].closed => on_closed(self, channel.value()),
            None => self.wait_in(
                channel,
                |channel| &mut channel.receivers,
                Value::NIL,
                on_closed,
            ),
        }
    }

    #[inline(always)]
    pub fn channel_try_receive(&mut self, channel: Gc<Channel>) -> Option<Value> {
        if probe::is_on() {
            self.tell_of_receive(channel);
        }
        if self[channel].returned.is_some() {
            return self.edit(channel).take_returned();
        }
        while !self[channel].senders.is_empty() {
            let (sender, value) = self.edit(channel).senders.pop_front()?;
            if self.wake(sender, Value::NIL) {
                let mut edit = self.edit(channel);
                let Some(oldest) = edit.buffer.pop_front() else {
                    return Some(value);
                };
                edit.buffer.push_back(value);
                return Some(oldest);
            }
        }
        self.edit(channel).buffer.pop_front()
    }

    /// Returns values that were received and not used. They are the next to be received, even if it has been closed.
    pub fn channel_put_back(&mut self, channel: Gc<Channel>, values: &[Value]) {
        // They are numbered as handoffs from before any that has been given back already.
        let oldest = self[channel]
            .returned
            .as_ref()
            .and_then(|returned| returned.0.front());
        let end = oldest.map_or(self[channel].handoffs, |handoff| handoff.number);
        let start = end.wrapping_sub(values.len() as u32);
        for (offset, &value) in (0..).zip(values) {
            let number = start.wrapping_add(offset);
            self.give_back(Handoff {
                channel,
                value,
                number,
            });
        }
    }

    /// Whether a task is waiting to receive, so that all that was sent has been dealt with.
    pub fn channel_has_receiver(&self, channel: Gc<Channel>) -> bool {
        self.first_waiter(&self[channel].receivers).is_some()
    }

    /// Ends every wait on it. Buffered values can still be received, unless they are `discard`ed.
    pub fn channel_close(&mut self, channel: Gc<Channel>, discard: bool) {
        let mut edit = self.edit(channel);
        edit.closed = true;
        if discard {
            edit.buffer.clear();
            edit.returned = None;
        }
        let waiters = [
            std::mem::take(&mut edit.receivers),
            std::mem::take(&mut edit.senders),
        ];
        drop(edit);
        for (waiter, _) in waiters.into_iter().flatten() {
            self.notify(waiter, channel.value());
        }
    }

    /// Closes it because another kind of channel takes its place, and gives what it held. Each waiting sender runs
    /// `resend`, on a list of the channel and its value.
    pub(crate) fn channel_evacuate(&mut self, channel: Gc<Channel>, resend: Then) -> Vec<Value> {
        if self[channel].handoffs > 0 {
            self.complete_handoffs(channel);
        }
        let senders = std::mem::take(&mut self.edit(channel).senders);
        for (sender, value) in senders {
            if self.is_valid(sender) {
                let pair = self.list(vec![channel.value(), value]);
                self.end_wait(sender.task, State::Notified(resend, pair.value()));
            }
        }
        let values = self[channel].values().collect();
        self.channel_close(channel, true);
        values
    }

    /// The receivers that have been handed a value keep it, even if they are cancelled before they run.
    fn complete_handoffs(&mut self, channel: Gc<Channel>) {
        for index in 0..self.scheduler().ready.len() {
            let task = self.scheduler().ready[index];
            if let State::Received(handoff) = self[task].state
                && handoff.channel == channel
            {
                let value = self.accept(handoff);
                self.edit(task).state = State::Woken(value);
            }
        }
    }

    /// The number of the task that has waited longest to send.
    pub(super) fn blocked_sender(&self, channel: Gc<Channel>) -> Option<u32> {
        self.first_waiter(&self[channel].senders)
    }

    fn first_waiter(&self, queue: &VecDeque<(Ticket, Value)>) -> Option<u32> {
        queue
            .iter()
            .find(|(ticket, _)| self.is_valid(*ticket))
            .map(|(ticket, _)| self[ticket.task].number)
    }

    /// Says what a send is about to do, unless that is to wait.
    #[cold]
    #[inline(never)]
    fn tell_of_send(&self, channel: Gc<Channel>) {
        let (
            Channel {
                receivers,
                buffer,
                capacity,
                ..
            },
            queue,
        ) = (&self[channel], channel.value().bits() as usize);
        match self.first_waiter(receivers) {
            Some(to) => probe::tell(|| Event::Handed { to }),
            None if buffer.len() < *capacity => {
                probe::tell(|| Event::Queued {
                    queue,
                    was_empty: buffer.is_empty(),
                    waiting: None,
                });
            }
            None => {}
        }
    }

    #[cold]
    #[inline(never)]
    fn tell_of_receive(&self, channel: Gc<Channel>) {
        let (queue, was_empty) = (
            channel.value().bits() as usize,
            self[channel].buffer.is_empty(),
        );
        let waiting = self.blocked_sender(channel);
        if waiting.is_some() {
            probe::tell(|| Event::Queued {
                queue,
                was_empty,
                waiting,
            });
        }
        if waiting.is_some() || !was_empty {
            probe::tell(|| Event::Taken { queue });
        }
    }

    #[inline(always)]
    fn wait_in(
        &mut self,
        channel: Gc<Channel>,
        side: impl Fn(&mut Channel) -> &mut VecDeque<(Ticket, Value)>,
        value: Value,
        on_closed: Then,
    ) -> Outcome {
        self.park(channel.value(), on_closed, |vm, ticket| {
            let mut edit = vm.edit(channel);
            let queue = side(&mut edit);
            if queue.len() < queue.capacity() {
                return queue.push_back((ticket, value));
            }
            let mut queue = std::mem::take(queue);
            drop(edit);
            vm.enqueue(&mut queue, ticket, value);
            *side(&mut vm.edit(channel)) = queue;
        })
    }
}
