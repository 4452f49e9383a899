//! The pool's places, and the queue for them. Every spawn and every end passes through here, so it takes no lock.
//!
//! One word says how many places are taken and how many entries wait. Changing it *claims* an entry, which is only then
//! taken from the queue. So a place is never free while an entry waits, and no entry is claimed twice.
//!
//! An entry that starts out of turn, in a lent place, stays in the queue as a *gap*. Whoever claims it passes the place on.
//! The queue may not move for a long time, so a lender sweeps the gaps out once they are the greater part of it.

use crate::wake::sync::Ordering::{Relaxed, SeqCst};
use crate::wake::sync::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Injector, yield_now};

/// Fewer gaps than this are not worth sweeping.
const FEW_GAPS: isize = 256;

/// `Places::unplaced` holds a count in its low half. Its high half changes whenever an isolate takes a place back.
const TAKEN_BACK: u64 = 1 << 32;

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

    fn has_started(&self) -> bool;
}

/// Whether one isolate has a place. It has one when it starts.
#[derive(Default)]
pub struct Claim {
    /// Only the isolate itself reads or writes this.
    place: AtomicU8,
    /// Whether a lender is waiting to have the place back. The two race to change it.
    debt: AtomicU8,
}

impl Claim {
    const HELD: u8 = 0;
    const LENT: u8 = 1;
    const GIVEN_UP: u8 = 2;

    const NOT_OWED: u8 = 0;
    const OWED: u8 = 1;
    const REPAID: u8 = 2;

    #[inline]
    pub fn is_held(&self) -> bool {
        self.place.load(Relaxed) == Claim::HELD
    }

    pub fn is_lent(&self) -> bool {
        self.place.load(Relaxed) == Claim::LENT
    }

    /// The lender stops waiting. It has its place again if the borrower has ended with it. Otherwise the borrower keeps it.
    pub fn end_loan(&self, borrower: &Claim) {
        let place = match borrower.debt.swap(Claim::NOT_OWED, SeqCst) {
            Claim::REPAID => Claim::HELD,
            _ => Claim::GIVEN_UP,
        };
        self.place.store(place, Relaxed);
    }

    /// Hands the place back, if a lender is still waiting for it.
    #[inline]
    fn repay(&self) -> bool {
        self.debt.load(SeqCst) == Claim::OWED
            && self
                .debt
                .compare_exchange(Claim::OWED, Claim::REPAID, SeqCst, SeqCst)
                .is_ok()
    }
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
    /// Those that have started and not ended, with a place or without.
    pub active: usize,
    pub queued: usize,
    /// The most places ever in use, up to the size.
    pub started: usize,
}

pub struct Places<T> {
    tally: AtomicU64,
    queue: Injector<T>,
    /// It wraps below zero for a moment if a gap is claimed just as it is made.
    gaps: AtomicUsize,
    is_sweeping: AtomicBool,
    /// How many have started and have no place. See `TAKEN_BACK`.
    unplaced: AtomicU64,
    started: AtomicUsize,
}

