//! Carries two lanes over the socket between a parent process and its child.

use std::future::poll_fn;
use std::io::{self, IoSlice};

use futures_lite::FutureExt;
use futures_lite::future::yield_now;
use serde::{Deserialize, Serialize};

use super::Report;
use super::link::{Link, Stall};
use crate::io::{Stream, output, reactor};
use crate::lane::{Lane, Message, wire};

/// The most that is read at once, and the least that is gathered for one write while there is more to send.
const CHUNK_BYTES: usize = 32 << 10;

#[derive(Serialize, Deserialize)]
pub enum Frame {
    Message(Message),
    /// The sender's lane has closed.
    End,
    Report(Report),
    /// The child can do nothing more unless its parent does.
    Stall(Stall),
}

/// One future must do both the reading and the writing, as the socket wakes only one.
pub struct Frames<'a> {
    pub socket: &'a Stream,
    pub link: &'a Link,
}

impl Frames<'_> {
    /// Writes a lane's messages until it is closed and drained.
    pub async fn write_lane(&self, lane: &Lane) -> io::Result<()> {
        let frame_for = |next: Option<Message>| {
            self.link.count_sent();
            next.map_or(Frame::End, Frame::Message)
        };
        loop {
            let mut frame = async { frame_for(lane.receive().await) }
                .or(self.next_stall())
                .await;
            let mut bytes = Vec::new();
            wire::write(&mut bytes, &frame)?;
            while bytes.len() < CHUNK_BYTES
                && !matches!(frame, Frame::End)
                && let Some(next) = lane.try_receive()
            {
                frame = frame_for(next);
                wire::write(&mut bytes, &frame)?;
            }
            self.write(&bytes).await?;
            if matches!(frame, Frame::End) {
                return Ok(());
            }
        }
    }

    /// For a child whose lane has closed. Writes its stalls until `farewell` comes, and then any report in that.
    pub async fn write_last(
        &self,
        farewell: impl Future<Output = &Option<Report>>,
    ) -> io::Result<()> {
        let mut farewell = std::pin::pin!(async { farewell.await.clone().map(Frame::Report) });
        while let Some(frame) = farewell
            .as_mut()
            .or(async { Some(self.next_stall().await) })
            .await
        {
            let mut bytes = Vec::new();
            wire::write(&mut bytes, &frame)?;
            self.write(&bytes).await?;
            if matches!(frame, Frame::Report(_)) {
                break;
            }
        }
        Ok(())
    }

    async fn next_stall(&self) -> Frame {
        Frame::Stall(self.link.next_stall().await)
    }

    async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        // What was printed before a message comes out before whatever that message causes.
        output::flush();
        while !bytes.is_empty() {
            let (count, _) =
                poll_fn(|context| self.socket.poll_write(context, &[IoSlice::new(bytes)])).await?;
            bytes = &bytes[count..];
            take_turns(count).await;
        }
        Ok(())
    }

    /// Reads messages into a lane, until a report or an error.
    pub async fn read_into(&self, lane: &Lane, on_end: impl Fn()) -> io::Result<Report> {
        let mut bytes = Vec::new();
        loop {
            let read = poll_fn(|context| {
                self.socket
                    .poll_read::<CHUNK_BYTES>(context, CHUNK_BYTES, |chunk| {
                        bytes.extend_from_slice(chunk)
                    })
            });
            let count = read.await?;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let mut rest = bytes.as_slice();
            while let Some(frame) = wire::read(&mut rest)? {
                if matches!(frame, Frame::Message(_) | Frame::End) {
                    self.link.count_received();
                }
                match frame {
                    Frame::Message(message) | Frame::Report(Ok(message))
                        if !message.is_well_formed() =>
                    {
                        return Err(io::ErrorKind::InvalidData.into());
                    }
                    Frame::Message(message) => _ = lane.send(message).await,
                    Frame::End => on_end(),
                    Frame::Stall(stall) => self.link.note_stall(stall),
                    Frame::Report(report) => return Ok(report),
                }
            }
            if rest.len() < bytes.len() {
                bytes = rest.to_vec();
            }
            take_turns(count).await;
        }
    }
}

/// After moving this many bytes. An answer may come soon, so an idle pool thread should wait for it on the socket.
async fn take_turns(bytes: usize) {
    reactor::expect_events();
    if bytes >= CHUNK_BYTES {
        yield_now().await;
    }
}
