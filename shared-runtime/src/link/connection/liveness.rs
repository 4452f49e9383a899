//! Whether the process at the other end of a socket could still wake this one.
//!
//! Each end counts the frames that it sends and receives, and normally holds an [`Outside`]. A child that has heard
//! nothing for a while lets go of that. If its pool then stalls, it tells its parent, with the count that it has
//! received. If that is all that the parent has sent, the parent lets go too, until it next has something to send.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::pool::sleep;
use crate::wake::{Outside, Queue, SlowMonitor};

/// So that a busy conversation pays nothing for this.
const SILENCE: Duration = Duration::from_millis(200);

static CHILDREN: Mutex<Vec<Weak<Liveness>>> = Mutex::new(Vec::new());
/// Set for good in a child process, so that one which is exiting never takes itself for the root.
static PARENT: OnceLock<Arc<Liveness>> = OnceLock::new();

#[derive(Serialize, Deserialize)]
pub struct Stall {
    received: u64,
    listing: String,
}

/// A pool job writes the frames. So a pool cannot stall between a send and its being counted.
pub struct Liveness {
    /// What the child is called. `None` in the child itself.
    child: Option<String>,
    /// In a child, its readers wait for a frame to be received, and its writers for a stall to send.
    state: SlowMonitor<State>,
}

#[derive(Default)]
struct State {
    outside: Option<Outside>,
    sent: u64,
    received: u64,
    /// In a parent, the last that was received. In a child, one that is yet to be sent.
    stall: Option<Stall>,
    life: Life,
}

#[derive(Default, PartialEq)]
enum Life {
    #[default]
    Running,
    /// The child's end will wake whoever waits for it.
    Ending,
    Ended,
}

impl State {
    fn hold(&mut self) {
        if self.life != Life::Ended {
            self.outside.get_or_insert_with(Outside::awaited);
        }
    }
}

impl Liveness {
    pub fn new(child: Option<String>) -> Arc<Liveness> {
        let state = SlowMonitor::new(State {
            outside: Some(Outside::awaited()),
            ..State::default()
        });
        let liveness = Arc::new(Liveness { child, state });
        if liveness.child.is_none() {
            PARENT.get_or_init(|| liveness.clone());
        } else {
            let mut children = CHILDREN.lock();
            children.retain(|child| child.strong_count() > 0);
            children.push(Arc::downgrade(&liveness));
        }
        liveness
    }

    pub fn count_sent(&self) {
        let mut state = self.state.lock();
        state.sent += 1;
        if self.child.is_some() {
            state.hold();
        }
    }

    /// Before the frame is delivered.
    pub fn count_received(&self) {
        let mut state = self.state.lock();
        state.received += 1;
        state.hold();
        state.wake_all(Queue::Readers);
    }

    pub fn note_stall(&self, stall: Stall) {
        let mut state = self.state.lock();
        if stall.received == state.sent && state.life == Life::Running {
            state.outside = None;
        }
        state.stall = Some(stall);
    }

    /// Waits for a stall to send, which a parent never has.
    pub async fn next_stall(&self) -> Stall {
        self.state
            .until(Queue::Writers, |state| {
                state.stall.take_if(|_| self.child.is_none())
            })
            .await
    }

    /// A child's part: it lets go once in each silence.
    pub async fn mind_silence(&self) -> Infallible {
        loop {
            let before = self.state.lock().received;
            sleep(SILENCE).await;
            let mut is_first_look = true;
            let heard = self.state.until(Queue::Readers, |state| {
                if std::mem::take(&mut is_first_look) && state.received == before {
                    state.outside = None;
                }
                (state.received != before).then_some(())
            });
            heard.await;
        }
    }

    pub fn expect_end(&self) {
        let mut state = self.state.lock();
        state.hold();
        if state.life == Life::Running {
            state.life = Life::Ending;
        }
    }

    pub fn end(&self) {
        let mut state = self.state.lock();
        (state.life, state.outside, state.stall) = (Life::Ended, None, None);
    }
}

/// For a pool that has stalled. Adds the children's listings to this process's. In a child process, passes that to the
/// parent, which alone can tell whether it is a deadlock, and gives `None`.
pub fn pass_up_stall(mut listing: String) -> Option<String> {
    let children: Vec<_> = CHILDREN.lock().iter().filter_map(Weak::upgrade).collect();
    for liveness in &children {
        if let (Some(child), Some(stall)) = (&liveness.child, &liveness.state.lock().stall) {
            listing += &format!("  in the process of {child}:\n");
            listing.extend(stall.listing.lines().map(|line| format!("  {line}\n")));
        }
    }
    let Some(parent) = PARENT.get() else {
        return Some(listing);
    };
    let mut state = parent.state.lock();
    // Otherwise a frame has come since the pool stalled.
    if state.outside.is_none() {
        state.stall = Some(Stall {
            received: state.received,
            listing,
        });
        state.hold();
        state.wake_all(Queue::Writers);
    }
    None
}
