//! What may pass between isolates, and how.

use std::sync::Arc;

use shared_runtime::code::Global;
use shared_runtime::heap::Value;
use shared_runtime::isolate::{Failure, FailureKind, Handle, Report, admission};
use shared_runtime::lane::{Crossing, Message, Policy, Refused, Traveller};
use shared_runtime::vm::{Adviser, Clue, Flow, Outcome, Vm};

use super::broadcast::Broadcast;
use super::channel::Channel;
use super::scope::Scope;
use super::task::Isolate;
use crate::library::error::{ISOLATE_ERROR, Raise};
use crate::library::file::File;
use crate::library::modules::http::{self, Headers};
use crate::library::modules::net::{Socket, tls};
use crate::library::modules::os;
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
            class @ (TCP_STREAM | UNIX_STREAM | UDP_SOCKET | TLS_STREAM) => vm
                .get::<Socket>(value)
                .map(|socket| socket.moving(class))
                .map(boxed),
            TLS_CONFIG => vm.get::<tls::Config>(value).cloned().map(boxed),
            HEADERS => vm.get::<Headers>(value).cloned().map(boxed),
            HTTP_PART => http::traveller(vm, value),
            RESOURCE => os::traveller(vm, value),
            FILE => vm.get::<File>(value).and_then(File::traveller),
            SCOPE => return vm.get(value).map_or(Crossing::Refuse, Scope::crossing),
            _ => return Crossing::Copy,
        };
        traveller.map_or(Crossing::Refuse, |traveller| {
            Crossing::Travel(traveller, Vec::new())
        })
    }

    fn carries(&self, global: Global) -> bool {
        module::is_entry_global(global)
    }
}

fn boxed(traveller: impl Traveller + 'static) -> Box<dyn Traveller> {
    Box::new(traveller)
}

/// A result is kept by its isolate's handle. So if it holds that handle, it must do so weakly.
struct ForResult {
    own_handle: *const Handle,
}

impl Policy for ForResult {
    #[inline]
    fn crossing(&self, vm: &Vm, value: Value) -> Crossing {
        if value.class() == ISOLATE
            && let Some(isolate) = vm.get::<Isolate>(value)
            && Arc::as_ptr(isolate.handle()) == self.own_handle
        {
            return Crossing::Travel(boxed(isolate.weak()), Vec::new());
        }
        Faithful.crossing(vm, value)
    }

    fn carries(&self, global: Global) -> bool {
        Faithful.carries(global)
    }
}

#[inline]
pub fn pack_result(vm: &mut Vm, value: Value) -> Report {
    let own_handle = admission::own_handle(vm);
    vm.pack(value, &ForResult { own_handle })
        .map_err(|Refused(part)| Failure {
            notes: vm
                .locate(part, &[("the result".to_owned(), value)], &Faithful)
                .unwrap_or_default(),
            ..Failure::new(FailureKind::Error, refusal(vm, part))
        })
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
pub fn refuse(vm: &mut Vm, whole: Value, Refused(part): Refused, adviser: Adviser) -> Flow {
    let why = refusal(vm, part);
    let raised = vm.raise(ISOLATE_ERROR, why);
    vm.advise(raised, adviser, whole, part)
}

pub fn place_in_message(vm: &mut Vm, clue: Clue) -> Option<String> {
    vm.locate(
        clue.detail,
        &[("the message".to_owned(), clue.subject)],
        &Faithful,
    )
}

/// The subject is a list of a function and its arguments.
pub fn place_in_call(vm: &mut Vm, clue: Clue) -> Option<String> {
    let name = |at| {
        if at == 0 {
            "the function".to_owned()
        } else {
            format!("(argument {at})")
        }
    };
    let roots = vm[clue.subject.as_list()?]
        .iter()
        .enumerate()
        .map(|(at, &root)| (name(at), root));
    vm.locate(clue.detail, &roots.collect::<Vec<_>>(), &Faithful)
}

#[inline]
pub fn pack(vm: &mut Vm, value: Value, adviser: Adviser) -> Outcome<Message> {
    vm.pack(value, &Faithful)
        .map_err(|refused| refuse(vm, value, refused, adviser))
}
