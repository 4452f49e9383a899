//! Times and dates, from `jiff`. What can be said in terms of these is in `source/time.qn`.

use std::fmt::Display;
use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration as Duration, Span, Timestamp, Unit, ZonedDateTime};
use shared_runtime::heap::Value;
use shared_runtime::library::zone;
use shared_runtime::pool;
use shared_runtime::vm::Native;

use crate::library::typed::Either::{self, Left, Right};
use crate::library::typed::{Checked, bad_arithmetic, bad_value, not_a, typed};

pub static DURATION_CLASS_METHODS: &[Native] = typed! {
    /// That many nanoseconds.
    "nanoseconds:" |_: Value, count: i64| Duration::from_nanos(count);
    /// That many microseconds.
    "microseconds:" |_: Value, count: i64| Duration::from_micros(count);
    /// That many milliseconds.
    "milliseconds:" |_: Value, count: i64| Duration::from_millis(count);
    /// That many seconds.
    "seconds:" |_: Value, count: i64| Duration::from_secs(count);
};

pub static DURATION_METHODS: &[Native] = typed! {
    /// The sum.
    "+:" |left: Duration, right: Duration| in_range(left.checked_add(right));
    /// The difference.
    "-:" |left: Duration, right: Duration| in_range(left.checked_sub(right));
    /// That many times as long.
    "*:" |length: Duration, factor: i64| {
        in_range(length.as_nanos().checked_mul(factor.into()).and_then(Duration::try_from_nanos_i128))
    };
    /// In seconds, as a Double.
    "asSeconds" |length: Duration| length.as_secs_f64();
    /// In whole milliseconds.
    "asMilliseconds" |length: Duration| in_range(i64::try_from(length.as_millis()).ok());
    /// In whole microseconds.
    "asMicroseconds" |length: Duration| in_range(i64::try_from(length.as_micros()).ok());
    /// In nanoseconds.
    "asNanoseconds" |length: Duration| in_range(i64::try_from(length.as_nanos()).ok());
    /// Text such as 'PT1M30S'.
    "iso8601" |length: Duration| length.to_string();
};

pub static ZONE_CLASS_METHODS: &[Native] = typed! {
    /// The zone with a name such as 'Europe/Paris'.
    "of:" |_: Value, name: String| {
        TimeZone::get(&name).map_err(|_| bad_value(format!("TimeZone.of:: unknown time zone: '{name}'")))
    };
    /// Universal time.
    "utc" |_: Value| TimeZone::UTC;
    /// The zone that this machine is set to.
    "system" |_: Value| zone::system().map_err(bad_value);
};

pub static TIMESTAMP_CLASS_METHODS: &[Native] = typed! {
    /// The present.
    "now" |_: Value| now();
    /// From RFC 3339 text.
    "parse:" |_: Value, text: String| text.parse::<Timestamp>().map_err(not_a("Timestamp.parse:", "an RFC 3339 timestamp", &text));
    /// That many seconds after 1970 began.
    "fromUnixSeconds:" |_: Value, count: i64| Timestamp::from_second(count).map_err(bad_value);
    /// That many milliseconds after 1970 began.
    "fromUnixMilliseconds:" |_: Value, count: i64| Timestamp::from_millisecond(count).map_err(bad_value);
};

pub static TIMESTAMP_METHODS: &[Native] = typed! {
    /// Later by a Duration.
    "+:" |moment: Timestamp, length: Duration| moment.checked_add(length).map_err(bad_arithmetic);
    /// Earlier by a Duration, or the Duration since another Timestamp.
    "-:" |moment: Timestamp, other: Either<Duration, Timestamp>| match other {
        Left(length) => Left(moment.checked_sub(length).map_err(bad_arithmetic)),
        Right(earlier) => Right(moment.duration_since(earlier)),
    };
    /// Seconds since 1970 began.
    "asUnixSeconds" |moment: Timestamp| moment.as_second();
    /// Milliseconds since 1970 began.
    "asUnixMilliseconds" |moment: Timestamp| moment.as_millisecond();
    /// The DateTime in a zone.
    "inZone:" |moment: Timestamp, zone: TimeZone| moment.to_zoned_datetime(zone);
};

pub static DATE_TIME_CLASS_METHODS: &[Native] = typed! {
    /// From text such as '2030-01-02T03:04:05+01:00[Europe/Paris]'.
    "parse:" |_: Value, text: String| text.parse::<ZonedDateTime>().map_err(not_a("DateTime.parse:", "a zoned datetime", &text));
};

