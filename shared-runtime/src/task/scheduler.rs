//! Takes ready tasks in turn, and runs each until it parks, ends or is preempted.

mod watched;

use std::sync::Arc;

use super::future::Futures;
use super::ready::Ready;
use super::record::{Berth, NO_ARGUMENT, Start, State};
use super::signals::Signals;
use super::stop::Stopping;
use super::timers::Timers;
use super::{Doorbell, Ending, Manners, Task};
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::object;
use crate::vm::{Flow, Language, Outcome, Stack, Stop, Vm};

/// How many safepoints pass between looks at timers and the pool: a few microseconds' worth.
const FUEL: i32 = 1024;
/// A task that keeps to itself earns turns up to this long, as leaving compiled code is not free.
pub(super) const LONG_FUEL: i32 = 16 * 1024;
/// A preemptive turn, in safepoints, while other tasks are ready.
pub(super) const SHARED_FUEL: i32 = 200;
/// Roughly how many bytes a native gets through in the time between two safepoints.
const BYTES_PER_FUEL: usize = 64;
/// Tasks that only ever park still look at timers and the pool once in this many turns.
const TURNS: usize = 64;
/// With more tasks than this, their memory matters more than their first turns do.
const CROWD: usize = 10_000;
/// A longer queue of ready tasks does not fit in the cache.
const CACHED_TASKS: usize = 2048;
const SPARE_STACKS: usize = 256;
const SPARE_STACK_SLOTS: usize = 64;

#[derive(Default)]
pub struct Scheduler {
    pub(super) manners: Manners,
    pub(super) ready: Ready,
    /// Its coroutine is in the VM. Between calls of `run_tasks`, it is one that ran out of fuel.
    pub(super) current: Option<Gc<Task>>,
    pub(super) newest: Option<Gc<Berth>>,
    /// How many tasks have been made, and how many have been started and not ended.
    pub(super) made: u32,
    pub(super) live: usize,
    /// Stays set after it ends, while the others drain.
    pub(super) main: Option<Gc<Task>>,
    pub(super) timers: Timers,
    pub(super) futures: Futures,
    pub(super) signals: Signals,
    pub(super) stop: Stopping,
    /// Whether others were ready when the current task was last refuelled.
    pub(super) contested: bool,
    /// The length of the current task's next uncontested stretch.
    stretch: i32,
    /// How many times running the current task has been let off preemption.
    reprieves: i32,
    spare_stacks: Vec<Stack>,
}

object!(Scheduler: ready, current, newest, main, timers, futures, signals, stop);

pub enum Pause {
    /// There is more to do, after a look at the pool.
    Busy,
    /// There is more to do, once the pool has chosen which isolate goes next.
    Yield,
    /// Every task is waiting. Unless it `worked`, none has got any further.
    Idle { worked: bool },
    /// The isolate has stopped.
    Ended(Ending),
}

impl Vm {
    pub(crate) fn with_scheduler(language: &'static dyn Language) -> Vm {
        Vm::new(language, Box::<Scheduler>::default())
    }

    /// Starts a main task that calls `callee`. Any tasks from before are abandoned.
    pub(crate) fn begin_tasks(&mut self, manners: Manners, doorbell: Arc<Doorbell>, callee: Value) {
        let main = self.new_task(ClassId::INTERNAL, callee, &[]);
        let scheduler = self.scheduler();
        (
            scheduler.manners,
            scheduler.main,
            scheduler.futures.doorbell,
        ) = (manners, Some(main), Some(doorbell));
        scheduler.stop.leader = Some(main);
        self.spawn(main);
    }

    /// Abandons every task, and aborts what they wait for.
    pub(crate) fn end_tasks(&mut self) {
        let scheduler = self.scheduler();
        scheduler.ready.rearrange().clear();
        (
            scheduler.newest,
            scheduler.main,
            scheduler.made,
            scheduler.live,
        ) = Default::default();
        scheduler
            .futures
            .doorbell
            .iter()
            .for_each(|doorbell| doorbell.retire());
        (scheduler.timers, scheduler.signals) = Default::default();
        scheduler.stop = Stopping::default();
        scheduler.futures.clear();
    }

