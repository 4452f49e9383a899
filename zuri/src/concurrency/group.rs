//! What a scope's children share, so that one that fails can cancel the others from its own isolate.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use shared_runtime::isolate::{Failure, FailureKind, Handle};
use shared_runtime::pool::{self, Time};
use shared_runtime::wake::Latch;

/// How long a scope's body may go on waiting after a child has failed and all have ended. It may be waiting for
/// something outside the scope, or for a message that a child will now never send.
const GRACE_PERIOD: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Group {
    members: Mutex<Members>,
    /// The text of the earliest failure, as any later one may be a result of the cancellation.
    failure: Latch<String>,
    /// When `GRACE_PERIOD` ends.
    deadline: OnceLock<Time>,
}

#[derive(Default)]
struct Members {
    handles: Vec<Arc<Handle>>,
    cancelled: bool,
    ended: bool,
}

impl Group {
    /// A group that takes no members.
    pub fn ended() -> Group {
        let group = Group::default();
        group.members.lock().ended = true;
        group
    }

    /// Calls `start` and adds the isolate that it starts, so that the group cannot end in between.
    /// If the group has ended already, `start` is given `None` and the isolate belongs to no group.
    pub fn add<E>(
        self: &Arc<Group>,
        start: impl FnOnce(Option<Arc<Group>>) -> Result<Arc<Handle>, E>,
    ) -> Result<Arc<Handle>, E> {
        let mut members = self.members.lock();
        if members.ended {
            drop(members);
            return start(None);
        }
        let handle = start(Some(self.clone()))?;
        if members.cancelled {
            handle.cancel();
        }
        members.handles.push(handle.clone());
        Ok(handle)
    }

    pub fn fail(&self, text: &str) {
        self.failure.set(text.to_owned());
        self.cancel();
    }

    pub fn cancel(&self) {
        let mut members = self.members.lock();
        if !std::mem::replace(&mut members.cancelled, true) {
            for handle in &members.handles {
                handle.cancel();
            }
        }
    }

    /// The members that came after the first `seen`.
    fn members_after(&self, seen: usize) -> Vec<Arc<Handle>> {
        let members = self.members.lock();
        members.handles.get(seen..).unwrap_or_default().to_vec()
    }

    /// Likewise, for a caller that has seen the first `seen` end. If there are no others, the group ends.
    pub fn end_or_members_after(&self, seen: usize) -> Vec<Arc<Handle>> {
        let mut members = self.members.lock();
        let rest = members.handles.get(seen..).unwrap_or_default().to_vec();
        members.ended |= rest.is_empty();
        rest
    }

    /// For a group that has ended. A member's result may hold the group, so keeping them would make a cycle.
    pub fn take_members(&self) -> Vec<Arc<Handle>> {
        std::mem::take(&mut self.members.lock().handles)
    }

    /// The one of these members that failed first, and its failure.
    pub fn first_to_fail<'a>(
        &self,
        members: &'a [Arc<Handle>],
    ) -> Option<(&'a Handle, &'a Failure)> {
        let text = self.failure.get()?;
        members.iter().find_map(|handle| {
            let failure = handle.report()?.as_ref().err()?;
            (failure.text == *text).then_some((&**handle, failure))
        })
    }

    /// Waits until a member has failed, all have ended and the grace period is over. Gives the earliest failure.
    pub async fn failed(&self) -> Failure {
        let text = self.failure.wait().await;
        let mut seen = 0;
        loop {
            let members = self.members_after(seen);
            if members.is_empty() {
                break;
            }
            for handle in &members {
                handle.ended().await;
            }
            seen += members.len();
        }
        let deadline = self.deadline.get_or_init(|| Time::now() + GRACE_PERIOD);
        pool::sleep(deadline.since(Time::now())).await;
        Failure::new(FailureKind::Error, text.clone())
    }
}
