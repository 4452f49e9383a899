//! Descriptors as values. `File`, `Stdin` and the pipes to programs are built on these in Do.

use std::io;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Object, Trace, Tracer, Value};
use shared_runtime::io::Stream;
use shared_runtime::library::text;
use shared_runtime::task::{OnCancel, Wait};
use shared_runtime::vm::{Native, Outcome, Vm};
use smallvec::SmallVec;

use super::SYS;
use super::system::{finish, nothing};
use crate::library::class_ids::STATE_ERROR;
use crate::library::error::raise;
use crate::library::text::Text;
use crate::library::value::{cast, count};

/// Descriptors are scarcer than memory, so each counts for this much towards a collection.
const HANDLE_WEIGHT: usize = 32 * 1024;

/// Closes when it is collected. A `WriteBuffer` keeps its own hold on the file, until it has been flushed.
struct Handle(Stream);

impl Trace for Handle {
    fn trace(&self, _: &mut Tracer) {}
}

impl Object for Handle {
    fn footprint(&self) -> usize {
        if self.0.is_closed() { 0 } else { HANDLE_WEIGHT }
    }
}

pub static PRIMITIVES: &[Native] = &[
    Native::new("_read_line", 1, read_line),
    Native::new("_read_some", 2, |vm, args| {
        let (stream, limit) = (open(vm, args[0])?, count(vm, args[1], "the size", 0)?);
        wait(vm, async move { stream.read(limit).await }, |vm, bytes| {
            Ok(vm.bytes(bytes))
        })
    }),
    Native::new("_read_exactly", 2, |vm, args| {
        let (stream, size) = (open(vm, args[0])?, count(vm, args[1], "the size", 0)?);
        wait(
            vm,
            async move { stream.read_exactly(size).await },
            |vm, bytes| Ok(vm.bytes(bytes)),
        )
    }),
    Native::new("_read_all", 1, |vm, args| {
        let stream = open(vm, args[0])?;
        wait(
            vm,
            async move { stream.read_to_end().await },
            |vm, bytes| Ok(vm.bytes(bytes)),
        )
    }),
    Native::new("_write", 2, write),
    Native::new("_close", 1, |vm, args| {
        let closed =
            cast::<Handle>(vm, args[0], "a file").map(|handle| vm[handle].0.try_close())?;
        finish(vm, "a file or pipe", closed, nothing)
    }),
    Native::new("_decode", 1, |vm, args| {
        let bytes = Text::of(vm, args[0])?.bytes(vm).to_vec();
        decode(vm, &bytes)
    }),
    Native::new("_missing_bytes", 1, missing_bytes),
    Native::new("_collect", 0, |vm, _| {
        vm.request_major_collection();
        vm.yield_now()
    }),
];

pub fn handle(vm: &mut Vm, stream: Stream) -> Outcome {
    Ok(vm.alloc(ClassId::INTERNAL, Handle(stream)).value())
}

pub fn open(vm: &mut Vm, handle: Value) -> Outcome<Stream> {
    let stream = cast::<Handle>(vm, handle, "a file").map(|handle| vm[handle].0.clone())?;
    if stream.is_closed() {
        Err(raise(vm, STATE_ERROR, "file is closed"))
    } else {
        Ok(stream)
    }
}

pub fn wait<T: Send + 'static>(
    vm: &mut Vm,
    work: impl Future<Output = io::Result<T>> + Send + 'static,
    then: fn(&mut Vm, T) -> Outcome,
) -> Outcome {
    let how = Wait {
        on_cancel: OnCancel::TryFirst,
        ..Wait::default()
    };
    vm.wait(how, work, move |vm, result, _| {
        finish(vm, "a file or pipe", result, then)
    })
}

pub fn decode(vm: &mut Vm, bytes: &[u8]) -> Outcome {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(vm.string(text)),
        Err(_) => {
            let (kind, message) = (
                vm.string("InvalidDataError"),
                vm.string("invalid UTF-8 data"),
            );
            SYS.call(vm, "_raise", &[kind, message, Value::NIL])
        }
    }
}

/// Gives `ABSENT` at the end.
fn read_line(vm: &mut Vm, args: &[Value]) -> Outcome {
    // Copying a short line is cheaper than counting another reference to the stream.
    let (handle, mut line) = (
        cast::<Handle>(vm, args[0], "a file")?,
        SmallVec::<[u8; 256]>::new(),
    );
    if vm[handle]
        .0
        .with_buffered_line(|buffered| line.extend_from_slice(buffered))
        .is_some()
    {
        return decode(vm, &line);
    }
    let stream = open(vm, args[0])?;
    wait(vm, async move { stream.read_line().await }, |vm, line| {
        if line.is_empty() {
            Ok(Value::ABSENT)
        } else {
            decode(vm, &line)
        }
    })
}

fn write(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (stream, bytes) = (
        open(vm, args[0])?,
        Text::of(vm, args[1])?.bytes(vm).to_vec(),
    );
    let count = bytes.len();
    wait(
        vm,
        async move { stream.write_all(bytes).await.and(Ok(count)) },
        |_, count| Ok(Value::count(count)),
    )
}

/// How many more bytes would complete the last character.
fn missing_bytes(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = Text::of(vm, args[0])?;
    Ok(Value::count(text::missing_bytes(text.bytes(vm))))
}
