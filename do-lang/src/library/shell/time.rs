//! Sleeping, deadlines and the clock.

use std::time::Duration;

use jiff::Timestamp;
use shared_runtime::heap::Value;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, pool, symbol};

use crate::concurrency::strand;
use crate::library::error::{expected, value_error};
use crate::library::number::Number;
use crate::library::value::{integer, string};

pub static FUNCTIONS: &[Native] = &documented![
    /// `length` Suspends this strand for some seconds, or for a Duration.
    Native::new("sleep", 1, |vm, args| duration(vm, args[0]).and_then(|duration| vm.sleep(duration))),
    /// `limit block` Runs the block. Once the limit passes, its waits throw TimedOutError.
    Native::new("timeout", 2, |vm, args| {
        duration(vm, args[0]).and_then(|limit| strand::timeout(vm, limit, args[1]))
    }),
    Native::new("_now", 0, |vm, _| {
        Ok(vm.integer(Timestamp::try_from(pool::wall_clock()).unwrap_or(Timestamp::MAX).as_nanosecond()))
    }),
    Native::new("_format", 1, |vm, args| {
        let time = Timestamp::from_nanosecond(integer(vm, args[0])?)
            .map_err(|error| value_error(vm, error.to_string()))?;
        Ok(vm.string(&time.to_string()))
    }),
    Native::new("_parse", 1, |vm, args| {
        let time: Timestamp = string(vm, args[0])?
            .parse()
            .map_err(|error| value_error(vm, format!("invalid RFC 3339 time: {error}")))?;
        Ok(vm.integer(time.as_nanosecond()))
    }),
];

/// Seconds, or a `Duration`.
pub fn duration(vm: &mut Vm, given: Value) -> Outcome<Duration> {
    let from_nanos = || Some(Number::of(vm, vm.field(given, symbol!("<nanos>"))?)?.float() / 1e9);
    let seconds = Number::of(vm, given).map(Number::float).or_else(from_nanos);
    let seconds = seconds.ok_or_else(|| expected(vm, "seconds or a Duration", given))?;
    if !(seconds >= 0.0 && seconds.is_finite()) {
        return Err(value_error(
            vm,
            "a duration must be finite, and not negative",
        ));
    }
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
