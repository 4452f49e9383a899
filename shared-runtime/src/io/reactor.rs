//! The one thread that waits on descriptors. It starts on first use.
//!
//! Events are edge-triggered, and only wake whoever waits on the descriptor's monitor. A waiter makes its
//! system call under that monitor's lock, so an edge cannot fall between its failure and its queueing.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::{Arc, LazyLock, Weak};
use std::{io, thread};

use foldhash::HashMap;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};
use parking_lot::Mutex;

use crate::wake::{Monitor, Queue};

trait Watcher: Send + Sync {
    fn wake(&self, queue: Queue);
}

impl<T: Send> Watcher for Monitor<T> {
    fn wake(&self, queue: Queue) {
        self.lock().wake_all(queue);
    }
}

static REGISTRY: Mutex<Option<Registry>> = Mutex::new(None);
/// By descriptor. A stale event for a reused one is only a spurious wake-up.
static WATCHERS: LazyLock<Mutex<HashMap<Token, Weak<dyn Watcher>>>> = LazyLock::new(Mutex::default);

/// Wakes a monitor's queues whenever a non-blocking descriptor becomes ready, until it is closed.
pub fn watch<T: Send + 'static>(descriptor: BorrowedFd, monitor: &Arc<Monitor<T>>) -> io::Result<()> {
    let (raw, watcher) = (descriptor.as_raw_fd(), Arc::downgrade(monitor));
    WATCHERS.lock().insert(Token(raw as usize), watcher);
    let mut registry = REGISTRY.lock();
    let registry = match &mut *registry {
        Some(registry) => registry,
        none => none.insert(start()?),
    };
    registry.register(&mut SourceFd(&raw), Token(raw as usize), Interest::READABLE | Interest::WRITABLE)
}

fn start() -> io::Result<Registry> {
    let poll = Poll::new()?;
    let registry = poll.registry().try_clone()?;
    thread::Builder::new().name("reactor".into()).spawn(|| dispatch(poll))?;
    Ok(registry)
}

fn dispatch(mut poll: Poll) {
    let mut events = Events::with_capacity(256);
    loop {
        match poll.poll(&mut events, None) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result.expect("waiting on a valid poll fails only when interrupted"),
        }
        for event in &events {
            let Some(watcher) = WATCHERS.lock().get(&event.token()).and_then(Weak::upgrade) else { continue };
            if event.is_readable() || event.is_read_closed() || event.is_error() {
                watcher.wake(Queue::Readers);
            }
            if event.is_writable() || event.is_write_closed() || event.is_error() {
                watcher.wake(Queue::Writers);
            }
        }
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
