//! The system's time zone.

use std::ffi::OsStr;
use std::path::Path;

use jiff::tz::TimeZone;

/// Where the machine's zone is kept, for when `TZ` is not set.
const MACHINE_ZONE: &str = "/etc/localtime";

/// UTC on a machine that has no zone set. It is an error for `TZ` to name one that cannot be found.
pub fn system() -> Result<TimeZone, String> {
    TimeZone::try_system().or_else(|_| match std::env::var_os("TZ") {
        Some(name) if !name.is_empty() => Err(unknown(&name)),
        _ => Ok(TimeZone::UTC),
    })
}

/// What [`system`] would give if `TZ` had this value, which is a zone's name, a POSIX rule or a path.
pub fn with_variable(value: Option<&OsStr>) -> Result<TimeZone, String> {
    if value == std::env::var_os("TZ").as_deref() {
        return system();
    }
    let Some(value) = value else {
        return Ok(read(MACHINE_ZONE).unwrap_or(TimeZone::UTC));
    };
    let text = value.to_string_lossy();
    let name = text.strip_prefix(':').unwrap_or(&text);
    let found = if name.is_empty() {
        Some(TimeZone::UTC)
    } else if Path::new(name).is_absolute() {
        read(name)
    } else {
        TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok()
    };
    found.ok_or_else(|| unknown(value))
}

fn read(path: &str) -> Option<TimeZone> {
    TimeZone::tzif(path, &std::fs::read(path).ok()?).ok()
}

fn unknown(name: &OsStr) -> String {
    format!(
        "the variable TZ names an unknown time zone, '{}'",
        name.display()
    )
}
