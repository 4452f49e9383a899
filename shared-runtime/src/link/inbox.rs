//! A queue that any thread may post to, and that one future reads in batches.

use std::task::{Poll, Waker};

use crate::wake::{Monitor, Queue};

pub struct Inbox<T>(Monitor<State<T>>);

struct State<T> {
    items: Vec<T>,
    closed: bool,
}

impl<T> Default for Inbox<T> {
    fn default() -> Inbox<T> {
        Inbox(Monitor::new(State {
            items: Vec::new(),
            closed: false,
        }))
    }
}

/// No item is dropped under the lock, since dropping one may post another.
impl<T> Inbox<T> {
    /// Once the inbox is closed, this drops the item.
    pub fn post(&self, item: T) {
        let mut state = self.0.lock();
        if state.closed {
            drop(state);
            return;
        }
        state.items.push(item);
        state.wake_one(Queue::Readers);
    }

    /// Moves every item into `items`, which must be empty, and has `waker` woken by the next.
    pub fn take(&self, items: &mut Vec<T>, ticket: &mut Option<u64>, waker: &Waker) {
        let _: Poll<()> = self.0.poll(Queue::Readers, ticket, waker, |state| {
            std::mem::swap(&mut state.items, items);
            None
        });
    }

    /// Drops the items that have not been taken.
    pub fn close(&self) {
        let mut state = self.0.lock();
        state.closed = true;
        let unread = std::mem::take(&mut state.items);
        // This also lets go of the reader's waker.
        state.wake_all(Queue::Readers);
        drop(state);
        drop(unread);
    }

    pub fn is_closed(&self) -> bool {
        self.0.lock().closed
    }
}
