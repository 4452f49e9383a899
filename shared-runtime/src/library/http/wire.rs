//! A stream, as hyper reads and writes it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBufCursor, Write};

use crate::io::Stream;

/// Hyper lends memory that is not initialised, so a read goes through a buffer. Most heads fit this one.
const SMALL_READ: usize = 1 << 10;
const LARGE_READ: usize = 32 << 10;

/// Told of a connection's traffic.
pub trait Observer: Unpin {
    /// Whether it is an error for a TLS peer to hang up without announcing it.
    const REQUIRES_CLOSE_NOTIFY: bool = false;

    fn received(&self, _count: usize) {}
    fn inspect(&self, _received: &[u8]) {}
    fn sent(&self) {}
    /// Whether the next write starts a reply to HTTP/1.0. It is true once for each.
    fn answers_old_peer(&self) -> bool {
        false
    }
    /// The peer has stopped taking what is written, or has started again.
    fn stalled(&self, _stalled: bool) {}
    fn flushed(&self) {}
    /// Nothing more will be written.
    fn closing(&self) {}
}

pub struct Wire<O> {
    stream: Stream,
    observer: O,
    /// Whether the last read filled a small buffer.
    bulky: bool,
    /// Whether the stream may be holding back some of what was written.
    unflushed: bool,
    stalled: bool,
}

impl<O: Observer> Wire<O> {
    pub fn new(stream: Stream, observer: O) -> Wire<O> {
        Wire {
            stream,
            observer,
            bulky: false,
            unflushed: false,
            stalled: false,
        }
    }

    #[inline(never)]
    fn read<const N: usize>(
        &mut self,
        context: &Context,
        mut into: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        let count = ready!(
            self.stream
                .poll_read::<N>(context, into.remaining(), |read| {
                    self.observer.inspect(read);
                    into.put_slice(read);
                })
        )?;
        self.bulky = count >= SMALL_READ;
        if count > 0 {
            self.observer.received(count);
        } else if O::REQUIRES_CLOSE_NOTIFY && self.stream.is_truncated() {
            let why = "the TLS connection was cut before the message ended";
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::UnexpectedEof, why)));
        }
        Poll::Ready(Ok(()))
    }

    fn observe<T>(&mut self, written: Poll<T>) -> Poll<T> {
        if std::mem::replace(&mut self.stalled, written.is_pending()) != self.stalled {
            self.observer.stalled(self.stalled);
        }
        written
    }
}

impl<O: Observer> Read for Wire<O> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        if self.bulky {
            self.read::<LARGE_READ>(context, into)
        } else {
            self.read::<SMALL_READ>(context, into)
        }
    }
}

impl<O: Observer> Write for Wire<O> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        // A reply names the highest version that we speak (RFC 9110, 6.2), where hyper repeats the peer's.
        let is_old = parts
            .first()
            .is_some_and(|part| part.starts_with(b"HTTP/1.0"));
        let written = match is_old && self.observer.answers_old_peer() {
            true => self
                .stream
                .poll_write(context, &[IoSlice::new(b"HTTP/1.1")]),
            false => self.stream.poll_write(context, parts),
        };
        let count;
        (count, self.unflushed) = ready!(self.observe(written))?;
        self.observer.sent();
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        if self.unflushed {
            let flushed = self.stream.poll_flush(context);
            ready!(self.observe(flushed))?;
            self.unflushed = false;
        }
        self.observer.flushed();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.observer.closing();
        let ended = self.stream.poll_shutdown(context);
        self.observe(ended)
    }
}
