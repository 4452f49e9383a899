//! Structured concurrency. `scope.zu` runs the body.

use std::sync::Arc;

use futures_lite::FutureExt;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::isolate::{Failure, FailureKind, Handle, admission};
use shared_runtime::lane::{Crossing, Traveller, first_ready};
use shared_runtime::task::{Awaited, Task, Wait};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::group::Group;
use super::{failure, task, wait};
use crate::library::error::ISOLATE_TIMEOUT_ERROR;
use crate::library::native::{Callback, Rest, Text, arguments, function, method};
use crate::library::{SCOPE, subclass};

/// A wait watches only this many enclosing scopes, so that a deep recursion of scopes does not take quadratic time.
const WATCHED_SCOPES: usize = 16;

/// Copies of a scope in other isolates spawn into the same group, but each lists its own children.
#[derive(Default)]
pub struct Scope {
    group: Arc<Group>,
    children: Vec<Value>,
}

object!(Scope: children; footprint size_of::<Group>());

arguments! { Gc<Scope>, "a Scope", Value::cast; }

struct ScopeInTransit(Arc<Group>);

impl Traveller for ScopeInTransit {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        let scope = Scope {
            group: self.0.clone(),
            children: Vec::new(),
        };
        Ok(vm.alloc(SCOPE, scope).value())
    }

    fn fill(&self, vm: &mut Vm, scope: Value, children: &[Value]) {
        if let Some(scope) = scope.cast::<Scope>() {
            vm.edit(scope).children = children.to_vec();
        }
    }
}

impl Scope {
    pub fn crossing(&self) -> Crossing {
        let traveller = ScopeInTransit(self.group.clone());
        Crossing::Travel(Box::new(traveller), self.children.clone())
    }
}

/// The scopes whose bodies are running in this isolate, outermost first, and the task that runs each.
#[derive(Default)]
struct Open {
    groups: Vec<Arc<Group>>,
    tasks: Vec<Gc<Task>>,
}

object!(Open: tasks);

pub fn forget_open(vm: &mut Vm) {
    *vm.state() = Open::default();
}

#[inline]
pub fn is_any_open(vm: &mut Vm) -> bool {
    !vm.state::<Open>().groups.is_empty()
}

/// Like `Vm::wait`. But in the body of a scope, it raises a child's failure instead of waiting for ever.
/// `Group::failed` says when.
#[inline]
pub fn wait_or_fail<T: Send + 'static>(
    vm: &mut Vm,
    how: Wait,
    future: impl Future<Output = T> + Send + 'static,
    then: impl FnOnce(&mut Vm, T, Value) -> Outcome + Send + 'static,
) -> Outcome {
    let groups = open_groups(vm);
    if groups.is_empty() {
        return vm.wait(how, future, then);
    }
    let finished = async move { Ok(future.await) };
    let failed = async move { Err::<T, Failure>(any_failed(&groups).await) };
    vm.wait(how, finished.or(failed), |vm, result, kept| match result {
        Ok(output) => then(vm, output, kept),
        Err(failure) => Err(failure::raise(vm, &failure)),
    })
}

/// Those of the running task.
#[inline]
fn open_groups(vm: &mut Vm) -> Vec<Arc<Group>> {
    let task = vm.current_task();
    let Open { groups, tasks } = vm.state();
    let innermost = groups.iter().zip(tasks).rev().take(WATCHED_SCOPES);
    let owned = innermost.filter(|(_, owner)| **owner == task);
    owned.map(|(group, _)| group.clone()).collect()
}

async fn any_failed(groups: &[Arc<Group>]) -> Failure {
    let (_, failure) = first_ready(groups.iter().map(|group| group.failed())).await;
    failure
}

pub static FUNCTIONS: [Native; 4] = [
    function!("_open_scope", open),
    function!("_await_children", await_children),
    function!("_stop_children", stop_children),
    function!("_raise_first_failure", raise_first_failure),
];

