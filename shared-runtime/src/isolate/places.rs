//! The pool's places, and the queue for them. Every spawn and every end passes through here, so it takes no lock.
//!
//! One word says how many places are taken and how many entries wait. Changing it *claims* an entry, which is only then
//! taken from the queue. So a place is never free while an entry waits, and no entry is claimed twice.
//!
//! An entry that starts out of turn, in a lent place, stays in the queue as a *gap*. Whoever claims it passes the place on.

use crate::wake::sync::{AtomicU64, AtomicUsize, Injector, Ordering::SeqCst, yield_now};

/// Each count is wider than memory, or the number of threads, lets it become.
#[derive(Clone, Copy)]
struct Tally(u64);

impl Tally {
    const WAITING: u64 = 1;
    const ACTIVE: u64 = 1 << 28;
    /// Those that have given up their places, but have not yet said how they ended.
    const LEAVING: u64 = 1 << 52;
    const SHUT: u64 = 1 << 63;

    fn waiting(self) -> usize {
        (self.0 % Tally::ACTIVE) as usize
    }

    fn active(self) -> usize {
        (self.0 % Tally::LEAVING / Tally::ACTIVE) as usize
    }

    fn any_leaving(self) -> bool {
        self.0 % Tally::SHUT >= Tally::LEAVING
    }

    fn is_shut(self) -> bool {
        self.0 >= Tally::SHUT
    }

    /// Whether a place that is given up goes to an entry. One that was admitted beyond the size does not.
    fn passes_on(self, size: usize) -> bool {
        self.waiting() > 0 && self.active() <= size
    }
}

/// What waits in the queue.
pub trait Entrant {
    /// Starts it in a place of its own. False if it has started already.
    fn start(self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    /// The caller must start it.
    Placed,
    /// The caller must `enqueue` it at once.
    Waiting,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    /// Places in use.
    pub active: usize,
    /// Those that run in lent places.
    pub borrowing: usize,
    pub queued: usize,
    /// The most places ever in use, up to the size.
    pub started: usize,
}

pub struct Places<T> {
    tally: AtomicU64,
    queue: Injector<T>,
    /// It wraps below zero for a moment if a gap is claimed just as it is made.
    gaps: AtomicUsize,
    borrowing: AtomicUsize,
    started: AtomicUsize,
}

impl<T> Default for Places<T> {
    fn default() -> Places<T> {
        Places {
            tally: AtomicU64::new(0),
            queue: Injector::new(),
            gaps: AtomicUsize::new(0),
            borrowing: AtomicUsize::new(0),
            started: AtomicUsize::new(0),
        }
    }
}

impl<T: Entrant> Places<T> {
    /// Gives the tally as it was.
    #[inline(always)]
    fn change(&self, to: impl Fn(Tally) -> Option<u64>) -> Tally {
        Tally(
            self.tally
                .fetch_update(SeqCst, SeqCst, |bits| to(Tally(bits)))
                .unwrap_or_else(|bits| bits),
        )
    }

    #[inline]
    pub fn arrive(&self, size: usize) -> Arrival {
        let step = |tally: Tally| {
            if tally.active() < size {
                Tally::ACTIVE
            } else {
                Tally::WAITING
            }
        };
        match self.change(|tally| (!tally.is_shut()).then(|| tally.0 + step(tally))) {
            before if before.is_shut() => Arrival::Refused,
            before if before.active() >= size => Arrival::Waiting,
            before => {
                if before.active() >= self.started.load(SeqCst) {
                    self.started.fetch_max(before.active() + 1, SeqCst);
                }
                Arrival::Placed
            }
        }
    }

    #[inline]
    pub fn enqueue(&self, entrant: T) {
        self.queue.push(entrant);
    }

    /// Starts the entry that the caller has claimed. False if it was a gap.
    #[inline]
    fn start_claimed(&self) -> bool {
        let entrant = loop {
            match self.queue.steal().success() {
                Some(entrant) => break entrant,
                // It has been counted, and is about to be queued.
                None => yield_now(),
            }
        };
        let started = entrant.start();
        if !started {
            self.gaps.fetch_sub(1, SeqCst);
        }
        started
    }

    /// Gives up a place, and counts as leaving from the same step.
    #[inline]
    fn release(&self, size: usize) {
        let mut leaving = Tally::LEAVING;
        loop {
            let step = |tally: Tally| {
                if tally.passes_on(size) {
                    Tally::WAITING
                } else {
                    Tally::ACTIVE
                }
            };
            let before = self.change(|tally| Some(tally.0 + leaving - step(tally)));
            if !before.passes_on(size) || self.start_claimed() {
                return;
            }
            leaving = 0;
        }
    }

    /// A queued entry is about to start in a lent place.
    pub fn note_loan(&self) {
        self.borrowing.fetch_add(1, SeqCst);
        self.gaps.fetch_add(1, SeqCst);
    }

    /// Ends one that has a place, or else a `borrowed` one. Whoever sees the counts change sees what `report` did, and
    /// the other way round. True if `is_drained` may have come to hold.
    #[inline]
    pub fn leave(&self, size: usize, borrowed: bool, report: impl FnOnce()) -> bool {
        if borrowed {
            self.tally.fetch_add(Tally::LEAVING, SeqCst);
            self.borrowing.fetch_sub(1, SeqCst);
        } else {
            self.release(size);
        }
        report();
        self.tally.fetch_sub(Tally::LEAVING, SeqCst) == Tally::SHUT + Tally::LEAVING
    }

    /// Gives the oldest entry a place, even one too many. False if none is queued.
    ///
    /// A place that goes to a gap is given up again, and may be the last. Then this calls `may_be_drained`.
    pub fn force(&self, size: usize, may_be_drained: impl Fn()) -> bool {
        let claim =
            |tally: Tally| (tally.waiting() > 0).then(|| tally.0 + Tally::ACTIVE - Tally::WAITING);
        while self.change(claim).waiting() > 0 {
            if self.start_claimed() {
                return true;
            }
            if self.leave(size, false, || ()) {
                may_be_drained();
            }
        }
        false
    }

    /// Refuses every later arrival.
    pub fn shut(&self) {
        self.tally.fetch_or(Tally::SHUT, SeqCst);
    }

    pub fn is_shut(&self) -> bool {
        Tally(self.tally.load(SeqCst)).is_shut()
    }

    /// Whether it is shut, and all have ended and reported.
    pub fn is_drained(&self) -> bool {
        let is_empty = || self.tally.load(SeqCst) == Tally::SHUT;
        // With no place taken nobody can lend one. A borrower that has left may yet be reporting.
        is_empty() && self.borrowing.load(SeqCst) == 0 && is_empty()
    }

    pub fn counts(&self) -> Counts {
        let borrowing = self.borrowing.load(SeqCst);
        // Gaps that are claimed between the two readings would be taken off the queue's length twice.
        let (gaps, tally) = loop {
            let (gaps, tally) = (self.gaps.load(SeqCst), Tally(self.tally.load(SeqCst)));
            if self.gaps.load(SeqCst) == gaps {
                break (gaps.cast_signed(), tally);
            }
        };
        if tally.any_leaving() {
            while Tally(self.tally.load(SeqCst)).any_leaving() {
                yield_now();
            }
        }
        let (active, started) = (tally.active(), self.started.load(SeqCst));
        Counts {
            active,
            borrowing,
            queued: tally.waiting().saturating_sub_signed(gaps),
            started,
        }
    }
}
