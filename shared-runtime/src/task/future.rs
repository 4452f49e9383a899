//! Parks a task on a Rust future: I/O, a lane, another isolate.
//!
//! The future is polled only in its task's turn, so it takes nothing unless the task then gets it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::record::State;
use super::scheduler::Scheduler;
use super::{Awaited, Doorbell, ON_BREAK, ON_ROLL_CALL, Task, Then};
use crate::heap::{Gc, Trace, Tracer, Value};
use crate::io::Shortages;
use crate::pool::Time;
use crate::vm::{Fault, Flow, Outcome, Vm};

/// The main task and a helper.
const FEW_TASKS: usize = 2;

/// How to wait. By default, for as long as it takes, unless the task is cancelled.
#[derive(Clone, Copy, Default)]
pub struct Wait {
    /// Then fails with `Fault::TimedOut`. Zero tries once.
    pub timeout: Option<Duration>,
    /// Whether cancelling the whole isolate fails it, with `Fault::Cancelled`.
    pub interruptible: bool,
    /// Kept alive, and given back when the wait ends.
    pub keep: Value,
    /// What a listing says that it is for.
    pub on: Awaited,
    pub on_cancel: OnCancel,
}

/// What cancelling a task does to its wait for a future.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OnCancel {
    /// The future is dropped. In a task that is cancelled already it is never polled, so it has no effect.
    #[default]
    Abort,
    /// Likewise, but during the task's grace period it is polled once, and succeeds if it is ready.
    TryFirst,
    /// It does not start in a task that is cancelled already, but once started it is waited for. This is for a short
    /// operation that cannot be taken back, such as a rename, which must not be reported as cancelled when it is done.
    /// The future is polled when the task is cancelled.
    Finish,
}

/// A future, and what to do with its output.
pub trait Pending {
    fn poll(self: Pin<&mut Self>, vm: &mut Vm, context: &mut Context, kept: Value)
    -> Poll<Outcome>;

    /// Disposes of one that was ready.
    fn recycle(self: Pin<Box<Self>>, _vm: &mut Vm) {}
}

pin_project! {
    struct Chain<F, T> {
        #[pin]
        future: F,
        then: Option<T>,
    }
}

impl<F: Future, T: FnOnce(&mut Vm, F::Output, Value) -> Outcome> Pending for Chain<F, T> {
    fn poll(
        self: Pin<&mut Self>,
        vm: &mut Vm,
        context: &mut Context,
        kept: Value,
    ) -> Poll<Outcome> {
        let this = self.project();
        this.future
            .poll(context)
            .map(|output| this.then.take().expect("a wait ends once")(vm, output, kept))
    }
}

struct Waiting {
    task: Gc<Task>,
    keep: Value,
    on: Awaited,
    on_cancel: OnCancel,
    interruptible: bool,
    timed_out: bool,
}

/// A slot's waker is reused. A late wake from an earlier wait only causes a needless poll.
#[derive(Default)]
struct Slot {
    waker: Option<Waker>,
    waiting: Option<Waiting>,
    /// Taken out while it is polled.
    pending: Option<Pin<Box<dyn Pending + Send>>>,
}

#[derive(Default)]
pub struct Futures {
    pub doorbell: Option<Arc<Doorbell>>,
    slots: Vec<Slot>,
    vacant: Vec<u32>,
    /// The main task's slot, if little else is going on. Its future wakes the isolate directly, which is cheaper
    /// than ringing, and is polled whenever the isolate runs.
    sole: Option<u32>,
    /// A copy of the doorbell's waker for the isolate.
    job: Option<Waker>,
    shortages: Shortages,
}

impl Futures {
    #[inline(always)]
    fn acquire(&mut self, waiting: Waiting) -> u32 {
        let slot = self.vacant.pop().unwrap_or_else(|| self.add_slot());
        self.slots[slot as usize].waiting = Some(waiting);
        slot
    }

    #[cold]
    fn add_slot(&mut self) -> u32 {
        self.slots.push(Slot::default());
        self.slots.len() as u32 - 1
    }

    #[inline(always)]
    fn waiting(&mut self, slot: u32) -> &mut Waiting {
        self.slots[slot as usize]
            .waiting
            .as_mut()
            .expect("the slot is in use")
    }

    /// Wakers are made on first use, lent for each poll, and put back here.
    #[inline(always)]
    fn waker(&mut self, slot: u32, alone: bool) -> &mut Option<Waker> {
        if alone {
            &mut self.job
        } else {
            &mut self.slots[slot as usize].waker
        }
    }

