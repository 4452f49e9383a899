//! A channel that any isolate may hold: a lane of this process, or a stand-in for a lane of another.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_channel::oneshot;
use futures_lite::FutureExt;

use super::connection::RemoteChannel;
use super::{Reply, Status};
use crate::heap::Value;
use crate::lane::{Lane, Message, SendError};
use crate::pool;
use crate::task::{Awaited, OnCancel, Pending, Wait};
use crate::vm::{Outcome, Vm};

/// How long a cancelled task waits to hear whether another process has done its send or receive. Only a process that
/// has been stopped or is stuck takes that long.
const WITHDRAWAL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Channel {
    pub(super) place: Place,
    /// The hash that it had as an object of its first isolate. It keeps that in every isolate.
    pub hash: u32,
}

#[derive(Clone)]
pub(super) enum Place {
    Local(Arc<Lane>),
    Remote(Arc<RemoteChannel>),
}

/// Why a channel gave or took nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChannelEnd {
    Closed,
    /// The isolate that made it has ended without closing it.
    Abandoned,
}

/// What a front end does with the result of a send or a receive. That of a send is nil.
type Then = fn(&mut Vm, Result<Value, ChannelEnd>) -> Outcome;

impl Channel {
    /// Its lane, if that is in this process.
    pub fn lane(&self) -> Option<&Arc<Lane>> {
        match &self.place {
            Place::Local(lane) => Some(lane),
            Place::Remote(_) => None,
        }
    }

    /// The same for every clone.
    pub fn address(&self) -> usize {
        match &self.place {
            Place::Local(lane) => Arc::as_ptr(lane).addr(),
            Place::Remote(remote) => Arc::as_ptr(remote).addr(),
        }
    }

    pub fn capacity(&self) -> usize {
        match &self.place {
            Place::Local(lane) => lane.capacity(),
            Place::Remote(remote) => remote.capacity,
        }
    }

    pub fn close(&self) {
        match &self.place {
            Place::Local(lane) => lane.close(),
            Place::Remote(remote) => remote.close(),
        }
    }

    /// How many messages it holds, and whether it is closed.
    pub async fn measure(&self) -> (usize, bool) {
        match &self.place {
            Place::Local(lane) => (lane.queued(), lane.is_closed()),
            Place::Remote(remote) => remote.measure().await,
        }
    }

    pub(super) fn put_back(&self, message: Message) {
        match &self.place {
            Place::Local(lane) => lane.put_back(message),
            Place::Remote(remote) => remote.put_back(message),
        }
    }

    /// Sends, unless `withdrawn` comes first. The reply says which happened.
    pub(super) async fn send(self, message: Message, withdrawn: impl Future) -> Reply {
        match self.place {
            Place::Local(lane) => {
                let sent = async {
                    match lane.send(message).await {
                        true => Status::Done.into(),
                        false => end_of(&lane).into(),
                    }
                };
                unless(withdrawn, sent).await
            }
            Place::Remote(remote) => remote.send(message, withdrawn).await,
        }
    }

    /// Receives, unless `withdrawn` comes first. The reply says which happened.
    pub(super) async fn receive(self, withdrawn: impl Future) -> Reply {
        match self.place {
            Place::Local(lane) => unless(withdrawn, receive_from(&lane)).await,
            Place::Remote(remote) => remote.receive(withdrawn).await,
        }
    }
}

async fn receive_from(lane: &Lane) -> Reply {
    match lane.receive().await {
        Some(message) => Reply::done(message),
        None => end_of(lane).into(),
    }
}

/// For a lane that is closed.
pub(super) fn end_of(lane: &Lane) -> Status {
    if lane.is_abandoned() {
        Status::Lost
    } else {
        Status::Closed
    }
}

async fn unless(withdrawn: impl Future, work: impl Future<Output = Reply>) -> Reply {
    let withdrawn = async {
        withdrawn.await;
        Status::Withdrawn.into()
    };
    withdrawn.or(work).await
}

