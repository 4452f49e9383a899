//! Crossbeam's queues. Each operation is one step on a length, ordered as the real one is, so that a missing fence shows.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Ordering::{self, Acquire, Relaxed, Release, SeqCst};
use super::{AtomicUsize, fence};

/// Each access to `items` is part of the step on `len` just before it.
pub struct Injector<T> {
    len: AtomicUsize,
    items: parking_lot::Mutex<VecDeque<T>>,
}

/// It is never a retry.
pub struct Steal<T>(Option<T>);

impl<T> Steal<T> {
    pub fn is_retry(&self) -> bool {
        false
    }

    pub fn success(self) -> Option<T> {
        self.0
    }
}

impl<T> Default for Injector<T> {
    fn default() -> Injector<T> {
        Injector::new()
    }
}

impl<T> Injector<T> {
    pub fn new() -> Injector<T> {
        Injector {
            len: AtomicUsize::new(0),
            items: Default::default(),
        }
    }

    fn push_with(&self, item: T, order: Ordering) {
        self.len.fetch_add(1, order);
        self.items.lock().push_back(item);
    }

    pub fn push(&self, item: T) {
        self.push_with(item, SeqCst);
    }

    pub fn steal(&self) -> Steal<T> {
        let claim = self
            .len
            .fetch_update(SeqCst, SeqCst, |len| len.checked_sub(1));
        Steal(claim.ok().and_then(|_| self.items.lock().pop_front()))
    }

    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len.load(SeqCst) == 0
    }
}

pub struct Worker<T>(Arc<Injector<T>>);

impl<T> Worker<T> {
    pub fn new_fifo() -> Worker<T> {
        Worker(Arc::default())
    }

    pub fn stealer(&self) -> Stealer<T> {
        Stealer(self.0.clone())
    }

    pub fn push(&self, item: T) {
        self.0.push_with(item, Release);
    }

    pub fn pop(&self) -> Option<T> {
        self.0.steal().success()
    }

    pub fn is_empty(&self) -> bool {
        self.0.len.load(Relaxed) == 0
    }
}

pub struct Stealer<T>(Arc<Injector<T>>);

impl<T> Stealer<T> {
    #[track_caller]
    pub fn is_empty(&self) -> bool {
        fence(SeqCst);
        self.0.len.load(Acquire) == 0
    }

    /// The batch is always one job.
    pub fn steal_batch_and_pop(&self, _: &Worker<T>) -> Steal<T> {
        self.0.steal()
    }
}
