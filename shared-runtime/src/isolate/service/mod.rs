//! Services: an object that lives in a worker of its own, and that can be started again when that worker dies.
//!
//! The worker's first message is a reference to the object, which is called its *root*. The program holds a reference
//! that leads to the root of whichever *incarnation* is running. Calls that come during a restart wait for it to end.
//! One future, the supervisor, watches the worker and does every restart, so no cancellation can leave one half done.
//!
//! When the program drops its last reference to the root, so does the service. The worker then ends by itself, once
//! nothing else of its own is in use.

mod supervisor;

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures_channel::oneshot;

use super::{Failure, FailureKind, Handle};
use crate::link::{
    Call, CallId, Destination, Interface, Link, LinkPolicy, Owner, Reference, Reply, Route, Side,
    Status,
};
use crate::pool;
use crate::wake::{Monitor, Queue};

/// Roughly what an idle service keeps alive, in this process and in one of its own.
const THREAD_WEIGHT: usize = 64 << 10;
const PROCESS_WEIGHT: usize = 4 << 20;

/// An isolate that has been started, as its parent sees it.
#[derive(Clone)]
pub struct Worker {
    pub link: Arc<Link>,
    pub handle: Arc<Handle>,
}

/// How to start a service's worker, any number of times.
pub trait Recipe: Send + Sync {
    /// Incarnations count up from one.
    fn launch(&self, service: &Arc<Service>, incarnation: u32) -> io::Result<Worker>;
}

/// When to restart a service whose worker has died.
#[derive(Clone, Copy)]
pub struct RestartPolicy {
    /// The first delay. It doubles with each recent death, up to `cap`.
    pub backoff: Duration,
    pub cap: Duration,
    /// After more deaths than this within `window`, the service is given up.
    pub max_deaths: usize,
    pub window: Duration,
}

/// Why a start or a restart failed.
pub enum BootFailure {
    /// The process could not be started.
    Spawn(io::Error),
    /// The worker ended before it had made its root.
    Ended(String),
    /// The new root is not of the class that the program's reference is for.
    OtherClass { expected: String, found: String },
    /// The restart hook gave this reply.
    Hook(Reply),
    /// The service was stopped meanwhile.
    Stopped,
}

/// Why a service cannot be restarted by hand.
pub enum RestartRefusal {
    Running,
    Stopped,
    /// Its policy decides.
    Supervised,
}

/// Why a call to one of a service's objects did not run.
pub enum Unavailability {
    Stopped,
    /// With what went wrong last.
    GaveUp(String),
    /// The object belonged to an earlier incarnation.
    Stale,
    Exited,
}

pub enum Condition {
    /// A call to the root would be passed on at once.
    Ready,
    Restarting,
    GaveUp,
    Ended,
}

pub struct Service {
    /// That of its first root. Every later root must have the same.
    interface: OnceLock<Arc<Interface>>,
    recipe: Box<dyn Recipe>,
    link_policy: &'static dyn LinkPolicy,
    /// Nothing that holds a reference may be dropped under this lock, since dropping the root takes it too.
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    incarnation: u32,
    /// The latest to have been started.
    worker: Option<Worker>,
    /// Once that has ended, whether it died or failed to start, as opposed to exiting.
    has_died: bool,
    /// That worker's root, for as long as the program may call it.
    root: Option<Reference>,
    route: Weak<RootRoute>,
    /// Calls that wait for a restart.
    waiting: VecDeque<Call>,
    policy: Option<RestartPolicy>,
    hook: Option<Reference>,
    /// The hook's call, while it runs. The calls within it do not wait for the restart.
    hook_call: Option<CallId>,
    /// A restart by hand that the supervisor has yet to begin.
    restart_request: Option<oneshot::Sender<Result<(), BootFailure>>>,
}

#[derive(Clone, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Running,
    /// The worker has ended, and no restart is under way.
    Down,
    Stopped,
    /// With what went wrong last.
    GaveUp(String),
}

impl State {
    /// Whether the service can never be called again.
    fn is_retired(&self) -> bool {
        self.phase == Phase::Stopped || self.route.strong_count() == 0
    }

    /// Now and then this also gives the waiting calls that have been withdrawn, so that they do not pile up.
    fn add_waiting(&mut self, call: Call) -> VecDeque<Call> {
        let mut withdrawn = VecDeque::new();
        if self.waiting.len() == self.waiting.capacity() {
            let waiting = std::mem::take(&mut self.waiting).into_iter();
            (withdrawn, self.waiting) = waiting.partition(|call| call.responder.is_withdrawn());
            self.waiting.reserve(self.waiting.len());
        }
        self.waiting.push_back(call);
        withdrawn
    }
}

