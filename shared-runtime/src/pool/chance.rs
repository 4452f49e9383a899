//! The choices of a seeded run, for isolates and tasks alike.
//!
//! This is probabilistic concurrency testing (Burckhardt et al., 2010). Each contender has a random rank, the best
//! one runs, and at a few random points the runner drops below all the others. So one may get far ahead of another,
//! which tossing a coin at each step almost never allows. A run's length is not known beforehand, so the seed
//! chooses a rate for those points rather than a count. Some seeds draw a new rank at every step instead.

use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

/// New ranks fall within this many changes of the present, so nobody waits for many more than that.
const WINDOW: u64 = 64;
/// Of more contenders than this, only a random sample is ranked, so that choosing takes constant time.
const SAMPLE: usize = 16;
/// The mean number of steps between changes of rank. A seed picks one.
const PATIENCES: [u32; 6] = [1, 1, 3, 10, 40, 200];
/// The most safepoints in a step, as a power of two. A seed picks one.
const STRIDES: [u32; 6] = [0, 0, 1, 2, 4, 7];
/// Strides double after each this many steps, up to the longest, so that a long run is not too slow.
const STEPS_PER_DOUBLING: u64 = 20_000;
const LONGEST_STRIDE: u64 = 12;
/// Timers that are due this close together may fire in any order.
const SLACK: Duration = Duration::from_micros(50);

pub struct Chance {
    random: fastrand::Rng,
    patience: u32,
    stride: u32,
    steps: u64,
    changes: u64,
}

/// The least goes first. None is zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(pub(super) u64);

static CHANCE: OnceLock<Mutex<Chance>> = OnceLock::new();

pub(super) fn seed(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let [patience, stride] =
        [PATIENCES, STRIDES].map(|choices| choices[random.usize(..choices.len())]);
    CHANCE.get_or_init(|| {
        Mutex::new(Chance {
            random,
            patience,
            stride,
            steps: 0,
            changes: 1,
        })
    });
}

/// `None` unless the run has a seed.
#[inline]
pub fn chance() -> Option<MutexGuard<'static, Chance>> {
    CHANCE.get().map(Mutex::lock)
}

impl Chance {
    /// How many safepoints the next step lasts. Short steps are as likely as long ones.
    pub fn fuel(&mut self) -> i32 {
        self.steps += 1;
        let stride = LONGEST_STRIDE.min(u64::from(self.stride) + self.steps / STEPS_PER_DOUBLING);
        let most = 1 << self.random.u64(..=stride);
        self.random.i32(1..=most)
    }

    /// How late a timer is.
    pub fn slack(&mut self) -> Duration {
        SLACK.mul_f64(self.random.f64())
    }

    pub fn new_rank(&mut self) -> Rank {
        Rank(self.changes + self.random.u64(..WINDOW))
    }

    pub fn last_rank(&mut self) -> Rank {
        self.changes += 1;
        Rank(self.changes + WINDOW)
    }

    /// The rank of one that is taking a step, for when it has done so.
    pub fn next_rank(&mut self, rank: Rank) -> Rank {
        if self.patience == 1 {
            self.changes += 1;
            self.new_rank()
        } else if self.random.u32(..self.patience) == 0 {
            self.last_rank()
        } else {
            rank
        }
    }

    /// Which of `count` contenders goes next. There must be at least one.
    pub fn choose(
        &mut self,
        count: usize,
        mut rank_of: impl FnMut(&mut Chance, usize) -> Rank,
    ) -> usize {
        let ranked = (0..count.min(SAMPLE)).map(|nth| {
            let index = if count > SAMPLE {
                self.random.usize(..count)
            } else {
                nth
            };
            (rank_of(self, index), index)
        });
        ranked.min().map_or(0, |(_, index)| index)
    }
}
