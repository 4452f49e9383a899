//! One pool thread: its queues, and how it finds its next job.

// The models include this file by its path, which would change where this is looked for.
#[path = "thread/solo.rs"]
mod solo;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::{JobCell, POOL, Time};
use crate::io::{output, reactor, signal};
use crate::wake::sync::{
    AtomicU32, AtomicUsize, Builder, Condvar, Injector, Ordering, Spin, Steal, Stealer, Worker,
};
pub use solo::work_alone;

/// How long a job may run while others wait.
const TIME_SLICE: Duration = Duration::from_micros(400);
/// How long a thread looks for work before it sleeps. Waking it again costs about this much.
const SEARCH_TIME: Duration = Duration::from_micros(30);
/// How long short jobs may queue on one thread. Moving them to another costs about this much.
const BACKLOG_TIME: Duration = Duration::from_micros(15);
/// Reading the clock costs a twentieth of a short job, so a backlog is timed once in this many picks.
const BACKLOG_EVERY: u32 = 4;
/// Once in this many picks the queues go before `near`, so that two jobs in a rally starve nobody.
const FAIR_EVERY: u32 = 32;
/// Natives may recurse a little. Guest code never does.
pub const STACK_BYTES: usize = 16 << 20;

/// The part of a thread that others can see.
pub struct Seat {
    /// Jobs that this thread's own have woken. They run here, while their messages are in this core's cache.
    near: Spin<VecDeque<Arc<JobCell>>>,
    /// The length of `near`, readable without its lock.
    near_len: AtomicUsize,
    /// Counts the jobs that have been put in `near`.
    pub stamp: AtomicU32,
    stealer: Stealer<Arc<JobCell>>,
    /// Jobs that only this thread may run.
    pinned: Injector<Arc<JobCell>>,
    pub alarm: Condvar,
}

impl Seat {
    #[inline]
    fn put_near(&self, job: Arc<JobCell>) {
        let mut near = self.near.lock();
        near.push_back(job);
        self.near_len.store(near.len(), Ordering::Relaxed);
        self.stamp.store(
            self.stamp.load(Ordering::Relaxed).wrapping_add(1),
            Ordering::Relaxed,
        );
    }

    #[inline]
    fn take_near(&self) -> Option<Arc<JobCell>> {
        let mut near = self.seems_to_hold_near().then(|| self.near.lock())?;
        self.near_len
            .store(near.len().saturating_sub(1), Ordering::Relaxed);
        near.pop_front()
    }

    #[inline]
    fn seems_to_hold_near(&self) -> bool {
        self.near_len.load(Ordering::Relaxed) > 0
    }

    pub fn holds_near(&self) -> bool {
        !self.near.lock().is_empty()
    }

    /// Offers its near jobs to every thread.
    #[inline]
    pub fn share_near(&self) {
        std::iter::from_fn(|| self.take_near()).for_each(share);
    }
}

struct Local {
    index: usize,
    seat: &'static Seat,
    queue: Worker<Arc<JobCell>>,
    /// Whether it is between jobs, and so will run the next that it wakes.
    lingering: Cell<bool>,
    running: RefCell<Option<Arc<JobCell>>>,
}

thread_local! {
    /// This is about the thread, not the job, so it stays right when a job moves.
    static LOCAL: OnceCell<&'static Local> = const { OnceCell::new() };
}

fn local() -> Option<&'static Local> {
    LOCAL.with(|local| local.get().copied())
}

pub fn is_pool_thread() -> bool {
    local().is_some()
}

/// Wakes the job that calls this, from anywhere.
pub fn running_job() -> Waker {
    local()
        .and_then(|local| local.running.borrow().clone())
        .expect("only a job asks for its waker")
        .into()
}

/// Queues a job that has just been woken.
pub fn schedule(job: Arc<JobCell>) {
    match local() {
        Some(local) if job.pinned_to().is_none_or(|seat| seat == local.index) => {
            local.seat.put_near(job);
            if !local.lingering.replace(false) {
                POOL.sleep.ensure_watcher();
            }
        }
        _ => share(job),
    }
}

