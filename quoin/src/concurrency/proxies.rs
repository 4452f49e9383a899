//! Proxies: stand-ins for objects in other isolates.
//!
//! A proxy's class has the name of the object's class. Every selector that the object's own classes define is sent on
//! to the object, and so is any that the proxy does not understand. Only `==:` and `hash` never are: they go by
//! identity, so that a proxy can be compared, and be a key, even after its service has ended.

use std::sync::Arc;

use foldhash::HashMap;
use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Class, Gc, Prune, Value};
use shared_runtime::isolate::service::{Service, Unavailability};
use shared_runtime::link::{Access, Interface, Reference, Reply, Status};
use shared_runtime::vm::{Flow, Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::crossing::errors::Thrown;
use super::crossing::{self, Purpose, blocks};
use super::links::{CLASS_SIDE, LINKS, peer_error};
use crate::library::errors::{fail, raise};
use crate::library::{Arguments, classes, dispatch, id};

pub static METHODS: &[Native] = &documented![
    /// `selector arguments` Sends a selector to the hosted object, even one that the proxy itself understands.
    Native::new("serviceCall:with:", 3, service_call),
    /// `wanted` Whether the hosted object or its proxy understands a selector.
    Native::new("can?:", 2, can),
];
pub static PRIMITIVES: &[Native] = &[Native::new("callBack:self:args:", 3, call_back)];

pub struct Proxy {
    pub reference: Reference,
    /// The service that the object lives in, if that was started in this process.
    pub service: Option<Arc<Service>>,
}

object!(Proxy);

/// What a class of proxies knows. It is kept in the class's `Traits`.
pub struct ProxyClass {
    interface: Arc<Interface>,
    key: ClassKey,
    /// If the far class has methods of its own, a proxy through which to reach it. Otherwise nil.
    representative: Value,
}

object!(ProxyClass: representative);

/// An interface's fingerprint. If that has a class side, also which isolate the class is in.
type ClassKey = (u64, Option<usize>);

/// It holds ids, so a class is freed with its last proxy. An id may since have gone to another class.
#[derive(Default)]
struct ProxyClasses(HashMap<ClassKey, ClassId>);

object!(ProxyClasses);

pub fn reference_of(vm: &Vm, value: Value) -> Option<&Reference> {
    vm.get::<Proxy>(value).map(|proxy| &proxy.reference)
}

/// Lets other isolates call an object, one at a time.
pub fn lend(vm: &mut Vm, object: Value) -> Reference {
    let interface = interface_of(vm, object);
    vm.export(&LINKS, object, Access::Exclusive, interface)
}

/// It is kept in the class's `Traits`, until any class changes.
pub fn interface_of(vm: &mut Vm, object: Value) -> Arc<Interface> {
    let side = object.class();
    let class = vm.class(side);
    let edits = vm.class_edits();
    let known = classes::traits(vm, class).and_then(|traits| traits.interface.clone());
    if let Some((_, interface)) = known.filter(|&(made_at, _)| made_at == edits && !side.is_meta())
    {
        return interface;
    }
    let interface = Interface {
        name: vm[class].name.to_string(),
        selectors: selectors_below(vm, side, id::OBJECT),
        class_selectors: selectors_below(vm, side.meta(), id::OBJECT),
        ..Interface::default()
    };
    let interface = interface.seal();
    if !side.is_meta() {
        classes::note_in_traits(vm, class, |traits| {
            traits.interface = Some((edits, interface.clone()))
        });
    }
    interface
}

/// In alphabetical order, the selectors that are found before lookup reaches `limit`.
fn selectors_below(vm: &mut Vm, side: ClassId, limit: ClassId) -> Vec<String> {
    let mut selectors = Vec::new();
    for side in dispatch::lookup_order(vm, side) {
        if side.instance_side() == limit {
            break;
        }
        selectors.extend(
            dispatch::own_selectors(vm, side)
                .into_iter()
                .map(str::to_owned),
        );
    }
    selectors.sort_unstable();
    selectors.dedup();
    selectors
}

/// The value for a reference that has come in a message: the object itself, a callback or a proxy.
pub fn arrive(vm: &mut Vm, reference: &Reference) -> Outcome {
    if let Some(own) = vm.own_export(reference) {
        return Ok(own);
    }
    let service = Service::of(reference);
    let reference = match &service {
        Some(service) => service.canonical(reference.clone()),
        None => reference.clone(),
    };
    vm.note_import(reference.weight());
    let arity = reference.interface().arity;
    let proxy = Proxy { reference, service };
    match arity {
        Some(arity) => {
            let proxy = vm.alloc(id::PROXY, proxy).value();
            blocks::callback(vm, proxy, arity)
        }
        None => Ok(new_proxy(vm, proxy)),
    }
}

fn new_proxy(vm: &mut Vm, proxy: Proxy) -> Value {
    let interface = proxy.reference.interface().clone();
    let has_class_side = !interface.class_selectors.is_empty();
    let owner = has_class_side.then(|| proxy.reference.owner_address());
    let key = (interface.fingerprint, owner);
    let known = vm.state::<ProxyClasses>().0.get(&key).copied();
    if let Some(class) = known.filter(|&class| has_key(vm, class, key)) {
        return vm.alloc(class, proxy).value();
    }
    let parent = vm.class(id::PROXY);
    let class = vm.new_class(Symbol::new(&interface.name), None);
    vm.edit(class).parents.push(parent);
    let class_id = vm[class].id();
    let proxy = vm.alloc(class_id, proxy).value();
    let about = ProxyClass {
        interface,
        key,
        representative: if has_class_side { proxy } else { Value::NIL },
    };
    let about = vm.alloc(ClassId::INTERNAL, about);
    classes::note_in_traits(vm, class, |traits| traits.proxy_class = Some(about));
    remember_class(vm, key, class_id);
    proxy
}

fn remember_class(vm: &mut Vm, key: ClassKey, class: ClassId) {
    let mut known = std::mem::take(&mut vm.state::<ProxyClasses>().0);
    known.prune_if_full(|&class| proxy_class(vm, class).is_some());
    known.insert(key, class);
    vm.state::<ProxyClasses>().0 = known;
}

fn has_key(vm: &Vm, class: ClassId, key: ClassKey) -> bool {
    proxy_class(vm, class).is_some_and(|about| about.key == key)
}

/// For either side of a class.
fn proxy_class(vm: &Vm, side: ClassId) -> Option<&ProxyClass> {
    let class: Gc<Class> = vm.existing_class(side.instance_side())?;
    Some(&vm[classes::traits(vm, class)?.proxy_class?])
}

/// Whether this is a side of a class of proxies, and the far class has its own method for the selector there.
pub fn far_side_defines(vm: &Vm, side: ClassId, selector: Symbol) -> bool {
    let Some(ProxyClass { interface, .. }) = proxy_class(vm, side) else {
        return false;
    };
    let selectors = match side.is_meta() {
        true => &interface.class_selectors,
        false => &interface.selectors,
    };
    let selector = selector.name();
    !matches!(selector, "==:" | "hash")
        && selectors
            .binary_search_by(|name| name.as_str().cmp(selector))
            .is_ok()
}

/// For a send that found no method. `None` unless its receiver, which is `args[0]`, stands for something far away.
pub fn forward(vm: &mut Vm, selector: Symbol, args: &[Value]) -> Option<Outcome> {
    let (proxy, selector) = if let Some(proxy) = args[0].cast::<Proxy>() {
        (proxy, selector.to_string())
    } else if far_side_defines(vm, args[0].class(), selector) {
        let representative = proxy_class(vm, args[0].class())?.representative;
        (representative.cast()?, format!("{CLASS_SIDE}{selector}"))
    } else {
        return None;
    };
    let arguments = vm.list(args[1..].to_vec()).value();
    Some(call(vm, proxy, &selector, arguments, Purpose::Arguments))
}

fn service_call(vm: &mut Vm, args: &[Value]) -> Outcome {
    let proxy = args.object(vm, 0, "a proxy")?;
    let selector = classes::selector_in(vm, args, 1)?;
    let arguments = args.list(vm, 2)?.value();
    call(vm, proxy, selector.name(), arguments, Purpose::Arguments)
}

/// Takes the proxy for a block, the `self` that its caller chose if any, and a List of arguments.
fn call_back(vm: &mut Vm, args: &[Value]) -> Outcome {
    let proxy = args.object(vm, 0, "a proxy")?;
    let Some(receiver) = args[1].present() else {
        return call(vm, proxy, "", args[2], Purpose::Result);
    };
    let arguments = vm.list(vec![args[2], receiver]).value();
    call(vm, proxy, "value:withSelf:", arguments, Purpose::Result)
}

fn call(
    vm: &mut Vm,
    proxy: Gc<Proxy>,
    selector: &str,
    arguments: Value,
    purpose: Purpose,
) -> Outcome {
    let reference = vm[proxy].reference.clone();
    let message = crossing::pack(vm, arguments, purpose, reference.destination())?;
    let selector = Symbol::new(selector);
    let then = move |vm: &mut Vm, reply, proxy| conclude(vm, proxy, selector, reply);
    vm.call_reference(&reference, selector.name(), message, proxy.value(), then)
}

fn conclude(vm: &mut Vm, proxy: Value, selector: Symbol, reply: Reply) -> Outcome {
    let proxy: Gc<Proxy> = proxy.cast().expect("`call` kept the proxy");
    let is_block = vm[proxy].reference.interface().arity.is_some();
    Err(match reply.status {
        Status::Done => return vm.unpack(reply.value),
        Status::Failed { report } => {
            let thrown = Thrown {
                value: reply.value,
                report,
            };
            match is_block {
                true => thrown.raise(vm),
                false => thrown.raise_from_service(vm),
            }
        }
        Status::Deadlock => {
            let message = "deadlock: calls to hosted objects wait for each other in a cycle";
            raise(vm, id::ERROR, message)
        }
        Status::Withdrawn => raise(vm, id::ERROR, "the call was cancelled in the other isolate"),
        status => unanswered(vm, proxy, selector, status == Status::Unavailable),
    })
}

/// The error for a call whose isolate has ended.
#[cold]
fn unanswered(vm: &mut Vm, proxy: Gc<Proxy>, selector: Symbol, never_ran: bool) -> Flow {
    let Proxy { reference, service } = &vm[proxy];
    let is_block = reference.interface().arity.is_some();
    let Some(service) = service else {
        let peer = reference.interface().name.clone();
        let message = format!("the isolate that lent this {peer} exited before it answered");
        return peer_error(vm, id::PEER_DIED_ERROR, &peer, "exited", &message);
    };
    let call = match is_block {
        true => "a call to a service's block".to_owned(),
        false => format!("service call '{selector}'"),
    };
    let (reason, cause) = match never_ran.then(|| service.explain(reference)) {
        None => ("exited", "the service exited mid-call".to_owned()),
        Some(Unavailability::Stopped) => {
            return fail(vm, format!("{call}: the service is stopped"));
        }
        Some(Unavailability::Exited) => ("exited", "the service has exited".to_owned()),
        Some(Unavailability::Stale) => {
            let cause = "this proxy is from before the service restarted";
            ("staleIncarnation", cause.to_owned())
        }
        Some(Unavailability::GaveUp(last)) => {
            let cause = format!("the service died too often and was given up; last, {last}");
            ("gaveUp", cause)
        }
    };
    let peer = service.class_name().to_owned();
    peer_error(
        vm,
        id::PEER_DIED_ERROR,
        &peer,
        reason,
        &format!("{call}: {cause}"),
    )
}

fn can(vm: &mut Vm, args: &[Value]) -> Outcome {
    if let Some(class) = args[1].cast::<Class>() {
        return Ok(classes::matches(vm, class, args[0]).into());
    }
    let selector = classes::selector_in(vm, args, 1)?;
    Ok(dispatch::responds_to(vm, args[0].class(), selector).into())
}
