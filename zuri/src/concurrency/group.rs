//! What a scope's children share, so that one that fails can cancel the others from its own isolate.

use std::sync::Arc;

use parking_lot::Mutex;
use shared_runtime::isolate::{Failure, FailureKind, Handle};
use shared_runtime::wake::Latch;

#[derive(Default)]
pub struct Group {
    members: Mutex<Members>,
    /// The text of the earliest failure, as any later one may be a result of the cancellation.
    failure: Latch<String>,
}

#[derive(Default)]
struct Members {
    handles: Vec<Arc<Handle>>,
    cancelled: bool,
    ended: bool,
}

impl Group {
    /// Adds the isolate that `start` starts, so that the group cannot end in between. `None` if it has ended.
    pub fn add<E>(
        &self,
        start: impl FnOnce() -> Result<Arc<Handle>, E>,
    ) -> Option<Result<Arc<Handle>, E>> {
        let mut members = self.members.lock();
        if members.ended {
            return None;
        }
        Some(start().inspect(|handle| {
            if members.cancelled {
                handle.cancel();
            }
            members.handles.push(handle.clone());
        }))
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

    /// Waits until a member has failed and all have ended, and gives the earliest failure.
    pub async fn collapsed(&self) -> Failure {
        let text = self.failure.wait().await;
        let mut seen = 0;
        loop {
            let members = self.members_after(seen);
            if members.is_empty() {
                return Failure::new(FailureKind::Error, text.clone());
            }
            for handle in &members {
                handle.ended().await;
            }
            seen += members.len();
        }
    }
}
