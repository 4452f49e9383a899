//! The pool beneath sessions, where a stall is a deadlock only while some session is waiting for a result.

use std::thread;

use parking_lot::Mutex;
use slab::Slab;

use super::{Error, Event, Events};
use crate::isolate::admission;
use crate::pool::{self, Job, Rest, Turn};
use crate::wake::Outside;

struct Waiters {
    /// Each with whether it was waiting at the last stall.
    all: Slab<(Events, bool)>,
    /// Held while there are none.
    idle: Option<Outside>,
}

static WAITERS: Mutex<Waiters> = Mutex::new(Waiters {
    all: Slab::new(),
    idle: None,
});

/// Held from just after a request is sent until it has been answered.
pub struct Waiting(usize);

impl Waiting {
    pub fn begin(events: Events) -> Waiting {
        let mut waiters = WAITERS.lock();
        waiters.idle = None;
        Waiting(waiters.all.insert((events, false)))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let mut waiters = WAITERS.lock();
        waiters.all.remove(self.0);
        waiters.idle = waiters.all.is_empty().then(Outside::awaited);
    }
}

/// A waiter may have come since the pool saw the stall. So only one that is still there at the next is stuck.
fn on_stall() {
    if !admission::relieve() {
        for (_, (events, was_waiting)) in &mut WAITERS.lock().all {
            if std::mem::replace(was_waiting, true) {
                events.send(Event::Stop(Error::Deadlock));
            }
        }
    }
}

/// Tells the starter that the pool is ready for jobs.
struct Ready(flume::Sender<()>);

impl Job for Ready {
    fn run(&mut self, _: &mut Turn) -> Rest {
        _ = self.0.send(());
        Rest::Done
    }
}

pub fn start_pool() -> Result<(), String> {
    WAITERS.lock().idle = Some(Outside::awaited());
    let ((ready, is_ready), seed) = (flume::bounded(1), fastrand::get_seed());
    let first = thread::Builder::new()
        .name("pool".into())
        .stack_size(pool::STACK_BYTES)
        .spawn(move || {
            fastrand::seed(seed);
            pool::run(Box::new(Ready(ready)), on_stall)
        });
    first.map_err(|error| format!("cannot start a thread: {error}"))?;
    is_ready.recv().map_err(|error| error.to_string())
}
