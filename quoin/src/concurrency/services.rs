//! Starting, stopping and supervising services. The runtime does the work.

use std::sync::Arc;
use std::time::Duration;

use shared_runtime::heap::Value;
use shared_runtime::isolate::service::{
    BootFailure, Condition, RestartPolicy, RestartRefusal, Service, Worker,
};
use shared_runtime::link::{Destination, Reference, Status};
use shared_runtime::task::{Awaited, Wait};
use shared_runtime::vm::{Flow, Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use super::crossing::blocks;
use super::crossing::errors::Thrown;
use super::launch::{Launch, ServiceRecipe};
use super::links::{LINKS, peer_error};
use super::proxies::{self, Proxy};
use super::roster;
use crate::library::errors::fail;
use crate::library::{self, Arguments, id};

pub static PROXY_METHODS: &[Native] = &documented![
    /// Lets the calls under way finish, and ends the worker.
    Native::new("serviceStop", 1, stop),
    /// Kills a service that is backed by a process.
    Native::new("serviceTerminate", 1, terminate),
    /// Starts again a service that has died.
    Native::new("serviceRestart", 1, restart),
    /// `policy` Restarts the service by this Supervise policy whenever it dies.
    Native::new("serviceSupervise:", 2, supervise),
    /// `hook` Calls the block with the proxy after each restart, before any other call. If it throws, the restart fails.
    Native::new("serviceOnRestart:", 2, on_restart),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("startService:block:args:inProcess:lanes:label:", 6, start),
    Native::new("askServiceToStop:", 1, ask_to_stop),
    Native::new("workerOfService:", 1, current_worker),
    Native::new("stateOfService:", 1, state),
];

/// The longest delay or window. Any longer one is as good as for ever, and might overflow the clock.
const LONGEST_MILLISECONDS: i64 = 100 * 365 * 24 * 3600 * 1000;

/// A wait for a worker to start or to end.
fn for_worker() -> Wait {
    Wait {
        on: Awaited::Isolate,
        ..Wait::default()
    }
}

fn service(vm: &mut Vm, args: &[Value], selector: &str) -> Outcome<Arc<Service>> {
    let proxy = args.object::<Proxy>(vm, 0, "a proxy")?;
    let service = vm[proxy].service.clone();
    service.ok_or_else(|| {
        let cause = "the object is not in a service that this process started";
        fail(vm, format!("{selector}: {cause}"))
    })
}

fn start(vm: &mut Vm, args: &[Value]) -> Outcome {
    let launch = Launch::for_service(vm, args)?;
    let title = launch.title.clone();
    let recipe = ServiceRecipe {
        launch,
        label: args[5].as_str().map(str::to_owned),
        inbox: roster::inbox(vm),
    };
    let starting = Service::start(Box::new(recipe), &LINKS);
    vm.wait(
        for_worker(),
        starting,
        move |vm, started: Result<Reference, _>, _| {
            roster::take_in_launched(vm);
            match started {
                Ok(root) => proxies::arrive(vm, &root),
                Err(failure) => Err(boot_error(vm, &title, failure)),
            }
        },
    )
}

#[cold]
fn boot_error(vm: &mut Vm, title: &str, failure: BootFailure) -> Flow {
    let reason = match failure {
        BootFailure::Spawn(_) => "spawn",
        _ => "boot",
    };
    let message = format!("{title} failed to start: {failure}");
    if let BootFailure::Hook(reply) = failure
        && let Status::Failed { report } = reply.status
    {
        let value = reply.value;
        return Thrown { value, report }.raise(vm);
    }
    peer_error(vm, id::BOOT_ERROR, title, reason, &message)
}

fn stop(vm: &mut Vm, args: &[Value]) -> Outcome {
    let worker = service(vm, args, "serviceStop")?.stop();
    wait_for_end(vm, worker)
}

fn wait_for_end(vm: &mut Vm, worker: Worker) -> Outcome {
    let ended = async move { _ = worker.handle.ended().await };
    vm.wait(for_worker(), ended, |_, (), _| Ok(Value::NIL))
}

fn ask_to_stop(vm: &mut Vm, args: &[Value]) -> Outcome {
    service(vm, args, "serviceAskToStop")?.stop();
    Ok(Value::NIL)
}

fn terminate(vm: &mut Vm, args: &[Value]) -> Outcome {
    let service = service(vm, args, "serviceTerminate")?;
    if service.worker().link.destination() == Destination::ThisProcess {
        let message = "serviceTerminate: a thread-backed service cannot be killed; use serviceStop";
        return Err(fail(vm, message));
    }
    match service.terminate() {
        Ok(()) => wait_for_end(vm, service.worker()),
        Err(error) => Err(fail(vm, format!("serviceTerminate: {error}"))),
    }
}

fn restart(vm: &mut Vm, args: &[Value]) -> Outcome {
    let service = service(vm, args, "serviceRestart")?;
    vm.check_cancelled()?;
    let restarting = service.restart().map_err(|refusal| {
        let cause = match refusal {
            RestartRefusal::Running => "only a service that has died can be restarted",
            RestartRefusal::Stopped => "the service is stopped",
            RestartRefusal::Supervised => "the service has a Supervise policy, which restarts it",
        };
        fail(vm, format!("serviceRestart: {cause}"))
    })?;
    let title = service.worker().link.title.clone();
    let how = Wait {
        keep: args[0],
        ..for_worker()
    };
    vm.wait(how, restarting, move |vm, restarted, _| match restarted {
        Ok(()) => Ok(Value::NIL),
        Err(failure) => Err(boot_error(vm, &title, failure)),
    })
}

fn supervise(vm: &mut Vm, args: &[Value]) -> Outcome {
    let service = service(vm, args, "serviceSupervise:")?;
    if !vm.inherits(args[1].class(), id::SUPERVISE) {
        return Err(args.expected(vm, 1, "Supervise"));
    }
    let names = [
        symbol!("restart"),
        symbol!("backoff"),
        symbol!("cap"),
        symbol!("max"),
        symbol!("window"),
    ];
    let fields = names.map(|name| vm.field(args[1], name).unwrap_or_default());
    let backoff = fields.integer(vm, 1)?;
    let cap = fields.integer(vm, 2)?;
    let max_deaths = fields.size(vm, 3)?;
    let window = fields.integer(vm, 4)?;
    if max_deaths < 1 || window < 1 || cap < 1 || backoff < 0 {
        let rule = "max, within and cap must be at least 1, and backoff at least 0";
        return Err(fail(vm, format!("serviceSupervise: {rule}")));
    }
    let duration =
        |count: i64| Duration::from_millis(count.min(LONGEST_MILLISECONDS).unsigned_abs());
    let policy = RestartPolicy {
        backoff: duration(backoff),
        cap: duration(cap),
        max_deaths,
        window: duration(window),
    };
    let restarts = fields[0] == Value::symbol(symbol!("always"));
    service.set_policy(restarts.then_some(policy));
    Ok(args[0])
}

fn on_restart(vm: &mut Vm, args: &[Value]) -> Outcome {
    let service = service(vm, args, "serviceOnRestart:")?;
    if args[1].is_nil() {
        service.set_hook(None);
    } else {
        let hook = library::blocks::block_in(vm, args, 1)?;
        service.set_hook(Some(blocks::lend(vm, hook)));
    }
    Ok(args[0])
}

fn current_worker(vm: &mut Vm, args: &[Value]) -> Outcome {
    let service = service(vm, args, "serviceEvents")?;
    Ok(roster::peer_of_service(vm, &service).value())
}

/// `#ready`, `#restarting`, `#gaveUp` or `#ended`.
fn state(vm: &mut Vm, args: &[Value]) -> Outcome {
    let name = match service(vm, args, "serviceState")?.condition() {
        Condition::Ready => symbol!("ready"),
        Condition::Restarting => symbol!("restarting"),
        Condition::GaveUp => symbol!("gaveUp"),
        Condition::Ended => symbol!("ended"),
    };
    Ok(Value::symbol(name))
}
