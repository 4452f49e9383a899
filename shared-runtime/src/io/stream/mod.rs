//! A descriptor with buffered reads. Writes are not buffered, so none is ever lost or late.

mod ahead;
mod lend;
mod open;

use std::fs::File;
use std::io::{self, IoSlice, Read, Seek, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rustix::event::PollFlags;
use socket2::SockRef;

pub use self::lend::Relay;
use super::Feed;
use super::blocking::{blocking, blocking_indefinitely, submit, submit_indefinite};
use super::descriptor::{self, Patient, patiently};
use super::device::Device;
use super::reactor::{self, Watched};
use super::unread::Unread;
use crate::limits;
use crate::wake::{Outside, Queue, SlowMonitor};

const POLLED_CHUNK_BYTES: usize = 16 << 10;
/// Each trip to the blocking pool that fills its buffer doubles the next one's, within these bounds.
const CHUNK_BYTES: std::ops::Range<usize> = 32 << 10..1 << 20;
/// Spare room in a chunk, for the unfinished line that came before it.
const CARRY_BYTES: usize = 1 << 10;
/// How soon the blocking pool notices that nobody is waiting for a read any more.
const ABANDONED_READ_TIME: Duration = Duration::from_millis(100);
/// How long closing waits for a TLS peer that is not reading.
pub(super) const MAX_TLS_CLOSE_TIME: Duration = Duration::from_secs(5);
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

static STDIN: OnceLock<Stream> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A socket or pipe of our own, which the reactor watches.
    Polled,
    /// Reads go to the blocking pool. Writes reach only the page cache, so they are made directly.
    RegularFile,
    /// Anything else that we may not make non-blocking, such as a terminal or an inherited pipe.
    Blocking,
}

/// Clones share the stream. The descriptor closes with the last of them, or on `close`.
#[derive(Clone)]
pub struct Stream {
    kind: Kind,
    state: Arc<SlowMonitor<State>>,
}

#[derive(Default)]
pub(super) struct State {
    /// `None` once closed.
    device: Option<Device>,
    pub unread: Unread,
    /// Whether the blocking pool is reading for us.
    fetching: bool,
    /// Whether the pool has gone on from waiting for a pipe's bytes to taking them.
    is_in_read: bool,
    /// Whether the file was lent out meanwhile, so that what the pool reads may be from the wrong place.
    disturbed: bool,
    chunk_bytes: usize,
    /// The pipe through which children are reading this stream. It holds the next bytes, if there is one.
    lent_to: Option<Feed>,
    /// An end of file, or an error, that the blocking pool met and no reader has seen yet.
    ending: Option<io::Result<()>>,
    /// The one future that uses the `poll_` methods.
    owner: Option<Waker>,
    /// Whether a read would block, as the last one took everything and no event has come since.
    drained: bool,
    hung_up: bool,
}

impl Watched for State {
    fn ready(&mut self, readable: bool, hung_up: bool) {
        self.drained &= !readable;
        self.hung_up |= hung_up;
        self.owner.iter().for_each(Waker::wake_by_ref);
    }
}

impl State {
    pub fn device(&mut self) -> io::Result<&mut Device> {
        self.device.as_mut().ok_or_else(closed)
    }

    fn pending<T>(&mut self, context: &Context) -> Poll<T> {
        self.owner
            .get_or_insert_with(|| context.waker().clone())
            .clone_from(context.waker());
        Poll::Pending
    }

    /// Keeps what the blocking pool read, from `position` if the file is a regular one.
    fn absorb(&mut self, read: io::Result<Vec<u8>>, position: Option<u64>) -> io::Result<()> {
        let chunk = read?;
        if let Some(position) = position {
            (&*self.device()?.file).seek(io::SeekFrom::Start(position + chunk.len() as u64))?;
        }
        match chunk.len() {
            0 => self.ending = Some(Ok(())),
            length => self.chunk_bytes = 2 * length,
        }
        self.unread.append(chunk);
        Ok(())
    }
}

pub(super) fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::NotConnected, "it has been closed")
}

