//! Decides when an isolate gives up its place in the pool, and when it takes one again.
//!
//! Each isolate decides for itself, whenever it goes idle or runs out of fuel. It gives up its place once it has been
//! waiting or polling, on and off, for `WAITING_TIME`. It takes one again once it has computed for `BUSY_TIME`.
//!
//! If a queued isolate gets in because a place is given up, or because nothing else can run, the pool was *starved*.
//! Then for a while every isolate gives up its place as soon as it waits, so that a long queue of isolates that will
//! only wait starts quickly.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::admission::{PLACES, size};
use super::job::Own;
use super::places::Claim;
use crate::io::Process;
use crate::pool::Time;
use crate::vm::Vm;

const WAITING_TIME: Duration = Duration::from_millis(50);
const BUSY_TIME: Duration = Duration::from_millis(10);
/// How long the pool counts as starved.
const STARVED_TIME: Duration = Duration::from_millis(250);
/// The longest sleep that counts as work.
const SHORT_SLEEP: Duration = Duration::from_millis(500);
/// An isolate that polls in vain this many times within `SPIN_TIME` is waiting, though it never goes idle.
const SPIN_POLLS: u32 = 64;
const SPIN_TIME: Duration = Duration::from_millis(5);

/// In nanoseconds on the pool's clock.
static STARVED_UNTIL: AtomicU64 = AtomicU64::new(0);

pub(super) fn note_starved(now: Time) {
    STARVED_UNTIL.store((now + STARVED_TIME).nanos(), Ordering::Relaxed);
}

fn is_starved(now: Time) -> bool {
    now.nanos() < STARVED_UNTIL.load(Ordering::Relaxed)
}

/// What an isolate has been doing lately.
#[derive(Default)]
pub(super) struct Tenure {
    /// Its first wait since it was last busy.
    waiting_since: Option<Time>,
    /// Whether it has run out of fuel since its last wait. Every send ends a turn early, so once proves nothing.
    has_refuelled: bool,
    /// When it ran out of fuel for the second time since its last wait.
    computing_since: Option<Time>,
    /// How much of its waiting counts as work, because of a short sleep.
    allowance: Option<Duration>,
    /// The last program that it started, until that has ended, and how much waiting for it counts as work.
    child: Option<(Process, Duration)>,
    /// Whether it has slept or polled in vain, so that a sleep is probably part of a polling loop.
    is_poller: bool,
    /// How many polls have found nothing. It wraps.
    empty_polls: u32,
    /// When the present batch of `SPIN_POLLS` began.
    batch_start: Option<Time>,
    is_spinning: bool,
}

impl Tenure {
    /// The isolate is about to wait. If it keeps its place for now, gives the time at which to call this again.
    #[inline]
    pub fn on_wait(&mut self, claim: &Claim) -> Option<Time> {
        self.has_refuelled = false;
        self.computing_since = None;
        if !claim.is_held() {
            return None;
        }
        let now = Time::now();
        let since = *self.waiting_since.get_or_insert(now);
        self.child.take_if(|(child, _)| child.has_ended());
        let child_allowance = self.child.as_ref().map(|&(_, allowance)| allowance);
        let limit = match self.allowance.max(child_allowance) {
            Some(allowance) => allowance + WAITING_TIME,
            None if is_starved(now) => Duration::ZERO,
            None => WAITING_TIME,
        };
        let deadline = Some(since + limit).filter(|&deadline| deadline > now);
        if deadline.is_none() && PLACES.give_up(size(), claim) {
            note_starved(now);
        }
        match self.child {
            // Nothing wakes it when the program ends, unless that is what it waits for.
            Some(_) => deadline.map(|deadline| deadline.min(now + WAITING_TIME)),
            None => deadline,
        }
    }

    /// The isolate has run out of fuel. True if it is only spinning, and should let others run.
    #[inline]
    pub fn on_out_of_fuel(&mut self, claim: &Claim) -> bool {
        if std::mem::take(&mut self.is_spinning) {
            self.on_wait(claim);
            return true;
        }
        let is_computing = std::mem::replace(&mut self.has_refuelled, true);
        if is_computing && (self.waiting_since.is_some() || !claim.is_held()) {
            let now = Time::now();
            if now >= *self.computing_since.get_or_insert(now) + BUSY_TIME {
                self.waiting_since = None;
                PLACES.take_back(claim);
            }
        }
        false
    }
}

/// The running isolate has started a program. While that runs, at most `duration` of waiting counts as work.
pub fn keep_place_for_child(vm: &mut Vm, child: &Process, duration: Duration) {
    vm.state::<Own>().tenure.child = Some((child.clone(), duration));
}

/// The running isolate is about to sleep. A single short sleep counts as work, as it needs no other isolate to end.
pub fn note_sleep(vm: &mut Vm, duration: Duration) {
    let tenure = &mut vm.state::<Own>().tenure;
    let was_poller = std::mem::replace(&mut tenure.is_poller, true);
    if !was_poller && duration <= SHORT_SLEEP && !is_starved(Time::now()) {
        tenure.allowance = Some(duration);
    }
}

/// The running isolate has asked whether something has happened, and it has not.
#[inline]
pub fn note_empty_poll(vm: &mut Vm) {
    let tenure = &mut vm.state::<Own>().tenure;
    tenure.is_poller = true;
    tenure.empty_polls = tenure.empty_polls.wrapping_add(1);
    if tenure.empty_polls.is_multiple_of(SPIN_POLLS) {
        let now = Time::now();
        let batch_start = tenure.batch_start.replace(now);
        tenure.is_spinning |= batch_start.is_some_and(|start| now < start + SPIN_TIME);
    }
}