    pub fn main_task(&mut self) -> Option<Gc<Task>> {
        self.scheduler().main
    }

    pub(crate) fn run_tasks(&mut self) -> Pause {
        if watched::is_watched() {
            return self.take_watched_step();
        }
        self.answer_doorbell();
        self.fire_timers();
        let mut carried_on = self
            .scheduler()
            .current
            .and_then(|task| self.carry_on(task));
        let mut worked = false;
        for _ in 0..TURNS {
            let Some((task, outcome)) = carried_on.take().or_else(|| self.next_turn()) else {
                return Pause::Idle { worked };
            };
            worked |= outcome != Err(Flow::PARK);
            match self.run(outcome) {
                Stop::Parked => self.set_aside(task),
                Stop::Interrupted => return Pause::Busy,
                Stop::Ended(ending) => {
                    if let Some(ending) = self.finish(task, ending) {
                        return Pause::Ended(ending);
                    }
                }
            }
        }
        Pause::Busy
    }

    #[inline(always)]
    fn next_turn(&mut self) -> Option<(Gc<Task>, Outcome)> {
        self.collect_if_due();
        let scheduler = self.scheduler();
        let task = scheduler.ready.pop()?;
        if scheduler.ready.len() > CACHED_TASKS {
            scheduler.ready[4].prefetch();
        }
        (scheduler.current, scheduler.stretch) = (Some(task), FUEL);
        self.refuel_turn();
        if let Some(berth) = self[task].berth {
            self.swap_coroutines(berth);
        }
        let state = std::mem::replace(&mut self.edit(task).state, State::Running);
        self.watch_cleanups(false);
        if self[task].is_cancelled() && !matches!(state, State::Interrupted | State::Starting(_)) {
            self.resume_cancelled();
        }
        let outcome = match state {
            State::Woken(value) => Ok(value),
            State::Received(handoff) => Ok(self.accept(handoff)),
            State::Notified(then, value) => then(self, value),
            State::Polling(slot) => self.poll_again(task, slot),
            State::Interrupted => self.checkpoint().and_then(|()| self.retry()),
            State::Starting(Start { callee, argument }) => {
                if self.running().stack.capacity() == 0 {
                    self.running().stack = self.scheduler().spare_stacks.pop().unwrap_or_default();
                }
                if self[task].is_cancelled() && self.scheduler().manners.preemptive {
                    self.running().stack.prepare(0);
                    self.check_cancelled().map(|()| Value::NIL)
                } else {
                    self.start(
                        callee,
                        Some(argument).filter(|&it| it != NO_ARGUMENT).as_slice(),
                    )
                }
            }
            _ => unreachable!("only a ready task is queued"),
        };
        Some((task, outcome))
    }

    /// Deals with a task that ran out of fuel. `None` if it is preempted.
    #[inline(always)]
    fn carry_on(&mut self, task: Gc<Task>) -> Option<(Gc<Task>, Outcome)> {
        let scheduler = self.scheduler();
        if !scheduler.contested || scheduler.ready.is_empty() {
            scheduler.stretch = LONG_FUEL.min(scheduler.stretch * 2);
            self.refuel_turn();
            if self.scheduler().stop.is_requested() {
                self.preempt_if_in_the_way(task);
            }
        } else if self
            .routines()
            .next()
            .is_some_and(|routine| routine.library)
        {
            // Try again soon, after a varying count, so as not to fall in step with a loop.
            let reprieves = &mut self.scheduler().reprieves;
            *reprieves = (*reprieves + 1) % FUEL;
            let fuel = *reprieves / 4;
            self.refuel(fuel);
            // Compiled code may have no safepoint outside the library.
            self.linger();
        } else {
            self.set_aside(task);
            self.edit(task).state = State::Interrupted;
            let scheduler = self.scheduler();
            scheduler.ready.push(task);
            scheduler.reprieves = 0;
            return None;
        }
        Some((task, self.checkpoint().and_then(|()| self.retry())))
    }

