//! Gathers small writes to regular files, so that a line does not cost a system call.
//!
//! Every buffer in the process is flushed before anything could see that bytes are missing: a call to the file
//! system, a write to a socket, pipe or standard stream, the start of a child, a sleep, and the end of the process.
//! A busy program flushes them within a few milliseconds.
//!
//! No stream is locked while `BUFFERS` is, so a stream may call `flush_all` with its own lock held.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::files::{FileId, file_id};
use super::{Stream, output};

const CAPACITY: usize = 32 * 1024;
/// How many files may have unwritten bytes at once. This bounds the memory, and the search for a file's bytes.
const MAX_FILES: usize = 64;
const LONGEST_DELAY: Duration = Duration::from_millis(10);

static BUFFERS: Mutex<Buffers> = Mutex::new(Buffers {
    unwritten: Vec::new(),
    failures: Vec::new(),
});
/// Whether there are unwritten bytes, readable without the lock.
static PENDING: AtomicBool = AtomicBool::new(false);
static NEXT_KEY: AtomicU64 = AtomicU64::new(0);

struct Buffers {
    /// The oldest is first.
    unwritten: Vec<Unwritten>,
    /// Errors that no write or flush has returned yet.
    failures: Vec<(Owner, io::Error)>,
}

struct Unwritten {
    owner: Owner,
    file: Arc<File>,
    bytes: Vec<u8>,
    since: Instant,
}

/// Identifies a `WriteBuffer`.
#[derive(Clone)]
struct Owner {
    key: u64,
    file_id: FileId,
    name: Arc<str>,
}

/// The buffer of one open file. An error in writing it out is returned by the next `write` or `flush`. If there is
/// none, the error is reported when the buffer is dropped or the process ends, and the exit status is 1.
pub struct WriteBuffer {
    owner: Owner,
    first_length: u64,
    /// Writes are direct until one makes the file longer. A file under /proc or /sys never gets longer, and takes
    /// each write as a separate command.
    has_grown: bool,
}

impl WriteBuffer {
    /// For a stream that is open only for writing. Gives `None` for a pipe or a device, whose reader may be waiting.
    pub fn new(stream: &Stream, name: &str) -> io::Result<Option<WriteBuffer>> {
        let metadata = stream.with_file(File::metadata)?;
        Ok(metadata.is_file().then(|| WriteBuffer {
            owner: Owner {
                key: NEXT_KEY.fetch_add(1, Ordering::Relaxed),
                file_id: file_id(&metadata),
                name: name.into(),
            },
            first_length: metadata.len(),
            has_grown: false,
        }))
    }

    pub fn name(&self) -> &str {
        &self.owner.name
    }

    /// `stream` is the one that the buffer was made for.
    pub fn write(&mut self, stream: &Stream, bytes: &[u8]) -> io::Result<()> {
        let file = stream.with_state(|state| state.device().map(|device| device.file.clone()))?;
        if self.has_grown && bytes.len() < CAPACITY {
            return BUFFERS.lock().append(&self.owner, file, bytes);
        }
        self.flush()?;
        (&*file).write_all(bytes)?;
        self.has_grown = self.has_grown || file.metadata()?.len() > self.first_length;
        Ok(())
    }

    /// Call this before closing the stream.
    pub fn flush(&self) -> io::Result<()> {
        let mut buffers = BUFFERS.lock();
        buffers.flush();
        buffers.take_failure(&self.owner)
    }
}

impl Drop for WriteBuffer {
    fn drop(&mut self) {
        if let Err(error) = self.flush() {
            output::report_loss(&self.owner.name, &error);
        }
    }
}

impl Buffers {
    fn append(&mut self, owner: &Owner, file: Arc<File>, bytes: &[u8]) -> io::Result<()> {
        let is_same_file = |unwritten: &&mut Unwritten| unwritten.owner.file_id == owner.file_id;
        let is_full = self.unwritten.len() == MAX_FILES;
        match self.unwritten.iter_mut().find(is_same_file) {
            Some(own) if own.owner.key == owner.key && own.bytes.len() < CAPACITY => {
                own.bytes.extend_from_slice(bytes);
                return Ok(());
            }
            // The buffer is full, or another handle wrote to this file first.
            Some(_) => self.flush(),
            None if is_full => self.flush(),
            None => {}
        }
        self.take_failure(owner)?;
        self.unwritten.push(Unwritten {
            owner: owner.clone(),
            file,
            bytes: bytes.to_vec(),
            since: Instant::now(),
        });
        PENDING.store(true, Ordering::Release);
        Ok(())
    }

    fn flush(&mut self) {
        for unwritten in self.unwritten.drain(..) {
            if let Err(error) = (&*unwritten.file).write_all(&unwritten.bytes) {
                self.failures.push((unwritten.owner, error));
            }
        }
        PENDING.store(false, Ordering::Release);
    }

    fn take_failure(&mut self, owner: &Owner) -> io::Result<()> {
        match self.failures.iter().position(|(it, _)| it.key == owner.key) {
            Some(index) => Err(self.failures.remove(index).1),
            None => Ok(()),
        }
    }
}

/// Writes out every buffer. Each error is kept for the owner of its buffer.
#[inline]
pub fn flush_all() {
    if PENDING.load(Ordering::Acquire) {
        BUFFERS.lock().flush();
    }
}

#[inline]
pub(super) fn flush_if_late() {
    if PENDING.load(Ordering::Acquire) {
        let mut buffers = BUFFERS.lock();
        let oldest = buffers.unwritten.first();
        if oldest.is_some_and(|oldest| oldest.since.elapsed() > LONGEST_DELAY) {
            buffers.flush();
        }
    }
}

/// For the end of the process. Also reports the errors that nobody has been given.
pub(super) fn flush_and_report() {
    let mut buffers = BUFFERS.lock();
    buffers.flush();
    for (owner, error) in buffers.failures.drain(..) {
        output::report_loss(&owner.name, &error);
    }
}

/// For a panic, which may have happened with the buffers locked.
pub(super) fn try_flush() {
    if let Some(mut buffers) = BUFFERS.try_lock() {
        buffers.flush();
    }
}
