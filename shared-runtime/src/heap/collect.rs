//! The collector: generational mark and sweep, with sticky marks.
//!
//! An object stays marked once it survives, and is then *old*. A minor collection stops at marked objects,
//! so it relies on this invariant: **an old object that may point at a young one is in `remembered`.** The
//! write barrier keeps it, and `BRAID_GC_STRESS` checks it.

#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::LazyLock;

use super::class::ClassTable;
use super::object::body_of;
use super::prefetch::{Prefetcher, prefetch};
use super::quota::Quota;
use super::{Header, Heap, Kind, Trace, Value, Verdict, record, text};

/// The least allocation between collections. It fits a core's own cache.
const NURSERY_BYTES: usize = 512 * 1024;
/// The nursery grows to this while much survives, which gives that time to die.
const LARGEST_NURSERY_BYTES: usize = 16 * 1024 * 1024;
/// Allocating this much between collections pays for marking one byte.
const BYTES_PER_SURVIVOR: usize = 16;
/// The least growth of the old generation between major collections.
const MAJOR_BYTES: usize = 4 * 1024 * 1024;
/// One collection in this many is major in a small heap, where that costs little. Old garbage then cannot creep up.
const SMALL_MAJOR_EVERY: u32 = 32;
const MAX_EXTRA_HEADROOM_BYTES: usize = 64 * 1024 * 1024;
/// The least memory outside the heap that must be charged to it before that brings on a major collection.
const EXTERNAL_BYTES: usize = 16 * 1024 * 1024;

/// Under stress, one more safepoint passes between collections for each this many live bytes.
const STRESS_BYTES: usize = 2048;
/// Under stress, a heap below this size is collected at every safepoint.
const STRESS_SMALL_BYTES: usize = 32 * 1024;

static STRESS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("BRAID_GC_STRESS").is_some_and(|v| v != "0"));

pub struct Tracer<'heap> {
    colour: u8,
    /// Otherwise old objects are marked already.
    pub(crate) is_major: bool,
    /// Reached, but not yet marked.
    fetching: Prefetcher,
    /// Marked, but not yet scanned.
    pending: Vec<NonNull<Header>>,
    pub(super) classes: &'heap ClassTable,
    /// How many values have been looked at, as a measure of work.
    visits: usize,
    /// Stacks and channels' buffers change too often to be counted with their owners, so they count only towards the quota.
    pub(crate) unowned_bytes: usize,
}

impl Tracer<'_> {
    #[inline(always)]
    pub(super) fn mark(&mut self, value: Value) {
        self.visits += 1;
        if let Some(fetched) = value.header().and_then(|object| self.fetching.push(object)) {
            self.mark_now(fetched);
        }
    }

    #[inline(always)]
    fn mark_now(&mut self, object: NonNull<Header>) {
        // SAFETY: reachable objects are alive. Immortal ones have both colours, so they are only read.
        unsafe {
            let flags = &raw mut (*object.as_ptr()).flags;
            if *flags & self.colour == 0 {
                *flags = *flags & !Header::COLOURS | self.colour | Header::CLEAN;
                self.pending.push(object);
            }
        }
    }

    /// Marks what an object holds, and gives its size.
    #[inline(always)]
    fn scan(&mut self, object: NonNull<Header>) -> usize {
        // SAFETY: the object is alive, its kind says how it is laid out, and nothing else is running.
        unsafe {
            let header = object.read();
            header.class.trace(self);
            match header.kind {
                Kind::Free => panic!("the collector met a freed object"),
                Kind::Str => {
                    text::holder(object).trace(self);
                    text::size(object)
                }
                Kind::Cell | Kind::Closure | Kind::Instance => {
                    let values = record::values(object).as_ref();
                    values.trace(self);
                    size_of::<Header>() * 2 + size_of_val(values)
                }
                Kind::List | Kind::Checked | Kind::Dict | Kind::Class | Kind::Boxed => {
                    let body = body_of(object).as_ref();
                    body.trace(self);
                    size_of::<Header>() * 2 + size_of_val(body) + body.footprint()
                }
            }
        }
    }

    /// Scans until nothing is pending, and gives the size of all that it scanned.
    fn drain(&mut self) -> usize {
        let mut bytes = 0;
        loop {
            while let Some(object) = self.pending.pop() {
                // What was marked long ago has left the cache again.
                if let Some(&soon) = self.pending.iter().nth_back(4) {
                    prefetch(soon, 3);
                }
                bytes += self.scan(object);
            }
            let Some(object) = self.fetching.pop() else {
                return bytes;
            };
            self.mark_now(object);
        }
    }
}

