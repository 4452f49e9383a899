//! `fs.copy`, one entry at a time, so that a strand can be cancelled between files.

use std::path::Path;

use shared_runtime::code::ClassId;
use shared_runtime::heap::Value;
use shared_runtime::io::blocking;
use shared_runtime::io::files::TreeCopy;
use shared_runtime::object;
use shared_runtime::task::{OnCancel, Wait};
use shared_runtime::vm::{Outcome, Vm};

use super::system::finish;
use super::{calls, path};
use crate::library::value::cast;

struct Copying {
    copy: TreeCopy,
    subject: String,
    on_cancel: OnCancel,
}

/// Empty once `advance` has taken the copy.
struct Progress(Option<Copying>);

object!(Progress);

/// Takes two paths, and gives what `advance` takes.
pub fn begin(vm: &mut Vm, args: &[Value]) -> Outcome {
    let subject = calls::describe_pair(vm, args)?;
    let from = path::resolve(vm, args[0])?;
    let to = path::resolve(vm, args[1])?;
    // A cancellation waits for a regular file to be whole. A pipe or a device may never end.
    let is_special = |path: &Path| {
        path.metadata()
            .is_ok_and(|it| !it.is_file() && !it.is_dir())
    };
    let on_cancel = if is_special(&from) || is_special(&to) {
        OnCancel::Abort
    } else {
        OnCancel::Finish
    };
    finish(
        vm,
        subject.clone(),
        TreeCopy::new(&from, &to),
        |vm, copy| {
            Ok(progress(
                vm,
                Copying {
                    copy,
                    subject,
                    on_cancel,
                },
            ))
        },
    )
}

/// Copies one entry. Gives what the next call takes, or nil at the end.
pub fn advance(vm: &mut Vm, args: &[Value]) -> Outcome {
    let handle = cast::<Progress>(vm, args[0], "a copy")?;
    let Some(mut copying) = vm.edit(handle).0.take() else {
        return Ok(Value::NIL);
    };
    let subject = copying.subject.clone();
    let how = Wait {
        on_cancel: copying.on_cancel,
        ..Wait::default()
    };
    let step = blocking(move || Ok(copying.copy.advance()?.then_some(copying)));
    vm.wait(how, step, move |vm, result, _| {
        finish(vm, subject, result, |vm, rest| {
            Ok(rest.map_or(Value::NIL, |rest| progress(vm, rest)))
        })
    })
}

fn progress(vm: &mut Vm, copying: Copying) -> Value {
    vm.alloc(ClassId::INTERNAL, Progress(Some(copying))).value()
}
