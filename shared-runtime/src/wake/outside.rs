use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

static AWAITED: AtomicUsize = AtomicUsize::new(0);
static ON_NONE_LEFT: OnceLock<fn()> = OnceLock::new();

/// Held while something outside the program, such as a socket or a child process, may still wake a task.
/// While any is held, an idle program is not deadlocked.
pub struct Outside(());

impl Outside {
    pub fn awaited() -> Outside {
        AWAITED.fetch_add(1, Ordering::SeqCst);
        Outside(())
    }

    pub(crate) fn any() -> bool {
        AWAITED.load(Ordering::SeqCst) > 0
    }

    pub(crate) fn on_none_left(callback: fn()) {
        ON_NONE_LEFT.get_or_init(|| callback);
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        if AWAITED.fetch_sub(1, Ordering::SeqCst) == 1
            && let Some(callback) = ON_NONE_LEFT.get()
        {
            callback();
        }
    }
}
