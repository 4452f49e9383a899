//! The table of live children, and the procedure that ends them.

use std::collections::BTreeMap;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Mutex, RwLock};

use super::{AtExit, Descendants, Process, Termination};
use crate::io::pause::Backoff;

/// The longest grace that a child gets from a process that is exiting. Cleanups, which give a child its whole grace,
/// have by then either run or been skipped on purpose.
const GRACE_AT_EXIT: Duration = Duration::from_millis(200);
/// How long to wait for a child that has been killed. One that is stuck in the kernel may never end.
const KILL_TIMEOUT: Duration = Duration::from_secs(1);
/// How long an exiting process waits for a child that another thread is starting.
const START_TIMEOUT: Duration = Duration::from_secs(1);

/// By `key`.
static CHILDREN: Mutex<BTreeMap<usize, (Process, AtExit)>> = Mutex::new(BTreeMap::new());
/// Held for reading to start a child, or to announce its end. `end_children` takes it for writing and keeps it. So a
/// script that is still running starts no more children, and does not take those that were ended for failures.
static EXITING: RwLock<()> = RwLock::new(());

/// A process id will not do, as a group is supervised after its leader's id has been freed.
fn key(process: &Process) -> usize {
    Arc::as_ptr(&process.0).addr()
}

/// Makes a call, or never returns if this process is exiting.
pub(super) fn unless_exiting<T>(call: impl FnOnce() -> T) -> T {
    let _not_exiting = EXITING.read();
    call()
}

/// Starts a child and enters it in the table, as one step.
pub(super) fn start(
    at_exit: AtExit,
    spawn: impl FnOnce() -> io::Result<Process>,
) -> io::Result<Process> {
    unless_exiting(|| {
        let process = spawn()?;
        CHILDREN
            .lock()
            .insert(key(&process), (process.clone(), at_exit));
        Ok(process)
    })
}

pub(super) fn forget(process: &Process) {
    CHILDREN.lock().remove(&key(process));
}

/// Ends every child that is not to outlive this process. A second caller waits for the first.
pub(crate) fn end_children(is_dying_of_signal: bool) {
    static ENDED: Once = Once::new();
    ENDED.call_once(|| {
        std::mem::forget(EXITING.try_write_for(START_TIMEOUT));
        let mut doomed = Vec::new();
        for (process, at_exit) in CHILDREN.lock().values() {
            let how = match *at_exit {
                AtExit::End(how) => how,
                AtExit::EndAfterSignal(how) if is_dying_of_signal => how,
                AtExit::EndAfterSignal(_) | AtExit::Leave => continue,
            };
            let grace = how.grace.min(GRACE_AT_EXIT);
            doomed.push((process.clone(), Termination { grace, ..how }));
        }
        terminate(&doomed);
    });
}

/// A child that is being ended, with the programs that it had started by then.
struct Family<'a> {
    child: &'a Process,
    descendants: Descendants,
}

impl Family<'_> {
    fn signal(&self, number: i32) {
        // A signal fails only for a child that has become another user, and then there is nothing more to try.
        _ = self.child.signal(number);
        self.descendants.signal(number);
    }

    /// Gives whether all ended within `limit` of `start`. No event tells of the end of a group, so this polls.
    fn wait_for_end(&self, start: Instant, limit: Duration) -> bool {
        let mut backoff = Backoff::default();
        while self.child.is_running() || self.descendants.are_running() {
            if start.elapsed() >= limit {
                return false;
            }
            thread::sleep(backoff.next_delay());
        }
        true
    }
}

/// Signals the children, and blocks until each has ended or been given up on. Their graces run side by side.
pub(super) fn terminate(children: &[(Process, Termination)]) {
    let mut signalled = Vec::new();
    for (child, how) in children {
        let descendants = child.descendants();
        let family = Family { child, descendants };
        family.signal(how.signal);
        // One that is stopped could not act on the signal.
        family.signal(libc::SIGCONT);
        signalled.push((family, how));
    }
    let signalled_at = Instant::now();
    let mut killed = Vec::new();
    for (family, how) in signalled {
        if !family.wait_for_end(signalled_at, how.grace) && how.force {
            _ = family.child.kill();
            family.descendants.signal(libc::SIGKILL);
            killed.push(family);
        }
    }
    let killed_at = Instant::now();
    for family in killed {
        family.wait_for_end(killed_at, KILL_TIMEOUT);
    }
}

/// Whether any child is still running.
pub(crate) fn has_children() -> bool {
    let children = CHILDREN.lock();
    children.values().any(|(child, _)| child.is_running())
}
