//! Descriptors whose mode is not ours to choose, and the errors that the standard library passes over.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::reactor::attempt;

/// Makes a call as if the descriptor blocked. Another process that shares it may have made it non-blocking.
pub fn patiently<T>(
    descriptor: BorrowedFd,
    interest: PollFlags,
    mut call: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    loop {
        if let Some(result) = attempt(&mut call) {
            return result;
        }
        until_ready(descriptor, interest)?;
    }
}

pub fn is_ready_within(
    descriptor: BorrowedFd,
    interest: PollFlags,
    limit: Duration,
) -> io::Result<bool> {
    let limit = Timespec::try_from(limit).map_err(io::Error::other)?;
    let ready = attempt(|| {
        Ok(poll(
            &mut [PollFd::new(&descriptor, interest)],
            Some(&limit),
        )?)
    });
    Ok(ready.transpose()?.is_some_and(|count| count > 0))
}

fn until_ready(descriptor: BorrowedFd, interest: PollFlags) -> io::Result<()> {
    attempt(|| Ok(poll(&mut [PollFd::new(&descriptor, interest)], None)?))
        .transpose()
        .map(drop)
}

/// Unlike `Stdout`, this neither buffers nor takes a bad descriptor for a sink.
pub struct Patient<D>(pub D);

impl<D: AsFd> io::Write for Patient<D> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        patiently(self.0.as_fd(), PollFlags::OUT, || {
            Ok(rustix::io::write(&self.0, bytes)?)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A network file system or a quota may report a failed write only now.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor was the file's alone. It is gone whatever the result, so it is not closed again.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 {
        return Ok(());
    }
    Some(io::Error::last_os_error())
        .filter(|it| it.kind() != io::ErrorKind::Interrupted)
        .map_or(Ok(()), Err)
}

/// Rust's start-up turns a closed standard output into `/dev/null`, where output would vanish. This runs
/// before that, and opens it only for reading, so that a write fails.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static KEEP_OUTPUT_CLOSED: extern "C" fn() = {
    extern "C" fn fill() {
        // SAFETY: these calls read only a constant path. Each `open` takes the lowest free descriptor.
        while unsafe {
            libc::fcntl(1, libc::F_GETFD) < 0
                && libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY) >= 0
        } {}
    }
    fill
};
