//! Serves the calls that reach an isolate's mailbox, each in a task of its own.
//!
//! The bookkeeping before and after a call is all in Rust, and runs between tasks. So however a call's task ends, its
//! caller gets one reply and its object is released.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use foldhash::HashMap;

use super::claims::{Claim, Claims};
use super::exchange::Request;
use super::host::Host;
use super::mailbox::{Event, LocalTarget, Mailbox};
use super::reference::CallId;
use super::{Access, Call, Chain, Destination, Interface, LinkPolicy, Responder, Status};
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::lane::Message;
use crate::object;
use crate::task::{Pending, Task, Wait};
use crate::vm::{Native, Outcome, Vm};

#[derive(Default)]
pub(super) struct Server {
    pub claims: Claims<(Arc<LocalTarget>, Call)>,
    running: HashMap<CallId, Running>,
    /// Calls that this isolate made and gave up, and that may still be running elsewhere.
    abandoned: HashMap<CallId, Request>,
    /// Whether a stop cancels the running calls to functions, instead of waiting for them.
    stop_cancels: bool,
    is_stopping: bool,
}

object!(Server: running);

struct Running {
    task: Gc<Task>,
    context: Gc<CallContext>,
    caller: Destination,
    responder: Responder,
    /// Keeps the export alive.
    target: Arc<LocalTarget>,
}

object!(Running: task, context);

/// The `context` of a task that serves a call. A front end copies it to the tasks that such a task waits for, so that
/// the calls that they make are known to be nested in this one.
struct CallContext {
    chain: Chain,
    target: Value,
    /// The selector and the arguments, until the task starts.
    message: Option<(Box<str>, Message)>,
}

object!(CallContext: target);

impl Server {
    pub fn set_lanes(&mut self, lanes: Option<usize>) {
        self.claims.set_lanes(lanes.unwrap_or(usize::MAX));
        self.stop_cancels = lanes.is_none();
    }

    fn is_within_abandoned(&self, chain: &Chain) -> bool {
        !self.abandoned.is_empty()
            && chain
                .ancestors
                .iter()
                .any(|ancestor| self.abandoned.contains_key(ancestor))
    }

    fn is_within_running(&self, chain: &Chain) -> bool {
        chain
            .ancestors
            .iter()
            .any(|ancestor| self.running.contains_key(ancestor))
    }
}

/// The chain for a call that the running task makes.
pub(super) fn chain_for_new_call(vm: &mut Vm) -> Chain {
    let task = vm.current_task();
    match vm.get::<CallContext>(vm[task].context) {
        Some(context) => context.chain.nested(),
        None => Chain::new(),
    }
}

pub(super) fn spawn_listener(vm: &mut Vm, policy: &dyn LinkPolicy) {
    static LISTEN: Native = Native::new("listen", 0, |vm, _| {
        let listener = Listener {
            mailbox: vm.state::<Host>().mailbox().clone(),
            ticket: None,
            events: Vec::new(),
        };
        vm.wait_for(Wait::default(), Box::pin(listener))
    });
    let listener = vm.new_task(policy.helper_class(), LISTEN.value(), &[]);
    vm.spawn(listener);
}

/// A wait that never ends. Each time that it is polled, it acts on what is in the mailbox.
struct Listener {
    mailbox: Arc<Mailbox>,
    ticket: Option<u64>,
    /// Empty between polls, and kept for its capacity.
    events: Vec<Event>,
}

impl Pending for Listener {
    fn poll(self: Pin<&mut Self>, vm: &mut Vm, context: &mut Context, _: Value) -> Poll<Outcome> {
        let Listener {
            mailbox,
            ticket,
            events,
        } = self.get_mut();
        mailbox.take(events, ticket, context.waker());
        for event in events.drain(..) {
            match event {
                Event::Call(target, call) => accept(vm, target, call),
                Event::Released(id) => vm.state::<Host>().exports.remove(id),
                Event::Withdrawn(id) => cancel(vm, id),
                Event::Abandoned(id, request) => abandon(vm, id, request),
                Event::Stop => stop(vm),
            }
        }
        Poll::Pending
    }
}

fn server(vm: &mut Vm) -> &mut Server {
    &mut vm.state::<Host>().server
}

fn policy(vm: &mut Vm) -> &'static dyn LinkPolicy {
    let policy = vm.state::<Host>().policy;
    policy.expect("only an isolate with a listener serves calls")
}

/// The value that a call is for. The call holds its target, so the export is still in the table.
fn resolve(vm: &mut Vm, target: &LocalTarget) -> (Value, Access) {
    let host = vm.state::<Host>();
    match host.exports.get(target.id) {
        Some(export) => (export.value, export.access),
        None => (host.entry, Access::Concurrent),
    }
}

