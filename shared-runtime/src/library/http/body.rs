//! A body that we receive.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use hyper::body::{Body as _, Incoming};

use super::chunks::ChunkSizes;
use super::dial::Lease;
use super::from_hyper;
use crate::limits;
use crate::pool::within;
use crate::wake::{Monitor, Outside, Queue};

/// Clones share the body. Dropping the last of them early gives up the connection. As with a stream, a
/// read that is aborted loses nothing.
#[derive(Clone, Default)]
pub struct Body(Option<Arc<Shared>>);

struct Shared {
    state: parking_lot::Mutex<State>,
    readers: Arc<Readers>,
    /// How long a read may wait for the peer's next bytes.
    patience: Option<Duration>,
    chunk_sizes: Option<ChunkSizes>,
}

/// Hyper remembers one waker, and any number of tasks may be reading. This counts its wake-ups for them.
#[derive(Default)]
struct Readers(Monitor<u64>);

impl Wake for Readers {
    fn wake(self: Arc<Readers>) {
        let mut count = self.0.lock();
        **count += 1;
        count.wake_all(Queue::Readers);
    }
}

struct State {
    unread: BytesMut,
    source: Source,
    /// How many more bytes may come.
    allowance: u64,
}

enum Source {
    /// A client's connection makes progress only while its body is read.
    Open(Incoming, Option<Lease>),
    Ended,
    Failed(io::ErrorKind, String),
}

pub(super) fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, "the body is too large")
}

impl State {
    /// Reads until `enough` says how many bytes to take. At the end, takes all that is left.
    fn poll_take(
        &mut self,
        context: &mut Context,
        mut enough: impl FnMut(&[u8]) -> Option<usize>,
    ) -> Poll<io::Result<Bytes>> {
        let count = loop {
            match enough(&self.unread) {
                Some(count) => break count.min(self.unread.len()),
                None if ready!(self.poll_more(context))? => {}
                None => break self.unread.len(),
            }
        };
        Poll::Ready(Ok(self.unread.split_to(count).freeze()))
    }

    /// Gives whether more came.
    fn poll_more(&mut self, context: &mut Context) -> Poll<io::Result<bool>> {
        let (incoming, lease) = match &mut self.source {
            Source::Open(incoming, lease) => (incoming, lease),
            Source::Ended => return Poll::Ready(Ok(false)),
            Source::Failed(kind, why) => {
                return Poll::Ready(Err(io::Error::new(*kind, why.clone())));
            }
        };
        lease.iter_mut().for_each(|lease| lease.drive(context));
        let frame = ready!(Pin::new(&mut *incoming).poll_frame(context));
        let ended = frame.is_none() || incoming.is_end_stream();
        let data = frame.transpose().map_err(from_hyper).and_then(|frame| {
            let data = frame
                .and_then(|frame| frame.into_data().ok())
                .unwrap_or_default();
            self.allowance = self
                .allowance
                .checked_sub(data.len() as u64)
                .ok_or_else(too_large)?;
            limits::check_read(self.unread.len() + data.len())?;
            Ok(data)
        });
        match data {
            Ok(data) => self.unread.extend_from_slice(&data),
            Err(error) => self.source = Source::Failed(error.kind(), error.to_string()),
        }
        if ended && let Source::Open(_, lease) = &mut self.source {
            lease.take().into_iter().for_each(Lease::give_back);
            self.source = Source::Ended;
        }
        Poll::Ready(Ok(true))
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Body {
        if bytes.is_empty() {
            return Body(None);
        }
        Body::with(
            State {
                unread: bytes.into(),
                source: Source::Ended,
                allowance: 0,
            },
            None,
            None,
        )
    }
}

impl Body {
    pub(super) fn new(
        incoming: Incoming,
        lease: Option<Lease>,
        limit: u64,
        patience: Option<Duration>,
    ) -> Body {
        if incoming.is_end_stream() {
            lease.into_iter().for_each(Lease::give_back);
            return Body(None);
        }
        let chunk_sizes = lease.as_ref().and_then(Lease::chunk_sizes);
        Body::with(
            State {
                unread: BytesMut::new(),
                source: Source::Open(incoming, lease),
                allowance: limit,
            },
            patience,
            chunk_sizes,
        )
    }