impl Service {
    /// Starts the worker, and gives a reference to its root. Dropping this future ends the worker.
    pub async fn start(
        recipe: Box<dyn Recipe>,
        link_policy: &'static dyn LinkPolicy,
    ) -> Result<Reference, BootFailure> {
        let service = Arc::new(Service {
            interface: OnceLock::new(),
            recipe,
            link_policy,
            state: Monitor::default(),
        });
        let (root, booting) = service.boot().await?;
        let route = Arc::new(RootRoute {
            service: service.clone(),
            interface: service
                .interface
                .get_or_init(|| root.interface().clone())
                .clone(),
            destination: root.destination(),
            owner: Owner::default(),
        });
        route.owner.set_supervisor(&service);
        {
            let mut state = service.state.lock();
            state.root = Some(root);
            state.route = Arc::downgrade(&route);
            state.phase = Phase::Running;
        }
        booting.keep();
        pool::detach(service.supervise());
        Ok(Reference(route))
    }

    /// The service whose worker has the target of a reference, if there is one in this process.
    pub fn of(reference: &Reference) -> Option<Arc<Service>> {
        reference.0.owner().supervisor()?.downcast().ok()
    }

    /// The reference that outlasts restarts, if this is one to the root. Otherwise the same one.
    pub fn canonical(&self, reference: Reference) -> Reference {
        let state = self.state.lock();
        let route = (state.root.as_ref() == Some(&reference)).then(|| state.route.upgrade());
        drop(state);
        route.flatten().map_or(reference, |route| Reference(route))
    }

    /// The latest worker.
    pub fn worker(&self) -> Worker {
        let worker = self.state.lock().worker.clone();
        worker.expect("a service is handed out only after its first start")
    }

    /// That of the latest worker.
    pub fn incarnation(&self) -> u32 {
        self.state.lock().incarnation
    }

    /// The name of its root's class.
    pub fn class_name(&self) -> &str {
        self.interface.get().map_or("", |interface| &interface.name)
    }

    pub fn condition(&self) -> Condition {
        let state = self.state.lock();
        let is_alive = state.root.as_ref().is_some_and(|root| !root.0.is_lost());
        match state.phase {
            Phase::Running if is_alive => Condition::Ready,
            Phase::Running if state.policy.is_some() => Condition::Restarting,
            Phase::Starting => Condition::Restarting,
            Phase::GaveUp(_) => Condition::GaveUp,
            Phase::Running | Phase::Down | Phase::Stopped => Condition::Ended,
        }
    }

    /// Whether the policy gave up after this incarnation.
    pub fn gave_up_after(&self, incarnation: u32) -> bool {
        let state = self.state.lock();
        matches!(state.phase, Phase::GaveUp(_)) && state.incarnation == incarnation
    }

    /// For a reference whose call was answered with `Status::Unavailable`.
    pub fn explain(&self, reference: &Reference) -> Unavailability {
        let state = self.state.lock();
        let is_root = reference.route::<RootRoute>().is_some();
        match &state.phase {
            Phase::Stopped => Unavailability::Stopped,
            Phase::GaveUp(cause) => Unavailability::GaveUp(cause.clone()),
            Phase::Down => Unavailability::Exited,
            _ if is_root => Unavailability::Exited,
            Phase::Starting => Unavailability::Stale,
            Phase::Running => {
                let was_replaced = state
                    .root
                    .as_ref()
                    .is_some_and(|root| root.owner_address() != reference.owner_address());
                if was_replaced || state.policy.is_some() {
                    Unavailability::Stale
                } else {
                    Unavailability::Exited
                }
            }
        }
    }

    /// With `None`, a worker that dies stays dead.
    pub fn set_policy(&self, policy: Option<RestartPolicy>) {
        let mut state = self.state.lock();
        state.policy = policy;
        if state.phase == Phase::Down && policy.is_some() && state.has_died {
            state.phase = Phase::Starting;
        }
        state.wake_all(Queue::Readers);
    }

    /// After each restart, `hook` is called with the root, before any other call goes through. If it fails, so has
    /// the restart.
    pub fn set_hook(&self, hook: Option<Reference>) {
        let replaced = std::mem::replace(&mut self.state.lock().hook, hook);
        drop(replaced);
    }

