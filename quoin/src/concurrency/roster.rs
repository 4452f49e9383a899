//! The workers that an isolate has started, services' workers among them.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use shared_runtime::heap::Gc;
use shared_runtime::isolate::service::{Service, Worker};
use shared_runtime::object;
use shared_runtime::vm::Vm;

use super::workers::Peer;

/// Workers that have exited stay listed until there are this many rows.
const ROWS_KEPT: usize = 64;

/// What a service's worker is to that service.
#[derive(Clone)]
pub struct Hosting {
    /// It is weak, so that being listed does not keep a service running.
    pub service: Weak<Service>,
    pub incarnation: u32,
}

#[derive(Clone, Copy)]
pub struct Row {
    /// They count up from zero.
    pub number: usize,
    pub peer: Gc<Peer>,
}

object!(Row: peer);

#[derive(Default)]
struct Roster {
    rows: Vec<Row>,
    started: usize,
    /// The messages of the workers that are no longer listed.
    earlier_messages: usize,
    inbox: Option<Arc<Inbox>>,
}

object!(Roster: rows);

/// The workers that this isolate's services have started, and that it has yet to list. A restart may come on any
/// thread, at any time.
#[derive(Default)]
pub struct Inbox(Mutex<Launched>);

#[derive(Default)]
struct Launched {
    workers: Vec<(Worker, Hosting)>,
    /// How many exited so long ago that they will never be listed.
    forgotten: usize,
}

impl Inbox {
    pub fn add(&self, worker: Worker, hosting: Hosting) {
        let mut launched = self.0.lock();
        let before = launched.workers.len();
        if before >= ROWS_KEPT.max(launched.workers.capacity()) {
            launched.workers.retain(|(worker, _)| !has_exited(worker));
            let kept = launched.workers.len();
            launched.workers.reserve(kept);
            launched.forgotten += before - kept;
        }
        launched.workers.push((worker, hosting));
    }
}

pub fn has_exited(worker: &Worker) -> bool {
    worker.handle.report().is_some()
}

pub fn inbox(vm: &mut Vm) -> Arc<Inbox> {
    vm.state::<Roster>().inbox.get_or_insert_default().clone()
}

#[inline]
pub fn add_worker(vm: &mut Vm, worker: Worker) -> Gc<Peer> {
    let peer = Peer::alloc(vm, worker, None);
    add_row(vm, peer);
    peer
}

/// Lists the workers that are in the inbox.
pub fn take_in_launched(vm: &mut Vm) {
    let roster = vm.state::<Roster>();
    let Some(inbox) = &roster.inbox else { return };
    let launched = std::mem::take(&mut *inbox.0.lock());
    roster.started += launched.forgotten;
    for (worker, hosting) in launched.workers {
        let peer = Peer::alloc(vm, worker, Some(hosting));
        add_row(vm, peer);
    }
}

fn add_row(vm: &mut Vm, peer: Gc<Peer>) {
    let roster = vm.state::<Roster>();
    if roster.rows.len() >= ROWS_KEPT.max(roster.rows.capacity()) {
        drop_exited_rows(vm);
    }
    let roster = vm.state::<Roster>();
    let number = roster.started;
    roster.rows.push(Row { number, peer });
    roster.started += 1;
}

fn drop_exited_rows(vm: &mut Vm) {
    let mut roster = std::mem::take(vm.state::<Roster>());
    roster.rows.retain(|row| {
        let peer = &vm[row.peer];
        let is_kept = !has_exited(&peer.worker);
        if !is_kept {
            roster.earlier_messages += peer.messages;
        }
        is_kept
    });
    roster.rows.reserve(roster.rows.len());
    *vm.state() = roster;
}

pub fn rows(vm: &mut Vm) -> Vec<Row> {
    take_in_launched(vm);
    vm.state::<Roster>().rows.clone()
}

/// How many workers have been started, and how many messages have been sent to them and received from them.
pub fn totals(vm: &mut Vm) -> (usize, usize) {
    let listed: usize = rows(vm).iter().map(|row| vm[row.peer].messages).sum();
    let roster = vm.state::<Roster>();
    (roster.started, roster.earlier_messages + listed)
}

/// The latest worker of a service, which another isolate may have started.
pub fn peer_of_service(vm: &mut Vm, service: &Arc<Service>) -> Gc<Peer> {
    let worker = service.worker();
    let mut listed = rows(vm).into_iter().rev().map(|row| row.peer);
    let found = listed.find(|&peer| Arc::ptr_eq(&vm[peer].worker.handle, &worker.handle));
    found.unwrap_or_else(|| {
        let hosting = Hosting {
            service: Arc::downgrade(service),
            incarnation: service.incarnation(),
        };
        Peer::alloc(vm, worker, Some(hosting))
    })
}

/// For an isolate that is ending. Its workers see their lanes close. Its services run for as long as anything holds
/// a proxy for them.
pub fn abandon_workers(vm: &mut Vm) {
    for Row { peer, .. } in std::mem::take(vm.state::<Roster>()).rows {
        if vm[peer].hosting.is_none() {
            vm[peer].worker.link.close_lanes();
        }
    }
}
