//! Admission: the places, used as `admission.rs` uses them.

#[allow(dead_code)]
#[path = "../../shared-runtime/src/isolate/places.rs"]
mod places;

use std::sync::Arc;

use loom::thread::{ThreadId, current};
use places::{Arrival, Claim, Counts, Entrant, Places};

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

    fn has_started(&self) -> bool {
        self.0.log.lock().started.contains(&self.1)
    }
}

/// An entry that runs in a lent place.
#[derive(Default)]
struct Loan {
    lender: Claim,
    borrower: Claim,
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

    /// `None` if the entry has started already.
    fn lend_to(&self, number: u8) -> Option<Arc<Loan>> {
        let mut log = self.log.lock();
        if log.started.contains(&number) {
            return None;
        }
        log.started.push(number);
        drop(log);
        let loan = Arc::new(Loan::default());
        self.places.lend(&loan.lender, &loan.borrower);
        Some(loan)
    }

    /// Runs an entry in a lent place, and has the place back, so that only a gap is left.
    fn run_out_of_turn(&self, number: u8) -> bool {
        let Some(loan) = self.lend_to(number) else {
            return false;
        };
        self.leave(&loan.borrower);
        loan.lender.end_loan(&loan.borrower);
        assert!(loan.lender.is_held(), "the place did not come back");
        true
    }

    /// Takes one that has a place out of the log, for a model to end by hand.
    fn single_out(&self) {
        self.log.lock().placed.pop();
    }

    fn leave(&self, claim: &Claim) {
        if self
            .places
            .leave(self.size, claim, || _ = self.reports.fetch_add(1, Release))
        {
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
        own.inspect(|_| self.leave(&Claim::default())).is_some()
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
        admission.single_out();
        let lender = spawn(&admission, |admission| {
            admission.run_out_of_turn(2);
            admission.leave(&Claim::default());
            admission.end_all();
        });
        admission.end_all();
        lender.join();
        admission.assert_all_ended(4, 2);
    })
    .fails_if(Skip, FILE, "self.unplaced.fetch_sub(", "left over")
    .fails_if(Skip, FILE, "self.gaps.fetch_add(", "left over");
}

#[test]
fn a_place_beyond_the_size_is_not_passed_on() {
    explore(4, || {
        let admission = Admission::with(1, 4);
        let other = spawn(&admission, |admission| {
            admission.relieve() && admission.end_one()
        });
        admission.end_one();
        assert!(other.join());
        let counts = admission.places.counts();
        assert_eq!((counts.active, counts.queued), (1, 1));
    });
}

#[test]
fn forcing_a_place_loses_no_entry() {
    explore(4, || {
        let admission = Admission::with(1, 4);
        let other = spawn(&admission, |admission| {
            admission.relieve().then(|| admission.end_all())
        });
        admission.end_all();
        other.join();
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
fn a_lender_that_stops_waiting_races_its_borrower_for_the_place() {
    explore(4, || {
        let admission = Admission::with(1, 3);
        admission.single_out();
        let loan = admission.lend_to(1).unwrap();
        let shared = Arc::new((admission.clone(), loan.clone()));
        let borrower = spawn(&shared, |shared| {
            let (admission, loan) = &**shared;
            admission.leave(&loan.borrower);
            admission.end_all();
        });
        loan.lender.end_loan(&loan.borrower);
        admission.leave(&loan.lender);
        admission.end_all();
        borrower.join();
        admission.assert_all_ended(3, 1);
    });
}

#[test]
fn a_place_that_is_given_up_goes_to_an_entry_that_is_arriving() {
    explore(4, || {
        let admission = Admission::with(1, 1);
        admission.single_out();
        let submitter = spawn(&admission, |admission| {
            admission.submit(1);
            admission.end_all();
        });
        let waiter = Claim::default();
        admission.places.give_up(1, &waiter);
        admission.end_all();
        submitter.join();
        assert_eq!(admission.reports.load(Acquire), 1, "an entry starved");
        admission.leave(&waiter);
        admission.assert_all_ended(2, 1);
    });
}

#[test]
fn draining_waits_for_one_that_gives_up_its_place_and_takes_it_back() {
    explore(4, || {
        let admission = Admission::with(1, 1);
        admission.places.shut();
        let drainer = spawn(&admission, |admission| admission.drained());
        let claim = Claim::default();
        for _ in 0..2 {
            admission.places.give_up(1, &claim);
            admission.places.take_back(&claim);
        }
        admission.leave(&claim);
        assert_eq!(drainer.join(), 1, "drained too soon");
    })
    .fails_if(Skip, FILE, "self.tally.fetch_add(Tally::ACTIVE", HANG);
}

#[test]
fn sweeping_loses_no_entry_while_places_are_passed_on() {
    explore(3, || {
        let admission = Admission::with(2, 6);
        admission.single_out();
        assert!(admission.run_out_of_turn(3) && admission.run_out_of_turn(5));
        let sweeper = spawn(&admission, |admission| {
            admission.places.sweep();
            admission.leave(&Claim::default());
            admission.end_all();
        });
        admission.end_all();
        sweeper.join();
        admission.assert_all_ended(6, 2);
    });
}

#[test]
fn sweeping_keeps_the_order_of_the_queue() {
    explore(1, || {
        let admission = Admission::with(1, 5);
        assert!(admission.run_out_of_turn(2));
        admission.places.sweep();
        assert_eq!(admission.places.counts().queued, 3);
        admission.end_all();
        assert_eq!(admission.log.lock().started, [0, 2, 1, 3, 4]);
    });
}

#[test]
fn draining_ends_when_the_last_place_was_forced_on_a_gap() {
    explore(4, || {
        let admission = Admission::with(1, 2);
        assert!(admission.run_out_of_turn(1));
        admission.places.shut();
        let drainer = spawn(&admission, |admission| admission.drained());
        let other = spawn(&admission, |admission| admission.relieve());
        admission.end_all();
        assert!(!other.join());
        assert_eq!(drainer.join(), 2);
    });
}

#[test]
fn the_counts_agree_with_the_reports() {
    explore(4, || {
        let admission = Admission::with(1, 2);
        admission.single_out();
        let loan = admission.lend_to(1).unwrap();
        let observer = spawn(&admission, |admission| {
            let before = admission.reports.load(Acquire);
            let ended = 2 - admission.places.counts().active;
            assert!(
                (before..=admission.reports.load(Acquire)).contains(&ended),
                "the counts disagree"
            );
        });
        admission.leave(&loan.borrower);
        loan.lender.end_loan(&loan.borrower);
        admission.leave(&loan.lender);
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
        assert!(admission.run_out_of_turn(1) && admission.run_out_of_turn(2));
        let other = spawn(&admission, |admission| admission.places.counts().queued);
        admission.end_one();
        assert!(matches!(other.join(), 1 | 2), "the queue was miscounted");
    });
}
