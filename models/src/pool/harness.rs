//! Runs closures as jobs until the pool stalls, by when all must be done.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use loom::cell::Cell;

use super::{Job, JobCell, POOL, Rest, Turn, thread};
use crate::sync::threads;

pub const STRANDED: &str = "the pool stalled before every job was done";

struct Closure<F> {
    run: F,
    is_pinned: bool,
    /// Lets loom see whether each run happens after the last.
    body: Cell<()>,
}

impl<F: FnMut(&mut Turn) -> Rest + Send> Job for Closure<F> {
    fn run(&mut self, turn: &mut Turn) -> Rest {
        self.body.set(());
        let rest = (self.run)(turn);
        self.body.set(());
        POOL.unfinished
            .fetch_sub(matches!(rest, Rest::Done).into(), Relaxed);
        rest
    }

    fn is_pinned(&self) -> bool {
        self.is_pinned
    }
}

pub fn job(run: impl FnMut(&mut Turn) -> Rest + Send + 'static) -> Box<dyn Job> {
    job_with(false, run)
}

pub fn job_with(
    is_pinned: bool,
    run: impl FnMut(&mut Turn) -> Rest + Send + 'static,
) -> Box<dyn Job> {
    POOL.unfinished.fetch_add(1, Relaxed);
    Box::new(Closure {
        run,
        is_pinned,
        body: Cell::new(()),
    })
}

/// Spawns a job that runs once.
pub fn spawn(work: impl FnOnce() + Send + 'static) {
    let mut work = Some(work);
    thread::schedule(JobCell::new(job(move |_| {
        work.take().expect("a job that is done never runs again")();
        Rest::Done
    })));
}

/// Does `work` on a thread outside the pool, which holds an `Outside` meanwhile.
pub fn outside(work: impl FnOnce() + 'static) {
    POOL.awaited.fetch_add(1, SeqCst);
    threads::detach(|| {
        work();
        if POOL.awaited.fetch_sub(1, SeqCst) == 1 {
            POOL.sleep.wake_any();
        }
    });
}

/// Makes this thread the first of a pool of that size.
pub fn run(cpu_count: usize, first: Box<dyn Job>) -> ! {
    POOL.cpu_count.get_or_init(|| cpu_count);
    POOL.on_stall.get_or_init(|| on_stall);
    thread::work(Some(JobCell::new(first)))
}

fn on_stall() {
    assert!(POOL.unfinished.load(Relaxed) == 0, "{STRANDED}");
    threads::exit();
}