/// Queues a job where any thread that may run it will find it.
pub fn share(job: Arc<JobCell>) {
    match (job.pinned_to(), local()) {
        (Some(seat), _) => {
            POOL.seats[seat].pinned.push(job);
            POOL.sleep.wake(seat);
            return reactor::interrupt();
        }
        (None, Some(local)) => local.queue.push(job),
        (None, None) => POOL.injector.push(job),
    }
    POOL.sleep.announce_work();
    reactor::interrupt();
}

/// Whether this thread could find a job, apart from in some thread's `near`.
pub fn work_is_visible(index: usize) -> bool {
    !POOL.seats[index].pinned.is_empty()
        || !POOL.injector.is_empty()
        || POOL.seats.iter().any(|(_, seat)| !seat.stealer.is_empty())
}

/// Has every thread give the memory that it has freed back to the system.
pub fn release_memory() {
    POOL.releases.fetch_add(1, Ordering::Relaxed);
    POOL.seats
        .iter()
        .for_each(|(index, _)| POOL.sleep.wake(index));
}

/// False if the system refuses a thread. The pool then makes do with those that it has.
pub fn start() -> bool {
    Builder::new()
        .name("pool".into())
        .stack_size(STACK_BYTES)
        .spawn(|| work(None))
        .is_ok()
}

pub fn work(first: Option<Arc<JobCell>>) -> ! {
    let mut thread = Thread::enter();
    let mut job = first.unwrap_or_else(|| thread.search());
    loop {
        if let Some(job) = thread.give_turn(job) {
            thread.requeue(job);
        }
        job = thread
            .pick()
            .or_else(|| thread.linger())
            .unwrap_or_else(|| {
                POOL.sleep.begin_search();
                thread.search()
            });
        if std::mem::take(&mut thread.new_timer) {
            POOL.sleep.ensure_watcher();
        }
    }
}

struct Thread {
    local: &'static Local,
    picks: u32,
    releases: usize,
    /// Whether sleeping threads may not know of the earliest timer.
    new_timer: bool,
    /// Since when jobs have been waiting in `near` behind others.
    backlog_since: Option<Time>,
}

impl Thread {
    /// Gives the calling thread a seat.
    fn enter() -> Thread {
        let queue = Worker::new_fifo();
        let index = POOL.seats.push(Seat {
            near: Spin::default(),
            near_len: AtomicUsize::new(0),
            stamp: AtomicU32::new(0),
            stealer: queue.stealer(),
            pinned: Injector::new(),
            alarm: Condvar::new(),
        });
        let local = Local {
            index,
            seat: &POOL.seats[index],
            queue,
            lingering: false.into(),
            running: None.into(),
        };
        let local = LOCAL.with(|cell| *cell.get_or_init(|| Box::leak(Box::new(local))));
        Thread {
            local,
            picks: 0,
            releases: 0,
            new_timer: false,
            backlog_since: None,
        }
    }

    /// Gives the job back if it must be queued again.
    #[inline(always)]
    fn give_turn(&mut self, job: Arc<JobCell>) -> Option<Arc<JobCell>> {
        let running = &self.local.running;
        running.replace(Some(job));
        let again = running.borrow().as_ref()?.run(&mut Turn {
            thread: self,
            crowded_since: None,
        });
        running.take().filter(|_| again)
    }

    fn requeue(&self, job: Arc<JobCell>) {
        // With nothing else to run we take it straight back, so no other thread need hear of it.
        match self.local.seat.seems_to_hold_near() || self.is_crowded() {
            true => share(job),
            false => self.local.seat.put_near(job),
        }
    }

    fn is_crowded(&self) -> bool {
        !self.local.queue.is_empty()
            || !self.local.seat.pinned.is_empty()
            || !POOL.injector.is_empty()
    }

