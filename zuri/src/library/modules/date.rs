//! The calendar and the time zones, for `date.zu`. A wall time is the seconds since 1970 that a clock shows.

use jiff::civil::DateTime;
use jiff::tz::{self, AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use shared_runtime::documented;
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::library::zone;
use shared_runtime::vm::{Outcome, Vm};

use super::os::environment;
use crate::library::dict;
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Text, each_of, function};
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&documented![
        function!("_wall_time", wall_time),
        function!("_calendar", calendar),
        function!("_zone_at", zone_at),
        function!("_offsets", offsets),
        /// `name` Whether there is a zone with a name such as 'Europe/Paris'.
        function!("is_valid_timezone", |_: &mut Vm, name: Text| named_zone(&name).is_some()),
        /// The name of every zone.
        function!(list_timezones),
    ]],
    source: include_str!("date.zu"),
    ..Package::new("date", "Dates, times and time zones.")
};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

fn valid<T>(vm: &mut Vm, result: Result<T, jiff::Error>) -> Outcome<T> {
    result.map_err(|why| vm.raise(VALUE_ERROR, format!("invalid date: {why}")))
}

/// Takes the year, the month, the day, the hour, the minute and the second.
fn wall_time(vm: &mut Vm, fields: Gc<List>) -> Outcome<i64> {
    let fields: Vec<i64> = each_of(vm, "Date", fields)?;
    let field = |index: usize| fields.get(index).copied().unwrap_or(0);
    let [month, day, hour, minute, second] =
        [1, 2, 3, 4, 5].map(|at| field(at).clamp(-128, 127) as i8);
    let year = field(0).clamp(i16::MIN.into(), i16::MAX.into()) as i16;
    Ok(
        valid(vm, DateTime::new(year, month, day, hour, minute, second, 0))?
            .duration_since(EPOCH)
            .as_secs(),
    )
}

fn reading(vm: &mut Vm, wall: i64) -> Outcome<DateTime> {
    valid(vm, EPOCH.checked_add(SignedDuration::from_secs(wall)))
}

fn calendar(vm: &mut Vm, wall: i64) -> Outcome<Dict> {
    let it = reading(vm, wall)?;
    let fields = [
        ("year", it.year()),
        ("month", it.month().into()),
        ("day", it.day().into()),
        ("week_day", it.weekday().to_sunday_zero_offset().into()),
        ("year_day", it.day_of_year()),
        ("hour", it.hour().into()),
        ("minute", it.minute().into()),
        ("seconds", it.second().into()),
        ("week", it.date().iso_week_date().week().into()),
        ("month_length", it.days_in_month().into()),
    ];
    Ok(dict::record(
        vm,
        fields.map(|(name, field)| (name, Value::int(field.into()))),
    ))
}

fn named_zone(name: &str) -> Option<TimeZone> {
    TimeZone::get(name)
        .ok()
        .filter(|zone| zone.iana_name() == Some(name))
}

/// Without a name, the system's.
fn zone(vm: &mut Vm, name: Option<Text>) -> Outcome<TimeZone> {
    let Some(name) = name else {
        let variable = environment::get("TZ");
        return zone::with_variable(variable.as_deref()).map_err(|why| vm.raise(VALUE_ERROR, why));
    };
    named_zone(&name)
        .ok_or_else(|| vm.raise(VALUE_ERROR, format!("unknown time zone '{}'", &*name)))
}

/// The offset at a moment, its abbreviation, and whether it is summer time.
fn zone_at(vm: &mut Vm, time: i64, name: Option<Text>) -> Outcome<Vec<Value>> {
    let zone = zone(vm, name)?;
    let info = zone.to_offset_info(valid(vm, Timestamp::from_second(time))?);
    let offset = Value::int(info.offset().seconds());
    Ok(vec![
        offset,
        vm.string(info.abbreviation()),
        Value::bool(info.dst().is_dst()),
    ])
}

/// The offsets under which a zone's clocks show a wall time, earliest first: none, one or two.
fn offsets(vm: &mut Vm, wall: i64, name: Option<Text>) -> Outcome<Vec<Value>> {
    let offsets = match zone(vm, name)?
        .to_ambiguous_timestamp(reading(vm, wall)?)
        .offset()
    {
        AmbiguousOffset::Unambiguous { offset } => vec![offset],
        AmbiguousOffset::Fold { before, after } => vec![before, after],
        AmbiguousOffset::Gap { .. } => Vec::new(),
    };
    Ok(offsets
        .iter()
        .map(|offset| Value::int(offset.seconds()))
        .collect())
}

fn list_timezones(vm: &mut Vm) -> Vec<Value> {
    let names = tz::db()
        .available()
        .filter(|name| named_zone(name.as_str()).is_some());
    names.map(|name| vm.string(name.as_str())).collect()
}
