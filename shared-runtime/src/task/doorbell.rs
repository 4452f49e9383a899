//! The only part of a scheduler that other threads touch.

use std::sync::Arc;
use std::task::{Wake, Waker};

use smallvec::SmallVec;

use crate::pool;
use crate::wake::sync::{AtomicBool, OnceLock, Ordering, Spin};

#[derive(Default)]
pub struct Doorbell {
    /// Wakes the isolate. One that ends without waiting never sets it.
    job: OnceLock<Waker>,
    /// The slots whose futures want polling.
    slots: Spin<SmallVec<[u32; 4]>>,
    rung: AtomicBool,
    interrupted: AtomicBool,
    retired: AtomicBool,
}

impl Doorbell {
    /// Wakes the isolate, without saying why. Only the isolate calls this, and it must before it first goes idle.
    #[inline]
    pub(crate) fn job(&self) -> &Waker {
        self.job.get().unwrap_or_else(|| self.attach())
    }

    #[cold]
    fn attach(&self) -> &Waker {
        let job = self.job.get_or_init(pool::running_job);
        // Whoever rang before now had nobody to wake.
        if !self.slots.lock().is_empty() {
            job.wake_by_ref();
        }
        job
    }

    /// From now on, interruptible waits fail.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::SeqCst);
        self.ring(Doorbell::EVERY_SLOT);
    }

    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    pub(super) const EVERY_SLOT: u32 = u32::MAX;
    /// Asks the isolate what its tasks are doing.
    pub(crate) const ROLL_CALL: u32 = u32::MAX - 1;
    /// Has the isolate run `ON_BREAK`.
    pub(crate) const BREAK: u32 = u32::MAX - 2;
    /// Says that the process has been asked to stop.
    pub(super) const STOP: u32 = u32::MAX - 3;
    /// Cancels the isolate's main task.
    pub(crate) const CANCEL_MAIN: u32 = u32::MAX - 4;
    /// A signal rings this plus its number.
    pub(super) const FIRST_SIGNAL: u32 = u32::MAX - 256;

    /// Nobody will answer again.
    pub(super) fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn ring(&self, slot: u32) {
        let mut slots = self.slots.lock();
        slots.push(slot);
        self.rung.store(true, Ordering::Relaxed);
        drop(slots);
        if let Some(job) = self.job.get() {
            job.wake_by_ref();
        }
    }

    /// The slots that have rung. One that this misses has also woken the job, which will ask again.
    #[inline]
    pub(super) fn answer(&self) -> Option<SmallVec<[u32; 4]>> {
        let mut slots = self
            .rung
            .load(Ordering::Relaxed)
            .then(|| self.slots.lock())?;
        self.rung.store(false, Ordering::Relaxed);
        Some(std::mem::take(&mut slots))
    }

    pub(super) fn waker(self: &Arc<Doorbell>, slot: u32) -> Waker {
        Arc::new(Button {
            doorbell: self.clone(),
            slot,
        })
        .into()
    }
}

struct Button {
    doorbell: Arc<Doorbell>,
    slot: u32,
}

impl Wake for Button {
    fn wake(self: Arc<Button>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Button>) {
        self.doorbell.ring(self.slot);
    }
}
