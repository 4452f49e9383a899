//! The ordered hash table.
//!
//! A *simple* key is a string, or anything held wholly in its value except a float. All languages hash and
//! compare those alike, with [`Value::simple_hash`], so the interpreter handles them itself. For other keys
//! the language supplies the hash and the comparison.
//!
//! An entry keeps its *position* until a later insertion closes the gaps that removals left.

mod keys;
mod repeats;

use std::cell::Cell;

use hashbrown::HashTable;

pub use keys::KeyTable;
use keys::{Keys, Locator, NO_KEYS, NOWHERE, SCAN_LIMIT, brief, widen};

use super::{Gc, Heap, List, Object, Trace, Tracer, Value};

/// A slot, a value and a share of the index.
const ENTRY_BYTES: usize = 48;

/// Compiled code knows a record by the address after the tag.
#[derive(Clone)]
#[repr(usize)]
enum Held {
    Shared(&'static KeyTable),
    Own(Box<Keys>),
}

#[derive(Clone)]
pub struct Dict {
    keys: Held,
    pub(super) values: List,
}

impl Default for Dict {
    fn default() -> Dict {
        Dict {
            keys: Held::Shared(&NO_KEYS),
            values: List::default(),
        }
    }
}

impl Dict {
    pub(super) const HELD: usize = std::mem::offset_of!(Dict, keys);

    /// There must be one value for each key of the table.
    #[inline(always)]
    pub(super) fn with_keys(keys: &'static KeyTable, values: List) -> Dict {
        Dict {
            keys: Held::Shared(keys),
            values,
        }
    }

    #[inline(always)]
    fn keys(&self) -> &Keys {
        match &self.keys {
            Held::Shared(KeyTable(keys)) => keys,
            Held::Own(keys) => keys,
        }
    }

    fn keys_mut(&mut self) -> &mut Keys {
        if let Held::Shared(KeyTable(keys)) = self.keys {
            self.keys = Held::Own(Box::new(keys.clone()));
        }
        match &mut self.keys {
            Held::Own(keys) => keys,
            Held::Shared(_) => unreachable!("the keys were just copied"),
        }
    }

