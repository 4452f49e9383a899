//! A terminal whose modes this process has changed gets them back when it ends, by whatever way.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use parking_lot::Mutex;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

struct Saved {
    terminal: OwnedFd,
    /// Tells one terminal from another, whichever descriptor leads to it.
    device: u64,
    modes: Termios,
}

static SAVED: Mutex<Vec<Saved>> = Mutex::new(Vec::new());

/// Makes a call that may change the terminal's modes. Unless they end up as they first were, they are restored at exit.
pub fn change<T>(terminal: BorrowedFd, call: impl FnOnce() -> T) -> io::Result<T> {
    let device = rustix::fs::fstat(terminal)?.st_rdev as u64;
    let mut all = SAVED.lock();
    if !all.iter().any(|saved| saved.device == device) {
        all.push(Saved {
            terminal: terminal.try_clone_to_owned()?,
            device,
            modes: tcgetattr(terminal)?,
        });
    }
    drop(all);
    let result = call();
    SAVED
        .lock()
        .retain(|saved| saved.device != device || saved.differs_now());
    Ok(result)
}

impl Saved {
    fn differs_now(&self) -> bool {
        tcgetattr(&self.terminal).is_ok_and(|now| {
            now.input_modes != self.modes.input_modes
                || now.output_modes != self.modes.output_modes
                || now.local_modes != self.modes.local_modes
        })
    }
}

pub(super) fn restore_all() {
    for saved in SAVED.lock().drain(..) {
        // A terminal that has hung up needs no restoring.
        _ = tcsetattr(&saved.terminal, OptionalActions::Now, &saved.modes);
    }
}
