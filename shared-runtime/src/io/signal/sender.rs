//! Who sent the last `SIGINT`.

#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicI32, Ordering};

/// A process id, or 0 for the terminal.
static INTERRUPTER: AtomicI32 = AtomicI32::new(0);

pub(super) fn note_who_interrupts() -> io::Result<()> {
    let note = |information: &libc::siginfo_t| {
        // SAFETY: every `SIGINT` carries this field.
        INTERRUPTER.store(unsafe { information.si_pid() }, Ordering::SeqCst);
    };
    // SAFETY: the handler only stores to an atomic, which is safe in a signal handler.
    unsafe { signal_hook_registry::register_sigaction(libc::SIGINT, note) }?;
    Ok(())
}

/// Whether the last `SIGINT` came from the process that started this one, and not from a Ctrl-C, say.
pub fn was_interrupted_by_parent() -> bool {
    rustix::process::getppid()
        .is_some_and(|parent| parent.as_raw_nonzero().get() == INTERRUPTER.load(Ordering::SeqCst))
}
