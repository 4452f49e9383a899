//! No job waits while a thread is idle, and the pool stalls when nothing can run, and only then.
//!
//! A job that waits for a `Signal` stands for one in a long native call: its thread does nothing else.

use std::sync::Arc;
use std::time::Duration;

use loom::thread::current;

use super::harness::{STRANDED, job, job_with, outside, run, spawn};
use super::{Job, JobCell, Rest, Time, Turn, Wakeup, running_job, thread};
use crate::explore::Sabotage::{Relax, Skip};
use crate::explore::{HANG, RACE, explore};
use crate::sync::threads::Signal;
use crate::sync::{AtomicBool, Ordering::Relaxed};

const SLEEP: &str = "pool/sleep.rs";
const DELAY: Duration = Duration::from_millis(10);

/// Spawns a job, and gives a signal that it raises.
fn spawn_raiser() -> Arc<Signal> {
    let signal = Arc::<Signal>::default();
    let raised = signal.clone();
    spawn(move || raised.raise());
    signal
}

/// Spawns a job, and gives a signal that it waits for.
fn spawn_blocker() -> Arc<Signal> {
    let signal = Arc::<Signal>::default();
    let awaited = signal.clone();
    spawn(move || awaited.wait());
    signal
}

/// Gives a flag that a thread outside the pool sets, with no ordering, before it wakes the running job.
fn wake_from_outside() -> Arc<AtomicBool> {
    let (flag, waker) = (Arc::<AtomicBool>::default(), running_job());
    let set = flag.clone();
    outside(move || {
        set.store(true, Relaxed);
        waker.wake();
    });
    flag
}

fn sleep_until(at: Time) -> Rest {
    if Time::now() < at {
        Rest::Idle(Some(Wakeup { at, weak: false }))
    } else {
        Rest::Done
    }
}

#[test]
fn a_shared_job_reaches_an_idle_thread() {
    explore(3, || {
        let sharer = job(|turn| {
            let signal = spawn_raiser();
            turn.is_over();
            signal.wait();
            Rest::Done
        });
        run(2, sharer)
    })
    .fails_if(Relax, SLEEP, "fence(Ordering::SeqCst)", HANG)
    .fails_if(Skip, SLEEP, "alarm.notify_one()", HANG)
    .fails_if(
        Skip,
        "pool/thread.rs",
        ".any(|(_, seat)| !seat.stealer.is_empty())",
        HANG,
    );
}

#[test]
fn the_watcher_frees_a_job_from_a_busy_thread_even_as_it_stands_down() {
    explore(3, || {
        let busy = job(|_| {
            spawn_raiser().wait();
            spawn_raiser().wait();
            Rest::Done
        });
        run(2, busy)
    })
    .fails_if(Skip, SLEEP, "if self.unwatched.load(", HANG);
}

#[test]
fn the_last_searcher_hands_over_the_jobs_that_it_leaves() {
    explore(2, || {
        let first = job(|_| {
            outside(|| {
                let blocker = spawn_blocker();
                spawn(move || blocker.raise());
                // Letting go of the `Outside` would wake a thread too, so that waits until both have run.
                spawn_raiser().wait();
            });
            Rest::Done
        });
        run(2, first)
    })
    .fails_if(Skip, SLEEP, "  && self.any_idle.load(", HANG);
}

/// A job's turns: it asks to be woken from outside, yields once if `yields`, and is idle until the flag is set.
fn await_outside(mut yields: bool) -> impl FnMut(&mut Turn) -> Rest {
    let mut flag = None;
    move |_| match flag.get_or_insert_with(wake_from_outside).load(Relaxed) {
        true => Rest::Done,
        false if std::mem::take(&mut yields) => Rest::Yield,
        false => Rest::Idle(None),
    }
}