pub struct Collector {
    colour: u8,
    remembered: Vec<NonNull<Header>>,
    pending: Vec<NonNull<Header>>,
    /// Bytes that may yet be allocated before the next collection.
    allowance: isize,
    nursery_bytes: usize,
    /// With more than this in the nursery, an isolate collects before it waits.
    rest_bytes: usize,
    /// What the last collection spent on roots and remembered objects, in bytes scanned.
    overhead: usize,
    old_bytes: usize,
    major_at: usize,
    /// Fuel set aside while the counter is being used to ask for a collection.
    banked_fuel: i32,
    stress: bool,
    /// Whether every safepoint stops: under stress, or while the quota has a verdict to deliver.
    watchful: bool,
    quota: Quota,
    collections: u32,
    /// Bytes allocated since the last collection.
    young_bytes: usize,
    /// Bytes allocated before the last collection.
    earlier_bytes: usize,
    /// What `charge_external` has counted since the last major collection.
    external_bytes: usize,
    /// The most bytes in use since `collect_everything`, and how many that left.
    peak_bytes: usize,
    settled_bytes: usize,
}

impl Collector {
    pub(super) fn new() -> Collector {
        Collector {
            colour: 1,
            remembered: Vec::new(),
            pending: Vec::new(),
            allowance: NURSERY_BYTES as isize,
            nursery_bytes: NURSERY_BYTES,
            rest_bytes: NURSERY_BYTES,
            overhead: 0,
            old_bytes: 0,
            major_at: MAJOR_BYTES,
            banked_fuel: 0,
            stress: *STRESS,
            watchful: *STRESS,
            quota: Quota::new(),
            collections: 0,
            young_bytes: 0,
            earlier_bytes: 0,
            external_bytes: 0,
            peak_bytes: 0,
            settled_bytes: 0,
        }
    }
}

impl Heap {
    #[inline(always)]
    pub(crate) fn allocate(&mut self, bytes: usize) -> NonNull<Header> {
        self.space
            .take(bytes)
            .unwrap_or_else(|| self.allocate_slowly(bytes))
    }

    #[cold]
    #[inline(never)]
    fn allocate_slowly(&mut self, bytes: usize) -> NonNull<Header> {
        let (cell, gained) = self.space.refill(bytes);
        self.charge(gained);
        cell
    }

    /// Counts memory towards the next collection.
    #[inline(always)]
    pub fn charge(&mut self, bytes: usize) {
        if bytes > 0 {
            self.collector.young_bytes += bytes;
            self.collector.allowance -= bytes as isize;
            if self.collector.allowance < 0 && self.fuel > 0 {
                self.collector.banked_fuel += std::mem::take(&mut self.fuel);
            }
        }
    }

    /// Likewise for an object that has grown.
    #[inline(never)]
    pub(super) fn charge_growth(&mut self, object: NonNull<Header>, bytes: usize) {
        // SAFETY: the object is alive, by rules 1 and 2.
        if unsafe { object.read() }.flags & Header::COLOURS != 0 {
            self.collector.quota.uncounted += bytes;
        }
        self.charge(bytes);
    }

    /// Likewise for a stack or a channel's buffer.
    pub(crate) fn charge_unowned(&mut self, bytes: usize) {
        if self.collector.quota.is_set() {
            self.collector.quota.uncounted += bytes;
            self.charge(bytes);
        }
    }

    /// Counts memory elsewhere, such as in another isolate, that an object of this heap keeps alive. Enough of it
    /// brings on a major collection, since that object may be small and old, and dead.
    pub fn charge_external(&mut self, bytes: usize) {
        let collector = &mut self.collector;
        collector.external_bytes += bytes;
        if collector.external_bytes > EXTERNAL_BYTES.max(collector.old_bytes) {
            self.request_major_collection();
        }
    }

    /// Roughly how many bytes have ever been allocated.
    pub(crate) fn total_allocated(&self) -> usize {
        self.collector.earlier_bytes + self.collector.young_bytes
    }

    #[inline(always)]
    pub(crate) fn verdict(&self) -> Option<Verdict> {
        self.collector.quota.verdict
    }

    pub(crate) fn dismiss_verdict(&mut self) {
        (self.collector.quota.verdict, self.collector.watchful) = (None, self.collector.stress);
    }

