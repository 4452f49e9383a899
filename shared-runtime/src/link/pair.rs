//! The link between a parent isolate and its child.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::connection::Connection;
use super::mailbox::{LocalTarget, Mailbox};
use super::{Destination, Reference};
use crate::lane::Lane;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Child,
    Parent,
}

impl Side {
    #[inline]
    pub fn other(self) -> Side {
        match self {
            Side::Child => Side::Parent,
            Side::Parent => Side::Child,
        }
    }
}

/// A lane in each direction, and a way for the parent to call the child. Within a process both sides share one `Link`.
/// Otherwise each has its own, and a `Conversation` moves the messages between them.
///
/// Many children never send or receive, so each part is made when it is first needed.
pub struct Link {
    /// What the child runs, for reports.
    pub title: Cow<'static, str>,
    label: OnceLock<Mutex<Arc<str>>>,
    /// Indexed by the side that receives.
    lanes: OnceLock<[Arc<Lane>; 2]>,
    lanes_closed: AtomicBool,
    mailbox: OnceLock<Arc<Mailbox>>,
    mailbox_closed: AtomicBool,
    pub(super) connection: Option<Arc<Connection>>,
}

impl Link {
    #[inline]
    pub fn new(title: Cow<'static, str>, destination: Destination) -> Arc<Link> {
        Arc::new(Link {
            title,
            label: OnceLock::new(),
            lanes: OnceLock::new(),
            lanes_closed: AtomicBool::new(false),
            mailbox: OnceLock::new(),
            mailbox_closed: AtomicBool::new(false),
            connection: (destination == Destination::AnotherProcess).then(Arc::default),
        })
    }

    /// Where the other side is.
    #[inline]
    pub fn destination(&self) -> Destination {
        match self.connection {
            Some(_) => Destination::AnotherProcess,
            None => Destination::ThisProcess,
        }
    }

    /// The lane that this side receives from.
    #[inline]
    pub fn lane_to(&self, side: Side) -> &Arc<Lane> {
        let lanes = self.lanes.get().unwrap_or_else(|| self.make_lanes());
        &lanes[side as usize]
    }

    #[cold]
    fn make_lanes(&self) -> &[Arc<Lane>; 2] {
        let lanes = self
            .lanes
            .get_or_init(|| [Lane::new(None), Lane::new(None)]);
        if is_set(&self.lanes_closed) {
            self.close_lanes();
        }
        lanes
    }

    /// Refuses further messages in both directions. Those that were sent can still be received.
    #[inline]
    pub fn close_lanes(&self) {
        self.lanes_closed.swap(true, Ordering::AcqRel);
        for lane in self.lanes.get().into_iter().flatten() {
            lane.close();
        }
    }

    /// How many messages wait for this side.
    pub fn queued_for(&self, side: Side) -> usize {
        self.lanes
            .get()
            .map_or(0, |lanes| lanes[side as usize].queued())
    }

    /// For the parent: a reference to the value that the child gave to `Vm::join_link`.
    pub fn entry(&self) -> Reference {
        match &self.connection {
            Some(connection) => connection.entry(),
            None => LocalTarget::entry(self.child_mailbox().clone()),
        }
    }

    pub(super) fn child_mailbox(&self) -> &Arc<Mailbox> {
        let mailbox = self.mailbox.get_or_init(Arc::default);
        if is_set(&self.mailbox_closed) {
            mailbox.events.close();
        }
        mailbox
    }

    #[inline]
    pub(super) fn close_mailbox(&self) {
        self.mailbox_closed.swap(true, Ordering::AcqRel);
        if let Some(mailbox) = self.mailbox.get() {
            mailbox.events.close();
        }
    }

    /// The name that the program has given the child.
    #[inline]
    pub fn label(&self) -> Option<Arc<str>> {
        self.label.get().map(|label| label.lock().clone())
    }

    pub fn set_label(&self, label: &str) {
        *self.label.get_or_init(Mutex::default).lock() = label.into();
    }
}

/// Reads a `closed` flag just after making the part that it guards. This writes too, so either it comes after the
/// closing and sees the flag, or the closing comes after it and sees the part.
fn is_set(flag: &AtomicBool) -> bool {
    flag.fetch_or(false, Ordering::AcqRel)
}
