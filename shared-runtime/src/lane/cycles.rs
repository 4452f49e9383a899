//! Frees lanes that only unread messages name, such as a channel that holds a message with that same channel in it.
//!
//! Lanes are reference counted, which never frees a cycle. This finds cycles by *trial deletion*: it counts the
//! references that come from queued messages, and a lane with more references than that is held from outside. Those
//! lanes are live, and so is any that their messages name. The rest can never be read again, and are emptied.
//!
//! Every lane in a cycle has been packed into a message, so only those are tracked. Packing pays for the collections.

use std::cell::RefCell;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::message::{Node, Tape};
use super::queue::Frozen;
use super::{Lane, Message};

/// What a tracked lane, or a queued message, counts for.
const LANE_BYTES: usize = 256;

/// A thread adds its lanes to `TRACKED` once it has packed this much, so that it seldom takes the lock.
const BATCH_BYTES: usize = 32 << 10;

/// The least that is packed between collections.
const INTERVAL_BYTES: usize = 4 << 20;

#[derive(Default)]
struct Tracked {
    lanes: Vec<Weak<Lane>>,
    /// The size of the messages that have named a lane, since the last collection.
    packed_bytes: usize,
    /// The size of what the last collection looked at and kept.
    kept_bytes: usize,
}

static TRACKED: Mutex<Tracked> = Mutex::new(Tracked {
    lanes: Vec::new(),
    packed_bytes: 0,
    kept_bytes: 0,
});

thread_local! {
    static BATCH: RefCell<Tracked> = RefCell::default();
}

/// Notes the lanes in a message that has just been packed, and collects if that is due. No lane may be locked.
#[inline]
pub(super) fn track(tape: &Tape) {
    if tape.lanes().next().is_some() {
        track_lanes(tape);
    }
}

fn track_lanes(tape: &Tape) {
    let full_batch = BATCH.with_borrow_mut(|batch| {
        for lane in tape.lanes() {
            if !lane.tracked.swap(true, Ordering::Relaxed) {
                batch.lanes.push(Arc::downgrade(lane));
            }
        }
        batch.packed_bytes += LANE_BYTES + tape.size();
        (batch.packed_bytes >= BATCH_BYTES).then(|| std::mem::take(batch))
    });
    let Some(batch) = full_batch else { return };

    let mut tracked = TRACKED.lock();
    tracked.lanes.extend(batch.lanes);
    tracked.packed_bytes += batch.packed_bytes;
    if tracked.packed_bytes >= INTERVAL_BYTES.max(tracked.kept_bytes) {
        let garbage = tracked.collect();
        drop(tracked);
        drop(garbage);
    }
}

impl Tracked {
    /// Gives the messages of the lanes that nobody can reach, for the caller to drop.
    fn collect(&mut self) -> Vec<Message> {
        self.lanes.retain(|lane| lane.strong_count() > 0);

        // Only a lane that holds another can be part of a cycle. Most hold none, and need not stay frozen.
        let mut queued = 0;
        let mut nodes = 0;
        let mut suspects = Vec::new();
        for lane in self.lanes.iter().filter_map(Weak::upgrade) {
            let mut frozen = lane.freeze();
            queued += frozen.messages().len();
            nodes += tapes(&mut frozen)
                .map(|tape| tape.nodes.len())
                .sum::<usize>();
            let holds_lanes = named_lanes(&mut frozen).next().is_some();
            drop(frozen);
            if holds_lanes {
                suspects.push(lane);
            }
        }

        // No other code locks two lanes at once, and only one collection runs at a time, so this cannot deadlock.
        let mut frozen: Vec<Frozen> = suspects.iter().map(|lane| lane.freeze()).collect();
        let live = find_live(&suspects, &mut frozen);
        let mut garbage = Vec::new();
        let mut dead_lanes = 0;
        for (lane, is_live) in frozen.iter_mut().zip(live) {
            if !is_live {
                garbage.extend(lane.messages().drain(..));
                dead_lanes += 1;
            }
        }

        let kept = (self.lanes.len() + queued).saturating_sub(dead_lanes + garbage.len());
        self.kept_bytes = kept * LANE_BYTES + nodes * size_of::<Node>();
        self.packed_bytes = 0;
        garbage
    }
}

fn tapes<'a>(lane: &'a mut Frozen) -> impl Iterator<Item = &'a Arc<Tape>> {
    lane.messages().iter().flat_map(|message| &message.tape)
}

