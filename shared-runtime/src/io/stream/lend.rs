//! Giving a stream to a child as its standard input, without losing the bytes that we have read ahead.
//!
//! A regular file is wound back over them. Any other stream is relayed through a [`Feed`], starting with those bytes.
//! The relay lasts until we next read the stream ourselves, which first takes back whatever no child has read.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::os::fd::OwnedFd;
use std::process::Command;

use super::{Kind, State, Stream};
use crate::io::Feed;
use crate::wake::{Guarded, Queue};

/// Copies a stream to the children that it is lent to. It does nothing until it is run.
pub struct Relay {
    source: Stream,
    feed: Feed,
}

impl Stream {
    /// A descriptor from which a child reads the next bytes of this stream, and perhaps a relay to run for it.
    pub fn lend(&self) -> io::Result<(File, Option<Relay>)> {
        if self.kind == Kind::RegularFile {
            return Ok((self.with_file(File::try_clone)?, None));
        }
        let mut state = self.state.lock();
        if let Some(feed) = &state.lent_to {
            return Ok((feed.reader()?, None));
        }
        let has_read_ahead = state.fetching || !state.unread.is_empty();
        let file = &state.device()?.file;
        // A child needs the terminal itself, even if we hold the rest of a line that was typed.
        if self.kind == Kind::Blocking && (!has_read_ahead || file.is_terminal()) {
            return Ok((file.try_clone()?, None));
        }
        let feed = Feed::new()?;
        let reader = feed.reader()?;
        state.lent_to = Some(feed.clone());
        let source = self.clone();
        Ok((reader, Some(Relay { source, feed })))
    }

    /// Winds a regular file back over what we have read ahead, for the next program that reads the same descriptor.
    pub(in crate::io) fn wind_back_at_exit(&self) {
        // A thread that has panicked may hold the lock.
        if self.kind == Kind::RegularFile && !std::thread::panicking() {
            _ = self.with_file(|_| Ok(()));
        }
    }

    /// Like `lend`, for a program that is to replace this process, and so end any relay. `cat` does its work instead.
    pub(in crate::io) fn lend_to_successor(&self) -> io::Result<File> {
        let mut state = self.state.lock();
        reclaim(&mut state)?;
        let rest = state.unread.take(usize::MAX);
        let source = state.device()?.file.try_clone()?;
        if rest.is_empty() || source.is_terminal() {
            return Ok(source);
        }
        let mut saved = tempfile::tempfile()?;
        saved.write_all(&rest)?;
        saved.rewind()?;
        let (reader, writer) = io::pipe()?;
        // A command can be given only three descriptors, so the source takes the place of standard error.
        Command::new("/bin/sh")
            .args(["-c", "cat && exec cat <&2 2>&-"])
            .stdin(saved)
            .stdout(writer)
            .stderr(source)
            .spawn()?;
        Ok(OwnedFd::from(reader).into())
    }
}

/// Ends any relay, so that the stream's next bytes are again in its buffer.
pub(super) fn reclaim(state: &mut Guarded<State>) -> io::Result<()> {
    if let Some(feed) = state.lent_to.take() {
        state.unread.put_back(&feed.take_back()?);
        state.wake_all(Queue::Readers);
    }
    Ok(())
}

impl Relay {
    pub async fn run(self) {
        while self.push_next().await && self.feed.flush_in_background().await.is_ok() {}
        self.feed.close();
    }

    /// Moves the stream's next bytes to the feed, under the stream's lock. False if there will be no more.
    async fn push_next(&self) -> bool {
        let push = |state: &mut Guarded<State>| {
            if self.feed.is_closed() {
                return Some(false);
            }
            if state.unread.is_empty() && !matches!(self.source.fetch(state)?, Ok(true)) {
                return Some(false);
            }
            self.feed.push(&state.unread);
            state.unread.skip(usize::MAX);
            Some(true)
        };
        self.source.state.until(Queue::Readers, push).await
    }
}
