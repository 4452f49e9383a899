//! A descriptor with buffered reads. Writes are not buffered, so none is ever lost or late.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use socket2::SockRef;

use super::blocking::{blocking, submit};
use super::reactor;
use crate::wake::{Monitor, Outside, Queue};

const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
enum Device {
    /// A socket or pipe of our own, which the reactor watches.
    Polled,
    /// Reads go to the blocking pool. Writes reach only the page cache, so they are made directly.
    RegularFile,
    /// Anything else that we may not make non-blocking, such as standard input.
    Blocking,
}

/// Clones share the stream. The descriptor closes with the last of them, or on `close`.
#[derive(Clone)]
pub struct Stream {
    device: Device,
    state: Arc<Monitor<State>>,
}

struct State {
    /// `None` once closed.
    file: Option<Arc<File>>,
    unread: VecDeque<u8>,
    /// How many times bytes have been taken from `unread`.
    takes: u64,
    /// Whether the blocking pool is reading for us.
    fetching: bool,
    /// An end of file, or an error, that the blocking pool met and no reader has seen yet.
    ending: Option<io::Result<()>>,
}

impl State {
    fn file(&self) -> io::Result<&Arc<File>> {
        self.file.as_ref().ok_or_else(closed)
    }

    /// Up to `count` bytes.
    fn take(&mut self, count: usize) -> Vec<u8> {
        self.takes += 1;
        match count < self.unread.len() {
            true => self.unread.drain(..count).collect(),
            false => std::mem::take(&mut self.unread).into(),
        }
    }

    /// Keeps what a read gave. Gives an ending if there was nothing to keep.
    fn absorb(&mut self, chunk: &[u8], read: io::Result<usize>) -> Option<io::Result<()>> {
        match read {
            Ok(count @ 1..) => self.unread.extend(&chunk[..count]),
            ending => return Some(ending.map(drop)),
        }
        None
    }
}

pub(super) fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::NotConnected, "it has been closed")
}

impl Stream {
    fn new(device: Device, file: File) -> Stream {
        let state = State {
            file: Some(Arc::new(file)),
            unread: VecDeque::new(),
            takes: 0,
            fetching: false,
            ending: None,
        };
        Stream { device, state: Arc::new(Monitor::new(state)) }
    }

    pub async fn open(path: PathBuf, options: OpenOptions) -> io::Result<Stream> {
        blocking(move || Stream::from_file(options.open(path)?)).await
    }

    pub fn from_file(file: File) -> io::Result<Stream> {
        Ok(Stream::new(if file.metadata()?.is_file() { Device::RegularFile } else { Device::Blocking }, file))
    }

    /// A socket, or our end of a pipe. It is made non-blocking, so no other process may share this end.
    pub fn polled(descriptor: impl Into<OwnedFd>) -> io::Result<Stream> {
        let stream = Stream::new(Device::Polled, File::from(descriptor.into()));
        let file = stream.state.lock().file()?.clone();
        SockRef::from(&*file).set_nonblocking(true)?;
        reactor::watch(file.as_fd(), &stream.state)?;
        Ok(stream)
    }

    /// The one stream over standard input, whose mode is left as it was.
    pub fn stdin() -> io::Result<Stream> {
        static STDIN: OnceLock<Stream> = OnceLock::new();
        if let Some(stream) = STDIN.get() {
            return Ok(stream.clone());
        }
        let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        Ok(STDIN.get_or_init(|| Stream::new(Device::Blocking, file)).clone())
    }

    /// Up to `limit` bytes, as soon as there are any. Empty at the end.
    pub async fn read(&self, limit: usize) -> io::Result<Vec<u8>> {
        self.read_until(|State { unread, .. }| {
            (limit == 0 || !unread.is_empty()).then_some(unread.len().min(limit))
        })
        .await
    }

    /// `count` bytes, or fewer at the end.
    pub async fn read_exactly(&self, count: usize) -> io::Result<Vec<u8>> {
        self.read_until(|state| (state.unread.len() >= count).then_some(count)).await
    }

    /// A line with its terminator, if it has one. Empty at the end.
    pub async fn read_line(&self) -> io::Result<Vec<u8>> {
        // Another reader may take bytes meanwhile, and then the search starts again.
        let (mut searched, mut taken) = (0, 0);
        let enough = |state: &State| {
            let from = if std::mem::replace(&mut taken, state.takes) == state.takes { searched } else { 0 };
            searched = state.unread.len();
            line_end(&state.unread, from)
        };
        self.read_until(enough).await
    }

