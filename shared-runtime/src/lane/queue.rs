//! A queue of messages that any isolate may send to or receive from.
//!
//! Senders and receivers that run at once would fight over one lock. So a receiver that finds a backlog moves it
//! all to the *outbox*, which has a lock of its own. Whoever takes both locks takes the outbox's second.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::Message;
use crate::heap::prefetch::prefetch_to_write;
use crate::vm::probe::{self, Event};
use crate::wake::sync::{AtomicBool, OnceLock, Ordering, Spin};
use crate::wake::{Guarded, Locked, Monitor, Queue};

/// The shortest backlog that is worth moving.
const BACKLOG: usize = 8;
/// A receiver that has caught up with a busy sender stays away for this long, unless this many have come.
const HEAD_START: Duration = Duration::from_micros(3);
const AMPLE_BACKLOG: usize = 128;

#[repr(C)]
pub struct Lane {
    outbox: OnceLock<Box<Outbox>>,
    capacity: usize,
    /// Whether a receive would wait, readable without the lock.
    barren: AtomicBool,
    /// Whether the cycle collector knows of it.
    pub(super) tracked: AtomicBool,
    /// Keeps what is written for each message out of the cache line of what is only read.
    gap: [u8; 47],
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    messages: VecDeque<Message>,
    /// At least as many as the outbox holds, which are older.
    moved: usize,
    /// Whether a head start brought little, since the outbox was last out of use.
    sender_is_slow: bool,
    closed: bool,
    /// Whether it was closed by `abandon`.
    abandoned: bool,
}

/// It has cache lines to itself.
#[derive(Default)]
#[repr(align(128))]
struct Outbox(Spin<Moved>);

#[derive(Default)]
struct Moved {
    messages: VecDeque<Message>,
    /// Whether a sender may be waiting for the room that these take.
    wanted: bool,
    /// Whether the last message came from here.
    in_use: bool,
}

/// A lane that is locked, so that its messages can be looked at.
pub(super) struct Frozen<'a>(Locked<'a, State>);

impl Frozen<'_> {
    pub fn messages(&mut self) -> &mut VecDeque<Message> {
        &mut self.0.messages
    }
}

/// Either way, the message was not sent.
pub enum SendError {
    Full(Message),
    Closed,
}

/// The message of a send that is waiting, and may be given up.
struct Unsent(Option<Message>);

impl Drop for Unsent {
    fn drop(&mut self) {
        if let Some(message) = self.0.take() {
            message.turn_back();
        }
    }
}

impl Lane {
    /// Holds up to `capacity` messages, which is at least one, or else any number.
    pub fn new(capacity: Option<usize>) -> Arc<Lane> {
        Lane::with_capacity(capacity.map_or(usize::MAX, |n| n.max(1)))
    }

    /// With a capacity of zero, a send waits until a receiver is waiting. If that receiver then gives up, the
    /// message stays for the next one.
    pub fn with_capacity(capacity: usize) -> Arc<Lane> {
        Arc::new(Lane {
            capacity,
            state: Monitor::default(),
            barren: AtomicBool::new(true),
            tracked: AtomicBool::new(false),
            outbox: OnceLock::new(),
            gap: [0; _],
        })
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline(always)]
    pub fn try_send(&self, message: Message) -> Result<(), SendError> {
        self.put(&mut self.state.lock(), message)
    }

    /// Waits for room. False if the lane is closed first.
    pub async fn send(&self, message: Message) -> bool {
        let mut unsent = Unsent(Some(message));
        let sent = self.state.until(Queue::Writers, |state| {
            match self.put(state, unsent.0.take()?) {
                Err(SendError::Full(message)) => unsent.0.replace(message).and(None),
                result => Some(result.is_ok()),
            }
        });
        sent.await
    }

