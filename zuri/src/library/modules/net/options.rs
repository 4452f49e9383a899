//! The settings that every class of socket has.

use std::io;
use std::time::Duration;

use shared_runtime::documented;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::{Handle, limit, state};
use crate::library::UNIX_STREAM;
use crate::library::error::Raise;
use crate::library::native::method;

pub static METHODS: [Native; 8] = documented![
    /// `hops` Sets how many hops its packets may make.
    method!("set_ttl", |vm: &mut Vm, it: Handle, hops: usize| {
        set(vm, it, |socket| socket.set_ttl_v4(narrow(hops)?))
    }),
    /// How many hops its packets may make.
    method!("get_ttl", |vm: &mut Vm, it: Handle| get(vm, it, |socket| socket.ttl_v4().map(i64::from))),
    /// Takes the error that the system holds for it, and gives its text or nil.
    method!("get_error", |vm: &mut Vm, it: Handle| {
        get(vm, it, |socket| Ok(socket.take_error()?.map(|error| error.to_string())))
    }),
    /// `on` Whether calls give up at once, instead of waiting.
    method!("set_non_blocking", |vm: &mut Vm, it: Handle, on: bool| vm[it].0.lock().non_blocking = on),
    /// `ms?` Limits each read, in milliseconds. Nil, zero or less is no limit.
    method!("set_read_timeout", |vm: &mut Vm, it: Handle, ms: Option<f64>| {
        vm[it].0.lock().read_timeout = timeout(ms)
    }),
    /// `ms?` Limits each write, in milliseconds. Nil, zero or less is no limit.
    method!("set_write_timeout", |vm: &mut Vm, it: Handle, ms: Option<f64>| {
        vm[it].0.lock().write_timeout = timeout(ms)
    }),
    /// The limit on a read, in milliseconds. With none it is -1, or 0 for a UnixStream.
    method!("get_read_timeout", |vm: &mut Vm, it: Handle| milliseconds(it, state(vm, it).read_timeout)),
    /// The limit on a write, in milliseconds. With none it is -1, or 0 for a UnixStream.
    method!("get_write_timeout", |vm: &mut Vm, it: Handle| milliseconds(it, state(vm, it).write_timeout)),
];

/// Reads one of the system's options.
pub fn get<T>(
    vm: &mut Vm,
    socket: Handle,
    option: impl FnOnce(&socket2::Socket) -> io::Result<T>,
) -> Outcome<T> {
    let value = state(vm, socket).endpoint.with_socket(option);
    vm.check(value, "read the socket's option")
}

/// Changes one of the system's options.
pub fn set(
    vm: &mut Vm,
    socket: Handle,
    option: impl FnOnce(&socket2::Socket) -> io::Result<()>,
) -> Outcome<()> {
    let done = state(vm, socket).endpoint.with_socket(option);
    vm.check(done, "set the socket's option")
}

/// A number as the system takes it.
pub fn narrow(number: usize) -> io::Result<u32> {
    number.try_into().map_err(io::Error::other)
}

/// The cast makes a negative number zero, which is no limit.
pub fn timeout(milliseconds: Option<f64>) -> Option<Duration> {
    limit(milliseconds.map(|ms| ms.ceil() as usize))
}

fn milliseconds(socket: Handle, timeout: Option<Duration>) -> i64 {
    match timeout {
        Some(timeout) => timeout.as_millis() as i64,
        None if socket.value().class() == UNIX_STREAM => 0,
        None => -1,
    }
}