impl<T> Default for Places<T> {
    fn default() -> Places<T> {
        Places {
            tally: AtomicU64::new(0),
            queue: Injector::new(),
            gaps: AtomicUsize::new(0),
            is_sweeping: AtomicBool::new(false),
            unplaced: AtomicU64::new(0),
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

    /// Frees a place, and adds `leaving` to the tally in the same step. True if an entry got the place.
    #[inline]
    fn release(&self, size: usize, mut leaving: u64) -> bool {
        loop {
            let step = |tally: Tally| {
                if tally.passes_on(size) {
                    Tally::WAITING
                } else {
                    Tally::ACTIVE
                }
            };
            let before = self.change(|tally| Some(tally.0 + leaving - step(tally)));
            if !before.passes_on(size) {
                return false;
            }
            if self.start_claimed() {
                return true;
            }
            leaving = 0;
        }
    }

    /// An isolate that holds a place runs on without it. True if an entry got the place.
    pub fn give_up(&self, size: usize, claim: &Claim) -> bool {
        claim.place.store(Claim::GIVEN_UP, Relaxed);
        self.unplaced.fetch_add(1, SeqCst);
        self.release(size, 0)
    }

    /// An isolate that gave up its place takes one, even one too many. So it never waits, but entries wait for it.
    pub fn take_back(&self, claim: &Claim) {
        if claim.place.load(Relaxed) == Claim::GIVEN_UP {
            claim.place.store(Claim::HELD, Relaxed);
            self.tally.fetch_add(Tally::ACTIVE, SeqCst);
            self.unplaced.fetch_add(TAKEN_BACK - 1, SeqCst);
        }
    }

    /// A queued entry is about to start in the lender's place. `Claim::end_loan` must follow.
    pub fn lend(&self, lender: &Claim, borrower: &Claim) {
        self.take_back(lender);
        lender.place.store(Claim::LENT, Relaxed);
        borrower.debt.store(Claim::OWED, Relaxed);
        self.unplaced.fetch_add(1, SeqCst);
        let gaps = self.gaps.fetch_add(1, SeqCst).cast_signed();
        if gaps >= FEW_GAPS && 2 * gaps.cast_unsigned() > Tally(self.tally.load(SeqCst)).waiting() {
            self.sweep();
        }
    }

    /// Goes once round the queue, dropping the gaps and putting the other entries back in order.
    #[cold]
    pub fn sweep(&self) {
        if self.is_sweeping.swap(true, SeqCst) {
            return;
        }
        let claim = |tally: Tally| (tally.waiting() > 0).then(|| tally.0 - Tally::WAITING);
        for _ in 0..Tally(self.tally.load(SeqCst)).waiting() {
            let Some(entrant) = self.queue.steal().success() else {
                break;
            };
            // If every entry has been claimed, a claimant is waiting to take this one.
            if entrant.has_started() && self.change(claim).waiting() > 0 {
                self.gaps.fetch_sub(1, SeqCst);
            } else {
                self.queue.push(entrant);
            }
        }
        self.is_sweeping.store(false, SeqCst);
    }

    /// Ends an isolate. Whoever sees the counts change sees what `report` did, and the other way round. True if
    /// `is_drained` may have come to hold.
    #[inline]
    pub fn leave(&self, size: usize, claim: &Claim, report: impl FnOnce()) -> bool {
        if claim.is_held() && !claim.repay() {
            self.release(size, Tally::LEAVING);
        } else {
            // Either this one had no place, or its lender now has one again.
            self.tally.fetch_add(Tally::LEAVING, SeqCst);
            self.unplaced.fetch_sub(1, SeqCst);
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
            if self.leave(size, &Claim::default(), || ()) {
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
        let unplaced = self.unplaced.load(SeqCst);
        // An isolate may move between the two words while they are read. If one did, `unplaced` has changed.
        let is_empty = || self.tally.load(SeqCst) == Tally::SHUT;
        unplaced.is_multiple_of(TAKEN_BACK) && is_empty() && self.unplaced.load(SeqCst) == unplaced
    }

    /// Never waits, and may be out by the few isolates that are changing state.
    #[inline]
    pub fn rough_counts(&self) -> Counts {
        let unplaced = self.unplaced.load(SeqCst);
        let gaps = self.gaps.load(SeqCst);
        self.count(unplaced, gaps, Tally(self.tally.load(SeqCst)))
    }

    /// Every isolate that these counts leave out has reported.
    pub fn counts(&self) -> Counts {
        loop {
            let unplaced = self.unplaced.load(SeqCst);
            let gaps = self.gaps.load(SeqCst);
            let tally = Tally(self.tally.load(SeqCst));
            // Otherwise an isolate that moved between the readings would be missed, or a gap taken off twice.
            if self.gaps.load(SeqCst) == gaps && self.unplaced.load(SeqCst) == unplaced {
                while tally.any_leaving() && Tally(self.tally.load(SeqCst)).any_leaving() {
                    yield_now();
                }
                return self.count(unplaced, gaps, tally);
            }
        }
    }

    #[inline]
    fn count(&self, unplaced: u64, gaps: usize, tally: Tally) -> Counts {
        Counts {
            active: tally.active() + (unplaced % TAKEN_BACK) as usize,
            queued: tally.waiting().saturating_sub_signed(gaps.cast_signed()),
            started: self.started.load(SeqCst),
        }
    }
}
