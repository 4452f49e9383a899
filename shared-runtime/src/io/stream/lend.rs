//! Giving a stream to a child as its standard input, without losing the bytes that we have read ahead.
//!
//! A regular file is wound back over them. Any other stream is relayed through a [`Feed`], starting with those bytes.
//! The relay lasts until we next read the stream ourselves, which first takes back whatever no child has read.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::{Kind, State, Stream};
use crate::io::Feed;
use crate::wake::{Guarded, Queue};

/// How long an exiting process waits for a read that is under way. Its bytes had come already.
const READ_TIMEOUT: Duration = Duration::from_millis(100);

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
        let (reader, writer) = io::pipe()?;
        start_lasting_relay(&rest, source, writer.into())?;
        Ok(OwnedFd::from(reader).into())
    }

    /// Has `cat` take over a relay, for a child that outlives this process. The stream is then closed.
    pub(in crate::io) fn hand_over_relay_at_exit(&self) -> io::Result<()> {
        let start = Instant::now();
        let mut state = self.state.lock();
        while state.is_in_read && start.elapsed() < READ_TIMEOUT {
            drop(state);
            thread::yield_now();
            state = self.state.lock();
        }
        let Some(feed) = state.lent_to.take().filter(|feed| !feed.is_closed()) else {
            return Ok(());
        };
        let source = state.device()?.file.try_clone()?;
        let (writer, mut rest) = feed.into_writer()?;
        rest.extend(state.unread.take(usize::MAX));
        state.device = None;
        start_lasting_relay(&rest, source, writer.into())
    }
}

/// Starts a program that writes some bytes to a pipe, and then the rest of a source. It is meant to outlive this
/// process, so it is not supervised.
fn start_lasting_relay(bytes: &[u8], source: File, pipe: Stdio) -> io::Result<()> {
    let mut saved = tempfile::tempfile()?;
    saved.write_all(bytes)?;
    saved.rewind()?;
    // A command can be given only three descriptors, so the source takes the place of standard error.
    Command::new("/bin/sh")
        .args(["-c", "cat 2>&- && exec cat <&2 2>&-"])
        .stdin(saved)
        .stdout(pipe)
        .stderr(source)
        .spawn()?;
    Ok(())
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
