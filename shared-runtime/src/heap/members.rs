//! What a name means to a class, and the cache that remembers it.
//!
//! Methods are closures, which belong to one isolate, so this cache is the class's rather than the call
//! site's. A site that sees many classes is then as quick as one that sees one.

use super::{Trace, Tracer, Value};
use crate::code::{Global, Symbol};

/// What to do when a name is sent to a receiver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Member {
    /// Call this with the receiver as its first argument.
    Method(Value),
    /// Call this without the receiver.
    Function(Value),
    /// Call what this global holds, without the receiver.
    Global(Global),
    /// Call what the receiver's field of this name holds, without the receiver.
    Field(Symbol),
    /// Give what the receiver's field of this name holds, or nil.
    Reader(Symbol),
    /// The receiver is a class. Call this with a new instance in its place; it must return that instance.
    Constructor(Value),
    /// Call the receiver itself, with `ABSENT` in its place.
    Receiver,
    /// Ask `Language::missing_member`, each time.
    Missing,
}

#[derive(Clone, Copy)]
struct Entry {
    name: Symbol,
    member: Member,
}

const VACANT: Entry = Entry {
    name: Symbol::NONE,
    member: Member::Missing,
};

/// An open-addressed table that is never more than half full. Symbols are dense, so they are their own hash.
#[derive(Default)]
pub struct MemberCache {
    entries: Box<[Entry]>,
    used: usize,
}

impl MemberCache {
    #[inline(always)]
    pub fn get(&self, name: Symbol) -> Option<&Member> {
        let mask = self.entries.len().wrapping_sub(1);
        let mut at = name.0 as usize;
        loop {
            let entry = self.entries.get(at & mask)?;
            if entry.name == name {
                return Some(&entry.member);
            }
            if entry.name == Symbol::NONE {
                return None;
            }
            at += 1;
        }
    }

    pub fn insert(&mut self, name: Symbol, member: Member) {
        if self.used * 2 >= self.entries.len() {
            let larger = vec![VACANT; (self.entries.len() * 4).max(8)].into();
            let old = std::mem::replace(
                self,
                MemberCache {
                    entries: larger,
                    used: 0,
                },
            );
            old.entries
                .iter()
                .filter(|entry| entry.name != Symbol::NONE)
                .for_each(|e| self.insert(e.name, e.member));
        }
        let mask = self.entries.len() - 1;
        let mut at = name.0 as usize & mask;
        while ![Symbol::NONE, name].contains(&self.entries[at].name) {
            at = (at + 1) & mask;
        }
        self.entries[at] = Entry { name, member };
        self.used += 1;
    }
}

impl Trace for MemberCache {
    fn trace(&self, tracer: &mut Tracer) {
        for entry in &self.entries {
            if let Member::Method(value) | Member::Function(value) | Member::Constructor(value) =
                entry.member
            {
                value.trace(tracer);
            }
        }
    }
}
