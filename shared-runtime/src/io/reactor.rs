//! The one thread that waits on descriptors. It starts on first use.
//!
//! Events are edge-triggered, and only wake whoever waits on the descriptor's monitor. A waiter makes its
//! system call under that monitor's lock, so an edge cannot fall between its failure and its queueing.
//!
//! Waking this thread, for it to wake another, costs more than a small request does. So a busy server collects
//! events itself, with [`help`], and a pool thread that then runs out of work waits for the next ones, with
//! [`linger`]. The thread stands aside until a wait of theirs finds nothing, or they are slow to come back.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use std::{io, thread};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token, Waker};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::wake::{Queue, SlowMonitor};

/// How long the thread stands aside before it looks whether it is still being helped.
const STAND_ASIDE: Duration = Duration::from_millis(2);
/// How long a pool thread waits for an event. It is the least that the system can wait.
pub const LINGER: Duration = Duration::from_millis(1);
/// The event that only cuts a wait short.
const INTERRUPTION: Token = Token(usize::MAX);

/// What a monitor holds.
pub trait Watched: Send + 'static {
    /// Called on each event, before the monitor's queues are woken.
    fn ready(&mut self, _readable: bool, _hung_up: bool) {}
}

impl<T: Send + 'static> Watched for Option<T> {}

trait Watcher: Send + Sync {
    fn wake(&self, event: &mio::event::Event);
}

impl<T: Watched> Watcher for SlowMonitor<T> {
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
    interrupter: Waker,
    thread: thread::Thread,
}

struct Poller {
    poll: Poll,
    events: Events,
}

static REACTOR: OnceLock<Reactor> = OnceLock::new();
/// By descriptor. A stale event for a reused one is only a spurious wake-up.
static WATCHERS: Mutex<Vec<Option<Weak<dyn Watcher>>>> = Mutex::new(Vec::new());
/// Whether another thread has collected events since the reactor's last looked, and means to go on.
static HELPED: AtomicBool = AtomicBool::new(false);
/// Whether a server has been at work since a wait in `linger` last found nothing.
static BUSY: AtomicBool = AtomicBool::new(false);
/// Whether a pool thread is waiting in `linger`.
static LINGERING: AtomicBool = AtomicBool::new(false);

/// Wakes a monitor's queues whenever a non-blocking descriptor becomes ready, until it is closed.
pub fn watch<T: Watched>(descriptor: BorrowedFd, monitor: &Arc<SlowMonitor<T>>) -> io::Result<()> {
    let (raw, mut watchers) = (descriptor.as_raw_fd(), WATCHERS.lock());
    let reactor = match REACTOR.get() {
        Some(reactor) => reactor,
        None => start().map(|reactor| REACTOR.get_or_init(|| reactor))?,
    };
    let (index, length) = (raw as usize, watchers.len());
    watchers.resize(length.max(index + 1), None);
    watchers[index] = Some(Arc::<SlowMonitor<T>>::downgrade(monitor));
    drop(watchers);
    reactor.registry.register(
        &mut SourceFd(&raw),
        Token(index),
        Interest::READABLE | Interest::WRITABLE,
    )
}

fn start() -> io::Result<Reactor> {
    let poll = Poll::new()?;
    let registry = poll.registry().try_clone()?;
    let interrupter = Waker::new(&registry, INTERRUPTION)?;
    let poller = Arc::new(Mutex::new(Poller {
        poll,
        events: Events::with_capacity(256),
    }));
    let own = poller.clone();
    let thread = thread::Builder::new()
        .name("reactor".into())
        .spawn(move || {
            loop {
                let mut poller = own.lock();
                poller.wait(None).deliver();
                // Decided under the lock, as a thread that is waiting for it will soon change the flag.
                let mut helped = HELPED.swap(false, Ordering::SeqCst);
                drop(poller);
                while helped {
                    thread::park_timeout(STAND_ASIDE);
                    helped = HELPED.swap(false, Ordering::SeqCst);
                }
            }
        })?;
    Ok(Reactor {
        registry,
        poller,
        interrupter,
        thread: thread.thread().clone(),
    })
}

impl Poller {
    fn wait(&mut self, timeout: Option<Duration>) -> &Poller {
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => self.events.clear(),
            result => result.expect("waiting on a valid poll fails only when interrupted"),
        }
        self
    }

    fn deliver(&self) {
        for event in &self.events {
            let watcher = WATCHERS
                .lock()
                .get(event.token().0)
                .and_then(|watcher| watcher.as_ref()?.upgrade());
            watcher.into_iter().for_each(|watcher| watcher.wake(event));
        }
    }
}

/// A server has work in hand, and will call `help` when it has done that.
pub fn start_helping() {
    [&HELPED, &BUSY]
        .into_iter()
        .for_each(|flag| flag.store(true, Ordering::SeqCst));
}

/// Has the next pool thread that runs out of work `linger`.
pub fn expect_events() {
    BUSY.store(true, Ordering::SeqCst);
}

/// Delivers the events that are due, unless another thread is doing so. The caller must hold no monitor.
pub fn help() {
    start_helping();
    if let Some(mut poller) = REACTOR.get().and_then(|reactor| reactor.poller.try_lock()) {
        poller.wait(Some(Duration::ZERO)).deliver();
    }
}

/// A caller of `help` is about to wait. Unless its thread then lingers, the reactor's takes over.
pub fn stop_helping() {
    HELPED.store(false, Ordering::SeqCst);
}

/// While a server is busy, waits up to [`LINGER`] for events, and delivers them. False if there were none.
///
/// `is_wanted` is asked once [`interrupt`] would work, so work that is queued meanwhile is never missed.
#[inline]
pub fn linger(is_wanted: impl FnOnce() -> bool) -> bool {
    let Some(reactor) = REACTOR.get().filter(|_| BUSY.load(Ordering::SeqCst)) else {
        return false;
    };
    if LINGERING.swap(true, Ordering::SeqCst) {
        return false;
    }
    HELPED.store(true, Ordering::SeqCst);
    let mut poller = reactor.poller.try_lock().or_else(|| {
        // The thread has taken over, and must be woken to stand aside.
        _ = reactor.interrupter.wake();
        reactor.poller.try_lock_for(LINGER)
    });
    let waited = poller
        .as_mut()
        .filter(|_| !is_wanted())
        .map(|poller| poller.wait(Some(LINGER)));
    LINGERING.store(false, Ordering::SeqCst);
    let delivered = waited
        .filter(|poller| !poller.events.is_empty())
        .map(Poller::deliver)
        .is_some();
    drop(poller);
    if !delivered {
        [&HELPED, &BUSY]
            .into_iter()
            .for_each(|flag| flag.store(false, Ordering::SeqCst));
        reactor.thread.unpark();
    }
    delivered
}

/// Ends a wait in `linger`.
#[inline]
pub fn interrupt() {
    if LINGERING.load(Ordering::SeqCst) {
        REACTOR
            .get()
            .into_iter()
            .for_each(|reactor| _ = reactor.interrupter.wake());
    }
}

/// Fails with `WouldBlock` unless the descriptor is ready for this now, or has failed.
pub fn probe(descriptor: BorrowedFd, interest: PollFlags) -> io::Result<()> {
    match rustix::event::poll(
        &mut [PollFd::new(&descriptor, interest)],
        Some(&Timespec::default()),
    )? {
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
