//! Admission: the places, used as `admission.rs` uses them.

#[allow(dead_code)]
#[path = "../../shared-runtime/src/isolate/places.rs"]
mod places;

use std::sync::Arc;

use loom::thread::{ThreadId, current};
use places::{Arrival, Counts, Entrant, Places};

use crate::explore::Sabotage::{Relax, Skip};
use crate::explore::{HANG, explore};
use crate::sync::Ordering::{Acquire, Release};
use crate::sync::threads::{block_on, spawn};
use crate::sync::{AtomicUsize, Mutex};
use crate::wake::{Monitor, Queue};

const FILE: &str = "isolate/places.rs";

#[derive(Default)]
struct Admission {
    size: usize,
    places: Places<Entry>,
    log: Mutex<Log>,
    /// How many have reported.
    reports: AtomicUsize,
    draining: Monitor<()>,
}

#[derive(Default)]
struct Log {
    /// In order.
    started: Vec<u8>,
    /// The thread that gave a place to each that still has one.
    placed: Vec<ThreadId>,
    most_placed: usize,
}

struct Entry(Arc<Admission>, u8);

impl Entrant for Entry {
    fn start(self) -> bool {
        let mut log = self.0.log.lock();
        if log.started.contains(&self.1) {
            return false;
        }
        log.started.push(self.1);
        log.placed.push(current().id());
        log.most_placed = log.most_placed.max(log.placed.len());
        true
    }
}

impl Admission {
    /// The entries `0..count` have been submitted.
    fn with(size: usize, count: u8) -> Arc<Admission> {
        let admission = Arc::new(Admission {
            size,
            ..Admission::default()
        });
        (0..count).for_each(|number| _ = admission.submit(number));
        admission
    }

    fn submit(self: &Arc<Admission>, number: u8) -> bool {
        let entry = Entry(self.clone(), number);
        match self.places.arrive(self.size) {
            Arrival::Placed => assert!(entry.start()),
            Arrival::Waiting => self.places.enqueue(entry),
            Arrival::Refused => return false,
        }
        true
    }

    fn lend_to(&self, number: u8) -> bool {
        let mut log = self.log.lock();
        if log.started.contains(&number) {
            return false;
        }
        log.started.push(number);
        drop(log);
        self.places.note_loan();
        true
    }

    fn leave(&self, borrowed: bool) {
        if self.places.leave(self.size, borrowed, || {
            _ = self.reports.fetch_add(1, Release)
        }) {
            self.wake_drainers();
        }
    }

    fn wake_drainers(&self) {
        self.draining.lock().wake_all(Queue::Readers);
    }

    fn relieve(&self) -> bool {
        self.places.force(self.size, || self.wake_drainers())
    }

    /// Ends one to which this thread gave a place. False if there is none.
    fn end_one(&self) -> bool {
        let own = self
            .log
            .lock()
            .placed
            .extract_if(.., |thread| *thread == current().id())
            .next();
        own.inspect(|_| self.leave(false)).is_some()
    }

    fn end_all(&self) {
        while self.end_one() {}
    }

    /// Gives how many had reported by then.
    fn drained(&self) -> usize {
        block_on(
            self.draining
                .until(Queue::Readers, |_| self.places.is_drained().then_some(())),
        );
        self.reports.load(Acquire)
    }

    fn assert_all_ended(&self, count: usize, most_placed: usize) {
        let (counts, log) = (self.places.counts(), self.log.lock());
        assert_eq!(
            (log.started.len(), self.reports.load(Acquire)),
            (count, count),
            "an entry was lost"
        );
        assert!(log.most_placed <= most_placed, "too many were placed");
        assert!(
            matches!(
                counts,
                Counts {
                    active: 0,
                    borrowing: 0,
                    queued: 0,
                    ..
                }
            ),
            "left over: {counts:?}"
        );
    }
}

#[test]
fn one_place_goes_to_each_entry_in_turn() {
    explore(4, || {
        let admission = Admission::with(1, 1);
        let submitter = spawn(&admission, |admission| {
            (1..4).for_each(|number| _ = admission.submit(number));
            admission.end_all();
        });
        admission.end_all();
        submitter.join();
        admission.assert_all_ended(4, 1);
        assert_eq!(admission.log.lock().started, [0, 1, 2, 3]);
    });
}

#[test]
fn arrivals_and_ends_race_for_two_places() {
    explore(3, || {
        let admission = Admission::with(2, 1);
        let submitters = [
            spawn(&admission, |admission| {
                _ = (admission.submit(1), admission.end_all())
            }),
            spawn(&admission, |admission| {
                _ = (
                    admission.submit(2),
                    admission.submit(3),
                    admission.end_all(),
                )
            }),
        ];
        admission.end_all();
        submitters
            .into_iter()
            .for_each(|submitter| submitter.join());
        admission.assert_all_ended(4, 2);
        assert!(
            (admission.log.lock().most_placed..=2).contains(&admission.places.counts().started)
        );
    });
}

