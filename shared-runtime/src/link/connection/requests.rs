//! The requests that are under way on a connection, in both directions.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use foldhash::HashMap;
use futures_channel::oneshot;
use futures_lite::{FutureExt, StreamExt};
use futures_util::stream::FuturesUnordered;

use super::frame::{RequestId, RequestKind};
use super::imports::{RemoteChannel, final_reply};
use super::tables::Tables;
use crate::lane::Message;
use crate::link::exports::ExportId;
use crate::link::{Destination, Reply, Responder, Status};

/// The requests that this end has made.
#[derive(Default)]
pub struct SentRequests {
    by_id: HashMap<RequestId, Waiter>,
    last_id: RequestId,
    /// That of the last message to be received from a channel.
    last_rank: u32,
}

struct Waiter {
    /// `None` once nobody waits for the reply.
    responder: Option<Responder>,
    /// For a receive, the channel to which an unwanted message goes back.
    source: Option<Arc<RemoteChannel>>,
}

impl SentRequests {
    pub fn next_id(&mut self) -> RequestId {
        self.last_id += 1;
        self.last_id
    }

    pub fn add(&mut self, id: RequestId, responder: Responder, source: Option<Arc<RemoteChannel>>) {
        let responder = Some(responder);
        self.by_id.insert(id, Waiter { responder, source });
    }

    pub fn contains(&self, id: RequestId) -> bool {
        self.by_id.contains_key(&id)
    }

    pub fn answer(&mut self, id: RequestId, mut reply: Reply) {
        let Some(Waiter { responder, source }) = self.by_id.remove(&id) else {
            return;
        };
        if source.is_some() {
            self.last_rank = self.last_rank.checked_add(1).unwrap_or(1);
            reply.value.rank = self.last_rank;
        }
        let unwanted = match responder {
            Some(responder) => responder.send(reply),
            None => Some(reply),
        };
        if let (Some(reply), Some(source)) = (unwanted, source)
            && reply.status == Status::Done
        {
            source.put_back(reply.value);
        }
    }

    /// For a process that is exiting. Gives the receives that are under way, whose messages will now be put back.
    pub fn abandon_receives(&mut self) -> Vec<RequestId> {
        let mut receives = Vec::new();
        for (&id, waiter) in &mut self.by_id {
            if waiter.source.is_some() {
                waiter.responder = None;
                receives.push(id);
            }
        }
        receives
    }

    pub fn has_receives(&self) -> bool {
        self.by_id.values().any(|waiter| waiter.source.is_some())
    }
}

type Work = Pin<Box<dyn Future<Output = (RequestId, Reply)> + Send>>;

/// The requests that the other end has made. Dropping this withdraws them all.
#[derive(Default)]
pub struct ServedRequests {
    work: FuturesUnordered<Work>,
    /// Dropping one of these withdraws its request.
    withdrawals: HashMap<RequestId, oneshot::Sender<()>>,
}

impl ServedRequests {
    pub fn start(
        &mut self,
        tables: &Tables,
        id: RequestId,
        target: ExportId,
        kind: RequestKind,
        message: Message,
    ) -> std::io::Result<()> {
        let (withdrawal, withdrawn) = oneshot::channel();
        let reply = match kind {
            RequestKind::Call { selector, chain } => {
                let reference = tables.lent_reference(target)?;
                let request =
                    reference.call(chain, &selector, message, Destination::AnotherProcess);
                async move { final_reply(&request, withdrawn).await }.boxed()
            }
            RequestKind::Send => {
                let channel = tables.lent_channel(target)?.clone();
                channel.send(message, withdrawn).boxed()
            }
            RequestKind::Receive => {
                let channel = tables.lent_channel(target)?.clone();
                channel.receive(withdrawn).boxed()
            }
            RequestKind::Measure => {
                let channel = tables.lent_channel(target)?.clone();
                let measure = async move {
                    let (queued, closed) = channel.measure().await;
                    Status::Measured { queued, closed }.into()
                };
                measure.boxed()
            }
        };
        self.withdrawals.insert(id, withdrawal);
        self.work.push(Box::pin(async move { (id, reply.await) }));
        Ok(())
    }

    pub fn withdraw(&mut self, id: RequestId) {
        self.withdrawals.remove(&id);
    }

    /// The next request that is done. With none, `context` is woken when there is one.
    pub fn next_reply(&mut self, context: &mut Context) -> Option<(RequestId, Reply)> {
        let Poll::Ready(Some((id, reply))) = self.work.poll_next(context) else {
            return None;
        };
        self.withdrawals.remove(&id);
        Some((id, reply))
    }
}
