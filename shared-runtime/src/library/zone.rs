//! The system's time zone.

use jiff::tz::TimeZone;

/// UTC on a machine that has no zone set. It is an error for `TZ` to name one that cannot be found.
pub fn system() -> Result<TimeZone, String> {
    TimeZone::try_system().or_else(|_| match std::env::var_os("TZ") {
        Some(name) if !name.is_empty() => Err(format!(
            "the variable TZ names an unknown time zone, '{}'",
            name.display()
        )),
        _ => Ok(TimeZone::UTC),
    })
}
