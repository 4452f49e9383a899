//! What may pass between isolates, and how.

use shared_runtime::code::Global;
use shared_runtime::heap::Value;
use shared_runtime::lane::{Crossing, Message, Policy, Refused, Traveller};
use shared_runtime::vm::{Flow, Outcome, Vm};

use super::broadcast::Broadcast;
use super::channel::Channel;
use super::task::Isolate;
use crate::library::error::{ISOLATE_ERROR, Raise};
use crate::library::modules::http::{Door, Headers};
use crate::library::modules::net::{Socket, tls};
use crate::library::{
    BROADCAST, CHANNEL, FILE, HEADERS, HTTP_PART, ISOLATE, RESOURCE, SCOPE, TCP_STREAM, TLS_CONFIG,
    TLS_STREAM, UDP_SOCKET, UNIX_STREAM, module, show,
};

pub struct Faithful;

impl Policy for Faithful {
    #[inline]
    fn crossing(&self, vm: &Vm, value: Value) -> Crossing {
        let traveller = match value.class() {
            CHANNEL => vm.get::<Channel>(value).cloned().map(boxed),
            BROADCAST => vm.get::<Broadcast>(value).cloned().map(boxed),
            ISOLATE => vm.get::<Isolate>(value).map(Isolate::shared).map(boxed),
            class @ (TCP_STREAM | UNIX_STREAM | UDP_SOCKET | TLS_STREAM) => {
                vm.get::<Socket>(value).map(|socket| socket.moving(class)).map(boxed)
            }
            TLS_CONFIG => vm.get::<tls::Config>(value).cloned().map(boxed),
            HEADERS => vm.get::<Headers>(value).cloned().map(boxed),
            HTTP_PART => vm.get::<Door>(value).cloned().map(boxed),
            FILE | RESOURCE | SCOPE => None,
            _ => return Crossing::Copy,
        };
        traveller.map_or(Crossing::Refuse, |traveller| Crossing::Travel(traveller, Vec::new()))
    }

    fn carries(&self, global: Global) -> bool {
        module::is_entry_global(global)
    }
}

fn boxed(traveller: impl Traveller + 'static) -> Box<dyn Traveller> {
    Box::new(traveller)
}

/// An error is the message of the `IsolateError` to raise.
#[inline]
pub fn try_pack(vm: &mut Vm, value: Value) -> Result<Message, String> {
    vm.pack(value, &Faithful).map_err(|Refused(part)| refusal(vm, part))
}

#[cold]
fn refusal(vm: &mut Vm, part: Value) -> String {
    format!(
        "cannot send a {} across isolates; only nil, bool, number, string, bytes, bigint, range, list, dict, \
         instance, class, bound method, function, module, and native-pointer values can cross",
        show::type_name(vm, part)
    )
}

#[cold]
pub fn refuse(vm: &mut Vm, Refused(part): Refused) -> Flow {
    let why = refusal(vm, part);
    vm.raise(ISOLATE_ERROR, why)
}

#[inline]
pub fn pack(vm: &mut Vm, value: Value) -> Outcome<Message> {
    vm.pack(value, &Faithful).map_err(|refused| refuse(vm, refused))
}
