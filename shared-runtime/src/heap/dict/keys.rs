//! A dict's keys, and the index that finds them.

use std::cell::Cell;

use hashbrown::HashTable;

use super::Dict;
use super::repeats::Repeats;
use crate::heap::{Immortal, List, Value};

/// Up to this many keys are searched in order, with no index.
pub(super) const SCAN_LIMIT: usize = 8;
/// Up to this many keys, the index grows fourfold, as moving them costs more than the room does.
pub(super) const QUICK_GROWTH_LIMIT: usize = 2048;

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
        self == other
            || matches!((self.as_string(), other.as_string()), (Some(a), Some(b)) if a.same_text(b))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// `ABSENT` once removed.
    pub key: Value,
    pub hash: u32,
    /// Whether a later entry has the same key.
    pub shadowed: bool,
}

/// A key's position, with enough of the key that most searches need look no further.
#[derive(Clone, Copy)]
pub(super) struct Locator {
    /// A short string's text and length. For any other key, its bits and zero.
    pub brief: u64,
    pub brief_len: u32,
    pub at: u32,
}

#[inline(always)]
pub(super) fn brief(key: Value) -> (u64, u32) {
    key.as_string()
        .and_then(|string| string.brief())
        .unwrap_or((key.bits(), 0))
}

/// Matches no key, as no value is zero.
pub(super) const NOWHERE: Locator = Locator {
    brief: 0,
    brief_len: 0,
    at: 0,
};

#[derive(Clone)]
pub(super) struct Keys {
    pub slots: Vec<Slot>,
    /// Positions, by hash. Empty until there are more than `SCAN_LIMIT` slots.
    pub index: HashTable<Locator>,
    pub removed: usize,
    /// No entry lies before this position.
    pub first: usize,
    /// Whether every key is simple and appears once.
    pub plain: bool,
    /// Where an indexed search last succeeded, as a key is often read and then written.
    pub recent: Cell<Locator>,
    pub repeats: Option<Box<Repeats>>,
}

/// The keys of a literal, shared by every dict that it makes, in any isolate.
pub struct KeyTable(pub(super) Keys);

// SAFETY: a key table holds only immortal values, and is never written after `new`.
#[allow(unsafe_code)]
unsafe impl Sync for KeyTable {}

pub(super) static NO_KEYS: KeyTable = KeyTable(Keys {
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
        keys.into_iter()
            .for_each(|key| table.push(key.get(), key.get().simple_hash().unwrap_or_default()));
        Box::leak(Box::new(KeyTable(table)))
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.0.slots.len()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = Value> {
        self.0.slots.iter().map(|slot| slot.key)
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
pub(super) fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Keys {
    /// Searches the index for a key that is all in its `brief`.
    #[inline(always)]
    pub(super) fn find_brief(&self, wanted: (u64, u32), hash: u32) -> Option<usize> {
        let found = *self
            .index
            .find(widen(hash), |held| (held.brief, held.brief_len) == wanted)?;
        self.recent.set(found);
        Some(found.at as usize)
    }

    pub(super) fn push(&mut self, key: Value, hash: u32) {
        self.slots.push(Slot {
            key,
            hash,
            shadowed: false,
        });
        if !self.index.is_empty() {
            self.enter(self.slots.len() - 1);
        } else if self.slots.len() > SCAN_LIMIT {
            self.reindex();
        }
    }

    pub(super) fn enter(&mut self, position: usize) {
        let Keys { slots, index, .. } = self;
        let (brief, brief_len) = brief(slots[position].key);
        let locator = Locator {
            brief,
            brief_len,
            at: position as u32,
        };
        let hash_of = |held: &Locator| widen(slots[held.at as usize].hash);
        if index.len() == index.capacity() && index.len() < QUICK_GROWTH_LIMIT {
            index.reserve(index.len() * 2, hash_of);
        }
        index.insert_unique(hash_of(&locator), locator, hash_of);
    }

    pub(super) fn leave(&mut self, position: usize) {
        let hash = widen(self.slots[position].hash);
        if let Ok(found) = self
            .index
            .find_entry(hash, |held| held.at as usize == position)
        {
            found.remove();
        }
    }

    pub(super) fn reindex(&mut self) {
        self.index.clear();
        for position in 0..self.slots.len() {
            if self.slots[position].key != Value::ABSENT && !self.slots[position].shadowed {
                self.enter(position);
            }
        }
    }
}
