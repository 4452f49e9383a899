//! A pipe to a child's standard input, from which we can take back whatever the child did not read.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::pause::Backoff;
use super::reactor::{self, Watched};
use super::scarcity::Counted;
use super::unread::Unread;
use super::write_buffer;
use crate::wake::{Outside, Queue, SlowMonitor};

/// Bytes are queued with `push`, and `flush` moves them to the pipe. Clones share it.
///
/// We keep the reading end open too, so a write never fails because the child has gone: it waits.
#[derive(Clone)]
pub struct Feed(Arc<SlowMonitor<State>>);

struct State {
    /// `None` once the unread bytes have been taken back.
    reader: Option<Counted<File>>,
    /// `None` once closed.
    writer: Option<Counted<File>>,
    /// Whether the writer has been made non-blocking, and given to the reactor.
    is_polled: bool,
    queue: Unread,
    written_bytes: u64,
}

impl Watched for State {}

impl Feed {
    pub fn new() -> io::Result<Feed> {
        let (reader, writer) = io::pipe()?;
        let state = State {
            reader: Some(Counted::new(OwnedFd::from(reader).into())),
            writer: Some(Counted::new(OwnedFd::from(writer).into())),
            is_polled: false,
            queue: Unread::default(),
            written_bytes: 0,
        };
        Ok(Feed(Arc::new(SlowMonitor::new(state))))
    }

    /// A copy of the reading end, for the child.
    pub fn reader(&self) -> io::Result<File> {
        copy_of(&self.0.lock().reader)
    }

    /// A copy of the writing end, for another child. The first `flush` makes every copy non-blocking, which a child
    /// does not expect. So that child must have ended by then.
    pub fn writer(&self) -> io::Result<File> {
        copy_of(&self.0.lock().writer)
    }

    pub fn push(&self, bytes: &[u8]) {
        self.0.lock().queue.extend(bytes);
    }

    /// Waits until all that was pushed is in the pipe, or the feed is closed. Aborting it loses nothing.
    pub async fn flush(&self) -> io::Result<()> {
        let _outside = Outside::awaited();
        self.flush_in_background().await
    }

    /// Like `flush`, for a wait that does not put off the report of a deadlock.
    pub(super) async fn flush_in_background(&self) -> io::Result<()> {
        write_buffer::flush_all();
        self.start_polling()?;
        self.0
            .until(Queue::Writers, |state| state.write_queue())
            .await
    }

    fn start_polling(&self) -> io::Result<()> {
        let mut state = self.0.lock();
        if let Some(writer) = state.writer.as_ref().filter(|_| !state.is_polled) {
            rustix::io::ioctl_fionbio(&**writer, true)?;
            reactor::watch(writer.as_fd(), &self.0)?;
            state.is_polled = true;
        }
        Ok(())
    }

    /// Waits until the child has read something, for at most `limit`. No event tells of a read, so this polls.
    pub async fn until_read(&self, limit: Duration) -> io::Result<()> {
        let start = Instant::now();
        let mut backoff = Backoff::default();
        while start.elapsed() < limit && self.0.lock().is_untouched()? {
            backoff.pause().await?;
        }
        Ok(())
    }

    /// Ends the child's input. What is still queued is not written, but can be taken back.
    pub fn close(&self) {
        let mut state = self.0.lock();
        state.writer = None;
        state.wake_everyone();
    }

    pub fn is_closed(&self) -> bool {
        self.0.lock().writer.is_none()
    }

    /// Closes both ends, without reading what the pipe holds. A child that reads or writes it keeps its own end.
    pub fn release(&self) {
        self.close();
        self.0.lock().reader = None;
    }

    /// Gives up the writing end, which blocks again, and the bytes that have yet to be written to it.
    pub(super) fn into_writer(self) -> io::Result<(File, Vec<u8>)> {
        let mut state = self.0.lock();
        let writer = copy_of(&state.writer)?;
        state.writer = None;
        rustix::io::ioctl_fionbio(&writer, false)?;
        Ok((writer, state.queue.take(usize::MAX)))
    }

    /// Closes both ends, and gives the bytes that nobody has read.
    pub fn take_back(&self) -> io::Result<Vec<u8>> {
        self.close();
        let mut state = self.0.lock();
        let mut bytes = Vec::new();
        if let Some(reader) = state.reader.take() {
            // Reading to the end would wait for any program that still has a copy of the writing end.
            let count = rustix::io::ioctl_fionread(&*reader)?;
            (&*reader).take(count).read_to_end(&mut bytes)?;
        }
        bytes.extend(state.queue.take(usize::MAX));
        Ok(bytes)
    }
}

impl State {
    /// `None` if the pipe is full.
    fn write_queue(&mut self) -> Option<io::Result<()>> {
        while let Some(writer) = self.writer.as_ref().filter(|_| !self.queue.is_empty()) {
            match reactor::attempt(|| (&**writer).write(&self.queue))? {
                Ok(count) => {
                    self.queue.skip(count);
                    self.written_bytes += count as u64;
                }
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(()))
    }

    /// Whether the pipe is open, and still holds every byte that we have written.
    fn is_untouched(&self) -> io::Result<bool> {
        let (Some(reader), Some(_)) = (&self.reader, &self.writer) else {
            return Ok(false);
        };
        Ok(rustix::io::ioctl_fionread(&**reader)? >= self.written_bytes)
    }
}

fn copy_of(end: &Option<Counted<File>>) -> io::Result<File> {
    end.as_ref().ok_or_else(super::stream::closed)?.try_clone()
}