impl Vm {
    /// Sends a message, waiting for room. If the task is cancelled, the message is not sent.
    pub fn send_on(&mut self, channel: &Channel, message: Message, then: Then) -> Outcome {
        // If this heap's handle is the last, then it is all that keeps the message alive.
        self.charge_external(message.size());
        let message = match channel.lane() {
            Some(lane) => match lane.try_send(message) {
                Ok(()) => return then(self, Ok(Value::NIL)),
                Err(SendError::Closed) => return conclude(self, end_of(lane).into(), then),
                Err(SendError::Full(message)) => message,
            },
            None => message,
        };
        self.operate_on(channel, Awaited::Send, then, |channel, withdrawn| {
            channel.send(message, withdrawn)
        })
    }

    /// Receives a value, waiting for one. A task that is cancelled meanwhile takes none, unless another process has
    /// sent it already. Then it gets the value and a grace period, as if the cancellation had come a moment later.
    pub fn receive_on(&mut self, channel: &Channel, then: Then) -> Outcome {
        self.check_may_receive()?;
        if let Some(Some(message)) = channel.lane().and_then(|lane| lane.try_receive()) {
            return conclude(self, Reply::done(message), then);
        }
        self.operate_on(channel, Awaited::Receive, then, Channel::receive)
    }

    fn operate_on<F: Future<Output = Reply> + Send + 'static>(
        &mut self,
        channel: &Channel,
        on: Awaited,
        then: Then,
        operation: impl FnOnce(Channel, oneshot::Receiver<()>) -> F,
    ) -> Outcome {
        let (withdraw, withdrawn) = oneshot::channel();
        let operation = Operation {
            reply: Box::pin(operation(channel.clone(), withdrawn)),
            withdraw: Some(withdraw),
            source: (on == Awaited::Receive).then(|| channel.clone()),
            then,
        };
        // A wait on a lane can simply be dropped. Another process must first be asked how far it got.
        let on_cancel = match channel.place {
            Place::Local(_) => OnCancel::Abort,
            Place::Remote(_) => OnCancel::Finish,
        };
        let how = Wait {
            on,
            on_cancel,
            ..Wait::default()
        };
        self.wait_for(how, Box::pin(operation))
    }
}

/// A send or a receive that has to wait.
struct Operation {
    reply: Pin<Box<dyn Future<Output = Reply> + Send>>,
    /// Dropping this withdraws the operation.
    withdraw: Option<oneshot::Sender<()>>,
    /// For a receive, the channel.
    source: Option<Channel>,
    then: Then,
}

impl Pending for Operation {
    fn poll(self: Pin<&mut Self>, vm: &mut Vm, context: &mut Context, _: Value) -> Poll<Outcome> {
        let this = self.get_mut();
        let mut polled = this.reply.poll(context);
        if polled.is_pending() && vm.is_cancelled() && this.withdraw.take().is_some() {
            let final_reply = std::mem::replace(&mut this.reply, Box::pin(std::future::pending()));
            let give_up = async {
                pool::sleep(WITHDRAWAL_TIMEOUT).await;
                Status::Withdrawn.into()
            };
            this.reply = Box::pin(final_reply.or(give_up));
            polled = this.reply.poll(context);
        }
        let mut reply = ready!(polled);
        // The result of a task that has lost a race would be dropped, so the value goes back instead.
        if let Some(source) = &this.source
            && reply.status == Status::Done
            && vm.is_result_unwanted()
        {
            source.put_back(reply.value);
            reply = Status::Withdrawn.into();
        }
        Poll::Ready(conclude(vm, reply, this.then))
    }
}

fn conclude(vm: &mut Vm, reply: Reply, then: Then) -> Outcome {
    let result = match reply.status {
        Status::Done => Ok(vm.unpack(reply.value)?),
        Status::Closed => Err(ChannelEnd::Closed),
        _ => {
            // Only a cancellation withdraws an operation.
            vm.check_cancelled()?;
            Err(ChannelEnd::Abandoned)
        }
    };
    then(vm, result)
}
