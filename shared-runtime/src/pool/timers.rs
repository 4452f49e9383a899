//! When each idle job must run again. A job has at most one entry; it keeps its own finer timers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Wake;

use super::{JobCell, Time, Wakeup};
use crate::wake::sync::{AtomicU64, Mutex, Ordering};

const NEVER: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerKey {
    at: Time,
    serial: u64,
    weak: bool,
}

pub struct Timers {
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

impl Default for Timers {
    fn default() -> Timers {
        Timers { state: Mutex::default(), earliest: AtomicU64::new(NEVER) }
    }
}

impl Timers {
    /// Replaces a job's entry. True if the new one is the earliest.
    pub fn reset(&self, key: &mut Option<TimerKey>, wakeup: Option<Wakeup>, job: &Arc<JobCell>) -> bool {
        // A timeout that keeps being put off takes no lock: the job is woken early once, and asks again.
        if let (Some(old), Some(new)) = (*key, wakeup)
            && (old.at <= new.at && old.weak == new.weak)
            && job.has_timer.load(Ordering::Relaxed)
        {
            return false;
        }
        let mut state = self.state.lock();
        job.has_timer.store(wakeup.is_some(), Ordering::Relaxed);
        if let Some(old) = key.take()
            && state.entries.remove(&old).is_some()
        {
            state.firm -= usize::from(!old.weak);
        }
        if let Some(Wakeup { at, weak }) = wakeup {
            state.serial += 1;
            state.firm += usize::from(!weak);
            let new = *key.insert(TimerKey { at, serial: state.serial, weak });
            state.entries.insert(new, job.clone());
        }
        let first = self.publish_earliest(&state);
        first.is_some() && first == *key
    }

    fn publish_earliest(&self, state: &State) -> Option<TimerKey> {
        let first = state.entries.keys().next().copied();
        self.earliest.store(first.map_or(NEVER, |key| key.at.0), Ordering::SeqCst);
        first
    }

    #[inline]
    pub fn earliest(&self) -> Option<Time> {
        Some(Time(self.earliest.load(Ordering::SeqCst))).filter(|time| time.0 != NEVER)
    }

    pub fn any_firm(&self) -> bool {
        self.state.lock().firm > 0
    }

    /// Wakes the jobs that are due.
    #[inline]
    pub fn fire(&self) {
        if let Some(earliest) = self.earliest() {
            let now = Time::now();
            if earliest <= now {
                self.take_due(now).into_iter().for_each(Wake::wake);
            }
        }
    }

    fn take_due(&self, now: Time) -> Vec<Arc<JobCell>> {
        let (mut state, mut due) = (self.state.lock(), Vec::new());
        while let Some((key, job)) =
            state.entries.first_entry().filter(|e| e.key().at <= now).map(|e| e.remove_entry())
        {
            state.firm -= usize::from(!key.weak);
            job.has_timer.store(false, Ordering::Relaxed);
            due.push(job);
        }
        self.publish_earliest(&state);
        due
    }
}
