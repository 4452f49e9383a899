//! One request and its reply, between threads. Every request gets exactly one reply, even if its responder is dropped.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::lane::Message;
use crate::wake::{Monitor, Queue};

/// The answer to a call, or to an operation on a channel.
pub struct Reply {
    pub status: Status,
    /// The result, the error, or the value that was received. Otherwise nil.
    pub value: Message,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Done,
    /// The call raised an error. `report` is that error as text, with its trace.
    Failed {
        report: String,
    },
    /// The channel is closed, and for a receive, empty.
    Closed,
    /// The state of a channel.
    Measured {
        queued: usize,
        closed: bool,
    },
    /// The request was withdrawn or cancelled before it was done.
    Withdrawn,
    /// The call would have waited for an object that waits for its caller.
    Deadlock,
    /// The isolate that was to answer ended after the request was made.
    Lost,
    /// The call never ran, as its isolate had ended or was stopping.
    Unavailable,
}

impl Reply {
    pub fn done(value: Message) -> Reply {
        Reply {
            status: Status::Done,
            value,
        }
    }
}

impl From<Status> for Reply {
    fn from(status: Status) -> Reply {
        Reply {
            status,
            value: Message::NIL,
        }
    }
}

#[derive(Default)]
struct State {
    /// From when it is sent until it is taken.
    reply: Option<Reply>,
    answered: bool,
    withdrawn: bool,
    /// Whether nobody will take the reply.
    closed: bool,
    on_withdraw: Option<Box<dyn FnOnce() + Send>>,
}

pub fn exchange() -> (Request, Responder) {
    let state = Arc::new(Monitor::default());
    (Request(state.clone()), Responder(Some(state)))
}

/// The end that waits. Dropping it withdraws the request.
pub struct Request(Arc<Monitor<State>>);

impl Request {
    pub async fn reply(&self) -> Reply {
        self.0
            .until(Queue::Readers, |state| state.reply.take())
            .await
    }

    pub fn is_answered(&self) -> bool {
        self.0.lock().answered
    }

    /// Asks that the work not be done. The reply still comes, and says whether it was.
    pub fn withdraw(&self) {
        let mut state = self.0.lock();
        state.withdrawn = true;
        let callback = state.on_withdraw.take();
        drop(state);
        if let Some(callback) = callback {
            callback();
        }
    }

    /// Refuses any later reply. Gives one that has come and has not been taken.
    pub fn close(&self) -> Option<Reply> {
        let mut state = self.0.lock();
        state.closed = true;
        state.reply.take()
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.close();
        self.withdraw();
    }
}

/// The end that answers. Dropping it answers `Status::Lost`.
pub struct Responder(Option<Arc<Monitor<State>>>);

impl Responder {
    /// Gives the reply back if nobody will take it.
    pub fn send(mut self, reply: impl Into<Reply>) -> Option<Reply> {
        self.answer(reply.into())
    }

    fn answer(&mut self, reply: Reply) -> Option<Reply> {
        let shared = self.0.take()?;
        let mut state = shared.lock();
        state.answered = true;
        state.on_withdraw = None;
        if state.closed {
            return Some(reply);
        }
        state.reply = Some(reply);
        state.wake_one(Queue::Readers);
        None
    }

    pub fn is_withdrawn(&self) -> bool {
        self.0.as_ref().is_some_and(|state| state.lock().withdrawn)
    }

    /// Has `callback` called when the request is withdrawn, or now if it has been.
    pub fn on_withdraw(&self, callback: impl FnOnce() + Send + 'static) {
        let Some(shared) = &self.0 else { return };
        let mut state = shared.lock();
        if state.withdrawn {
            drop(state);
            callback();
        } else {
            state.on_withdraw = Some(Box::new(callback));
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        self.answer(Status::Lost.into());
    }
}
