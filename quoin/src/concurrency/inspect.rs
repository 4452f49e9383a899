//! `VM.ps`: this isolate's tasks and workers, as plain data.

use shared_runtime::heap::{Gc, Value};
use shared_runtime::task::{Doing, TaskView};
use shared_runtime::vm::{Native, Outcome, Place, Vm};
use shared_runtime::{documented, inspect, object};

use super::workers::Peer;
use crate::library::maps;

/// Workers that have exited stay listed until there are this many rows.
const ROWS_KEPT: usize = 64;

pub static CLASS_METHODS: &[Native] = &documented![
    /// Ends the process at once, with no cleanup.
    Native::new("abort", 1, |_, _| std::process::abort()),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("workersStarted", 0, |vm, _| {
        Ok(Value::count(vm.state::<Roster>().started))
    }),
    Native::new("taskRows", 0, task_rows),
    Native::new("workerRows", 0, |vm, _| roster(vm, worker_row)),
    Native::new("workers", 0, |vm, _| {
        roster(vm, |_, _, worker| worker.value())
    }),
];

#[derive(Default)]
struct Roster {
    /// Each with its number.
    workers: Vec<(Value, Gc<Peer>)>,
    started: usize,
}

object!(Roster: workers);

fn has_exited(vm: &Vm, worker: Gc<Peer>) -> bool {
    vm[worker]
        .handle
        .as_ref()
        .is_some_and(|handle| handle.report().is_some())
}

pub fn note_worker(vm: &mut Vm, worker: Gc<Peer>) {
    let mut roster = std::mem::take(vm.state::<Roster>());
    if roster.workers.len() >= ROWS_KEPT.max(roster.workers.capacity()) {
        roster
            .workers
            .retain(|&(_, worker)| !has_exited(vm, worker));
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
    let rows = workers
        .into_iter()
        .map(|(number, worker)| row(vm, number, worker))
        .collect();
    Ok(vm.list(rows).value())
}

fn worker_row(vm: &mut Vm, number: Value, worker: Gc<Peer>) -> Value {
    let (wires, exited) = (vm[worker].wires.clone(), has_exited(vm, worker));
    let pid = vm[worker]
        .handle
        .as_ref()
        .and_then(|handle| Some(Value::count(handle.process_id()? as usize)));
    let (label, [inbox, outbox]) = (wires.label(), wires.queued());
    let row = [
        ("id", number),
        ("unit", vm.string(&wires.unit)),
        ("label", vm.string(label.as_deref().unwrap_or(&wires.unit))),
        (
            "backing",
            vm.string(if wires.is_process {
                "process"
            } else {
                "thread"
            }),
        ),
        ("pid", pid.unwrap_or_default()),
        (
            "state",
            vm.string(if exited { "exited" } else { "running" }),
        ),
        ("inbox", Value::count(inbox)),
        ("outbox", Value::count(outbox)),
    ];
    maps::from_entries(vm, row)
}

fn place(vm: &mut Vm, place: Option<Place>) -> Value {
    place.and_then(Place::frame).map_or(Value::NIL, |frame| {
        vm.string(&frame.routine.source.place(frame.span))
    })
}

fn task_row(vm: &mut Vm, task: TaskView) -> Value {
    let words = vm.language().vocabulary();
    let (state, on) = match task.doing {
        Doing::Running => ("running", Value::NIL),
        Doing::Ready => ("ready", Value::NIL),
        waiting => ("parked", vm.string(&inspect::activity(waiting, words))),
    };
    let id = |number: u32| Value::count(number as usize);
    let row = [
        ("id", id(task.number)),
        ("state", vm.string(state)),
        ("on", on),
        (
            "awaiting",
            vm.list(task.awaits.into_iter().map(id).collect()).value(),
        ),
        ("at", place(vm, task.at)),
        ("spawned", place(vm, task.spawned)),
    ];
    maps::from_entries(vm, row)
}

fn task_rows(vm: &mut Vm, _: &[Value]) -> Outcome {
    let rows = vm
        .view_tasks()
        .into_iter()
        .map(|task| task_row(vm, task))
        .collect();
    Ok(vm.list(rows).value())
}
