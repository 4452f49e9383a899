//! Whether the process at the other end of a socket could still wake this one.
//!
//! Each end counts the frames that it sends and receives, and normally holds an [`Outside`]. A child that has heard
//! nothing for a while lets go of that. If its pool then stalls, it tells its parent, with the count that it has
//! received. If that is all that the parent has sent, the parent lets go too, until it next has something to send.

use std::sync::{Arc, Weak};
use std::task::Wake;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use crate::wake::Outside;

/// So that a busy conversation pays nothing for this.
const SILENCE: Duration = Duration::from_millis(200);

static LINKS: Mutex<Vec<Weak<Link>>> = Mutex::new(Vec::new());

#[derive(Serialize, Deserialize)]
pub struct Stall {
    received: u64,
    listing: String,
}

/// As a waker, it is the writing thread's. So a sender has taken the `Outside` again before it can wait.
pub struct Link {
    /// What the child is called. `None` in the child itself.
    child: Option<String>,
    state: Mutex<State>,
    alarm: Condvar,
}

#[derive(Default)]
struct State {
    outside: Option<Outside>,
    sent: u64,
    received: u64,
    /// Whether the writer has been woken since it last rested.
    stirred: bool,
    /// Whether the writer has written everything.
    resting: bool,
    /// In a parent, the last that was received. In a child, one that is yet to be sent.
    stall: Option<Stall>,
    /// In a child, the count in its last stall.
    announced: Option<u64>,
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

    fn release_if_stalled(&mut self) {
        let is_stalled = self.stall.as_ref().is_some_and(|stall| stall.received == self.sent);
        if is_stalled && self.resting && self.life == Life::Running {
            self.outside = None;
        }
    }
}

impl Link {
    pub fn new(child: Option<String>) -> Arc<Link> {
        let state = Mutex::new(State { outside: Some(Outside::awaited()), ..State::default() });
        let (link, mut links) = (Arc::new(Link { child, state, alarm: Condvar::new() }), LINKS.lock());
        links.retain(|link| link.strong_count() > 0);
        links.push(Arc::downgrade(&link));
        link
    }

    pub fn count_sent(&self) {
        self.state.lock().sent += 1;
    }

    /// Before the frame is delivered.
    pub fn count_received(&self) {
        let mut state = self.state.lock();
        state.received += 1;
        state.hold();
    }

    pub fn note_stall(&self, stall: Stall) {
        let mut state = self.state.lock();
        state.stall = Some(stall);
        state.release_if_stalled();
    }

    /// For a writer whose lane is empty. Waits until it is woken, or has a stall to send.
    pub fn rest(&self) -> Option<Stall> {
        let mut state = self.state.lock();
        while !std::mem::take(&mut state.stirred) {
            if self.child.is_some() {
                state.resting = true;
                state.release_if_stalled();
                self.alarm.wait(&mut state);
            } else if state.stall.is_some() {
                return state.stall.take();
            } else {
                let before = state.received;
                let silent = self.alarm.wait_for(&mut state, SILENCE).timed_out() && state.received == before;
                if silent && state.announced != Some(before) {
                    state.outside = None;
                }
            }
        }
        None
    }

    /// For a writer whose lane has closed.
    pub fn rest_for_good(&self) {
        let mut state = self.state.lock();
        state.resting = true;
        state.release_if_stalled();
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

impl Wake for Link {
    fn wake(self: Arc<Link>) {
        let mut state = self.state.lock();
        (state.stirred, state.resting) = (true, false);
        state.hold();
        drop(state);
        self.alarm.notify_one();
    }
}

/// For a pool that has stalled. Adds the children's listings to this process's. In a child process, passes that to the
/// parent, which alone can tell whether it is a deadlock, and gives `None`.
pub fn pass_up_stall(mut listing: String) -> Option<String> {
    let links: Vec<_> = LINKS.lock().iter().filter_map(Weak::upgrade).collect();
    for link in &links {
        if let (Some(child), Some(stall)) = (&link.child, &link.state.lock().stall) {
            listing += &format!("  in the process of {child}:\n");
            listing.extend(stall.listing.lines().map(|line| format!("  {line}\n")));
        }
    }
    let Some(parent) = links.iter().find(|link| link.child.is_none()) else { return Some(listing) };
    let mut state = parent.state.lock();
    // Otherwise a frame has come since the pool stalled.
    if state.outside.is_none() {
        (state.stall, state.announced) =
            (Some(Stall { received: state.received, listing }), Some(state.received));
        state.hold();
        parent.alarm.notify_one();
    }
    None
}
