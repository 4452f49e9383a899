//! A link to another process.
//!
//! Each end has one [`Conversation`], a future that owns the transport and the tables of what has been lent and
//! borrowed. Other threads reach it only by posting commands to its [`Connection`], so the tables need no lock.

mod conversation;
mod frame;
mod framed;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod imports;
mod liveness;
mod requests;
mod tables;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use conversation::Conversation;

use frame::{RequestId, RequestKind};
pub(super) use imports::RemoteChannel;
use imports::{Import, RemoteTarget};
pub use liveness::{Liveness, pass_up_stall};

use super::exports::ExportId;
use super::inbox::Inbox;
use super::mailbox::LocalTarget;
use super::{Owner, Reference, Responder};
use crate::lane::Message;

#[derive(Default)]
pub struct Connection {
    /// Once it is closed, a request that is posted is dropped, which answers it with `Status::Lost`.
    commands: Inbox<Command>,
    /// Whether the other end holds any channel that this end has lent.
    lends_channels: AtomicBool,
    owner: Owner,
}

/// Each names one of the other end's exports, or a request that was made of it.
enum Command {
    Request(OutgoingRequest),
    Withdraw(RequestId),
    CloseChannel(ExportId),
    PutBack(ExportId, Message),
    /// The stand-in for this export has been dropped.
    Release(ExportId),
}

struct OutgoingRequest {
    target: ExportId,
    kind: RequestKind,
    message: Message,
    responder: Responder,
    /// For a receive, the channel. It stays borrowed until the reply, in case the message has to go back.
    source: Option<Arc<RemoteChannel>>,
}

impl Connection {
    pub fn lends_channels(&self) -> bool {
        self.lends_channels.load(Ordering::SeqCst)
    }

    pub fn entry(self: &Arc<Connection>) -> Reference {
        Reference(Arc::new(RemoteTarget {
            import: Import::new(self.clone(), LocalTarget::ENTRY),
            interface: Arc::default(),
            weight: 0,
        }))
    }
}
