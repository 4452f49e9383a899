//! Serves the calls that reach an isolate's mailbox, each in a task of its own.
//!
//! The bookkeeping before and after a call is all in Rust, and runs between tasks. So however a call's task ends, its
//! caller gets one reply and its object is released.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use foldhash::HashMap;

use super::claims::{Acquisition, Claims};
use super::escape;
use super::exchange::Request;
use super::host::Host;
use super::mailbox::{Event, LocalTarget, Mailbox};
use super::reference::CallId;
use super::{Access, Call, Chain, Destination, HostingRules, LinkPolicy, Responder, Status};
use crate::code::ClassId;
use crate::heap::{Gc, Prune, Value};
use crate::lane::Message;
use crate::object;
use crate::task::{Pending, Task, Wait};
use crate::vm::{Native, Outcome, Vm};

#[derive(Default)]
pub(super) struct Server {
    pub claims: Claims<(Arc<LocalTarget>, Call)>,
    running: HashMap<CallId, Running>,
    /// The running calls that are nested in others, by the outermost of those.
    nested: HashMap<CallId, BTreeSet<CallId>>,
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
    pub fn set_rules(&mut self, rules: HostingRules) {
        self.claims.set_slots(rules.slots.unwrap_or(usize::MAX));
        self.stop_cancels = rules.stop_cancels_functions;
    }

    fn remove_running(&mut self, id: CallId, outermost: Option<CallId>) -> Option<Running> {
        if let Some(outermost) = outermost
            && let Some(calls) = self.nested.get_mut(&outermost)
        {
            calls.remove(&id);
            if calls.is_empty() {
                self.nested.remove(&outermost);
            }
        }
        self.running.remove(&id)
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

/// That of the call which the running task is serving, if it is.
pub(super) fn current_chain(vm: &mut Vm) -> Option<&Chain> {
    let task = vm.current_task();
    let context = vm.get::<CallContext>(vm[task].context)?;
    Some(&context.chain)
}

fn helper_class(vm: &Vm) -> ClassId {
    vm.language()
        .vocabulary()
        .helper
        .unwrap_or(ClassId::INTERNAL)
}

pub(super) fn spawn_listener(vm: &mut Vm) {
    static LISTEN: Native = Native::new("listen", 0, |vm, _| {
        let listener = Listener {
            mailbox: vm.state::<Host>().mailbox().clone(),
            ticket: None,
            events: Vec::new(),
        };
        vm.wait_for(Wait::default(), Box::pin(listener))
    });
    let listener = vm.new_task(helper_class(vm), LISTEN.value(), &[]);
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
        mailbox.events.take(events, ticket, context.waker());
        for event in events.drain(..) {
            match event {
                Event::Call(target, call) => accept(vm, target, call),
                Event::Released(id) => vm.state::<Host>().exports.remove(id),
                Event::Withdrawn(id) => cancel(vm, id),
                Event::Abandoned(chain, request) => abandon(vm, &chain, request),
                // Waking the isolate is enough, as it looks at its hosting whenever it goes idle.
                Event::ChannelsReleased => {}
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
    // The cleanups of an exit may still make calls, and be called back.
    let is_too_late = vm.is_exiting() && call.chain.ancestors.is_empty();
    let server = server(vm);
    if is_too_late || server.is_stopping && !server.is_within_running(&call.chain) {
        call.responder.send(Status::Unavailable);
    } else if access == Access::Exclusive {
        match server
            .claims
            .claim(target.id, call.chain.clone(), (target, call))
        {
            Acquisition::Granted(granted) => start_granted(vm, vec![granted]),
            Acquisition::Queued => {}
            Acquisition::Deadlock((_, call)) => _ = call.responder.send(Status::Deadlock),
        }
    } else if call.responder.is_withdrawn() || server.is_within_abandoned(&call.chain) {
        call.responder.send(Status::Withdrawn);
    } else {
        let mailbox = target.mailbox.clone();
        let id = call.chain.id;
        call.responder
            .on_withdraw(move || mailbox.events.post(Event::Withdrawn(id)));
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
    if let Some(&outermost) = call.chain.ancestors.first() {
        server(vm).nested.entry(outermost).or_default().insert(id);
    }
    let context = CallContext {
        chain: call.chain,
        target: resolve(vm, &target).0,
        message: Some((call.selector, call.arguments)),
    };
    let context = vm.alloc(ClassId::INTERNAL, context);
    // The entry's calls are the library's own business, and stay out of listings.
    let class = match target.id {
        LocalTarget::ENTRY => helper_class(vm),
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
    let context = vm.get::<CallContext>(vm[task].context);
    let chain = &context.expect("`start` set the context").chain;
    let (id, outermost) = (chain.id, chain.ancestors.first().copied());
    let ending = vm[task].ending().expect("a watcher is told of an end");
    // A caller from outside hears of an exit when the isolate has ended, so that it cannot act on the news too early.
    let was_cut_short = ending.is_err_and(|record| vm[record].error().is_none());
    if was_cut_short && outermost.is_none() && vm.is_exiting() {
        return;
    }
    let Some(running) = server(vm).remove_running(id, outermost) else {
        return;
    };
    let has_escaped = ending.is_err_and(|record| {
        let chain = vm[running.context].chain.clone();
        escape::pass_on(vm, &chain, record)
    });
    let mut reply = match has_escaped {
        true => Status::Withdrawn.into(),
        false => policy(vm).reply(vm, ending, running.caller),
    };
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

/// A task here has given up a call. What that call asks of this isolate's concurrent exports, now or later, is
/// cancelled too.
fn abandon(vm: &mut Vm, chain: &Chain, request: Request) {
    vm.state::<Host>().callers.remove(chain.id);
    let abandoned = &mut server(vm).abandoned;
    abandoned.prune_if_full(|request| !request.is_answered());
    abandoned.insert(chain.id, request);
    let outermost = chain.ancestors.first().unwrap_or(&chain.id);
    let related = server(vm).nested.get(outermost).cloned();
    for id in related.unwrap_or_default() {
        let context = server(vm).running[&id].context;
        if vm[context].chain.is_within(chain.id) && !server(vm).claims.is_holder(id) {
            cancel(vm, id);
        }
    }
}

fn stop(vm: &mut Vm) {
    let server = server(vm);
    server.is_stopping = true;
    if server.stop_cancels {
        let calls = server.running.iter();
        let to_functions = calls.filter(|(_, call)| call.target.interface.arity.is_some());
        let oldest_first: BTreeSet<CallId> = to_functions.map(|(&id, _)| id).collect();
        for id in oldest_first {
            cancel(vm, id);
        }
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
