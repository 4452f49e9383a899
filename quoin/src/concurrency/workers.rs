//! The `Worker` class: starting a worker, and the messages between it and its parent.

use std::sync::Arc;

use shared_runtime::heap::{Gc, Value};
use shared_runtime::isolate::service::Worker;
use shared_runtime::isolate::{Failure, FailureKind, Handle, Report};
use shared_runtime::link::{Destination, Link, Side};
use shared_runtime::task::{Awaited, Wait};
use shared_runtime::vm::{Flow, Native, Outcome, Vm};
use shared_runtime::{documented, object, pool};

use super::crossing::{self, Copying, Purpose};
use super::job::{self, Job, Parent, ParentEnd, Startup};
use super::launch::{BLOCK_TITLE, Launch};
use super::links::peer_error;
use super::roster::{self, Hosting};
use crate::language::DIALECT;
use crate::library::errors::fail;
use crate::library::{Arguments, blocks, id};

pub static CLASS_METHODS: &[Native] = &documented![
    /// `value` In a worker, sends a copy of the value to its parent.
    Native::new("send:", 2, send_to_parent),
    /// In a worker, the next message from its parent, or nil when there will be no more.
    Native::new("receive", 1, receive_from_parent),
    /// `block` Runs a portable block in a new worker.
    Native::new("start:", 2, start_block),
    /// Whether this code is running in a worker.
    Native::new("worker?", 1, |vm, _| Ok(job::is_worker(vm).into())),
];
pub static METHODS: &[Native] = &documented![
    /// `value` Sends a copy of the value to the worker.
    Native::new("send:", 2, send_to_worker),
    /// The worker's next message, or nil once it has ended.
    Native::new("receive", 1, receive_from_worker),
    /// Waits for the worker, and gives its result, or throws a String that says how it failed. It can be joined once.
    Native::new("join", 1, join),
    /// `name` Names the worker in listings.
    Native::new("label:", 2, label),
    /// Kills a worker that is backed by a process.
    Native::new("terminate", 1, terminate),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("startWorker:block:args:inProcess:", 4, start),
    Native::new("cancelWorker:", 1, cancel),
    Native::new("peerNameOf:", 1, peer_name),
    Native::new("eventsOf:", 1, events),
    Native::new("eventsOf:put:", 2, set_events),
    Native::new("endOf:", 1, end_of),
    Native::new("processors", 0, |_, _| Ok(Value::count(pool::cpu_count()))),
];

/// An instance of `Worker`.
pub struct Peer {
    pub worker: Worker,
    /// Set if it is a service's.
    pub hosting: Option<Hosting>,
    /// How many messages its parent has sent it and received from it.
    pub messages: usize,
    joined: bool,
    /// The Channel that `events` gives, or nil until that is asked for.
    events: Value,
}

object!(Peer: events; footprint Handle::FOOTPRINT);

impl Peer {
    pub fn alloc(vm: &mut Vm, worker: Worker, hosting: Option<Hosting>) -> Gc<Peer> {
        let peer = Peer {
            worker,
            hosting,
            messages: 0,
            joined: false,
            events: Value::NIL,
        };
        vm.alloc(id::WORKER, peer)
    }

    /// What events and listings call it.
    pub fn name(&self) -> String {
        match self.hosting {
            Some(_) => format!("svc:{}", self.worker.link.title),
            None => self.worker.link.title.to_string(),
        }
    }
}

