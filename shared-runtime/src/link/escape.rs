//! A non-local exit or an exit call in a function that another isolate has called back.
//!
//! The function runs in a task of its own, while the task that lent it waits for a reply. To the program they are one
//! stack. So such an *escape* gives up that call, and goes on unwinding in the task that made it.

use foldhash::HashMap;

use super::host::Host;
use super::reference::CallId;
use super::{Chain, serving};
use crate::code::ClassId;
use crate::heap::{Gc, Value};
use crate::object;
use crate::task::Task;
use crate::vm::{Cause, Flow, Native, Outcome, Unwind, Vm};

/// The tasks of this isolate that wait for calls which could call it back.
#[derive(Default)]
pub(super) struct Callers(HashMap<CallId, Gc<Task>>);

object!(Callers: 0);

impl Callers {
    pub fn add(&mut self, call: CallId, task: Gc<Task>) {
        self.0.insert(call, task);
    }

    #[inline]
    pub fn remove(&mut self, call: CallId) {
        if !self.0.is_empty() {
            self.0.remove(&call);
        }
    }
}

/// The innermost call of this isolate's that a chain is nested in, and the task that still waits for it.
fn waiting_caller(vm: &mut Vm, chain: &Chain) -> Option<(CallId, Gc<Task>)> {
    let Callers(callers) = &vm.state::<Host>().callers;
    let mut ancestors = chain.ancestors.iter().rev();
    let (call, task) = ancestors.find_map(|call| Some((*call, *callers.get(call)?)))?;
    // A task that has been cancelled may have left that call, and be in some other wait.
    (!vm[task].is_cancelled()).then_some((call, task))
}

/// For a served call that has been unwound. Gives whether that was an escape, and has been passed on.
pub(super) fn pass_on(vm: &mut Vm, chain: &Chain, record: Gc<Unwind>) -> bool {
    static EXIT: Native = Native::new("exit", 1, |vm, args| resume(vm, args[0]));
    let is_exiting = vm.is_exiting();
    let is_exit = match vm[record].cause {
        Cause::Exit(_) if !is_exiting => true,
        Cause::Jump { .. } => false,
        _ => return false,
    };
    if let Some((call, task)) = waiting_caller(vm, chain) {
        vm.state::<Host>().callers.remove(call);
        return vm.abort_wait(task, resume, record.value());
    }
    if is_exit {
        // The caller has been cancelled since the exit began.
        let task = vm.new_task(ClassId::INTERNAL, EXIT.value(), &[record.value()]);
        vm.spawn(task);
    }
    is_exit
}

fn resume(vm: &mut Vm, record: Value) -> Outcome {
    let record: Gc<Unwind> = record.cast().expect("`pass_on` gives the record");
    Err(match vm[record].cause {
        Cause::Exit(status) => vm.exit_through_callers(status),
        _ => vm.rethrow(record),
    })
}

impl Vm {
    /// Like `exit_isolate`. In a function that has been called back, the task that lent it runs its cleanups too.
    pub fn exit_through_callers(&mut self, status: i32) -> Flow {
        let chain = serving::current_chain(self).cloned();
        match chain.and_then(|chain| waiting_caller(self, &chain)) {
            Some(_) => self.unwind(Cause::Exit(status)),
            None => self.exit_isolate(status),
        }
    }
}
