//! Standard output and error, for every isolate. What one call writes is never interleaved with another's.
//!
//! Output is buffered, and is flushed before the process sleeps, starts a child, writes to standard error
//! or exits. A busy program flushes it within a few milliseconds.

use std::convert::Infallible;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Stream;
use super::descriptor::Patient;
use super::process::inheritance;
use super::stop::{self, Exit, Request};
use super::{signal, write_buffer};

const CAPACITY: usize = 32 * 1024;
/// A program that is still writing this long after its output was lost is ended, as its cleanups may never finish.
const LOST_OUTPUT_LIMIT: Duration = Duration::from_secs(5);
const LONGEST_DELAY: Duration = Duration::from_millis(10);
const EDITOR_PATIENCE: Duration = Duration::from_secs(1);
/// What a shell reports for a program that `SIGPIPE` ended.
const CLOSED_PIPE_STATUS: i32 = 141;

struct Buffer {
    bytes: Vec<u8>,
    /// When the oldest of the bytes was written.
    since: Option<Instant>,
    /// How much more can be written before a pipe may be full.
    safe_bytes: Option<usize>,
    /// Takes both streams while a line editor has the terminal.
    editor: Option<flume::Sender<Vec<u8>>>,
}

static BUFFER: Mutex<Buffer> = Mutex::new(Buffer {
    bytes: Vec::new(),
    since: None,
    safe_bytes: Some(libc::PIPE_BUF),
    editor: None,
});
/// Whether the buffer holds anything, readable without its lock.
static PENDING: AtomicBool = AtomicBool::new(false);
static INTERACTIVE: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
/// Counts the starts and the ends of writes, so it is odd during one.
static WRITES: AtomicU64 = AtomicU64::new(0);
/// Whether a write has failed where no error could be raised.
static LOST: AtomicBool = AtomicBool::new(false);
/// Whether the reader of standard output or standard error has gone.
static CLOSED: AtomicBool = AtomicBool::new(false);
static LAST_WRITES: OnceLock<fn()> = OnceLock::new();
static LAST_WORDS: OnceLock<fn()> = OnceLock::new();
static SUCCESSOR: Mutex<Option<Command>> = Mutex::new(None);

impl Buffer {
    /// False if there is no editor, or if it has stopped taking output.
    fn give_to_editor(&self, bytes: &[u8]) -> bool {
        self.editor
            .as_ref()
            .is_some_and(|editor| editor.send_timeout(bytes.to_vec(), EDITOR_PATIENCE).is_ok())
    }

    fn flush(&mut self) {
        if self.since.take().is_some() {
            PENDING.store(false, Ordering::Relaxed);
            if !self.give_to_editor(&self.bytes) {
                write(io::stdout(), &self.bytes, &mut self.safe_bytes);
            }
            self.bytes.clear();
            self.bytes.shrink_to(2 * CAPACITY);
        }
    }
}

/// A program whose output cannot be written is stopped. What its cleanups write to the same stream is dropped.
fn write(descriptor: impl AsFd, bytes: &[u8], safe_bytes: &mut Option<usize>) {
    write_buffer::flush_all();
    if let Some(room) = *safe_bytes {
        *safe_bytes = room.checked_sub(bytes.len());
        if safe_bytes.is_none() {
            signal::before_blocking();
        }
    }
    let mut descriptor = Patient(descriptor);
    let written = bytes.chunks(2 * CAPACITY).try_for_each(|chunk| {
        WRITES.fetch_add(1, Ordering::Relaxed);
        let written = descriptor.write_all(chunk);
        WRITES.fetch_add(1, Ordering::Relaxed);
        written
    });
    if let Err(error) = written {
        stop_for_lost_output(&error);
    }
}

/// Whether a worker's process ended because the reader of its output had gone. That output is this process's too, so
/// this one then stops as well.
pub(crate) fn stop_if_closed_for_worker(status: std::process::ExitStatus) -> bool {
    let was_closed = status.code() == Some(CLOSED_PIPE_STATUS);
    if was_closed {
        stop_for_lost_output(&io::ErrorKind::BrokenPipe.into());
    }
    was_closed
}

