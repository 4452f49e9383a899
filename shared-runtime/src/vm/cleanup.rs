//! Cleanups (`finally` blocks) hold a cancellation back, but can neither lose it nor replace it.

use super::flow::Signal;
use super::stack::Frame;
use super::{Cause, Flow, Outcome, Stack, Unwind, Vm};
use crate::code::Cleanup;
use crate::heap::{Gc, Value};
use crate::io::output;

impl Vm {
    /// While this is set, leaving the outermost cleanup counts as a safepoint that finds no fuel.
    #[inline(always)]
    pub(crate) fn watch_cleanups(&mut self, watch: bool) {
        self.watches_cleanups = watch;
    }

    /// The instruction that follows each cleanup, unless it carries on an unwinding.
    pub(super) fn end_cleanup(&mut self) -> Outcome {
        if self.interrupt_after_cleanup() {
            return Err(Flow(Signal::Refuel));
        }
        Ok(Value::NIL)
    }

    /// If the cleanups that were being watched have all ended, takes the fuel away and gives true.
    pub(super) fn interrupt_after_cleanup(&mut self) -> bool {
        if !self.watches_cleanups || self.is_shielded() {
            return false;
        }
        self.watches_cleanups = false;
        self.refuel(0);
        true
    }

    /// Whether the running stack is in a cleanup that a cancellation or an exit is unwinding through.
    pub(crate) fn is_cleaning_up_to_stop(&self) -> bool {
        self.roots.running.stack.frames().any(|frame| {
            let cleanups = frame.routine.cleanups.iter();
            self.stop_behind(frame, cleanups).is_some()
        })
    }

    /// For an error that unwinds to the instruction `target` of this frame, or with `None` out of the frame. If that
    /// leaves a cleanup that is running for a cancellation or an exit, gives that unwinding.
    pub(super) fn stop_interrupted_by_error(
        &self,
        frame: Frame,
        target: Option<u32>,
    ) -> Option<Gc<Unwind>> {
        let cleanups = frame.routine.cleanups.iter();
        let left = cleanups.filter(|it| !target.is_some_and(|target| it.code.contains(&target)));
        self.stop_behind(frame, left)
    }

    /// The cancellation or exit for which the frame is running one of these cleanups.
    fn stop_behind<'a>(
        &self,
        frame: Frame,
        cleanups: impl Iterator<Item = &'a Cleanup>,
    ) -> Option<Gc<Unwind>> {
        let stack: &Stack = &self.roots.running.stack;
        cleanups
            .filter(|cleanup| cleanup.code.contains(&frame.at))
            .filter_map(|cleanup| stack.register_of(frame, cleanup.reason).cast::<Unwind>())
            .find(|&it| self[it].is_cancellation || matches!(self[it].cause, Cause::Exit(_)))
    }

    /// Prints an error that a cleanup raised, and that nothing can catch because its task is being stopped.
    #[cold]
    pub fn warn_of_cleanup_error(&mut self, record: Gc<Unwind>) {
        if self.is_failure(record) {
            let task = self.language.vocabulary().task;
            let report = self.report(record);
            output::print_error(format!(
                "warning: a cleanup failed while its {task} was being stopped:\n{}\n",
                report.trim_end()
            ));
        }
    }
}