    fn pick(&mut self) -> Option<Arc<JobCell>> {
        self.picks = self.picks.wrapping_add(1);
        if self.picks.is_multiple_of(FAIR_EVERY) {
            POOL.timers.fire();
            output::flush_if_late();
            signal::look();
            if let Some(job) = self.pick_queued(self.picks / FAIR_EVERY) {
                return Some(job);
            }
        }
        let Some(job) = self.local.seat.take_near() else {
            return self.pick_queued(self.picks);
        };
        if !self.local.seat.seems_to_hold_near() {
            self.backlog_since = None;
        } else if self.picks.is_multiple_of(BACKLOG_EVERY) {
            let now = Time::now();
            if now > *self.backlog_since.get_or_insert(now) + BACKLOG_TIME {
                self.backlog_since = None;
                self.local.seat.share_near();
            }
        }
        Some(job)
    }

    /// The three queues take it in turns to go first.
    fn pick_queued(&self, rotation: u32) -> Option<Arc<JobCell>> {
        (0..3).find_map(|offset| match (rotation % 3 + offset) % 3 {
            0 => self.local.queue.pop(),
            1 => insist(|| self.local.seat.pinned.steal()),
            _ => insist(|| POOL.injector.steal()),
        })
    }

    fn steal(&self) -> Option<Arc<JobCell>> {
        let others = POOL
            .seats
            .iter()
            .filter(|&(index, seat)| index != self.local.index && !seat.stealer.is_empty());
        others
            .into_iter()
            .find_map(|(_, seat)| insist(|| seat.stealer.steal_batch_and_pop(&self.local.queue)))
    }

    /// Waits for a busy server's next request, so that it is handled with no hand-off between threads.
    fn linger(&mut self) -> Option<Arc<JobCell>> {
        let index = self.local.index;
        let is_due = |timer| timer < Time::now() + reactor::LINGER;
        let is_wanted = || work_is_visible(index) || POOL.timers.earliest().is_some_and(is_due);
        loop {
            self.local.lingering.set(true);
            let delivered = reactor::linger(is_wanted);
            self.local.lingering.set(false);
            if !delivered {
                return None;
            }
            output::flush_if_late();
            if let Some(job) = self.pick() {
                return Some(job);
            }
        }
    }

    /// The caller counts as searching, and stops counting when this returns.
    fn search(&mut self) -> Arc<JobCell> {
        loop {
            let start = Time::now();
            loop {
                POOL.timers.fire();
                if let Some(job) = self
                    .local
                    .seat
                    .take_near()
                    .or_else(|| self.pick_queued(0))
                    .or_else(|| self.steal())
                {
                    POOL.sleep.end_search(self.local.index);
                    return job;
                }
                if POOL.seats.count() == 1 || Time::now().since(start) > SEARCH_TIME {
                    break;
                }
                (0..32).for_each(|_| std::hint::spin_loop());
            }
            output::flush();
            signal::before_sleep();
            let releases = POOL.releases.load(Ordering::Relaxed);
            if std::mem::replace(&mut self.releases, releases) != releases {
                super::memory::release();
            }
            self.new_timer = false;
            POOL.sleep.sleep(self.local.index);
        }
    }
}

fn insist<T>(mut steal: impl FnMut() -> Steal<T>) -> Option<T> {
    std::iter::repeat_with(&mut steal)
        .find(|attempt| !attempt.is_retry())?
        .success()
}

/// A job's view of the thread that is running it.
pub struct Turn<'a> {
    thread: &'a mut Thread,
    crowded_since: Option<Time>,
}

impl Turn<'_> {
    /// A busy job asks this every few microseconds. A job that it woke is then offered to other threads.
    #[inline]
    pub fn is_over(&mut self) -> bool {
        POOL.timers.fire();
        output::flush_if_late();
        signal::look();
        self.thread.local.seat.share_near();
        if !self.thread.is_crowded() {
            self.crowded_since = None;
            return false;
        }
        let now = Time::now();
        now.since(*self.crowded_since.get_or_insert(now)) > TIME_SLICE
    }

    pub(super) fn seat(&self) -> usize {
        self.thread.local.index
    }

    pub(super) fn note_new_timer(&mut self) {
        self.thread.new_timer = true;
    }
}
