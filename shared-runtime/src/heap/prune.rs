//! Collections whose entries go stale without being removed.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};

/// Call `prune_if_full` before each insertion. The stale entries are dropped only when the collection would have to
/// grow, and it then has room for as many again as are left. So its size follows the live entries, at a constant
/// amortised cost.
pub trait Prune<T> {
    fn prune_if_full(&mut self, is_live: impl FnMut(&T) -> bool);
}

impl<T> Prune<T> for Vec<T> {
    #[inline]
    fn prune_if_full(&mut self, is_live: impl FnMut(&T) -> bool) {
        if self.len() == self.capacity() {
            self.retain(is_live);
            self.reserve(self.len());
        }
    }
}

impl<T> Prune<T> for VecDeque<T> {
    #[inline]
    fn prune_if_full(&mut self, is_live: impl FnMut(&T) -> bool) {
        if self.len() == self.capacity() {
            self.retain(is_live);
            self.reserve(self.len());
        }
    }
}

impl<K: Eq + Hash, V, S: BuildHasher> Prune<V> for HashMap<K, V, S> {
    #[inline]
    fn prune_if_full(&mut self, mut is_live: impl FnMut(&V) -> bool) {
        if self.len() == self.capacity() {
            self.retain(|_, value| is_live(value));
            self.reserve(self.len());
        }
    }
}
