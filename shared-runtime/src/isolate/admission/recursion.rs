//! Stops a runaway recursion of spawns. Each isolate has its own heap, so no heap's limit would.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{PLACES, Refusal};
use crate::isolate::Work;
use crate::vm::Vm;
use crate::{limits, object};

/// Only an isolate that is this many spawns away from the main program may be refused.
const RECURSIVE_DEPTH: u8 = 3;
/// From this depth on, the heap of an isolate that spawns counts too. Nearer the main program, a large heap is
/// more likely to be the input of a divide-and-conquer algorithm.
const HEAP_DEPTH: u8 = 8;
/// How much memory the unfinished isolates may take.
const RECURSION_BYTES: usize = 1 << 30;
/// Roughly the least that an isolate takes, once it has started and while it is queued.
const STARTED_BYTES: usize = 8 << 10;
const QUEUED_BYTES: usize = 512;

/// The sum of every `HeapCharge`.
static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The size of an isolate's heap when it last spawned, beyond `STARTED_BYTES`, or of its arguments while it is queued.
#[derive(Default)]
pub(super) struct HeapCharge(usize);

object!(HeapCharge);

impl HeapCharge {
    /// For work that an isolate at this depth has spawned.
    #[inline]
    pub(super) fn for_queued(work: &dyn Work, depth: u8) -> HeapCharge {
        let mut charge = HeapCharge::default();
        if depth >= HEAP_DEPTH {
            charge.set(work.size());
        }
        charge
    }

    #[inline]
    fn set(&mut self, bytes: usize) {
        if bytes != self.0 {
            HEAP_BYTES.fetch_add(bytes.wrapping_sub(self.0), Ordering::Relaxed);
            self.0 = bytes;
        }
    }
}

impl Drop for HeapCharge {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Whether the isolate that `vm` runs, which is `depth` spawns away from the main program, may spawn another.
#[inline]
pub(super) fn check(vm: &mut Vm, depth: u8) -> Result<(), Refusal> {
    if depth < RECURSIVE_DEPTH {
        return Ok(());
    }
    if depth >= HEAP_DEPTH {
        let bytes = vm.growth().saturating_sub(STARTED_BYTES);
        vm.state::<HeapCharge>().set(bytes);
    }
    let counts = PLACES.rough_counts();
    let bytes = counts.active * STARTED_BYTES
        + counts.queued * QUEUED_BYTES
        + HEAP_BYTES.load(Ordering::Relaxed);
    if bytes <= RECURSION_BYTES.min(limits::max_heap()) {
        return Ok(());
    }
    let complaint = limits::complaint("nested isolates", RECURSION_BYTES);
    Err(Refusal::TooMany(complaint))
}

/// For an isolate that has ended, and whose VM is kept for another.
#[inline]
pub fn release_heap_charge(vm: &mut Vm) {
    vm.state::<HeapCharge>().set(0);
}
