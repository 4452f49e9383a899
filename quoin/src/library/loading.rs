//! Each unit runs once in an isolate. A task that uses one while another task is running it waits for all of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::object;
use shared_runtime::task::{Channel, Task};
use shared_runtime::vm::{Outcome, Scope, Vm};

#[derive(Default)]
struct Units {
    loaded: HashSet<PathBuf>,
    loading: Vec<Loading>,
    /// Each task that is waiting for a unit, and the task that is running that unit.
    waits: Vec<(Gc<Task>, Gc<Task>)>,
}

object!(Units: loading, waits);

struct Loading {
    path: PathBuf,
    loader: Gc<Task>,
    /// It is closed when the unit has run, or has failed.
    done: Gc<Channel>,
}

object!(Loading: loader, done);

enum Step {
    Run,
    Wait,
    Skip,
}

pub fn reset(vm: &mut Vm) {
    *vm.state() = Units::default();
}

/// Calls `run` unless the unit has been loaded. One that fails may be tried again.
pub fn load_once(
    scope: &mut Scope,
    path: &Path,
    run: fn(&mut Vm, &Path) -> Outcome,
) -> Outcome<()> {
    loop {
        match scope.with(|vm| claim(vm, path)) {
            Step::Skip => return Ok(()),
            Step::Wait => {
                let waited = scope.step(|vm| wait_for(vm, path));
                scope.with(stop_waiting);
                waited?;
            }
            Step::Run => {
                let ran = scope.step(|vm| run(vm, path));
                scope.with(|vm| finish(vm, path, ran.is_ok()));
                return ran.map(drop);
            }
        }
    }
}

/// The task that is running a unit, and the channel that closes when it has.
fn find_loading(vm: &mut Vm, path: &Path) -> Option<(Gc<Task>, Gc<Channel>)> {
    let mut loading = vm.state::<Units>().loading.iter();
    let unit = loading.find(|unit| unit.path == path)?;
    Some((unit.loader, unit.done))
}

fn claim(vm: &mut Vm, path: &Path) -> Step {
    if vm.state::<Units>().loaded.contains(path) {
        return Step::Skip;
    }
    let task = vm.current_task();
    if let Some((loader, _)) = find_loading(vm, path) {
        // Units may use each other in a circle, and the last of them then sees only a part of the first.
        return if depends_on(vm, loader, task) {
            Step::Skip
        } else {
            Step::Wait
        };
    }
    let done = vm.alloc(ClassId::INTERNAL, Channel::new(0));
    let unit = Loading {
        path: path.to_owned(),
        loader: task,
        done,
    };
    vm.state::<Units>().loading.push(unit);
    Step::Run
}

/// Whether `task` cannot go on until `other` does, as it supervises `other` or waits for a unit that does.
fn depends_on(vm: &mut Vm, task: Gc<Task>, other: Gc<Task>) -> bool {
    let waits = vm.state::<Units>().waits.clone();
    is_within(vm, other, task)
        || waits
            .into_iter()
            .any(|(waiter, loader)| is_within(vm, waiter, task) && depends_on(vm, loader, other))
}

/// Whether `task` is `ancestor`, or is in one of its groups at any depth.
fn is_within(vm: &Vm, task: Gc<Task>, ancestor: Gc<Task>) -> bool {
    std::iter::successors(Some(task), |&task| Some(vm[vm[task].group()?].parent))
        .any(|task| task == ancestor)
}

fn wait_for(vm: &mut Vm, path: &Path) -> Outcome {
    let Some((loader, done)) = find_loading(vm, path) else {
        return Ok(Value::NIL);
    };
    let waiter = vm.current_task();
    vm.state::<Units>().waits.push((waiter, loader));
    vm.channel_receive(done, |_, _| Ok(Value::NIL))
}

fn stop_waiting(vm: &mut Vm) {
    let task = vm.current_task();
    vm.state::<Units>()
        .waits
        .retain(|&(waiter, _)| waiter != task);
}

fn finish(vm: &mut Vm, path: &Path, has_succeeded: bool) {
    if let Some((_, done)) = find_loading(vm, path) {
        vm.channel_close(done, false);
    }
    let units = vm.state::<Units>();
    units.loading.retain(|unit| unit.path != path);
    if has_succeeded {
        units.loaded.insert(path.to_owned());
    }
}
