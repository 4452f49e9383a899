//! The system's notices of changes to files, for `watch.zu`.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use notify::event::{EventKind, ModifyKind};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::library::codec;
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};

use crate::library::error::Raise;
use crate::library::native::{Callback, arguments, function};
use crate::library::{RESOURCE, file};

/// Empty once it is closed.
struct Watch(Option<RecommendedWatcher>);

object!(Watch);

arguments! { Gc<Watch>, "a watch", Value::cast; }

pub static FUNCTIONS: [Native; 4] = [
    function!("_in_background", in_background),
    function!("_open_watch", open),
    function!("_watch", watch),
    function!("_close_watch", |vm: &mut Vm, watch: Gc<Watch>| vm
        .edit(watch)
        .0 =
        None),
];

/// A line for each path: the kind of change, a space and the path in hex.
fn lines(event: notify::Result<Event>) -> String {
    let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
        return "rescan \n".to_owned();
    };
    let kind = match event.kind {
        EventKind::Access(_) => return String::new(),
        EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_)) => "create",
        _ => "modify",
    };
    event
        .paths
        .iter()
        .map(|path| format!("{kind} {}\n", codec::to_hex(path.as_os_str().as_bytes())))
        .collect()
}

/// Gives a watch, and a file from which to read its lines.
fn open(vm: &mut Vm) -> Outcome<Vec<Value>> {
    let (reader, mut writer) = vm.check(io::pipe(), "open a pipe")?;
    // A write fails only when nobody is reading any more.
    let watcher =
        notify::recommended_watcher(move |event| _ = writer.write_all(lines(event).as_bytes()));
    let watcher = vm.check(watcher.map_err(io::Error::other), "watch for changes")?;
    Ok(vec![
        vm.alloc(RESOURCE, Watch(Some(watcher))).value(),
        file::piped(vm, "<watch>", reader)?,
    ])
}

fn watch(vm: &mut Vm, watch: Gc<Watch>, folder: PathBuf, deep: bool) -> Outcome<()> {
    let mode = if deep {
        RecursiveMode::Recursive
    } else {
        RecursiveMode::NonRecursive
    };
    let added = vm
        .edit(watch)
        .0
        .iter_mut()
        .try_for_each(|watcher| watcher.watch(&folder, mode));
    vm.check(
        added.map_err(io::Error::other),
        format_args!("watch '{}'", folder.display()),
    )
}

/// The function runs whenever the rest of this isolate is waiting.
fn in_background(vm: &mut Vm, Callback(function): Callback) {
    let task = vm.new_task(ClassId::INTERNAL, function, &[]);
    vm.spawn(task);
}