impl Stream {
    fn new(kind: Kind, file: File) -> Stream {
        let state = State {
            device: Some(Device::new(file)),
            ..State::default()
        };
        Stream {
            kind,
            state: Arc::new(SlowMonitor::new(state)),
        }
    }

    /// Empties a regular file, and does nothing to any other.
    ///
    /// Use this after `open`, in place of `OpenOptions::truncate`. An `open` that is aborted still runs, and would
    /// destroy the file's contents although its task was told that it had been cancelled.
    pub fn truncate(&self) -> io::Result<()> {
        if self.kind != Kind::RegularFile {
            return Ok(());
        }
        self.with_file(|file| file.set_len(0))
    }

    pub fn from_file(file: File) -> io::Result<Stream> {
        Ok(Stream::new(
            if file.metadata()?.is_file() {
                Kind::RegularFile
            } else {
                Kind::Blocking
            },
            file,
        ))
    }

    /// A socket, or our end of a pipe. It is made non-blocking, so no other process may share this end.
    pub fn polled(descriptor: impl Into<OwnedFd>) -> io::Result<Stream> {
        let stream = Stream::new(Kind::Polled, File::from(descriptor.into()));
        let file = stream.file()?;
        SockRef::from(&*file).set_nonblocking(true)?;
        reactor::watch(file.as_fd(), &stream.state)?;
        Ok(stream)
    }

    pub(super) fn socket(descriptor: impl Into<OwnedFd>) -> io::Result<Stream> {
        let stream = Stream::polled(descriptor)?;
        stream.state.lock().device()?.is_socket = true;
        Ok(stream)
    }

