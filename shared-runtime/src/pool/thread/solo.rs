//! The pool of a simulated run: one thread, which gives jobs one short step at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{Thread, work_is_visible};
use crate::io::{output, signal};
use crate::pool::clock::WorkClock;
use crate::pool::{JobCell, POOL, Rank, Time, chance};
use crate::wake::Outside;

pub fn work_alone(first: Arc<JobCell>, clock: &WorkClock, on_stall: fn()) -> ! {
    let (mut thread, mut ready) = (Thread::enter(), VecDeque::from([first]));
    loop {
        clock.keep_pace();
        POOL.timers.fire();
        output::flush_if_late();
        signal::look();
        // An outside thread queues its job before it lets go, so this is read before the queues.
        let outside = Outside::any();
        ready.extend(std::iter::from_fn(|| {
            thread
                .local
                .seat
                .take_near()
                .or_else(|| thread.pick_queued(0))
        }));
        match take_next(&mut ready) {
            Some(job) => ready.extend(thread.give_turn(job)),
            None if outside || POOL.timers.any_firm() => pass_time(clock, outside),
            None => on_stall(),
        }
    }
}

fn take_next(ready: &mut VecDeque<Arc<JobCell>>) -> Option<Arc<JobCell>> {
    let Some(mut chance) = chance().filter(|_| !ready.is_empty()) else {
        return ready.pop_front();
    };
    let index = chance.choose(ready.len(), |chance, at| {
        if ready[at].rank.load(Relaxed) == 0 {
            ready[at].rank.store(chance.new_rank().0, Relaxed);
        }
        Rank(ready[at].rank.load(Relaxed))
    });
    let job = ready.swap_remove_back(index)?;
    job.rank
        .store(chance.next_rank(Rank(job.rank.load(Relaxed))).0, Relaxed);
    Some(job)
}

/// The world outside keeps real time. So while it is awaited, even virtual time must not jump to a timeout.
fn pass_time(clock: &WorkClock, outside: bool) {
    let gap = POOL.timers.earliest().map(|due| due.since(Time::now()));
    if let Some(gap) = gap.filter(|_| clock.is_virtual && !outside) {
        return clock.skip(gap);
    }
    let start = Instant::now();
    output::flush();
    signal::before_sleep();
    POOL.sleep
        .nap(gap, || work_is_visible(0) || outside && !Outside::any());
    clock.skip(gap.into_iter().fold(start.elapsed(), Ord::min));
}