    /// The shared key table and the values, if no key has been added or removed.
    #[inline]
    pub(crate) fn as_record(&self) -> Option<(&'static KeyTable, &[Value])> {
        match self.keys {
            Held::Shared(keys) => Some((keys, &self.values)),
            Held::Own(_) => None,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.values.len() - self.keys().removed
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether every key is simple and appears once.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.keys().plain
    }

    /// The positions of the keys that have this hash, in no order, for the caller to compare.
    pub fn candidates(&self, hash: u32) -> impl Iterator<Item = usize> {
        let Keys { slots, index, .. } = self.keys();
        let scanned = 0..if index.is_empty() { slots.len() } else { 0 };
        let positions = scanned.chain(index.iter_hash(widen(hash)).map(|held| held.at as usize));
        positions.filter(move |&at| {
            slots[at].hash == hash && slots[at].key != Value::ABSENT && !slots[at].shadowed
        })
    }

    /// The position of the last key that has this hash and `matches`.
    pub fn find(&self, hash: u32, mut matches: impl FnMut(Value) -> bool) -> Option<usize> {
        self.candidates(hash)
            .filter(|&at| matches(self.keys().slots[at].key))
            .max()
    }

    /// The position of a simple key. Any other key is never found.
    #[inline(always)]
    pub fn position(&self, key: Value) -> Option<usize> {
        self.locate(key.present()?, key.simple_hash()?)
    }

    #[inline(always)]
    fn locate(&self, key: Value, hash: u32) -> Option<usize> {
        let (
            Keys {
                slots,
                index,
                plain,
                ..
            },
            wanted,
        ) = (self.keys(), brief(key));
        if index.is_empty() {
            return slots
                .iter()
                .rposition(|slot| slot.hash == hash && slot.key.simply_equals(key));
        }
        let (Held::Own(own), true) = (&self.keys, plain) else {
            return self.locate_slowly(key, hash);
        };
        if wanted.1 == 0 && key.is_object() {
            return self.locate_long(key, hash);
        }
        own.find_brief(wanted, hash)
    }

    #[inline(never)]
    fn locate_long(&self, key: Value, hash: u32) -> Option<usize> {
        let Keys { slots, index, .. } = self.keys();
        index
            .find(widen(hash), |held| {
                slots[held.at as usize].key.simply_equals(key)
            })
            .map(|held| held.at as usize)
    }

    #[inline(never)]
    fn locate_slowly(&self, key: Value, hash: u32) -> Option<usize> {
        self.find(hash, |held| held.simply_equals(key))
    }

    /// The value for a simple key.
    #[inline(always)]
    pub fn get(&self, key: Value) -> Option<Value> {
        self.position(key).map(|at| self.values[at])
    }

    /// For a dict with only simple keys, and a simple key, that key's value or `ABSENT`.
    #[inline(always)]
    pub(crate) fn look_up(&self, key: Value) -> Option<Value> {
        let wanted = match key.as_string() {
            Some(string) => string.brief().map(|brief| (brief, string.hash())),
            None => Some(((key.bits(), 0), key.identity_hash())).filter(|_| key.is_simple_key()),
        };
        let (Held::Own(keys), Some((wanted, hash))) = (&self.keys, wanted) else {
            return self.look_up_slowly(key);
        };
        if keys.index.is_empty() || !keys.plain {
            return self.look_up_slowly(key);
        }
        keys.find_brief(wanted, hash)
            .map_or(Some(Value::ABSENT), |at| self.values.get(at).copied())
    }

    #[inline(never)]
    fn look_up_slowly(&self, key: Value) -> Option<Value> {
        (self.is_plain() && key.is_simple_key()).then(|| self.get(key).unwrap_or(Value::ABSENT))
    }

    /// The value for a string key.
    pub fn get_str(&self, key: &str) -> Option<Value> {
        self.find(super::hash_text(key), |held| held.as_str() == Some(key))
            .map(|at| self.values[at])
    }

    /// Sets the value for a simple key. Any other key goes by its identity.
    #[inline]
    pub fn set(&mut self, key: Value, value: Value) {
        match self.place(key) {
            Ok(at) => self.values[at] = value,
            Err(hash) => self.push(hash, key, value),
        }
    }

    /// A key's position, or else the hash to add it under.
    #[inline(always)]
    fn place(&self, key: Value) -> Result<usize, u32> {
        let Keys { recent, plain, .. } = self.keys();
        match recent.get() {
            Locator {
                brief: text,
                brief_len,
                at,
            } if *plain && (text, brief_len) == brief(key) => Ok(at as usize),
            _ => self.search(key),
        }
    }

    #[inline(never)]
    fn search(&self, key: Value) -> Result<usize, u32> {
        let hash = key.simple_hash().unwrap_or_else(|| key.identity_hash());
        self.locate(key, hash).ok_or(hash)
    }

    /// Adds an entry whose key the caller did not `find`.
    #[inline(never)]
    pub fn push(&mut self, hash: u32, key: Value, value: Value) {
        self.compact_if_sparse();
        let keys = self.keys_mut();
        keys.plain &= key.is_simple_key();
        keys.push(key, hash);
        self.values.push(value);
    }

    /// The key and value at a position, unless that entry was removed.
    #[inline]
    pub fn entry_at(&self, position: usize) -> Option<(Value, Value)> {
        Some((
            self.keys().slots.get(position)?.key.present()?,
            self.values[position],
        ))
    }

    pub fn hash_at(&self, position: usize) -> Option<u32> {
        self.keys().slots.get(position).map(|slot| slot.hash)
    }

    #[inline]
    pub fn value_at_mut(&mut self, position: usize) -> Option<&mut Value> {
        self.values.get_mut(position)
    }

    /// By position, gaps included.
    #[inline]
    pub(crate) fn values_mut(&mut self) -> &mut [Value] {
        &mut self.values
    }

    pub fn remove_at(&mut self, position: usize) -> Option<(Value, Value)> {
        let entry = self.entry_at(position)?;
        self.values[position] = Value::NIL;
        let keys = self.keys_mut();
        if let Some(uncovered) = keys
            .unlist_repeat(position)
            .filter(|_| !keys.index.is_empty())
        {
            keys.enter(uncovered);
        }
        keys.leave(position);
        (keys.slots[position].key, keys.recent) = (Value::ABSENT, Cell::new(NOWHERE));
        keys.removed += 1;
        // Trimming both ends keeps a dict that serves as a queue or a stack quick.
        while keys
            .slots
            .pop_if(|slot| slot.key == Value::ABSENT)
            .is_some()
        {
            keys.removed -= 1;
        }
        let len = keys.slots.len();
        keys.first = (keys.first..len)
            .find(|&at| keys.slots[at].key != Value::ABSENT)
            .unwrap_or(len);
        self.values.truncate(len);
        Some(entry)
    }

    /// The first position, from this one on, that holds an entry.
    #[inline]
    pub fn next_position(&self, from: usize) -> Option<usize> {
        let keys = self.keys();
        (from.max(keys.first)..keys.slots.len()).find(|&at| keys.slots[at].key != Value::ABSENT)
    }

    /// Keys and values, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Value, Value)> {
        (self.keys().first..self.values.len()).filter_map(|at| self.entry_at(at))
    }

