//! TCP and Unix sockets. One class serves as a listener, after `bind()`, and as a connection.

use std::io;
use std::net::Shutdown;

use futures_lite::future::poll_once;
use shared_runtime::documented;
use shared_runtime::heap::Value;
use shared_runtime::io::{Listener, Stream, connect, connect_unix, socket_pair};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::address::Address;
use super::{Endpoint, Handle, Made, Operation, establish, options, perform, state, transfer};
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Data, function, method};
use crate::library::{TLS_STREAM, UNIX_STREAM};

pub static FUNCTIONS: [Native; 2] = documented![
    /// Two UnixStreams that are connected to each other.
    function!(pair),
    /// Whether there are Unix sockets, which is always true.
    function!("is_supported", |_: &mut Vm| true),
];
pub static OPENERS: [Native; 3] = documented![
    /// `address` Listens at an address. Port 0 picks a free one.
    method!(bind),
    /// `address, milliseconds?` Connects to an address, perhaps with a time limit.
    method!("connect", connect_to),
    /// Waits for a connection, and gives its socket.
    method!(accept),
];
pub static TCP_OPTIONS: [Native; 2] = documented![
    /// `on` Whether small writes are sent at once.
    method!("set_nodelay", |vm: &mut Vm, it: Handle, on: bool| {
        options::set(vm, it, |socket| socket.set_tcp_nodelay(on))
    }),
    /// Whether small writes are sent at once.
    method!("get_nodelay", |vm: &mut Vm, it: Handle| options::get(vm, it, |socket| socket.tcp_nodelay())),
];
pub static METHODS: [Native; 11] = documented![
    /// `length` Up to that many bytes, waiting for some. They are empty at the end.
    method!(read),
    /// `length` That many bytes, or an error if the end comes first.
    method!(read_exact),
    /// All the bytes to the end.
    method!(read_all),
    /// All the text to the end.
    method!(read_as_string),
    /// `length?` Like `read`, but the bytes will be read again. The default length is 1.
    method!(peek),
    /// `length` The bytes that have arrived, or nil.
    method!(try_read),
    /// `data` Writes, and gives how many bytes. Only a non-blocking socket may take less than all.
    method!(write),
    /// `data` Writes all of it, waiting if need be.
    method!(write_all),
    /// `data` Writes what fits now, and gives how many bytes.
    method!(try_write),
    /// Waits until everything has been handed to the system.
    method!("flush", |vm: &mut Vm, it: Handle| send(vm, it, Vec::new())),
    /// `how?` Ends reading, writing or both: see `Shutdown`. The default is both, but writing for a TlsStream.
    method!(shutdown),
];

fn pair(vm: &mut Vm) -> Outcome<Vec<Value>> {
    vm.mind_descriptors();
    let ends: [Stream; 2] = vm.check(socket_pair(), "make a pair of sockets")?.into();
    ends.into_iter()
        .map(|end| Made::connected(UNIX_STREAM, end).answer(vm))
        .collect()
}

fn bind(vm: &mut Vm, socket: Handle, address: Address) -> Outcome {
    let (address, is_unix) = (address.text(vm), socket.value().class() == UNIX_STREAM);
    establish(vm, socket, "bind", None, async move {
        let listener = if is_unix {
            Listener::bind_unix(address.as_ref())
        } else {
            Listener::bind(address).await
        };
        listener.map(Endpoint::Listening)
    })
}

fn connect_to(vm: &mut Vm, socket: Handle, address: Address, milliseconds: Option<f64>) -> Outcome {
    let (address, is_unix) = (address.text(vm), socket.value().class() == UNIX_STREAM);
    establish(
        vm,
        socket,
        "connect",
        options::timeout(milliseconds),
        async move {
            let stream = if is_unix {
                connect_unix(address.into()).await
            } else {
                connect(address).await
            };
            stream.map(Endpoint::Connected)
        },
    )
}

