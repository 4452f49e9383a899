//! Signals. Whatever they are to do is done on a thread of their own, never in the handler.
//!
//! A short program must not pay for that thread. So at first the handler only leaves a note. The thread
//! starts when a busy pool thread sees the note, or when one is about to sleep and could not see it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;
use signal_hook::consts::{FORBIDDEN, SIGHUP, SIGXFSZ};
pub use signal_hook::consts::{SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::{flag, low_level};

use super::output;

/// How long a write to a full pipe may hold up a program that has been told to stop.
const PATIENCE: Duration = Duration::from_secs(1);

type Response = Arc<dyn Fn(i32) + Send + Sync>;

static RESPONSES: Mutex<BTreeMap<i32, Response>> = Mutex::new(BTreeMap::new());
/// The signal that came before the thread started, if any did.
static NOTE: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// Whether a `SIGINT` is still being dealt with, so that another must end the process.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// The `SIGINT` or `SIGTERM` that the program has yet to deal with, if there is one.
static STOPPING: AtomicI32 = AtomicI32::new(0);
static THREAD: Mutex<Option<Handle>> = Mutex::new(None);

/// Takes over `SIGINT` and `SIGTERM`, and declines them until they are redirected. `SIGQUIT` calls `on_quit`.
pub(crate) fn install(on_quit: impl Fn(i32) + Send + Sync + 'static) -> io::Result<()> {
    redirect(SIGQUIT, on_quit);
    [SIGINT, SIGTERM]
        .into_iter()
        .for_each(|signal| redirect(signal, decline));
    flag::register_conditional_default(SIGINT, INTERRUPTED.clone())?;
    flag::register(SIGINT, INTERRUPTED.clone())?;
    // A write past the limit on a file's size then fails. Were the signal ignored, children would inherit that.
    flag::register(SIGXFSZ, Arc::default())?;
    [SIGINT, SIGQUIT, SIGTERM]
        .into_iter()
        .try_for_each(|signal| {
            flag::register_usize(signal, NOTE.clone(), signal as usize).map(drop)
        })
}

/// Replaces the response to a signal that is caught already.
pub(crate) fn redirect(signal: i32, response: impl Fn(i32) + Send + Sync + 'static) {
    RESPONSES.lock().insert(signal, Arc::new(response));
}

/// Catches any signal.
pub(crate) fn trap(signal: i32, response: impl Fn(i32) + Send + Sync + 'static) -> io::Result<()> {
    if FORBIDDEN.contains(&signal) {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "this signal cannot be caught",
        ));
    }
    redirect(signal, response);
    listen()?.add_signal(signal)
}

/// The program has dealt with a signal and carries on, so the next `SIGINT` counts as a first one.
pub fn handled(signal: i32) {
    INTERRUPTED.fetch_and(signal != SIGINT, Ordering::SeqCst);
    _ = STOPPING.compare_exchange(signal, 0, Ordering::SeqCst, Ordering::SeqCst);
}

/// Flushes output, and then does what the signal would have done had we not caught it.
pub fn decline(signal: i32) {
    if [SIGHUP, SIGINT, SIGQUIT, SIGTERM].contains(&signal) {
        output::last_words();
        output::last_writes();
    }
    output::flush();
    _ = low_level::emulate_default_handler(signal);
}

/// The number of `INT` or `SIGINT`, say.
pub fn named(name: &str) -> Option<i32> {
    let name = name.to_ascii_uppercase();
    let wanted = format!("SIG{}", name.strip_prefix("SIG").unwrap_or(&name));
    (1..32).find(|&signal| low_level::signal_name(signal) == Some(&wanted))
}

#[inline]
pub(crate) fn look() {
    if NOTE.load(Ordering::Relaxed) != 0 {
        before_sleep();
    }
}

/// If there are no descriptors or threads to spare, the next call tries again.
#[cold]
pub(crate) fn before_sleep() {
    if listen().is_err() {
        respond(NOTE.swap(0, Ordering::SeqCst) as i32);
    }
}

/// For a thread that may be about to block with the output locked, and so cannot respond itself.
pub(super) fn before_blocking() {
    _ = listen();
}

fn listen() -> io::Result<Handle> {
    let mut thread = THREAD.lock();
    if let Some(handle) = &*thread {
        NOTE.store(0, Ordering::Relaxed);
        return Ok(handle.clone());
    }
    let mut signals = Signals::new(RESPONSES.lock().keys())?;
    let (handle, early) = (signals.handle(), NOTE.swap(0, Ordering::SeqCst));
    let serve = move || {
        [early as i32]
            .into_iter()
            .chain(signals.forever())
            .for_each(respond)
    };
    let started = thread::Builder::new().name("signals".into()).spawn(serve);
    started.inspect_err(|_| _ = NOTE.fetch_max(early, Ordering::SeqCst))?;
    Ok(thread.insert(handle).clone())
}

/// A thread that waits for a reader cannot be cancelled, and holds up every other that prints.
fn end_if_output_stalls() {
    let mut seen = None;
    while let signal @ 1.. = STOPPING.load(Ordering::SeqCst) {
        let write = output::current_write();
        if write.is_some() && write == seen {
            output::last_writes();
            _ = low_level::emulate_default_handler(signal);
        }
        seen = write;
        thread::sleep(PATIENCE);
    }
}

fn respond(signal: i32) {
    if [SIGINT, SIGTERM].contains(&signal) && STOPPING.swap(signal, Ordering::SeqCst) == 0 {
        _ = thread::Builder::new()
            .name("patience".into())
            .spawn(end_if_output_stalls);
    }
    let response = RESPONSES.lock().get(&signal).cloned();
    response.into_iter().for_each(|response| response(signal));
}
