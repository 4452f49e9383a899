use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::fcntl::{FcntlArg, fcntl};
use rustix::fs::{CWD, IFlags, Mode, OFlags, RenameFlags, XattrFlags};
use rustix::io::Errno;

use super::{Lock, ProcessStatus};

/// Linux's limit on the value of an extended attribute, and on a list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 * 1024;

/// The bits of `statvfs`'s flags, by name.
pub const MOUNT_FLAGS: &[(&str, u64)] = &[
    ("read_only", 0x1),
    ("no_suid", 0x2),
    ("no_exec", 0x8),
    ("synchronous", 0x10),
    ("no_dev", 0x4),
    ("no_atime", 0x400),
    ("no_dir_atime", 0x800),
    ("relatime", 0x1000),
];

/// Renames, unless something is at the destination already.
pub fn rename_without_replacing(from: &Path, to: &Path) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(
        CWD,
        from,
        CWD,
        to,
        RenameFlags::NOREPLACE,
    )?)
}

/// A path that leads to an open file, even if that has been renamed or removed.
pub fn path_of_open_file(file: &File) -> io::Result<PathBuf> {
    Ok(format!("/proc/self/fd/{}", file.as_raw_fd()).into())
}

/// Gives whether the range was free, without waiting. A length of 0 is all the rest. The lock belongs to this open
/// file, so it excludes the same process's other handles too.
pub fn try_lock(file: &File, lock: Lock, start: u64, length: u64) -> io::Result<bool> {
    let kind = match lock {
        Lock::Shared => libc::F_RDLCK,
        Lock::Exclusive => libc::F_WRLCK,
        Lock::Released => libc::F_UNLCK,
    };
    let request = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: start as _,
        l_len: length as _,
        l_pid: 0,
    };
    match fcntl(file, FcntlArg::F_OFD_SETLK(&request)) {
        Ok(_) => Ok(true),
        Err(nix::Error::EAGAIN | nix::Error::EACCES) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// The flags that `chattr` sets. There are none on a file system that lacks them.
pub fn file_flags(path: &Path) -> io::Result<u32> {
    match rustix::fs::ioctl_getflags(open_without_waiting(path)?) {
        Err(Errno::NOTTY | Errno::NOTSUP) => Ok(0),
        flags => Ok(flags?.bits()),
    }
}

pub fn set_file_flags(path: &Path, flags: u32) -> io::Result<()> {
    let file = open_without_waiting(path)?;
    Ok(rustix::fs::ioctl_setflags(
        file,
        IFlags::from_bits_retain(flags),
    )?)
}

/// Where this program was when it started. Another version of it may be there by now.
pub fn executable_path() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    // The system adds this to the name of a file that has been removed or replaced.
    let original = path.as_os_str().as_bytes().strip_suffix(b" (deleted)");
    match original.filter(|_| !path.exists()) {
        Some(original) => Ok(OsStr::from_bytes(original).into()),
        None => Ok(path),
    }
}

/// A command that runs this very program, even if its file has been replaced.
pub fn own_command() -> io::Result<Command> {
    let path = std::env::current_exe()?;
    if path.exists() {
        return Ok(Command::new(path));
    }
    let mut command = Command::new("/proc/self/exe");
    command.arg0(executable_path()?);
    Ok(command)
}

pub fn process_status(id: u32) -> io::Result<ProcessStatus> {
    let line = fs::read(format!("/proc/{id}/stat"))?;
    let line = String::from_utf8_lossy(&line);
    // The name, in brackets, may hold anything. proc_pid_stat(5) numbers the fields after it from 3.
    let after_name = line.rsplit(')').next().unwrap_or_default();
    let field = |number: usize| {
        let found = after_name.split_whitespace().nth(number - 3);
        found.unwrap_or_default()
    };
    Ok(ProcessStatus {
        id,
        group: field(5).parse().map_err(io::Error::other)?,
        start_time: field(22).parse().map_err(io::Error::other)?,
        has_ended: field(3) == "Z",
    })
}

pub fn children_of(id: u32) -> io::Result<Vec<u32>> {
    let mut children = Vec::new();
    for thread in fs::read_dir(format!("/proc/{id}/task"))? {
        // The thread may have just ended.
        let listed = fs::read_to_string(thread?.path().join("children")).unwrap_or_default();
        children.extend(listed.split_whitespace().flat_map(str::parse::<u32>));
    }
    Ok(children)
}

/// Whether a process group has a member that has not ended.
pub fn has_running_member(group: u32) -> io::Result<bool> {
    for entry in fs::read_dir("/proc")? {
        // Not every entry is a process, and a process may have just gone.
        if let Ok(id) = entry?.file_name().to_string_lossy().parse()
            && let Ok(status) = process_status(id)
            && status.group == group
            && !status.has_ended
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Opening a named pipe would otherwise wait for a writer.
fn open_without_waiting(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// The names of a file's extended attributes, each with its namespace.
pub fn attribute_names(path: &Path, follows_links: bool) -> io::Result<Vec<OsString>> {
    let mut list = vec![0; MAX_ATTRIBUTE_BYTES];
    let length = if follows_links {
        rustix::fs::listxattr(path, &mut list[..])?
    } else {
        rustix::fs::llistxattr(path, &mut list[..])?
    };
    Ok(list[..length]
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| OsStr::from_bytes(name).to_owned())
        .collect())
}

pub fn attribute(path: &Path, follows_links: bool, name: &OsStr) -> io::Result<Vec<u8>> {
    let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
    let length = if follows_links {
        rustix::fs::getxattr(path, name, &mut value[..])?
    } else {
        rustix::fs::lgetxattr(path, name, &mut value[..])?
    };
    Ok(value[..length].to_vec())
}

pub fn set_attribute(
    path: &Path,
    follows_links: bool,
    name: &OsStr,
    value: &[u8],
) -> io::Result<()> {
    if follows_links {
        Ok(rustix::fs::setxattr(
            path,
            name,
            value,
            XattrFlags::empty(),
        )?)
    } else {
        Ok(rustix::fs::lsetxattr(
            path,
            name,
            value,
            XattrFlags::empty(),
        )?)
    }
}

pub fn remove_attribute(path: &Path, follows_links: bool, name: &OsStr) -> io::Result<()> {
    if follows_links {
        Ok(rustix::fs::removexattr(path, name)?)
    } else {
        Ok(rustix::fs::lremovexattr(path, name)?)
    }
}

/// In bytes.
pub fn total_memory() -> io::Result<f64> {
    Ok(number_after("MemTotal:", "/proc/meminfo")? * 1024.0)
}

/// In bytes.
pub fn available_memory() -> io::Result<f64> {
    Ok(number_after("MemAvailable:", "/proc/meminfo")? * 1024.0)
}

/// In seconds.
pub fn uptime() -> io::Result<f64> {
    number_after("", "/proc/uptime")
}

fn number_after(label: &str, path: &str) -> io::Result<f64> {
    fs::read_to_string(path)?
        .lines()
        .find_map(|line| {
            line.strip_prefix(label)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .ok_or_else(|| io::Error::other(format!("{path} is not in the expected form")))
}

/// How much of what was written to a TCP socket it has yet to send.
#[allow(unsafe_code)]
pub fn unsent_bytes(socket: &File) -> io::Result<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: this request writes one `int`, and `count` is one that outlives the call.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCOUTQNSD as _, &raw mut count) };
    nix::errno::Errno::result(result)?;
    Ok(count as usize)
}
