//! Numbers the objects that a copy has met, in their own headers, so that it needs no hash table.

#![allow(unsafe_code)]

use smallvec::SmallVec;

use super::{Header, Immortal, Value};
use crate::code::ClassId;

/// A visited object's `class` holds its number, until this is dropped. There may be only one for each heap
/// at a time, and it must end before the next safepoint.
#[derive(Default)]
pub struct Visits(SmallVec<[(Value, ClassId); 4]>);

impl Visits {
    #[inline(always)]
    pub fn index_of(value: Value) -> Option<u32> {
        // SAFETY: the object is alive, by rules 1 and 2.
        let header = unsafe { value.header()?.as_ref() };
        (header.flags & Header::VISITED != 0).then_some(header.class.0)
    }

    /// Gives the object the next number, if there is one. An immortal object gets a new one each time.
    #[inline(always)]
    pub fn add(&mut self, object: Value) -> Option<u32> {
        let index = self.0.len().try_into().ok()?;
        self.0.push((object, object.class()));
        stamp(object, ClassId(index));
        Some(index)
    }

    /// An object, and its real class.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<(Value, ClassId)> {
        self.0.get(index).copied()
    }
}

impl Drop for Visits {
    fn drop(&mut self) {
        self.0.iter().for_each(|&(object, class)| stamp(object, class));
    }
}

/// Sets the class, and flips `VISITED`.
#[inline(always)]
fn stamp(object: Value, class: ClassId) {
    if let (Some(mut header), None) = (object.header(), Immortal::new(object)) {
        // SAFETY: the object is alive by rules 1 and 2, and is ours. No reference to a header is ever held.
        let header = unsafe { header.as_mut() };
        (header.class, header.flags) = (class, header.flags ^ Header::VISITED);
    }
}