    /// Whether it held more than `--max-heap` when it was last measured.
    pub(crate) fn is_over_quota(&self) -> bool {
        self.collector.quota.is_exceeded()
    }

    /// Makes the next safepoint collect everything, as when descriptors have run out.
    pub fn request_major_collection(&mut self) {
        self.collector.major_at = 0;
        self.charge(self.collector.allowance.max(0) as usize + 1);
    }

    pub(crate) fn is_major_collection_requested(&self) -> bool {
        self.collector.major_at == 0
    }

    #[inline(always)]
    pub(crate) fn barrier(&mut self, object: NonNull<Header>) {
        // SAFETY: the object is alive, by rules 1 and 2.
        if unsafe { object.read() }.flags & Header::CLEAN != 0 {
            self.remember(object);
        }
    }

    /// The barrier for storing one known value.
    #[inline(always)]
    pub(super) fn barrier_for(&mut self, object: NonNull<Header>, stored: Value) {
        if stored.is_object() {
            self.barrier(object);
        }
    }

    #[cold]
    #[inline(never)]
    fn remember(&mut self, mut object: NonNull<Header>) {
        // SAFETY: the object is alive, and ours, as immortal ones are never `CLEAN`.
        unsafe { object.as_mut() }.flags &= !Header::CLEAN;
        self.collector.remembered.push(object);
    }

    /// Lets this many safepoints pass before the running coroutine is interrupted.
    #[inline(always)]
    pub(crate) fn refuel(&mut self, fuel: i32) {
        (self.fuel, self.collector.banked_fuel) = if self.collector.watchful {
            (0, fuel)
        } else {
            (fuel, 0)
        };
    }

    pub(crate) fn fuel_left(&self) -> i32 {
        self.fuel.max(0) + self.collector.banked_fuel
    }

    /// After a collection, takes back fuel that was set aside. False if there is none.
    pub(crate) fn withdraw_fuel(&mut self) -> bool {
        let collector = &mut self.collector;
        let banked = collector.banked_fuel;
        self.fuel = if collector.watchful { 0 } else { banked };
        collector.banked_fuel -= self.fuel.max(1).min(banked);
        banked > 0
    }

    /// Called once at each safepoint that stops.
    #[inline(always)]
    pub(crate) fn wants_collection(&mut self) -> bool {
        if self.collector.stress {
            self.add_stress();
        }
        self.collector.allowance < 0
    }

    #[cold]
    fn add_stress(&mut self) {
        if self.space.has_young() || !self.collector.remembered.is_empty() {
            let interval =
                self.collector.old_bytes.saturating_sub(STRESS_SMALL_BYTES) / STRESS_BYTES + 1;
            self.collector.allowance -= (NURSERY_BYTES / interval) as isize + 1;
        }
    }

    /// The most that the heap has grown by since `collect_everything`.
    #[inline]
    pub(crate) fn growth(&self) -> usize {
        let Collector {
            old_bytes,
            young_bytes,
            peak_bytes,
            settled_bytes,
            ..
        } = self.collector;
        peak_bytes
            .max(old_bytes + young_bytes)
            .saturating_sub(settled_bytes)
    }

    /// Little is alive while an isolate waits, so a large nursery is best emptied then, while the cache still holds it.
    #[inline(always)]
    pub(crate) fn wants_collection_at_rest(&self) -> bool {
        self.collector.young_bytes > self.collector.rest_bytes
    }

    /// Only for a safepoint. The nursery keeps its size, as it says how much is alive between waits.
    pub(crate) fn collect_at_rest(&mut self, roots: &dyn Trace) {
        let Collector {
            old_bytes,
            nursery_bytes,
            ..
        } = self.collector;
        self.collect(roots);
        let collector = &mut self.collector;
        let work = collector.old_bytes.saturating_sub(old_bytes) + collector.overhead;
        collector.rest_bytes = NURSERY_BYTES.max(work * BYTES_PER_SURVIVOR);
        collector.nursery_bytes = collector.nursery_bytes.max(nursery_bytes);
        collector.allowance = collector
            .allowance
            .max(collector.nursery_bytes.min(collector.quota.step()) as isize);
    }

    /// A major collection, which also starts `growth` afresh.
    pub(crate) fn collect_everything(&mut self, roots: &dyn Trace) {
        (self.collector.major_at, self.collector.nursery_bytes) = (0, NURSERY_BYTES);
        self.collect(roots);
        (self.collector.peak_bytes, self.collector.settled_bytes) = (0, self.collector.old_bytes);
        (self.collector.pending, self.collector.remembered) = (Vec::new(), Vec::new());
    }

