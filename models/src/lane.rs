//! Lanes and select: each message that is sent is received once and in order, and nobody waits who could go on.

#[allow(dead_code)]
#[path = "../../shared-runtime/src/lane/queue.rs"]
mod queue;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;

use queue::{Lane, select};

use crate::explore::Sabotage::Skip;
use crate::explore::explore;
use crate::sync::threads::{block_on, give_up_on, spawn};

/// Enough messages that a receiver moves them to the outbox.
const BACKLOG: u8 = 8;

pub struct Message {
    number: u8,
    rank: u32,
    turned_back: Arc<AtomicBool>,
}

impl Message {
    fn new(number: u8) -> Message {
        Message {
            number,
            rank: 0,
            turned_back: Arc::default(),
        }
    }

    fn turn_back(self) {
        self.turned_back.store(true, Relaxed);
    }
}

fn lane_of(capacity: Option<usize>, numbers: Range<u8>) -> Arc<Lane> {
    let lane = Lane::new(capacity);
    numbers.for_each(|number| send(&lane, number));
    lane
}

/// A full lane of `0..BACKLOG`, of which the first `left` are in the outbox.
fn lane_with_outbox(left: u8) -> Arc<Lane> {
    let lane = lane_of(Some(BACKLOG.into()), 100 + left..100 + BACKLOG);
    (0..left).for_each(|number| send(&lane, number));
    (left..BACKLOG).for_each(|_| _ = receive(&lane));
    (left..BACKLOG).for_each(|number| send(&lane, number));
    lane
}

fn send(lane: &Lane, number: u8) {
    assert!(block_on(lane.send(Message::new(number))));
}

/// Receives as an isolate does: it tries first, and then polls with a ticket.
fn receive(lane: &Lane) -> Option<u8> {
    let (mut ticket, mut message) = (None, None);
    if !lane.try_receive_into(&mut message) {
        block_on(std::future::poll_fn(|context| {
            lane.poll_receive(&mut ticket, context.waker(), &mut message)
        }));
    }
    message.map(|message| message.number)
}

/// Takes what is there, and never waits.
fn drain(lane: &Lane) -> Vec<u8> {
    std::iter::from_fn(|| lane.try_receive()?)
        .map(|message| message.number)
        .collect()
}

fn assert_each_once_in_order(receivers: &[Vec<u8>], numbers: Range<u8>) {
    assert!(
        receivers.iter().all(|received| received.is_sorted()),
        "out of order: {receivers:?}"
    );
    let mut all = receivers.concat();
    all.sort();
    assert!(
        all.into_iter().eq(numbers),
        "lost or repeated: {receivers:?}"
    );
}

#[test]
fn messages_cross_a_narrow_lane_in_order() {
    explore(4, || {
        let lane = Lane::new(Some(1));
        let sender = spawn(&lane, |lane| {
            (0..3).for_each(|number| send(lane, number));
            lane.close();
        });
        assert_each_once_in_order(&[std::iter::from_fn(|| receive(&lane)).collect()], 0..3);
        sender.join();
    });
}

#[test]
fn with_no_capacity_every_sender_meets_a_receiver() {
    explore(3, || {
        let lane = Lane::with_capacity(0);
        let senders = [
            spawn(&lane, |lane| send(lane, 0)),
            spawn(&lane, |lane| send(lane, 1)),
        ];
        let other = spawn(&lane, |lane| receive(lane).unwrap());
        let own = receive(&lane).unwrap();
        assert_each_once_in_order(&[vec![own], vec![other.join()]], 0..2);
        senders.into_iter().for_each(|sender| sender.join());
    });
}

#[test]
fn a_message_that_has_been_sent_is_found_without_waiting() {
    explore(4, || {
        let lane = lane_of(None, 0..1);
        let sender = spawn(&lane, |lane| send(lane, 1));
        let early = drain(&lane);
        sender.join();
        assert_each_once_in_order(&[early, drain(&lane)], 0..2);
    })
    .fails_if(
        Skip,
        "lane/queue.rs",
        "if self.barren.load(",
        "lost or repeated",
    );
}

#[test]
fn a_closed_lane_is_found_so_without_waiting() {
    explore(4, || {
        let lane = lane_of(None, 0..1);
        let closer = spawn(&lane, |lane| lane.close());
        assert_eq!(drain(&lane), [0]);
        closer.join();
        assert!(lane.try_receive().is_some(), "a closed lane would wait");
    });
}

#[test]
fn a_backlog_is_found_without_waiting_while_another_receiver_moves_it() {
    explore(4, || {
        let lane = lane_of(None, 0..BACKLOG);
        let other = spawn(&lane, |lane| lane.try_receive().is_some());
        assert!(
            lane.try_receive().is_some() & other.join(),
            "a lane with messages would wait"
        );
    });
}

