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

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

pub use conversation::Conversation;

use frame::{Operation, RequestId};
pub(super) use imports::RemoteChannel;
use imports::{Import, RemoteTarget};
pub use liveness::{Liveness, pass_up_stall};

use super::exports::ExportId;
use super::mailbox::LocalTarget;
use super::{Owner, Reference, Responder};
use crate::lane::Message;
use crate::wake::{Monitor, Queue};

#[derive(Default)]
pub struct Connection {
    state: Monitor<State>,
    owner: Owner,
}

#[derive(Default)]
struct State {
    commands: VecDeque<Command>,
    closed: bool,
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
    operation: Operation,
    message: Message,
    responder: Responder,
    /// For a receive, the channel. It stays borrowed until the reply, in case the message has to go back.
    source: Option<Arc<RemoteChannel>>,
}

impl Connection {
    pub fn entry(self: &Arc<Connection>) -> Reference {
        Reference(Arc::new(RemoteTarget {
            import: Import::new(self.clone(), LocalTarget::ENTRY),
            interface: Arc::default(),
            weight: 0,
        }))
    }

    /// Once the connection is closed this drops the command, which answers a request with `Status::Lost`.
    fn post(&self, command: Command) {
        let mut state = self.state.lock();
        if state.closed {
            // Dropping a command may post another.
            drop(state);
            return;
        }
        state.commands.push_back(command);
        state.wake_one(Queue::Readers);
    }

    /// Takes every command, and has `waker` woken by the next.
    fn take_commands(&self, ticket: &mut Option<u64>, waker: &Waker) -> VecDeque<Command> {
        let mut commands = VecDeque::new();
        let _: Poll<()> = self.state.poll(Queue::Readers, ticket, waker, |state| {
            commands = std::mem::take(&mut state.commands);
            None
        });
        commands
    }

    fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        let unsent = std::mem::take(&mut state.commands);
        // This also lets go of the conversation's waker.
        state.wake_all(Queue::Readers);
        drop(state);
        drop(unsent);
    }

    fn is_closed(&self) -> bool {
        self.state.lock().closed
    }
}
