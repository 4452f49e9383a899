//! Turns a transport's bytes into frames, and back.

use std::io;
use std::task::{Context, Poll, ready};

use super::frame::Frame;
use crate::io::output;
use crate::lane::wire;
use crate::link::Transport;

/// The least that is gathered for one write while there is more to send. An emptied buffer keeps about this much.
const BATCH_BYTES: usize = 32 << 10;

pub struct Framed {
    transport: Box<dyn Transport>,
    outgoing: Buffer,
    incoming: Buffer,
}

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    /// How many at the front have been dealt with.
    used: usize,
}

impl Buffer {
    fn unused(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    /// Moves the unused bytes to the front, unless that would cost more than using the others did.
    fn compact(&mut self) {
        if self.used > 0 && self.used >= self.unused().len() {
            self.bytes.drain(..self.used);
            self.bytes.shrink_to(4 * BATCH_BYTES);
            self.used = 0;
        }
    }
}

impl Framed {
    pub fn new(transport: Box<dyn Transport>) -> Framed {
        Framed {
            transport,
            outgoing: Buffer::default(),
            incoming: Buffer::default(),
        }
    }

    pub fn queue(&mut self, frame: &Frame) -> io::Result<()> {
        wire::write(&mut self.outgoing.bytes, frame)
    }

    /// How many more bytes are worth queueing before the next write.
    pub fn room(&self) -> usize {
        BATCH_BYTES.saturating_sub(self.outgoing.unused().len())
    }

    /// Ready once every frame that was queued has been written. After an error they are all dropped.
    pub fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.outgoing.unused().is_empty() {
            // What was printed before a message comes out before whatever that message causes.
            output::flush();
            match ready!(self.transport.poll_send(context, self.outgoing.unused())) {
                Ok(count) => self.outgoing.used += count,
                Err(error) => {
                    self.outgoing = Buffer::default();
                    return Poll::Ready(Err(error));
                }
            }
            self.outgoing.compact();
        }
        Poll::Ready(Ok(()))
    }

    /// Reads more bytes. It is an error if the other end has gone.
    pub fn poll_fill(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        self.incoming.compact();
        match ready!(
            self.transport
                .poll_receive(context, &mut self.incoming.bytes)
        )? {
            0 => Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into())),
            _ => Poll::Ready(Ok(())),
        }
    }

    /// The next frame, if all of it has been read.
    pub fn next_frame(&mut self) -> io::Result<Option<Frame<'static>>> {
        let mut rest = self.incoming.unused();
        let frame = wire::read(&mut rest)?;
        self.incoming.used = self.incoming.bytes.len() - rest.len();
        Ok(frame)
    }
}