#[test]
fn a_loan_and_a_free_place_race_for_one_entry() {
    explore(4, || {
        let admission = Admission::with(2, 4);
        // The lender has one of the two places.
        admission.log.lock().placed.pop();
        let lender = spawn(&admission, |admission| {
            if admission.lend_to(2) {
                admission.leave(true);
            }
            admission.leave(false);
            admission.end_all();
        });
        admission.end_all();
        lender.join();
        admission.assert_all_ended(4, 2);
    })
    .fails_if(Skip, FILE, "self.borrowing.fetch_sub(", "left over")
    .fails_if(Skip, FILE, "self.gaps.fetch_add(", "left over");
}

#[test]
fn a_place_beyond_the_size_is_not_passed_on() {
    explore(4, || {
        let admission = Admission::with(1, 4);
        let watchdog = spawn(&admission, |admission| {
            admission.relieve() && admission.end_one()
        });
        admission.end_one();
        assert!(watchdog.join());
        let counts = admission.places.counts();
        assert_eq!((counts.active, counts.queued), (1, 1));
    });
}

#[test]
fn forcing_a_place_loses_no_entry() {
    explore(4, || {
        let admission = Admission::with(1, 4);
        let watchdog = spawn(&admission, |admission| {
            admission.relieve().then(|| admission.end_all())
        });
        admission.end_all();
        watchdog.join();
        admission.assert_all_ended(4, 2);
    });
}

#[test]
fn draining_waits_for_the_report_of_each_that_was_not_refused() {
    explore(4, || {
        let admission = Admission::with(1, 1);
        let drainer = spawn(&admission, |admission| {
            admission.places.shut();
            admission.drained()
        });
        let count = 1 + usize::from(admission.submit(1));
        admission.end_all();
        assert_eq!(drainer.join(), count, "drained too soon");
        admission.assert_all_ended(count, 1);
    })
    .fails_if(
        Relax,
        FILE,
        "self.tally.fetch_sub(Tally::LEAVING",
        "drained too soon",
    )
    .fails_if(Skip, FILE, "self.tally.fetch_or(Tally::SHUT", HANG);
}

#[test]
fn draining_waits_for_a_borrower_that_outlives_its_lender() {
    explore(4, || {
        let admission = Admission::with(1, 2);
        assert!(admission.lend_to(1));
        admission.places.shut();
        let drainer = spawn(&admission, |admission| admission.drained());
        let borrower = spawn(&admission, |admission| admission.leave(true));
        admission.end_all();
        borrower.join();
        assert_eq!(drainer.join(), 2, "drained too soon");
    })
    .fails_if(
        Skip,
        FILE,
        "&& self.borrowing.load(SeqCst) == 0",
        "drained too soon",
    );
}

#[test]
fn draining_ends_when_the_last_place_was_forced_on_a_gap() {
    explore(4, || {
        let admission = Admission::with(1, 2);
        assert!(admission.lend_to(1));
        admission.leave(true);
        admission.places.shut();
        let drainer = spawn(&admission, |admission| admission.drained());
        let watchdog = spawn(&admission, |admission| admission.relieve());
        admission.end_all();
        assert!(!watchdog.join());
        assert_eq!(drainer.join(), 2);
    });
}

#[test]
fn the_counts_agree_with_the_reports() {
    explore(4, || {
        let admission = Admission::with(1, 2);
        assert!(admission.lend_to(1));
        let observer = spawn(&admission, |admission| {
            let before = admission.reports.load(Acquire);
            let Counts {
                active, borrowing, ..
            } = admission.places.counts();
            let ended = 2 - active - borrowing;
            assert!(
                (before..=admission.reports.load(Acquire)).contains(&ended),
                "the counts disagree"
            );
        });
        admission.leave(true);
        admission.end_all();
        observer.join();
    })
    .fails_if(
        Relax,
        FILE,
        "self.tally.fetch_sub(Tally::LEAVING",
        "the counts disagree",
    );
}

#[test]
fn an_entry_that_stays_queued_is_always_counted() {
    explore(4, || {
        let admission = Admission::with(1, 5);
        assert!(admission.lend_to(1) && admission.lend_to(2));
        let watchdog = spawn(&admission, |admission| admission.places.counts().queued);
        admission.end_one();
        assert!(matches!(watchdog.join(), 1 | 2), "the queue was miscounted");
    });
}
