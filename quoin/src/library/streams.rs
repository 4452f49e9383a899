//! Reading and writing: sockets, `ByteStream`, `StringStream` and `RandomAccessFile` are views of one kind of stream.

use std::io;

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Bytes, Gc, Value};
use shared_runtime::io::Stream;
use shared_runtime::vm::{Flow, Native, Outcome, Vm};
use shared_runtime::{documented, object, symbol};

use super::buffered::Buffer;
use super::bytes::{bytes_in, decode};
use super::errors::{raise, raise_with};
use super::io::{failure, wait};
use super::{Arguments, id};

const READ_BYTES: usize = 64 << 10;

/// For all of them.
pub static METHODS: &[Native] = &documented![
    /// Writes out what is buffered, and closes it.
    Native::new("close", 1, close),
    /// Whether it has been closed.
    Native::new("closed?", 1, |vm, args| {
        view(vm, args).map(|view| vm[view].stream.as_ref().is_none_or(Stream::is_closed).into())
    }),
    /// Writes out what is buffered.
    Native::new("flush!", 1, flush),
    /// A ByteStream that takes its place.
    Native::new("byteStream", 1, |vm, args| convert(vm, args, id::BYTE_STREAM)),
    /// A StringStream that takes its place.
    Native::new("stringStream", 1, |vm, args| convert(vm, args, id::STRING_STREAM)),
];
pub static BYTE_METHODS: &[Native] = &documented![
    /// The Bytes that have arrived, waiting for some. They are empty at the end.
    Native::new("read", 1, |vm, args| read(vm, args, READ_BYTES)),
    /// `limit` Like `read`, but no more than the limit.
    Native::new("read:", 2, |vm, args| args.size(vm, 1).and_then(|limit| read(vm, args, limit))),
    /// `count` That many Bytes, or an IoError if the end comes first.
    Native::new("readExactly:", 2, read_exactly),
    /// `delimiter` The Bytes up to and including a String or Bytes, or to the end.
    Native::new("readUntil:", 2, |vm, args| read_until(vm, args, usize::MAX)),
    /// `delimiter limit` Like `readUntil:`, but an IoError if there are more than the limit.
    Native::new("readUntil:limit:", 3, |vm, args| {
        args.size(vm, 2).and_then(|limit| read_until(vm, args, limit))
    }),
    /// All the Bytes to the end.
    Native::new("readAll", 1, |vm, args| read_all(vm, args, |vm, bytes| Ok(vm.bytes(bytes)))),
    /// `count` That many Bytes, or all that are left, which will be read again.
    Native::new("peek:", 2, peek),
    /// `bytes` Writes all the Bytes.
    Native::new("writeAll:", 2, |vm, args| {
        bytes_in(vm, args, 1).map(|bytes| vm[bytes].0.to_vec()).and_then(|bytes| write(vm, args, &bytes))
    }),
];
pub static TEXT_METHODS: &[Native] = &documented![
    /// The whole characters that have arrived, waiting for some. It is '' at the end.
    Native::new("read", 1, read_text),
    /// The next line without its ending, or nil at the end.
    Native::new("readLine", 1, read_line),
    /// All the text to the end.
    Native::new("readAll", 1, |vm, args| read_all(vm, args, |vm, bytes| decode(vm, &bytes))),
    /// `text` Writes a String.
    Native::new("write:", 2, |vm, args| args.text(vm, 1).and_then(|text| write(vm, args, text.as_bytes()))),
];
pub static RANDOM_ACCESS_METHODS: &[Native] = &documented![
    /// `offset count` Up to that many Bytes, from an offset.
    Native::new("readAt:count:", 3, read_at),
    /// The file's size in bytes.
    Native::new("size", 1, size),
];
pub static PRIMITIVES: &[Native] = &[Native::new("randomAccessTo:", 1, |vm, args| {
    convert(vm, args, id::RANDOM_ACCESS_FILE)
})];

/// Empty once another view has taken the stream over.
#[derive(Default)]
struct View {
    stream: Option<Stream>,
    buffer: Option<Buffer>,
}