    /// A whole line, if one is buffered already.
    pub fn buffered_line(&self) -> Option<Vec<u8>> {
        let mut state = self.state.lock();
        line_end(&state.unread, 0).map(|end| state.take(end))
    }

    pub async fn read_to_end(&self) -> io::Result<Vec<u8>> {
        self.read_until(|_| None).await
    }

    /// Reads until `enough` says how many bytes to take. At the end, takes all that is left.
    async fn read_until(&self, mut enough: impl FnMut(&State) -> Option<usize>) -> io::Result<Vec<u8>> {
        let _outside = Outside::awaited();
        let read = self.state.until(Queue::Readers, |state| {
            loop {
                if let Some(count) = enough(state) {
                    return Some(Ok(state.take(count)));
                }
                if let Some(ending) = self.fetch(state)? {
                    return Some(ending.map(|()| state.take(usize::MAX)));
                }
            }
        });
        read.await
    }

    /// `None` if we must wait, and then `Some(None)` if more was read.
    fn fetch(&self, state: &mut State) -> Option<Option<io::Result<()>>> {
        let file = match (state.ending.take(), state.file()) {
            (Some(ending), _) => return Some(Some(ending)),
            (None, Err(error)) => return Some(Some(Err(error))),
            (None, Ok(file)) => file.clone(),
        };
        if self.device == Device::Polled {
            let mut chunk = [0; CHUNK_BYTES / 4];
            let read = reactor::attempt(|| (&*file).read(&mut chunk))?;
            return Some(state.absorb(&chunk, read));
        }
        if !state.fetching {
            let shared = self.state.clone();
            let submitted = submit(move || {
                let mut chunk = vec![0; CHUNK_BYTES];
                let read = reactor::attempt(|| (&*file).read(&mut chunk));
                let mut state = shared.lock();
                if state.file.is_some() {
                    state.ending =
                        state.absorb(&chunk, read.unwrap_or(Err(io::ErrorKind::WouldBlock.into())));
                }
                state.fetching = false;
                state.wake_all(Queue::Readers);
            });
            state.fetching = submitted.is_ok();
            return submitted.is_err().then_some(Some(submitted));
        }
        None
    }

    pub async fn write_all(&self, bytes: Vec<u8>) -> io::Result<()> {
        match self.device {
            Device::RegularFile => self.with_file(|mut file| file.write_all(&bytes)),
            Device::Blocking => {
                let file = self.state.lock().file()?.clone();
                blocking(move || (&*file).write_all(&bytes)).await
            }
            Device::Polled => {
                let mut rest = bytes.as_slice();
                while !rest.is_empty() {
                    rest = &rest[self.when_writable(|mut file| file.write(rest)).await?..];
                }
                Ok(())
            }
        }
    }

    /// Makes a call on a polled descriptor, again each time that it becomes writable, until it does not block.
    pub(super) async fn when_writable<T>(
        &self,
        mut call: impl FnMut(&File) -> io::Result<T>,
    ) -> io::Result<T> {
        let _outside = Outside::awaited();
        self.state.until(Queue::Writers, |state| reactor::attempt(|| call(state.file()?))).await
    }

    /// Lends the descriptor for a quick call. A regular file is first wound back over what we read ahead.
    pub fn with_file<T>(&self, call: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        let mut state = self.state.lock();
        let file = state.file()?.clone();
        if self.device == Device::RegularFile && !state.unread.is_empty() {
            (&*file).seek_relative(-(state.unread.len() as i64))?;
            state.take(usize::MAX);
        }
        call(&file)
    }

    /// Whoever is waiting on the stream gets an error. Closing twice is harmless.
    pub fn close(&self) {
        let mut state = self.state.lock();
        (state.file, state.unread, state.ending) = (None, VecDeque::new(), None);
        state.wake_everyone();
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().file.is_none()
    }
}

fn line_end(unread: &VecDeque<u8>, from: usize) -> Option<usize> {
    unread.range(from.min(unread.len())..).position(|&byte| byte == b'\n').map(|at| from + at + 1)
}