pub static MAKE: [Native; 1] = documented![
    /// A scope that only lists its children. To wait for them and cancel them, use `isolate.scope`.
    function!("<make>", make),
];

pub static METHODS: [Native; 4] = documented![
    method!("@new", |vm: &mut Vm, this: Value, _: Rest| {
        let scope = make(vm);
        subclass::initialise(vm, this, scope)
    }),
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
    let group = vm[scope].group.clone();
    let child = task::spawn(vm, Some(&group), name, function, arguments)?;
    vm.edit(scope).children.push(child);
    Ok(child)
}

fn make(vm: &mut Vm) -> Gc<Scope> {
    let scope = Scope {
        group: Arc::new(Group::ended()),
        children: Vec::new(),
    };
    vm.alloc(SCOPE, scope)
}

fn open(vm: &mut Vm) -> Gc<Scope> {
    let scope = vm.alloc(SCOPE, Scope::default());
    let group = vm[scope].group.clone();
    let task = vm.current_task();
    let open = vm.state::<Open>();
    open.groups.push(group);
    open.tasks.push(task);
    scope
}

/// The scope's body has ended. Gives a future that waits for every child, including those that children add.
fn close(vm: &mut Vm, scope: Gc<Scope>) -> impl Future<Output = ()> + Send + use<> {
    let group = vm[scope].group.clone();
    let open = vm.state::<Open>();
    if let Some(index) = open.groups.iter().rposition(|it| Arc::ptr_eq(it, &group)) {
        open.groups.remove(index);
        open.tasks.remove(index);
    }
    let lender = admission::lender(vm, None);
    async move {
        let mut seen = 0;
        loop {
            let members = group.end_or_members_after(seen);
            if members.is_empty() {
                return;
            }
            admission::join_all(&members, lender.as_ref()).await;
            seen += members.len();
        }
    }
}

fn await_children(vm: &mut Vm, scope: Gc<Scope>) -> Outcome {
    let how = Wait {
        on: Awaited::Isolate,
        ..wait::interruptible(vm, "scope", None)?
    };
    let ended = close(vm, scope);
    wait_or_fail(vm, how, ended, |_, (), _| Ok(Value::NIL))
}

/// This wait cannot be interrupted, so that no child outlives its scope.
fn stop_children(vm: &mut Vm, scope: Gc<Scope>) -> Outcome {
    vm[scope].group.cancel();
    let how = Wait {
        on: Awaited::Isolate,
        ..Wait::default()
    };
    let ended = close(vm, scope);
    vm.wait(how, ended, |_, (), _| Ok(Value::NIL))
}

/// Every child has ended. Raises the earliest failure, unless the body has raised an error of its own.
/// A failure that is not raised gets a warning, unless the body has joined it.
fn raise_first_failure(vm: &mut Vm, scope: Gc<Scope>, body_error: Option<Value>) -> Outcome<()> {
    let group = vm[scope].group.clone();
    let members = group.take_members();
    let Some((first, failure)) = group.first_to_fail(&members) else {
        return Ok(());
    };
    if body_error.is_some_and(|error| !is_caused_by_children(vm, error, &members)) {
        return Ok(());
    }
    first.heed();
    Err(failure::raise(vm, failure))
}

/// Whether an error from a scope's body only passes on a child's failure, or follows from a cancellation.
fn is_caused_by_children(vm: &mut Vm, error: Value, children: &[Arc<Handle>]) -> bool {
    let mut failures = children.iter().filter_map(|it| it.report()?.as_ref().err());
    if vm.inherits(error.class(), ISOLATE_TIMEOUT_ERROR) {
        return failures.any(|failure| failure.kind == FailureKind::Cancelled);
    }
    let message = failure::message(vm, error);
    failure::is_cancellation(vm, error)
        || failures.any(|failure| Some(&failure.text) == message.as_ref())
}
