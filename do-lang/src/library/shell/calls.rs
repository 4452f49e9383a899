//! Makes a strand's calls to the file system. Each gives other strands a turn, and its error names the path.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use shared_runtime::heap::Value;
use shared_runtime::io::{blocking, quick_call};
use shared_runtime::task::{OnCancel, Wait};
use shared_runtime::vm::{Outcome, Vm};

use super::path;
use super::system::{finish, nothing};

/// A file up to this size is read in less time than it takes to wake another thread and hear back.
const SMALL_FILE_BYTES: u64 = 64 * 1024;

/// How long a call can take, which decides whether it needs another thread.
#[derive(Clone, Copy)]
pub enum Cost {
    /// It looks up or changes one entry.
    Small,
    /// It grows with the data.
    Large,
    /// Small for a regular file or a new one. Opening a pipe or a device may wait for another program.
    OfOpening,
    /// Small for a short regular file. One under /proc claims to be empty, and reading it may wait.
    OfReading,
}

impl Cost {
    fn is_small_for(self, path: &Path) -> bool {
        match self {
            Cost::Small => true,
            Cost::Large => false,
            Cost::OfOpening => match path.metadata() {
                Ok(file) => file.is_file(),
                Err(error) => error.kind() == ErrorKind::NotFound,
            },
            Cost::OfReading => path
                .metadata()
                .is_ok_and(|file| file.is_file() && (1..=SMALL_FILE_BYTES).contains(&file.len())),
        }
    }
}

async fn call<T: Send + 'static>(
    path: PathBuf,
    cost: Cost,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    if let Cost::Large = cost {
        return blocking(move || work(&path)).await;
    }
    let attempt = quick_call(move || match cost.is_small_for(&path) {
        true => work(&path).map(Ok),
        false => Ok(Err(move || work(&path))),
    });
    match attempt.await? {
        Ok(result) => Ok(result),
        Err(postponed) => blocking(postponed).await,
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
    let subject = path::read(vm, path)?;
    let path = path::resolve(vm, path)?;
    vm.wait(
        Wait::default(),
        call(path, cost, work),
        move |vm, result, _| finish(vm, subject.display(), result, then),
    )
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
