//! A body that we send.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_lite::{StreamExt, stream};
use hyper::body::{Frame, SizeHint};

use crate::io::Stream;
use crate::wake::Outside;

const FILE_CHUNK_BYTES: u64 = 128 << 10;

pub struct Outgoing(Kind);

enum Kind {
    Whole(Bytes),
    Streamed {
        chunks: stream::Boxed<io::Result<Bytes>>,
        length: Option<u64>,
    },
}

impl Default for Outgoing {
    fn default() -> Outgoing {
        Bytes::new().into()
    }
}

impl From<Bytes> for Outgoing {
    fn from(bytes: Bytes) -> Outgoing {
        Outgoing(Kind::Whole(bytes))
    }
}

impl From<Vec<u8>> for Outgoing {
    fn from(bytes: Vec<u8>) -> Outgoing {
        Bytes::from(bytes).into()
    }
}

impl Outgoing {
    /// A body that is sent as it is written. It is chunked, unless a header gives its length.
    pub fn streamed() -> (Writer, Outgoing) {
        let (sender, receiver) = flume::bounded(1);
        let chunks = stream::try_unfold(receiver, |receiver| async move {
            let chunk: Option<Bytes> = receiver
                .recv_async()
                .await
                .map_err(|_| io::Error::other("the body was abandoned"))?;
            Ok(chunk.map(|chunk| (chunk, receiver)))
        });
        (
            Writer(sender),
            Outgoing(Kind::Streamed {
                chunks: chunks.boxed(),
                length: None,
            }),
        )
    }

    /// Part of a regular file.
    pub fn file(file: Stream, range: std::ops::Range<u64>) -> Outgoing {
        let length = Some(range.end - range.start);
        let chunks = stream::try_unfold((file, range), |(file, rest)| async move {
            if rest.is_empty() {
                return Ok(None);
            }
            let chunk = file
                .read_at(
                    rest.start,
                    FILE_CHUNK_BYTES.min(rest.end - rest.start) as usize,
                )
                .await?;
            match chunk.len() as u64 {
                0 => Err(io::Error::other("the file shrank")),
                read => Ok(Some((chunk.into(), (file, rest.start + read..rest.end)))),
            }
        });
        Outgoing(Kind::Streamed {
            chunks: chunks.boxed(),
            length,
        })
    }

    pub fn length(&self) -> Option<u64> {
        match &self.0 {
            Kind::Whole(bytes) => Some(bytes.len() as u64),
            Kind::Streamed { length, .. } => *length,
        }
    }

    /// `None` if it can be sent only once.
    pub(super) fn duplicate(&self) -> Option<Outgoing> {
        match &self.0 {
            Kind::Whole(bytes) => Some(bytes.clone().into()),
            Kind::Streamed { .. } => None,
        }
    }
}

impl hyper::body::Body for Outgoing {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let chunk = match &mut self.0 {
            Kind::Whole(bytes) => {
                Poll::Ready((!bytes.is_empty()).then(|| Ok(std::mem::take(bytes))))
            }
            Kind::Streamed { chunks, .. } => chunks.poll_next(context),
        };
        chunk.map_ok(Frame::data)
    }

    fn is_end_stream(&self) -> bool {
        self.length() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        self.length()
            .map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

/// Clones share the body. If they are all dropped before `finish`, the peer sees the body cut short.
#[derive(Clone)]
pub struct Writer(flume::Sender<Option<Bytes>>);

impl Writer {
    /// Waits while the peer is behind. Fails with `BrokenPipe` once the rest of the body is not wanted.
    pub async fn write(&self, chunk: impl Into<Bytes>) -> io::Result<()> {
        self.send(Some(chunk.into())).await
    }

    pub async fn finish(&self) {
        // A body whose length was given is complete without this.
        _ = self.send(None).await;
    }

    async fn send(&self, chunk: Option<Bytes>) -> io::Result<()> {
        let _outside = Outside::awaited();
        let sent = self.0.send_async(chunk).await;
        sent.map_err(|_| io::Error::new(io::ErrorKind::BrokenPipe, "the peer has stopped reading"))
    }
}