fn stop_for_lost_output(error: &io::Error) {
    static FIRST_FAILURE: OnceLock<Instant> = OnceLock::new();
    let ends_now = match FIRST_FAILURE.get() {
        Some(first) => first.elapsed() > LOST_OUTPUT_LIMIT,
        None => {
            FIRST_FAILURE.get_or_init(Instant::now);
            if error.kind() == io::ErrorKind::BrokenPipe {
                CLOSED.store(true, Ordering::Relaxed);
            } else {
                report_loss("output", error);
            }
            !stop::request(Request::OutputLost)
        }
    };
    if ends_now {
        stop::release(Exit::WithStatus);
        std::process::exit(status_after_loss());
    }
}

/// The exit status of a program that has succeeded, apart from any output that it has lost.
fn status_after_loss() -> i32 {
    if LOST.load(Ordering::Relaxed) {
        1
    } else if CLOSED.load(Ordering::Relaxed) {
        CLOSED_PIPE_STATUS
    } else {
        0
    }
}

/// A number for the write that is under way, if one is.
pub(super) fn current_write() -> Option<u64> {
    Some(WRITES.load(Ordering::Relaxed)).filter(|count| count % 2 == 1)
}

/// For a failed write that no code is waiting on. Says so at once, and turns an exit status of 0 into 1.
pub fn report_loss(subject: &str, error: &io::Error) {
    LOST.store(true, Ordering::Relaxed);
    _ = Patient(io::stderr())
        .write_all(format!("error: cannot write {subject}: {error}\n").as_bytes());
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
    if !buffer.give_to_editor(bytes.as_ref()) {
        write(io::stderr(), bytes.as_ref(), &mut buffer.safe_bytes);
    }
}

/// Sends what is printed to a line editor, or with `None`, writes it out again.
pub(crate) fn divert(editor: Option<flume::Sender<Vec<u8>>>) {
    BUFFER.lock().editor = editor;
}

/// Writes out standard output, and the buffers of files.
pub fn flush() {
    write_buffer::flush_all();
    if PENDING.load(Ordering::Relaxed) {
        BUFFER.lock().flush();
    }
}

#[inline]
pub(crate) fn flush_if_late() {
    write_buffer::flush_if_late();
    if PENDING.load(Ordering::Relaxed) {
        let mut buffer = BUFFER.lock();
        if buffer
            .since
            .is_some_and(|since| since.elapsed() > LONGEST_DELAY)
        {
            buffer.flush();
        }
    }
}

/// Has a process that ends drain a front end's own buffers. `drain` may `report_loss`, but must not print.
pub fn before_exit(drain: fn()) {
    LAST_WRITES.get_or_init(|| drain);
}

pub(super) fn last_writes() {
    write_buffer::flush_and_report();
    LAST_WRITES.get().into_iter().for_each(|drain| drain());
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
    super::signal::look();
    last_words();
    let mut buffer = BUFFER.lock();
    buffer.flush();
    stop::release(Exit::WithStatus);
    let status = if status == 0 {
        status_after_loss()
    } else {
        status
    };
    if let Some(mut program) = SUCCESSOR.lock().take().filter(|_| status == 0) {
        let Err(error) = replace_process(&mut program);
        let _ = writeln!(
            io::stderr(),
            "error: cannot run {}: {error}",
            program.get_program().display()
        );
        std::process::exit(1);
    }
    std::process::exit(status)
}

fn replace_process(program: &mut Command) -> io::Result<Infallible> {
    inheritance::restore_for(program);
    if let Some(input) = Stream::stdin_if_used().filter(|input| !input.is_closed()) {
        program.stdin(input.lend_to_successor()?);
    }
    Err(program.exec())
}

/// For a panic, which may have happened with the buffer locked.
pub(crate) fn try_flush() {
    write_buffer::try_flush();
    BUFFER
        .try_lock()
        .iter_mut()
        .for_each(|buffer| buffer.flush());
}
