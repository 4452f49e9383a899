//! Structured concurrency. `scope.zu` runs the body.

use std::sync::Arc;

use parking_lot::Mutex;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::isolate::Handle;
use shared_runtime::task::Wait;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::{task, wait};
use crate::library::SCOPE;
use crate::library::error::{ISOLATE_ERROR, Raise};
use crate::library::native::{Callback, Rest, Text, arguments, function, method};

/// What a scope's children share, so that one that fails can cancel the others from its own isolate.
#[derive(Default)]
pub struct Group(Mutex<Members>);

#[derive(Default)]
struct Members {
    handles: Vec<Arc<Handle>>,
    cancelled: bool,
    /// The earliest, as any later one may be a result of the cancellation.
    failure: Option<String>,
}

impl Group {
    pub fn add(&self, handle: &Arc<Handle>) {
        let mut members = self.0.lock();
        if members.cancelled {
            handle.cancel();
        }
        members.handles.push(handle.clone());
    }

    pub fn fail(&self, text: &str) {
        self.0.lock().failure.get_or_insert_with(|| text.to_owned());
        self.cancel();
    }

    fn cancel(&self) {
        let mut members = self.0.lock();
        if !std::mem::replace(&mut members.cancelled, true) {
            members.handles.iter().for_each(|handle| handle.cancel());
        }
    }
}

#[derive(Default)]
struct Scope {
    group: Arc<Group>,
    children: Vec<Value>,
    ended: bool,
}

object!(Scope: children);

arguments! { Gc<Scope>, "a Scope", Value::cast; }

pub static FUNCTIONS: [Native; 4] = [
    function!("_open_scope", |vm: &mut Vm| vm
        .alloc(SCOPE, Scope::default())),
    function!("_await_children", await_children),
    function!("_stop_children", stop_children),
    function!("_raise_first_failure", raise_first_failure),
];

pub static METHODS: [Native; 3] = documented![
    /// `function, ...arguments` Starts an isolate that the scope will wait for.
    method!("spawn", |vm: &mut Vm, scope: Gc<Scope>, function: Callback, arguments: Rest| {
        spawn(vm, scope, None, function, arguments)
    }),
    /// `name, function, ...arguments` Like `spawn`, with a name for errors and listings.
    method!("spawn_named", |vm: &mut Vm,
                            scope: Gc<Scope>,
                            name: Text,
                            function: Callback,
                            arguments: Rest| {
        spawn(vm, scope, Some(name), function, arguments)
    }),
    /// The isolates that it has started.
    method!("children", |vm: &mut Vm, scope: Gc<Scope>| vm[scope].children.clone()),
];

fn spawn(
    vm: &mut Vm,
    scope: Gc<Scope>,
    name: Option<Text>,
    function: Callback,
    arguments: Rest,
) -> Outcome {
    if vm[scope].ended {
        return vm.fail(ISOLATE_ERROR, "cannot spawn in a scope that has ended");
    }
    let child = task::spawn(
        vm,
        Some(&vm[scope].group.clone()),
        name,
        function,
        arguments,
    )?;
    vm.edit(scope).children.push(child);
    Ok(child)
}

fn end(vm: &mut Vm, scope: Gc<Scope>, how: Wait) -> Outcome {
    vm.edit(scope).ended = true;
    let handles = vm[scope].group.0.lock().handles.clone();
    task::after_all(vm, how, handles, |_, _, _| Ok(Value::NIL))
}

fn await_children(vm: &mut Vm, scope: Gc<Scope>) -> Outcome {
    wait::interruptible(vm, "scope", None).and_then(|how| end(vm, scope, how))
}

/// This wait cannot be interrupted, so that no child outlives its scope.
fn stop_children(vm: &mut Vm, scope: Gc<Scope>) -> Outcome {
    vm[scope].group.cancel();
    end(vm, scope, Wait::default())
}

/// Every child has ended, so the one that failed first has its report, with the notes for ours.
fn raise_first_failure(vm: &mut Vm, scope: Gc<Scope>) -> Outcome<()> {
    let group = vm[scope].group.clone();
    let members = group.0.lock();
    let Some(text) = &members.failure else {
        return Ok(());
    };
    let mut failures = members
        .handles
        .iter()
        .filter_map(|handle| handle.report()?.as_ref().err());
    let notes = failures
        .find(|failure| failure.text == *text)
        .map_or("", |failure| &failure.notes);
    vm.fail(ISOLATE_ERROR, text)
        .map_err(|raised| vm.annotate(raised, notes))
}
