//! Two conversations over a transport in memory, which delivers bytes a few at a time and only when sent_requests.

use std::any::Any;
use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use super::{Conversation, Liveness};
use crate::heap::Value;
use crate::lane::{Lane, Message, Traveller};
use crate::link::channel::Place;
use crate::link::{
    Channel, Destination, Link, LinkPolicy, Portable, Reply, Side, Status, Transport,
};
use crate::task::Ending;
use crate::vm::{Outcome, Vm};

type Pipe = Arc<Mutex<VecDeque<u8>>>;

struct InMemory {
    outgoing: Pipe,
    incoming: Pipe,
}

impl Transport for InMemory {
    fn poll_send(&mut self, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let count = bytes.len().min(7);
        self.outgoing.lock().extend(&bytes[..count]);
        Poll::Ready(Ok(count))
    }

    fn poll_receive(&mut self, _: &mut Context, into: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        let mut incoming = self.incoming.lock();
        match incoming.len().min(50) {
            0 => Poll::Pending,
            count => {
                into.extend(incoming.drain(..count));
                Poll::Ready(Ok(count))
            }
        }
    }
}

/// A language whose only travellers are channels and single bytes.
struct Plain;

enum Item {
    Channel(Channel),
    Byte(u8),
}

impl Traveller for Item {
    fn arrive(&self, _: &mut Vm) -> Outcome {
        unreachable!("no test has a heap")
    }
}

impl LinkPolicy for Plain {
    fn perform(&self, _: &mut Vm, _: Value, _: &str, _: Value) -> Outcome {
        unreachable!("no test has a heap")
    }

    fn reply(&self, _: &mut Vm, _: Ending, _: Destination) -> Reply {
        unreachable!("no test has a heap")
    }

    fn encode(&self, traveller: &dyn Traveller) -> Option<Portable> {
        Some(match (traveller as &dyn Any).downcast_ref()? {
            Item::Channel(channel) => Portable::Channel(channel.clone()),
            Item::Byte(byte) => Portable::Bytes(vec![*byte]),
        })
    }

    fn decode(&self, portable: Portable) -> Option<Box<dyn Traveller>> {
        Some(Box::new(match portable {
            Portable::Channel(channel) => Item::Channel(channel),
            Portable::Bytes(bytes) => Item::Byte(*bytes.first()?),
            Portable::Reference(_) => return None,
        }))
    }
}

fn byte(byte: u8) -> Message {
    Message::list_of(Box::new(Item::Byte(byte)))
}

fn content(message: &Message) -> Portable {
    Plain.encode(message.travellers().next().unwrap()).unwrap()
}

fn byte_in(message: &Message) -> u8 {
    match content(message) {
        Portable::Bytes(bytes) => bytes[0],
        _ => panic!("it is not a byte"),
    }
}

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

struct End {
    link: Arc<Link>,
    side: Side,
    conversation: Conversation,
    has_ended: bool,
}

impl End {
    fn pair() -> (End, End) {
        let (down, up) = (Pipe::default(), Pipe::default());
        let parent = End::new(Side::Parent, down.clone(), up.clone());
        (parent, End::new(Side::Child, up, down))
    }

    fn new(side: Side, outgoing: Pipe, incoming: Pipe) -> End {
        let link = Link::new("".into(), Destination::AnotherProcess);
        let transport = Box::new(InMemory { outgoing, incoming });
        // Without a name, the process that runs these tests would take itself for a child.
        let liveness = Liveness::new(Some(String::new()));
        End {
            conversation: Conversation::new(link.clone(), side, transport, &Plain, liveness),
            link,
            side,
            has_ended: false,
        }
    }

    /// Writes all that it has to say, and reads all that has come.
    fn turn(&mut self) {
        for _ in 0..20 {
            if !self.has_ended
                && let Poll::Ready(result) = poll(Pin::new(&mut self.conversation))
            {
                result.unwrap();
                self.has_ended = true;
            }
        }
    }

    fn lend(&mut self, lane: &Arc<Lane>) {
        let channel = Channel {
            place: Place::Local(lane.clone()),
            hash: 0,
        };
        let message = Message::list_of(Box::new(Item::Channel(channel)));
        assert!(
            self.link
                .lane_to(self.side.other())
                .try_send(message)
                .is_ok()
        );
        self.turn();
    }

    fn borrow(&mut self) -> Channel {
        self.turn();
        let message = self
            .link
            .lane_to(self.side)
            .try_receive()
            .flatten()
            .unwrap();
        match content(&message) {
            Portable::Channel(channel) => channel,
            _ => panic!("it is not a channel"),
        }
    }
}

fn lane_of(bytes: &[u8]) -> Arc<Lane> {
    let lane = Lane::new(None);
    for &value in bytes {
        assert!(lane.try_send(byte(value)).is_ok());
    }
    lane
}

fn drain(lane: &Lane) -> Vec<u8> {
    let messages = std::iter::from_fn(|| lane.try_receive()?);
    messages.map(|message| byte_in(&message)).collect()
}

#[test]
fn a_release_that_crosses_a_new_loan_leaves_the_channel_lent() {
    let (mut parent, mut child) = End::pair();
    let lane = lane_of(&[]);
    parent.lend(&lane);
    drop(child.borrow());
    // The release is not read until the channel has been sent again.
    child.turn();
    parent.lend(&lane);
    let again = child.borrow();
    parent.turn();
    assert_eq!(Arc::strong_count(&lane), 2);

    drop(again);
    child.turn();
    parent.turn();
    assert_eq!(Arc::strong_count(&lane), 1);
}

#[test]
fn a_receive_that_is_dropped_at_any_step_takes_nothing() {
    for steps in 0..4 {
        let (mut parent, mut child) = End::pair();
        let lane = lane_of(&[1, 2]);
        parent.lend(&lane);
        let mut receive = Box::pin(child.borrow().receive(pending::<()>()));
        assert!(poll(receive.as_mut()).is_pending());
        for step in 0..steps {
            [&mut child, &mut parent][step % 2].turn();
        }
        drop(receive);
        for _ in 0..3 {
            child.turn();
            parent.turn();
        }
        assert_eq!(drain(&lane), [1, 2], "after {steps} steps");
        assert_eq!(Arc::strong_count(&lane), 1);
    }
}

#[test]
fn a_child_that_leaves_puts_back_what_it_was_receiving() {
    let (mut parent, mut child) = End::pair();
    let lane = lane_of(&[1, 2]);
    parent.lend(&lane);
    let mut receive = pin!(child.borrow().receive(pending::<()>()));
    assert!(poll(receive.as_mut()).is_pending());
    child.turn();
    parent.turn();
    assert_eq!(lane.queued(), 1);

    child.conversation.begin_shutdown(None).unwrap();
    child.turn();
    parent.turn();
    assert!(child.has_ended && parent.has_ended);
    assert_eq!(drain(&lane), [1, 2]);
}

#[test]
fn a_child_that_leaves_hands_over_what_its_channels_hold() {
    let (mut parent, mut child) = End::pair();
    child.lend(&lane_of(&[1]));
    let channel = parent.borrow();
    child.conversation.begin_shutdown(None).unwrap();
    child.turn();
    parent.turn();
    drop(parent);

    let receive = || match poll(pin!(channel.clone().receive(pending::<()>()))) {
        Poll::Ready(reply) => reply,
        Poll::Pending => panic!("it waits for a process that has gone"),
    };
    assert_eq!(byte_in(&receive().value), 1);
    assert_eq!(receive().status, Status::Lost);
}
