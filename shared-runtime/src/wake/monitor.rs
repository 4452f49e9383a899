use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::task::{Poll, Waker};

use parking_lot::lock_api::{Mutex, MutexGuard, RawMutex};

use super::sync::RawSpin;

/// Data under a lock, with two queues of tasks that are waiting for it to change. Hold the lock only briefly.
pub struct Monitor<T, L = RawSpin>(Mutex<L, Guarded<T>>);

/// A monitor whose lock may be held across a system call, as a thread that wants it sleeps.
pub type SlowMonitor<T> = Monitor<T, parking_lot::RawMutex>;

/// What `Monitor::lock` gives.
pub type Locked<'a, T> = MutexGuard<'a, RawSpin, Guarded<T>>;

#[derive(Clone, Copy)]
pub enum Queue {
    Readers,
    Writers,
}

pub struct Guarded<T> {
    data: T,
    /// Each in order of ticket.
    queues: [VecDeque<(u64, Waker)>; 2],
    tickets: u64,
}

impl<T> Guarded<T> {
    #[inline]
    pub fn wake_one(&mut self, queue: Queue) {
        if let Some((_, waker)) = self.queues[queue as usize].pop_front() {
            waker.wake();
        }
    }

    pub fn has_waiters(&self, queue: Queue) -> bool {
        !self.queues[queue as usize].is_empty()
    }

    /// The address of each waker in a queue, which tells whose it is.
    pub(super) fn waiters(&self, queue: Queue) -> Vec<usize> {
        self.queues[queue as usize]
            .iter()
            .map(|(_, waker)| waker.data().addr())
            .collect()
    }

    #[inline]
    pub fn wake_all(&mut self, queue: Queue) {
        while self.has_waiters(queue) {
            self.wake_one(queue);
        }
    }

    pub fn wake_everyone(&mut self) {
        self.wake_all(Queue::Readers);
        self.wake_all(Queue::Writers);
    }

    /// False if the ticket's holder has been woken already.
    fn withdraw(&mut self, queue: Queue, ticket: u64) -> bool {
        let queue = &mut self.queues[queue as usize];
        queue
            .binary_search_by_key(&ticket, |entry| entry.0)
            .is_ok_and(|at| queue.remove(at).is_some())
    }
}

impl<T> Deref for Guarded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}

impl<T: Default, L: RawMutex> Default for Monitor<T, L> {
    fn default() -> Self {
        Monitor::new(T::default())
    }
}

impl<T, L: RawMutex> Monitor<T, L> {
    pub const fn new(data: T) -> Self {
        Monitor(Mutex::new(Guarded {
            data,
            queues: [VecDeque::new(), VecDeque::new()],
            tickets: 0,
        }))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, L, Guarded<T>> {
        self.0.lock()
    }

    /// Waits in a queue until `attempt` succeeds. Trying and queueing are one step, so no change is missed.
    pub async fn until<R>(
        &self,
        queue: Queue,
        mut attempt: impl FnMut(&mut Guarded<T>) -> Option<R>,
    ) -> R {
        let mut place = Place {
            monitor: self,
            queue,
            ticket: None,
        };
        poll_fn(|context| self.poll(queue, &mut place.ticket, context.waker(), &mut attempt)).await
    }

    /// One step of `until`. Whoever is left with a ticket must poll again, or `abandon` it.
    #[inline(always)]
    pub fn poll<R>(
        &self,
        queue: Queue,
        ticket: &mut Option<u64>,
        waker: &Waker,
        attempt: impl FnOnce(&mut Guarded<T>) -> Option<R>,
    ) -> Poll<R> {
        let mut guarded = self.lock();
        if let Some(ticket) = ticket.take().filter(|_| guarded.has_waiters(queue)) {
            guarded.withdraw(queue, ticket);
        }
        if let Some(result) = attempt(&mut guarded) {
            return Poll::Ready(result);
        }
        guarded.tickets += 1;
        let ticket = *ticket.insert(guarded.tickets);
        guarded.queues[queue as usize].push_back((ticket, waker.clone()));
        Poll::Pending
    }

    /// A waiter that gives up after it was woken passes the wake-up on.
    #[inline]
    pub fn abandon(&self, queue: Queue, ticket: Option<u64>) {
        if let Some(ticket) = ticket {
            let mut guarded = self.lock();
            if !guarded.withdraw(queue, ticket) {
                guarded.wake_one(queue);
            }
        }
    }
}

struct Place<'a, T, L: RawMutex> {
    monitor: &'a Monitor<T, L>,
    queue: Queue,
    ticket: Option<u64>,
}

impl<T, L: RawMutex> Drop for Place<'_, T, L> {
    fn drop(&mut self) {
        self.monitor.abandon(self.queue, self.ticket);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::task::{Context, Wake};

    use super::*;

    #[derive(Default)]
    struct Count(AtomicUsize);

    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[test]
    fn a_waiter_that_gives_up_passes_its_wake_up_on() {
        let monitor = Monitor::<Option<u8>>::default();
        let wait = |count: &Arc<Count>| {
            let mut future = Box::pin(monitor.until(Queue::Readers, |slot| slot.take()));
            assert!(
                future
                    .as_mut()
                    .poll(&mut Context::from_waker(&count.clone().into()))
                    .is_pending()
            );
            future
        };
        let counts: [Arc<Count>; 3] = Default::default();
        let woken = || {
            counts
                .each_ref()
                .map(|count| count.0.load(Ordering::Relaxed))
        };
        let [first, second, _third] = counts.each_ref().map(wait);

        drop(second);
        monitor.lock().wake_one(Queue::Readers);
        assert_eq!(woken(), [1, 0, 0]);
        drop(first);
        assert_eq!(woken(), [1, 0, 1]);
    }
}
