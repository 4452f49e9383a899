//! `[OS]Path`, which looks only at text, and `[OS]Env`, which cannot be changed.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use shared_runtime::heap::Value;
use shared_runtime::library::path::normalize;
use shared_runtime::vm::Native;

use crate::library::id;
use crate::library::typed::{Checked, Failure, typed};

pub static PATH_CLASS_METHODS: &[Native] = typed! {
    /// One path from a List of parts. An absolute part starts afresh.
    "join:" |_: Value, parts: Vec<Value>| join(&parts);
    /// Like `join:`, with a `join:` for each part.
    "join+:" |_: Value, parts: Vec<Value>| join(&parts);
    /// All but the last part.
    "dirname:" |_: Value, path: String| match Path::new(&path).parent() {
        Some(parent) if parent.as_os_str().is_empty() => ".".to_owned(),
        parent => parent.map_or(path.clone(), |parent| parent.display().to_string()),
    };
    /// The last part.
    "basename:" |_: Value, path: String| text(Path::new(&path).file_name());
    /// What follows the last dot, or ''.
    "extension:" |_: Value, path: String| text(Path::new(&path).extension());
    /// The last part, without its extension.
    "stem:" |_: Value, path: String| text(Path::new(&path).file_stem());
    /// Whether it starts at the root.
    "absolute?:" |_: Value, path: String| Path::new(&path).is_absolute();
    /// The path without `.` and `..`, by its text alone.
    "normalize:" |_: Value, path: String| normal_text(&path);
};

pub static ENV_CLASS_METHODS: &[Native] = typed! {
    /// A variable's value, or nil.
    "at:" |_: Value, name: String| env::var(name).ok();
    /// Whether a variable is set.
    "contains?:" |_: Value, name: String| env::var_os(name).is_some();
    /// The variables' names, sorted. One whose name or value is not UTF-8 is left out.
    "keys" |_: Value| {
        let readable = env::vars_os().filter(|(_, value)| value.to_str().is_some());
        let mut names: Vec<String> = readable.filter_map(|(name, _)| name.into_string().ok()).collect();
        names.sort();
        names
    };
};

fn text(part: Option<&OsStr>) -> String {
    part.unwrap_or_default().display().to_string()
}

fn join(parts: &[Value]) -> Checked<String> {
    let path: Option<PathBuf> = parts.iter().map(Value::as_str).collect();
    let not_text = || {
        Failure(
            id::TYPE_ERROR,
            "each part of a path must be a String".to_owned(),
        )
    };
    Ok(path.ok_or_else(not_text)?.display().to_string())
}

fn normal_text(path: &str) -> String {
    let normal = normalize(Path::new(path)).display().to_string();
    if normal.is_empty() {
        ".".to_owned()
    } else {
        normal
    }
}
