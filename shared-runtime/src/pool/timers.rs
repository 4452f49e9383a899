//! When each idle job must run again. A job has at most one entry; it keeps its own finer timers.
//!
//! Each thread makes entries in a shard of its own, and any thread fires them all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Wake;

use super::{JobCell, TIMER_SHARDS, Time, Wakeup};
use crate::wake::sync::{AtomicU64, Mutex, Ordering};

const NEVER: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerKey {
    at: Time,
    serial: u64,
    shard: usize,
    weak: bool,
}

#[derive(Default)]
pub struct Timers([Shard; TIMER_SHARDS]);

#[repr(align(128))]
struct Shard {
    state: Mutex<State>,
    /// The first entry's time, readable without the lock.
    earliest: AtomicU64,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<TimerKey, Arc<JobCell>>,
    serial: u64,
    /// How many entries are not weak.
    firm: usize,
}

impl Default for Shard {
    fn default() -> Shard {
        Shard {
            state: Mutex::default(),
            earliest: AtomicU64::new(NEVER),
        }
    }
}

impl Timers {
    /// Replaces a job's entry. True if the new one may be the earliest.
    pub fn reset(
        &self,
        key: &mut Option<TimerKey>,
        wakeup: Option<Wakeup>,
        job: &Arc<JobCell>,
        seat: usize,
    ) -> bool {
        if let Some(old) = key.take().filter(|_| job.has_timer.load(Ordering::Relaxed)) {
            // A timeout that keeps being put off takes no lock: the job is woken early once, and asks again.
            if wakeup.is_some_and(|new| old.at <= new.at && old.weak == new.weak) {
                *key = Some(old);
                return false;
            }
            self.0[old.shard].remove(old);
        }
        let Some(Wakeup { at, weak }) = wakeup else {
            return false;
        };
        let shard = seat % TIMER_SHARDS;
        let mut state = self.0[shard].state.lock();
        state.serial += 1;
        state.firm += usize::from(!weak);
        let new = *key.insert(TimerKey {
            at,
            serial: state.serial,
            shard,
            weak,
        });
        job.has_timer.store(true, Ordering::Relaxed);
        state.entries.insert(new, job.clone());
        self.0[shard].publish_earliest(&state) == Some(new)
    }

    #[inline]
    pub fn earliest(&self) -> Option<Time> {
        let times = self
            .0
            .iter()
            .map(|shard| shard.earliest.load(Ordering::SeqCst));
        times.min().filter(|&time| time != NEVER).map(Time)
    }

    pub fn any_firm(&self) -> bool {
        self.0.iter().any(|shard| shard.state.lock().firm > 0)
    }

    /// Wakes the jobs that are due, in order of time.
    #[inline]
    pub fn fire(&self) {
        if let Some(earliest) = self.earliest() {
            let now = Time::now();
            if earliest <= now {
                self.fire_due(now);
            }
        }
    }

    fn fire_due(&self, now: Time) {
        let mut due = Vec::new();
        for shard in self
            .0
            .iter()
            .filter(|shard| shard.earliest.load(Ordering::SeqCst) <= now.0)
        {
            shard.take_due(now, &mut due);
        }
        due.sort_by_key(|&(key, _)| key);
        due.into_iter().for_each(|(_, job)| job.wake());
    }
}

impl Shard {
    fn publish_earliest(&self, state: &State) -> Option<TimerKey> {
        let first = state.entries.keys().next().copied();
        self.earliest
            .store(first.map_or(NEVER, |key| key.at.0), Ordering::SeqCst);
        first
    }

    fn remove(&self, key: TimerKey) {
        let mut state = self.state.lock();
        if state.entries.remove(&key).is_some() {
            state.firm -= usize::from(!key.weak);
            self.publish_earliest(&state);
        }
    }

    fn take_due(&self, now: Time, due: &mut Vec<(TimerKey, Arc<JobCell>)>) {
        let mut state = self.state.lock();
        while let Some((key, job)) = state
            .entries
            .first_entry()
            .filter(|e| e.key().at <= now)
            .map(|e| e.remove_entry())
        {
            state.firm -= usize::from(!key.weak);
            job.has_timer.store(false, Ordering::Relaxed);
            due.push((key, job));
        }
        self.publish_earliest(&state);
    }
}
