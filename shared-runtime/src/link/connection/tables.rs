//! What one end of a connection has lent and borrowed, and how messages name those things.
//!
//! A lender counts how often it has sent each export, and the borrower counts how often it has received it. A release
//! gives that count back. So a release that crosses with a new mention of the export leaves it alive.

use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};

use super::Connection;
use super::frame::{Item, Payload};
use super::imports::{Import, RemoteChannel, RemoteTarget};
use crate::lane::{Encoded, Message, Traveller};
use crate::link::channel::Place;
use crate::link::exports::ExportId;
use crate::link::mailbox::LocalTarget;
use crate::link::{Channel, Interface, LinkPolicy, Portable, Reference};

pub struct Tables {
    connection: Arc<Connection>,
    policy: &'static dyn LinkPolicy,
    lent: HashMap<ExportId, Loan>,
    /// From the address of each thing that is lent, to its id.
    lent_ids: HashMap<usize, ExportId>,
    last_id: ExportId,
    /// How many of the loans are of channels.
    channels_lent: usize,
    borrowed: HashMap<ExportId, Borrowed>,
    /// The fingerprints of the interfaces that the other end knows.
    sent_interfaces: HashSet<u64>,
    received_interfaces: HashMap<u64, Arc<Interface>>,
}

#[derive(Clone)]
enum Shared {
    Channel(Channel),
    Reference(Reference),
}

impl Shared {
    fn address(&self) -> usize {
        match self {
            Shared::Channel(channel) => channel.address(),
            Shared::Reference(reference) => reference.address(),
        }
    }
}

struct Loan {
    shared: Shared,
    times_sent: u64,
}

/// One of the two stand-ins is in use, depending on what was lent.
#[derive(Default)]
struct Borrowed {
    channel: Weak<RemoteChannel>,
    target: Weak<RemoteTarget>,
    times_received: u64,
}

