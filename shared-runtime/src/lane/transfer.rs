//! Between a heap and a lane. Every message passes through here, so it is kept lean.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::{Lane, Message, Policy, Refused, SendError};
use crate::heap::Value;
use crate::task::{Awaited, Pending, Wait};
use crate::vm::{Outcome, Vm};

/// Given the value, unless the lane is closed and drained, and then `Wait::keep`.
pub type Received = fn(&mut Vm, Option<Value>, Value) -> Outcome;

struct Receive {
    lane: Arc<Lane>,
    /// Its place among the lane's waiters.
    ticket: Option<u64>,
    then: Received,
}

/// The last wait, which the next is likely to be just like.
#[derive(Default)]
pub(super) struct Spare(Option<Pin<Box<Receive>>>);

crate::object!(Spare);

impl Pending for Receive {
    fn poll(
        mut self: Pin<&mut Self>,
        vm: &mut Vm,
        context: &mut Context,
        kept: Value,
    ) -> Poll<Outcome> {
        let Receive { lane, ticket, then } = &mut *self;
        let mut message = None;
        lane.poll_receive(ticket, context.waker(), &mut message)
            .map(|()| vm.hand_over(&mut message, *then, kept))
    }

    fn recycle(self: Pin<Box<Self>>, vm: &mut Vm) {
        vm.state::<Spare>().0 = Some(self);
    }
}

impl Drop for Receive {
    fn drop(&mut self) {
        self.lane.abandon_receive(self.ticket);
    }
}

impl Vm {
    /// Copies a value, and sends it on the lane that `find` gives if that has room.
    #[inline(always)]
    pub fn try_send(
        &mut self,
        find: impl Fn(&Vm) -> &Arc<Lane>,
        value: Value,
        policy: &impl Policy,
    ) -> Result<Result<(), SendError>, Refused> {
        // Apart from the other case, so that this message can go from registers straight into the queue.
        if let Some(message) = self.pack_flat(value) {
            return Ok(find(self).try_send(message));
        }
        self.pack_graph(value, policy)
            .map(|message| find(self).try_send(message))
    }

    /// Takes the next message from the lane that `find` gives, unless that would mean waiting. A caller that
    /// may be cancelled asks `check_may_receive` first.
    #[inline(always)]
    pub fn try_receive(
        &mut self,
        find: impl Fn(&Vm) -> &Arc<Lane>,
        keep: Value,
        then: Received,
    ) -> Option<Outcome> {
        let mut message = None;
        find(self)
            .try_receive_into(&mut message)
            .then(|| self.hand_over(&mut message, then, keep))
    }

    /// Likewise, but it waits if it must. Only then is `how` asked.
    #[inline(always)]
    pub fn receive(
        &mut self,
        find: impl Fn(&Vm) -> &Arc<Lane>,
        keep: Value,
        how: impl FnOnce(&mut Vm) -> Outcome<Wait>,
        then: Received,
    ) -> Outcome {
        self.check_may_receive()?;
        if let Some(outcome) = self.try_receive(&find, keep, then) {
            return outcome;
        }
        let how = Wait {
            keep,
            on: Awaited::Receive,
            ..how(self)?
        };
        let spare = self
            .state::<Spare>()
            .0
            .take()
            .filter(|spare| Arc::ptr_eq(&spare.lane, find(self)));
        let mut receive = spare.unwrap_or_else(|| {
            Box::pin(Receive {
                lane: find(self).clone(),
                ticket: None,
                then,
            })
        });
        receive.then = then;
        self.wait_for(how, receive)
    }

    #[inline(always)]
    fn hand_over(&mut self, message: &mut Option<Message>, then: Received, kept: Value) -> Outcome {
        let value = message
            .as_mut()
            .map(|message| self.unpack_from(message))
            .transpose()?;
        then(self, value, kept)
    }
}