    /// A task is preempted only after a whole short turn with others waiting, so one that has just
    /// spawned or woken another always gets a little further first.
    #[inline(always)]
    fn refuel_turn(&mut self) {
        let scheduler = self.scheduler();
        scheduler.contested = scheduler.manners.preemptive && !scheduler.ready.is_empty();
        let fuel = if scheduler.contested {
            SHARED_FUEL
        } else {
            scheduler.stretch
        };
        self.refuel(fuel);
    }

    /// Uses up fuel for a native that works through this many bytes. A loop of slow natives passes few safepoints, so
    /// it would otherwise put off deadlines and signals for a long time.
    #[inline]
    pub fn spend_fuel_on(&mut self, bytes: usize) {
        let cost = i32::try_from(bytes / BYTES_PER_FUEL).unwrap_or(i32::MAX);
        if cost > 0 {
            let left = self.fuel_left().max(0);
            let spent = cost.min(left);
            self.refuel(left - spent);
            // A clock that counts fuel is charged for the rest too.
            if let Some(clock) = crate::pool::work_clock() {
                clock.charge(cost.saturating_sub(spent));
            }
        }
    }

    /// Ends a long stretch early, because the running task has given another something to do.
    #[inline(always)]
    pub(crate) fn hurry(&mut self) {
        if self.fuel > FUEL {
            (self.fuel, self.scheduler().stretch) = (FUEL, FUEL / 2);
        }
    }

    /// Likewise for another isolate, which may be waiting for this one to look at the pool.
    #[inline(always)]
    pub(crate) fn hurry_to_pool(&mut self) {
        if self.fuel > SHARED_FUEL {
            (self.fuel, self.scheduler().stretch) = (SHARED_FUEL, FUEL / 2);
        }
    }

    #[inline(always)]
    fn set_aside(&mut self, task: Gc<Task>) {
        match self[task].berth {
            Some(berth) => self.swap_coroutines(berth),
            None => self.set_aside_first(task),
        }
        self.scheduler().current = None;
    }

    /// In a crowd, a task keeps only the part of its stack that is in use, and the next one has the rest.
    #[inline(never)]
    fn set_aside_first(&mut self, task: Gc<Task>) {
        let berth = self.give_berth(task);
        self.swap_coroutines(berth);
        if self.scheduler().live > CROWD
            && self[berth].coroutine.stack.capacity() <= SPARE_STACK_SLOTS
        {
            let (running, heap) = self.running_and_heap();
            let own = &mut heap.edit(berth).coroutine.stack;
            let fitted = own.take_fitted();
            running.stack = std::mem::replace(own, fitted);
        }
    }

    #[inline(always)]
    fn swap_coroutines(&mut self, berth: Gc<Berth>) {
        let (running, heap) = self.running_and_heap();
        running.swap(&mut heap.edit(berth).coroutine);
    }

    /// Gives the isolate's ending, if this is it.
    #[inline(always)]
    fn finish(&mut self, task: Gc<Task>, ending: Ending) -> Option<Ending> {
        self.keep_stack(task);
        let scheduler = self.scheduler();
        scheduler.current = None;
        let is_leader = scheduler.stop.leader == Some(task);
        let is_awaited = scheduler.stop.is_draining() && self[task].group.is_none();
        self.retire(task, ending);
        if is_leader {
            self.cancel_remaining()
        } else if is_awaited {
            self.ended_while_draining(task)
        } else {
            None
        }
    }

    /// An ended task's stack stays in the VM for the next new one. Any that it displaced joins the spares.
    #[inline(always)]
    fn keep_stack(&mut self, task: Gc<Task>) {
        let stack = &mut self.running().stack;
        match stack.capacity() {
            0..=SPARE_STACK_SLOTS => stack.clear(),
            _ => *stack = Stack::default(),
        }
        if let Some(berth) = self[task].berth {
            let displaced = std::mem::take(&mut self.edit(berth).coroutine.stack);
            let spares = &mut self.scheduler().spare_stacks;
            if spares.len() < SPARE_STACKS && displaced.capacity() > 0 {
                spares.push(displaced);
            }
        }
    }
}