    /// The one stream over standard input, whose mode is left as it was.
    pub fn stdin() -> io::Result<&'static Stream> {
        if let Some(stream) = STDIN.get() {
            return Ok(stream);
        }
        let stream = Stream::from_file(io::stdin().as_fd().try_clone_to_owned()?.into())?;
        Ok(STDIN.get_or_init(|| stream))
    }

    /// The stream over standard input, unless nothing has asked for it yet.
    pub(crate) fn stdin_if_used() -> Option<&'static Stream> {
        STDIN.get()
    }

    fn file(&self) -> io::Result<Arc<File>> {
        self.with_state(|state| Ok(state.device()?.file.clone()))
    }

    pub(super) fn with_state<T>(&self, call: impl FnOnce(&mut State) -> T) -> T {
        call(&mut self.state.lock())
    }

    /// Up to `limit` bytes, as soon as there are any. Empty at the end.
    pub async fn read(&self, limit: usize) -> io::Result<Vec<u8>> {
        self.read_until(
            |unread| (limit == 0 || !unread.is_empty()).then_some(limit),
            Unread::take,
        )
        .await
    }

    /// Like `read`, but leaves the bytes to be read again.
    pub async fn peek(&self, limit: usize) -> io::Result<Vec<u8>> {
        let copy = |unread: &mut Unread, _| unread[..limit.min(unread.len())].to_vec();
        self.read_until(
            |unread| (limit == 0 || !unread.is_empty()).then_some(limit),
            copy,
        )
        .await
    }

    /// `count` bytes, or fewer at the end.
    pub async fn read_exactly(&self, count: usize) -> io::Result<Vec<u8>> {
        self.read_until(
            |unread| (unread.len() >= count).then_some(count),
            Unread::take,
        )
        .await
    }

    /// A line with its terminator, if it has one. Empty at the end. A file's first loses its byte-order mark.
    pub async fn read_line(&self) -> io::Result<Vec<u8>> {
        let is_first = self.kind != Kind::Polled && self.state.lock().unread.is_at_start();
        let mut line = self.read_through(b"\n", usize::MAX).await?;
        if is_first && line.starts_with(BYTE_ORDER_MARK) {
            line.drain(..BYTE_ORDER_MARK.len());
        }
        Ok(line)
    }

    /// Up to and including `delimiter`. The result lacks it if the end, or `limit` bytes, came first.
    pub async fn read_through(&self, delimiter: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        // Another reader may take bytes meanwhile, and then the search starts again.
        let (mut searched, mut takes) = (0, 0);
        let enough = |unread: &Unread| {
            let from = if std::mem::replace(&mut takes, unread.takes) == unread.takes {
                searched
            } else {
                0
            };
            searched = (unread.len() + 1).saturating_sub(delimiter.len());
            let end = unread.end_of(delimiter, from).map(|end| end.min(limit));
            end.or((unread.len() >= limit).then_some(limit))
        };
        self.read_until(enough, Unread::take).await
    }

    /// Every whole line that has come, once there is one. A line of more than `limit` bytes comes in parts.
    pub async fn read_lines(&self, limit: usize) -> io::Result<Vec<u8>> {
        let mut lines = self.read_through(b"\n", limit).await?;
        let unread = &mut self.state.lock().unread;
        if let Some(last) = memchr::memrchr(b'\n', unread) {
            lines.extend(unread.take(last + 1));
        }
        Ok(lines)
    }

    /// Lends a whole line, if one is buffered already. `call` must not use the stream.
    #[inline]
    pub fn with_buffered_line<T>(&self, call: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let mut state = self.state.lock();
        if state.lent_to.is_some() {
            return None;
        }
        let unread = &mut state.unread;
        let end = unread.end_of(b"\n", 0).filter(|_| !unread.is_at_start())?;
        let result = call(&unread[..end]);
        unread.skip(end);
        Some(result)
    }

    pub async fn read_to_end(&self) -> io::Result<Vec<u8>> {
        self.read_until(|_| None, Unread::take).await
    }

    /// Makes these the next bytes to be read.
    pub fn put_back(&self, bytes: &[u8]) {
        self.state.lock().unread.put_back(bytes);
    }

    /// Reads until `enough` says how many bytes to take. At the end, takes all that is left.
    async fn read_until(
        &self,
        mut enough: impl FnMut(&Unread) -> Option<usize>,
        take: impl Fn(&mut Unread, usize) -> Vec<u8>,
    ) -> io::Result<Vec<u8>> {
        let _outside = Outside::awaited();
        let read = self.state.until(Queue::Readers, |state| {
            if let Err(error) = lend::reclaim(state) {
                return Some(Err(error));
            }
            loop {
                if let Some(count) = enough(&state.unread) {
                    return Some(Ok(take(&mut state.unread, count)));
                }
                if let Err(error) = limits::check_read(state.unread.len()) {
                    return Some(Err(error));
                }
                match self.fetch(state)? {
                    Ok(true) => {}
                    ending => return Some(ending.map(|_| take(&mut state.unread, usize::MAX))),
                }
            }
        });
        read.await
    }

    /// Whether more was read, or `None` if we must wait.
    fn fetch(&self, state: &mut State) -> Option<io::Result<bool>> {
        if let Some(ending) = state.ending.take() {
            return Some(ending.map(|()| false));
        }
        if self.kind != Kind::Polled {
            return self.fetch_on_pool(state).err().map(Err);
        }
        let mut chunk = [0; POLLED_CHUNK_BYTES];
        let read = reactor::attempt(|| state.device()?.read(&mut chunk))?;
        Some(
            read.inspect(|&count| state.unread.extend(&chunk[..count]))
                .map(|count| count > 0),
        )
    }

    fn fetch_on_pool(&self, state: &mut State) -> io::Result<()> {
        let (file, shared) = (state.device()?.file.clone(), self.state.clone());
        if state.fetching {
            return Ok(());
        }
        // The pool leaves a regular file's position alone, so that a seek or a write may overtake its read.
        let position = (self.kind == Kind::RegularFile)
            .then(|| (&*file).stream_position())
            .transpose()?;
        let length = state.chunk_bytes.clamp(CHUNK_BYTES.start, CHUNK_BYTES.end);
        let fetch = move || {
            if position.is_none() && !wait_while_wanted(&file, &shared) {
                return;
            }
            let mut chunk = vec![0; length + CARRY_BYTES];
            let read = patiently(file.as_fd(), PollFlags::IN, || match position {
                Some(position) => file.read_at(&mut chunk[..length], position),
                None => (&*file).read(&mut chunk[..length]),
            });
            let read = read.map(|count| chunk.truncate(count));
            let mut state = shared.lock();
            if state.device.is_some()
                && !state.disturbed
                && let Err(error) = state.absorb(read.map(|()| chunk), position)
            {
                state.ending = Some(Err(error));
            }
            state.fetching = false;
            state.is_in_read = false;
            state.wake_all(Queue::Readers);
        };
        match position {
            Some(_) => submit(fetch)?,
            None => submit_indefinite(fetch)?,
        }
        (state.fetching, state.disturbed) = (true, false);
        Ok(())
    }

    /// `count` bytes of a regular file, or fewer at its end. Its position stays as it was.
    pub async fn read_at(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let file = self.file()?;
        blocking(move || {
            let count = file
                .metadata()?
                .len()
                .saturating_sub(offset)
                .min(count as u64) as usize;
            let mut bytes = limits::check_read(count).map(|()| vec![0; count])?;
            file.read_exact_at(&mut bytes, offset).map(|()| bytes)
        })
        .await
    }

    /// Gives the new position of a regular file.
    pub fn seek(&self, to: io::SeekFrom) -> io::Result<u64> {
        self.with_file(|mut file| file.seek(to))
    }

    pub async fn write_all(&self, bytes: Vec<u8>) -> io::Result<()> {
        match self.kind {
            Kind::RegularFile => self.with_file(|mut file| file.write_all(&bytes)),
            Kind::Blocking => {
                let file = self.file()?;
                blocking_indefinitely(move || Patient(file).write_all(&bytes)).await
            }
            Kind::Polled => {
                let mut rest = bytes.as_slice();
                while !rest.is_empty() {
                    rest = &rest[self
                        .when(Queue::Writers, |device| device.write(&[IoSlice::new(rest)]))
                        .await?..];
                }
                self.when(Queue::Writers, Device::flush).await
            }
        }
    }

    /// How many of the bytes a socket or pipe has room for now.
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.with_state(|state| {
            reactor::attempt(|| state.device()?.write(&[IoSlice::new(bytes)])).unwrap_or(Ok(0))
        })
    }

    /// Makes a call on a polled descriptor, again each time that it becomes ready, until it does not block.
    pub(super) async fn when<T>(
        &self,
        queue: Queue,
        mut call: impl FnMut(&mut Device) -> io::Result<T>,
    ) -> io::Result<T> {
        let _outside = Outside::awaited();
        self.state
            .until(queue, |state| reactor::attempt(|| call(state.device()?)))
            .await
    }

    /// Lends the descriptor for a quick call. A regular file is first wound back over what we read ahead.
    pub fn with_file<T>(&self, call: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        let mut state = self.state.lock();
        let file = state.device()?.file.clone();
        if self.kind == Kind::RegularFile {
            (state.disturbed, state.chunk_bytes, state.ending) = (true, 0, None);
            if !state.unread.is_empty() {
                (&*file).seek_relative(-(state.unread.len() as i64))?;
                state.unread.skip(usize::MAX);
            }
        }
        call(&file)
    }

    /// Whoever is waiting on the stream gets an error. Closing twice is harmless.
    pub fn close(&self) {
        _ = self.try_close();
    }

    /// Call this before `close` on a socket that may use TLS. It sends `close_notify`. If the peer has yet to make
    /// room, it closes the stream, and gives a future that waits for that: for `timeout`, and 5 seconds at most.
    pub fn end_tls(
        &self,
        timeout: Option<Duration>,
    ) -> Option<impl Future<Output = io::Result<()>> + Send + use<>> {
        let must_wait = |device: &mut Device| !device.prepare_to_close();
        let device = self.with_state(|state| state.device.take_if(must_wait))?;
        self.close();
        let limit = timeout.unwrap_or(Duration::MAX).min(MAX_TLS_CLOSE_TIME);
        Some(blocking_indefinitely(move || {
            device.close_within(limit);
            Ok(())
        }))
    }

    /// Like `close`, for a file that may have been written.
    pub fn try_close(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        let file = state
            .device()
            .ok()
            .filter(|_| self.kind != Kind::Polled)
            .map(|device| device.file.clone());
        (state.device, state.ending) = (None, None);
        if let Some(feed) = state.lent_to.take() {
            feed.release();
        }
        state.unread.skip(usize::MAX);
        state.ready(true, true);
        state.wake_everyone();
        drop(state);
        // The blocking pool may still hold the file. Closing any copy reports what closing the last would.
        file.map_or(Ok(()), |file| {
            descriptor::close(Arc::try_unwrap(file).or_else(|it| it.try_clone())?)
        })
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().device.is_none()
    }
}