object!(View);

pub fn wrap(vm: &mut Vm, class: ClassId, stream: Stream) -> Value {
    vm.alloc(
        class,
        View {
            stream: Some(stream),
            buffer: None,
        },
    )
    .value()
}

/// A `ByteStream` for writing to a file.
pub fn wrap_for_writing(vm: &mut Vm, stream: Stream, path: &str) -> Value {
    vm.alloc(
        id::BYTE_STREAM,
        View {
            buffer: Buffer::over(&stream, path),
            stream: Some(stream),
        },
    )
    .value()
}

fn view(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<View>> {
    args.object(vm, 0, "a stream")
}

fn closed(vm: &mut Vm) -> Flow {
    failure(
        vm,
        "stream",
        &io::Error::new(io::ErrorKind::NotConnected, "it is closed"),
    )
}

fn stream(vm: &mut Vm, args: &[Value]) -> Outcome<Stream> {
    let view = view(vm, args)?;
    vm[view]
        .stream
        .clone()
        .filter(|stream| !stream.is_closed())
        .ok_or_else(|| closed(vm))
}

/// Leaves the view closed.
pub fn take(vm: &mut Vm, args: &[Value]) -> Outcome<Stream> {
    let (view, stream) = (view(vm, args)?, stream(vm, args)?);
    *vm.edit(view) = View::default();
    Ok(stream)
}

fn convert(vm: &mut Vm, args: &[Value], class: ClassId) -> Outcome {
    let (view, _) = (view(vm, args)?, stream(vm, args)?);
    let taken = std::mem::take(&mut *vm.edit(view));
    Ok(vm.alloc(class, taken).value())
}

fn written(vm: &mut Vm, result: io::Result<()>) -> Outcome {
    result
        .map(|()| Value::NIL)
        .map_err(|error| failure(vm, "write", &error))
}

/// A closed stream has nothing left to write.
fn flush(vm: &mut Vm, args: &[Value]) -> Outcome {
    let view = view(vm, args)?;
    let flushed = vm[view].buffer.as_ref().map_or(Ok(()), Buffer::flush);
    written(vm, flushed)
}

fn close(vm: &mut Vm, args: &[Value]) -> Outcome {
    let view = view(vm, args)?;
    let View { stream, buffer } = std::mem::take(&mut *vm.edit(view));
    if let Some(ending) = stream.as_ref().and_then(|stream| stream.end_tls(None)) {
        return wait(vm, "close", ending, |_, ()| Ok(Value::NIL));
    }
    let closed = buffer
        .map_or(Ok(()), Buffer::close)
        .and(stream.map_or(Ok(()), |it| it.try_close()));
    closed
        .map(|()| Value::NIL)
        .map_err(|error| failure(vm, "close", &error))
}

fn read(vm: &mut Vm, args: &[Value], limit: usize) -> Outcome {
    let stream = stream(vm, args)?;
    wait(
        vm,
        "read",
        async move { stream.read(limit).await },
        |vm, bytes| Ok(vm.bytes(bytes)),
    )
}

/// Waits for `count` bytes or the end.
fn peek(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (stream, count) = (stream(vm, args)?, args.size(vm, 1)?);
    let peek = async move {
        stream
            .read_exactly(count)
            .await
            .inspect(|bytes| stream.put_back(bytes))
    };
    wait(vm, "peek:", peek, |vm, bytes| Ok(vm.bytes(bytes)))
}

fn read_exactly(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (stream, count) = (stream(vm, args)?, args.size(vm, 1)?);
    let read = async move {
        let bytes = stream.read_exactly(count).await?;
        if bytes.len() == count {
            Ok(bytes)
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    };
    wait(vm, "readExactly:", read, |vm, bytes| Ok(vm.bytes(bytes)))
}

fn read_until(vm: &mut Vm, args: &[Value], limit: usize) -> Outcome {
    let delimiter = match vm.get(args[1]) {
        Some(Bytes(bytes)) => bytes.to_vec(),
        None => args.text(vm, 1)?.into(),
    };
    if delimiter.is_empty() {
        return Err(raise(
            vm,
            id::VALUE_ERROR,
            "readUntil: needs a delimiter that is not empty",
        ));
    }
    let stream = stream(vm, args)?;
    let read = async move {
        let bytes = stream.read_through(&delimiter, limit).await?;
        let is_over = bytes.len() >= limit && !bytes.ends_with(&delimiter);
        if is_over {
            stream.put_back(&bytes);
        }
        Ok((!is_over).then_some(bytes))
    };
    wait(vm, "readUntil:", read, move |vm, bytes| {
        bytes.map(|bytes| vm.bytes(bytes)).ok_or_else(|| {
            let kind = [(symbol!("kind"), Value::symbol(Symbol::new("limitExceeded")))];
            raise_with(
                vm,
                id::IO_ERROR,
                &format!("readUntil: found no delimiter in {limit} bytes"),
                &kind,
            )
        })
    })
}

fn read_all(vm: &mut Vm, args: &[Value], then: fn(&mut Vm, Vec<u8>) -> Outcome) -> Outcome {
    let stream = stream(vm, args)?;
    wait(
        vm,
        "readAll",
        async move { stream.read_to_end().await },
        then,
    )
}

/// The whole characters that have arrived. It waits for at least one.
fn read_text(vm: &mut Vm, args: &[Value]) -> Outcome {
    let stream = stream(vm, args)?;
    let read = async move {
        let mut bytes = stream.read(READ_BYTES).await?;
        if let Err(fault) = str::from_utf8(&bytes)
            && fault.error_len().is_none()
        {
            let whole = fault.valid_up_to();
            let width = bytes[whole].leading_ones() as usize;
            stream.put_back(&bytes.split_off(whole));
            if whole == 0 {
                return stream.read_exactly(width).await;
            }
        }
        Ok(bytes)
    };
    wait(vm, "read", read, |vm, bytes| decode(vm, &bytes))
}

fn line(vm: &mut Vm, bytes: &[u8]) -> Outcome {
    match bytes {
        [] => Ok(Value::NIL),
        [line @ .., b'\r', b'\n'] | [line @ .., b'\n'] | line => decode(vm, line),
    }
}

fn read_line(vm: &mut Vm, args: &[Value]) -> Outcome {
    let view = view(vm, args)?;
    let stream = vm[view].stream.clone().ok_or_else(|| closed(vm))?;
    stream
        .with_buffered_line(|bytes| line(vm, bytes))
        .unwrap_or_else(|| {
            wait(
                vm,
                "readLine",
                async move { stream.read_line().await },
                |vm, bytes| line(vm, &bytes),
            )
        })
}

fn read_at(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (Ok(offset), Ok(count)) = (
        args.integer(vm, 1)?.try_into(),
        args.integer(vm, 2)?.try_into(),
    ) else {
        return Err(raise(
            vm,
            id::VALUE_ERROR,
            "readAt:count: takes no negative numbers",
        ));
    };
    let stream = stream(vm, args)?;
    wait(
        vm,
        "readAt:",
        async move { stream.read_at(offset, count).await },
        |vm, bytes| Ok(vm.bytes(bytes)),
    )
}

fn size(vm: &mut Vm, args: &[Value]) -> Outcome {
    let facts = stream(vm, args)?
        .with_file(|file| file.metadata())
        .map_err(|error| failure(vm, "size", &error))?;
    Ok(vm.integer(facts.len()))
}

fn write(vm: &mut Vm, args: &[Value], bytes: &[u8]) -> Outcome {
    let view = view(vm, args)?;
    if let Some(buffered) = vm[view]
        .buffer
        .as_ref()
        .map(|buffer| buffer.write_all(bytes))
    {
        return written(vm, buffered);
    }
    let (stream, bytes) = (stream(vm, args)?, bytes.to_vec());
    wait(
        vm,
        "write",
        async move { stream.write_all(bytes).await },
        |_, ()| Ok(Value::NIL),
    )
}
