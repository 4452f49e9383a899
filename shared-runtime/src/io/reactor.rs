//! The one thread that waits on descriptors. It starts on first use.
//!
//! Events are edge-triggered, and only wake whoever waits on the descriptor's monitor. A waiter makes its
//! system call under that monitor's lock, so an edge cannot fall between its failure and its queueing.
//!
//! Waking this thread costs more than a small request does. So a busy server collects events itself, with
//! [`help`], and the thread stands aside until that server calls [`take_over`] or is slow to come back.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{io, thread};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::wake::{Monitor, Queue};

/// How long the thread stands aside before it looks whether it is still being helped.
const STAND_ASIDE: Duration = Duration::from_millis(1);

/// What a monitor holds.
pub trait Watched: Send + 'static {
    /// Called on each event, before the monitor's queues are woken.
    fn ready(&mut self, _readable: bool, _hung_up: bool) {}
}

impl<T: Send + 'static> Watched for Option<T> {}

trait Watcher: Send + Sync {
    fn wake(&self, event: &mio::event::Event);
}

impl<T: Watched> Watcher for Monitor<T> {
    fn wake(&self, event: &mio::event::Event) {
        let (mut guarded, hung_up) = (self.lock(), event.is_read_closed() || event.is_error());
        guarded.ready(event.is_readable(), hung_up);
        if event.is_readable() || hung_up {
            guarded.wake_all(Queue::Readers);
        }
        if event.is_writable() || event.is_write_closed() || event.is_error() {
            guarded.wake_all(Queue::Writers);
        }
    }
}

struct Reactor {
    registry: Registry,
    poller: Arc<Mutex<Poller>>,
    thread: thread::Thread,
}

struct Poller {
    poll: Poll,
    events: Events,
}

static REACTOR: OnceLock<Reactor> = OnceLock::new();
/// By descriptor. A stale event for a reused one is only a spurious wake-up.
static WATCHERS: Mutex<Vec<Option<Weak<dyn Watcher>>>> = Mutex::new(Vec::new());
/// Whether `help` has been called since the thread last looked.
static HELPED: AtomicBool = AtomicBool::new(false);

/// Wakes a monitor's queues whenever a non-blocking descriptor becomes ready, until it is closed.
pub fn watch<T: Watched>(descriptor: BorrowedFd, monitor: &Arc<Monitor<T>>) -> io::Result<()> {
    let (raw, mut watchers) = (descriptor.as_raw_fd(), WATCHERS.lock());
    let reactor = match REACTOR.get() {
        Some(reactor) => reactor,
        None => start().map(|reactor| REACTOR.get_or_init(|| reactor))?,
    };
    let (index, length) = (raw as usize, watchers.len());
    watchers.resize(length.max(index + 1), None);
    watchers[index] = Some(Arc::<Monitor<T>>::downgrade(monitor));
    drop(watchers);
    reactor.registry.register(&mut SourceFd(&raw), Token(index), Interest::READABLE | Interest::WRITABLE)
}

fn start() -> io::Result<Reactor> {
    let poll = Poll::new()?;
    let registry = poll.registry().try_clone()?;
    let poller = Arc::new(Mutex::new(Poller { poll, events: Events::with_capacity(256) }));
    let own = poller.clone();
    let thread = thread::Builder::new().name("reactor".into()).spawn(move || {
        loop {
            own.lock().dispatch(None);
            while HELPED.swap(false, Ordering::SeqCst) {
                thread::park_timeout(STAND_ASIDE);
            }
        }
    })?;
    Ok(Reactor { registry, poller, thread: thread.thread().clone() })
}

impl Poller {
    fn dispatch(&mut self, timeout: Option<Duration>) {
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return,
            result => result.expect("waiting on a valid poll fails only when interrupted"),
        }
        for event in &self.events {
            let watcher = WATCHERS.lock()[event.token().0].as_ref().and_then(Weak::upgrade);
            watcher.into_iter().for_each(|watcher| watcher.wake(event));
        }
    }
}

/// Delivers the events that are due, unless another thread is doing so. The caller must hold no monitor.
pub fn help() {
    HELPED.store(true, Ordering::SeqCst);
    if let Some(mut poller) = REACTOR.get().and_then(|reactor| reactor.poller.try_lock()) {
        poller.dispatch(Some(Duration::ZERO));
    }
}

/// A caller of `help` has run out of work, and is about to wait.
pub fn take_over() {
    HELPED.store(false, Ordering::SeqCst);
    REACTOR.get().into_iter().for_each(|reactor| reactor.thread.unpark());
}

/// Fails with `WouldBlock` unless the descriptor is ready for this now, or has failed.
pub fn probe(descriptor: BorrowedFd, interest: PollFlags) -> io::Result<()> {
    match rustix::event::poll(&mut [PollFd::new(&descriptor, interest)], Some(&Timespec::default()))? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}

/// Makes a system call again if a signal cut it short. `None` if it would block.
pub fn attempt<T>(mut call: impl FnMut() -> io::Result<T>) -> Option<io::Result<T>> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return None,
            result => return Some(result),
        }
    }
}
