//! Makes a strand's calls to the file system. Each gives other strands a turn, and its error names the path.

use std::io;
use std::path::{Path, PathBuf};

use shared_runtime::heap::Value;
use shared_runtime::io::{blocking, quick_call};
use shared_runtime::task::{OnCancel, Wait};
use shared_runtime::vm::{Outcome, Vm};

use super::path;
use super::system::{finish, nothing};

/// How long a call can take, which decides whether it needs another thread.
#[derive(Clone, Copy)]
pub enum Cost {
    /// It looks up or changes one entry.
    Small,
    /// It grows with the data.
    Large,
}

async fn call<T: Send + 'static>(
    path: PathBuf,
    cost: Cost,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    match cost {
        Cost::Small => quick_call(move || work(&path)).await,
        Cost::Large => blocking(move || work(&path)).await,
    }
}

/// Does `work` with a path that the strand gave, and carries on with its result.
pub fn query<T: Send + 'static>(
    vm: &mut Vm,
    path: Value,
    cost: Cost,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    then: fn(&mut Vm, T) -> Outcome,
) -> Outcome {
    wait_for_query(vm, path, |path| call(path, cost, work), then)
}

/// Like `query`, for work that is a future.
pub fn wait_for_query<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
    vm: &mut Vm,
    path: Value,
    work: impl FnOnce(PathBuf) -> F,
    then: fn(&mut Vm, T) -> Outcome,
) -> Outcome {
    let subject = path::read(vm, path)?;
    let path = path::resolve(vm, path)?;
    vm.wait(Wait::default(), work(path), move |vm, result, _| {
        finish(vm, subject.display(), result, then)
    })
}

/// Like `query`, for a change that cannot be taken back. Once it has begun, a cancellation waits for it.
pub fn change(
    vm: &mut Vm,
    path: Value,
    cost: Cost,
    work: impl FnOnce(&Path) -> io::Result<()> + Send + 'static,
) -> Outcome {
    let subject = path::read(vm, path)?.display().to_string();
    let path = path::resolve(vm, path)?;
    wait_for_change(vm, subject, call(path, cost, work))
}

/// Like `change`, with the paths in the first two arguments.
pub fn change_pair(
    vm: &mut Vm,
    args: &[Value],
    cost: Cost,
    work: fn(&Path, &Path) -> io::Result<()>,
) -> Outcome {
    let subject = describe_pair(vm, args)?;
    let from = path::resolve(vm, args[0])?;
    let to = path::resolve(vm, args[1])?;
    wait_for_change(vm, subject, call(from, cost, move |from| work(from, &to)))
}

fn wait_for_change(
    vm: &mut Vm,
    subject: String,
    change: impl Future<Output = io::Result<()>> + Send + 'static,
) -> Outcome {
    let how = Wait {
        on_cancel: OnCancel::Finish,
        ..Wait::default()
    };
    vm.wait(how, change, move |vm, result, _| {
        finish(vm, subject, result, nothing)
    })
}

/// Names the two paths in the first two arguments, for an error.
pub fn describe_pair(vm: &mut Vm, args: &[Value]) -> Outcome<String> {
    let from = path::read(vm, args[0])?;
    let to = path::read(vm, args[1])?;
    Ok(format!("{} to {}", from.display(), to.display()))
}