fn named_lanes<'a>(lane: &'a mut Frozen) -> impl Iterator<Item = &'a Arc<Lane>> {
    tapes(lane).flat_map(|tape| tape.lanes())
}

/// For each lane, whether anything outside these lanes can reach it. `frozen` has the same lanes, in the same order.
fn find_live(lanes: &[Arc<Lane>], frozen: &mut [Frozen]) -> Vec<bool> {
    let index_of: HashMap<*const Lane, usize> = lanes.iter().map(Arc::as_ptr).zip(0..).collect();

    // Clones of a message share one tape. Its references count as inside only if every clone is queued here.
    // Tapes are counted before lanes, so a holder that moves from a tape to a lane meanwhile is seen in one or both.
    let mut queued_clones: HashMap<*const Tape, usize> = HashMap::default();
    let mut inside_references = vec![0; lanes.len()];
    for tape in frozen.iter_mut().flat_map(tapes) {
        let clones = queued_clones.entry(Arc::as_ptr(tape)).or_default();
        *clones += 1;
        if *clones == Arc::strong_count(tape) {
            for lane in tape.lanes() {
                if let Some(&index) = index_of.get(&Arc::as_ptr(lane)) {
                    inside_references[index] += 1;
                }
            }
        }
    }
    std::sync::atomic::fence(Ordering::Acquire);

    // One more reference is the one in `lanes`.
    let is_held = |index: usize| Arc::strong_count(&lanes[index]) > inside_references[index] + 1;
    let mut live: Vec<bool> = (0..lanes.len()).map(is_held).collect();
    let mut to_visit: Vec<usize> = (0..lanes.len()).filter(|&index| live[index]).collect();
    while let Some(holder) = to_visit.pop() {
        for lane in named_lanes(&mut frozen[holder]) {
            if let Some(&index) = index_of.get(&Arc::as_ptr(lane))
                && !live[index]
            {
                live[index] = true;
                to_visit.push(index);
            }
        }
    }
    live
}

#[cfg(test)]
mod tests {
    use super::super::Traveller;
    use super::*;
    use crate::vm::{Outcome, Vm};

    struct Names(Arc<Lane>);

    impl Traveller for Names {
        fn lane(&self) -> Option<&Arc<Lane>> {
            Some(&self.0)
        }

        fn arrive(&self, _: &mut Vm) -> Outcome {
            unreachable!("no test unpacks one")
        }
    }

    fn naming(lane: &Arc<Lane>) -> Message {
        let mut tape = Tape::default();
        tape.nodes
            .push(Node::Traveller(Box::new(Names(lane.clone())), 0));
        Message {
            tape: Some(Arc::new(tape)),
            ..Message::NIL
        }
    }

    fn queue(lane: &Lane, message: Message) {
        assert!(lane.try_send(message).is_ok());
    }

    fn alive_after_collection(lanes: &[Weak<Lane>]) -> Vec<bool> {
        let mut tracked = Tracked {
            lanes: lanes.to_vec(),
            ..Tracked::default()
        };
        drop(tracked.collect());
        lanes.iter().map(|lane| lane.strong_count() > 0).collect()
    }

    #[test]
    fn a_cycle_lives_only_while_something_outside_holds_it() {
        let [head, first, second] = [(); 3].map(|()| Lane::new(None));
        let lanes = [&head, &first, &second].map(Arc::downgrade);
        queue(&head, naming(&first));
        queue(&first, naming(&second));
        queue(&second, naming(&first));
        drop((first, second));
        assert_eq!(alive_after_collection(&lanes), [true; 3]);
        assert_eq!(lanes[2].upgrade().unwrap().queued(), 1);

        drop(head);
        assert_eq!(alive_after_collection(&lanes), [false; 3]);
    }

    #[test]
    fn a_clone_of_a_queued_message_holds_its_lanes() {
        let lane = Lane::new(None);
        let lanes = [Arc::downgrade(&lane)];
        let message = naming(&lane);
        queue(&lane, message.clone());
        queue(&lane, message.clone());
        drop(lane);
        alive_after_collection(&lanes);
        assert_eq!(lanes[0].upgrade().unwrap().queued(), 2);

        drop(message);
        assert_eq!(alive_after_collection(&lanes), [false]);
    }

    #[test]
    fn a_long_chain_is_dropped_without_recursion() {
        let mut head = Lane::new(None);
        let tail = Arc::downgrade(&head);
        for _ in 0..200_000 {
            let lane = Lane::new(None);
            queue(&lane, naming(&head));
            head = lane;
        }
        drop(head);
        assert_eq!(tail.strong_count(), 0);
    }
}
