//! This isolate's tasks, workers and claims, as plain data for `VM`'s reports.

use shared_runtime::heap::Value;
use shared_runtime::lane::Message;
use shared_runtime::link::{ClaimedObject, Destination, Side, Status};
use shared_runtime::task::{Doing, TaskView};
use shared_runtime::vm::{Native, Outcome, Place, Vm};
use shared_runtime::{documented, inspect};

use super::roster::{self, Row};
use super::workers;
use crate::library::{Arguments, maps};

pub static CLASS_METHODS: &[Native] = &documented![
    /// Ends the process at once, with no cleanup.
    Native::new("abort", 1, |_, _| std::process::abort()),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("workerStats", 0, worker_stats),
    Native::new("taskRows", 0, task_rows),
    Native::new("workerRows", 0, worker_rows),
    Native::new("ask:for:", 2, ask),
    Native::new("ownClaims", 0, own_claims),
];

fn worker_stats(vm: &mut Vm, _: &[Value]) -> Outcome {
    let rows = roster::rows(vm);
    let (started, messages) = roster::totals(vm);
    let is_running = |row: &&Row| !roster::has_exited(&vm[row.peer].worker);
    let running = rows.iter().filter(is_running).count();
    let stats = [
        ("spawned", Value::count(started)),
        ("completed", Value::count(started - running)),
        ("messages", Value::count(messages)),
    ];
    Ok(maps::from_entries(vm, stats))
}

/// A Map for each worker, with its `row` in `ps` and the `worker` itself. For a service's worker it also has the
/// `incarnation`, and whether the policy `gaveUp` after that.
fn worker_rows(vm: &mut Vm, _: &[Value]) -> Outcome {
    let mut entries = Vec::new();
    for row in roster::rows(vm) {
        let mut entry = vec![("row", worker_row(vm, row)), ("worker", row.peer.value())];
        if let Some(hosting) = &vm[row.peer].hosting {
            let service = hosting.service.upgrade();
            let gave_up = service.is_some_and(|it| it.gave_up_after(hosting.incarnation));
            entry.push(("incarnation", Value::count(hosting.incarnation as usize)));
            entry.push(("gaveUp", gave_up.into()));
        }
        entries.push(maps::from_entries(vm, entry));
    }
    Ok(vm.list(entries).value())
}

fn worker_row(vm: &mut Vm, Row { number, peer }: Row) -> Value {
    let worker = vm[peer].worker.clone();
    let link = &worker.link;
    let backing = match link.destination() {
        Destination::ThisProcess => "thread",
        Destination::AnotherProcess => "process",
    };
    let pid = worker.handle.process_id();
    let state = if roster::has_exited(&worker) {
        "exited"
    } else {
        "running"
    };
    let row = [
        ("id", Value::count(number)),
        ("unit", vm.string(&link.title)),
        (
            "label",
            vm.string(link.label().as_deref().unwrap_or(&link.title)),
        ),
        ("backing", vm.string(backing)),
        (
            "pid",
            pid.map_or(Value::NIL, |pid| Value::count(pid as usize)),
        ),
        ("state", vm.string(state)),
        ("inbox", Value::count(link.queued_for(Side::Child))),
        ("outbox", Value::count(link.queued_for(Side::Parent))),
    ];
    maps::from_entries(vm, row)
}

/// Sends a selector to a worker's `VM`. Gives nil if the worker has ended.
fn ask(vm: &mut Vm, args: &[Value]) -> Outcome {
    let peer = workers::peer(vm, args)?;
    let selector = args.text(vm, 1)?;
    let entry = vm[peer].worker.link.entry();
    vm.call_reference(
        &entry,
        selector,
        Message::NIL,
        Value::NIL,
        |vm, reply, _| match reply.status {
            Status::Done => vm.unpack(reply.value),
            _ => Ok(Value::NIL),
        },
    )
}

fn own_claims(vm: &mut Vm, _: &[Value]) -> Outcome {
    let claims = vm.view_claims();
    let lanes = [
        ("total", claims.slots.map_or(Value::NIL, Value::count)),
        (
            "free",
            claims.slots.map_or(Value::NIL, |total| {
                Value::count(total - claims.slots_in_use)
            }),
        ),
        ("waiters", waiter_rows(vm, &claims.slot_waiters)),
    ];
    let stats = [
        ("acquisitions", Value::count(claims.acquisitions)),
        ("contended", Value::count(claims.contended)),
        ("deadlocks", Value::count(claims.deadlocks)),
    ];
    let objects = claims
        .objects
        .iter()
        .map(|it| claimed_object_row(vm, it))
        .collect();
    let row = [
        ("peer", Value::NIL),
        ("lent", Value::count(vm.export_count())),
        ("objects", vm.list(objects).value()),
        ("lanes", maps::from_entries(vm, lanes)),
        ("stats", maps::from_entries(vm, stats)),
    ];
    Ok(maps::from_entries(vm, row))
}

fn claimed_object_row(vm: &mut Vm, object: &ClaimedObject) -> Value {
    let row = [
        ("object", vm.integer(object.id)),
        (
            "label",
            vm.string(&format!("{}#{}", object.class_name, object.id)),
        ),
        ("owner", vm.string(&object.holder.to_string())),
        ("waiters", waiter_rows(vm, &object.waiters)),
    ];
    maps::from_entries(vm, row)
}

fn waiter_rows(vm: &mut Vm, calls: &[u64]) -> Value {
    let mut rows = Vec::new();
    for call in calls {
        let row = [("task", vm.string(&call.to_string()))];
        rows.push(maps::from_entries(vm, row));
    }
    vm.list(rows).value()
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
