//! Threads for system calls that cannot be polled: files, terminals and name lookups.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::{io, thread};

use crate::wake::Outside;

/// One call may wait on another, as the two ends of a FIFO do, so the pool grows rather than queues.
const MAX_THREADS: usize = 512;

type Call = Box<dyn FnOnce() + Send>;

static QUEUE: LazyLock<(flume::Sender<Call>, flume::Receiver<Call>)> =
    LazyLock::new(flume::unbounded);
static THREADS: AtomicUsize = AtomicUsize::new(0);
/// Idle threads less queued calls.
static SPARE: AtomicIsize = AtomicIsize::new(0);

/// Runs `call` off the pool. Once started it runs to its end, even if the future is dropped.
pub async fn blocking<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let _outside = Outside::awaited();
    let (sender, result) = flume::bounded(1);
    submit(move || drop(sender.send(call())))?;
    result.recv_async().await.map_err(io::Error::other)?
}

pub(super) fn submit(call: impl FnOnce() + Send + 'static) -> io::Result<()> {
    if SPARE.fetch_sub(1, Ordering::Relaxed) <= 0 && THREADS.load(Ordering::Relaxed) < MAX_THREADS {
        // Either a new thread takes the call, or the call is withdrawn.
        SPARE.fetch_add(1, Ordering::Relaxed);
        thread::Builder::new()
            .name("blocking".into())
            .spawn(serve)?;
        THREADS.fetch_add(1, Ordering::Relaxed);
    }
    QUEUE
        .0
        .send(Box::new(call))
        .map_err(|_| io::ErrorKind::BrokenPipe.into())
}

fn serve() {
    for call in &QUEUE.1 {
        call();
        SPARE.fetch_add(1, Ordering::Relaxed);
    }
}