    #[inline]
    fn compact_if_sparse(&mut self) {
        if self.keys().removed * 2 > self.values.len() {
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.values = self.iter().map(|(_, value)| value).collect();
        let keys = self.keys_mut();
        keys.slots.retain(|slot| slot.key != Value::ABSENT);
        (keys.removed, keys.first, keys.index, keys.recent) =
            (0, 0, HashTable::new(), Cell::new(NOWHERE));
        if keys.slots.len() > SCAN_LIMIT {
            keys.reindex();
        }
        keys.relist_repeats();
    }
}

impl Heap {
    /// `Dict::set`, which leaves a short record's values where they are if it can.
    #[inline(always)]
    pub fn set_key(&mut self, dict: Gc<Dict>, key: Value, value: Value) {
        match self[dict].place(key) {
            Ok(at) => self.set_value_at(dict, at, value),
            Err(hash) => self.add_key(dict, hash, key, value),
        }
    }

    #[inline(never)]
    fn add_key(&mut self, dict: Gc<Dict>, hash: u32, key: Value, value: Value) {
        self.edit(dict).push(hash, key, value);
    }
}

impl Trace for Dict {
    fn trace(&self, tracer: &mut Tracer) {
        if let Held::Own(keys) = &self.keys {
            keys.slots.iter().for_each(|slot| slot.key.trace(tracer));
        }
        self.values.trace(tracer);
    }
}

impl Object for Dict {
    #[inline(always)]
    fn footprint(&self) -> usize {
        match &self.keys {
            Held::Own(keys) => size_of::<Keys>() + keys.slots.capacity() * ENTRY_BYTES,
            Held::Shared(_) => self.values.footprint(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dict_agrees_with_a_list_of_pairs() {
        let mut random = fastrand::Rng::with_seed(1);
        for spread in [4, 12, 200] {
            let (mut dict, mut model) = (Dict::default(), Vec::<(Value, Value)>::new());
            for step in 0..5000 {
                let (key, value) = (Value::int(random.i32(0..spread)), Value::int(step));
                let known = model.iter().position(|&(held, _)| held == key);
                assert_eq!(dict.get(key), known.map(|at| model[at].1));
                match (known, random.u8(0..5) < 3) {
                    (Some(at), true) => {
                        assert_eq!(
                            dict.remove_at(dict.position(key).unwrap()),
                            Some(model.remove(at))
                        )
                    }
                    (Some(at), false) => (model[at].1, ()) = (value, dict.set(key, value)),
                    (None, _) => ((), ()) = (model.push((key, value)), dict.set(key, value)),
                }
                assert_eq!(
                    (dict.len(), dict.iter().collect::<Vec<_>>()),
                    (model.len(), model.clone())
                );
            }
        }
    }
}
