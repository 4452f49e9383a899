//! Starting, waiting for and signalling programs. `plumbing.dol` connects their streams.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::errno::Errno;
use nix::sys::signal::Signal;
use nix::unistd::{AccessFlags, access};
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::io::{AtExit, Group, Process, Termination, files, output};
use shared_runtime::task::Wait;
use shared_runtime::vm::{Cause, Native, Outcome, Vm};
use shared_runtime::{object, subprocess, symbol};

use super::system::{finish, nothing};
use super::{path, pipes, stream, time};
use crate::concurrency::context;
use crate::library::array::array;
use crate::library::error::value_error;
use crate::library::text::Text;
use crate::library::value::{cast, integer};

struct Child {
    process: Process,
    termination: Termination,
}

object!(Child);

pub static FUNCTIONS: &[Native] = &[
    Native::new("_start", 9, start),
    Native::new("_wait", 1, wait),
    Native::new("_end", 1, end),
    Native::new("_detach", 1, |vm, args| {
        let child = cast::<Child>(vm, args[0], "a program")?;
        vm[child].process.detach();
        Ok(Value::NIL)
    }),
    Native::new("_are_one_file", 2, |vm, args| {
        let one = path::resolve(vm, args[0])?;
        let other = path::resolve(vm, args[1])?;
        Ok(files::are_one_file(&one, &other).into())
    }),
    Native::new("_is_file_at", 2, |vm, args| {
        let opened = stream::open(vm, args[0])?.with_file(File::metadata);
        let path = path::resolve(vm, args[1])?;
        Ok((path.is_file() && files::is_same_file(opened, path.metadata())).into())
    }),
    Native::new("_signal_number", 1, |vm, args| {
        signal_of(vm, args[0]).map(|signal| Value::int(signal as i32))
    }),
    Native::new("_which", 1, |vm, args| {
        let program = path::read(vm, args[0])?;
        Ok(find(vm, &program).map_or(Value::NIL, |found| path::new(vm, found)))
    }),
    Native::new("_exec", 2, exec),
];

/// The variables that the strand has changed. Nil unsets one.
pub fn overrides(vm: &mut Vm) -> Vec<(String, Option<String>)> {
    let changes =
        context::get(vm, symbol!("environment")).and_then(|changes| vm.get::<Dict>(changes));
    let text = |value: Value| value.as_str().map(str::to_owned);
    changes
        .iter()
        .flat_map(|changes| changes.iter())
        .filter_map(|(name, value)| Some((text(name)?, text(value))))
        .collect()
}

fn find(vm: &mut Vm, program: &Path) -> Option<PathBuf> {
    let changed = overrides(vm).into_iter().find(|(name, _)| name == "PATH");
    let search = changed.map_or_else(
        || std::env::var_os("PATH"),
        |(_, folders)| folders.map(OsString::from),
    );
    which::which_in(program, search, path::directory(vm).ok()?).ok()
}

/// Each argument is passed as it is. No shell is involved.
fn command(vm: &mut Vm, program: Value, args: Value) -> Outcome<(PathBuf, io::Result<Command>)> {
    let name = path::read(vm, program)?;
    let mut words = Vec::new();
    for word in array(vm, args).map(|args| vm[args].to_vec())? {
        words.push(match path::borrow(vm, word) {
            Some(path) => path.into(),
            None => OsString::from_vec(Text::of(vm, word)?.bytes(vm).to_vec()),
        });
    }
    // A path that is not a program is tried anyway, so that the system says what is wrong with it.
    let given = (name.components().count() > 1)
        .then(|| path::resolve(vm, program))
        .transpose()?;
    let Some(found) = find(vm, &name).or(given) else {
        return Ok((name, Err(Errno::ENOENT.into())));
    };
    let mut command = Command::new(found);
    command.arg0(&name).args(words);
    if let Some(folder) = path::changed_directory(vm) {
        command.env("PWD", &folder).current_dir(folder);
    }
    for (name, value) in overrides(vm) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok((name, Ok(command)))
}

