//! The queue through which other threads reach the objects that an isolate has exported.

use std::sync::Arc;

use super::exchange::Request;
use super::exports::ExportId;
use super::inbox::Inbox;
use super::reference::CallId;
use super::{Call, Chain, Destination, Interface, Owner, Reference, Route};
use crate::wake::Latch;

#[derive(Default)]
pub struct Mailbox {
    /// Once it is closed, a call that is posted is dropped, which answers it with `Status::Lost`.
    pub events: Inbox<Event>,
    owner: Owner,
    /// Set when the isolate has finished hosting, so that its main task can go on.
    pub finished: Latch<()>,
}

pub enum Event {
    /// The call holds its target, which therefore outlives it.
    Call(Arc<LocalTarget>, Call),
    /// The last reference to this export has gone.
    Released(ExportId),
    /// The caller of a call that is running here no longer wants it.
    Withdrawn(CallId),
    /// A task of this isolate has stopped waiting for a call that it made.
    Abandoned(Chain, Request),
    /// The parent process has released the last of this one's channels.
    ChannelsReleased,
    /// No new calls are to be served.
    Stop,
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
        self.mailbox.events.post(Event::Call(self.clone(), call));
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
        self.mailbox.events.is_closed()
    }

    fn weight(&self) -> usize {
        self.weight
    }
}

impl Drop for LocalTarget {
    fn drop(&mut self) {
        if self.id != LocalTarget::ENTRY {
            self.mailbox.events.post(Event::Released(self.id));
        }
    }
}
