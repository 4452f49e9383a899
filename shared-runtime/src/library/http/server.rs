//! A server's connections, and the queue of their requests.
//!
//! Each connection is a small future, and they all run inside [`Server::next`]. So a request is read,
//! handled and answered on one thread, and an idle connection costs the program no task.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_task::{Runnable, Task};
use futures_lite::FutureExt;
use futures_lite::future::yield_now;
use slab::Slab;

use super::connection::{self, Peer};
use super::{Entrance, Exchange};
use crate::io::{Stream, reactor, tls};
use crate::pool::Time;
use crate::pool::sleep;
use crate::wake::{Monitor, Outside, Queue};

/// How many rounds of connections run before other tasks get a turn.
const ROUNDS: usize = 16;

#[derive(Clone)]
pub struct Options {
    /// Beyond this, or `max_header_count`, the answer is 431.
    pub max_head_bytes: usize,
    pub max_header_count: usize,
    /// Beyond this the answer is 413.
    pub max_body_bytes: u64,
    /// For a TLS handshake, and for a whole head from its first byte. The answer to a late head is 408.
    pub head_timeout: Duration,
    /// How long a connection may wait for a request to begin.
    pub idle_timeout: Duration,
    /// How long a peer may send none of a request's body, or take none of a reply.
    pub stall_timeout: Duration,
    /// How many requests one connection may make.
    pub max_requests: usize,
    /// Further connections wait to be accepted, or get 503 if `refuses_excess`.
    pub max_connections: usize,
    pub refuses_excess: bool,
    /// Whether an HTTP/1.1 request without exactly one `Host` gets 400.
    pub requires_host: bool,
    /// Whether a request is handed over before its body has come.
    pub streams_bodies: bool,
    pub tls: Option<tls::Acceptor>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            max_head_bytes: 16 << 10,
            max_header_count: 100,
            max_body_bytes: 8 << 20,
            head_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(60),
            stall_timeout: Duration::from_secs(60),
            max_requests: usize::MAX,
            max_connections: usize::MAX,
            refuses_excess: false,
            requires_host: false,
            streams_bodies: false,
            tls: None,
        }
    }
}

/// Clones share the server. It closes with the last of them.
#[derive(Clone)]
pub struct Server(Arc<Owner>);

struct Owner(Arc<Shared>);

pub(super) struct Shared {
    pub options: Options,
    pub entrance: Entrance,
    /// Waking one of our own futures takes this lock, so none of them may wait on it, or be woken under it.
    work: Monitor<Work>,
    /// How many connections there are.
    census: Monitor<usize>,
}

#[derive(Default)]
struct Work {
    runnable: VecDeque<Runnable>,
    requests: VecDeque<Exchange>,
    connections: Slab<(Arc<Peer>, Task<()>)>,
    /// The futures that accept connections and that end overdue ones.
    chores: Vec<Task<()>>,
    accepting: bool,
    /// Whether the last future to run left no request waiting, and events have not been collected since.
    ran_dry: bool,
}

impl Work {
    fn has_ended(&self) -> bool {
        !self.accepting && self.connections.is_empty()
    }
}

impl Server {
    pub fn new(entrance: Entrance, options: Options) -> Server {
        let work = Monitor::new(Work {
            accepting: true,
            ..Work::default()
        });
        let shared = Arc::new(Shared {
            options,
            entrance,
            work,
            census: Monitor::default(),
        });
        let chores = [
            shared.clone().accept().boxed(),
            shared.clone().sweep().boxed(),
        ]
        .map(|chore| {
            let (runnable, task) = shared.task(chore);
            runnable.schedule();
            task
        });
        shared.work.lock().chores = chores.into();
        Server(Arc::new(Owner(shared)))
    }

    pub fn entrance(&self) -> &Entrance {
        &self.0.0.entrance
    }

    pub fn connections(&self) -> usize {
        self.0.0.work.lock().connections.len()
    }

    /// The next request, or `None` once the server has stopped and its last connection has closed.
    ///
    /// Nothing is read or written unless a task is in here, or in `alongside`.
    pub async fn next(&self) -> Option<Exchange> {
        let take = |work: &mut Work| {
            work.requests
                .pop_front()
                .map(Some)
                .or(work.has_ended().then_some(None))
        };
        self.0.0.run_until(take).await
    }

    /// Like `next`, if that need not wait.
    pub fn try_next(&self) -> Option<Exchange> {
        self.0.0.advance(&mut |work| work.requests.pop_front())
    }

    /// Keeps connections going during a wait, for an isolate that has no other task to be in `next`.
    pub async fn alongside<T>(&self, wait: impl Future<Output = T>) -> T {
        let output = wait.or(self.0.0.run_until(|_| None)).await;
        // What the wait wrote leaves now, rather than at the next one.
        self.flush();
        output
    }

    /// Sends as much of the replies as can go without waiting.
    pub fn flush(&self) {
        self.0.0.round(&mut |_| Some(()));
    }

    /// Stops at once, and cuts every connection.
    pub fn close(&self) {
        self.entrance().stop();
        self.0.0.cut();
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.cut();
    }
}