/// Takes a feed, a file, or `:null:`.
fn input(vm: &mut Vm, given: Value) -> Outcome<io::Result<Stdio>> {
    if given.as_symbol().is_some() {
        return Ok(Ok(Stdio::null()));
    }
    if let Some(feed) = pipes::as_feed(vm, given) {
        return Ok(feed.reader().map(Stdio::from));
    }
    Ok(subprocess::input_from(&stream::open(vm, given)?))
}

/// Takes another program's feed, a file, `:stdout:`, `:stderr:` or `:null:`.
fn output(vm: &mut Vm, given: Value) -> Outcome<io::Result<Stdio>> {
    if let Some(feed) = pipes::as_feed(vm, given) {
        return Ok(feed.writer().map(Stdio::from));
    }
    Ok(match given.as_symbol().map(|name| name.name()) {
        Some("stdout") => io::stdout().as_fd().try_clone_to_owned().map(Stdio::from),
        Some("stderr") => io::stderr().as_fd().try_clone_to_owned().map(Stdio::from),
        Some(_) => Ok(Stdio::null()),
        None => stream::open(vm, given)?
            .with_file(File::try_clone)
            .map(Stdio::from),
    })
}

/// Takes the program, its arguments, its three streams, whether it gets a process group, and then the signal, grace
/// and force of its policy.
fn start(vm: &mut Vm, args: &[Value]) -> Outcome {
    vm.check_cancelled()?;
    let (name, command) = command(vm, args[0], args[1])?;
    let stdin = input(vm, args[2])?;
    let stdout = output(vm, args[3])?;
    let stderr = output(vm, args[4])?;
    let group = if args[5] == Value::TRUE {
        Group::Own
    } else {
        Group::Ours
    };
    let termination = Termination {
        signal: signal_of(vm, args[6])? as i32,
        grace: time::duration(vm, args[7])?,
        force: args[8] == Value::TRUE,
    };
    let process = command.and_then(|mut command| {
        command.stdin(stdin?).stdout(stdout?).stderr(stderr?);
        Process::spawn(command, group, AtExit::End(termination))
    });
    finish(vm, name.display(), process, move |vm, process| {
        let child = Child {
            process,
            termination,
        };
        Ok(vm.alloc(ClassId::INTERNAL, child).value())
    })
}

/// Gives the exit status and the fatal signal, of which one is nil.
fn wait(vm: &mut Vm, args: &[Value]) -> Outcome {
    let process = cast::<Child>(vm, args[0], "a program").map(|child| vm[child].process.clone())?;
    vm.wait(
        Wait::default(),
        async move { process.wait().await },
        |vm, status, _| {
            finish(vm, "a program", status, |vm, status| {
                let ending = [status.code(), status.signal()]
                    .map(|number| number.map_or(Value::NIL, Value::int));
                Ok(vm.list(ending.to_vec()).value())
            })
        },
    )
}

fn signal_of(vm: &mut Vm, given: Value) -> Outcome<Signal> {
    let signal = match given.as_symbol() {
        Some(name) => format!("SIG{name}").parse().ok(),
        None => i32::try_from(integer(vm, given)?)
            .ok()
            .and_then(|number| Signal::try_from(number).ok()),
    };
    signal.ok_or_else(|| value_error(vm, "this system has no such signal"))
}

/// Ends a program as its policy says, and waits for that.
fn end(vm: &mut Vm, args: &[Value]) -> Outcome {
    let child = cast::<Child>(vm, args[0], "a program")?;
    let process = vm[child].process.clone();
    let termination = vm[child].termination;
    let ending = async move { process.end(termination).await };
    vm.wait(Wait::default(), ending, |vm, ended, _| {
        finish(vm, "a program", ended, nothing)
    })
}

/// Ends the program as `exit` does, so that every `finally` runs before the process is replaced.
fn exec(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (name, command) = command(vm, args[0], args[1])?;
    let command = command.and_then(|command| {
        Ok(access(command.get_program(), AccessFlags::X_OK).map(|()| command)?)
    });
    finish(vm, name.display(), command, |vm, command| {
        output::exit_into(command);
        Err(vm.unwind(Cause::Exit(0)))
    })
}
