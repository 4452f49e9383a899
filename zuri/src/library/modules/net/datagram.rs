//! UDP.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use shared_runtime::documented;
use shared_runtime::io::Datagrams;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::address::Address;
use super::{Direction, Endpoint, Handle, establish, perform, state, transfer};
use crate::library::dict;
use crate::library::error::Raise;
use crate::library::native::{Answer, Data, Text, method};

pub static METHODS: [Native; 11] = documented![
    /// `address` Takes an address to receive at.
    method!(bind),
    /// `address` Sets where `send` goes, and receives only from there.
    method!(connect),
    /// `data` Sends one datagram to the connected address.
    method!("send", |vm: &mut Vm, it: Handle, data: Data| send(vm, it, data, None)),
    /// `data, to` Sends one datagram to an address.
    method!("send_to", |vm: &mut Vm, it: Handle, data: Data, to: Address| send(vm, it, data, Some(to))),
    /// `length` Waits for a datagram, and gives up to that many of its bytes.
    method!(receive),
    /// `length` The same as `receive`.
    method!("receive_from", receive),
    /// `length` Like `receive`, but the datagram will be received again.
    method!(peek),
    /// `length` Like `peek`, but gives the sender too.
    method!(peek_from),
    /// `on` Whether it may send to a broadcast address.
    method!("set_broadcast", |vm: &mut Vm, it: Handle, on: bool| set(vm, it, |it| it.set_broadcast(on))),
    /// `group, interface?` Receives what is sent to an IPv4 group.
    method!(join_multicast_v4),
    /// `group, interface?` Receives what is sent to an IPv6 group.
    method!(join_multicast_v6),
];

struct Datagram(Vec<u8>, SocketAddr);

impl Answer for Datagram {
    fn answer(self, vm: &mut Vm) -> Outcome {
        let fields = [
            ("data", self.0.answer(vm)?),
            ("address", self.1.answer(vm)?),
        ];
        dict::record(vm, fields).answer(vm)
    }
}

fn bind(vm: &mut Vm, socket: Handle, address: Address) -> Outcome {
    let bound = Datagrams::bind(address.text(vm));
    establish(vm, socket, "bind", None, async {
        bound.await.map(Endpoint::Datagrams)
    })
}

fn connect(vm: &mut Vm, socket: Handle, address: Address) -> Outcome {
    let (socket, address) = (state(vm, socket).endpoint.datagrams(), address.text(vm));
    perform(vm, "connect", None, async {
        socket?.connect(address).await
    })
}

fn send(vm: &mut Vm, socket: Handle, data: Data, to: Option<Address>) -> Outcome {
    let (bytes, to) = (data.bytes(vm).to_vec(), to.map(|to| to.text(vm)));
    transfer(vm, socket, Direction::Write, async move |it| {
        it.datagrams()?.send(&bytes, to).await
    })
}

fn receive(vm: &mut Vm, socket: Handle, length: usize) -> Outcome {
    transfer(vm, socket, Direction::Read, async move |it| {
        Ok(it.datagrams()?.receive(length).await?.0)
    })
}

fn peek(vm: &mut Vm, socket: Handle, length: usize) -> Outcome {
    transfer(vm, socket, Direction::Read, async move |it| {
        Ok(it.datagrams()?.peek(length).await?.0)
    })
}

fn peek_from(vm: &mut Vm, socket: Handle, length: usize) -> Outcome {
    transfer(vm, socket, Direction::Read, async move |it| {
        it.datagrams()?
            .peek(length)
            .await
            .map(|(data, sender)| Datagram(data, sender))
    })
}

fn set(
    vm: &mut Vm,
    socket: Handle,
    option: impl FnOnce(&UdpSocket) -> io::Result<()>,
) -> Outcome<()> {
    let set = state(vm, socket)
        .endpoint
        .datagrams()
        .and_then(|socket| socket.with_socket(option));
    vm.check(set, "set the socket's option")
}

fn join_multicast_v4(
    vm: &mut Vm,
    socket: Handle,
    group: Text,
    interface: Option<Text>,
) -> Outcome<()> {
    let parse = |text: Text| text.parse::<Ipv4Addr>().map_err(io::Error::other);
    set(vm, socket, |it| {
        it.join_multicast_v4(
            &parse(group)?,
            &interface.map_or(Ok(Ipv4Addr::UNSPECIFIED), parse)?,
        )
    })
}

fn join_multicast_v6(
    vm: &mut Vm,
    socket: Handle,
    group: Text,
    interface: Option<usize>,
) -> Outcome<()> {
    set(vm, socket, |it| {
        let group = group.parse::<Ipv6Addr>().map_err(io::Error::other)?;
        it.join_multicast_v6(
            &group,
            interface
                .unwrap_or(0)
                .try_into()
                .map_err(io::Error::other)?,
        )
    })
}
