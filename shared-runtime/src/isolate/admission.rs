//! Keeps the number of running isolates to a ceiling that the program chooses, without the deadlocks that
//! a fixed pool of threads would have.
//!
//! 1. There are `size` places. An isolate keeps its place while it waits. The main program has none.
//! 2. One that waits for others with no timeout lends its place to those that are still queued.
//! 3. When nothing at all can run, one more is admitted at once.
//! 4. When all that are admitted have waited a second on anything but a sleep, one more is admitted.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use super::job::{self, Own, Standing};
pub use super::places::Counts;
use super::places::{Arrival, Entrant, Places};
use super::{Dialect, Handle, Report, Work, any_ended, roster};
use crate::pool::{self, Job, Rest, Time, Turn, Wakeup};
use crate::vm::Vm;
use crate::wake::{Monitor, Queue};

const PATIENCE: Duration = Duration::from_secs(1);
const LOOKS: u32 = 4;

static PLACES: LazyLock<Places<Arc<Handle>>> = LazyLock::new(Places::default);
/// What `configure` last chose, or zero.
static CHOSEN_SIZE: AtomicUsize = AtomicUsize::new(0);
static SIZE: OnceLock<usize> = OnceLock::new();
/// Where `drained` waits.
static DRAINING: Monitor<()> = Monitor::new(());
/// Whether there is a `Watchdog`.
static WATCHING: AtomicBool = AtomicBool::new(false);

impl Entrant for Arc<Handle> {
    #[inline]
    fn start(self) -> bool {
        let Some((dialect, work)) = self.unstarted.lock().take() else {
            return false;
        };
        job::start(dialect, work, self, Standing::Placed);
        true
    }
}

/// Sets the number of places. False, changing nothing, once the size has been used.
pub fn configure(size: usize) -> bool {
    CHOSEN_SIZE.store(size.max(1), Ordering::SeqCst);
    SIZE.get().is_none()
}

/// The number of places, which this fixes.
#[inline]
pub fn size() -> usize {
    *SIZE.get_or_init(|| match CHOSEN_SIZE.load(Ordering::SeqCst) {
        0 => pool::cpu_count(),
        chosen => chosen,
    })
}

pub fn counts() -> Counts {
    PLACES.counts()
}

/// Queues an isolate. `None` after `shut_down`.
pub fn submit(dialect: &'static Dialect, work: Box<dyn Work>) -> Option<Arc<Handle>> {
    match PLACES.arrive(size()) {
        Arrival::Refused => None,
        Arrival::Placed => Some(Handle::start(dialect, work, Standing::Placed)),
        Arrival::Waiting => {
            let handle = Arc::new(Handle {
                unstarted: Some((dialect, work)).into(),
                ..Handle::default()
            });
            PLACES.enqueue(handle.clone());
            if !WATCHING.load(Ordering::SeqCst) && !WATCHING.swap(true, Ordering::SeqCst) {
                pool::spawn(Box::new(Watchdog {
                    stamp: None,
                    looks: 0,
                }));
            }
            Some(handle)
        }
    }
}

#[inline]
pub(super) fn leave(handle: &Handle, report: Report, standing: Standing) {
    if PLACES.leave(size(), standing == Standing::Borrowing, || {
        handle.report.set(report)
    }) {
        wake_drainers();
    }
}

fn wake_drainers() {
    DRAINING.lock().wake_all(Queue::Readers);
}

/// Refuses new isolates, for good.
pub fn shut_down() {
    PLACES.shut();
}

pub fn is_shut_down() -> bool {
    PLACES.is_shut()
}

/// After `shut_down`, waits until every isolate that was submitted has ended.
pub async fn drained() {
    DRAINING
        .until(Queue::Readers, |_| PLACES.is_drained().then_some(()))
        .await;
}

/// Whether a wait for other isolates lends this one's place to them.
pub fn lends(vm: &mut Vm, timeout: Option<Duration>) -> bool {
    timeout.is_none() && vm.state::<Own>().admitted
}

fn lend_to(handle: &Arc<Handle>) -> bool {
    let Some((dialect, work)) = handle.unstarted.lock().take() else {
        return false;
    };
    PLACES.note_loan();
    job::start(dialect, work, handle.clone(), Standing::Borrowing);
    true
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
    SIZE.get()
        .is_some_and(|&size| PLACES.force(size, wake_drainers))
}

/// Rule 4. It runs only while something is queued.
struct Watchdog {
    /// The sum of the admitted isolates' stamps, if all were blocked at the last look.
    stamp: Option<u64>,
    looks: u32,
}

impl Job for Watchdog {
    fn run(&mut self, _: &mut Turn) -> Rest {
        // It stands down before it looks, so an isolate that is queued meanwhile has a watchdog either way.
        WATCHING.store(false, Ordering::SeqCst);
        let counts = counts();
        if counts.queued == 0 || WATCHING.swap(true, Ordering::SeqCst) {
            return Rest::Done;
        }
        let stamp = roster::stamp_of_admitted(counts.active + counts.borrowing);
        self.looks = if stamp.is_some() && stamp == self.stamp {
            self.looks + 1
        } else {
            0
        };
        self.stamp = stamp;
        if self.looks >= LOOKS {
            relieve();
        }
        Rest::Idle(Some(Wakeup {
            at: Time::now() + PATIENCE / LOOKS,
            weak: true,
        }))
    }
}
