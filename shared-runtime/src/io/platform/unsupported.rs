use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Lock, ProcessStatus};

/// The two flags that POSIX defines.
pub const MOUNT_FLAGS: &[(&str, u64)] = &[("read_only", 0x1), ("no_suid", 0x2)];

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "this needs Linux",
    ))
}

pub fn rename_without_replacing(_: &Path, _: &Path) -> io::Result<()> {
    unsupported()
}

pub fn path_of_open_file(_: &File) -> io::Result<PathBuf> {
    unsupported()
}

pub fn try_lock(_: &File, _: Lock, _: u64, _: u64) -> io::Result<bool> {
    unsupported()
}

pub fn file_flags(_: &Path) -> io::Result<u32> {
    unsupported()
}

pub fn set_file_flags(_: &Path, _: u32) -> io::Result<()> {
    unsupported()
}

pub fn attribute_names(_: &Path, _: bool) -> io::Result<Vec<OsString>> {
    unsupported()
}

pub fn attribute(_: &Path, _: bool, _: &OsStr) -> io::Result<Vec<u8>> {
    unsupported()
}

pub fn set_attribute(_: &Path, _: bool, _: &OsStr, _: &[u8]) -> io::Result<()> {
    unsupported()
}

pub fn remove_attribute(_: &Path, _: bool, _: &OsStr) -> io::Result<()> {
    unsupported()
}

pub fn executable_path() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn own_command() -> io::Result<Command> {
    executable_path().map(Command::new)
}

pub fn process_status(_: u32) -> io::Result<ProcessStatus> {
    unsupported()
}

pub fn children_of(_: u32) -> io::Result<Vec<u32>> {
    unsupported()
}

pub fn has_running_member(_: u32) -> io::Result<bool> {
    unsupported()
}

pub fn total_memory() -> io::Result<f64> {
    unsupported()
}

pub fn available_memory() -> io::Result<f64> {
    unsupported()
}

pub fn uptime() -> io::Result<f64> {
    unsupported()
}

pub fn unsent_bytes(_: &File) -> io::Result<usize> {
    unsupported()
}