    /// Only for a safepoint, as rule 2 says.
    pub(crate) fn collect(&mut self, roots: &dyn Trace) {
        let collector = &mut self.collector;
        collector.earlier_bytes += collector.young_bytes;
        collector.peak_bytes = collector
            .peak_bytes
            .max(collector.old_bytes + std::mem::take(&mut collector.young_bytes));
        collector.collections = collector.collections.wrapping_add(1);
        let major = collector.old_bytes >= collector.major_at
            || collector.old_bytes < NURSERY_BYTES
                && collector.collections.is_multiple_of(SMALL_MAJOR_EVERY)
            || collector.quota.wants_measuring(collector.old_bytes)
            || collector.stress && collector.collections.is_multiple_of(8);
        let old_before = collector.old_bytes;
        if major {
            collector.colour ^= Header::COLOURS;
            collector.remembered.clear();
            collector.old_bytes = 0;
            collector.external_bytes = 0;
        }

        let pending = std::mem::take(&mut collector.pending);
        let mut tracer = Tracer {
            colour: collector.colour,
            is_major: major,
            fetching: Prefetcher::new(),
            pending,
            classes: &self.classes,
            visits: 0,
            unowned_bytes: 0,
        };
        roots.trace(&mut tracer);
        self.classes.trace_built_in(&mut tracer);
        for mut object in collector.remembered.drain(..) {
            // SAFETY: an old object lives at least until the next major collection.
            unsafe { object.as_mut() }.flags |= Header::CLEAN;
            tracer.scan(object);
        }
        collector.overhead = tracer.visits * size_of::<Value>();
        let survived = tracer.drain();
        collector.old_bytes += survived;
        if major {
            collector.quota.measure(survived, tracer.unowned_bytes);
            collector.watchful = collector.stress || collector.quota.verdict.is_some();
        }
        if collector.stress {
            verify(&mut tracer, self.space.cells());
        }
        collector.pending = tracer.pending;

        let colour = collector.colour;
        self.classes.forget(|class| !is_marked(class, colour));
        match major {
            true => self
                .space
                .sweep_all(colour, collector.nursery_bytes - NURSERY_BYTES),
            false => self
                .space
                .sweep_young(collector.nursery_bytes > 2 * NURSERY_BYTES),
        }

        if major {
            // A heap that is all live is still being built, and would only be marked again.
            let headroom = if survived >= old_before - old_before / 8 {
                3
            } else {
                1
            };
            collector.major_at = survived
                + (survived * headroom)
                    .min(survived + MAX_EXTRA_HEADROOM_BYTES)
                    .max(MAJOR_BYTES);
        } else {
            let wanted =
                (survived * BYTES_PER_SURVIVOR).clamp(NURSERY_BYTES, LARGEST_NURSERY_BYTES);
            collector.nursery_bytes =
                wanted.max(collector.nursery_bytes - collector.nursery_bytes / 8);
            collector.rest_bytes =
                NURSERY_BYTES.max(collector.rest_bytes - collector.rest_bytes / 8);
        }
        // Roots and remembered objects are scanned every time, so allocation must pay for them.
        let allowance = collector
            .nursery_bytes
            .max(collector.overhead * 2)
            .min(collector.quota.step());
        collector.allowance = if collector.stress {
            NURSERY_BYTES
        } else {
            allowance
        } as isize;
        if collector.quota.wants_measuring(collector.old_bytes) {
            self.collect(roots);
        }
    }
}

fn is_marked(value: Value, colour: u8) -> bool {
    // SAFETY: nothing is freed until the sweep.
    value
        .header()
        .is_none_or(|header| unsafe { header.as_ref() }.flags & colour != 0)
}

/// Checks that marking is complete: a missing barrier leaves a marked object holding an unmarked one.
fn verify(tracer: &mut Tracer, cells: impl Iterator<Item = NonNull<Header>>) {
    for cell in cells {
        // SAFETY: every cell starts with a header.
        let header = unsafe { cell.read() };
        if header.flags & tracer.colour != 0 {
            tracer.scan(cell);
            assert!(
                tracer.drain() == 0,
                "a {:?} of {:?} was written with no barrier",
                header.kind,
                header.class
            );
        }
    }
}
