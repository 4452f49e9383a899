//! Standard output and error, for every isolate. What one call writes is never interleaved with another's.
//!
//! Output is buffered, and is flushed before the process sleeps, starts a child, writes to standard error
//! or exits. A busy program flushes it within a few milliseconds.

use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const CAPACITY: usize = 32 * 1024;
const LONGEST_DELAY: Duration = Duration::from_millis(10);
/// What a shell reports for a program that `SIGPIPE` ended.
const CLOSED_PIPE_STATUS: i32 = 141;

struct Buffer {
    bytes: Vec<u8>,
    /// When the oldest of the bytes was written.
    since: Option<Instant>,
}

static BUFFER: Mutex<Buffer> = Mutex::new(Buffer { bytes: Vec::new(), since: None });
/// Whether the buffer holds anything, readable without its lock.
static PENDING: AtomicBool = AtomicBool::new(false);
static INTERACTIVE: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
static LAST_WRITES: OnceLock<fn() -> io::Result<()>> = OnceLock::new();
static LAST_WORDS: OnceLock<fn()> = OnceLock::new();
static SUCCESSOR: Mutex<Option<Command>> = Mutex::new(None);

impl Buffer {
    fn flush(&mut self) {
        if self.since.take().is_some() {
            PENDING.store(false, Ordering::Relaxed);
            let mut stdout = io::stdout().lock();
            check(stdout.write_all(&self.bytes).and_then(|()| stdout.flush()));
            self.bytes.clear();
            self.bytes.shrink_to(2 * CAPACITY);
        }
    }
}

/// A program whose output cannot be written has nothing useful left to do.
fn check(written: io::Result<()>) {
    match written {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(CLOSED_PIPE_STATUS),
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: cannot write output: {error}");
            std::process::exit(1);
        }
    }
}

pub fn print(bytes: impl AsRef<[u8]>) {
    let mut buffer = BUFFER.lock();
    buffer.bytes.extend_from_slice(bytes.as_ref());
    buffer.since.get_or_insert_with(Instant::now);
    PENDING.store(true, Ordering::Relaxed);
    if buffer.bytes.len() >= CAPACITY || *INTERACTIVE {
        buffer.flush();
    }
}

/// Writes to standard error, after all that was printed before.
pub fn print_error(bytes: impl AsRef<[u8]>) {
    let mut buffer = BUFFER.lock();
    buffer.flush();
    check(io::stderr().write_all(bytes.as_ref()));
}

pub fn flush() {
    if PENDING.load(Ordering::Relaxed) {
        BUFFER.lock().flush();
    }
}

#[inline]
pub(crate) fn flush_if_late() {
    if PENDING.load(Ordering::Relaxed) {
        let mut buffer = BUFFER.lock();
        if buffer.since.is_some_and(|since| since.elapsed() > LONGEST_DELAY) {
            buffer.flush();
        }
    }
}

/// Has `exit` drain a front end's own buffers.
pub fn before_exit(drain: fn() -> io::Result<()>) {
    LAST_WRITES.get_or_init(|| drain);
}

/// Has a process that exits, or that a signal ends, first call a function that may print.
pub(crate) fn on_last_words(speak: fn()) {
    LAST_WORDS.get_or_init(|| speak);
}

pub(super) fn last_words() {
    LAST_WORDS.get().into_iter().for_each(|speak| speak());
}

/// Has an `exit` with status 0 replace this process with a program.
pub fn exit_into(program: Command) {
    *SUCCESSOR.lock() = Some(program);
}

/// Flushes, and ends the process before any other isolate can print more.
pub fn exit(status: i32) -> ! {
    last_words();
    let mut buffer = BUFFER.lock();
    let drained = LAST_WRITES.get().map_or(Ok(()), |drain| drain());
    buffer.flush();
    check(drained);
    if let Some(mut program) = SUCCESSOR.lock().take().filter(|_| status == 0) {
        let error = program.exec();
        let _ = writeln!(io::stderr(), "error: cannot run {}: {error}", program.get_program().display());
        std::process::exit(1);
    }
    std::process::exit(status)
}

/// For a panic, which may have happened with the buffer locked.
pub(crate) fn try_flush() {
    BUFFER.try_lock().iter_mut().for_each(|buffer| buffer.flush());
}
