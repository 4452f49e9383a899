//! Stands in for the runtime's clock, and for what only a simulated run uses.

use std::ops::Add;
use std::time::Duration;

use crate::sync::threads;

/// More than a thread's time for searching, so it looks at the queues once and then sleeps.
const READING: Duration = Duration::from_micros(40);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

impl Time {
    pub fn now() -> Time {
        Time(0) + threads::pass(READING)
    }

    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time(self.0 + duration.as_nanos() as u64)
    }
}

pub struct WorkClock {
    pub is_virtual: bool,
}

impl WorkClock {
    pub fn keep_pace(&self) {}
    pub fn skip(&self, _: Duration) {}
}

pub struct Rank(pub u64);

/// No modelled run has a seed.
pub enum Chance {}

pub fn chance() -> Option<Chance> {
    None
}

impl Chance {
    pub fn choose(&mut self, _: usize, _: impl FnMut(&mut Chance, usize) -> Rank) -> usize {
        match *self {}
    }

    pub fn new_rank(&mut self) -> Rank {
        match *self {}
    }

    pub fn next_rank(&mut self, _: Rank) -> Rank {
        match *self {}
    }
}
