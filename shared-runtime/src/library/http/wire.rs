//! A stream, as hyper reads and writes it.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBufCursor, Write};

use crate::io::Stream;

/// Hyper lends memory that is not initialised, so a read goes through a buffer. Most heads fit this one.
const SMALL_READ: usize = 2 << 10;
const LARGE_READ: usize = 32 << 10;

/// Told of a connection's traffic.
pub trait Observer: Unpin {
    fn received(&self, _count: usize) {}
    /// Whether the next write starts a reply to HTTP/1.0. It is true once for each.
    fn answers_old_peer(&self) -> bool {
        false
    }
    fn wrote(&self, _stalled: bool) {}
    fn flushed(&self) {}
}

impl Observer for () {}

pub struct Wire<O> {
    stream: Stream,
    observer: O,
    /// Whether the last read filled a small buffer.
    bulky: bool,
}

impl<O: Observer> Wire<O> {
    pub fn new(stream: Stream, observer: O) -> Wire<O> {
        Wire { stream, observer, bulky: false }
    }

    #[inline(never)]
    fn read<const N: usize>(&mut self, context: &Context, mut into: ReadBufCursor) -> Poll<io::Result<()>> {
        let mut buffer = [0; N];
        let count = ready!(self.stream.poll_read(context, &mut buffer[..N.min(into.remaining())]))?;
        into.put_slice(&buffer[..count]);
        self.bulky = count >= SMALL_READ;
        if count > 0 {
            self.observer.received(count);
        }
        Poll::Ready(Ok(()))
    }

    fn observe<T>(&self, written: Poll<T>) -> Poll<T> {
        self.observer.wrote(written.is_pending());
        written
    }
}

impl<O: Observer> Read for Wire<O> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        ready!(self.stream.poll_readable(context));
        if self.bulky {
            self.read::<LARGE_READ>(context, into)
        } else {
            self.read::<SMALL_READ>(context, into)
        }
    }
}

impl<O: Observer> Write for Wire<O> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        // A reply names the highest version that we speak (RFC 9110, 6.2), where hyper repeats the peer's.
        if self.observer.answers_old_peer() && parts.first().is_some_and(|part| part.starts_with(b"HTTP/1.0"))
        {
            return self.observe(self.stream.poll_write(context, &[IoSlice::new(b"HTTP/1.1")]));
        }
        self.observe(self.stream.poll_write(context, parts))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.observe(self.stream.poll_flush(context)))?;
        self.observer.flushed();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(self.stream.shutdown(Shutdown::Write))
    }
}
