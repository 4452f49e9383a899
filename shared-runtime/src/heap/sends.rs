//! The cache that compiled code looks members up in: one direct-mapped table for the whole isolate.
//!
//! Shared code cannot know this isolate's class ids or closures. It finds the entry for a class and a
//! name, and checks that the entry's `target` is the one that it was compiled for.

use super::{Heap, Member, Target, Value};
use crate::code::{ClassId, Symbol};

const MAX_ENTRIES: usize = 2048;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct SendEntry {
    /// The name above the class. No real name is zero.
    pub key: u64,
    pub target: Target,
    /// The closure to call. The class's own cache keeps it alive.
    pub callee: Value,
    /// For a reader, the layout that has the field, and the field's slot.
    pub layout: u16,
    pub slot: u16,
}

const VACANT: SendEntry =
    SendEntry { key: 0, target: Target::OTHER, callee: Value::NIL, layout: u16::MAX, slot: 0 };

pub struct SendCache {
    pub(super) entries: Vec<SendEntry>,
    /// One less than the number of entries.
    pub(super) mask: usize,
}

impl SendCache {
    pub fn new() -> SendCache {
        SendCache { entries: vec![VACANT], mask: 0 }
    }

    /// What a class's id is mixed with to find its entry for this name.
    pub fn salt(name: Symbol) -> u32 {
        name.0.wrapping_mul(0x9E37_79B1) >> 21
    }

    pub fn key(class: ClassId, name: Symbol) -> u64 {
        u64::from(name.0) << 32 | u64::from(class.0)
    }

    pub(super) fn clear(&mut self) {
        if self.mask > 0 {
            *self = SendCache::new();
        }
    }
}

impl Heap {
    pub(crate) fn cache_send(&mut self, class: ClassId, name: Symbol, member: Member) -> &SendEntry {
        let mut entry =
            SendEntry { key: SendCache::key(class, name), target: Target::of_member(member), ..VACANT };
        match (member, self.classes.get(class).map(|class| self[class].layout())) {
            (Member::Method(callee) | Member::Function(callee) | Member::Constructor(callee), _) => {
                entry.callee = callee
            }
            (Member::Reader(field), Some(layout)) if let Some(slot) = layout.slot(field) => {
                (entry.layout, entry.slot) = (layout.id(), slot as u16);
            }
            _ => {}
        }
        let (cache, hash) = (&mut self.classes.sends, (class.0 ^ SendCache::salt(name)) as usize);
        if cache.mask == 0 || cache.entries[hash & cache.mask].key != 0 && cache.entries.len() < MAX_ENTRIES {
            cache.entries = vec![VACANT; (cache.entries.len() * 2).max(16)];
            cache.mask = cache.entries.len() - 1;
        }
        cache.entries[hash & cache.mask] = entry;
        &cache.entries[hash & cache.mask]
    }
}
