//! The table of the values that other isolates hold references to. It keeps them alive.

use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::mailbox::{LocalTarget, Mailbox};
use super::{Interface, Reference};
use crate::heap::Value;
use crate::object;

pub type ExportId = u64;

/// How the calls to an export are served.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    /// One at a time, in order of arrival. A call that has started finishes, even if its caller has been cancelled.
    Exclusive,
    /// Each at once. Cancelling the caller cancels the call.
    Concurrent,
}

pub struct Export {
    pub value: Value,
    pub access: Access,
    target: Weak<LocalTarget>,
}

object!(Export: value);

#[derive(Default)]
pub struct Exports {
    by_id: HashMap<ExportId, Export>,
    /// By the value's bits. Objects never move, so those stay the same for as long as it is exported.
    by_value: HashMap<(u64, Access), ExportId>,
    last_id: ExportId,
}

object!(Exports: by_id);

impl Exports {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn get(&self, id: ExportId) -> Option<&Export> {
        self.by_id.get(&id)
    }

    pub fn class_name(&self, id: ExportId) -> String {
        let target = self.get(id).and_then(|export| export.target.upgrade());
        target.map_or_else(String::new, |target| target.interface.name.clone())
    }

    /// The reference that is in use for this value, if there is one.
    pub fn find(&self, value: Value, access: Access) -> Option<Reference> {
        let id = self.by_value.get(&(value.bits(), access))?;
        Some(Reference(self.by_id[id].target.upgrade()?))
    }

    pub fn add(
        &mut self,
        value: Value,
        access: Access,
        mailbox: Arc<Mailbox>,
        interface: Arc<Interface>,
        weight: usize,
    ) -> Reference {
        self.last_id += 1;
        let id = self.last_id;
        let target = Arc::new(LocalTarget {
            mailbox,
            id,
            interface,
            weight,
        });
        let export = Export {
            value,
            access,
            target: Arc::downgrade(&target),
        };
        self.by_id.insert(id, export);
        self.by_value.insert((value.bits(), access), id);
        Reference(target)
    }

    pub fn remove(&mut self, id: ExportId) {
        let Some(export) = self.by_id.remove(&id) else {
            return;
        };
        // The value may have been exported again, under a new id, since its last reference went.
        let key = (export.value.bits(), export.access);
        if self.by_value.get(&key) == Some(&id) {
            self.by_value.remove(&key);
        }
    }
}
