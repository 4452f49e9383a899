//! `--max-heap`, as one heap keeps to it.
//!
//! Only a major collection knows how much is live. So the quota asks for one whenever the old generation, dead
//! objects included, may have passed it. The verdict then waits for a safepoint, where the machine can raise.

use crate::limits;

/// A heap that is close to its quota, or over it, is measured each time that it grows by this part of it.
const STEPS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The program is to be told.
    Over,
    /// It has been told, and has grown to twice its quota all the same.
    Incorrigible,
}

pub struct Quota {
    bytes: usize,
    /// What the collector's own count leaves out: stacks, channels' buffers, and the growth of objects that were old already.
    pub uncounted: usize,
    measure_at: usize,
    /// How much was live when it was last found to be over, unless it has since come back under.
    warned_at: Option<usize>,
    pub verdict: Option<Verdict>,
}

impl Quota {
    pub fn new() -> Quota {
        let bytes = limits::max_heap();
        Quota {
            bytes,
            uncounted: 0,
            measure_at: bytes,
            warned_at: None,
            verdict: None,
        }
    }

    pub fn is_set(&self) -> bool {
        self.bytes < usize::MAX
    }

    pub fn is_exceeded(&self) -> bool {
        self.warned_at.is_some()
    }

    /// The most that may be allocated between collections.
    pub fn step(&self) -> usize {
        self.bytes / STEPS
    }

    pub fn wants_measuring(&self, old_bytes: usize) -> bool {
        old_bytes + self.uncounted > self.measure_at
    }

    /// After a major collection. A program that has been told gets one step of room in which to recover.
    pub fn measure(&mut self, old_bytes: usize, unowned_bytes: usize) {
        let live = old_bytes + unowned_bytes;
        (self.uncounted, self.measure_at) = (unowned_bytes, self.bytes.max(live + self.step()));
        (self.warned_at, self.verdict) = match self.warned_at {
            _ if live <= self.bytes => (None, None),
            Some(then) if live <= then + self.step() => return,
            Some(_) if live / 2 > self.bytes => (Some(live), Some(Verdict::Incorrigible)),
            _ => (Some(live), Some(Verdict::Over)),
        };
    }
}
