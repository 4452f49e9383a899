//! Connecting a child process to its standard streams. The pool does the copying, so it goes on whatever a script does.

use std::io::{self, PipeWriter};
use std::process::{Command, Stdio};
use std::time::Duration;

use futures_lite::future::yield_now;

use crate::io::{Stream, output};
use crate::vm::Vm;
use crate::{limits, pool};

/// A child is held up once this much of one output is unread, or as much as `--max-heap` if that is less.
const MAX_UNREAD_BYTES: usize = 512 << 20;
/// While a script keeps reading an output, we stay at most this far ahead of it.
const READ_AHEAD_BYTES: usize = 1 << 20;
/// A script that has read nothing for this long is taken to have stopped reading.
const READER_TIMEOUT: Duration = Duration::from_millis(100);
/// How many of those a child may be held up for before we say so.
const TIMEOUTS_BEFORE_WARNING: u32 = 20;
/// Starting a child takes about as long as working through this many bytes.
const START_COST_BYTES: usize = 1 << 20;

/// Call this after starting a child that is not waited for at once. A loop that starts children would otherwise keep
/// its thread for so long that their pipes, which are closed by the jobs that drain them, use up the descriptors.
pub fn charge_for_start(vm: &mut Vm) {
    vm.spend_fuel_on(START_COST_BYTES);
    vm.mind_descriptors();
}

/// An input from which a child reads the next bytes of one of our streams. What it does not read stays in the stream.
pub fn input_from(stream: &Stream) -> io::Result<Stdio> {
    let (file, relay) = stream.lend()?;
    if let Some(relay) = relay {
        pool::detach(relay.run());
    }
    Ok(file.into())
}

/// Likewise for our own standard input.
pub fn inherited_input() -> io::Result<Stdio> {
    match Stream::stdin_if_used() {
        Some(stream) if !stream.is_closed() => input_from(stream),
        _ => Ok(Stdio::inherit()),
    }
}

/// A pipe to a child's input: its end, and then ours.
pub fn input_pipe() -> io::Result<(Stdio, Stream)> {
    let (reader, writer) = io::pipe()?;
    Ok((reader.into(), Stream::polled(writer)?))
}

/// A pipe from one of a child's outputs: its end, and then ours. The child waits whenever the pipe is full.
pub fn output_pipe() -> io::Result<(PipeWriter, Stream)> {
    let (reader, writer) = io::pipe()?;
    Ok((writer, Stream::polled(reader)?))
}

/// Like `output_pipe`, but what the script does not read is kept in memory, so that the child can go on.
pub fn drained_output_pipe(command: &Command) -> io::Result<(Stdio, Stream)> {
    let (theirs, ours) = output_pipe()?;
    let program = command.get_program().display().to_string();
    pool::detach(drain(ours.clone(), program));
    Ok((theirs.into(), ours))
}

async fn drain(pipe: Stream, program: String) {
    let mut takes_seen = 0;
    let mut has_warned = false;
    while pipe.read_ahead().await {
        // Stay out of the way of a script that is reading, so that a long output takes little memory.
        loop {
            let backlog = pipe.backlog();
            if backlog.bytes < READ_AHEAD_BYTES || backlog.takes == takes_seen {
                break;
            }
            takes_seen = backlog.takes;
            pool::sleep(READER_TIMEOUT).await;
        }
        while !has_room_soon(&pipe).await {
            if !has_warned {
                let size = limits::size(max_unread_bytes());
                output::print_error(format!(
                    "warning: '{}' cannot go on until its output is read: {size} of it is waiting\n",
                    program.escape_debug()
                ));
                has_warned = true;
            }
        }
        yield_now().await;
    }
}

fn max_unread_bytes() -> usize {
    MAX_UNREAD_BYTES.min(limits::max_heap())
}

/// Waits while the buffer is full. False if nobody is reading it.
async fn has_room_soon(pipe: &Stream) -> bool {
    let mut before = pipe.backlog();
    let mut idle_timeouts = 0;
    while before.bytes >= max_unread_bytes() {
        if idle_timeouts == TIMEOUTS_BEFORE_WARNING {
            return false;
        }
        pool::sleep(READER_TIMEOUT).await;
        let after = pipe.backlog();
        let is_being_read = after.has_waiting_reader || after.bytes != before.bytes;
        idle_timeouts = if is_being_read { 0 } else { idle_timeouts + 1 };
        before = after;
    }
    true
}
