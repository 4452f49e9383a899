//! Numbers the objects that a copy has met, in their own headers, so that it needs no hash table.

#![allow(unsafe_code)]

use super::{Header, Immortal, Value};
use crate::code::ClassId;

/// A visited object's `class` holds its number, until this is cleared. There may be only one for each heap
/// at a time, and it must be cleared before the next safepoint.
#[derive(Default)]
pub struct Visits {
    stamped: Vec<(Value, ClassId)>,
    count: u32,
}

impl Visits {
    #[inline(always)]
    pub fn index_of(value: Value) -> Option<u32> {
        // SAFETY: the object is alive, by rules 1 and 2.
        let header = unsafe { value.header()?.as_ref() };
        (header.flags & Header::VISITED != 0).then_some(header.class.0)
    }

    /// Gives the object the next number, if there is one. An immortal value gets a new one each time.
    #[inline(always)]
    pub fn add(&mut self, object: Value) -> Option<()> {
        if let (Some(mut header), None) = (object.header(), Immortal::new(object)) {
            // SAFETY: the object is alive by rules 1 and 2, and is ours. No reference to a header is ever held.
            let header = unsafe { header.as_mut() };
            self.stamped.push((
                object,
                std::mem::replace(&mut header.class, ClassId(self.count)),
            ));
            header.flags |= Header::VISITED;
        }
        self.count = self.count.checked_add(1)?;
        Some(())
    }

    #[inline]
    pub fn clear(&mut self) {
        for (object, class) in self.stamped.drain(..) {
            // SAFETY: as in `add`.
            let header = unsafe { object.header_unchecked().as_mut() };
            (header.class, header.flags) = (class, header.flags & !Header::VISITED);
        }
        self.count = 0;
    }

    pub fn capacity(&self) -> usize {
        self.stamped.capacity()
    }
}