fn accept(vm: &mut Vm, socket: Handle) -> Outcome {
    let (listener, class, non_blocking) = (
        vm[socket].listener(),
        socket.value().class(),
        state(vm, socket).non_blocking,
    );
    perform(vm, "accept", None, async move {
        let listener = listener?;
        let stream = if non_blocking {
            poll_once(listener.accept()).await
        } else {
            Some(listener.accept().await)
        };
        Ok(stream
            .transpose()?
            .map(|stream| Made::connected(class, stream)))
    })
}

fn read(vm: &mut Vm, socket: Handle, length: usize) -> Outcome {
    transfer(vm, socket, Operation::Read, async move |it| {
        it.stream()?.read(length).await
    })
}

fn peek(vm: &mut Vm, socket: Handle, length: Option<usize>) -> Outcome {
    transfer(vm, socket, Operation::Read, async move |it| {
        it.stream()?.peek(length.unwrap_or(1)).await
    })
}

fn try_read(vm: &mut Vm, socket: Handle, length: usize) -> Outcome {
    transfer(vm, socket, Operation::Read, async move |it| {
        poll_once(it.stream()?.read(length)).await.transpose()
    })
}

fn read_exact(vm: &mut Vm, socket: Handle, length: usize) -> Outcome {
    transfer(vm, socket, Operation::Read, async move |it| {
        let bytes = it.stream()?.read_exactly(length).await?;
        if bytes.len() == length {
            Ok(bytes)
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    })
}

/// Anyone on the way can cut a TLS connection, so only the peer's `close_notify` shows that nothing is missing.
async fn read_to_end(stream: Stream) -> io::Result<Vec<u8>> {
    let bytes = stream.read_to_end().await?;
    if stream.is_truncated() {
        let why = "the connection ended without a TLS close_notify, so data may be missing";
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, why));
    }
    Ok(bytes)
}

fn read_all(vm: &mut Vm, socket: Handle) -> Outcome {
    transfer(vm, socket, Operation::Read, async |it| {
        read_to_end(it.stream()?).await
    })
}

fn read_as_string(vm: &mut Vm, socket: Handle) -> Outcome {
    transfer(vm, socket, Operation::Read, async |it| {
        String::from_utf8(read_to_end(it.stream()?).await?).map_err(io::Error::other)
    })
}

/// Only a non-blocking socket may take less than all of it.
fn write(vm: &mut Vm, socket: Handle, data: Data) -> Outcome {
    match state(vm, socket).non_blocking {
        true => match try_write(vm, socket, data)? {
            0 if !data.bytes(vm).is_empty() => {
                vm.check(Err(io::ErrorKind::WouldBlock.into()), "write")
            }
            count => count.answer(vm),
        },
        false => write_all(vm, socket, data),
    }
}

fn write_all(vm: &mut Vm, socket: Handle, data: Data) -> Outcome {
    let bytes = data.bytes(vm).to_vec();
    send(vm, socket, bytes)
}

fn send(vm: &mut Vm, socket: Handle, bytes: Vec<u8>) -> Outcome {
    let length = bytes.len();
    transfer(vm, socket, Operation::Write, async move |it| {
        it.stream()?.write_all(bytes).await.map(|()| length)
    })
}

fn try_write(vm: &mut Vm, socket: Handle, data: Data) -> Outcome<usize> {
    let written = state(vm, socket)
        .endpoint
        .stream()
        .and_then(|stream| stream.try_write(data.bytes(vm)));
    vm.check(written, "write")
}

fn shutdown(vm: &mut Vm, socket: Handle, how: Option<usize>) -> Outcome {
    let how = match how {
        None if socket.value().class() == TLS_STREAM => Shutdown::Write,
        None | Some(0) => Shutdown::Both,
        Some(1) => Shutdown::Read,
        Some(2) => Shutdown::Write,
        Some(_) => {
            let message = "shutdown() expects Shutdown.READ, Shutdown.WRITE or Shutdown.BOTH";
            return vm.fail(VALUE_ERROR, message);
        }
    };
    transfer(vm, socket, Operation::Shutdown, async move |it| {
        it.stream()?.shutdown(how).await
    })
}
