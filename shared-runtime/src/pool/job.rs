//! A job's life: idle, then queued, then running, and round again.
//!
//! 1. The one wake that finds the job `IDLE` makes it `RUNNING` and queues it, so it is queued once. Any other sets `NOTIFIED`.
//! 2. A thread clears `NOTIFIED` as it starts the job. It lets the job go idle only if the flag is still
//!    clear, so a wake during a run is never lost.
//! 3. So only the thread that took it from a queue touches its body, until it is idle or queued again.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::task::Wake;

use super::timers::TimerKey;
use super::{POOL, Time, Turn, thread};
use crate::wake::sync::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering};

const IDLE: u8 = 0;
/// Or queued.
const RUNNING: u8 = 1;
const NOTIFIED: u8 = 2;
const UNPINNED: usize = usize::MAX;

pub trait Job: Send {
    /// Runs until it has nothing to do, or until [`Turn::is_over`]. It may be run for no reason.
    fn run(&mut self, turn: &mut Turn) -> Rest;

    /// Whether its next run must be on the same thread.
    fn is_pinned(&self) -> bool {
        false
    }
}

pub enum Rest {
    /// It has more to do, once others have had a turn.
    Yield,
    /// It has nothing to do until it is woken, or until a time.
    Idle(Option<Wakeup>),
    Done,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Wakeup {
    pub at: Time,
    /// Mere housekeeping, which does not keep the pool from being stalled.
    pub weak: bool,
}

pub struct JobCell {
    state: AtomicU8,
    /// Whether its entry among the timers is still there.
    pub has_timer: AtomicBool,
    pinned_to: AtomicUsize,
    /// Its `Rank` in a seeded run, or zero until it has one.
    pub rank: AtomicU64,
    body: UnsafeCell<Option<Body>>,
}

// SAFETY: by rule 3, and a job is `Send`.
unsafe impl Sync for JobCell {}

struct Body {
    job: Box<dyn Job>,
    timer: Option<TimerKey>,
}

impl JobCell {
    /// The caller must queue it.
    pub fn new(job: Box<dyn Job>) -> Arc<JobCell> {
        let body = UnsafeCell::new(Some(Body { job, timer: None }));
        Arc::new(JobCell {
            state: AtomicU8::new(RUNNING),
            has_timer: AtomicBool::new(false),
            pinned_to: AtomicUsize::new(UNPINNED),
            rank: AtomicU64::new(0),
            body,
        })
    }

    pub fn pinned_to(&self) -> Option<usize> {
        Some(self.pinned_to.load(Ordering::Relaxed)).filter(|&seat| seat != UNPINNED)
    }

    /// True if the caller must queue it.
    #[inline(always)]
    fn notify(&self) -> bool {
        let next = |state| Some(if state == IDLE { RUNNING } else { NOTIFIED });
        self.state
            .fetch_update(Ordering::AcqRel, Ordering::Relaxed, next)
            == Ok(IDLE)
    }

    /// Gives the job one turn. True if it must be queued again.
    pub fn run(self: &Arc<JobCell>, turn: &mut Turn) -> bool {
        if self.state.load(Ordering::Relaxed) != RUNNING {
            self.state.swap(RUNNING, Ordering::AcqRel);
        }
        // SAFETY: by rule 3.
        let slot = unsafe { &mut *self.body.get() };
        let Some(body) = slot else { return false };
        let rest = body.job.run(turn);
        self.pinned_to.store(
            if body.job.is_pinned() {
                turn.seat()
            } else {
                UNPINNED
            },
            Ordering::Relaxed,
        );
        let wakeup = match rest {
            Rest::Yield => return true,
            Rest::Idle(wakeup) => wakeup,
            Rest::Done => None,
        };
        if (wakeup.is_some() || body.timer.is_some())
            && POOL
                .timers
                .reset(&mut body.timer, wakeup, self, turn.seat())
        {
            turn.note_new_timer();
        }
        if matches!(rest, Rest::Done) {
            // It stays `RUNNING`, so no wake queues it again.
            *slot = None;
            return false;
        }
        self.state
            .compare_exchange(RUNNING, IDLE, Ordering::AcqRel, Ordering::Acquire)
            .is_err()
    }
}

impl Wake for JobCell {
    fn wake(self: Arc<JobCell>) {
        if self.notify() {
            thread::schedule(self);
        }
    }

    fn wake_by_ref(self: &Arc<JobCell>) {
        if self.notify() {
            thread::schedule(self.clone());
        }
    }
}
