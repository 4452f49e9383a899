//! Channels between the tasks of one isolate. Values are passed, not copied.

use std::collections::VecDeque;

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
    /// Whatever the front end keeps, such as why it was closed.
    pub context: Value,
}

impl Trace for Channel {
    fn trace(&self, tracer: &mut Tracer) {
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
        self.buffer.len()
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
        while !self[channel].receivers.is_empty() {
            let receiver = self.edit(channel).receivers.pop_front();
            if receiver.is_some_and(|(receiver, _)| self.wake(receiver, value)) {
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

    /// Gives the next value. Once the channel is closed and drained, `on_closed` is given the channel.
    #[inline(always)]
    pub fn channel_receive(&mut self, channel: Gc<Channel>, on_closed: Then) -> Outcome {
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

    /// Ends every wait on it. Buffered values can still be received, unless they are `discard`ed.
    pub fn channel_close(&mut self, channel: Gc<Channel>, discard: bool) {
        let mut edit = self.edit(channel);
        edit.closed = true;
        if discard {
            edit.buffer.clear();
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
