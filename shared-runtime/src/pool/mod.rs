//! Work-stealing threads that run opaque jobs. `README.md`, beside this file, explains how they sleep and wake.

mod background;
mod chance;
mod clock;
mod job;
mod memory;
mod sleep;
mod thread;
mod timers;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, LazyLock, OnceLock};

use crossbeam_deque::Injector;

pub use background::{Background, detach, sleep, within};
pub(crate) use chance::{Rank, chance};
pub(crate) use clock::work_clock;
pub use clock::{Time, uptime, wall_clock};
use job::JobCell;
pub use job::{Job, Rest, Wakeup};
pub(crate) use thread::{STACK_BYTES, is_pool_thread};
pub use thread::{Turn, release_memory, running_job};

use crate::wake::Outside;

/// Threads beyond this many share their timers' locks, since each look at the timers reads every shard.
const TIMER_SHARDS: usize = 8;

/// How many threads the pool may start, the main one included.
pub fn cpu_count() -> usize {
    static COUNT: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *COUNT
}

struct Pool {
    /// By thread. Each appears as its thread starts.
    seats: boxcar::Vec<thread::Seat>,
    /// Jobs woken from outside the pool.
    injector: Injector<Arc<JobCell>>,
    timers: timers::Timers,
    sleep: sleep::Sleep,
    /// How many times `release_memory` has been asked for.
    releases: AtomicUsize,
    on_stall: OnceLock<fn()>,
}

static POOL: LazyLock<Pool> = LazyLock::new(|| Pool {
    seats: boxcar::Vec::new(),
    injector: Injector::new(),
    timers: timers::Timers::default(),
    sleep: sleep::Sleep::default(),
    releases: AtomicUsize::new(0),
    on_stall: OnceLock::new(),
});

/// Schedules a new job. It lives until it is done, or until nothing holds its waker.
pub fn spawn(job: Box<dyn Job>) {
    thread::schedule(JobCell::new(job));
}

/// Makes the run repeatable: one thread, and a clock that follows the work done. Call it before anything is spawned.
pub(crate) fn simulate(seed: Option<u64>, virtual_time: bool) {
    seed.into_iter().for_each(chance::seed);
    clock::WorkClock::install(virtual_time);
    POOL.sleep.start_no_threads();
}

/// Makes this thread the pool's first. A job ends the process.
///
/// `on_stall` is called when no job can ever run again. It must start one, or end the process.
pub fn run(first: Box<dyn Job>, on_stall: fn()) -> ! {
    POOL.on_stall.get_or_init(|| on_stall);
    Outside::on_none_left(|| {
        if !thread::is_pool_thread() {
            POOL.sleep.wake_any();
        }
    });
    match work_clock() {
        Some(clock) => thread::work_alone(JobCell::new(first), clock, on_stall),
        None => thread::work(Some(JobCell::new(first))),
    }
}
