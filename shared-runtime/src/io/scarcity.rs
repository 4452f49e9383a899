//! A stream or socket that a program has dropped is closed by the collector, which would not otherwise hurry.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rlimit::Resource;

/// A server at its limit must not collect for every connection.
const LEAST_STEP: usize = 4;

static OPEN: AtomicUsize = AtomicUsize::new(0);
/// The fewest that have been open since the last shortage.
static FEWEST: AtomicUsize = AtomicUsize::new(0);
/// The process's limit when it was last read.
static LIMIT: AtomicUsize = AtomicUsize::new(0);
static SHORTAGES: AtomicUsize = AtomicUsize::new(0);

/// Something that holds one descriptor. It is a shortage each time that half of the remaining ones have been taken.
pub struct Counted<T>(T);

impl<T> Counted<T> {
    pub fn new(holder: T) -> Counted<T> {
        let (open, fewest) = (OPEN.fetch_add(1, Relaxed) + 1, FEWEST.load(Relaxed));
        let is_short =
            || open >= fewest + LEAST_STEP.max(LIMIT.load(Relaxed).saturating_sub(fewest) / 2);
        if is_short() {
            LIMIT.store(
                Resource::NOFILE.get_soft().unwrap_or(u64::MAX) as usize,
                Relaxed,
            );
            if is_short() {
                FEWEST.store(open, Relaxed);
                SHORTAGES.fetch_add(1, Relaxed);
            }
        }
        Counted(holder)
    }
}

impl<T> Deref for Counted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for Counted<T> {
    fn drop(&mut self) {
        FEWEST.fetch_min(OPEN.fetch_sub(1, Relaxed) - 1, Relaxed);
    }
}

/// The shortages that one isolate has heard of.
pub struct Shortages(usize);

impl Default for Shortages {
    fn default() -> Shortages {
        Shortages(SHORTAGES.load(Relaxed))
    }
}

impl Shortages {
    #[inline]
    pub fn any_new(&mut self) -> bool {
        std::mem::take(self).0 != self.0
    }
}