#[inline]
pub fn peer(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Peer>> {
    args.object(vm, 0, "Worker")
}

#[inline]
fn parent(vm: &mut Vm, selector: &str) -> Outcome<Gc<ParentEnd>> {
    match *vm.state::<Parent>() {
        Parent {
            end: Some(end),
            is_service: false,
        } => Ok(end),
        Parent { end: None, .. } => Err(fail(vm, "not inside a worker")),
        Parent { .. } => {
            let advice = "a service has no messages; give it a Channel instead";
            Err(fail(vm, format!("Worker.{selector} {advice}")))
        }
    }
}

fn start_block(vm: &mut Vm, args: &[Value]) -> Outcome {
    let block = blocks::block_in(vm, args, 1)?;
    if blocks::info_of(vm, block).is_some_and(|info| !info.tree.parameters.is_empty()) {
        let message = "Worker.start: the block has parameters; pass them with Worker.start:args:";
        return Err(fail(vm, message));
    }
    let block = crossing::pack(vm, block, Purpose::Job, Destination::ThisProcess)?;
    let link = Link::new(BLOCK_TITLE.into(), Destination::ThisProcess);
    let job = Job {
        link: link.clone(),
        startup: Startup::Block(block),
        spawned: vm.place(),
    };
    let handle = Handle::spawn(&DIALECT, Box::new(job));
    Ok(roster::add_worker(vm, Worker { link, handle }).value())
}

fn start(vm: &mut Vm, args: &[Value]) -> Outcome {
    let launch = Launch::for_worker(vm, args)?;
    match launch.start() {
        Ok(worker) => Ok(roster::add_worker(vm, worker).value()),
        Err(error) => {
            let message = format!("cannot start a process: {error}");
            Err(peer_error(
                vm,
                id::BOOT_ERROR,
                &launch.title,
                "spawn",
                &message,
            ))
        }
    }
}

fn send_to_parent(vm: &mut Vm, args: &[Value]) -> Outcome {
    let parent = parent(vm, "send:")?;
    send(vm, |vm| &vm[parent].0, Side::Parent, args[1])
}

fn send_to_worker(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    send(vm, |vm| &vm[peer].worker.link, Side::Child, args[1])?;
    vm.edit(peer).messages += 1;
    Ok(Value::NIL)
}

#[inline(always)]
fn send(vm: &mut Vm, link: impl Fn(&Vm) -> &Arc<Link>, to: Side, value: Value) -> Outcome {
    let destination = link(vm).destination();
    let sent = if destination == Destination::ThisProcess
        && let Ok(sent) = vm.try_send(|vm| link(vm).lane_to(to), value, &Copying::NEARBY)
    {
        sent
    } else {
        let message = crossing::pack(vm, value, Purpose::Message, destination)?;
        link(vm).lane_to(to).try_send(message)
    };
    match sent {
        Ok(()) => Ok(Value::NIL),
        Err(_) => Err(has_exited(vm, &link(vm).clone(), to)),
    }
}

#[cold]
fn has_exited(vm: &mut Vm, link: &Link, side: Side) -> Flow {
    let message = match side {
        Side::Child => "Worker.send: the worker has exited",
        Side::Parent => "Worker.send: the parent has exited",
    };
    peer_error(vm, id::PEER_DIED_ERROR, &link.title, "exited", message)
}

fn receive_from_parent(vm: &mut Vm, _: &[Value]) -> Outcome {
    let parent = parent(vm, "receive")?;
    vm.receive(
        |vm| vm[parent].0.lane_to(Side::Child),
        Value::NIL,
        |_| Ok(Wait::default()),
        |_, value, _| Ok(value.unwrap_or_default()),
    )
}

fn receive_from_worker(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    vm.receive(
        |vm| vm[peer].worker.link.lane_to(Side::Parent),
        peer.value(),
        |_| Ok(Wait::default()),
        |vm, value, peer| {
            if let (Some(_), Some(peer)) = (value, peer.cast::<Peer>()) {
                vm.edit(peer).messages += 1;
            }
            Ok(value.unwrap_or_default())
        },
    )
}

/// Waits for the worker's end, and then calls `then` with it and its report.
#[inline]
fn after_end(
    vm: &mut Vm,
    args: &[Value],
    then: fn(&mut Vm, Gc<Peer>, Report) -> Outcome,
) -> Outcome {
    let worker = peer(vm, args)?;
    let handle = &vm[worker].worker.handle;
    if let Some(report) = handle.report() {
        handle.heed();
        return then(vm, worker, report.clone());
    }
    let handle = handle.clone();
    let ended = async move {
        let report = handle.ended().await.clone();
        handle.heed();
        report
    };
    let how = Wait {
        keep: args[0],
        on: Awaited::Isolate,
        ..Wait::default()
    };
    vm.wait(how, ended, move |vm, report, kept| {
        let worker = peer(vm, &[kept])?;
        then(vm, worker, report)
    })
}

/// A join that is cancelled does not count as the one.
fn join(vm: &mut Vm, args: &[Value]) -> Outcome {
    after_end(vm, args, |vm, peer, report| {
        if std::mem::replace(&mut vm.edit(peer).joined, true) {
            return Err(fail(vm, "Worker.join: already joined"));
        }
        match report {
            Ok(message) => vm.unpack(message),
            Err(failure) => Err(join_error(vm, peer, &failure)),
        }
    })
}

#[cold]
fn join_error(vm: &mut Vm, peer: Gc<Peer>, failure: &Failure) -> Flow {
    let title = vm[peer].worker.link.title.clone();
    if matches!(failure.kind, FailureKind::Died | FailureKind::Killed) {
        return peer_error(vm, id::PEER_DIED_ERROR, &title, "exited", &failure.text);
    }
    let raised = fail(vm, format!("worker {title}: {}", failure.text));
    vm.annotate(raised, &failure.notes)
}

/// Waits for the end. Gives whether its process died, and what went wrong if anything did.
fn end_of(vm: &mut Vm, args: &[Value]) -> Outcome {
    after_end(vm, args, |vm, _, report| {
        let ending = match report {
            Ok(_) => vec![Value::FALSE, Value::NIL],
            Err(Failure { kind, text, .. }) => {
                vec![(kind == FailureKind::Died).into(), vm.string(&text)]
            }
        };
        Ok(vm.list(ending).value())
    })
}

fn cancel(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    vm[peer].worker.handle.cancel_main_task();
    Ok(Value::NIL)
}

fn peer_name(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    let name = vm[peer].name();
    Ok(vm.string(&name))
}

fn events(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    Ok(vm[peer].events)
}

fn set_events(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    vm.edit(peer).events = args[1];
    Ok(args[1])
}

fn label(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    let label = args.text(vm, 1)?;
    vm[peer].worker.link.set_label(label);
    Ok(args[0])
}

fn terminate(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    match vm[peer].worker.handle.kill() {
        Some(Ok(())) => Ok(Value::NIL),
        Some(Err(error)) => Err(fail(vm, format!("terminate: {error}"))),
        None => Err(fail(
            vm,
            "terminate: only a process-backed worker can be killed",
        )),
    }
}
