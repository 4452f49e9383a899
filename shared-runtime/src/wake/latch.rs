use super::sync::Once;
use super::{Monitor, Queue};

/// A value that is set once, and that any number of tasks may wait for.
pub struct Latch<T> {
    value: Once<T>,
    waiters: Monitor<()>,
}

impl<T> Default for Latch<T> {
    fn default() -> Latch<T> {
        Latch {
            value: Once::new(),
            waiters: Monitor::new(()),
        }
    }
}

impl<T> Latch<T> {
    /// Only the first value counts.
    pub fn set(&self, value: T) {
        self.value.call_once(|| value);
        self.waiters.lock().wake_all(Queue::Readers);
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// The addresses of the wakers that wait for it.
    pub(crate) fn waiters(&self) -> Vec<usize> {
        self.waiters.lock().waiters(Queue::Readers)
    }

    pub async fn wait(&self) -> &T {
        match self.get() {
            Some(value) => value,
            None => self.waiters.until(Queue::Readers, |_| self.get()).await,
        }
    }
}
