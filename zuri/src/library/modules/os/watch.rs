//! The system's notices of changes to files, and of the ends of processes, for `watch.zu`.
//!
//! They gather here, outside any isolate, so that a watcher can move to another and lose none.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;
use notify::event::{EventKind, ModifyKind};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::pool::Background;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::wake::{Outside, Queue, SlowMonitor};

use super::process::Child;
use crate::concurrency::moving::{Owned, Resource};
use crate::concurrency::wait;
use crate::library::error::Raise;
use crate::library::native::{Answer, arguments, function};
use crate::library::{RESOURCE, file};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Notice {
    Create(PathBuf),
    Modify(PathBuf),
    /// Some changes were missed.
    Rescan,
    /// With the process's id.
    Exit(u32),
}

/// The notices that nobody has taken, each only once.
#[derive(Default)]
struct Inbox {
    in_order: Vec<Notice>,
    seen: HashSet<Notice>,
    closed: bool,
}

/// What posts the notices. Dropping it stops them.
struct Sources {
    watcher: RecommendedWatcher,
    /// By process id.
    followers: Vec<(u32, Background<()>)>,
}

#[derive(Clone)]
pub struct Watch {
    inbox: Arc<SlowMonitor<Inbox>>,
    /// Empty once it is closed.
    sources: Arc<Mutex<Option<Sources>>>,
}

pub type OwnedWatch = Owned<Watch>;

impl Resource for Watch {
    const NAME: &str = "watcher";
    const CLASS: ClassId = RESOURCE;
}

arguments! { Gc<OwnedWatch>, "a watch", Value::cast; }

pub static FUNCTIONS: [Native; 7] = [
    function!("_open_watch", open),
    function!("_watch", watch),
    function!("_follow", follow),
    function!("_await_notices", await_notices),
    function!("_take_notices", take_notices),
    function!("_close_watch", close),
    function!("_is_watch_closed", |vm: &mut Vm, watch: Gc<OwnedWatch>| {
        Owned::get(vm, watch).map(|watch| watch.inbox.lock().closed)
    }),
];

fn post(inbox: &SlowMonitor<Inbox>, notice: Notice) {
    let mut inbox = inbox.lock();
    if inbox.seen.insert(notice.clone()) {
        inbox.in_order.push(notice);
        inbox.wake_all(Queue::Readers);
    }
}

fn notices(event: notify::Result<Event>) -> Vec<Notice> {
    let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
        return vec![Notice::Rescan];
    };
    let notice = match event.kind {
        EventKind::Access(_) => return Vec::new(),
        EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_)) => Notice::Create,
        _ => Notice::Modify,
    };
    event.paths.into_iter().map(notice).collect()
}

fn open(vm: &mut Vm) -> Outcome<Gc<OwnedWatch>> {
    vm.mind_descriptors();
    let inbox = Arc::new(SlowMonitor::new(Inbox::default()));
    let destination = inbox.clone();
    let watcher = notify::recommended_watcher(move |event| {
        for notice in notices(event) {
            post(&destination, notice);
        }
    });
    let sources = Sources {
        watcher: vm.check(watcher.map_err(io::Error::other), "watch for changes")?,
        followers: Vec::new(),
    };
    let sources = Arc::new(Mutex::new(Some(sources)));
    Ok(Owned::alloc(vm, Watch { inbox, sources }))
}

fn watch(vm: &mut Vm, watch: Gc<OwnedWatch>, folder: PathBuf, deep: bool) -> Outcome<()> {
    let mode = if deep {
        RecursiveMode::Recursive
    } else {
        RecursiveMode::NonRecursive
    };
    let added = match &mut *Owned::get(vm, watch)?.sources.lock() {
        Some(sources) => sources.watcher.watch(&folder, mode),
        None => Ok(()),
    };
    vm.check(
        added.map_err(io::Error::other),
        format_args!("watch '{}'", folder.display()),
    )
}

fn follow(vm: &mut Vm, watch: Gc<OwnedWatch>, child: Gc<Child>) -> Outcome<()> {
    let Watch { inbox, sources } = Owned::get(vm, watch)?;
    let process = Child::get(vm, child)?;
    let id = process.id();
    let follower = Background::start(async move {
        // If the wait fails, the program sees why when it asks for the status.
        _ = process.wait().await;
        post(&inbox, Notice::Exit(id));
    });
    if let Some(sources) = &mut *sources.lock() {
        sources.followers.push((id, follower));
    }
    Ok(())
}

/// Waits until there is a notice, or the watch is closed.
fn await_notices(vm: &mut Vm, watch: Gc<OwnedWatch>, seconds: Option<f64>) -> Outcome {
    let inbox = Owned::get(vm, watch)?.inbox;
    let how = wait::interruptible(vm, "next", seconds)?;
    let arrived = async move {
        let _outside = Outside::awaited();
        inbox
            .until(Queue::Readers, |inbox| {
                (inbox.closed || !inbox.in_order.is_empty()).then_some(())
            })
            .await;
    };
    vm.wait(how, arrived, |_, (), _| Ok(Value::NIL))
}

/// A list with the kind of each notice, and its path or process id.
fn take_notices(vm: &mut Vm, watch: Gc<OwnedWatch>) -> Outcome<Vec<Value>> {
    let Watch { inbox, sources } = Owned::get(vm, watch)?;
    let notices = {
        let mut inbox = inbox.lock();
        inbox.seen.clear();
        std::mem::take(&mut inbox.in_order)
    };
    let mut pairs = Vec::new();
    for notice in notices {
        let (kind, subject) = match notice {
            Notice::Create(path) => ("create", vm.string(&file::text_of(path))),
            Notice::Modify(path) => ("modify", vm.string(&file::text_of(path))),
            Notice::Rescan => ("rescan", Value::NIL),
            Notice::Exit(id) => {
                if let Some(sources) = &mut *sources.lock() {
                    sources.followers.retain(|(followed, _)| *followed != id);
                }
                ("exit", Value::count(id as usize))
            }
        };
        pairs.push(vec![vm.string(kind), subject].answer(vm)?);
    }
    Ok(pairs)
}

fn close(vm: &mut Vm, watch: Gc<OwnedWatch>) -> Outcome<()> {
    let Watch { inbox, sources } = Owned::get(vm, watch)?;
    *sources.lock() = None;
    let mut inbox = inbox.lock();
    inbox.closed = true;
    inbox.wake_all(Queue::Readers);
    Ok(())
}
