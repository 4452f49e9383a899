//! Workers: isolates on the pool or in a child process.

use std::sync::Arc;

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::io::output;
use shared_runtime::isolate::{
    Failure, FailureKind, Handle, Origin, ParentLink, Report, Work, spawn_process,
};
use shared_runtime::lane::{Message, Refused};
use shared_runtime::task::{Awaited, Ending, Wait};
use shared_runtime::vm::{Cause, Flow, Native, Outcome, Place, Vm};
use shared_runtime::{documented, driver, object, pool, symbol};

use super::crossing::{self, Data};
use super::inspect;
use super::wires::{CHILD, PARENT, Wires};
use crate::language::DIALECT;
use crate::library::errors::{self, fail, raise_with};
use crate::library::{Arguments, blocks, classes, id, maps};
use crate::program::Program;

pub static CLASS_METHODS: &[Native] = &documented![
    /// `value` In a worker, sends a copy of the value to its parent.
    Native::new("send:", 2, |vm, args| parent(vm).and_then(|parent| send(vm, parent, args[1]))),
    /// In a worker, the next message from its parent, or nil when there will be no more.
    Native::new("receive", 1, |vm, _| parent(vm).and_then(|parent| receive(vm, parent))),
    /// `block` Runs a portable block in a new worker.
    Native::new("start:", 2, start_block),
    /// Whether this code is running in a worker.
    Native::new("worker?", 1, |vm, _| Ok(vm.state::<Parent>().0.is_some().into())),
];
pub static METHODS: &[Native] = &documented![
    /// `value` Sends a copy of the value to the worker.
    Native::new("send:", 2, |vm, args| peer(vm, args).and_then(|peer| send(vm, peer, args[1]))),
    /// The worker's next message, or nil once it has ended.
    Native::new("receive", 1, |vm, args| peer(vm, args).and_then(|peer| receive(vm, peer))),
    /// Waits for the worker, and gives its result or throws its error. It can be joined once.
    Native::new("join", 1, join),
    /// `name` Names the worker in listings.
    Native::new("label:", 2, label),
    /// Kills a worker that is backed by a process.
    Native::new("terminate", 1, terminate),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("startWorker:inProcess:", 2, start_empty),
    Native::new("parent", 0, |vm, _| parent(vm).map(Gc::value)),
    Native::new("isProcess:", 1, |vm, args| {
        peer(vm, args).map(|peer| vm[peer].wires.is_process.into())
    }),
    Native::new("unitOf:", 1, |vm, args| {
        peer(vm, args)
            .map(|peer| vm[peer].wires.clone())
            .map(|wires| vm.string(&wires.unit))
    }),
    Native::new("linkOf:", 1, |vm, args| {
        peer(vm, args).map(|peer| vm[peer].link)
    }),
    Native::new("linkOf:put:", 2, |vm, args| {
        peer(vm, args)
            .map(|peer| vm.edit(peer).link = args[1])
            .map(|()| args[1])
    }),
    Native::new("notesOn:", 1, notes),
    Native::new("post:message:", 2, post),
    Native::new("offer:message:", 2, offer),
    Native::new("nextPost:", 1, next_post),
    Native::new("endOf:", 1, end_of),
    Native::new("hangUp:", 1, |vm, args| {
        peer(vm, args)
            .map(|peer| vm[peer].wires.close())
            .map(|()| Value::NIL)
    }),
    Native::new("adoptProgram:arguments:", 2, adopt_program),
    Native::new("processors", 0, |_, _| Ok(Value::count(pool::cpu_count()))),
];

/// The other side: a `Worker` to its parent, or the parent to its worker.
pub struct Peer {
    pub wires: Arc<Wires>,
    /// The worker's isolate. `None` on the worker's own side.
    pub handle: Option<Arc<Handle>>,
    joined: bool,
    terminated: bool,
    link: Value,
    /// A Map for the library's own use, or nil until that is needed.
    notes: Value,
}

object!(Peer: link, notes; footprint Handle::FOOTPRINT);

impl Peer {
    fn new(wires: Arc<Wires>, handle: Option<Arc<Handle>>) -> Peer {
        Peer {
            wires,
            handle,
            joined: false,
            terminated: false,
            link: Value::NIL,
            notes: Value::NIL,
        }
    }

