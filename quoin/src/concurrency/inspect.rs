//! `VM.ps`: this isolate's tasks and workers, as plain data.

use shared_runtime::heap::{Gc, Value};
use shared_runtime::object;
use shared_runtime::task::Task;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::workers::Peer;
use crate::library::{id, maps};

/// Workers that have exited stay listed until there are this many rows.
const ROWS_KEPT: usize = 64;

pub static CLASS_METHODS: &[Native] = &[Native::new("abort", 1, |_, _| std::process::abort())];
pub static PRIMITIVES: &[Native] = &[
    Native::new("workersStarted", 0, |vm, _| Ok(Value::count(vm.state::<Roster>().started))),
    Native::new("taskRows", 0, task_rows),
    Native::new("workerRows", 0, |vm, _| roster(vm, worker_row)),
    Native::new("workers", 0, |vm, _| roster(vm, |_, _, worker| worker.value())),
];

#[derive(Default)]
struct Roster {
    /// Each with its number.
    workers: Vec<(Value, Gc<Peer>)>,
    started: usize,
}

object!(Roster: workers);

fn has_exited(vm: &Vm, worker: Gc<Peer>) -> bool {
    vm[worker].handle.as_ref().is_some_and(|handle| handle.report().is_some())
}

pub fn note_worker(vm: &mut Vm, worker: Gc<Peer>) {
    let mut roster = std::mem::take(vm.state::<Roster>());
    if roster.workers.len() >= ROWS_KEPT.max(roster.workers.capacity()) {
        roster.workers.retain(|&(_, worker)| !has_exited(vm, worker));
        roster.workers.reserve(roster.workers.len());
    }
    roster.workers.push((Value::count(roster.started), worker));
    roster.started += 1;
    *vm.state() = roster;
}

/// For an isolate that is ending. Its workers see their lanes close.
pub fn abandon_workers(vm: &mut Vm) {
    for (_, worker) in std::mem::take(vm.state::<Roster>()).workers {
        vm[worker].wires.close();
    }
}

fn roster(vm: &mut Vm, row: fn(&mut Vm, Value, Gc<Peer>) -> Value) -> Outcome {
    let workers = vm.state::<Roster>().workers.clone();
    let rows = workers.into_iter().map(|(number, worker)| row(vm, number, worker)).collect();
    Ok(vm.list(rows).value())
}

fn worker_row(vm: &mut Vm, number: Value, worker: Gc<Peer>) -> Value {
    let (wires, exited) = (vm[worker].wires.clone(), has_exited(vm, worker));
    let pid =
        vm[worker].handle.as_ref().and_then(|handle| Some(Value::count(handle.process()?.id() as usize)));
    let (label, [inbox, outbox]) = (wires.label.lock().clone(), wires.queued());
    let row = [
        ("id", number),
        ("unit", vm.string(&wires.unit)),
        ("label", vm.string(label.as_deref().unwrap_or(&wires.unit))),
        ("backing", vm.string(if wires.is_process { "process" } else { "thread" })),
        ("pid", pid.unwrap_or_default()),
        ("state", vm.string(if exited { "exited" } else { "running" })),
        ("inbox", Value::count(inbox)),
        ("outbox", Value::count(outbox)),
    ];
    maps::from_entries(vm, row)
}

fn task_row(vm: &mut Vm, number: usize, task: Gc<Task>) -> Value {
    let (state, trace) = match task == vm.current_task() {
        true => ("running", vm.backtrace()),
        false => (if vm[task].is_waiting() { "parked" } else { "ready" }, vm.task_backtrace(task)),
    };
    let place =
        trace.frames().first().map_or(Value::NIL, |frame| vm.string(&frame.routine.source.place(frame.span)));
    let row = [("id", Value::count(number)), ("state", vm.string(state)), ("at", place)];
    maps::from_entries(vm, row)
}

fn task_rows(vm: &mut Vm, _: &[Value]) -> Outcome {
    let tasks = vm.live_tasks().into_iter().filter(|task| task.value().class() != id::HELPER);
    let rows = tasks.enumerate().map(|(number, task)| task_row(vm, number, task)).collect();
    Ok(vm.list(rows).value())
}
