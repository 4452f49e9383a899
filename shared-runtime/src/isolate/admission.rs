//! Keeps the number of running isolates to a ceiling that the program chooses, without the deadlocks that
//! a fixed pool of threads would have.
//!
//! 1. There are `size` places. An isolate keeps its place while it waits. The main program has none.
//! 2. One that waits for others with no timeout lends its place to those that are still queued.
//! 3. When nothing at all can run, one more is admitted at once.
//! 4. When all that are admitted have waited a second on anything but a sleep, one more is admitted.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use slab::Slab;

use super::job::{self, Own, Standing};
use super::{Dialect, Handle, Report, Work, any_ended};
use crate::pool::{self, Job, Rest, Time, Turn, Wakeup};
use crate::vm::Vm;
use crate::wake::{Monitor, Queue};

const PATIENCE: Duration = Duration::from_secs(1);
const LOOKS: u32 = 4;

struct Admission {
    /// Chosen by `configure`, or else on first use.
    size: Option<usize>,
    fixed: bool,
    shut: bool,
    /// May still hold isolates that have started in a lent place.
    queue: VecDeque<Arc<Handle>>,
    counts: Counts,
    unfinished: usize,
    admitted: Slab<Arc<Handle>>,
    watching: bool,
}

#[derive(Clone, Copy)]
pub struct Counts {
    /// Places in use.
    pub active: usize,
    pub queued: usize,
    /// The most places ever in use, up to the size.
    pub started: usize,
}

static STATE: Monitor<Admission> = Monitor::new(Admission {
    size: None,
    fixed: false,
    shut: false,
    queue: VecDeque::new(),
    counts: Counts { active: 0, queued: 0, started: 0 },
    unfinished: 0,
    admitted: Slab::new(),
    watching: false,
});

impl Admission {
    fn size(&mut self) -> usize {
        self.fixed = true;
        *self.size.get_or_insert_with(pool::cpu_count)
    }

    /// False if it has started already.
    fn start(&mut self, handle: &Arc<Handle>, standing: fn(usize) -> Standing) -> bool {
        let Some((dialect, work)) = handle.unstarted.lock().take() else { return false };
        self.counts.queued -= 1;
        let key = self.admitted.insert(handle.clone());
        job::start(dialect, work, handle.clone(), standing(key));
        true
    }

    /// Gives the oldest queued isolate a place, even one too many. False if none is queued.
    fn admit(&mut self) -> bool {
        while let Some(handle) = self.queue.pop_front() {
            if self.start(&handle, Standing::Placed) {
                self.counts.active += 1;
                self.counts.started = self.counts.started.max(self.counts.active).min(self.size());
                return true;
            }
        }
        false
    }

    fn fill_places(&mut self) {
        while self.counts.active < self.size() && self.admit() {}
    }
}

/// Sets the number of places. False, changing nothing, once the size has been used.
pub fn configure(size: usize) -> bool {
    let mut state = STATE.lock();
    if !state.fixed {
        state.size = Some(size.max(1));
    }
    !state.fixed
}

/// The number of places, which this fixes.
pub fn size() -> usize {
    STATE.lock().size()
}

pub fn counts() -> Counts {
    STATE.lock().counts
}

/// Queues an isolate. `None` after `shut_down`.
pub fn submit(dialect: &'static Dialect, work: Box<dyn Work>) -> Option<Arc<Handle>> {
    let handle = Arc::new(Handle { unstarted: Some((dialect, work)).into(), ..Handle::default() });
    let mut state = STATE.lock();
    if state.shut {
        return None;
    }
    state.queue.push_back(handle.clone());
    state.counts.queued += 1;
    state.unfinished += 1;
    state.fill_places();
    if state.counts.queued > 0 && !std::mem::replace(&mut state.watching, true) {
        pool::spawn(Box::new(Watchdog { stamp: None, looks: 0 }));
    }
    Some(handle)
}

/// The counts change with the report, so whoever sees the one sees the other.
pub(super) fn leave(handle: &Handle, report: Report, standing: Standing) {
    let mut state = STATE.lock();
    handle.report.set(report);
    state.counts.active -= usize::from(matches!(standing, Standing::Placed(_)));
    if let Standing::Placed(key) | Standing::Borrowing(key) = standing {
        state.admitted.remove(key);
    }
    state.unfinished -= 1;
    state.fill_places();
    if state.unfinished == 0 {
        state.wake_all(Queue::Readers);
    }
}

/// Refuses new isolates, for good.
pub fn shut_down() {
    STATE.lock().shut = true;
}

pub fn is_shut_down() -> bool {
    STATE.lock().shut
}

/// Waits until every isolate that was submitted has ended.
pub async fn drained() {
    STATE.until(Queue::Readers, |state| (state.unfinished == 0).then_some(())).await;
}

/// Whether a wait for other isolates lends this one's place to them.
pub fn lends(vm: &mut Vm, timeout: Option<Duration>) -> bool {
    timeout.is_none() && vm.state::<Own>().admitted
}

fn lend_to(handle: &Arc<Handle>) -> bool {
    let queued = handle.unstarted.lock().is_some();
    queued && STATE.lock().start(handle, Standing::Borrowing)
}

/// Waits for all of these to end. With `lend`, runs those that are still queued in the caller's place.
pub async fn join_all(handles: &[Arc<Handle>], lend: bool) {
    for handle in handles {
        if lend && lend_to(handle) {
            handle.ended().await;
        }
    }
    // The last is likely to end last, and then the waiter is woken only once.
    for handle in handles.iter().rev() {
        handle.ended().await;
    }
}

/// Waits for one of these to end, and gives its index.
pub async fn join_any(handles: &[Arc<Handle>], lend: bool) -> usize {
    if lend && handles.iter().all(|handle| handle.report().is_none()) {
        handles.iter().any(lend_to);
    }
    any_ended(handles).await
}

/// Rule 3. False if nothing is queued.
pub(crate) fn relieve() -> bool {
    STATE.lock().admit()
}

/// Rule 4. It runs only while something is queued.
struct Watchdog {
    /// The sum of the admitted isolates' stamps, if all were blocked at the last look.
    stamp: Option<u64>,
    looks: u32,
}

impl Job for Watchdog {
    fn run(&mut self, _: &mut Turn) -> Rest {
        let mut state = STATE.lock();
        if state.counts.queued == 0 {
            state.watching = false;
            return Rest::Done;
        }
        let stamp: Option<u64> = state.admitted.iter().map(|(_, handle)| handle.blocked_stamp()).sum();
        self.looks = if stamp.is_some() && stamp == self.stamp { self.looks + 1 } else { 0 };
        self.stamp = stamp;
        if self.looks >= LOOKS {
            state.admit();
        }
        Rest::Idle(Some(Wakeup { at: Time::now() + PATIENCE / LOOKS, weak: true }))
    }
}
