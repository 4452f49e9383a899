//! The pool's threads, queues, sleeping and timers. This file stands in for the runtime's `pool/mod.rs`.

/// Each of loom's threads needs its own.
macro_rules! thread_local {
    ($(#[$doc:meta])* static $name:ident: $kind:ty = const $value:block;) => {
        loom::thread_local!(static $name: $kind = $value);
    };
}

mod clock;
pub mod harness;
#[path = "../../../shared-runtime/src/pool/job.rs"]
mod job;
mod models;
#[allow(dead_code)]
#[path = "../../../shared-runtime/src/pool/sleep.rs"]
mod sleep;
#[allow(dead_code, unused_imports)]
#[path = "../../../shared-runtime/src/pool/thread.rs"]
mod thread;
#[path = "../../../shared-runtime/src/pool/timers.rs"]
mod timers;

mod memory {
    pub fn release() {}
}

use std::ops::Index;
use std::sync::{Arc, OnceLock};

use clock::{Rank, Time, chance};
pub use job::Rest;
use job::{Job, JobCell, Wakeup};
pub use thread::running_job;
use thread::{Seat, Turn};

use crate::sync::{AtomicUsize, Injector, Ordering};

#[derive(Default)]
struct Pool {
    seats: Seats,
    injector: Injector<Arc<JobCell>>,
    timers: timers::Timers,
    sleep: sleep::Sleep,
    releases: AtomicUsize,
    on_stall: OnceLock<fn()>,
    cpu_count: OnceLock<usize>,
    /// How many hold an `Outside`.
    awaited: AtomicUsize,
    /// How many jobs are not done. Loom does not see it, so it orders nothing.
    unfinished: std::sync::atomic::AtomicUsize,
}

loom::lazy_static! {
    static ref POOL: Pool = Pool::default();
}

const TIMER_SHARDS: usize = 2;

fn cpu_count() -> usize {
    *POOL.cpu_count.get().expect("the pool is running")
}

/// Stands in for `boxcar::Vec`.
#[derive(Default)]
struct Seats {
    count: AtomicUsize,
    seats: [OnceLock<Seat>; 3],
}

impl Seats {
    fn push(&self, seat: Seat) -> usize {
        let index = self.count.fetch_add(1, Ordering::Release);
        self.seats[index].get_or_init(|| seat);
        index
    }

    fn count(&self) -> usize {
        self.count.load(Ordering::Acquire)
    }

    fn iter(&self) -> impl Iterator<Item = (usize, &Seat)> {
        (0..self.count()).map(|index| (index, &self[index]))
    }
}

impl Index<usize> for Seats {
    type Output = Seat;

    fn index(&self, index: usize) -> &Seat {
        self.seats[index].get().expect("the thread has started")
    }
}

/// Stands in for `wake::Outside`, whose count is a static.
pub struct Outside;

impl Outside {
    #[track_caller]
    pub fn any() -> bool {
        POOL.awaited.load(Ordering::SeqCst) > 0
    }
}
