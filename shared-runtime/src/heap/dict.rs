//! The ordered hash table.
//!
//! A *simple* key is a string, or anything held wholly in its value except a float. All languages hash and
//! compare those alike, with [`Value::simple_hash`], so the interpreter handles them itself. For other keys
//! the language supplies the hash and the comparison.
//!
//! An entry keeps its *position* until a later insertion closes the gaps that removals left.

mod repeats;

use std::cell::Cell;

use hashbrown::HashTable;

use super::{Gc, Heap, Immortal, List, Object, Trace, Tracer, Value};

/// Up to this many keys are searched in order, with no index.
const SCAN_LIMIT: usize = 8;
/// Up to this many keys, the index grows fourfold, as moving them costs more than the room does.
const QUICK_GROWTH_LIMIT: usize = 2048;
/// A slot, a value and a share of the index.
const ENTRY_BYTES: usize = 48;

impl Value {
    #[inline(always)]
    pub fn is_simple_key(self) -> bool {
        self.as_string().is_some() || !self.is_object() && self.as_float().is_none()
    }

    /// The hash of a simple key.
    #[inline(always)]
    pub fn simple_hash(self) -> Option<u32> {
        match self.as_string() {
            Some(string) => Some(string.hash()),
            None => self.is_simple_key().then(|| self.identity_hash()),
        }
    }

    #[inline(always)]
    pub fn identity_hash(self) -> u32 {
        let product = u128::from(self.bits()) * 0x9E37_79B9_7F4A_7C15;
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded ^ folded >> 32) as u32
    }

    /// Whether they are the very same, or strings with the same text.
    #[inline(always)]
    pub fn simply_equals(self, other: Value) -> bool {
        self == other || matches!((self.as_string(), other.as_string()), (Some(a), Some(b)) if a.same_text(b))
    }
}

#[derive(Clone, Copy)]
struct Slot {
    /// `ABSENT` once removed.
    key: Value,
    hash: u32,
    /// Whether a later entry has the same key.
    shadowed: bool,
}

/// A key's position, with enough of the key that most searches need look no further.
#[derive(Clone, Copy)]
struct Locator {
    /// A short string's text and length. For any other key, its bits and zero.
    brief: u64,
    brief_len: u32,
    at: u32,
}

#[inline(always)]
fn brief(key: Value) -> (u64, u32) {
    key.as_string().and_then(|string| string.brief()).unwrap_or((key.bits(), 0))
}

/// Matches no key, as no value is zero.
const NOWHERE: Locator = Locator { brief: 0, brief_len: 0, at: 0 };

#[derive(Clone)]
struct Keys {
    slots: Vec<Slot>,
    /// Positions, by hash. Empty until there are more than `SCAN_LIMIT` slots.
    index: HashTable<Locator>,
    removed: usize,
    /// No entry lies before this position.
    first: usize,
    /// Whether every key is simple and appears once.
    plain: bool,
    /// Where an indexed search last succeeded, as a key is often read and then written.
    recent: Cell<Locator>,
    repeats: Option<Box<repeats::Repeats>>,
}

/// The keys of a literal, shared by every dict that it makes, in any isolate.
pub struct KeyTable(Keys);

// SAFETY: a key table holds only immortal values, and is never written after `new`.
#[allow(unsafe_code)]
unsafe impl Sync for KeyTable {}

static NO_KEYS: KeyTable = KeyTable(Keys {
    slots: Vec::new(),
    index: HashTable::new(),
    removed: 0,
    first: 0,
    plain: true,
    recent: Cell::new(NOWHERE),
    repeats: None,
});

impl KeyTable {
    /// The keys must be simple and distinct. The table is never freed.
    pub fn new(keys: impl IntoIterator<Item = Immortal>) -> &'static KeyTable {
        let mut table = NO_KEYS.0.clone();
        keys.into_iter().for_each(|key| table.push(key.get(), key.get().simple_hash().unwrap_or_default()));
        Box::leak(Box::new(KeyTable(table)))
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.0.slots.len()
    }

    pub(crate) fn address(&'static self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    pub(crate) fn position(&'static self, key: Value) -> Option<usize> {
        Dict::with_keys(self, List::default()).position(key)
    }
}