#[test]
fn two_receivers_share_a_backlog_as_it_moves_to_the_outbox() {
    explore(3, || {
        let lane = lane_of(None, 0..BACKLOG - 1);
        let receivers = [(); 2].map(|()| {
            spawn(&lane, |lane| {
                [(); 2].map(|()| receive(lane).unwrap()).to_vec()
            })
        });
        (BACKLOG - 1..BACKLOG + 1).for_each(|number| send(&lane, number));
        let [first, second] = receivers.map(|receiver| receiver.join());
        let rest = drain(&lane);
        assert_eq!(rest.first(), Some(&4), "out of order");
        assert_each_once_in_order(&[first, second, rest], 0..BACKLOG + 1);
    });
}

/// Two senders wait on a full lane while two messages are received.
fn make_room_for_two(lane: Arc<Lane>) {
    let senders = [
        spawn(&lane, |lane| send(lane, BACKLOG)),
        spawn(&lane, |lane| send(lane, BACKLOG + 1)),
    ];
    assert_eq!([receive(&lane), receive(&lane)], [Some(0), Some(1)]);
    senders.into_iter().for_each(|sender| sender.join());
    assert_eq!(lane.queued(), BACKLOG.into());
}

#[test]
fn room_in_the_outbox_wakes_every_sender_that_fits() {
    explore(4, || make_room_for_two(lane_with_outbox(3)));
}

#[test]
fn senders_that_wait_as_the_backlog_moves_are_woken_too() {
    explore(4, || {
        make_room_for_two(lane_of(Some(BACKLOG.into()), 0..BACKLOG))
    });
}

#[test]
fn the_capacity_and_the_order_hold_as_the_outbox_runs_out() {
    explore(3, || {
        let lane = lane_with_outbox(1);
        let sender = spawn(&lane, |lane| {
            for number in BACKLOG..BACKLOG + 3 {
                send(lane, number);
                assert!(lane.queued() <= BACKLOG.into(), "over capacity");
            }
        });
        let other = spawn(&lane, |lane| receive(lane).unwrap());
        let own = [(); 2].map(|()| receive(&lane).unwrap()).to_vec();
        sender.join();
        assert_each_once_in_order(&[own, vec![other.join()], drain(&lane)], 0..BACKLOG + 3);
    });
}

#[test]
fn an_aborted_receive_loses_no_message() {
    explore(4, || {
        let lane = Lane::new(None);
        let quitter = spawn(&lane, |lane| {
            let mut ticket = None;
            let poll = lane.poll_receive(&mut ticket, Waker::noop(), &mut None);
            lane.abandon_receive(ticket);
            poll.is_ready()
        });
        let receiver = spawn(&lane, |lane| receive(lane));
        send(&lane, 0);
        let quitter_took = quitter.join();
        if quitter_took {
            send(&lane, 1);
        }
        assert_eq!(receiver.join(), Some(quitter_took.into()));
    });
}

/// Whether it was sent. It must have been turned back otherwise.
fn offer(number: u8, send: impl FnOnce(Message) -> bool) -> bool {
    let message = Message::new(number);
    let turned_back = message.turned_back.clone();
    let sent = send(message);
    assert_ne!(
        sent,
        turned_back.load(Relaxed),
        "neither sent nor turned back, or both"
    );
    sent
}

#[test]
fn an_aborted_send_is_turned_back_and_leaves_the_room_to_another() {
    explore(4, || {
        let lane = lane_of(Some(1), 0..1);
        let quitter = spawn(&lane, |lane| {
            offer(1, |message| give_up_on(lane.send(message)).is_some())
        });
        let sender = spawn(&lane, |lane| send(lane, 2));
        assert_eq!(receive(&lane), Some(0));
        if quitter.join() {
            assert_eq!(receive(&lane), Some(1));
        }
        sender.join();
        assert_eq!(drain(&lane), [2]);
    });
}

#[test]
fn closing_ends_every_wait_and_keeps_what_was_sent() {
    explore(4, || {
        let lane = Lane::new(Some(1));
        let sender = spawn(&lane, |lane| {
            (0..3)
                .filter(|&number| offer(number, |message| block_on(lane.send(message))))
                .count() as u8
        });
        let receiver = spawn(&lane, |lane| receive(lane));
        lane.close();
        let (sent, received) = (sender.join(), receiver.join());
        assert_each_once_in_order(&[Vec::from_iter(received), drain(&lane)], 0..sent);
    });
}

#[test]
fn select_takes_one_message_and_passes_on_the_other_wake_up() {
    explore(4, || {
        let lanes = Arc::new([Lane::new(None), Lane::new(None)]);
        let selector = spawn(&lanes, |lanes| block_on(select(lanes.to_vec())));
        let receiver = spawn(&lanes, |lanes| receive(&lanes[1]));
        send(&lanes[1], 1);
        send(&lanes[0], 0);
        let (index, message) = selector.join();
        assert_eq!(message.map(|message| message.number.into()), Some(index));
        if index == 1 {
            send(&lanes[1], 2);
        }
        assert_eq!(receiver.join(), Some(1 + index as u8));
        assert_eq!(lanes.each_ref().map(|lane| lane.queued()), [index, 0]);
    });
}
