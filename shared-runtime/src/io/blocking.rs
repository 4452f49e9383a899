//! Threads for system calls that cannot be polled: files, terminals and name lookups.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::write_buffer;
use crate::wake::Outside;

/// Calls queue once this many threads are busy with them. Threads that wait indefinitely are not counted.
const MAX_THREADS: usize = 512;
/// A local file system answers in microseconds. Longer than this means a network, or a disk that has to be read.
const SLOW_CALL: Duration = Duration::from_micros(500);

type Call = Box<dyn FnOnce() + Send>;

static QUEUE: LazyLock<(flume::Sender<Call>, flume::Receiver<Call>)> =
    LazyLock::new(flume::unbounded);
static THREADS: AtomicUsize = AtomicUsize::new(0);
/// How many calls that may wait indefinitely have yet to end.
static INDEFINITE_CALLS: AtomicUsize = AtomicUsize::new(0);
/// Idle threads less queued calls.
static SPARE: AtomicIsize = AtomicIsize::new(0);
/// Whether the last `quick_call` was slow after all.
static WAS_SLOW: AtomicBool = AtomicBool::new(false);

/// Runs `call` off the pool. Once started it runs to its end, even if the future is dropped.
pub async fn blocking<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let _outside = Outside::awaited();
    let (sender, result) = flume::bounded(1);
    submit(move || drop(sender.send(call())))?;
    result.recv_async().await.map_err(io::Error::other)?
}

/// Like `blocking`, for a call to the file system that does little work and waits for no other program.
///
/// Waking another thread costs many times as much as such a call, so it is made on this one, after other tasks have had
/// a turn. Once a call has been slow, they go to another thread until one is quick again.
pub async fn quick_call<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let timed_call = move || {
        let start = Instant::now();
        let result = call();
        WAS_SLOW.store(start.elapsed() > SLOW_CALL, Ordering::Relaxed);
        result
    };
    if WAS_SLOW.load(Ordering::Relaxed) {
        return blocking(timed_call).await;
    }
    futures_lite::future::yield_now().await;
    write_buffer::flush_all();
    timed_call()
}

/// Like `blocking`, for a call that waits for another program. However many do, they hold up no other call.
pub(super) async fn blocking_indefinitely<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let counted = Indefinite::new();
    blocking(move || {
        let _counted = counted;
        call()
    })
    .await
}

/// Likewise for `submit`.
pub(super) fn submit_indefinite(call: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let counted = Indefinite::new();
    submit(move || {
        let _counted = counted;
        call();
    })
}

/// Counts towards `INDEFINITE_CALLS` while it lives.
struct Indefinite;

impl Indefinite {
    fn new() -> Indefinite {
        INDEFINITE_CALLS.fetch_add(1, Ordering::Relaxed);
        Indefinite
    }
}

impl Drop for Indefinite {
    fn drop(&mut self) {
        INDEFINITE_CALLS.fetch_sub(1, Ordering::Relaxed);
    }
}

fn may_add_thread() -> bool {
    THREADS.load(Ordering::Relaxed) < MAX_THREADS + INDEFINITE_CALLS.load(Ordering::Relaxed)
}

pub(super) fn submit(call: impl FnOnce() + Send + 'static) -> io::Result<()> {
    write_buffer::flush_all();
    if SPARE.fetch_sub(1, Ordering::Relaxed) <= 0 && may_add_thread() {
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
