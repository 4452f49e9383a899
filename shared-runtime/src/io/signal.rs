//! Signals. Whatever they are to do is done on a thread of their own, never in the handler.
//!
//! A short program must not pay for that thread. So at first the handler only leaves a note. The thread
//! starts when a busy pool thread sees the note, or when one is about to sleep and could not see it.

mod sender;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use signal_hook::consts::{FORBIDDEN, SIGHUP, SIGXFSZ};
pub use signal_hook::consts::{SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::{flag, low_level};

pub use self::sender::was_interrupted_by_parent;
use super::output;
use super::process::inheritance;
use super::stop::{self, Exit, Request};

/// How long a write to a full pipe may hold up a program that has been told to stop.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a signal from a parent such as `timeout` may take to arrive twice. See `is_echo`.
const ECHO_TIME: Duration = Duration::from_millis(100);

/// The signals that by default do not end a process.
const HARMLESS: [i32; 7] = [
    libc::SIGCHLD,
    libc::SIGCONT,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGURG,
    libc::SIGWINCH,
];

type Response = Arc<dyn Fn(i32) + Send + Sync>;

static RESPONSES: Mutex<BTreeMap<i32, Response>> = Mutex::new(BTreeMap::new());
/// The signal that came before the thread started, if any did.
static NOTE: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// Whether a `SIGINT` has yet to reach the thread, or could not end the process. Another then ends it in the handler.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// The one of `stopping_signals` that the program has yet to deal with, if there is one.
static STOPPING: AtomicI32 = AtomicI32::new(0);
static THREAD: Mutex<Option<Handle>> = Mutex::new(None);

/// The signals that ask a program to stop, apart from any that it was started with ignored.
pub(crate) fn stopping_signals() -> impl Iterator<Item = i32> {
    static SIGNALS: LazyLock<Vec<i32>> = LazyLock::new(|| {
        let mut signals = vec![SIGINT, SIGTERM, SIGHUP];
        signals.retain(|&signal| !inheritance::was_ignored(signal));
        signals
    });
    SIGNALS.iter().copied()
}

/// Takes over the `stopping_signals`, and declines them until they are redirected. `SIGQUIT` calls `on_quit`.
pub(crate) fn install(on_quit: impl Fn(i32) + Send + Sync + 'static) -> io::Result<()> {
    inheritance::before_catching(SIGQUIT);
    redirect(SIGQUIT, on_quit);
    for signal in stopping_signals() {
        redirect(signal, decline);
    }
    if !inheritance::was_ignored(SIGINT) {
        flag::register_conditional_default(SIGINT, INTERRUPTED.clone())?;
        flag::register(SIGINT, INTERRUPTED.clone())?;
        sender::note_who_interrupts()?;
    }
    // A write past the limit on a file's size then fails. Were we to ignore the signal, children would inherit that.
    if !inheritance::was_ignored(SIGXFSZ) {
        flag::register(SIGXFSZ, Arc::default())?;
    }
    for signal in stopping_signals().chain([SIGQUIT]) {
        flag::register_usize(signal, NOTE.clone(), signal as usize)?;
    }
    Ok(())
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
    inheritance::before_catching(signal);
    redirect(signal, response);
    listen()?.add_signal(signal)
}

/// The program has dealt with a signal and carries on, so the next signal counts as a first one.
pub fn handled(signal: i32) {
    _ = STOPPING.compare_exchange(signal, 0, Ordering::SeqCst, Ordering::SeqCst);
}

/// Flushes output, and then does what the signal would have done had we not caught it.
pub fn decline(signal: i32) {
    if inheritance::was_ignored(signal) {
        return;
    }
    let is_fatal = !HARMLESS.contains(&signal);
    if is_fatal {
        output::last_words();
        stop::release(Exit::BySignal);
    }
    output::flush();
    _ = low_level::emulate_default_handler(signal);
    // The emulation takes `SIGIO` for harmless, and does not know every signal.
    if is_fatal {
        low_level::exit(128 + signal);
    }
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
///
/// A signal that came before the thread is answered here, so that an exit cannot overtake the answer.
#[cold]
pub(crate) fn before_sleep() {
    let early = match *THREAD.lock() {
        Some(_) => 0,
        None => NOTE.swap(0, Ordering::SeqCst),
    };
    _ = listen();
    if early != 0 {
        respond(early as i32);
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
            stop::release(Exit::BySignal);
            _ = low_level::emulate_default_handler(signal);
        }
        seen = write;
        thread::sleep(PATIENCE);
    }
}

/// Whether this is the same request as the last one. `timeout` signals its child, and then its whole process group.
fn is_echo(signal: i32) -> bool {
    static LAST: Mutex<Option<(i32, Instant)>> = Mutex::new(None);
    let last = LAST.lock().replace((signal, Instant::now()));
    last.is_some_and(|(last, at)| last == signal && at.elapsed() < ECHO_TIME)
        && rustix::process::getppid() == Some(rustix::process::getpgrp())
}

fn respond(signal: i32) {
    if stopping_signals().any(|stopping| stopping == signal) {
        if signal == SIGINT {
            INTERRUPTED.store(false, Ordering::SeqCst);
        }
        if is_echo(signal) {
            return;
        }
        match STOPPING.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst) {
            Ok(_) => {
                _ = thread::Builder::new()
                    .name("patience".into())
                    .spawn(end_if_output_stalls);
            }
            // A closing terminal sends two hang-ups, and a program's own handler may take one for "reload".
            Err(first) if signal == SIGHUP || first == SIGHUP && !stop::is_stopping() => {}
            Err(_) => {
                INTERRUPTED.store(true, Ordering::SeqCst);
                stop::end_process(Request::Signal(signal));
            }
        }
    }
    let response = RESPONSES.lock().get(&signal).cloned();
    if let Some(response) = response {
        response(signal);
    }
}
