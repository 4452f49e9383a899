//! Starts a service's worker, watches it, and starts it again.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_channel::oneshot;
use futures_lite::FutureExt;

use super::{BootFailure, Phase, RestartPolicy, Service, State, Worker, refuse};
use crate::lane::Message;
use crate::link::{Call, Chain, Destination, Portable, Reference, Side, Status};
use crate::pool::{self, Time};
use crate::wake::Queue;

/// What the supervisor does about a worker that has ended.
enum Decision {
    RestartByPolicy(RestartPolicy),
    RestartByHand(oneshot::Sender<Result<(), BootFailure>>),
    /// It stays down, unless the program asks for a restart later, so these calls cannot wait.
    Refuse(VecDeque<Call>),
    Retire,
}

/// A worker that is not yet in service. Dropping this ends it.
pub(super) struct Booting(Option<Worker>);

impl Booting {
    pub fn keep(mut self) {
        self.0 = None;
    }
}

impl Drop for Booting {
    fn drop(&mut self) {
        if let Some(worker) = &self.0 {
            worker.ask_to_stop();
            if worker.handle.kill().is_none() {
                worker.handle.cancel_main_task();
            }
        }
    }
}

impl State {
    /// `None` while there is nothing to do.
    fn decide(&mut self) -> Option<Decision> {
        if self.is_retired() {
            Some(Decision::Retire)
        } else if let Some(request) = self.restart_request.take() {
            Some(Decision::RestartByHand(request))
        } else if let Some(policy) = self.policy.filter(|_| self.has_died) {
            self.phase = Phase::Starting;
            Some(Decision::RestartByPolicy(policy))
        } else {
            self.phase = Phase::Down;
            let waiting = std::mem::take(&mut self.waiting);
            (!waiting.is_empty()).then_some(Decision::Refuse(waiting))
        }
    }
}

impl Service {
    /// Runs for as long as the service could be restarted.
    pub(super) async fn supervise(self: Arc<Self>) {
        let mut deaths = VecDeque::new();
        loop {
            let worker = self.worker();
            let cause = describe_end(&worker).await;
            self.state.lock().has_died = worker.has_died();
            if !self.revive(cause, &mut deaths).await {
                return;
            }
        }
    }

    /// For a service whose worker has ended. Waits until it runs again. False if it never will.
    async fn revive(self: &Arc<Self>, mut cause: String, deaths: &mut VecDeque<Time>) -> bool {
        loop {
            let decision = self.state.until(Queue::Readers, |state| state.decide());
            match decision.await {
                Decision::RestartByPolicy(policy) => {
                    let Some(delay) = policy.delay_after_death(deaths) else {
                        self.set_phase(Phase::GaveUp(cause));
                        self.set_hook(None);
                        return false;
                    };
                    let retired = self
                        .state
                        .until(Queue::Readers, |state| state.is_retired().then_some(()));
                    retired.or(pool::sleep(delay)).await;
                    match self.reboot().await {
                        Ok(()) => return true,
                        Err(failure) => cause = failure.to_string(),
                    }
                }
                Decision::RestartByHand(request) => {
                    let result = self.reboot().await;
                    if let Err(failure) = &result {
                        cause = failure.to_string();
                        self.state.lock().has_died = true;
                        self.set_phase(Phase::Down);
                    }
                    let is_running = result.is_ok();
                    _ = request.send(result);
                    if is_running {
                        return true;
                    }
                }
                Decision::Refuse(calls) => refuse(calls),
                Decision::Retire => {
                    self.set_phase(Phase::Down);
                    // Dropping a request that came just too late tells its maker.
                    self.state.lock().restart_request = None;
                    return false;
                }
            }
        }
    }

    /// Launches a worker, and waits for its root.
    pub(super) async fn boot(self: &Arc<Self>) -> Result<(Reference, Booting), BootFailure> {
        let (worker, booting) = self.launch()?;
        let from_worker = worker.link.lane_to(Side::Parent);
        let first = from_worker.receive().await;
        let traveller = first.iter().flat_map(Message::travellers).next();
        let portable = traveller.and_then(|traveller| self.link_policy.encode(traveller));
        let Some(Portable::Reference(root)) = portable else {
            return Err(BootFailure::Ended(describe_end(&worker).await));
        };
        root.0.owner().set_supervisor(self);
        Ok((root, booting))
    }