    #[cold]
    fn new_waker(&self, slot: u32, alone: bool) -> Waker {
        let doorbell = self
            .doorbell
            .as_ref()
            .expect("tasks run only in an isolate");
        if alone {
            doorbell.job().clone()
        } else {
            doorbell.waker(slot)
        }
    }

    /// Forgets one isolate's waits and wakers, ready for the next.
    pub fn clear(&mut self) {
        self.slots.clear();
        self.vacant.clear();
        (self.doorbell, self.sole, self.job) = (None, None, None);
    }

    /// Drops the slot's future, which aborts it.
    #[inline]
    pub fn release(&mut self, slot: u32) {
        self.slots[slot as usize].pending = None;
        self.vacate(slot);
    }

    #[inline(always)]
    fn vacate(&mut self, slot: u32) {
        self.slots[slot as usize].waiting = None;
        self.vacant.push(slot);
        self.sole.take_if(|sole| *sole == slot);
    }

    pub fn must_finish(&mut self, slot: u32) -> bool {
        self.waiting(slot).on_cancel == OnCancel::Finish
    }

    pub fn awaited(&self, slot: u32) -> Awaited {
        self.slots[slot as usize]
            .waiting
            .as_ref()
            .map(|waiting| waiting.on)
            .unwrap_or_default()
    }

    /// The address of the waker that the slot's future was last given.
    pub fn waker_address(&self, slot: u32) -> Option<usize> {
        let waker = if self.sole == Some(slot) {
            &self.job
        } else {
            &self.slots[slot as usize].waker
        };
        waker.as_ref().map(|waker| waker.data().addr())
    }
}

impl Trace for Futures {
    fn trace(&self, tracer: &mut Tracer) {
        self.slots
            .iter()
            .flat_map(|slot| &slot.waiting)
            .for_each(|waiting| waiting.keep.trace(tracer));
    }
}

impl Vm {
    /// Waits for a future, and gives `then` its output and `how.keep`. Both must be `Send`, which
    /// shows that they hold no values.
    #[inline]
    pub fn wait<F, T>(&mut self, how: Wait, future: F, then: T) -> Outcome
    where
        F: Future + Send + 'static,
        T: FnOnce(&mut Vm, F::Output, Value) -> Outcome + Send + 'static,
    {
        self.mind_descriptors();
        self.wait_for(
            how,
            Box::pin(Chain {
                future,
                then: Some(then),
            }),
        )
    }

    /// Has dropped streams collected, if descriptors are running short. For a native that opens one with no `wait`.
    #[inline]
    pub fn mind_descriptors(&mut self) {
        if self.scheduler().futures.shortages.any_new() {
            self.request_major_collection();
        }
    }

    #[inline]
    pub(crate) fn wait_for(&mut self, how: Wait, pending: Pin<Box<dyn Pending + Send>>) -> Outcome {
        let Wait {
            keep,
            on,
            on_cancel,
            interruptible,
            timeout,
        } = how;
        match on_cancel {
            OnCancel::Abort | OnCancel::Finish => self.check_cancelled()?,
            OnCancel::TryFirst => self.check_overdue()?,
        }
        let task = self.current_task();
        let timed_out = timeout.is_some_and(|timeout| timeout.is_zero());
        let slot = self.scheduler().futures.acquire(Waiting {
            task,
            keep,
            on,
            on_cancel,
            interruptible,
            timed_out,
        });
        self.attempt(task, slot, keep, pending).unwrap_or_else(|| {
            let ticket = self.begin_wait(State::Awaiting(slot));
            if let Some(timeout) = timeout {
                self.set_timer(ticket, Time::now() + timeout);
            }
            Err(Flow::PARK)
        })
    }

    /// The turn of a task in `State::Polling`.
    #[inline(always)]
    pub(super) fn poll_again(&mut self, task: Gc<Task>, slot: u32) -> Outcome {
        let futures = &mut self.scheduler().futures;
        let keep = futures.waiting(slot).keep;
        let pending = futures.slots[slot as usize]
            .pending
            .take()
            .expect("its task is polling");
        // `then` may start another wait, which must have a ticket of its own.
        let serial = self[task].serial;
        self.expire_ticket(task, State::Running);
        self.attempt(task, slot, keep, pending).unwrap_or_else(|| {
            let mut edit = self.edit(task);
            (edit.state, edit.serial) = (State::Awaiting(slot), serial);
            Err(Flow::PARK)
        })
    }