    /// Our own side.
    fn side(&self) -> usize {
        if self.handle.is_some() { PARENT } else { CHILD }
    }
}

#[derive(Default)]
struct Parent(Option<Gc<Peer>>);

object!(Parent: 0);

pub fn reset(vm: &mut Vm) {
    vm.state::<Parent>().0 = None;
}

#[inline]
fn peer(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Peer>> {
    args.object(vm, 0, "Worker")
}

#[inline]
fn parent(vm: &mut Vm) -> Outcome<Gc<Peer>> {
    vm.state::<Parent>()
        .0
        .ok_or_else(|| fail(vm, "not inside a worker"))
}

struct Job {
    wires: Arc<Wires>,
    /// Without one, the worker asks its link what to do.
    block: Option<Message>,
    spawned: Option<Place>,
}

/// Waits for a link to be wanted, so that a worker that needs none pays only for this task.
static LISTEN: Native = Native::new("listen", 1, |vm, args| {
    let (parent, how) = (peer(vm, args)?, |_: &mut Vm| Ok(Wait::default()));
    vm.receive(
        |vm| &vm[parent].wires.control()[CHILD],
        args[0],
        how,
        |vm, first, parent| {
            vm.tail_send(symbol!("listenFrom:"), &[parent, first.unwrap_or_default()])
        },
    )
});

impl Work for Job {
    fn start(&mut self, vm: &mut Vm) -> Outcome {
        let parent = vm.alloc(id::WORKER, Peer::new(self.wires.clone(), None));
        vm.state::<Parent>().0 = Some(parent);
        let Some(block) = self.block.take() else {
            return vm.tail_send(symbol!("boot"), &[parent.value()]);
        };
        let listener = vm.new_task(id::HELPER, LISTEN.value(), &[parent.value()]);
        vm.spawn(listener);
        let block = vm.unpack(block)?;
        vm.tail_call(block, &[Value::ABSENT])
    }

    fn finish(self: Box<Self>, vm: &mut Vm, ending: Ending) -> Report {
        inspect::abandon_workers(vm);
        if !self.wires.is_process {
            self.wires.close();
        }
        let text = match ending.map_err(|record| (record, vm[record].cause)) {
            Ok(value) => match vm.pack(value, &Data(self.wires.is_process)) {
                Ok(message)
                    if self.wires.is_process
                        && let Err(complaint) = message.check_length() =>
                {
                    complaint
                }
                Ok(message) => return Ok(message),
                Err(Refused(part)) => {
                    format!(
                        "its result holds a {}, which is not plain data",
                        classes::name_of(vm, part)
                    )
                }
            },
            Err((_, Cause::Exit(status))) => output::exit(status),
            Err((record, Cause::Error(error))) => {
                format!("{}\n{}", errors::describe(vm, error), vm[record].trace)
            }
            Err(_) => "it was cancelled".to_owned(),
        };
        Err(Failure::new(FailureKind::Error, text.trim_end().to_owned()))
    }

    fn origin(&self) -> Origin {
        Origin {
            name: self.wires.label(),
            spawned: self.spawned,
        }
    }
}

pub fn serve_parent(link: ParentLink) -> ! {
    let wires = Wires::to_parent([link.from_parent.clone(), link.to_parent.clone()]);
    driver::serve_parent(
        &DIALECT,
        link,
        Box::new(Job {
            wires,
            block: None,
            spawned: None,
        }),
    )
}

fn adopt_program(vm: &mut Vm, args: &[Value]) -> Outcome {
    let arguments = args.list(vm, 1)?;
    let arguments = vm[arguments]
        .iter()
        .filter_map(|word| word.as_str().map(str::to_owned))
        .collect();
    Program::begin(args[0].as_str().map(Into::into), arguments);
    Ok(Value::NIL)
}

fn enrol(vm: &mut Vm, wires: Arc<Wires>, handle: Arc<Handle>) -> Outcome {
    let worker = vm.alloc(id::WORKER, Peer::new(wires, Some(handle)));
    inspect::note_worker(vm, worker);
    Ok(worker.value())
}

fn start_block(vm: &mut Vm, args: &[Value]) -> Outcome {
    let block = blocks::block_in(vm, args, 1)?;
    if blocks::info_of(vm, block).is_some_and(|info| !info.tree.parameters.is_empty()) {
        return Err(fail(
            vm,
            "Worker.start: the block has parameters; pass them with Worker.start:args:",
        ));
    }
    let (block, wires) = (
        Some(crossing::pack(vm, block, false)?),
        Wires::new(false, "<block>".into()),
    );
    let job = Job {
        wires: wires.clone(),
        block,
        spawned: vm.place(),
    };
    enrol(vm, wires, Handle::spawn(&DIALECT, Box::new(job)))
}

/// A worker that waits for its link to say what to run.
fn start_empty(vm: &mut Vm, args: &[Value]) -> Outcome {
    let wires = Wires::new(args[1] == Value::TRUE, args.text(vm, 0)?.to_owned().into());
    let handle = if wires.is_process {
        let origin = Origin {
            name: None,
            spawned: vm.place(),
        };
        spawn_process(
            &DIALECT,
            origin,
            wires.data()[CHILD].clone(),
            wires.data()[PARENT].clone(),
        )
        .map_err(|error| {
            peer_error(
                vm,
                id::BOOT_ERROR,
                &wires,
                "spawn",
                &format!("cannot start a process: {error}"),
            )
        })?
    } else {
        Handle::spawn(
            &DIALECT,
            Box::new(Job {
                wires: wires.clone(),
                block: None,
                spawned: vm.place(),
            }),
        )
    };
    enrol(vm, wires, handle)
}

#[cold]
fn peer_error(vm: &mut Vm, class: ClassId, wires: &Wires, reason: &str, message: &str) -> Flow {
    let reason = Value::symbol(Symbol::new(reason));
    let fields = [
        (symbol!("reason"), reason),
        (symbol!("peer"), vm.string(&wires.unit)),
    ];
    raise_with(vm, class, message, &fields)
}

#[cold]
fn has_exited(vm: &mut Vm, peer: Gc<Peer>) -> Outcome {
    let (wires, who) = (
        vm[peer].wires.clone(),
        if vm[peer].side() == PARENT {
            "worker"
        } else {
            "parent"
        },
    );
    Err(peer_error(
        vm,
        id::PEER_DIED_ERROR,
        &wires,
        "exited",
        &format!("Worker.send: the {who} has exited"),
    ))
}

fn send(vm: &mut Vm, peer: Gc<Peer>, value: Value) -> Outcome {
    if !vm[peer].wires.is_process
        && let Ok(sent) = vm.try_send(
            |vm| &vm[peer].wires.data()[1 - vm[peer].side()],
            value,
            &Data(false),
        )
    {
        return sent.map(|()| Value::NIL).or_else(|_| has_exited(vm, peer));
    }
    vm.tail_send(symbol!("sendByLink:"), &[peer.value(), value])
}

/// Nil once the lane has ended.
#[inline]
fn received(vm: &mut Vm, value: Option<Value>, peer: Value) -> Outcome {
    let value = value.unwrap_or_default();
    match vm
        .get::<List>(value)
        .filter(|_| value.class() == id::ENVELOPE)
        .and_then(|inside| inside.first())
    {
        Some(&encoded) => vm.tail_send(symbol!("openEnvelope:"), &[peer, encoded]),
        None => Ok(value),
    }
}

fn receive(vm: &mut Vm, peer: Gc<Peer>) -> Outcome {
    if vm[peer].wires.is_process {
        return vm.tail_send(symbol!("receiveByLink"), &[peer.value()]);
    }
    vm.receive(
        |vm| &vm[peer].wires.data()[vm[peer].side()],
        peer.value(),
        |_| Ok(Wait::default()),
        received,
    )
}

fn post(vm: &mut Vm, args: &[Value]) -> Outcome {
    try_post(vm, args)?
        .map(|()| Value::NIL)
        .map_err(|Refused(part)| crossing::refusal(vm, part))
}

/// False, sending nothing, unless the message can be copied.
fn offer(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(try_post(vm, args)?.is_ok().into())
}

fn try_post(vm: &mut Vm, args: &[Value]) -> Outcome<Result<(), Refused>> {
    let peer = peer(vm, args)?;
    let is_process = vm[peer].wires.is_process;
    let message = match vm.pack(args[1], &Data(is_process)) {
        Ok(message) if is_process && let Err(complaint) = message.check_length() => {
            return Err(errors::raise(vm, id::VALUE_ERROR, complaint));
        }
        Ok(message) => message,
        Err(refused) => return Ok(Err(refused)),
    };
    let sent = vm[peer].wires.control()[1 - vm[peer].side()].try_send(message);
    sent.map(Ok)
        .or_else(|_| has_exited(vm, peer).map(|_| Ok(())))
}

fn next_post(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (peer, how) = (peer(vm, args)?, |_: &mut Vm| Ok(Wait::default()));
    vm.receive(
        |vm| &vm[peer].wires.control()[vm[peer].side()],
        Value::NIL,
        how,
        |_, post, _| Ok(post.unwrap_or_default()),
    )
}

fn worker(vm: &mut Vm, args: &[Value]) -> Outcome<(Gc<Peer>, Arc<Handle>)> {
    let peer = peer(vm, args)?;
    vm[peer]
        .handle
        .clone()
        .map(|handle| (peer, handle))
        .ok_or_else(|| args.expected(vm, 0, "a worker's handle"))
}

/// Waits for the worker's end, and then calls `then` with it and its report.
#[inline]
fn after_end(
    vm: &mut Vm,
    args: &[Value],
    then: fn(&mut Vm, Gc<Peer>, Report) -> Outcome,
) -> Outcome {
    let worker = peer(vm, args)?;
    if let Some(handle) = &vm[worker].handle
        && let Some(report) = handle.report()
    {
        handle.heed();
        return then(vm, worker, report.clone());
    }
    let (_, handle) = self::worker(vm, args)?;
    let ended = async move {
        let report = handle.ended().await.clone();
        handle.heed();
        report
    };
    vm.wait(
        Wait {
            keep: args[0],
            on: Awaited::Isolate,
            ..Wait::default()
        },
        ended,
        move |vm, report, kept| peer(vm, &[kept]).and_then(|worker| then(vm, worker, report)),
    )
}

/// A join that is cancelled does not count as the one.
fn join(vm: &mut Vm, args: &[Value]) -> Outcome {
    after_end(vm, args, |vm, worker, report| {
        if std::mem::replace(&mut vm.edit(worker).joined, true) {
            return Err(fail(vm, "Worker.join: already joined"));
        }
        match report {
            Ok(message) => vm.unpack(message),
            Err(Failure {
                kind: FailureKind::Died,
                text,
                ..
            }) => Err(peer_error(
                vm,
                id::PEER_DIED_ERROR,
                &vm[worker].wires.clone(),
                "exited",
                &text,
            )),
            Err(Failure { text, notes, .. }) => {
                let raised = fail(vm, format!("worker {}: {text}", vm[worker].wires.unit));
                Err(vm.annotate(raised, &notes))
            }
        }
    })
}

/// Waits for the end. Gives whether the process died, and what went wrong if anything did.
fn end_of(vm: &mut Vm, args: &[Value]) -> Outcome {
    after_end(vm, args, |vm, worker, report| {
        let failure = report.as_ref().err();
        let died = failure.is_some_and(|failure| failure.kind == FailureKind::Died);
        let on_purpose = died && vm[worker].terminated;
        let text = failure.map(|failure| {
            if on_purpose {
                "terminated"
            } else {
                &failure.text
            }
        });
        let ending = vec![
            (died && !on_purpose).into(),
            text.map_or(Value::NIL, |text| vm.string(text)),
        ];
        Ok(vm.list(ending).value())
    })
}

fn notes(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = peer(vm, args)?;
    if vm[peer].notes.is_nil() {
        let notes = maps::from_entries(vm, []);
        vm.edit(peer).notes = notes;
    }
    Ok(vm[peer].notes)
}

fn label(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (worker, label) = (peer(vm, args)?, args.text(vm, 1)?);
    vm[worker].wires.set_label(label);
    Ok(args[0])
}

fn terminate(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (worker, handle) = worker(vm, args)?;
    let was_running = handle.report().is_none();
    let killed = handle
        .kill()
        .ok_or_else(|| fail(vm, "terminate: only a process-backed worker can be killed"))?;
    vm.edit(worker).terminated = was_running;
    killed
        .map(|()| Value::NIL)
        .map_err(|error| fail(vm, format!("terminate: {error}")))
}
