//! Starting, waiting for and signalling programs. `proc.dol` connects their streams.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::errno::Errno;
use nix::sys::signal::{self, Signal};
use nix::unistd::{AccessFlags, Pid, access};
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::io::{Process, output};
use shared_runtime::task::Wait;
use shared_runtime::vm::{Cause, Native, Outcome, Vm};
use shared_runtime::{object, symbol};

use super::system::{finish, nothing};
use super::{path, stream};
use crate::concurrency::context;
use crate::library::array::array;
use crate::library::error::value_error;
use crate::library::text::Text;
use crate::library::value::{cast, integer};

struct Child {
    process: Process,
    /// Whether it leads a process group of its own, which is then signalled as a whole.
    leads_group: bool,
}

object!(Child);

pub static FUNCTIONS: &[Native] = &[
    Native::new("_start", 6, start),
    Native::new("_wait", 1, wait),
    Native::new("_signal", 2, send_signal),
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

/// A descriptor, or `:null:`, or one of our own streams: `:stdin:`, `:stdout:` or `:stderr:`.
fn stdio(vm: &mut Vm, given: Value) -> Outcome<io::Result<Stdio>> {
    Ok(match given.as_symbol().map(|name| name.name()) {
        Some("stdin") => Ok(Stdio::inherit()),
        Some("stdout") => io::stdout().as_fd().try_clone_to_owned().map(Stdio::from),
        Some("stderr") => io::stderr().as_fd().try_clone_to_owned().map(Stdio::from),
        Some(_) => Ok(Stdio::null()),
        None => stream::open(vm, given)?
            .with_file(File::try_clone)
            .map(Stdio::from),
    })
}

/// Takes the program, its arguments, its three streams, and whether it gets a process group.
fn start(vm: &mut Vm, args: &[Value]) -> Outcome {
    vm.check_cancelled()?;
    let (name, command) = command(vm, args[0], args[1])?;
    let (stdin, stdout, stderr) = (
        stdio(vm, args[2])?,
        stdio(vm, args[3])?,
        stdio(vm, args[4])?,
    );
    let leads_group = args[5] == Value::TRUE;
    let process = command.and_then(|mut command| {
        command.stdin(stdin?).stdout(stdout?).stderr(stderr?);
        if leads_group {
            command.process_group(0);
        }
        Process::spawn(command)
    });
    finish(vm, name.display(), process, |vm, process| {
        Ok(vm
            .alloc(
                ClassId::INTERNAL,
                Child {
                    process,
                    leads_group,
                },
            )
            .value())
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

fn send_signal(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (child, signal) = (
        cast::<Child>(vm, args[0], "a program")?,
        signal_of(vm, args[1])?,
    );
    let Child {
        process,
        leads_group,
    } = &vm[child];
    let sent = match leads_group {
        // The whole group may have ended already.
        true => signal::killpg(Pid::from_raw(process.id().cast_signed()), signal).or(Ok(())),
        false => process.signal(signal as i32),
    };
    finish(vm, "a program", sent, nothing)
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
