//! What the rest of the program holds of an isolate.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::admission::Unstarted;
use super::places::Claim;
use super::process::ChildProcess;
use super::{Dialect, Report, Work, job};
use crate::lane::first_ready;
use crate::task::{Doorbell, Notice};
use crate::wake::{Latch, Spin};

#[derive(Default)]
pub struct Handle {
    pub(super) report: Latch<Report>,
    pub(super) doorbell: Arc<Doorbell>,
    /// Taken by whoever starts it.
    pub(super) unstarted: Spin<Option<Unstarted>>,
    pub(super) claim: Claim,
    /// How many spawns away from the main program it is, if it went through `admission`. It saturates.
    pub(super) depth: u8,
    pub(super) process: Option<Arc<ChildProcess>>,
    /// From just before it reports a failure until that is heeded.
    pub(super) notice: Spin<Option<Notice>>,
    /// Whether a service answers for it, so that no failure of its own needs a warning.
    pub(super) is_supervised: AtomicBool,
}

impl Handle {
    /// Roughly what holding one keeps alive, once its isolate has ended.
    pub const FOOTPRINT: usize = 1024;

    /// Starts an isolate on the pool at once. See `admission` for one that may have to queue.
    pub fn spawn(dialect: &'static Dialect, work: Box<dyn Work>) -> Arc<Handle> {
        let handle = Arc::new(Handle::default());
        job::start(dialect, work, handle.clone(), false);
        handle
    }

    /// `None` until it has ended.
    #[inline]
    pub fn report(&self) -> Option<&Report> {
        self.report.get()
    }

    pub async fn ended(&self) -> &Report {
        self.report.wait().await
    }

    pub(super) fn give_notice(&self, notice: impl FnOnce() -> Notice) {
        if !self.is_supervised.load(Ordering::SeqCst) {
            *self.notice.lock() = Some(notice());
        }
    }

    /// The program has been told how it ended, so a failure needs no warning.
    #[inline]
    pub fn heed(&self) {
        if let Some(Err(_)) = self.report() {
            let notice = self.notice.lock().take();
            notice.into_iter().for_each(Notice::withdraw);
        }
    }

    /// The addresses of the wakers that wait for it to end.
    pub(crate) fn joiners(&self) -> Vec<usize> {
        self.report.waiters()
    }

    /// Asks it to stop: `Vm::is_interrupted` turns true in it, and its interruptible waits fail.
    pub fn cancel(&self) {
        self.doorbell.interrupt();
    }

    /// Cancels its main task, which ends it once that has run its cleanups. This does nothing to a process.
    pub fn cancel_main_task(&self) {
        self.doorbell.ring(Doorbell::CANCEL_MAIN);
    }

    /// Has it run `ON_BREAK`, however busy it is.
    pub(crate) fn break_in(&self) {
        self.doorbell.ring(Doorbell::BREAK);
    }

    pub fn is_cancelled(&self) -> bool {
        self.doorbell.is_interrupted()
    }

    /// That of the child process that it runs in, if it does.
    pub fn process_id(&self) -> Option<u32> {
        self.process.as_deref().map(ChildProcess::id)
    }

    /// `None` unless it runs in a child process.
    pub fn kill(&self) -> Option<std::io::Result<()>> {
        self.process.as_deref().map(ChildProcess::kill)
    }
}

/// The index of the first of these to have ended.
pub async fn any_ended(handles: &[Arc<Handle>]) -> usize {
    first_ready(handles.iter().map(|handle| handle.ended()))
        .await
        .0
}