/// The index wants 64 bits, and takes its tags from the top ones.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Keys {
    fn push(&mut self, key: Value, hash: u32) {
        self.slots.push(Slot { key, hash, shadowed: false });
        if !self.index.is_empty() {
            self.enter(self.slots.len() - 1);
        } else if self.slots.len() > SCAN_LIMIT {
            self.reindex();
        }
    }

    fn enter(&mut self, position: usize) {
        let Keys { slots, index, .. } = self;
        let (brief, brief_len) = brief(slots[position].key);
        let locator = Locator { brief, brief_len, at: position as u32 };
        let hash_of = |held: &Locator| widen(slots[held.at as usize].hash);
        if index.len() == index.capacity() && index.len() < QUICK_GROWTH_LIMIT {
            index.reserve(index.len() * 2, hash_of);
        }
        index.insert_unique(hash_of(&locator), locator, hash_of);
    }

    fn leave(&mut self, position: usize) {
        let hash = widen(self.slots[position].hash);
        if let Ok(found) = self.index.find_entry(hash, |held| held.at as usize == position) {
            found.remove();
        }
    }

    fn reindex(&mut self) {
        self.index.clear();
        for position in 0..self.slots.len() {
            if self.slots[position].key != Value::ABSENT && !self.slots[position].shadowed {
                self.enter(position);
            }
        }
    }
}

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
        Dict { keys: Held::Shared(&NO_KEYS), values: List::default() }
    }
}

impl Dict {
    pub(super) const HELD: usize = std::mem::offset_of!(Dict, keys);

    /// There must be one value for each key of the table.
    #[inline(always)]
    pub(super) fn with_keys(keys: &'static KeyTable, values: List) -> Dict {
        Dict { keys: Held::Shared(keys), values }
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
        self.candidates(hash).filter(|&at| matches(self.keys().slots[at].key)).max()
    }

    /// The position of a simple key. Any other key is never found.
    #[inline(always)]
    pub fn position(&self, key: Value) -> Option<usize> {
        self.locate(key.present()?, key.simple_hash()?)
    }

    #[inline(always)]
    fn locate(&self, key: Value, hash: u32) -> Option<usize> {
        let (Keys { slots, index, plain, .. }, wanted) = (self.keys(), brief(key));
        if index.is_empty() {
            return slots.iter().rposition(|slot| slot.hash == hash && slot.key.simply_equals(key));
        }
        let (Held::Own(own), true) = (&self.keys, plain) else { return self.locate_slowly(key, hash) };
        if wanted.1 == 0 && key.is_object() {
            return self.locate_long(key, hash);
        }
        let found = *index.find(widen(hash), |held| (held.brief, held.brief_len) == wanted)?;
        own.recent.set(found);
        Some(found.at as usize)
    }

    #[inline(never)]
    fn locate_long(&self, key: Value, hash: u32) -> Option<usize> {
        let Keys { slots, index, .. } = self.keys();
        index
            .find(widen(hash), |held| slots[held.at as usize].key.simply_equals(key))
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
        let Some(&found) = keys.index.find(widen(hash), |held| (held.brief, held.brief_len) == wanted) else {
            return Some(Value::ABSENT);
        };
        keys.recent.set(found);
        self.values.get(found.at as usize).copied()
    }

    #[inline(never)]
    fn look_up_slowly(&self, key: Value) -> Option<Value> {
        (self.is_plain() && key.is_simple_key()).then(|| self.get(key).unwrap_or(Value::ABSENT))
    }

    /// The value for a string key.
    pub fn get_str(&self, key: &str) -> Option<Value> {
        self.find(super::hash_text(key), |held| held.as_str() == Some(key)).map(|at| self.values[at])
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
            Locator { brief: text, brief_len, at } if *plain && (text, brief_len) == brief(key) => {
                Ok(at as usize)
            }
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
        Some((self.keys().slots.get(position)?.key.present()?, self.values[position]))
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
        if let Some(uncovered) = keys.unlist_repeat(position).filter(|_| !keys.index.is_empty()) {
            keys.enter(uncovered);
        }
        keys.leave(position);
        (keys.slots[position].key, keys.recent) = (Value::ABSENT, Cell::new(NOWHERE));
        keys.removed += 1;
        // Trimming both ends keeps a dict that serves as a queue or a stack quick.
        while keys.slots.pop_if(|slot| slot.key == Value::ABSENT).is_some() {
            keys.removed -= 1;
        }
        let len = keys.slots.len();
        keys.first = (keys.first..len).find(|&at| keys.slots[at].key != Value::ABSENT).unwrap_or(len);
        self.values.truncate(len);
        Some(entry)
    }

    /// The first position, from this one on, that holds an entry.
    #[inline]
    pub fn next_position(&self, from: usize) -> Option<usize> {
        let keys = self.keys();
        (from.max(keys.first)..keys.slots.len()).find(|&at| keys.slots[at].key != Value::ABSENT)
    }

    pub fn last_position(&self) -> Option<usize> {
        self.values.len().checked_sub(1)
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
        (keys.removed, keys.first, keys.index, keys.recent) = (0, 0, HashTable::new(), Cell::new(NOWHERE));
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
                        assert_eq!(dict.remove_at(dict.position(key).unwrap()), Some(model.remove(at)))
                    }
                    (Some(at), false) => (model[at].1, ()) = (value, dict.set(key, value)),
                    (None, _) => ((), ()) = (model.push((key, value)), dict.set(key, value)),
                }
                assert_eq!((dict.len(), dict.iter().collect::<Vec<_>>()), (model.len(), model.clone()));
            }
        }
    }
}