    /// Ends the wait and frees the slot, or else leaves the future in it.
    #[inline(always)]
    fn attempt(
        &mut self,
        task: Gc<Task>,
        slot: u32,
        keep: Value,
        mut pending: Pin<Box<dyn Pending + Send>>,
    ) -> Option<Outcome> {
        let Scheduler {
            live,
            main,
            ref ready,
            ref mut futures,
            ..
        } = *self.scheduler();
        let alone = live <= FEW_TASKS && main == Some(task) && ready.is_empty();
        let waker = futures
            .waker(slot, alone)
            .take()
            .unwrap_or_else(|| futures.new_waker(slot, alone));
        let polled = pending
            .as_mut()
            .poll(self, &mut Context::from_waker(&waker), keep);
        *self.scheduler().futures.waker(slot, alone) = Some(waker);
        let outcome = match polled {
            Poll::Ready(outcome) => {
                pending.recycle(self);
                outcome
            }
            Poll::Pending => match self.reason_to_stop(slot) {
                Some(raised) => Err(raised),
                None => {
                    let futures = &mut self.scheduler().futures;
                    futures.slots[slot as usize].pending = Some(pending);
                    futures.sole = if alone {
                        Some(slot)
                    } else {
                        futures.sole.filter(|&sole| sole != slot)
                    };
                    return None;
                }
            },
        };
        self.scheduler().futures.vacate(slot);
        Some(outcome)
    }

    /// Raises, if a wait whose future is not ready must not go on.
    #[inline(always)]
    fn reason_to_stop(&mut self, slot: u32) -> Option<Flow> {
        let Waiting {
            on_cancel,
            interruptible,
            timed_out,
            ..
        } = *self.scheduler().futures.waiting(slot);
        if self.cancellation().is_some() && on_cancel != OnCancel::Finish {
            Some(self.raise_cancellation())
        } else if interruptible && self.is_interrupted() {
            Some(self.fault(Fault::Cancelled { timed_out: false }))
        } else {
            timed_out.then(|| self.fault(Fault::TimedOut))
        }
    }

    /// Drops the future that a task waits on, and has that task run `then` instead. False if it waits on none.
    pub(crate) fn abort_wait(&mut self, task: Gc<Task>, then: Then, value: Value) -> bool {
        let (State::Awaiting(slot) | State::Polling(slot)) = self[task].state else {
            return false;
        };
        self.scheduler().futures.release(slot);
        match self[task].state {
            // It is in the ready queue already.
            State::Polling(_) => self.expire_ticket(task, State::Notified(then, value)),
            _ => self.end_wait(task, State::Notified(then, value)),
        }
        true
    }

    /// How many tasks are waiting on a future.
    #[inline]
    pub(crate) fn awaited_futures(&mut self) -> usize {
        let futures = &self.scheduler().futures;
        futures.slots.len() - futures.vacant.len()
    }

    /// Whether this isolate has been asked to stop.
    #[inline]
    pub fn is_interrupted(&mut self) -> bool {
        self.scheduler()
            .futures
            .doorbell
            .as_ref()
            .is_some_and(|doorbell| doorbell.is_interrupted())
    }

    pub(super) fn time_out_future(&mut self, slot: u32) {
        if let Some(waiting) = &mut self.scheduler().futures.slots[slot as usize].waiting {
            waiting.timed_out = true;
        }
        self.queue_poll(slot);
    }

    #[inline(always)]
    pub(super) fn answer_doorbell(&mut self) {
        if let Some(slot) = self.scheduler().futures.sole {
            self.queue_poll(slot);
        }
        if let Some(rung) = self
            .scheduler()
            .futures
            .doorbell
            .as_ref()
            .and_then(|doorbell| doorbell.answer())
        {
            self.answer_rings(&rung);
        }
    }

    #[inline(never)]
    fn answer_rings(&mut self, rung: &[u32]) {
        let count = self.scheduler().futures.slots.len() as u32;
        for &slot in rung {
            match slot {
                Doorbell::EVERY_SLOT => (0..count).for_each(|slot| self.queue_poll(slot)),
                Doorbell::ROLL_CALL => ON_ROLL_CALL.wait()(self),
                Doorbell::BREAK => ON_BREAK.wait()(self),
                Doorbell::CANCEL_MAIN => {
                    if let Some(main) = self.main_task() {
                        self.cancel(main);
                    }
                }
                Doorbell::STOP => self.answer_stop_request(),
                Doorbell::FIRST_SIGNAL.. => {
                    self.answer_signal((slot - Doorbell::FIRST_SIGNAL) as i32)
                }
                _ => self.queue_poll(slot),
            }
        }
    }

    #[inline(always)]
    pub(super) fn queue_poll(&mut self, slot: u32) {
        let Some(Waiting { task, .. }) = self.scheduler().futures.slots[slot as usize].waiting
        else {
            return;
        };
        if matches!(self[task].state, State::Awaiting(_)) {
            self.edit(task).state = State::Polling(slot);
            self.scheduler().ready.push(task);
        }
    }
}
