//! What carries a link between two processes.

use std::io::{self, IoSlice};
use std::task::{Context, Poll};

use crate::io::{Stream, reactor};

/// A stream of bytes in each direction, which loses none and keeps their order. One future does both the sending and
/// the receiving, so a transport need keep only one waker.
pub trait Transport: Send {
    /// Takes some of the bytes, and says how many.
    fn poll_send(&mut self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>>;

    /// Appends bytes that have arrived, and says how many. Zero means that the other end has gone.
    fn poll_receive(
        &mut self,
        context: &mut Context,
        into: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>>;
}

/// The most that is read from a socket at once.
const READ_BYTES: usize = 32 << 10;

/// A socket to a parent or child process. After each transfer an answer may come soon, so an idle pool thread is told
/// to wait for it on the socket.
impl Transport for Stream {
    fn poll_send(&mut self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write(context, &[IoSlice::new(bytes)])
            .map_ok(|(count, _)| {
                reactor::expect_events();
                count
            })
    }

    fn poll_receive(
        &mut self,
        context: &mut Context,
        into: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        self.poll_read::<READ_BYTES>(context, READ_BYTES, |chunk| {
            reactor::expect_events();
            into.extend_from_slice(chunk);
        })
    }
}
