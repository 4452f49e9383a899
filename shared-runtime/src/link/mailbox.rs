//! The queue through which other threads reach the objects that an isolate has exported.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::exchange::Request;
use super::exports::ExportId;
use super::reference::CallId;
use super::{Call, Destination, Interface, Owner, Reference, Route};
use crate::wake::{Latch, Monitor, Queue};

#[derive(Default)]
pub struct Mailbox {
    state: Monitor<State>,
    owner: Owner,
    /// Set when the isolate has finished hosting, so that its main task can go on.
    pub finished: Latch<()>,
}

#[derive(Default)]
struct State {
    events: Vec<Event>,
    closed: bool,
}

pub enum Event {
    /// The call holds its target, which therefore outlives it.
    Call(Arc<LocalTarget>, Call),
    /// The last reference to this export has gone.
    Released(ExportId),
    /// The caller of a call that is running here no longer wants it.
    Withdrawn(CallId),
    /// A task of this isolate has stopped waiting for a call that it made.
    Abandoned(CallId, Request),
    /// No new calls are to be served.
    Stop,
}

impl Mailbox {
    /// Once the mailbox is closed this drops the event, which answers a call with `Status::Lost`.
    pub fn post(&self, event: Event) {
        let mut state = self.state.lock();
        if state.closed {
            // Dropping an event may post another.
            drop(state);
            return;
        }
        state.events.push(event);
        state.wake_one(Queue::Readers);
    }

    /// Moves every event into `events`, which must be empty, and has `waker` woken by the next.
    pub fn take(&self, events: &mut Vec<Event>, ticket: &mut Option<u64>, waker: &Waker) {
        let _: Poll<()> = self.state.poll(Queue::Readers, ticket, waker, |state| {
            std::mem::swap(&mut state.events, events);
            None
        });
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        let unread = std::mem::take(&mut state.events);
        // This also lets go of the listener's waker.
        state.wake_all(Queue::Readers);
        drop(state);
        drop(unread);
    }
}

/// The target of a reference into an isolate of this process.
pub struct LocalTarget {
    pub mailbox: Arc<Mailbox>,
    pub id: ExportId,
    pub interface: Arc<Interface>,
    pub weight: usize,
}

impl LocalTarget {
    /// The export that every child isolate has from its start.
    pub const ENTRY: ExportId = 0;

    pub fn entry(mailbox: Arc<Mailbox>) -> Reference {
        Reference(Arc::new(LocalTarget {
            mailbox,
            id: LocalTarget::ENTRY,
            interface: Arc::default(),
            weight: 0,
        }))
    }
}

impl Route for LocalTarget {
    fn submit(self: Arc<Self>, call: Call) {
        self.mailbox.post(Event::Call(self.clone(), call));
    }

    fn interface(&self) -> &Arc<Interface> {
        &self.interface
    }

    fn owner(&self) -> &Owner {
        &self.mailbox.owner
    }

    fn destination(&self) -> Destination {
        Destination::ThisProcess
    }

    fn is_lost(&self) -> bool {
        self.mailbox.state.lock().closed
    }

    fn weight(&self) -> usize {
        self.weight
    }
}

impl Drop for LocalTarget {
    fn drop(&mut self) {
        if self.id != LocalTarget::ENTRY {
            self.mailbox.post(Event::Released(self.id));
        }
    }
}