pub static DATE_TIME_METHODS: &[Native] = typed! {
    /// Later by a Duration or a Span.
    "+:" |moment: ZonedDateTime, step: Either<Duration, Span>| match step {
        Left(length) => moment.checked_add(length).map_err(bad_arithmetic),
        Right(span) => moment.checked_add(span).map_err(bad_arithmetic),
    };
    /// Earlier by a Duration or a Span, or the Duration since another DateTime.
    "-:" |moment: ZonedDateTime, other: Either<Either<Duration, Span>, ZonedDateTime>| match other {
        Left(Left(length)) => Left(moment.checked_sub(length).map_err(bad_arithmetic)),
        Left(Right(span)) => Left(moment.checked_sub(span).map_err(bad_arithmetic)),
        Right(earlier) => Right(moment.duration_since(&earlier)),
    };
    /// The Span to another, in years and smaller units.
    "until:" |moment: ZonedDateTime, later: ZonedDateTime| {
        moment.until((Unit::Year, &later.with_time_zone(moment.time_zone().clone()))).map_err(bad_arithmetic)
    };
    /// Its Date.
    "date" |moment: ZonedDateTime| moment.date();
    /// Its Time.
    "time" |moment: ZonedDateTime| moment.time();
    /// The same moment, with no zone.
    "timestamp" |moment: ZonedDateTime| moment.timestamp();
    /// Its TimeZone.
    "timeZone" |moment: ZonedDateTime| moment.time_zone().clone();
};

pub static DATE_CLASS_METHODS: &[Native] = typed! {
    /// From text such as '2030-01-02'.
    "parse:" |_: Value, text: String| parse::<Date>("Date", &text);
    /// A date, or a ValueError if there is no such day.
    "year:month:day:" |_: Value, year: i64, month: i64, day: i64| {
        Date::new(part(year)?, part(month)?, part(day)?).map_err(|fault| bad_value(format!("Date year:month:day: {fault}")))
    };
};

pub static DATE_METHODS: &[Native] = typed! {
    /// Its year.
    "year" |date: Date| date.year();
    /// From 1 to 12.
    "month" |date: Date| date.month();
    /// Its day of the month.
    "day" |date: Date| date.day();
    /// Such as 'Monday'.
    "weekday" |date: Date| date.strftime("%A").to_string();
    /// From 1 to 366.
    "dayOfYear" |date: Date| date.day_of_year();
    /// How long its month is.
    "daysInMonth" |date: Date| date.days_in_month();
    /// Whether its year has 366 days.
    "leapYear?" |date: Date| date.in_leap_year();
    /// Later by a Span.
    "+:" |date: Date, span: Span| date.checked_add(span).map_err(bad_arithmetic);
    /// Earlier by a Span.
    "-:" |date: Date, span: Span| date.checked_sub(span).map_err(bad_arithmetic);
    /// The Span to another, in years, months and days.
    "until:" |date: Date, later: Date| date.until((Unit::Year, later)).map_err(bad_arithmetic);
    /// The DateTime at a Time on this day.
    "atTime:zone:" |date: Date, time: Time, zone: TimeZone| date.to_datetime(time).to_zoned_datetime(zone).map_err(bad_value);
};

pub static TIME_CLASS_METHODS: &[Native] = typed! {
    /// From text such as '03:04:05'.
    "parse:" |_: Value, text: String| parse::<Time>("Time", &text);
    /// A time on the second.
    "hour:minute:second:" |_: Value, hour: i64, minute: i64, second: i64| {
        Time::new(part(hour)?, part(minute)?, part(second)?, 0).map_err(bad_value)
    };
};

pub static TIME_METHODS: &[Native] = typed! {
    /// From 0 to 23.
    "hour" |time: Time| time.hour();
    /// From 0 to 59.
    "minute" |time: Time| time.minute();
    /// From 0 to 59.
    "second" |time: Time| time.second();
    /// The fraction of its second, in nanoseconds.
    "nanosecond" |time: Time| time.subsec_nanosecond();
    /// Later by a Duration, wrapping at midnight.
    "+:" |time: Time, length: Duration| time.wrapping_add(length);
    /// Earlier by a Duration, wrapping at midnight.
    "-:" |time: Time, length: Duration| time.wrapping_sub(length);
    /// The Duration to another.
    "until:" |time: Time, later: Time| time.duration_until(later);
};