#[test]
fn a_wake_up_at_any_moment_runs_the_job_again_before_a_stall() {
    explore(3, || run(1, job(await_outside(true))))
        .fails_if(Relax, "pool/job.rs", "self.state.swap(RUNNING", STRANDED)
        .fails_if(Relax, "pool/job.rs", ".fetch_update(", STRANDED)
        .fails_if(Skip, SLEEP, "let outside = Outside::any()", STRANDED);
}

#[test]
fn a_job_that_moves_between_threads_takes_its_state_along() {
    explore(2, || run(2, job(await_outside(false)))).fails_if(
        Relax,
        "pool/job.rs",
        ".compare_exchange(",
        RACE,
    );
}

#[test]
fn a_pinned_job_is_woken_on_its_own_thread() {
    explore(2, || {
        let (mut finished, home) = (None::<Arc<Signal>>, current().id());
        let waiter = job_with(true, move |_| {
            assert_eq!(current().id(), home, "a pinned job moved");
            if let Some(finished) = &finished {
                finished.raise();
                return Rest::Done;
            }
            let (waker, finished) = (running_job(), finished.insert(Arc::default()).clone());
            outside(move || {
                waker.wake();
                finished.wait();
            });
            Rest::Idle(None)
        });
        run(2, waiter)
    })
    .fails_if(
        Skip,
        "pool/job.rs",
        "self.pinned_to.store(",
        "a pinned job moved",
    )
    .fails_if(
        Skip,
        "pool/thread.rs",
        "!POOL.seats[index].pinned.is_empty()",
        HANG,
    );
}

#[test]
fn the_last_searcher_finds_a_watcher_for_a_job_that_is_held_back() {
    explore(2, || {
        let busy = job(|turn| {
            let blocker = spawn_blocker();
            turn.is_over();
            spawn_raiser().wait();
            blocker.raise();
            Rest::Done
        });
        run(3, busy)
    });
}

/// A job that sleeps, and then raises the signals that `begin` gave on its first turn.
fn sleeper(begin: impl Fn(&mut Turn) -> Vec<Arc<Signal>> + Send + 'static) -> Box<dyn Job> {
    let mut plan = None;
    job(move |turn| {
        let (signals, deadline) = plan.get_or_insert_with(|| (begin(turn), Time::now() + DELAY));
        let rest = sleep_until(*deadline);
        if matches!(rest, Rest::Done) {
            signals.iter().for_each(|signal| signal.raise());
        }
        rest
    })
}

#[test]
fn a_timer_fires_while_the_thread_that_set_it_is_busy() {
    explore(3, || run(2, sleeper(|_| vec![spawn_blocker()])));
}

#[test]
fn the_last_searcher_finds_a_watcher_for_a_timer() {
    explore(2, || {
        let first = sleeper(|turn| {
            let shared = spawn_blocker();
            turn.is_over();
            vec![shared, spawn_blocker()]
        });
        run(3, first)
    });
}

#[test]
fn a_new_timer_wakes_a_thread_that_had_stopped_watching() {
    explore(2, || {
        let mut signal = None::<Arc<Signal>>;
        // It is pinned so that it runs after the sleeper, and no other thread hears of it.
        let blocker = job_with(true, move |_| {
            if let Some(signal) = &signal {
                signal.wait();
                return Rest::Done;
            }
            let raised = signal.insert(Arc::default()).clone();
            thread::schedule(JobCell::new(sleeper(move |_| vec![raised.clone()])));
            Rest::Yield
        });
        run(2, blocker)
    });
}

#[test]
fn a_timer_that_is_put_off_still_fires() {
    explore(3, || {
        let (mut flag, start) = (None, Time::now());
        let restless = job(move |_| {
            let is_put_off = flag.get_or_insert_with(wake_from_outside).load(Relaxed);
            match sleep_until(start + DELAY * (1 + u32::from(is_put_off))) {
                Rest::Done if !is_put_off => Rest::Idle(None),
                rest => rest,
            }
        });
        run(1, restless)
    })
    .fails_if(
        Skip,
        "pool/timers.rs",
        "job.has_timer.store(false",
        STRANDED,
    );
}