    #[inline(always)]
    fn put(&self, state: &mut Guarded<State>, message: Message) -> Result<(), SendError> {
        if state.closed {
            message.turn_back();
            return Err(SendError::Closed);
        }
        if state.messages.len() + state.moved >= self.capacity && self.is_full(state) {
            return Err(SendError::Full(message));
        }
        state.messages.push_back(message);
        // The receiver's core last had these places, and the next lock would wait for this one to come.
        if state.moved > 0
            && let Some(last) = state.messages.back()
        {
            prefetch_to_write(std::ptr::from_ref(last).wrapping_add(BACKLOG));
        }
        probe::tell(|| Event::Queued {
            queue: self.address(),
            was_empty: self.barren.load(Ordering::Relaxed),
            waiting: None,
        });
        if self.barren.load(Ordering::Relaxed) {
            self.barren.store(false, Ordering::Relaxed);
        }
        state.wake_one(Queue::Readers);
        Ok(())
    }

    /// Adds a message ahead of those that have never been taken, even if the lane is full or closed. It is for a
    /// message that was sent already, and that its receiver could not take after all.
    pub fn put_back(&self, message: Message) {
        let Frozen(mut state) = self.freeze();
        let is_older = |other: &&Message| (1..message.rank).contains(&other.rank);
        let place = state.messages.iter().take_while(is_older).count();
        state.messages.insert(place, message);
        self.barren.store(false, Ordering::Relaxed);
        state.wake_one(Queue::Readers);
    }

    fn is_full(&self, state: &mut Guarded<State>) -> bool {
        if self.capacity == 0 {
            return !state.has_waiters(Queue::Readers);
        }
        let Some(mut moved) = self.outbox.get().map(|outbox| outbox.0.lock()) else {
            return true;
        };
        state.moved = moved.messages.len();
        let is_full = state.messages.len() + state.moved >= self.capacity;
        moved.wanted |= is_full;
        is_full
    }

    /// `None` if a receive would wait, and `Some(None)` once the lane is closed and drained.
    pub fn try_receive(&self) -> Option<Option<Message>> {
        let mut message = None;
        self.try_receive_into(&mut message).then_some(message)
    }

    /// False if it would wait. A message is large, so these methods move it just once, into the caller's place.
    #[inline(always)]
    pub(super) fn try_receive_into(&self, place: &mut Option<Message>) -> bool {
        if let Some(outbox) = self.outbox.get() {
            let mut moved = outbox.0.lock();
            *place = moved.messages.pop_front();
            if place.is_some() {
                probe::tell(|| Event::Taken {
                    queue: self.address(),
                });
                if moved.wanted {
                    drop(moved);
                    self.offer_room(outbox);
                }
                return true;
            }
            if std::mem::take(&mut moved.in_use) {
                drop(moved);
                self.give_head_start();
            }
        }
        !self.barren.load(Ordering::Relaxed) && self.take(&mut self.state.lock(), place)
    }

    /// Taking messages as fast as another core sends them would slow both, as each one would move the lock.
    #[inline(never)]
    fn give_head_start(&self) {
        let state = self.state.lock();
        let before = state.messages.len();
        if state.sender_is_slow || !(1..AMPLE_BACKLOG.min(self.capacity / 4)).contains(&before) {
            return;
        }
        drop(state);
        let start = Instant::now();
        while start.elapsed() < HEAD_START {
            std::hint::spin_loop();
        }
        let mut state = self.state.lock();
        state.sender_is_slow = state.messages.len() < before + BACKLOG;
    }

    #[inline(never)]
    fn offer_room(&self, outbox: &Outbox) {
        let mut state = self.state.lock();
        state.wake_one(Queue::Writers);
        outbox.0.lock().wanted = state.has_waiters(Queue::Writers);
    }

    /// `None` once the lane is closed and drained.
    pub async fn receive(&self) -> Option<Message> {
        let mut message = None;
        self.state
            .until(Queue::Readers, |state| {
                self.take(state, &mut message).then_some(())
            })
            .await;
        message
    }

