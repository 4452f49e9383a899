//! Where servers get their connections.

use std::io;
use std::sync::Arc;

use futures_lite::FutureExt;

use crate::io::{Listener, Stream};
use crate::wake::{Latch, Monitor, Outside, Queue};

/// Clones share the entrance, so one of them can stop the servers of every isolate.
#[derive(Clone)]
pub struct Entrance(Arc<Shared>);

struct Shared {
    listener: Listener,
    backlog: Option<Monitor<Backlog>>,
    stopped: Latch<()>,
}

struct Backlog {
    waiting: std::collections::VecDeque<Stream>,
    capacity: usize,
    ended: bool,
}

impl Entrance {
    /// Its servers accept for themselves.
    pub fn new(listener: Listener) -> Entrance {
        Entrance(Arc::new(Shared {
            listener,
            backlog: None,
            stopped: Latch::default(),
        }))
    }

    /// Its servers take what `admit` has accepted, which is never more than `capacity` ahead of them.
    pub fn with_backlog(listener: Listener, capacity: usize) -> Entrance {
        let backlog = Backlog {
            waiting: Default::default(),
            capacity: capacity.max(1),
            ended: false,
        };
        Entrance(Arc::new(Shared {
            listener,
            backlog: Some(Monitor::new(backlog)),
            stopped: Latch::default(),
        }))
    }

    pub fn listener(&self) -> &Listener {
        &self.0.listener
    }

    /// Fills the backlog until `count` connections have come, or until `stop`. Servers then end when their
    /// connections have.
    pub async fn admit(&self, count: usize) -> io::Result<()> {
        let Some(backlog) = &self.0.backlog else {
            return Ok(());
        };
        let _outside = Outside::awaited();
        let accepting = async {
            for _ in 0..count {
                backlog
                    .until(Queue::Writers, |it| {
                        (it.waiting.len() < it.capacity).then_some(())
                    })
                    .await;
                let stream = self.0.listener.accept().await?;
                let mut backlog = backlog.lock();
                backlog.waiting.push_back(stream);
                // Not just one: a server that is busy in a handler would sit on its wake-up.
                backlog.wake_all(Queue::Readers);
            }
            Ok(())
        };
        let result = accepting
            .or(async {
                self.stopped().await;
                Ok(())
            })
            .await;
        self.0.listener.close();
        let mut backlog = backlog.lock();
        backlog.ended = true;
        backlog.wake_everyone();
        if self.is_stopped() { Ok(()) } else { result }
    }

    /// `None` when no more will come.
    pub(super) async fn take(&self) -> Option<Stream> {
        let Some(backlog) = &self.0.backlog else {
            return self.0.listener.accept().await.ok();
        };
        let taken = backlog.until(Queue::Readers, |backlog| {
            let stream = backlog.waiting.pop_front();
            backlog.wake_all(Queue::Writers);
            (stream.is_some() || backlog.ended).then_some(stream)
        });
        taken.await
    }

    /// Stops accepting. Its servers close their idle connections, finish the requests in hand, and end.
    pub fn stop(&self) {
        self.0.stopped.set(());
        self.0.listener.close();
        // Closing them is a system call each, so they leave the spin lock first.
        let waiting = self
            .0
            .backlog
            .as_ref()
            .map(|backlog| std::mem::take(&mut backlog.lock().waiting));
        drop(waiting);
    }

    pub fn is_stopped(&self) -> bool {
        self.0.stopped.get().is_some()
    }

    pub(super) async fn stopped(&self) {
        self.0.stopped.wait().await;
    }
}
