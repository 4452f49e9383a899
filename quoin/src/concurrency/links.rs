//! How Quoin serves the calls that reach an isolate, and reads the replies to its own.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{List, Value};
use shared_runtime::lane::Traveller;
use shared_runtime::link::{Destination, LinkPolicy, Portable, Reply, Status};
use shared_runtime::symbol;
use shared_runtime::task::Ending;
use shared_runtime::vm::{Cause, Flow, Outcome, Vm};

use super::crossing::errors::Thrown;
use super::crossing::{self, Purpose, Transfer};
use crate::library::errors::{raise_with, record};
use crate::library::{classes, id};

/// In front of a selector, this sends it to the target's class. No selector of a program's has a space in it.
pub const CLASS_SIDE: &str = "class ";

pub static LINKS: Links = Links;

pub struct Links;

impl LinkPolicy for Links {
    fn perform(&self, vm: &mut Vm, target: Value, selector: &str, arguments: Value) -> Outcome {
        let (receiver, selector) = match selector.strip_prefix(CLASS_SIDE) {
            Some(selector) => (classes::class_of(vm, target).value(), selector),
            // A worker's entry is nil, so that it need not make the `VM` class unless it is asked something.
            None if target.is_nil() => (vm.class(id::VM).value(), selector),
            None => (target, selector),
        };
        if selector.is_empty() {
            return vm.tail_send(symbol!("valueWithArgs:"), &[receiver, arguments]);
        }
        let mut all = vec![receiver];
        all.extend(
            vm.get::<List>(arguments)
                .into_iter()
                .flat_map(|list| list.iter()),
        );
        vm.tail_send(Symbol::new(selector), &all)
    }

    fn reply(&self, vm: &mut Vm, ending: Ending, caller: Destination) -> Reply {
        let result = match ending.map_err(|record| (record, vm[record].cause)) {
            // If no task here waits for it, `^^` ends only the block that was called, as in any other task.
            Ok(value) | Err((_, Cause::Jump { value, .. })) => value,
            Err((record, Cause::Error(error))) => {
                return failed(Thrown::new(vm, error, Some(record), caller));
            }
            Err(_) => return Status::Withdrawn.into(),
        };
        match crossing::try_pack(vm, result, Purpose::Result, caller) {
            Ok(message) => Reply::done(message),
            Err(refusal) => {
                let message = refusal.message(vm);
                let fields = [(symbol!("message"), vm.string(&message))];
                let error = record(vm, id::VALUE_ERROR, &fields);
                failed(Thrown::new(vm, error, None, caller))
            }
        }
    }

    fn encode(&self, traveller: &dyn Traveller) -> Option<Portable> {
        Transfer::encode(traveller)
    }

    fn decode(&self, portable: Portable) -> Option<Box<dyn Traveller>> {
        Some(Box::new(Transfer::decode(portable)?))
    }
}

fn failed(Thrown { value, report }: Thrown) -> Reply {
    Reply {
        status: Status::Failed { report },
        value,
    }
}

/// Raises a `PeerDiedError` or a `BootError`.
#[cold]
pub fn peer_error(vm: &mut Vm, class: ClassId, peer: &str, reason: &str, message: &str) -> Flow {
    let fields = [
        (symbol!("reason"), Value::symbol(Symbol::new(reason))),
        (symbol!("peer"), vm.string(peer)),
    ];
    raise_with(vm, class, message, &fields)
}
