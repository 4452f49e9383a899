//! Keeping to the [`limits`] on memory.

use super::{Fault, Flow, Outcome, Vm};
use crate::heap::{Value, Verdict};
use crate::io::output;
use crate::limits::{self, ROW_BYTES, STRING_BYTES};

impl Vm {
    /// Raises unless a string may have this many bytes. Ask before making it, as for the next two.
    #[inline]
    pub fn check_text(&mut self, bytes: usize) -> Outcome<()> {
        self.check_size(bytes, STRING_BYTES, Fault::TooLarge)
    }

    /// Raises unless a byte buffer may be this long.
    #[inline]
    pub fn check_bytes(&mut self, bytes: usize) -> Outcome<()> {
        self.check_size(bytes, ROW_BYTES, Fault::TooMany)
    }

    /// Raises unless a list may have this many items.
    #[inline]
    pub fn check_items(&mut self, items: usize) -> Outcome<()> {
        self.check_bytes(items.saturating_mul(size_of::<Value>()))
    }

    #[inline(always)]
    fn check_size(&mut self, bytes: usize, limit: usize, fault: Fault) -> Outcome<()> {
        if bytes <= limit.min(limits::max_heap()) {
            return Ok(());
        }
        Err(self.fault(if bytes > limit {
            fault
        } else {
            Fault::HeapFull
        }))
    }

    /// Makes the running stack at least this long, unless that would pass its limit.
    #[inline(never)]
    pub(super) fn grow_stack(&mut self, len: usize) -> bool {
        let stack = &mut self.roots.running.stack;
        let (before, fits) = (stack.capacity(), stack.reserve(len));
        let added = stack.capacity() - before;
        self.heap.charge_unowned(added * size_of::<Value>());
        fits
    }

    /// At a safepoint, acts on what the collector has found. The library's own tasks are not ready for an error at
    /// just any point, so the verdict waits for a task that is running the program's code.
    #[cold]
    pub(super) fn deliver(&mut self, verdict: Verdict) -> Option<Flow> {
        if verdict == Verdict::Incorrigible {
            let limit = limits::size(limits::max_heap());
            output::print_error(format!(
                "error: out of memory: an isolate has kept growing, to twice the {limit} of --max-heap\n"
            ));
            output::exit(1);
        }
        self.routines().find(|routine| !routine.library)?;
        self.heap.dismiss_verdict();
        Some(self.fault(Fault::HeapFull))
    }
}
