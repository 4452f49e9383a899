//! VMs whose isolates have ended. Their heaps are small, and their caches warm.

#![allow(
    clippy::vec_box,
    reason = "a VM is large, and is passed from job to job"
)]

use std::cell::RefCell;

use crate::vm::Vm;
use crate::wake::Spin;

/// Each thread keeps up to twice this many, and they go to and from `SHARED` this many at a time.
const BATCH: usize = 8;
const MAX_BATCHES: usize = 8;

/// For when isolates start on one thread and end on another.
static SHARED: Spin<Vec<Vec<Box<Vm>>>> = Spin::new(Vec::new());

thread_local! {
    static OWN: RefCell<Vec<Box<Vm>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub fn take() -> Option<Box<Vm>> {
    OWN.with_borrow_mut(|own| {
        if own.is_empty() {
            *own = SHARED.lock().pop()?;
        }
        own.pop()
    })
}

#[inline]
pub fn keep(vm: Box<Vm>) {
    let surplus = OWN.with_borrow_mut(|own| {
        own.push(vm);
        (own.len() == 2 * BATCH).then(|| own.drain(..BATCH).collect())
    });
    if let Some(batch) = surplus {
        let mut shared = SHARED.lock();
        if shared.len() < MAX_BATCHES {
            shared.push(batch);
        }
    }
}