pub static SPAN_CLASS_METHODS: &[Native] = typed! {
    /// From text such as 'P1Y2M' or '1y 2mo'.
    "parse:" |_: Value, text: String| parse::<Span>("Span", &text);
    /// That many years.
    "years:" |_: Value, count: i64| Span::new().try_years(count).map_err(bad_arithmetic);
    /// That many months.
    "months:" |_: Value, count: i64| Span::new().try_months(count).map_err(bad_arithmetic);
    /// That many weeks.
    "weeks:" |_: Value, count: i64| Span::new().try_weeks(count).map_err(bad_arithmetic);
    /// That many days.
    "days:" |_: Value, count: i64| Span::new().try_days(count).map_err(bad_arithmetic);
    /// That many hours.
    "hours:" |_: Value, count: i64| Span::new().try_hours(count).map_err(bad_arithmetic);
    /// That many minutes.
    "minutes:" |_: Value, count: i64| Span::new().try_minutes(count).map_err(bad_arithmetic);
    /// That many seconds.
    "seconds:" |_: Value, count: i64| Span::new().try_seconds(count).map_err(bad_arithmetic);
};

pub static SPAN_METHODS: &[Native] = typed! {
    /// Its count of years.
    "years" |span: Span| span.get_years();
    /// Its count of months.
    "months" |span: Span| span.get_months();
    /// Its count of weeks.
    "weeks" |span: Span| span.get_weeks();
    /// Its count of days.
    "days" |span: Span| span.get_days();
    /// Its count of hours.
    "hours" |span: Span| span.get_hours();
    /// Its count of minutes.
    "minutes" |span: Span| span.get_minutes();
    /// Its count of seconds.
    "seconds" |span: Span| span.get_seconds();
    /// Its count of milliseconds.
    "milliseconds" |span: Span| span.get_milliseconds();
    /// Its count of microseconds.
    "microseconds" |span: Span| span.get_microseconds();
    /// Its count of nanoseconds.
    "nanoseconds" |span: Span| span.get_nanoseconds();
    /// The sum, unit by unit.
    "+:" |left: Span, right: Span| add_units(left, right);
    /// The difference, unit by unit.
    "-:" |left: Span, right: Span| add_units(left, -right);
    /// The same, in the other direction.
    "negate" |span: Span| -span;
    /// Text such as 'P1Y2M'.
    "iso8601" |span: Span| span.to_string();
    /// Its exact length, if it has no days or longer units.
    "asDuration" |span: Span| {
        Duration::try_from(span).map_err(|_| bad_value("a Span with days or longer units has no fixed length"))
    };
};

/// A unit's name, and how to read and set it.
type SpanUnit = (
    &'static str,
    fn(&Span) -> i64,
    fn(Span, i64) -> Result<Span, jiff::Error>,
);

pub const SPAN_UNITS: [SpanUnit; 10] = [
    ("years", |span| span.get_years().into(), Span::try_years),
    ("months", |span| span.get_months().into(), Span::try_months),
    ("weeks", |span| span.get_weeks().into(), Span::try_weeks),
    ("days", |span| span.get_days().into(), Span::try_days),
    ("hours", |span| span.get_hours().into(), Span::try_hours),
    ("minutes", Span::get_minutes, Span::try_minutes),
    ("seconds", Span::get_seconds, Span::try_seconds),
    (
        "milliseconds",
        Span::get_milliseconds,
        Span::try_milliseconds,
    ),
    (
        "microseconds",
        Span::get_microseconds,
        Span::try_microseconds,
    ),
    ("nanoseconds", Span::get_nanoseconds, Span::try_nanoseconds),
];

fn parse<T: FromStr<Err: Display>>(class: &str, text: &str) -> Checked<T> {
    text.parse()
        .map_err(|fault| bad_value(format!("{class} parse: {fault}")))
}

fn in_range<T>(result: Option<T>) -> Checked<T> {
    result.ok_or_else(|| bad_arithmetic("Duration overflow"))
}

fn part<T: TryFrom<i64>>(number: i64) -> Checked<T> {
    number
        .try_into()
        .map_err(|_| bad_value(format!("{number} is out of range for a date or time")))
}

/// Each unit adds on its own, as without a date none converts to another.
fn add_units(left: Span, right: Span) -> Checked<Span> {
    let mut total = Span::new();
    for (_, get, set) in SPAN_UNITS {
        let sum = get(&left)
            .checked_add(get(&right))
            .ok_or_else(|| bad_arithmetic("Span overflow"))?;
        if sum.signum() * i64::from(total.signum()) < 0 {
            return Err(bad_arithmetic("the units of a Span must all have one sign"));
        }
        total = set(total, sum).map_err(bad_arithmetic)?;
    }
    Ok(total)
}

pub fn now() -> Timestamp {
    Timestamp::try_from(pool::wall_clock()).unwrap_or(Timestamp::MAX)
}