    /// Starts again a service whose worker has ended. The restart goes on even if nobody waits for its result.
    pub fn restart(
        &self,
    ) -> Result<impl Future<Output = Result<(), BootFailure>> + use<>, RestartRefusal> {
        let mut state = self.state.lock();
        let is_lost = state.root.as_ref().is_none_or(|root| root.0.is_lost());
        match state.phase {
            _ if state.is_retired() => return Err(RestartRefusal::Stopped),
            _ if state.policy.is_some() => return Err(RestartRefusal::Supervised),
            Phase::GaveUp(_) => return Err(RestartRefusal::Supervised),
            Phase::Stopped => return Err(RestartRefusal::Stopped),
            Phase::Starting => return Err(RestartRefusal::Running),
            Phase::Running if !is_lost => return Err(RestartRefusal::Running),
            Phase::Running | Phase::Down => {}
        }
        let (sender, result) = oneshot::channel();
        state.restart_request = Some(sender);
        state.phase = Phase::Starting;
        state.wake_all(Queue::Readers);
        Ok(async { result.await.unwrap_or(Err(BootFailure::Stopped)) })
    }

    /// Refuses new calls for good, and asks the worker to end once those under way have. Gives that worker.
    pub fn stop(&self) -> Worker {
        self.set_phase(Phase::Stopped);
        self.set_hook(None);
        let worker = self.worker();
        worker.ask_to_stop();
        worker
    }

    /// Refuses new calls for good, and kills the worker's process. It does nothing more to a thread than `stop` does.
    pub fn terminate(&self) -> io::Result<()> {
        self.set_phase(Phase::Stopped);
        // The kill comes before the request to stop, so that the worker cannot end in some other way.
        let killed = self.worker().handle.kill();
        self.stop();
        killed.unwrap_or(Ok(()))
    }

    /// Enters a phase in which calls do not wait, and refuses those that were waiting. A stop is final.
    fn set_phase(&self, phase: Phase) {
        let mut state = self.state.lock();
        if state.phase != Phase::Stopped {
            state.phase = phase;
        }
        state.wake_all(Queue::Readers);
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        refuse(waiting);
    }
}

fn refuse(calls: impl IntoIterator<Item = Call>) {
    for call in calls {
        call.responder.send(Status::Unavailable);
    }
}

impl Worker {
    /// Whether it has ended without being asked to, and without asking to.
    fn has_died(&self) -> bool {
        matches!(
            self.handle.report(),
            Some(Err(Failure {
                kind: FailureKind::Died | FailureKind::Error,
                ..
            }))
        )
    }

    fn ask_to_stop(&self) {
        self.link.lane_to(Side::Child).close();
    }
}

/// The way to the root of whichever incarnation is running.
struct RootRoute {
    service: Arc<Service>,
    interface: Arc<Interface>,
    destination: Destination,
    owner: Owner,
}

impl Route for RootRoute {
    fn submit(self: Arc<Self>, call: Call) {
        let mut state = self.service.state.lock();
        let root = state.root.clone().filter(|root| !root.0.is_lost());
        let is_for_hook = state
            .hook_call
            .is_some_and(|hook| call.chain.is_within(hook));
        let goes_through = match state.phase {
            Phase::Running => true,
            Phase::Starting => is_for_hook,
            // The calls that a stopping worker is finishing may still call back into it.
            Phase::Stopped => !call.chain.ancestors.is_empty(),
            Phase::Down | Phase::GaveUp(_) => false,
        };
        // A worker that has only just died is still `Running`, until the supervisor has decided what to do.
        let can_wait = matches!(state.phase, Phase::Running | Phase::Starting) && !is_for_hook;
        match root {
            Some(root) if goes_through => {
                drop(state);
                root.0.submit(call);
            }
            _ if can_wait => {
                let withdrawn = state.add_waiting(call);
                drop(state);
                for call in withdrawn {
                    call.responder.send(Status::Withdrawn);
                }
            }
            _ => {
                drop(state);
                refuse([call]);
            }
        }
    }

    fn interface(&self) -> &Arc<Interface> {
        &self.interface
    }

    fn owner(&self) -> &Owner {
        &self.owner
    }

    fn destination(&self) -> Destination {
        self.destination
    }

    fn is_lost(&self) -> bool {
        false
    }

    fn weight(&self) -> usize {
        match self.destination {
            Destination::ThisProcess => THREAD_WEIGHT,
            Destination::AnotherProcess => PROCESS_WEIGHT,
        }
    }

    fn forwards_to(&self) -> Option<Reference> {
        self.service.state.lock().root.clone()
    }
}

impl Drop for RootRoute {
    fn drop(&mut self) {
        let mut state = self.service.state.lock();
        let released = (state.root.take(), state.hook.take());
        state.wake_all(Queue::Readers);
        drop(state);
        drop(released);
    }
}