pub fn invalid(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

impl Tables {
    pub fn new(connection: Arc<Connection>, policy: &'static dyn LinkPolicy) -> Tables {
        Tables {
            connection,
            policy,
            lent: HashMap::default(),
            lent_ids: HashMap::default(),
            last_id: LocalTarget::ENTRY,
            channels_lent: 0,
            borrowed: HashMap::default(),
            sent_interfaces: HashSet::default(),
            received_interfaces: HashMap::default(),
        }
    }

    /// Lends the reference that the other end calls as the link's entry. It is never released.
    pub fn lend_entry(&mut self, entry: Reference) {
        let loan = Loan {
            shared: Shared::Reference(entry),
            times_sent: 1,
        };
        self.lent.insert(LocalTarget::ENTRY, loan);
    }

    pub fn encode<'a>(&mut self, message: &'a Message) -> io::Result<Payload<'a>> {
        Encoded::new(message, |traveller| self.encode_traveller(traveller))
            .ok_or_else(|| invalid("a message holds something that cannot leave its process"))
    }

    pub fn decode(&mut self, payload: Payload) -> io::Result<Message> {
        payload
            .decode(|item| self.decode_item(item))
            .ok_or_else(|| invalid("a message from another process is malformed"))
    }

    pub fn lent_channel(&self, id: ExportId) -> io::Result<&Channel> {
        match self.lent.get(&id).map(|loan| &loan.shared) {
            Some(Shared::Channel(channel)) => Ok(channel),
            _ => Err(invalid(
                "another process named a channel that it was not lent",
            )),
        }
    }

    pub fn lent_reference(&self, id: ExportId) -> io::Result<&Reference> {
        match self.lent.get(&id).map(|loan| &loan.shared) {
            Some(Shared::Reference(reference)) => Ok(reference),
            _ => Err(invalid(
                "another process named an object that it was not lent",
            )),
        }
    }

    /// The id of the newest loan. Ids count up.
    pub fn last_id(&self) -> ExportId {
        self.last_id
    }

    /// The channels that are lent, from the id after this one on, in order.
    pub fn channels_lent_after(&self, after: ExportId) -> Vec<(ExportId, Channel)> {
        let channel_at = |id: ExportId| Some((id, self.lent_channel(id).ok()?.clone()));
        if after > LocalTarget::ENTRY {
            return (after + 1..=self.last_id).filter_map(channel_at).collect();
        }
        let mut channels: Vec<_> = self.lent.keys().copied().filter_map(channel_at).collect();
        channels.sort_unstable_by_key(|&(id, _)| id);
        channels
    }

    pub fn borrowed_channel(&self, id: ExportId) -> Option<Arc<RemoteChannel>> {
        self.borrowed.get(&id)?.channel.upgrade()
    }

    /// For a stand-in that has been dropped. Gives the count to release, unless there is a new stand-in by now.
    pub fn give_up(&mut self, id: ExportId) -> Option<u64> {
        let borrowed = self.borrowed.get(&id)?;
        if borrowed.channel.strong_count() > 0 || borrowed.target.strong_count() > 0 {
            return None;
        }
        self.borrowed
            .remove(&id)
            .map(|borrowed| borrowed.times_received)
    }

    /// The other end has given up an export that it was sent `count` times.
    pub fn release(&mut self, id: ExportId, count: u64) {
        let Some(loan) = self.lent.get_mut(&id) else {
            return;
        };
        loan.times_sent = loan.times_sent.saturating_sub(count);
        if loan.times_sent == 0 {
            self.lent_ids.remove(&loan.shared.address());
            if let Some(Loan {
                shared: Shared::Channel(_),
                ..
            }) = self.lent.remove(&id)
            {
                self.set_channels_lent(self.channels_lent - 1);
            }
        }
    }

    fn set_channels_lent(&mut self, count: usize) {
        self.channels_lent = count;
        self.connection
            .lends_channels
            .store(count > 0, Ordering::SeqCst);
    }

    fn lend(&mut self, shared: Shared) -> ExportId {
        if let Some(&id) = self.lent_ids.get(&shared.address())
            && let Some(loan) = self.lent.get_mut(&id)
        {
            loan.times_sent += 1;
            return id;
        }
        if matches!(shared, Shared::Channel(_)) {
            self.set_channels_lent(self.channels_lent + 1);
        }
        self.last_id += 1;
        self.lent_ids.insert(shared.address(), self.last_id);
        let loan = Loan {
            shared,
            times_sent: 1,
        };
        self.lent.insert(self.last_id, loan);
        self.last_id
    }

    fn encode_traveller(&mut self, traveller: &dyn Traveller) -> Option<Item> {
        Some(match self.policy.encode(traveller)? {
            Portable::Channel(channel) => self.encode_channel(channel),
            Portable::Reference(reference) => self.encode_reference(reference),
            Portable::Bytes(bytes) => Item::Bytes(bytes),
        })
    }

    fn encode_channel(&mut self, channel: Channel) -> Item {
        if let Place::Remote(remote) = &channel.place
            && let Some(id) = remote.import.id_on(&self.connection)
        {
            return Item::Yours(id);
        }
        Item::Channel {
            capacity: channel.capacity(),
            hash: channel.hash,
            id: self.lend(Shared::Channel(channel)),
        }
    }

    fn encode_reference(&mut self, reference: Reference) -> Item {
        if let Some(remote) = reference.resolved().route::<RemoteTarget>()
            && let Some(id) = remote.import.id_on(&self.connection)
        {
            return Item::Yours(id);
        }
        let interface = reference.interface();
        let is_new = self.sent_interfaces.insert(interface.fingerprint);
        Item::Reference {
            weight: reference.weight(),
            fingerprint: interface.fingerprint,
            interface: is_new.then(|| interface.clone()),
            id: self.lend(Shared::Reference(reference)),
        }
    }

    fn decode_item(&mut self, item: Item) -> Option<Box<dyn Traveller>> {
        let portable = match item {
            Item::Channel { id, capacity, hash } => {
                let place = Place::Remote(self.borrow_channel(id, capacity));
                Portable::Channel(Channel { place, hash })
            }
            Item::Reference {
                id,
                weight,
                fingerprint,
                interface,
            } => {
                if let Some(interface) = interface {
                    self.received_interfaces.insert(fingerprint, interface);
                }
                let interface = self.received_interfaces.get(&fingerprint)?.clone();
                Portable::Reference(Reference(self.borrow_target(id, interface, weight)))
            }
            Item::Yours(id) => match self.lent.get(&id)?.shared.clone() {
                Shared::Channel(channel) => Portable::Channel(channel),
                Shared::Reference(reference) => Portable::Reference(reference),
            },
            Item::Bytes(bytes) => Portable::Bytes(bytes),
        };
        self.policy.decode(portable)
    }

    fn borrow_channel(&mut self, id: ExportId, capacity: usize) -> Arc<RemoteChannel> {
        let borrowed = self.borrowed.entry(id).or_default();
        borrowed.times_received += 1;
        borrowed.channel.upgrade().unwrap_or_else(|| {
            let import = Import::new(self.connection.clone(), id);
            let channel = Arc::new(RemoteChannel::new(import, capacity));
            borrowed.channel = Arc::downgrade(&channel);
            channel
        })
    }

    fn borrow_target(
        &mut self,
        id: ExportId,
        interface: Arc<Interface>,
        weight: usize,
    ) -> Arc<RemoteTarget> {
        let borrowed = self.borrowed.entry(id).or_default();
        borrowed.times_received += 1;
        borrowed.target.upgrade().unwrap_or_else(|| {
            let target = Arc::new(RemoteTarget {
                import: Import::new(self.connection.clone(), id),
                interface,
                weight,
            });
            borrowed.target = Arc::downgrade(&target);
            target
        })
    }
}
