//! Reading and writing: sockets, `ByteStream` and `StringStream` are three views of one kind of stream.

use std::io;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::io::Stream;
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::bytes::{bytes_in, decode};
use super::io::{failure, wait};
use super::{Arguments, id};

/// For all three.
pub static METHODS: &[Native] = &[
    Native::new("close", 1, close),
    Native::new("closed?", 1, |vm, args| {
        view(vm, args).map(|view| vm[view].0.as_ref().is_none_or(Stream::is_closed).into())
    }),
    Native::new("flush!", 1, |vm, args| stream(vm, args).map(|_| Value::NIL)),
    Native::new("byteStream", 1, |vm, args| convert(vm, args, id::BYTE_STREAM)),
    Native::new("stringStream", 1, |vm, args| convert(vm, args, id::STRING_STREAM)),
];
pub static BYTE_METHODS: &[Native] = &[
    Native::new("read", 1, |vm, args| read(vm, args, 1 << 16)),
    Native::new("read:", 2, |vm, args| args.size(vm, 1).and_then(|limit| read(vm, args, limit))),
    Native::new("readExactly:", 2, read_exactly),
    Native::new("readAll", 1, |vm, args| read_all(vm, args, |vm, bytes| Ok(vm.bytes(bytes)))),
    Native::new("writeAll:", 2, |vm, args| {
        bytes_in(vm, args, 1).and_then(|bytes| write(vm, args, vm[bytes].0.clone()))
    }),
];
pub static TEXT_METHODS: &[Native] = &[
    Native::new("readLine", 1, read_line),
    Native::new("readAll", 1, |vm, args| read_all(vm, args, |vm, bytes| decode(vm, &bytes))),
    Native::new("write:", 2, |vm, args| args.text(vm, 1).and_then(|text| write(vm, args, text.into()))),
];

/// Empty once another view has taken the stream over.
struct View(Option<Stream>);

object!(View);

pub fn wrap(vm: &mut Vm, class: ClassId, stream: Stream) -> Value {
    vm.alloc(class, View(Some(stream))).value()
}

fn view(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<View>> {
    args.object(vm, 0, "a stream")
}

fn stream(vm: &mut Vm, args: &[Value]) -> Outcome<Stream> {
    let view = view(vm, args)?;
    let open = vm[view].0.clone().filter(|stream| !stream.is_closed());
    open.ok_or_else(|| failure(vm, "stream", &io::Error::new(io::ErrorKind::NotConnected, "it is closed")))
}

fn convert(vm: &mut Vm, args: &[Value], class: ClassId) -> Outcome {
    let (view, stream) = (view(vm, args)?, stream(vm, args)?);
    vm.edit(view).0 = None;
    Ok(wrap(vm, class, stream))
}

fn close(vm: &mut Vm, args: &[Value]) -> Outcome {
    let view = view(vm, args)?;
    vm[view].0.iter().for_each(Stream::close);
    Ok(Value::NIL)
}

fn read(vm: &mut Vm, args: &[Value], limit: usize) -> Outcome {
    let stream = stream(vm, args)?;
    wait(vm, "read", async move { stream.read(limit).await }, |vm, bytes| Ok(vm.bytes(bytes)))
}

fn read_exactly(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (stream, count) = (stream(vm, args)?, args.size(vm, 1)?);
    let read = async move {
        let bytes = stream.read_exactly(count).await?;
        if bytes.len() == count { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    };
    wait(vm, "readExactly:", read, |vm, bytes| Ok(vm.bytes(bytes)))
}

fn read_all(vm: &mut Vm, args: &[Value], then: fn(&mut Vm, Vec<u8>) -> Outcome) -> Outcome {
    let stream = stream(vm, args)?;
    wait(vm, "readAll", async move { stream.read_to_end().await }, then)
}

fn line(vm: &mut Vm, bytes: Vec<u8>) -> Outcome {
    match bytes.as_slice() {
        [] => Ok(Value::NIL),
        [line @ .., b'\r', b'\n'] | [line @ .., b'\n'] | line => decode(vm, line),
    }
}

fn read_line(vm: &mut Vm, args: &[Value]) -> Outcome {
    let stream = stream(vm, args)?;
    match stream.buffered_line() {
        Some(bytes) => line(vm, bytes),
        None => wait(vm, "readLine", async move { stream.read_line().await }, line),
    }
}

fn write(vm: &mut Vm, args: &[Value], bytes: Vec<u8>) -> Outcome {
    let stream = stream(vm, args)?;
    wait(vm, "write", async move { stream.write_all(bytes).await }, |_, ()| Ok(Value::NIL))
}
