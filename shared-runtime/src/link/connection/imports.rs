//! Stand-ins for the references and channels that the other end has lent.

use std::sync::Arc;

use futures_lite::FutureExt;

use super::frame::RequestKind;
use super::{Command, Connection, OutgoingRequest};
use crate::lane::{Lane, Message};
use crate::link::channel::end_of;
use crate::link::exchange::{Request, exchange};
use crate::link::exports::ExportId;
use crate::link::{Call, Destination, Interface, Owner, Reply, Route, Status};

/// Dropping it releases the export.
pub struct Import {
    connection: Arc<Connection>,
    id: ExportId,
}

impl Import {
    pub fn new(connection: Arc<Connection>, id: ExportId) -> Import {
        Import { connection, id }
    }

    /// The export's id, if it was lent over this connection.
    pub fn id_on(&self, connection: &Arc<Connection>) -> Option<ExportId> {
        Arc::ptr_eq(&self.connection, connection).then_some(self.id)
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        self.connection.commands.post(Command::Release(self.id));
    }
}

pub struct RemoteTarget {
    pub import: Import,
    pub interface: Arc<Interface>,
    pub weight: usize,
}

impl Route for RemoteTarget {
    fn submit(self: Arc<Self>, call: Call) {
        let request = OutgoingRequest {
            target: self.import.id,
            kind: RequestKind::Call {
                selector: call.selector,
                chain: call.chain,
            },
            message: call.arguments,
            responder: call.responder,
            source: None,
        };
        self.import
            .connection
            .commands
            .post(Command::Request(request));
    }

    fn interface(&self) -> &Arc<Interface> {
        &self.interface
    }

    fn owner(&self) -> &Owner {
        &self.import.connection.owner
    }

    fn destination(&self) -> Destination {
        Destination::AnotherProcess
    }

    fn is_lost(&self) -> bool {
        self.import.connection.commands.is_closed()
    }

    fn weight(&self) -> usize {
        self.weight
    }
}

pub struct RemoteChannel {
    pub(super) import: Import,
    pub capacity: usize,
    /// What the channel held when its process exited. This lane is closed from then on.
    unread: Arc<Lane>,
}

impl RemoteChannel {
    pub(super) fn new(import: Import, capacity: usize) -> RemoteChannel {
        RemoteChannel {
            import,
            capacity,
            unread: Lane::new(None),
        }
    }

    /// Takes over what the channel held as its process exited.
    pub(super) fn inherit(&self, messages: Vec<Message>, is_abandoned: bool) {
        for message in messages {
            _ = self.unread.try_send(message);
        }
        if is_abandoned {
            self.unread.abandon();
        } else {
            self.unread.close();
        }
    }

    pub fn close(&self) {
        self.import
            .connection
            .commands
            .post(Command::CloseChannel(self.import.id));
    }

    pub fn put_back(&self, message: Message) {
        if self.unread.is_closed() {
            self.unread.put_back(message);
        } else {
            self.import
                .connection
                .commands
                .post(Command::PutBack(self.import.id, message));
        }
    }

    /// How many messages it holds, and whether it is closed.
    pub async fn measure(self: &Arc<Self>) -> (usize, bool) {
        let request = self.request(RequestKind::Measure, Message::NIL);
        match request.reply().await.status {
            Status::Measured { queued, closed } => (queued, closed),
            _ => (self.unread.queued(), true),
        }
    }

    pub async fn send(self: Arc<Self>, message: Message, withdrawn: impl Future) -> Reply {
        let request = self.request(RequestKind::Send, message);
        let reply = final_reply(&request, withdrawn).await;
        if reply.status == Status::Lost && self.unread.is_closed() {
            return end_of(&self.unread).into();
        }
        reply
    }

    pub async fn receive(self: Arc<Self>, withdrawn: impl Future) -> Reply {
        let receiving = Receiving {
            request: self.request(RequestKind::Receive, Message::NIL),
            channel: &self,
        };
        let reply = final_reply(&receiving.request, withdrawn).await;
        if reply.status != Status::Lost {
            return reply;
        }
        match self.unread.try_receive() {
            Some(Some(message)) => Reply::done(message),
            Some(None) => end_of(&self.unread).into(),
            None => reply,
        }
    }

    fn request(self: &Arc<Self>, kind: RequestKind, message: Message) -> Request {
        let (request, responder) = exchange();
        let outgoing = OutgoingRequest {
            target: self.import.id,
            source: matches!(kind, RequestKind::Receive).then(|| self.clone()),
            kind,
            message,
            responder,
        };
        self.import
            .connection
            .commands
            .post(Command::Request(outgoing));
        request
    }
}

/// Waits for the reply. If `withdrawn` comes first, withdraws the request and goes on waiting, as only the reply can
/// say whether the work was done.
pub(super) async fn final_reply(request: &Request, withdrawn: impl Future) -> Reply {
    let withdraw = async {
        withdrawn.await;
        request.withdraw();
        std::future::pending().await
    };
    request.reply().or(withdraw).await
}

/// A receive that is under way. If it is dropped just after its message has come, the message goes back.
struct Receiving<'a> {
    request: Request,
    channel: &'a RemoteChannel,
}

impl Drop for Receiving<'_> {
    fn drop(&mut self) {
        if let Some(reply) = self.request.close()
            && reply.status == Status::Done
        {
            self.channel.put_back(reply.value);
        }
    }
}
