//! Failures that nobody has asked about. Each is printed once nobody can, or else as the program exits.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::Task;
use super::record::Joiners;
use crate::code::ClassId;
use crate::heap::Gc;
use crate::io::output;
use crate::vm::{Place, Unwind, Vm};

/// Ends the first line of each warning.
pub(crate) const NEVER_JOINED: &str = "failed and was never joined:";

static UNPRINTED: Mutex<BTreeMap<NonZeroU64, String>> = Mutex::new(BTreeMap::new());

/// A warning that is printed when this is dropped, unless it has been withdrawn.
pub(crate) struct Notice(NonZeroU64);

impl Notice {
    pub fn new(who: &str, spawned: Option<Place>, report: &str) -> Notice {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let spawned = spawned.map_or(String::new(), |place| format!(", spawned at {place},"));
        let number = NonZeroU64::MIN.saturating_add(MADE.fetch_add(1, Ordering::Relaxed));
        UNPRINTED.lock().insert(
            number,
            format!(
                "warning: {who}{spawned} {NEVER_JOINED}\n{}\n",
                report.trim_end()
            ),
        );
        Notice(number)
    }

    pub fn withdraw(self) {
        UNPRINTED.lock().remove(&self.0);
    }

    pub fn print_all() {
        std::mem::take(&mut *UNPRINTED.lock())
            .into_values()
            .for_each(output::print_error);
    }
}

/// It keeps the lock while it prints, so that the program cannot exit in between.
impl Drop for Notice {
    fn drop(&mut self) {
        UNPRINTED
            .lock()
            .remove(&self.0)
            .into_iter()
            .for_each(output::print_error);
    }
}

impl Vm {
    /// The program has been given this task's error, so it needs no warning.
    #[cold]
    pub fn heed(&mut self, task: Gc<Task>) {
        let notice = self[task]
            .joiners
            .and_then(|joiners| self.edit(joiners).notice.take());
        notice.into_iter().for_each(Notice::withdraw);
    }

    /// For a task that has ended, and that no group answers for.
    #[cold]
    pub(super) fn note_unwound(&mut self, task: Gc<Task>, record: Gc<Unwind>) {
        let words = self.language().vocabulary();
        if self.is_failure(record)
            && self.main_task() != Some(task)
            && Some(task.value().class()) != words.helper
        {
            let who = format!("{} {}", words.task, self[task].number);
            let notice = Some(Notice::new(
                &who,
                self[task].spawned.shown(),
                &self.report(record),
            ));
            let joiners = self.alloc(
                ClassId::INTERNAL,
                Joiners {
                    notice,
                    ..Joiners::default()
                },
            );
            self.edit(task).joiners = Some(joiners);
        }
    }
}