/// Blocks until the file can be read. False if every reader gives up first, so that a read that was cancelled neither
/// keeps a thread, nor takes input that is meant for another program.
fn wait_while_wanted(file: &File, state: &SlowMonitor<State>) -> bool {
    loop {
        let readiness =
            descriptor::is_ready_within(file.as_fd(), PollFlags::IN, ABANDONED_READ_TIME);
        let mut state = state.lock();
        if state.device.is_none() || !state.has_waiters(Queue::Readers) {
            state.fetching = false;
            return false;
        }
        // After an error, the read says what is wrong.
        if readiness.unwrap_or(true) {
            state.is_in_read = true;
            return true;
        }
    }
}

/// For a protocol that is the only user of a socket, and does its own buffering.
impl Stream {
    /// Reads up to `limit` of `N` bytes, and lends them to `take`. No buffer is prepared unless there may be some.
    #[inline]
    pub(crate) fn poll_read<const N: usize>(
        &self,
        context: &Context,
        limit: usize,
        take: impl FnOnce(&[u8]),
    ) -> Poll<io::Result<usize>> {
        let mut state = self.state.lock();
        if !state.unread.is_empty() {
            let count = state.unread.len().min(limit);
            take(&state.unread[..count]);
            state.unread.skip(count);
            return Poll::Ready(Ok(count));
        }
        if state.drained && !state.hung_up {
            return state.pending(context);
        }
        let buffer = &mut [0; N][..N.min(limit)];
        let read = reactor::attempt(|| state.device()?.read(buffer));
        // A short read saves the system call that would find nothing. TLS gives one record at a time.
        let plain = state.device().is_ok_and(|device| device.tls.is_none());
        state.drained = read
            .as_ref()
            .is_none_or(|read| plain && read.as_ref().is_ok_and(|&n| n < buffer.len()));
        // A late event of an earlier descriptor with this number may have spoken of a hang-up.
        state.hung_up &= read.is_some();
        let read = read.map(|read| read.inspect(|&count| take(&buffer[..count])));
        read.map_or_else(|| state.pending(context), Poll::Ready)
    }

