//! Reading a pipe ahead of its reader, so that the child that writes to it is not held up.

use std::io;
use std::sync::Arc;

use super::{Kind, Stream};
use crate::wake::Queue;

/// The most that an unprivileged program can make a pipe hold.
const MAX_PIPE_BYTES: usize = 1 << 20;

/// What a stream holds for its readers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backlog {
    pub bytes: usize,
    /// It changes whenever a reader takes something.
    pub takes: u64,
    pub has_waiting_reader: bool,
}

impl Stream {
    /// Like `read`, but also takes what is still in the pipe. So once a child has ended, one call gives all its output.
    pub async fn read_available(&self, limit: usize) -> io::Result<Vec<u8>> {
        if self.kind == Kind::Polled {
            let mut state = self.state.lock();
            let enough = limit.min(state.unread.len() + MAX_PIPE_BYTES);
            while state.lent_to.is_none() && state.unread.len() < enough {
                if !self.fetch(&mut state).unwrap_or(Ok(false))? {
                    break;
                }
            }
        }
        self.read(limit).await
    }

    /// Waits for more bytes, and adds them to the buffer. False at the end, or after an error, which a reader will meet
    /// for itself. If no other handle to the stream is left, the bytes are dropped.
    pub(crate) async fn read_ahead(&self) -> bool {
        let fetch = self.state.until(Queue::Readers, |state| {
            if Arc::strong_count(&self.state) == 1 {
                state.unread.skip(usize::MAX);
            }
            self.fetch(state)
        });
        matches!(fetch.await, Ok(true))
    }

    pub(crate) fn backlog(&self) -> Backlog {
        let state = self.state.lock();
        if Arc::strong_count(&self.state) == 1 {
            return Backlog::default();
        }
        Backlog {
            bytes: state.unread.len(),
            takes: state.unread.takes,
            has_waiting_reader: state.has_waiters(Queue::Readers),
        }
    }
}
