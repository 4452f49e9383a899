//! Which threads are asleep, and when one must be woken. `README.md` gives the argument.

use std::time::Duration;

use super::{POOL, Time, cpu_count, thread};
use crate::wake::Outside;
use crate::wake::sync::{AtomicBool, AtomicUsize, Mutex, MutexGuard, Ordering, fence};

/// How often the watcher looks for a job that is stuck in a busy thread's `near`.
const WATCH_PERIOD: Duration = Duration::from_micros(500);

pub struct Sleep {
    state: Mutex<State>,
    /// Threads that are awake and looking for work.
    searching: AtomicUsize,
    /// Whether a thread is asleep, or may yet be started.
    any_idle: AtomicBool,
    /// Whether a thread is idle, and none is watching.
    unwatched: AtomicBool,
}

struct State {
    asleep: Vec<usize>,
    watcher: Option<usize>,
    started: usize,
    refused: bool,
}

impl Default for Sleep {
    fn default() -> Sleep {
        Sleep {
            state: Mutex::new(State {
                asleep: Vec::new(),
                watcher: None,
                started: 1,
                refused: false,
            }),
            searching: AtomicUsize::new(0),
            any_idle: AtomicBool::new(true),
            unwatched: AtomicBool::new(true),
        }
    }
}

impl State {
    fn can_start(&self) -> bool {
        !self.refused && self.started < cpu_count()
    }
}

impl Sleep {
    fn publish(&self, state: &State) {
        let any_idle = !state.asleep.is_empty() || state.can_start();
        self.any_idle.store(any_idle, Ordering::SeqCst);
        self.unwatched
            .store(any_idle && state.watcher.is_none(), Ordering::SeqCst);
    }

    /// A job has been put where any thread can take it.
    #[inline]
    pub fn announce_work(&self) {
        fence(Ordering::SeqCst);
        if self.searching.load(Ordering::SeqCst) == 0 && self.any_idle.load(Ordering::SeqCst) {
            self.wake_any();
        }
    }

    /// A job is in this thread's `near`, or has set a timer, and this thread may stay busy for long.
    #[inline]
    pub fn ensure_watcher(&self) {
        if self.unwatched.load(Ordering::SeqCst) && self.searching.load(Ordering::SeqCst) == 0 {
            self.wake_any();
        }
    }

    /// Wakes or starts a thread, if any is idle.
    #[cold]
    pub fn wake_any(&self) {
        let mut state = self.state.lock();
        if let Some(&index) = state.asleep.last() {
            self.rouse(&mut state, index);
        } else if state.can_start() {
            self.begin_search();
            state.refused = !thread::start();
            match state.refused {
                true => _ = self.searching.fetch_sub(1, Ordering::SeqCst),
                false => state.started += 1,
            }
        }
        self.publish(&state);
    }

    pub fn wake(&self, index: usize) {
        self.rouse(&mut self.state.lock(), index);
    }

    /// A thread that leaves `asleep` is searching from that moment.
    fn rouse(&self, state: &mut State, index: usize) {
        if let Some(at) = state.asleep.iter().position(|&sleeper| sleeper == index) {
            state.asleep.remove(at);
            state.watcher.take_if(|watcher| *watcher == index);
            self.begin_search();
            self.publish(state);
            POOL.seats[index].alarm.notify_one();
        }
    }

    pub fn begin_search(&self) {
        self.searching.fetch_add(1, Ordering::SeqCst);
    }

    /// Others left things to the searchers, so the last to stop hands over whatever remains.
    pub fn end_search(&self, index: usize) {
        if self.searching.fetch_sub(1, Ordering::SeqCst) == 1
            && self.any_idle.load(Ordering::SeqCst)
        {
            let held_back = || {
                POOL.seats.iter().any(|(_, seat)| seat.holds_near())
                    || POOL.timers.earliest().is_some()
            };
            if thread::work_is_visible(index)
                || self.unwatched.load(Ordering::SeqCst) && POOL.seats.count() > 1 && held_back()
            {
                self.wake_any();
            }
        }
    }

    /// Sleeps until there may be something to do. The caller is searching, before and after.
    pub fn sleep(&self, index: usize) {
        let mut state = self.state.lock();
        state.asleep.push(index);
        state.watcher.get_or_insert(index);
        self.publish(&state);
        self.searching.fetch_sub(1, Ordering::SeqCst);
        let reason = self.doze(&mut state, index);
        self.rouse(&mut state, index);
        drop(state);
        match reason {
            Reason::Work => {}
            Reason::Stuck(seat) => POOL.seats[seat].share_near(),
            Reason::Stalled => POOL
                .on_stall
                .get()
                .into_iter()
                .for_each(|on_stall| on_stall()),
        }
    }

    pub fn start_no_threads(&self) {
        let mut state = self.state.lock();
        state.refused = true;
        self.publish(&state);
    }

    /// `sleep`, for a thread that is alone and keeps its own time. `is_wanted` is its last look for work.
    pub fn nap(&self, timeout: Option<Duration>, is_wanted: impl FnOnce() -> bool) {
        let mut state = self.state.lock();
        state.asleep.push(0);
        self.publish(&state);
        match timeout {
            _ if is_wanted() => {}
            Some(timeout) => _ = POOL.seats[0].alarm.wait_for(&mut state, timeout),
            None => POOL.seats[0].alarm.wait(&mut state),
        }
        self.rouse(&mut state, 0);
        self.searching.fetch_sub(1, Ordering::SeqCst);
    }

    fn doze(&self, state: &mut MutexGuard<State>, index: usize) -> Reason {
        let mut stamps = Vec::new();
        while state.asleep.contains(&index) {
            // An outside thread queues its job before it lets go, so this is read before the queues.
            let outside = Outside::any();
            let (timer, now) = (POOL.timers.earliest(), Time::now());
            if thread::work_is_visible(index) || timer.is_some_and(|timer| timer <= now) {
                break;
            }
            if state.asleep.len() == state.started && !outside && !POOL.timers.any_firm() {
                return Reason::Stalled;
            }
            let mut timeout = timer.map(|timer| timer.since(now));
            if state.watcher == Some(index) {
                let before = std::mem::replace(
                    &mut stamps,
                    POOL.seats
                        .iter()
                        .map(|(_, s)| s.stamp.load(Ordering::Relaxed))
                        .collect(),
                );
                let unchanged = POOL
                    .seats
                    .iter()
                    .filter(|&(at, _)| before.get(at) == stamps.get(at));
                if let Some((seat, _)) = unchanged.into_iter().find(|(_, seat)| seat.holds_near()) {
                    return Reason::Stuck(seat);
                }
                if before == stamps || state.asleep.len() == state.started {
                    // Nothing is happening. Stand down, and then make sure that nothing just did.
                    state.watcher = None;
                    self.publish(state);
                    if POOL.seats.iter().any(|(_, seat)| seat.holds_near())
                        || POOL.timers.earliest() != timer
                    {
                        break;
                    }
                } else {
                    timeout =
                        Some(timeout.map_or(WATCH_PERIOD, |timeout| timeout.min(WATCH_PERIOD)));
                }
            }
            match timeout {
                Some(timeout) => _ = POOL.seats[index].alarm.wait_for(state, timeout),
                None => POOL.seats[index].alarm.wait(state),
            }
        }
        Reason::Work
    }
}

enum Reason {
    Work,
    /// Jobs have been in this busy thread's `near` for a whole period.
    Stuck(usize),
    Stalled,
}
