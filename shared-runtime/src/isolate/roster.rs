//! Who each isolate is, and how to ask them all what they are doing.

use std::sync::Arc;

use slab::Slab;

use super::Handle;
use super::job::Own;
use crate::task::{Doorbell, Notice};
use crate::vm::{Place, Vm};
use crate::wake::Spin;

/// What a front end knows of an isolate that it starts.
#[derive(Clone, Default)]
pub struct Origin {
    pub name: Option<Arc<str>>,
    pub spawned: Option<Place>,
}

#[derive(Clone, Default)]
pub struct Identity {
    /// They count up from the main isolate's zero, in the order of starting.
    pub number: u32,
    pub origin: Origin,
}

impl Identity {
    /// `noun` is the language's word for an isolate.
    pub fn title(&self, noun: &str) -> String {
        match &self.origin.name {
            Some(name) => format!("{noun} '{name}'"),
            None => format!("{noun} {}", self.number),
        }
    }

    pub(super) fn notice(&self, noun: &str, report: &str) -> Notice {
        Notice::new(&self.title(noun), self.origin.spawned, report)
    }
}

impl Vm {
    pub(crate) fn identity(&mut self) -> Identity {
        let Own { number, work, .. } = self.state();
        Identity {
            number: *number,
            origin: work.as_ref().map(|work| work.origin()).unwrap_or_default(),
        }
    }
}

/// Isolates are spread over this many locks by number, so two seldom want the same one.
const SHARDS: usize = 64;

static ROSTER: [Spin<Slab<Row>>; SHARDS] = [const { Spin::new(Slab::new()) }; SHARDS];

struct Row {
    number: u32,
    handle: Arc<Handle>,
}

/// An isolate's place on the roster. One that ends within its first turn never pays for one.
pub(super) struct Entry {
    shard: usize,
    key: usize,
}

impl Entry {
    #[cold]
    pub fn new(number: u32, handle: &Arc<Handle>) -> Entry {
        let shard = number as usize % SHARDS;
        let row = Row {
            number,
            handle: handle.clone(),
        };
        Entry {
            shard,
            key: ROSTER[shard].lock().insert(row),
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // The handle outlasts the lock, as dropping it may print.
        let _row = ROSTER[self.shard].lock().remove(self.key);
    }
}

/// Has each isolate run `ON_ROLL_CALL` as soon as it can. Gives those that were asked, in order of number.
pub fn call_roll() -> Vec<(u32, Arc<Handle>)> {
    let mut asked = Vec::new();
    for shard in &ROSTER {
        asked.extend(
            shard
                .lock()
                .iter()
                .map(|(_, row)| (row.number, row.handle.clone())),
        );
    }
    asked.sort_by_key(|&(number, _)| number);
    for (_, handle) in &asked {
        handle.doorbell.ring(Doorbell::ROLL_CALL);
    }
    asked
}
