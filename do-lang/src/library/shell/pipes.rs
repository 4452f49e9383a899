//! The pipes to and from programs, for `plumbing.dol`.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::time::Duration;

use shared_runtime::code::ClassId;
use shared_runtime::heap::Value;
use shared_runtime::io::{Feed, Stream};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{object, subprocess};

use super::stream;
use super::system::{finish, nothing};
use crate::library::text::Text;
use crate::library::value::cast;

/// Long enough for a short program, such as `basename`, to start and end.
const FIRST_READ_TIMEOUT: Duration = Duration::from_millis(50);
/// Binary data may have no line ends, so bytes that go from one program to another are passed on after this many.
const BATCH_BYTES: usize = 16 << 20;

struct FeedHandle(Feed);

object!(FeedHandle);

pub static FUNCTIONS: &[Native] = &[
    Native::new("_output_pipe", 0, output_pipe),
    Native::new("_read_lines", 1, |vm, args| {
        read_lines(vm, args[0], usize::MAX)
    }),
    Native::new("_read_batch", 1, |vm, args| {
        read_lines(vm, args[0], BATCH_BYTES)
    }),
    Native::new("_split_lines", 1, split_lines),
    Native::new("_new_feed", 0, |vm, _| {
        finish(vm, "a new pipe", Feed::new(), |vm, feed| {
            Ok(vm.alloc(ClassId::INTERNAL, FeedHandle(feed)).value())
        })
    }),
    Native::new("_feed_push", 2, push),
    Native::new("_feed_flush", 1, |vm, args| {
        let feed = feed(vm, args[0])?;
        stream::wait(vm, async move { feed.flush().await }, nothing)
    }),
    Native::new("_feed_await_first_read", 2, await_first_read),
    Native::new("_feed_close", 1, |vm, args| {
        feed(vm, args[0])?.close();
        Ok(Value::NIL)
    }),
    Native::new("_feed_release", 1, |vm, args| {
        feed(vm, args[0])?.release();
        Ok(Value::NIL)
    }),
    Native::new("_feed_take_back", 1, |vm, args| {
        let unread = feed(vm, args[0])?.take_back();
        finish(vm, "a pipe", unread, |vm, bytes| Ok(vm.bytes(bytes)))
    }),
    Native::new("_feed_into_reader", 1, into_reader),
];

pub fn as_feed(vm: &Vm, value: Value) -> Option<Feed> {
    vm.get::<FeedHandle>(value).map(|handle| handle.0.clone())
}

fn feed(vm: &mut Vm, value: Value) -> Outcome<Feed> {
    let handle = cast::<FeedHandle>(vm, value, "a pipe")?;
    Ok(vm[handle].0.clone())
}

/// Takes a feed, and whether to give up after a while.
fn await_first_read(vm: &mut Vm, args: &[Value]) -> Outcome {
    let feed = feed(vm, args[0])?;
    let limit = if args[1] == Value::TRUE {
        FIRST_READ_TIMEOUT
    } else {
        Duration::MAX
    };
    stream::wait(vm, async move { feed.until_read(limit).await }, nothing)
}

/// Gives our end, and then the program's.
fn output_pipe(vm: &mut Vm, _: &[Value]) -> Outcome {
    let ends = subprocess::output_pipe().and_then(|(writer, reader)| {
        let writer = Stream::from_file(File::from(OwnedFd::from(writer)))?;
        Ok((reader, writer))
    });
    finish(vm, "a new pipe", ends, |vm, (reader, writer)| {
        let handles = vec![stream::handle(vm, reader)?, stream::handle(vm, writer)?];
        Ok(vm.list(handles).value())
    })
}

/// Gives the whole lines that have come, as one Bin, which is empty at the end.
fn read_lines(vm: &mut Vm, handle: Value, limit: usize) -> Outcome {
    let stream = stream::open(vm, handle)?;
    let read = async move { stream.read_lines(limit).await };
    stream::wait(vm, read, |vm, lines| Ok(vm.bytes(lines)))
}

/// A line that is not UTF-8 stays a Bin, as its reader may be a program that wants the bytes.
fn split_lines(vm: &mut Vm, args: &[Value]) -> Outcome {
    let bytes = Text::of(vm, args[0])?.bytes(vm).to_vec();
    let mut lines = Vec::new();
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        lines.push(match str::from_utf8(line) {
            Ok(text) => vm.string(text),
            Err(_) => vm.bytes(line.to_vec()),
        });
    }
    Ok(vm.list(lines).value())
}

/// Queues a Str or a Bin, and gives its size.
fn push(vm: &mut Vm, args: &[Value]) -> Outcome {
    let feed = feed(vm, args[0])?;
    let text = Text::of(vm, args[1])?;
    feed.push(text.bytes(vm));
    Ok(Value::count(text.bytes(vm).len()))
}

/// Closes a feed, and gives a file from which to read what its pipe holds, and what other programs add.
fn into_reader(vm: &mut Vm, args: &[Value]) -> Outcome {
    let feed = feed(vm, args[0])?;
    let reader = feed.reader().and_then(Stream::polled);
    feed.release();
    finish(vm, "a pipe", reader, stream::handle)
}
