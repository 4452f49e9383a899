//! The clock that timers and programs read.
//!
//! A simulated run has a *work clock* in its place, which only the pool's one thread moves: by a fixed cost for each
//! thing done, and to the next timer when nothing can run. So timers fire at the same points in every run.
//!
//! Unless time is virtual, such a run is also *paced*. It waits whenever the work clock is ahead of the real one, and
//! what the program reads includes the time by which the work clock has fallen behind.

use std::ops::Add;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const STEP_NANOS: u64 = 200;
const SAFEPOINT_NANOS: u64 = 10;
const READING_NANOS: u64 = 100;
/// After this many readings with no wait, a program is taken to be polling, and virtual time speeds up.
const POLLING: u64 = 10_000;
/// A paced run may be this far ahead of real time.
const LONGEST_LEAD: Duration = Duration::from_millis(1);
/// Long natives cost no work. Once they have delayed a paced run's timers this much, the work clock catches up.
const LONGEST_LAG_NANOS: u64 = 250_000_000;

/// A point on the monotonic clock, in nanoseconds. Unlike an `Instant`, it fits an atomic and saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub(super) u64);

impl Time {
    #[inline]
    pub fn now() -> Time {
        WORK_CLOCK.get().map_or_else(Time::real, WorkClock::now)
    }

    #[inline]
    fn real() -> Time {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Time(0) + START.elapsed()
    }

    /// For keeping it in an atomic.
    pub(crate) fn nanos(self) -> u64 {
        self.0
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    #[inline]
    fn add(self, duration: Duration) -> Time {
        Time(
            self.0
                .saturating_add(duration.as_nanos().try_into().unwrap_or(u64::MAX)),
        )
    }
}

/// The monotonic clock, for a program to read.
pub fn uptime() -> Duration {
    WORK_CLOCK
        .get()
        .map_or_else(Time::real, WorkClock::read)
        .since(Time(0))
}

/// The date and time, for a program to read.
pub fn wall_clock() -> SystemTime {
    WORK_CLOCK
        .get()
        .map_or_else(SystemTime::now, |clock| clock.epoch + uptime())
}

pub struct WorkClock {
    pub(super) is_virtual: bool,
    epoch: SystemTime,
    now: AtomicU64,
    /// How many times the program has read it since it last waited.
    readings: AtomicU64,
    /// How far it is behind real time, and how far it was when it last waited or caught up.
    lag: AtomicU64,
    settled_lag: AtomicU64,
}

static WORK_CLOCK: OnceLock<WorkClock> = OnceLock::new();

/// `None` unless the run is simulated.
#[inline]
pub fn work_clock() -> Option<&'static WorkClock> {
    WORK_CLOCK.get()
}

impl WorkClock {
    pub(super) fn install(is_virtual: bool) {
        let mut epoch = SystemTime::now() - uptime();
        if is_virtual {
            // With a whole second, the difference of two readings rounds in the same way in every run.
            epoch = UNIX_EPOCH
                + Duration::from_secs(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        }
        let [now, readings, lag, settled_lag] = Default::default();
        WORK_CLOCK.get_or_init(|| WorkClock {
            is_virtual,
            epoch,
            now,
            readings,
            lag,
            settled_lag,
        });
    }

    fn now(&self) -> Time {
        Time(self.now.load(Relaxed))
    }

    fn advance(&self, nanos: u64) {
        self.now.store(self.now().0.saturating_add(nanos), Relaxed);
    }

    /// Counts one step of a task.
    pub fn charge(&self, safepoints: i32) {
        self.advance(STEP_NANOS + SAFEPOINT_NANOS * safepoints.max(0) as u64);
    }

    /// Counts a time in which nothing could run.
    pub(super) fn skip(&self, idle: Duration) {
        self.advance((Time(0) + idle).0);
        self.readings.store(0, Relaxed);
        if !self.is_virtual {
            self.paced();
            self.settled_lag.store(self.lag.load(Relaxed), Relaxed);
        }
    }

    fn read(&self) -> Time {
        self.advance(READING_NANOS);
        if !self.is_virtual {
            return self.paced();
        }
        self.advance(self.readings.fetch_add(1, Relaxed).saturating_sub(POLLING) / 16);
        self.now()
    }

    /// Never before real time, and it moves at least as fast as the work clock, so no sleep seems short.
    fn paced(&self) -> Time {
        let lag = Time::real().0.saturating_sub(self.now().0);
        self.now() + Duration::from_nanos(self.lag.fetch_max(lag, Relaxed).max(lag))
    }

    pub(super) fn keep_pace(&self) {
        if self.is_virtual {
            return;
        }
        let lead = self.paced().since(Time::real());
        if lead > LONGEST_LEAD {
            std::thread::sleep(lead);
        }
        let lost = self.lag.load(Relaxed) - self.settled_lag.load(Relaxed);
        if lost > LONGEST_LAG_NANOS {
            self.advance(lost);
            self.lag.fetch_sub(lost, Relaxed);
        }
    }
}
