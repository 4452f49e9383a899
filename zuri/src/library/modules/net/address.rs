use std::net::{IpAddr, SocketAddr};

use shared_runtime::documented;
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::{PACKAGE, perform};
use crate::library::SOCKET_ADDRESS;
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Text, arguments, each_of, function, method};
use crate::library::package::call_member;

/// Text such as `host:port`, or a `SocketAddr`, which is a row of that text, the host and the port.
pub struct Address(Value);

arguments! {
    Address, "an address", |value| (value.as_str().is_some() || value.class() == SOCKET_ADDRESS).then_some(Address(value));
}

pub static FUNCTIONS: [Native; 3] = documented![
    /// `address` A list of the SocketAddrs for 'host:port'.
    function!(resolve),
    function!("_parse_ip", parse_ip),
    function!("_spell_ip", spell_ip),
];
pub static CLASS_METHODS: [Native; 4] = documented![
    /// `text` From text such as '127.0.0.1:80'.
    function!(parse),
    /// `inner` From a SocketAddrV4 or a SocketAddrV6.
    function!("<make>", |vm: &mut Vm, inner: Value| call_member(vm, &PACKAGE, "_wrap", &[inner])),
    /// `ip, port` From an Ipv4 and a port.
    function!("v4", |vm: &mut Vm, ip: Value, port: Value| call_member(vm, &PACKAGE, "_v4", &[ip, port])),
    /// `ip, port, scope?` From an Ipv6 and a port.
    function!("v6", |vm: &mut Vm, ip: Value, port: Value, scope: Option<Value>| {
        call_member(vm, &PACKAGE, "_v6", &[ip, port, scope.unwrap_or_default()])
    }),
];
pub static METHODS: [Native; 8] = documented![
    /// Text such as '127.0.0.1:80'.
    method!("to_string", |vm: &mut Vm, address: Address| address.part(vm, 0)),
    /// Its Ip.
    method!("ip", |vm: &mut Vm, it: Address| call_member(vm, &PACKAGE, "_parse_either", &[it.part(vm, 1)])),
    /// It, as a SocketAddrV4, or nil.
    method!("as_v4", |vm: &mut Vm, address: Address| call_member(vm, &PACKAGE, "_as_v4", &[address.0])),
    /// It, as a SocketAddrV6, or nil.
    method!("as_v6", |vm: &mut Vm, address: Address| call_member(vm, &PACKAGE, "_as_v6", &[address.0])),
    /// `other` Whether the other is the same address.
    method!("equals", |vm: &mut Vm, address: Address, other: Value| {
        other.class() == SOCKET_ADDRESS && address.text(vm) == Address(other).text(vm)
    }),
    /// Its port.
    method!("port", |vm: &mut Vm, address: Address| address.part(vm, 2)),
    /// Whether it is IPv4.
    method!("is_v4", |vm: &mut Vm, address: Address| !address.text(vm).starts_with('[')),
    /// Whether it is IPv6.
    method!("is_v6", |vm: &mut Vm, address: Address| address.text(vm).starts_with('[')),
];

impl Address {
    fn part(&self, vm: &Vm, index: usize) -> Value {
        vm.get::<List>(self.0).map_or(self.0, |parts| parts[index])
    }

    pub fn text(&self, vm: &Vm) -> String {
        self.part(vm, 0).as_str().unwrap_or_default().to_owned()
    }
}

impl Answer for SocketAddr {
    fn answer(self, vm: &mut Vm) -> Outcome {
        let (whole, host) = (
            vm.string(&self.to_string()),
            vm.string(&self.ip().to_string()),
        );
        Ok(vm
            .alloc(
                SOCKET_ADDRESS,
                List::from(vec![whole, host, Value::int(self.port().into())]),
            )
            .value())
    }
}

impl Answer for Vec<SocketAddr> {
    fn answer(self, vm: &mut Vm) -> Outcome {
        self.into_iter()
            .map(|address| address.answer(vm))
            .collect::<Outcome<Vec<_>>>()
            .answer(vm)
    }
}

fn parse(vm: &mut Vm, text: Text) -> Outcome<SocketAddr> {
    text.parse().map_err(|_| {
        vm.raise(
            VALUE_ERROR,
            format!("'{}' is not an IP address and a port", &*text),
        )
    })
}

fn resolve(vm: &mut Vm, address: Address) -> Outcome {
    let found = shared_runtime::io::resolve(address.text(vm));
    perform(vm, "resolve", None, found)
}

/// Four octets or eight segments. There are none if the text is not an address.
fn parse_ip(_: &mut Vm, text: Text) -> Vec<Value> {
    match text.parse() {
        Ok(IpAddr::V4(address)) => address
            .octets()
            .map(|octet| Value::int(octet.into()))
            .into(),
        Ok(IpAddr::V6(address)) => address
            .segments()
            .map(|segment| Value::int(segment.into()))
            .into(),
        Err(_) => Vec::new(),
    }
}

fn spell_ip(vm: &mut Vm, parts: Gc<List>) -> Outcome<String> {
    let parts: Vec<usize> = each_of(vm, "to_string", parts)?;
    Ok(match <[usize; 8]>::try_from(parts) {
        Ok(segments) => IpAddr::from(segments.map(|segment| segment as u16)).to_string(),
        Err(octets) => octets
            .iter()
            .map(usize::to_string)
            .collect::<Vec<_>>()
            .join("."),
    })
}
