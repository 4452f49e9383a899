//! Links: conversations between isolates. They carry messages, calls, replies, cancellations and references.
//!
//! Two kinds of thing can be shared instead of copied. Both are reference counted, can be put in any message, and can
//! be passed on to any isolate:
//!
//! - A [`Channel`] is a lane, which every holder in its process uses directly.
//! - A [`Reference`] stands for an object or a function that stays in its own isolate. A call goes to that isolate's
//!   mailbox, and runs there in a task of its own. The object is freed once the last reference has gone.
//!
//! A [`Link`] joins a parent isolate to a child. Within a process it is a pair of lanes. To another process it runs
//! over a [`Transport`], and a `Conversation` at each end stands in for the channels and references of the other.
//!
//! No guest code runs between taking a message and giving it to its receiver, so a cancellation cannot lose one.

mod channel;
mod claims;
mod connection;
mod escape;
mod exchange;
mod exports;
mod host;
mod inbox;
mod mailbox;
mod pair;
mod reference;
mod report;
mod serving;
mod sharing;
mod transport;

pub use channel::{Channel, ChannelEnd};
pub use claims::{ClaimedObject, ClaimsView};
pub(crate) use connection::{Conversation, Liveness, pass_up_stall};

#[cfg(any(test, fuzzing))]
pub(crate) use connection::fuzzing::{frame_of, message_in};
pub(crate) use exchange::Responder;
pub use exchange::{Reply, Status};
pub use exports::Access;
pub use host::HostingRules;
pub use pair::{Link, Side};
pub(crate) use reference::{Call, CallId, Chain, Owner, Route};
pub use reference::{Interface, MAX_CALL_DEPTH, Reference};
pub use report::{Failure, FailureKind, Report};
pub use sharing::{SharedChannel, Unfilled, shared_channel_of};
pub use transport::Transport;

use crate::heap::Value;
use crate::lane::Traveller;
use crate::task::Ending;
use crate::vm::{Outcome, Vm};

/// Everything that links ask of a language.
pub trait LinkPolicy: Sync {
    /// Starts a call that has come from another isolate. It runs as a native, at the bottom of the call's task.
    /// An empty selector calls the target itself.
    fn perform(&self, vm: &mut Vm, target: Value, selector: &str, arguments: Value) -> Outcome;

    /// The reply to a call whose task has ended. It runs outside any task, so it may not raise, call or wait.
    fn reply(&self, vm: &mut Vm, ending: Ending, caller: Destination) -> Reply;

    /// What one of the language's travellers is, for a message that is leaving the process.
    fn encode(&self, traveller: &dyn Traveller) -> Option<Portable>;

    /// The reverse of `encode`. `None` if the bytes are not valid.
    fn decode(&self, portable: Portable) -> Option<Box<dyn Traveller>>;
}

/// Where a message is going.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    ThisProcess,
    AnotherProcess,
}

/// A traveller, in terms that the runtime can carry to another process.
pub enum Portable {
    Channel(Channel),
    Reference(Reference),
    /// Whatever else the language sends.
    Bytes(Vec<u8>),
}