fn accept(vm: &mut Vm, target: Arc<LocalTarget>, call: Call) {
    let (_, access) = resolve(vm, &target);
    let is_exiting = vm.is_exiting();
    let server = server(vm);
    if (server.is_stopping || is_exiting) && !server.is_within_running(&call.chain) {
        call.responder.send(Status::Unavailable);
    } else if access == Access::Exclusive {
        match server
            .claims
            .claim(target.id, call.chain.clone(), (target, call))
        {
            Claim::Granted(granted) => start_granted(vm, vec![granted]),
            Claim::Queued => {}
            Claim::Deadlock((_, call)) => _ = call.responder.send(Status::Deadlock),
        }
    } else if server.is_within_abandoned(&call.chain) {
        call.responder.send(Status::Withdrawn);
    } else {
        let mailbox = target.mailbox.clone();
        let id = call.chain.id;
        call.responder
            .on_withdraw(move || mailbox.post(Event::Withdrawn(id)));
        start(vm, target, call);
    }
}

/// Starts calls that hold their objects. One whose caller has given up while it waited is never run.
fn start_granted(vm: &mut Vm, mut granted: Vec<(Arc<LocalTarget>, Call)>) {
    while !granted.is_empty() {
        for (target, call) in std::mem::take(&mut granted) {
            if call.responder.is_withdrawn() {
                granted.extend(server(vm).claims.release(call.chain.id));
                call.responder.send(Status::Withdrawn);
            } else {
                start(vm, target, call);
            }
        }
    }
}

fn start(vm: &mut Vm, target: Arc<LocalTarget>, call: Call) {
    static PERFORM: Native = Native::new("call", 1, perform);

    let id = call.chain.id;
    let context = CallContext {
        chain: call.chain,
        target: resolve(vm, &target).0,
        message: Some((call.selector, call.arguments)),
    };
    let context = vm.alloc(ClassId::INTERNAL, context);
    // The entry's calls are the library's own business, and stay out of listings.
    let class = match target.id {
        LocalTarget::ENTRY => policy(vm).helper_class(),
        _ => ClassId::INTERNAL,
    };
    let task = vm.new_task(class, PERFORM.value(), &[context.value()]);
    vm.edit(task).context = context.value();
    let running = Running {
        task,
        context,
        caller: call.caller,
        responder: call.responder,
        target,
    };
    server(vm).running.insert(id, running);
    vm.spawn_watched(task, finish);
}

fn perform(vm: &mut Vm, args: &[Value]) -> Outcome {
    let context: Gc<CallContext> = args[0].cast().expect("`start` passes the context");
    let message = vm.edit(context).message.take();
    let (selector, arguments) = message.expect("a call starts once");
    let arguments = vm.unpack(arguments)?;
    let target = vm[context].target;
    policy(vm).perform(vm, target, &selector, arguments)
}

/// Replies to the call whose task has ended, and starts those that were waiting for it.
fn finish(vm: &mut Vm, task: Gc<Task>) {
    // The caller is told when the isolate has ended, so that it cannot act on the news too early.
    if vm.is_exiting() && vm[task].ending().is_some_and(|ending| ending.is_err()) {
        return;
    }
    let context = vm.get::<CallContext>(vm[task].context);
    let id = context.expect("`start` set the context").chain.id;
    let ending = vm[task].ending().expect("a watcher is told of an end");
    let Some(running) = server(vm).running.remove(&id) else {
        return;
    };
    let mut reply = policy(vm).reply(vm, ending, running.caller);
    if reply.status == Status::Withdrawn && server(vm).is_stopping {
        reply.status = Status::Lost;
    }
    running.responder.send(reply);
    let granted = server(vm).claims.release(id);
    start_granted(vm, granted);
    finish_if_stopped(vm);
}

fn cancel(vm: &mut Vm, id: CallId) {
    if let Some(task) = server(vm).running.get(&id).map(|running| running.task) {
        vm.cancel(task);
    }
}

/// Cancels the running calls to concurrent exports for which `is_unwanted` holds, oldest first.
fn cancel_concurrent(vm: &mut Vm, is_unwanted: impl Fn(&Chain, &Interface) -> bool) {
    let server = server(vm);
    let mut calls: Vec<_> = server
        .running
        .iter()
        .filter(|&(&id, _)| !server.claims.is_holder(id))
        .map(|(&id, running)| (id, running.context, running.target.interface.clone()))
        .collect();
    calls.retain(|(_, context, interface)| is_unwanted(&vm[*context].chain, interface));
    calls.sort_unstable_by_key(|&(id, ..)| id);
    for (id, ..) in calls {
        cancel(vm, id);
    }
}

/// A task here has given up a call. What that call asks of this isolate, now or later, is cancelled too.
fn abandon(vm: &mut Vm, id: CallId, request: Request) {
    let abandoned = &mut server(vm).abandoned;
    if abandoned.len() == abandoned.capacity() {
        abandoned.retain(|_, request| !request.is_answered());
        abandoned.reserve(abandoned.len());
    }
    abandoned.insert(id, request);
    cancel_concurrent(vm, |chain, _| chain.is_within(id));
}

fn stop(vm: &mut Vm) {
    server(vm).is_stopping = true;
    if server(vm).stop_cancels {
        cancel_concurrent(vm, |_, interface| interface.arity.is_some());
    }
    finish_if_stopped(vm);
}

fn finish_if_stopped(vm: &mut Vm) {
    let host = vm.state::<Host>();
    // A call waits only behind one that is running, so none is waiting either.
    if host.server.is_stopping && host.server.running.is_empty() {
        host.mailbox().finished.set(());
    }
}
