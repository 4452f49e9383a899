//! Tickets: a wait is woken or aborted, and either way nothing is lost.

#[allow(dead_code)]
#[path = "../../shared-runtime/src/wake/latch.rs"]
mod latch;
#[allow(dead_code)]
#[path = "../../shared-runtime/src/wake/monitor.rs"]
mod monitor;

use std::sync::Arc;

use latch::Latch;
pub use monitor::{Guarded, Locked, Monitor, Queue};

use crate::explore::Sabotage::{Relax, Skip};
use crate::explore::{HANG, explore};
pub use crate::pool::Outside;
pub(crate) use crate::sync;
use crate::sync::threads::{block_on, give_up_on, spawn};
use crate::sync::{AtomicBool, Ordering::Relaxed};

/// A count of tokens.
type Tokens = Arc<Monitor<u8>>;

fn give(tokens: &Tokens) {
    let mut tokens = tokens.lock();
    **tokens += 1;
    tokens.wake_one(Queue::Readers);
}

async fn take(tokens: &Tokens) {
    tokens
        .until(Queue::Readers, |count| {
            count.checked_sub(1).map(|rest| **count = rest)
        })
        .await;
}

#[test]
fn each_token_wakes_a_waiter() {
    explore(4, || {
        let tokens = Tokens::default();
        let takers = [(); 2].map(|()| spawn(&tokens, |tokens| block_on(take(tokens))));
        give(&tokens);
        give(&tokens);
        takers.into_iter().for_each(|taker| taker.join());
        assert!(
            !tokens.lock().has_waiters(Queue::Readers),
            "a ticket was left"
        );
    });
}

#[test]
fn a_waiter_that_is_polled_again_keeps_one_ticket() {
    explore(4, || {
        let tokens = Tokens::default();
        let restless = spawn(&tokens, |tokens| {
            let mut wait = std::pin::pin!(take(tokens));
            give_up_on(&mut wait).unwrap_or_else(|| block_on(wait));
        });
        give(&tokens);
        restless.join();
        assert!(
            !tokens.lock().has_waiters(Queue::Readers),
            "a ticket was left"
        );
    });
}

#[test]
fn an_aborted_wait_leaves_the_token_to_another() {
    explore(4, || {
        let tokens = Tokens::default();
        let quitter = spawn(&tokens, |tokens| give_up_on(take(tokens)));
        let taker = spawn(&tokens, |tokens| block_on(take(tokens)));
        give(&tokens);
        if quitter.join().is_some() {
            give(&tokens);
        }
        taker.join();
        assert!(
            !tokens.lock().has_waiters(Queue::Readers),
            "a ticket was left"
        );
    });
}

#[test]
fn a_latch_wakes_every_waiter_with_what_came_before_it() {
    explore(4, || {
        let shared = Arc::<(Latch<u8>, AtomicBool)>::default();
        let waiters = [(); 2].map(|()| {
            spawn(&shared, |shared| {
                assert_eq!(*block_on(shared.0.wait()), 1);
                assert!(shared.1.load(Relaxed), "an earlier write was missed");
            })
        });
        shared.1.store(true, Relaxed);
        shared.0.set(1);
        waiters.into_iter().for_each(|waiter| waiter.join());
    })
    .fails_if(
        Relax,
        "wake/latch.rs",
        "self.value.get()",
        "an earlier write was missed",
    )
    .fails_if(Skip, "wake/latch.rs", "self.value.get()", HANG);
}
