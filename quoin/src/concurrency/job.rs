//! A worker's own side: how it starts, what it may host, and what it reports when it ends.

use std::sync::Arc;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::isolate::{Failure, FailureKind, Origin, ParentLink, Report, Work};
use shared_runtime::lane::Message;
use shared_runtime::link::{Access, Destination, HostingRules, Link, Side};
use shared_runtime::task::{Ending, Wait};
use shared_runtime::vm::{Cause, Native, Outcome, Place, Vm};
use shared_runtime::{driver, object, symbol};

use super::crossing::{self, Purpose, Refusal, Transfer};
use super::links::LINKS;
use super::{proxies, roster};
use crate::language::DIALECT;
use crate::library::errors::{self, fail, raise};
use crate::library::typed::Read;
use crate::library::{Arguments, classes, id};
use crate::program::Program;

pub static PRIMITIVES: &[Native] = &[
    Native::new("openJob:", 1, open_job),
    Native::new("host:lanes:", 2, host),
];

/// In a worker, the link to its parent.
#[derive(Default)]
pub struct Parent {
    pub end: Option<Gc<ParentEnd>>,
    /// The first message from a service is its root, so it may send no others.
    pub is_service: bool,
}

object!(Parent: end);

/// The link is in an object of its own, so that a send or a receive can borrow it from the heap.
pub struct ParentEnd(pub Arc<Link>);

object!(ParentEnd);

pub fn reset(vm: &mut Vm) {
    *vm.state() = Parent::default();
}

pub fn is_worker(vm: &mut Vm) -> bool {
    vm.state::<Parent>().end.is_some()
}

pub struct Job {
    pub link: Arc<Link>,
    pub startup: Startup,
    pub spawned: Option<Place>,
}

/// What a worker is to run.
#[derive(Default)]
pub enum Startup {
    /// A block with no parameters.
    Block(Message),
    /// The settings and the job that `Launch` made.
    Launch(Box<[Message; 2]>),
    /// Those two are the first messages from its parent, which is in another process.
    #[default]
    InLane,
}

impl Work for Job {
    fn start(&mut self, vm: &mut Vm) -> Outcome {
        let end = vm.alloc(ClassId::INTERNAL, ParentEnd(self.link.clone()));
        vm.state::<Parent>().end = Some(end);
        vm.join_link(self.link.clone(), &LINKS, Value::NIL);
        match std::mem::take(&mut self.startup) {
            Startup::Block(block) => {
                let block = vm.unpack(block)?;
                vm.tail_call(block, &[Value::ABSENT])
            }
            Startup::Launch(messages) => boot(vm, *messages),
            Startup::InLane => {
                let lane = self.link.lane_to(Side::Child).clone();
                let first_two = async move { Some([lane.receive().await?, lane.receive().await?]) };
                vm.wait(Wait::default(), first_two, |vm, messages, _| {
                    messages.map_or(Ok(Value::NIL), |messages| boot(vm, messages))
                })
            }
        }
    }

    fn finish(self: Box<Self>, vm: &mut Vm, ending: Ending) -> Report {
        roster::abandon_workers(vm);
        let destination = self.link.destination();
        if destination == Destination::ThisProcess {
            self.link.close_lanes();
        }
        let text = match ending.map_err(|record| (record, vm[record].cause)) {
            Ok(value) => match crossing::try_pack(vm, value, Purpose::Message, destination) {
                Ok(message) => return Ok(message),
                Err(Refusal::Part(part)) => {
                    let class = classes::name_of(vm, part);
                    format!("its result holds a {class}, which is not plain data")
                }
                Err(refusal) => refusal.message(vm),
            },
            Err((_, Cause::Exit(status))) => {
                let text = format!("exit requested (status {status})");
                return Err(Failure::new(FailureKind::Exited(status), text));
            }
            Err((record, Cause::Error(error))) => {
                format!("{}\n{}", errors::describe(vm, error), vm[record].trace)
            }
            Err(_) => {
                return Err(Failure::new(
                    FailureKind::Cancelled,
                    "it was cancelled".into(),
                ));
            }
        };
        Err(Failure::new(FailureKind::Error, text.trim_end().to_owned()))
    }

    fn origin(&self) -> Origin {
        Origin {
            name: self.link.label(),
            spawned: self.spawned,
        }
    }
}

pub fn serve_parent(parent: ParentLink) -> ! {
    let job = Job {
        link: parent.link.clone(),
        startup: Startup::InLane,
        spawned: None,
    };
    driver::serve_parent(&DIALECT, &LINKS, parent, Box::new(job))
}

/// The block and its arguments. They are unpacked only after the unit has run, as a block from another process is
/// compiled then, and must see any methods that the unit overrides.
struct UnopenedJob(Message);

object!(UnopenedJob);

fn boot(vm: &mut Vm, [settings, job]: [Message; 2]) -> Outcome {
    let settings = vm.unpack(settings)?;
    let settings = Vec::<Value>::read(vm, settings).unwrap_or_default();
    let &[program, arguments, is_service, unit, lanes] = &settings[..] else {
        return Err(fail(vm, "the worker's settings are malformed"));
    };
    let arguments = Vec::<String>::read(vm, arguments).unwrap_or_default();
    Program::begin(program.as_str().map(Into::into), arguments);
    vm.state::<Parent>().is_service = is_service == Value::TRUE;
    let job = vm.alloc(ClassId::INTERNAL, UnopenedJob(job)).value();
    let class = vm.class(id::WORKER).value();
    vm.tail_send(symbol!("boot:job:lanes:"), &[class, unit, job, lanes])
}

fn open_job(vm: &mut Vm, args: &[Value]) -> Outcome {
    let job: Gc<UnopenedJob> = args.object(vm, 0, "a job")?;
    let message = std::mem::replace(&mut vm.edit(job).0, Message::NIL);
    vm.unpack(message)
}

/// Sends the parent a reference to the root, and serves calls until the service is stopped or nothing can reach it.
/// With nil for the lanes, every call runs at once, and a stop cancels the calls to blocks that it has lent.
fn host(vm: &mut Vm, args: &[Value]) -> Outcome {
    let root = args[0];
    let parent = vm.state::<Parent>();
    let Some(end) = parent.end.filter(|_| parent.is_service) else {
        return Err(fail(vm, "only a service's worker can host an object"));
    };
    if root.is_nil() || root.as_bool().is_some() || root.as_number().is_some() {
        let class = classes::name_of(vm, root);
        let message = format!("a service's block must give an object to host; it gave {class}");
        return Err(raise(vm, id::TYPE_ERROR, message));
    }
    let is_server = args[1].is_nil();
    let rules = HostingRules {
        slots: if is_server {
            None
        } else {
            Some(args.size(vm, 1)?)
        },
        stop_cancels_functions: is_server,
    };
    let access = if is_server {
        Access::Concurrent
    } else {
        Access::Exclusive
    };
    let link = vm[end].0.clone();
    let interface = proxies::interface_of(vm, root);
    let reference = vm.export(&LINKS, root, access, interface);
    let announcement = Message::list_of(Box::new(Transfer::Reference(reference)));
    // The lane is closed only if nobody wants the service any more, and then the hosting ends at once.
    _ = link.lane_to(Side::Parent).try_send(announcement);
    vm.host_until_released(&link, rules)
}