impl Shared {
    fn task(
        self: &Arc<Shared>,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> (Runnable, Task<()>) {
        let shared = self.clone();
        async_task::spawn(future, move |runnable| {
            let mut work = shared.work.lock();
            work.runnable.push_back(runnable);
            work.wake_all(Queue::Readers);
        })
    }

    /// Runs the futures that are ready now, which sends the last reply before another request is taken.
    fn round<T>(&self, take: &mut impl FnMut(&mut Work) -> Option<T>) -> Option<T> {
        let mut work = self.work.lock();
        for _ in 0..work.runnable.len() {
            let Some(runnable) = work.runnable.pop_front() else {
                break;
            };
            drop(work);
            runnable.run();
            work = self.work.lock();
            work.ran_dry = work.requests.is_empty();
        }
        take(&mut work)
    }

    /// A round, and if that sent replies and left nothing to do, another for the events that came meanwhile.
    fn advance<T>(&self, take: &mut impl FnMut(&mut Work) -> Option<T>) -> Option<T> {
        let mut ran_dry = false;
        let taken = self.round(&mut |work| {
            take(work).or_else(|| {
                ran_dry = std::mem::take(&mut work.ran_dry);
                None
            })
        });
        taken.or_else(|| {
            ran_dry.then(reactor::help)?;
            self.round(take)
        })
    }

    async fn run_until<T>(&self, mut take: impl FnMut(&mut Work) -> Option<T>) -> T {
        let _outside = Outside::awaited();
        loop {
            for _ in 0..ROUNDS {
                if let Some(taken) = self.advance(&mut take) {
                    return taken;
                }
                let found =
                    self.work
                        .until(Queue::Readers, |work| match work.runnable.is_empty() {
                            true => take(work).map(Some).or_else(|| {
                                reactor::stop_helping();
                                None
                            }),
                            false => Some(None),
                        });
                let found = found.await;
                reactor::start_helping();
                if let Some(taken) = found {
                    return taken;
                }
            }
            yield_now().await;
        }
    }

    /// Queues a request. Gives how many connections there are.
    pub fn deliver(&self, exchange: Exchange) -> usize {
        let mut work = self.work.lock();
        work.requests.push_back(exchange);
        work.wake_all(Queue::Readers);
        work.connections.len()
    }

    async fn accept(self: Arc<Shared>) {
        let Options {
            max_connections,
            refuses_excess,
            ..
        } = self.options;
        let accepting = async {
            loop {
                self.census
                    .until(Queue::Readers, |open| {
                        (refuses_excess || **open < max_connections).then_some(())
                    })
                    .await;
                let Some(stream) = self.entrance.take().await else {
                    break;
                };
                let refused = **self.census.lock() >= max_connections;
                self.open(stream, refused);
                // Other servers at this entrance get a chance at the next one.
                yield_now().await;
            }
        };
        self.entrance.stopped().or(accepting).await;
        {
            let mut work = self.work.lock();
            work.accepting = false;
            work.wake_all(Queue::Readers);
        }
        self.entrance.stopped().await;
        self.end_where(Peer::is_between_requests);
    }

    fn open(self: &Arc<Shared>, stream: Stream, refused: bool) {
        let (peer, shared) = (Arc::new(Peer::new(stream)), self.clone());
        let mut work = self.work.lock();
        let (key, own) = (work.connections.vacant_key(), peer.clone());
        let (runnable, task) = self.task(async move {
            connection::serve(&shared, &own, refused).await;
            shared.end(key, &own);
        });
        work.connections.insert((peer, task));
        drop(work);
        self.count(1);
        runnable.schedule();
    }

    fn count(&self, change: isize) {
        let mut census = self.census.lock();
        **census = census.saturating_add_signed(change);
        census.wake_all(Queue::Readers);
    }

    /// Looks at deadlines a few times in each timeout, which is cheaper than a timer for each request.
    async fn sweep(self: Arc<Shared>) {
        let Options {
            head_timeout,
            idle_timeout,
            stall_timeout,
            ..
        } = self.options;
        let period = head_timeout.min(idle_timeout).min(stall_timeout) / 8;
        let period = period.clamp(Duration::from_millis(2), Duration::from_secs(1));
        loop {
            self.census
                .until(Queue::Readers, |open| (**open > 0).then_some(()))
                .await;
            let due = Time::now() + period;
            sleep(period).await;
            // After a slow handler, what arrived meanwhile is read before it can count as late.
            reactor::help();
            yield_now().await;
            let now = Time::now();
            self.end_where(|peer| peer.expire(now, now.since(due), &self.options));
        }
    }

    fn end_where(&self, condition: impl Fn(&Peer) -> bool) {
        let listed: Vec<_> = self
            .work
            .lock()
            .connections
            .iter()
            .map(|(key, (peer, _))| (key, peer.clone()))
            .collect();
        for (key, peer) in listed.into_iter().filter(|(_, peer)| condition(peer)) {
            self.end(key, &peer);
        }
    }

    fn end(&self, key: usize, peer: &Arc<Peer>) {
        peer.close();
        let mut work = self.work.lock();
        let listed = work
            .connections
            .get(key)
            .is_some_and(|(listed, _)| Arc::ptr_eq(listed, peer));
        let entry = listed.then(|| work.connections.remove(key));
        work.wake_all(Queue::Readers);
        drop(work);
        // Dropping the entry cancels its future.
        entry.into_iter().for_each(|_| self.count(-1));
    }

    fn cut(&self) {
        self.end_where(|_| true);
        let mut work = self.work.lock();
        work.accepting = false;
        work.wake_all(Queue::Readers);
        let dropped = (
            std::mem::take(&mut work.chores),
            std::mem::take(&mut work.requests),
        );
        drop(work);
        drop(dropped);
        // A future that has been cancelled is freed when it next runs.
        while self
            .round(&mut |work| (!work.runnable.is_empty()).then_some(()))
            .is_some()
        {}
    }
}
