//! Reading a pipe ahead of its reader, so that the child that writes to it is not held up.

use std::sync::Arc;

use super::Stream;
use crate::wake::Queue;

/// What a stream holds for its readers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backlog {
    pub bytes: usize,
    /// It changes whenever a reader takes something.
    pub takes: u64,
    pub has_waiting_reader: bool,
}

impl Stream {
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
