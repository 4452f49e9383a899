//! The doorbell, through which other threads wake an isolate's tasks.

#[allow(dead_code)]
#[path = "../../shared-runtime/src/task/doorbell.rs"]
mod doorbell;

use std::sync::Arc;

use doorbell::Doorbell;

use crate::explore::Sabotage::Skip;
use crate::explore::explore;
use crate::pool::Rest;
use crate::pool::harness::{STRANDED, job, outside, run};

/// An isolate on a pool of one thread, which ends once `is_done` holds. That is asked of each slot that rings.
fn isolate(
    ring: fn(&Arc<Doorbell>),
    mut is_done: impl FnMut(&Doorbell, u32) -> bool + Send + 'static,
) {
    let doorbell = Arc::<Doorbell>::default();
    let ringer = doorbell.clone();
    let isolate = job(move |_| {
        if doorbell
            .answer()
            .into_iter()
            .flatten()
            .any(|slot| is_done(&doorbell, slot))
        {
            return Rest::Done;
        }
        doorbell.job();
        Rest::Idle(None)
    });
    outside(move || ring(&ringer));
    run(1, isolate);
}

#[test]
fn every_ring_is_answered_once_even_before_the_first_wait() {
    explore(3, || {
        let mut expected = 0..2;
        isolate(
            |doorbell| (0..2).for_each(|slot| doorbell.waker(slot).wake()),
            move |_, slot| {
                assert_eq!(Some(slot), expected.next());
                expected.is_empty()
            },
        );
    })
    .fails_if(Skip, "task/doorbell.rs", "self.rung.store(true", STRANDED)
    .fails_if(
        Skip,
        "task/doorbell.rs",
        "if let Some(job) = self.job.get()",
        STRANDED,
    );
}

#[test]
fn an_interrupt_is_seen_when_its_ring_is_answered() {
    explore(3, || {
        isolate(
            |doorbell| doorbell.interrupt(),
            |doorbell, _| doorbell.is_interrupted(),
        )
    })
    .fails_if(
        Skip,
        "task/doorbell.rs",
        "self.interrupted.store(true",
        STRANDED,
    );
}
