//! Starts a worker that runs a unit, a block or both, in a thread or in a process.
//!
//! It is given two messages: its settings, and its job. The `job` module has the worker's side.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use shared_runtime::heap::Value;
use shared_runtime::isolate::service::{Recipe, Service, Worker};
use shared_runtime::isolate::{Handle, Origin, spawn_process};
use shared_runtime::lane::Message;
use shared_runtime::library::text;
use shared_runtime::link::{Destination, Link, Side};
use shared_runtime::vm::{Flow, Outcome, Place, Vm};

use super::crossing::{self, Purpose, Refusal};
use super::job::{Job, Startup};
use super::links::LINKS;
use super::roster::{Hosting, Inbox};
use crate::language::DIALECT;
use crate::library::system;
use crate::library::typed::Read;
use crate::program::Program;

/// The title of a worker that runs no unit.
pub const BLOCK_TITLE: &str = "<block>";

pub struct Launch {
    /// The path of its unit, or `BLOCK_TITLE`.
    pub title: Cow<'static, str>,
    destination: Destination,
    settings: Message,
    /// A List of the block and its arguments.
    job: Message,
    spawned: Option<Place>,
}

impl Launch {
    /// `args` are a unit or nil, a block or nil, a List of arguments, and whether it is to have a process.
    pub fn for_worker(vm: &mut Vm, args: &[Value]) -> Outcome<Launch> {
        Launch::new(vm, args, false, Value::NIL)
    }

    /// Likewise, followed by the number of lanes with which to host what the block gives. With nil there, the unit
    /// must do the hosting itself.
    pub fn for_service(vm: &mut Vm, args: &[Value]) -> Outcome<Launch> {
        Launch::new(vm, args, true, args[4])
    }

    fn new(vm: &mut Vm, args: &[Value], is_service: bool, lanes: Value) -> Outcome<Launch> {
        let [unit, block, arguments, in_process] = [args[0], args[1], args[2], args[3]];
        let destination = match in_process == Value::TRUE {
            true => Destination::AnotherProcess,
            false => Destination::ThisProcess,
        };
        let job = vm.list(vec![block, arguments]).value();
        let job = crossing::try_pack(vm, job, Purpose::Job, destination)
            .map_err(|refusal| refuse_job(vm, block, arguments, &refusal, destination))?;
        let settings = vec![
            system::main_unit(vm, &[])?,
            text::list(vm, Program::get().arguments.iter().map(String::as_str)),
            is_service.into(),
            unit,
            lanes,
        ];
        let settings = vm.list(settings).value();
        Ok(Launch {
            title: unit
                .as_str()
                .map_or(BLOCK_TITLE.into(), |path| path.to_owned().into()),
            destination,
            settings: crossing::pack(vm, settings, Purpose::Message, destination)?,
            job,
            spawned: vm.place(),
        })
    }

    pub fn start(&self) -> io::Result<Worker> {
        let link = Link::new(self.title.clone(), self.destination);
        let messages = [self.settings.clone(), self.job.clone()];
        let handle = match self.destination {
            Destination::ThisProcess => {
                let job = Job {
                    link: link.clone(),
                    startup: Startup::Launch(Box::new(messages)),
                    spawned: self.spawned,
                };
                Handle::spawn(&DIALECT, Box::new(job))
            }
            Destination::AnotherProcess => {
                for message in messages {
                    // A new lane is open, and has no limit.
                    _ = link.lane_to(Side::Child).try_send(message);
                }
                let origin = Origin {
                    name: None,
                    spawned: self.spawned,
                };
                spawn_process(&DIALECT, &LINKS, origin, link.clone())?
            }
        };
        Ok(Worker { link, handle })
    }
}

/// Blames the first argument that cannot cross, or else the block.
#[cold]
fn refuse_job(
    vm: &mut Vm,
    block: Value,
    arguments: Value,
    refusal: &Refusal,
    destination: Destination,
) -> Flow {
    let arguments = Vec::<Value>::read(vm, arguments).unwrap_or_default();
    for (index, &argument) in arguments.iter().enumerate() {
        if let Some(refusal) = crossing::refusal_of(vm, argument, Purpose::Job, destination) {
            return refusal.raise_after(vm, &format!("element {} of args: ", index + 1), argument);
        }
    }
    refusal.raise(vm, block)
}

pub struct ServiceRecipe {
    pub launch: Launch,
    pub label: Option<String>,
    /// Where to tell the isolate that started the service about each of its workers.
    pub inbox: Arc<Inbox>,
}

impl Recipe for ServiceRecipe {
    fn launch(&self, service: &Arc<Service>, incarnation: u32) -> io::Result<Worker> {
        let worker = self.launch.start()?;
        if let Some(label) = &self.label {
            worker.link.set_label(label);
        }
        let hosting = Hosting {
            service: Arc::downgrade(service),
            incarnation,
        };
        self.inbox.add(worker.clone(), hosting);
        Ok(worker)
    }
}
