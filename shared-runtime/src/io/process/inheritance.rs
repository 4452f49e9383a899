//! A child inherits the limits and ignored signals that the user gave this process, not what it changed for itself.
//!
//! A command that needs no change here is started with `posix_spawn`, which is faster than `fork` for a large heap.

#![allow(unsafe_code)]

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{LazyLock, Once, OnceLock};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit};

/// The limit on descriptors from before it was raised.
static USERS_DESCRIPTOR_LIMIT: OnceLock<Rlimit> = OnceLock::new();
/// The signals that were ignored when this process started, and that it has caught since.
static IGNORED_BUT_CAUGHT: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// Raises this process's soft limit on descriptors, as far as the hard limit allows. Only the first call counts.
pub(in crate::io) fn raise_descriptor_limit(wanted: u64) {
    USERS_DESCRIPTOR_LIMIT.get_or_init(|| {
        let users_limit = rustix::process::getrlimit(Resource::Nofile);
        // The program can still run within the limit that it has.
        _ = rlimit::increase_nofile_limit(wanted);
        users_limit
    });
}

/// Whether this process was started with the signal ignored, as `nohup` and a shell script's `&` arrange.
pub(in crate::io) fn was_ignored(signal: i32) -> bool {
    IGNORED_BUT_CAUGHT.lock().contains(&signal) || is_ignored(signal)
}

/// Call this before catching a signal, since a child would not otherwise inherit that it was ignored.
pub(in crate::io) fn before_catching(signal: i32) {
    // Rust's start-up ignores `SIGPIPE`, and restores its default for each child.
    if signal != libc::SIGPIPE && is_ignored(signal) {
        IGNORED_BUT_CAUGHT.lock().push(signal);
    }
}

/// While `SIGCHLD` is ignored, the system discards each child's exit status.
pub(super) fn keep_exit_statuses() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        if is_ignored(libc::SIGCHLD) {
            before_catching(libc::SIGCHLD);
            // SAFETY: the default action installs no handler.
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        }
    });
}

fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this changes nothing, and writes only to `action`, for which zeros are valid too.
    let action = unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init()
    };
    action.sa_sigaction == libc::SIG_IGN
}

/// Has the command undo this process's changes before it runs.
pub(in crate::io) fn restore_for(command: &mut Command) {
    let ignored = IGNORED_BUT_CAUGHT.lock().clone();
    let limit = USERS_DESCRIPTOR_LIMIT
        .get()
        .copied()
        .filter(|&limit| limit != rustix::process::getrlimit(Resource::Nofile));
    if ignored.is_empty() && limit.is_none() {
        return;
    }
    let restore = move || {
        for &signal in &ignored {
            // SAFETY: ignoring a signal installs no handler.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        if let Some(limit) = limit {
            rustix::process::setrlimit(Resource::Nofile, limit)?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec this only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(restore) };
}

/// Has the command lead a new process group.
///
/// The system stops a background group that reads the terminal, and nobody here would wake it. So if there is a
/// terminal, the command gets a new session too. That has no terminal, and a password prompt fails with an error.
pub(super) fn give_own_group(command: &mut Command) {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());
    if !*HAS_TERMINAL {
        command.process_group(0);
        return;
    }
    let start_session = || {
        rustix::process::setsid()?;
        Ok(())
    };
    // SAFETY: between fork and exec this only makes one system call.
    unsafe { command.pre_exec(start_session) };
}
