//! UDP.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use shared_runtime::documented;
use shared_runtime::io::Datagrams;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::address::Address;
use super::options::{get, narrow, set};
use super::{Endpoint, Handle, Operation, establish, perform, state, transfer};
use crate::library::dict;
use crate::library::native::{Answer, Data, Text, method};

pub static METHODS: [Native; 20] = documented![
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
    /// `length?` Like `receive`, but the datagram will be received again. The default length is 1.
    method!(peek),
    /// `length?` Like `peek`, but gives the sender too.
    method!(peek_from),
    /// `on` Whether it may send to a broadcast address.
    method!("set_broadcast", |vm: &mut Vm, it: Handle, on: bool| set(vm, it, |it| it.set_broadcast(on))),
    /// Whether it may send to a broadcast address.
    method!("get_broadcast", |vm: &mut Vm, it: Handle| get(vm, it, |it| it.broadcast())),
    /// `on` Whether what it sends to an IPv4 group comes to this machine too.
    method!("set_multicast_loop_v4", |vm: &mut Vm, it: Handle, on: bool| {
        set(vm, it, |it| it.set_multicast_loop_v4(on))
    }),
    /// Whether what it sends to an IPv4 group comes to this machine too.
    method!("get_multicast_loop_v4", |vm: &mut Vm, it: Handle| get(vm, it, |it| it.multicast_loop_v4())),
    /// `on` Whether what it sends to an IPv6 group comes to this machine too.
    method!("set_multicast_loop_v6", |vm: &mut Vm, it: Handle, on: bool| {
        set(vm, it, |it| it.set_multicast_loop_v6(on))
    }),
    /// Whether what it sends to an IPv6 group comes to this machine too.
    method!("get_multicast_loop_v6", |vm: &mut Vm, it: Handle| get(vm, it, |it| it.multicast_loop_v6())),
    /// `hops` Sets how many hops a datagram for an IPv4 group may make.
    method!("set_multicast_ttl_v4", |vm: &mut Vm, it: Handle, hops: usize| {
        set(vm, it, |it| it.set_multicast_ttl_v4(narrow(hops)?))
    }),
    /// How many hops a datagram for an IPv4 group may make.
    method!("get_multicast_ttl_v4", |vm: &mut Vm, it: Handle| {
        get(vm, it, |it| it.multicast_ttl_v4().map(i64::from))
    }),
    /// `group, interface?` Receives what is sent to an IPv4 group.
    method!("join_multicast_v4", |vm: &mut Vm, it: Handle, group: Text, interface: Option<Text>| {
        set(vm, it, |it| it.join_multicast_v4(&ipv4(Some(group))?, &ipv4(interface)?))
    }),
    /// `group, interface?` Stops receiving what is sent to an IPv4 group.
    method!("leave_multicast_v4", |vm: &mut Vm, it: Handle, group: Text, interface: Option<Text>| {
        set(vm, it, |it| it.leave_multicast_v4(&ipv4(Some(group))?, &ipv4(interface)?))
    }),
    /// `group, interface?` Receives what is sent to an IPv6 group.
    method!("join_multicast_v6", |vm: &mut Vm, it: Handle, group: Text, interface: Option<usize>| {
        set(vm, it, |it| it.join_multicast_v6(&ipv6(group)?, narrow(interface.unwrap_or(0))?))
    }),
    /// `group, interface?` Stops receiving what is sent to an IPv6 group.
    method!("leave_multicast_v6", |vm: &mut Vm, it: Handle, group: Text, interface: Option<usize>| {
        set(vm, it, |it| it.leave_multicast_v6(&ipv6(group)?, narrow(interface.unwrap_or(0))?))
    }),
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
    transfer(vm, socket, Operation::Write, async move |it| {
        it.datagrams()?.send(&bytes, to).await
    })
}

fn receive(vm: &mut Vm, socket: Handle, length: usize) -> Outcome {
    transfer(vm, socket, Operation::Read, async move |it| {
        Ok(it.datagrams()?.receive(length).await?.0)
    })
}

fn peek(vm: &mut Vm, socket: Handle, length: Option<usize>) -> Outcome {
    transfer(vm, socket, Operation::Read, async move |it| {
        Ok(it.datagrams()?.peek(length.unwrap_or(1)).await?.0)
    })
}

fn peek_from(vm: &mut Vm, socket: Handle, length: Option<usize>) -> Outcome {
    transfer(vm, socket, Operation::Read, async move |it| {
        it.datagrams()?
            .peek(length.unwrap_or(1))
            .await
            .map(|(data, sender)| Datagram(data, sender))
    })
}

/// With no text it is 0.0.0.0, which lets the system choose.
fn ipv4(text: Option<Text>) -> io::Result<Ipv4Addr> {
    match text {
        Some(text) => text.parse().map_err(io::Error::other),
        None => Ok(Ipv4Addr::UNSPECIFIED),
    }
}

fn ipv6(text: Text) -> io::Result<Ipv6Addr> {
    text.parse().map_err(io::Error::other)
}
