//! The scheduler of a run that is seeded, traced or on virtual time. It takes one step at a time, and keeps all
//! that those cost out of the usual loop.

use foldhash::HashMap;

use super::Pause;
use crate::heap::Gc;
use crate::object;
use crate::pool::{self, Rank};
use crate::task::Task;
use crate::task::record::State;
use crate::vm::probe::{self, Event};
use crate::vm::{Flow, Outcome, Stop, Vm};

/// Who goes first, in a seeded run.
#[derive(Default)]
struct Order {
    /// By task number.
    ranks: HashMap<u32, Rank>,
    /// How many tasks at the front of the queue must start before any other runs, for each eager group that has some.
    eager: Vec<usize>,
}

object!(Order);

#[inline(always)]
pub(super) fn is_watched() -> bool {
    pool::work_clock().is_some() || probe::is_on()
}

impl Vm {
    #[cold]
    #[inline(never)]
    pub(super) fn take_watched_step(&mut self) -> Pause {
        probe::tell(|| Event::Entered(self));
        self.answer_doorbell();
        self.fire_timers();
        let Some((task, outcome)) = self.next_step() else {
            return Pause::Idle { worked: false };
        };
        let worked = outcome != Err(Flow::PARK);
        // A cancelled task keeps the fuel of its grace period.
        if let Some(mut chance) = pool::chance().filter(|_| !self[task].is_cancelled()) {
            self.refuel(chance.fuel());
        }
        let fuel = self.fuel_left();
        let stop = self.run(outcome);
        pool::work_clock()
            .into_iter()
            .for_each(|clock| clock.charge(fuel - self.fuel_left()));
        self.rank_again(task, &stop);
        match stop {
            Stop::Interrupted => {}
            Stop::Parked => {
                probe::tell(|| Event::Parked(self));
                self.set_aside(task);
            }
            Stop::Ended(ending) => {
                probe::tell(|| Event::Ended);
                if let Some(ending) = self.finish(task, ending) {
                    *self.state() = Order::default();
                    return Pause::Ended(ending);
                }
            }
        }
        match self.scheduler() {
            scheduler if scheduler.current.is_none() && scheduler.ready.is_empty() => {
                Pause::Idle { worked }
            }
            _ if pool::work_clock().is_some() => Pause::Yield,
            _ => Pause::Busy,
        }
    }

    fn next_step(&mut self) -> Option<(Gc<Task>, Outcome)> {
        let scheduler = self.scheduler();
        let (current, preemptive) = (scheduler.current, scheduler.manners.preemptive);
        scheduler.contested |= preemptive && pool::chance().is_some();
        if let Some(step) = current.and_then(|task| self.carry_on(task)) {
            return Some(step);
        }
        // Otherwise a signal's handler has interrupted the task, which must not simply be chosen again.
        if preemptive || current.is_none() {
            self.bring_forward();
        }
        let next = *self.scheduler().ready.front()?;
        probe::tell(|| Event::Resumed(self, next.value()));
        self.next_turn()
    }

    /// Moves the task that the seed chooses to the front of the queue.
    fn bring_forward(&mut self) {
        let Some(mut chance) = pool::chance().filter(|_| !self.scheduler().ready.is_empty()) else {
            return;
        };
        let eager = self.state::<Order>().eager.pop();
        self.state::<Order>()
            .eager
            .extend(eager.map(|count| count - 1).filter(|&left| left > 0));
        let chosen = chance.choose(
            eager.unwrap_or(self.scheduler().ready.len()),
            |chance, at| {
                let task = self.scheduler().ready[at];
                let number = self[task].number;
                *self
                    .state::<Order>()
                    .ranks
                    .entry(number)
                    .or_insert_with(|| chance.new_rank())
            },
        );
        self.scheduler().ready.rearrange().swap(0, chosen);
    }

    fn rank_again(&mut self, task: Gc<Task>, stop: &Stop) {
        let Some(mut chance) = pool::chance() else {
            return;
        };
        let Task { number, state, .. } = self[task];
        let eager = match state {
            State::Supervising(group) => self[group].eager_count(),
            _ => None,
        };
        let order = self.state::<Order>();
        order.eager.extend(eager);
        match (stop, state, order.ranks.remove(&number)) {
            (Stop::Ended(_), ..) => None,
            // It has yielded, to let the others run.
            (_, State::Woken(_), _) => order.ranks.insert(number, chance.last_rank()),
            (_, _, rank) => {
                rank.and_then(|rank| order.ranks.insert(number, chance.next_rank(rank)))
            }
        };
    }
}
