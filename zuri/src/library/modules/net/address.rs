use std::net::SocketAddr;

use shared_runtime::heap::{List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::perform;
use crate::library::SOCKET_ADDRESS;
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Text, arguments, function, method};

/// Text such as `host:port`, or a `SocketAddr`, which is a row of that text, the host and the port.
pub struct Address(Value);

arguments! {
    Address, "an address", |value| (value.as_str().is_some() || value.class() == SOCKET_ADDRESS).then_some(Address(value));
}

pub static FUNCTIONS: [Native; 1] = [function!(resolve)];
pub static PARSE: [Native; 1] = [function!(parse)];
pub static METHODS: [Native; 5] = [
    method!("to_string", |vm: &mut Vm, address: Address| address.part(vm, 0)),
    method!("ip", |vm: &mut Vm, address: Address| address.part(vm, 1)),
    method!("port", |vm: &mut Vm, address: Address| address.part(vm, 2)),
    method!("is_v4", |vm: &mut Vm, address: Address| !address.text(vm).starts_with('[')),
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
        let (whole, host) = (vm.string(&self.to_string()), vm.string(&self.ip().to_string()));
        Ok(vm.alloc(SOCKET_ADDRESS, List::from(vec![whole, host, Value::int(self.port().into())])).value())
    }
}

impl Answer for Vec<SocketAddr> {
    fn answer(self, vm: &mut Vm) -> Outcome {
        self.into_iter().map(|address| address.answer(vm)).collect::<Outcome<Vec<_>>>().answer(vm)
    }
}

fn parse(vm: &mut Vm, text: Text) -> Outcome<SocketAddr> {
    text.parse().map_err(|_| vm.raise(VALUE_ERROR, format!("'{}' is not an IP address and a port", &*text)))
}

fn resolve(vm: &mut Vm, address: Address) -> Outcome {
    let found = shared_runtime::io::resolve(address.text(vm));
    perform(vm, "resolve", None, found)
}