    fn launch(self: &Arc<Self>) -> Result<(Worker, Booting), BootFailure> {
        let incarnation = self.state.lock().incarnation + 1;
        let launched = self.recipe.launch(self, incarnation);
        let worker = launched.map_err(BootFailure::Spawn)?;
        worker.handle.is_supervised.store(true, Ordering::SeqCst);
        let booting = Booting(Some(worker.clone()));
        let mut state = self.state.lock();
        state.incarnation = incarnation;
        let previous = state.worker.replace(worker.clone());
        // A stop that came during the launch has asked the previous worker to end, not this one.
        let is_stopped = state.phase == Phase::Stopped;
        drop(state);
        drop(previous);
        if is_stopped {
            return Err(BootFailure::Stopped);
        }
        Ok((worker, booting))
    }

    async fn reboot(self: &Arc<Self>) -> Result<(), BootFailure> {
        if self.state.lock().is_retired() {
            return Err(BootFailure::Stopped);
        }
        let (root, booting) = self.boot().await?;
        let route = self.install(root)?;
        self.run_hook(&route).await?;
        booting.keep();
        self.resume();
        Ok(())
    }

    /// Makes this the root that the program's reference leads to, and gives that reference.
    fn install(&self, root: Reference) -> Result<Reference, BootFailure> {
        let route = self.state.lock().route.upgrade();
        let route = route.ok_or(BootFailure::Stopped)?;
        if route.interface != *root.interface() {
            return Err(BootFailure::OtherClass {
                expected: route.interface.name.clone(),
                found: root.interface().name.clone(),
            });
        }
        let previous = self.state.lock().root.replace(root);
        drop(previous);
        Ok(Reference(route))
    }

    async fn run_hook(&self, route: &Reference) -> Result<(), BootFailure> {
        let Some(hook) = self.state.lock().hook.clone() else {
            return Ok(());
        };
        let traveller = self.link_policy.decode(Portable::Reference(route.clone()));
        let arguments = Message::list_of(traveller.expect("a language can carry a reference"));
        let chain = Chain::new();
        self.state.lock().hook_call = Some(chain.id);
        let request = hook.call(chain, "", arguments, Destination::ThisProcess);
        let reply = request.reply().await;
        self.state.lock().hook_call = None;
        match reply.status {
            Status::Done => Ok(()),
            _ => Err(BootFailure::Hook(reply)),
        }
    }

    /// Passes on the calls that have waited, in order, and then lets new ones through.
    fn resume(&self) {
        loop {
            let mut state = self.state.lock();
            let (Phase::Starting, Some(root)) = (&state.phase, state.root.clone()) else {
                return;
            };
            let Some(call) = state.waiting.pop_front() else {
                state.phase = Phase::Running;
                return;
            };
            drop(state);
            root.0.submit(call);
        }
    }
}

/// Waits for a worker to end. One that failed before it was marked as supervised has left a warning, which this withdraws.
async fn describe_end(worker: &Worker) -> String {
    let report = worker.handle.ended().await;
    worker.handle.heed();
    match report {
        Ok(_) => "it stopped".to_owned(),
        Err(failure) => failure.text.clone(),
    }
}

impl RestartPolicy {
    /// Adds a death to the recent ones. `None` if they are now too many.
    fn delay_after_death(&self, deaths: &mut VecDeque<Time>) -> Option<Duration> {
        let now = Time::now();
        deaths.retain(|&death| death + self.window > now);
        deaths.push_back(now);
        let doublings = u32::try_from(deaths.len() - 1).unwrap_or(u32::MAX);
        let delay = self.backoff.saturating_mul(2_u32.saturating_pow(doublings));
        (deaths.len() <= self.max_deaths).then_some(delay.min(self.cap))
    }
}

impl fmt::Display for BootFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            BootFailure::Spawn(error) => write!(f, "cannot start a process: {error}"),
            BootFailure::Ended(cause) => f.write_str(cause),
            BootFailure::OtherClass { expected, found } => write!(
                f,
                "the new {found} does not match the installed class {expected}, by name or by selectors"
            ),
            BootFailure::Hook(reply) => match &reply.status {
                Status::Failed { report } => write!(f, "the restart hook failed: {report}"),
                Status::Withdrawn => f.write_str("the restart hook was cancelled"),
                _ => f.write_str("the isolate that set the restart hook has ended"),
            },
            BootFailure::Stopped => f.write_str("the service is stopped"),
        }
    }
}
