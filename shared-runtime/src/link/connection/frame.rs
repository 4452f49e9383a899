//! What the two ends of a connection say to each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::liveness::Stall;
use crate::lane::Encoded;
use crate::link::exports::ExportId;
use crate::link::{Chain, Failure, Interface, Status};

/// Each end numbers its own requests.
pub type RequestId = u64;

pub type Payload<'a> = Encoded<'a, Item>;

/// Unless it says otherwise, an `ExportId` names something that the frame's reader has lent to its writer.
#[derive(Serialize, Deserialize)]
pub enum Frame<'a> {
    /// A message for the link's lane.
    Message(Payload<'a>),
    /// The writer's lane has closed.
    End,
    /// Each request gets exactly one `Reply`, even if it is withdrawn.
    Request {
        id: RequestId,
        target: ExportId,
        kind: RequestKind,
        payload: Payload<'a>,
    },
    Withdraw(RequestId),
    Reply {
        id: RequestId,
        status: Status,
        payload: Payload<'a>,
    },
    /// The writer has dropped its stand-in for `target`, after being sent it `count` times.
    Release {
        target: ExportId,
        count: u64,
    },
    CloseChannel(ExportId),
    /// A message that was received for a task that no longer wants it.
    PutBack {
        target: ExportId,
        /// As in `Message::rank`.
        rank: u32,
        payload: Payload<'a>,
    },
    /// The program is stopping, and its cleanups may still need the child.
    Stopping,
    /// The child can do nothing more unless its parent does.
    Stall(Stall),
    /// How the child's work ended.
    Report(Result<Payload<'a>, Failure>),
    /// What is left in one of the writer's own channels, as its process exits.
    Unread {
        channel: ExportId,
        messages: Vec<Payload<'a>>,
        is_abandoned: bool,
    },
    /// The child's last frame.
    Shutdown,
}

#[derive(Serialize, Deserialize)]
pub enum RequestKind {
    Call { selector: Box<str>, chain: Chain },
    Send,
    Receive,
    Measure,
}

/// A traveller in a frame.
#[derive(Serialize, Deserialize)]
pub enum Item {
    /// A channel that the writer lends.
    Channel {
        id: ExportId,
        capacity: usize,
        hash: u32,
    },
    /// A reference that the writer lends. An interface is spelled out only the first time.
    Reference {
        id: ExportId,
        weight: usize,
        fingerprint: u64,
        interface: Option<Arc<Interface>>,
    },
    /// A channel or a reference that is going back to its lender.
    Yours(ExportId),
    Bytes(Vec<u8>),
}