    /// Ready when a read may find something.
    pub(crate) fn poll_readable(&self, context: &Context) -> Poll<()> {
        let mut state = self.state.lock();
        if state.drained && !state.hung_up && state.unread.is_empty() {
            state.pending(context)
        } else {
            Poll::Ready(())
        }
    }

    /// Ready once the peer has closed its end, or has at least stopped sending.
    pub(crate) fn poll_hung_up(&self, context: &Context) -> Poll<()> {
        let mut state = self.state.lock();
        if state.hung_up {
            Poll::Ready(())
        } else {
            state.pending(context)
        }
    }

    /// Also gives whether what it took needs a flush.
    pub(crate) fn poll_write(
        &self,
        context: &Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<(usize, bool)>> {
        self.poll_device(context, |device| {
            Ok((device.write(parts)?, device.tls.is_some()))
        })
    }

    pub(crate) fn poll_flush(&self, context: &Context) -> Poll<io::Result<()>> {
        self.poll_device(context, Device::flush)
    }

    pub(crate) fn poll_shutdown(&self, context: &Context) -> Poll<io::Result<()>> {
        self.poll_device(context, |device| device.shutdown(Shutdown::Write))
    }

    fn poll_device<T>(
        &self,
        context: &Context,
        mut call: impl FnMut(&mut Device) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        let mut state = self.state.lock();
        reactor::attempt(|| call(state.device()?))
            .map_or_else(|| state.pending(context), Poll::Ready)
    }
}