    #[inline(always)]
    pub(crate) fn poll_receive(
        &self,
        ticket: &mut Option<u64>,
        waker: &Waker,
        place: &mut Option<Message>,
    ) -> Poll<()> {
        self.state.poll(Queue::Readers, ticket, waker, |state| {
            self.take(state, place).then_some(())
        })
    }

    pub(crate) fn abandon_receive(&self, ticket: Option<u64>) {
        self.state.abandon(Queue::Readers, ticket);
    }

    #[inline(always)]
    fn take(&self, state: &mut Guarded<State>, place: &mut Option<Message>) -> bool {
        if state.moved > 0 || state.messages.len() >= BACKLOG {
            self.take_from_backlog(state, place);
        } else if !state.messages.is_empty() {
            *place = state.messages.pop_front();
        }
        self.barren.store(
            state.messages.is_empty() && state.moved == 0 && !state.closed,
            Ordering::Relaxed,
        );
        if place.is_some() {
            probe::tell(|| Event::Taken {
                queue: self.address(),
            });
            state.wake_one(Queue::Writers);
        } else if self.capacity == 0 {
            // The caller is about to wait, which is what a sender needs.
            state.wake_one(Queue::Writers);
        }
        place.is_some() || state.closed
    }

    #[inline(never)]
    fn take_from_backlog(&self, state: &mut Guarded<State>, place: &mut Option<Message>) {
        let mut moved = self.outbox.get_or_init(Box::default).0.lock();
        if moved.messages.is_empty() {
            std::mem::swap(&mut moved.messages, &mut state.messages);
        }
        state.sender_is_slow &= state.moved > 0;
        *place = moved.messages.pop_front();
        (state.moved, moved.wanted) = (moved.messages.len(), state.has_waiters(Queue::Writers));
        moved.in_use = place.is_some();
    }

    /// Ends every wait on it. What it holds can still be received.
    pub fn close(&self) {
        self.close_as(false);
    }

    /// Closes it because its owner has ended, unless it is closed already.
    pub fn abandon(&self) {
        self.close_as(true);
    }

    fn close_as(&self, abandoned: bool) {
        let mut state = self.state.lock();
        if !state.closed {
            state.closed = true;
            state.abandoned = abandoned;
        }
        self.barren.store(false, Ordering::Relaxed);
        state.wake_everyone();
    }

    pub fn is_abandoned(&self) -> bool {
        self.state.lock().abandoned
    }

    /// Stops every send and receive until the result is dropped.
    pub(super) fn freeze(&self) -> Frozen<'_> {
        let mut state = self.state.lock();
        if let Some(outbox) = self.outbox.get() {
            // A receiver can take from the outbox without the lock that we hold, so empty that first.
            let mut messages = std::mem::take(&mut outbox.0.lock().messages);
            messages.append(&mut state.messages);
            state.messages = messages;
            state.moved = 0;
        }
        Frozen(state)
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    pub fn queued(&self) -> usize {
        let state = self.state.lock();
        state.messages.len()
            + self
                .outbox
                .get()
                .map_or(0, |outbox| outbox.0.lock().messages.len())
    }
}

/// Receives from the first of these lanes that is ready, and from no other. Gives its index too.
pub async fn select(lanes: Vec<Arc<Lane>>) -> (usize, Option<Message>) {
    first_ready(lanes.iter().map(|lane| lane.receive())).await
}

/// The index and output of the first of these futures to finish. The others are dropped.
pub async fn first_ready<F: Future>(futures: impl Iterator<Item = F>) -> (usize, F::Output) {
    let mut futures: Vec<_> = futures.map(Box::pin).collect();
    poll_fn(|context| {
        let mut polls = futures
            .iter_mut()
            .enumerate()
            .map(|(index, f)| f.as_mut().poll(context).map(|output| (index, output)));
        polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
    })
    .await
}
