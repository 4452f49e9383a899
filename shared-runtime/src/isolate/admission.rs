//! Limits how many isolates compute at once, without the deadlocks of a fixed pool of threads.
//!
//! 1. There are `size` places. An isolate queues until it has one. The main program needs none.
//! 2. An isolate that joins a queued one lends it its place, so that nested work runs depth first.
//! 3. An isolate that only waits or polls gives up its place, and runs on without one. `tenure` says when.
//! 4. When nothing at all can run, one more is admitted at once.

mod recursion;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::time::Duration;

pub use self::recursion::release_heap_charge;
use super::job::{self, Own};
pub use super::places::Counts;
use super::places::{Arrival, Claim, Entrant, Places};
pub use super::tenure::{keep_place_for_child, note_empty_poll, note_sleep};
use super::{Dialect, Handle, Report, Work, any_ended};
use crate::pool;
use crate::vm::Vm;
use crate::wake::{Monitor, Queue};

pub(super) static PLACES: LazyLock<Places<Weak<Handle>>> = LazyLock::new(Places::default);
/// What `configure` last chose, or zero.
static CHOSEN_SIZE: AtomicUsize = AtomicUsize::new(0);
static SIZE: OnceLock<usize> = OnceLock::new();
/// Where `drained` waits.
static DRAINING: Monitor<()> = Monitor::new(());

/// A queued isolate's work.
pub(super) struct Unstarted {
    dialect: &'static Dialect,
    work: Box<dyn Work>,
    /// The isolate keeps itself alive until it starts. The queue's reference is weak, so that an entry which is
    /// left there after a loan does not keep the result.
    handle: Arc<Handle>,
    _charge: recursion::HeapCharge,
}

impl Unstarted {
    fn start(self) {
        job::start(self.dialect, self.work, self.handle, true);
    }
}

impl Entrant for Weak<Handle> {
    #[inline]
    fn start(self) -> bool {
        let unstarted = self.upgrade().and_then(|it| it.unstarted.lock().take());
        unstarted.map(Unstarted::start).is_some()
    }

    fn has_started(&self) -> bool {
        self.upgrade()
            .is_none_or(|handle| handle.unstarted.lock().is_none())
    }
}

/// Why an isolate was not queued.
pub enum Refusal {
    ShutDown,
    /// The message says which limit it would pass.
    TooMany(String),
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

/// Starts or queues a child of the isolate that `vm` runs.
pub fn submit(
    vm: &mut Vm,
    dialect: &'static Dialect,
    work: Box<dyn Work>,
) -> Result<Arc<Handle>, Refusal> {
    let parent = vm.state::<Own>().admitted.as_ref();
    let depth = parent.map_or(0, |parent| parent.depth);
    if let Err(refusal) = recursion::check(vm, depth) {
        work.turn_back();
        return Err(refusal);
    }
    let handle = Arc::new(Handle {
        depth: depth.saturating_add(1),
        ..Handle::default()
    });
    let unstarted = Unstarted {
        _charge: recursion::HeapCharge::for_queued(&*work, depth),
        dialect,
        work,
        handle: handle.clone(),
    };
    match PLACES.arrive(size()) {
        Arrival::Refused => {
            unstarted.work.turn_back();
            return Err(Refusal::ShutDown);
        }
        Arrival::Placed => unstarted.start(),
        Arrival::Waiting => {
            *handle.unstarted.lock() = Some(unstarted);
            PLACES.enqueue(Arc::downgrade(&handle));
        }
    }
    Ok(handle)
}

#[inline]
pub(super) fn leave(handle: &Handle, report: Report) {
    if PLACES.leave(size(), &handle.claim, || handle.report.set(report)) {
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

/// The address of the handle of the admitted isolate that `vm` runs, or else null.
#[inline]
pub fn own_handle(vm: &mut Vm) -> *const Handle {
    let own = vm.state::<Own>().admitted.as_ref();
    own.map_or(std::ptr::null(), Arc::as_ptr)
}

/// An isolate that will lend its place to the queued ones that it joins.
pub struct Lender(Arc<Handle>);

/// `None` for the main program, and for a wait with a timeout, which may end while the borrower still runs.
pub fn lender(vm: &mut Vm, timeout: Option<Duration>) -> Option<Lender> {
    match timeout {
        Some(_) => None,
        None => vm.state::<Own>().admitted.clone().map(Lender),
    }
}

impl Lender {
    /// Starts the borrower, unless it has started already.
    fn lend_to<'a>(&'a self, borrower: &'a Handle) -> Option<Loan<'a>> {
        // Another task of the same isolate may be waiting on a loan.
        if self.0.claim.is_lent() {
            return None;
        }
        let unstarted = borrower.unstarted.lock().take()?;
        PLACES.lend(&self.0.claim, &borrower.claim);
        unstarted.start();
        Some(Loan {
            lender: &self.0.claim,
            borrower: &borrower.claim,
        })
    }
}

/// Lasts until the lender's wait ends, however it does.
struct Loan<'a> {
    lender: &'a Claim,
    borrower: &'a Claim,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.lender.end_loan(self.borrower);
    }
}

/// Waits for all of these to end. Those that are still queued run in the lender's place, one at a time.
pub async fn join_all(handles: &[Arc<Handle>], lender: Option<&Lender>) {
    if let Some(lender) = lender {
        for handle in handles {
            if let Some(_loan) = lender.lend_to(handle) {
                handle.ended().await;
            }
        }
    }
    // The last is likely to end last, and then the waiter is woken only once.
    for handle in handles.iter().rev() {
        handle.ended().await;
    }
}

/// Waits for one of these to end, and gives its index.
pub async fn join_any(handles: &[Arc<Handle>], lender: Option<&Lender>) -> usize {
    // This wait may end before the borrower does. So a lender with no place must not take one too many each time.
    let _loan = lender
        .filter(|lender| lender.0.claim.is_held())
        .filter(|_| handles.iter().all(|handle| handle.report().is_none()))
        .and_then(|lender| handles.iter().find_map(|handle| lender.lend_to(handle)));
    any_ended(handles).await
}

/// Rule 4. False if nothing is queued.
pub(crate) fn relieve() -> bool {
    let admitted = SIZE
        .get()
        .is_some_and(|&size| PLACES.force(size, wake_drainers));
    if admitted {
        super::tenure::note_starved(pool::Time::now());
    }
    admitted
}