    fn with(state: State, patience: Option<Duration>, chunk_sizes: Option<ChunkSizes>) -> Body {
        Body(Some(Arc::new(Shared {
            state: state.into(),
            readers: Arc::default(),
            patience,
            chunk_sizes,
        })))
    }

    /// Up to `limit` bytes, as soon as there are any. Empty at the end.
    pub async fn read(&self, limit: usize) -> io::Result<Bytes> {
        self.read_until(|unread| (limit == 0 || !unread.is_empty()).then_some(limit))
            .await
    }

    /// The sender's next chunk and its extensions, if the request kept chunks and the response has them. Otherwise
    /// this is `read`.
    pub async fn read_chunk(&self, limit: usize) -> io::Result<(Bytes, String)> {
        let mut extensions = String::new();
        let Some(sizes) = self.0.as_ref().and_then(|it| it.chunk_sizes.as_ref()) else {
            return Ok((self.read(limit).await?, extensions));
        };
        let whole_chunk = |unread: &[u8]| {
            let (size, text) = sizes.take(unread.len())?;
            extensions = text;
            Some(size)
        };
        let bytes = self.read_until(whole_chunk).await?;
        Ok((bytes, extensions))
    }

    /// `count` bytes, or fewer at the end.
    pub async fn read_exactly(&self, count: usize) -> io::Result<Bytes> {
        self.read_until(|unread| (unread.len() >= count).then_some(count))
            .await
    }

    /// A line with its terminator, if it has one. Empty at the end.
    pub async fn read_line(&self) -> io::Result<Bytes> {
        let mut searched = 0;
        self.read_until(|unread| {
            let from = std::mem::replace(&mut searched, unread.len()).min(unread.len());
            memchr::memchr(b'\n', &unread[from..]).map(|at| from + at + 1)
        })
        .await
    }

    pub async fn read_to_end(&self) -> io::Result<Bytes> {
        self.read_until(|_| None).await
    }

    /// How many bytes have arrived and not been read.
    pub(super) fn buffered_len(&self) -> usize {
        self.0
            .as_ref()
            .map_or(0, |shared| shared.state.lock().unread.len())
    }

    /// Takes what has arrived. That is all of it, if the server does not stream bodies.
    pub fn buffered(&self) -> Bytes {
        self.0.as_ref().map_or_else(Bytes::new, |shared| {
            shared.state.lock().unread.split().freeze()
        })
    }

    async fn read_until(
        &self,
        mut enough: impl FnMut(&[u8]) -> Option<usize>,
    ) -> io::Result<Bytes> {
        let Some(shared) = &self.0 else {
            return Ok(Bytes::new());
        };
        let (_outside, waker) = (Outside::awaited(), Waker::from(shared.readers.clone()));
        loop {
            let seen = **shared.readers.0.lock();
            let attempt = shared
                .state
                .lock()
                .poll_take(&mut Context::from_waker(&waker), &mut enough);
            if let Poll::Ready(result) = attempt {
                return result;
            }
            let woken = shared
                .readers
                .0
                .until(Queue::Readers, |count| (**count != seen).then_some(Ok(())));
            within(shared.patience, woken).await?;
        }
    }

    /// Gives up the rest. Whoever is reading gets an error.
    pub fn close(&self) {
        if let Some(shared) = &self.0 {
            let mut state = shared.state.lock();
            state.unread = BytesMut::new();
            state.source = Source::Failed(
                io::ErrorKind::NotConnected,
                "the body has been closed".to_owned(),
            );
            shared.readers.wake_by_ref();
        }
    }
}
