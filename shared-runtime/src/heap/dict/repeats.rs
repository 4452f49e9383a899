//! Keys that a dict holds more than once.
//!
//! Only a key's last entry is in the index, so that repeats do not lengthen any search. Its earlier entries
//! are *shadowed*, and listed here. They all hold the very same key object.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::keys::Slot;
use super::{Dict, Keys, Value};

#[derive(Clone, Default)]
pub(super) struct Repeats {
    /// The positions of each key's shadowed entries, in order, by [`Slot::identity`].
    lists: HashMap<(u64, u32), VecDeque<u32>>,
    /// How many positions the lists hold in all.
    len: usize,
}

impl Slot {
    /// The hash is part of it, as a key that has been changed since is another key.
    fn identity(self) -> (u64, u32) {
        (self.key.bits(), self.hash)
    }
}

impl Keys {
    /// Lists the shadowed entry at this position, which is its key's latest.
    fn list_repeat(&mut self, position: usize) {
        let repeats = self.repeats.get_or_insert_default();
        repeats
            .lists
            .entry(self.slots[position].identity())
            .or_default()
            .push_back(position as u32);
        repeats.len += 1;
    }

    /// For when the entries have moved.
    pub(super) fn relist_repeats(&mut self) {
        if self.repeats.take().is_some() {
            for position in 0..self.slots.len() {
                if self.slots[position].shadowed {
                    self.list_repeat(position);
                }
            }
        }
    }

    /// Before an entry is removed, takes it off its list, or gives the entry that it has been shadowing.
    pub(super) fn unlist_repeat(&mut self, position: usize) -> Option<usize> {
        let (slot, repeats) = (self.slots[position], self.repeats.as_mut()?);
        let earlier = repeats.lists.get_mut(&slot.identity())?;
        let at = earlier
            .binary_search(&(position as u32))
            .unwrap_or(earlier.len() - 1);
        let unlisted = earlier.remove(at)? as usize;
        if earlier.is_empty() {
            repeats.lists.remove(&slot.identity());
        }
        repeats.len -= 1;
        self.slots[unlisted].shadowed = false;
        (!slot.shadowed).then_some(unlisted)
    }
}

impl Dict {
    /// Adds an entry whose key may be there already.
    pub fn push_duplicate(&mut self, hash: u32, key: Value, value: Value) {
        self.compact_if_sparse();
        let Some(last) = self.find(hash, |held| held.simply_equals(key)) else {
            self.push(hash, key, value);
            return self.keys_mut().plain = false;
        };
        let keys = self.keys_mut();
        keys.push(keys.slots[last].key, hash);
        keys.leave(last);
        (keys.slots[last].shadowed, keys.plain) = (true, false);
        keys.list_repeat(last);
        self.values.push(value);
    }

    /// The position of every entry for a key, in order, given that of its last.
    pub fn repeats(&self, last: usize) -> impl DoubleEndedIterator<Item = usize> {
        let earlier = self
            .shadowed_by(last)
            .map(VecDeque::iter)
            .unwrap_or_default();
        earlier.map(|&at| at as usize).chain([last])
    }

    /// How many of those there are.
    pub fn repeat_count(&self, last: usize) -> usize {
        self.shadowed_by(last).map_or(0, VecDeque::len) + 1
    }

    /// One of them, or the last if there are too few.
    pub fn nth_repeat(&self, last: usize, index: usize) -> usize {
        self.shadowed_by(last)
            .and_then(|earlier| earlier.get(index))
            .map_or(last, |&at| at as usize)
    }

    /// Whether no earlier entry has the same key.
    pub fn is_first(&self, position: usize) -> bool {
        self.nth_repeat(position, 0) == position
    }

    pub fn distinct_len(&self) -> usize {
        self.len()
            - self
                .keys()
                .repeats
                .as_ref()
                .map_or(0, |repeats| repeats.len)
    }

    fn shadowed_by(&self, last: usize) -> Option<&VecDeque<u32>> {
        self.keys()
            .repeats
            .as_ref()?
            .lists
            .get(&self.keys().slots[last].identity())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_keys_agree_with_a_list_of_pairs() {
        let mut random = fastrand::Rng::with_seed(1);
        for spread in [1, 3, 40] {
            let (mut dict, mut model) = (Dict::default(), Vec::<(Value, Value)>::new());
            for step in 0..3000 {
                let key = Value::int(random.i32(0..spread));
                let known: Vec<usize> = (0..model.len()).filter(|&at| model[at].0 == key).collect();
                let found = dict
                    .position(key)
                    .into_iter()
                    .flat_map(|last| dict.repeats(last));
                assert!(
                    found
                        .map(|at| dict.entry_at(at))
                        .eq(known.iter().map(|&at| Some(model[at])))
                );
                let firsts = (0..dict.values.len())
                    .filter(|&at| dict.entry_at(at).is_some() && dict.is_first(at));
                assert_eq!(firsts.count(), dict.distinct_len());
                if let Some(last) = dict.position(key).filter(|_| random.bool()) {
                    let index = random.usize(0..dict.repeat_count(last));
                    assert_eq!(
                        dict.remove_at(dict.nth_repeat(last, index)),
                        Some(model.remove(known[index]))
                    );
                } else {
                    dict.push_duplicate(key.identity_hash(), key, Value::int(step));
                    model.push((key, Value::int(step)));
                }
            }
        }
    }
}
