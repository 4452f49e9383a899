use std::ops::Add;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A point on the monotonic clock, in nanoseconds. Unlike an `Instant`, it fits an atomic and saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub(super) u64);

impl Time {
    #[inline]
    pub fn now() -> Time {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Time(0) + START.elapsed()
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
        Time(self.0.saturating_add(duration.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}
