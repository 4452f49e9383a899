//! Child processes and signals.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::io::{AtExit, Group, Process, Termination, signal};
use shared_runtime::isolate::admission;
use shared_runtime::task::Wait;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, subprocess};

use super::environment::VARIABLES;
use crate::concurrency::moving::{Owned, Resource};
use crate::concurrency::wait;
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Callback, Text, arguments, each_of, function};
use crate::library::{RESOURCE, file, show};

/// For this long, a child counts as its isolate's own work. So `isolate.map` does not start every program at once.
const WORKING_TIME: Duration = Duration::from_secs(1);

pub type Child = Owned<Process>;

impl Resource for Process {
    const NAME: &str = "process";
    const CLASS: ClassId = RESOURCE;
}

arguments! { Gc<Child>, "a process", Value::cast; }

pub static FUNCTIONS: [Native; 9] = documented![
    /// This process's id.
    function!("pid", |_: &mut Vm| std::process::id() as usize),
    /// The id of the process that started this one.
    function!("ppid", |_: &mut Vm| std::os::unix::process::parent_id() as usize),
    /// `pid, signal?` Sends a process a signal, which is SIGTERM unless another is given.
    function!(kill),
    function!("_spawn", spawn),
    function!("_wait", wait_for),
    function!("_signal_child", signal_child),
    function!("_pid_of", |vm: &mut Vm, child: Gc<Child>| Child::get(vm, child).map(|it| it.id() as usize)),
    function!("_trap", trap),
    function!("_settle_signal", settle_signal),
];

fn kill(vm: &mut Vm, pid: usize, signal: Option<i64>) -> Outcome<bool> {
    let (Some(target), Ok(number)) = (
        pid.try_into().ok().and_then(Pid::from_raw),
        signal.unwrap_or(15).try_into(),
    ) else {
        return vm.fail(
            VALUE_ERROR,
            "kill() expects a process id and a signal's number",
        );
    };
    let sent = match Signal::from_named_raw(number) {
        Some(signal) => rustix::process::kill_process(target, signal),
        None if number == 0 => rustix::process::test_kill_process(target),
        None => Err(rustix::io::Errno::INVAL),
    };
    vm.check(
        sent.map_err(io::Error::from),
        format_args!("signal process {pid}"),
    )
    .map(|()| true)
}

/// One of a child's streams, and our file for it if it is a pipe.
fn stream(vm: &mut Vm, command: &Command, name: &str, kind: &str) -> Outcome<(Stdio, Value)> {
    let pipe = match (kind, name) {
        ("inherit", "stdin") => {
            let input = vm.check(subprocess::inherited_input(), "pass on standard input")?;
            return Ok((input, Value::NIL));
        }
        ("inherit", _) => return Ok((Stdio::inherit(), Value::NIL)),
        ("null", _) => return Ok((Stdio::null(), Value::NIL)),
        ("pipe", "stdin") => subprocess::input_pipe(),
        ("pipe", _) => subprocess::drained_output_pipe(command),
        _ => {
            let message = format!("{name} must be 'pipe', 'inherit' or 'null', not '{kind}'");
            return vm.fail(VALUE_ERROR, message);
        }
    };
    let (theirs, ours) = vm.check(pipe, "open a pipe")?;
    Ok((theirs, file::piped(vm, name, ours)))
}

/// Gives the command the program's own copy of the environment.
///
/// Only the differences are set. A command whose whole environment is replaced cannot use `posix_spawn`.
fn inherit_variables(command: &mut Command) {
    let mut changed = VARIABLES.lock().clone();
    for (name, original) in std::env::vars_os() {
        match changed.get(&name) {
            None => _ = command.env_remove(&name),
            Some(value) if *value == original => _ = changed.remove(&name),
            Some(_) => {}
        }
    }
    command.envs(changed);
}

/// Gives the process, and then a file or nil for each of its three streams.
fn spawn(
    vm: &mut Vm,
    program: PathBuf,
    arguments: Gc<List>,
    folder: Option<PathBuf>,
    variables: Gc<Dict>,
    inherits: bool,
    streams: Gc<List>,
) -> Outcome<Vec<Value>> {
    let mut command = Command::new(&program);
    command.args(each_of::<PathBuf>(vm, "spawn", arguments)?);
    if inherits {
        inherit_variables(&mut command);
    } else {
        command.env_clear();
    }
    for (name, value) in vm[variables].iter().collect::<Vec<_>>() {
        command.env(show::text(vm, name)?, show::text(vm, value)?);
    }
    if let Some(folder) = folder {
        command.current_dir(folder);
    }
    let kinds = each_of::<Text>(vm, "spawn", streams)?;
    let [input_kind, output_kind, errors_kind] = &kinds[..] else {
        return vm.fail(VALUE_ERROR, "a process has three streams");
    };
    let (their_input, input) = stream(vm, &command, "stdin", input_kind)?;
    let (their_output, output) = stream(vm, &command, "stdout", output_kind)?;
    let (their_errors, errors) = stream(vm, &command, "stderr", errors_kind)?;
    command
        .stdin(their_input)
        .stdout(their_output)
        .stderr(their_errors);
    // Zuri has no way to detach a child, so one that is running when the program ends was left on purpose.
    let at_exit = AtExit::EndAfterSignal(Termination::REQUEST);
    let process = Process::spawn(command, Group::Ours, at_exit);
    let process = vm.check(process, format_args!("run '{}'", program.display()))?;
    subprocess::charge_for_start(vm);
    admission::keep_place_for_child(vm, &process, WORKING_TIME);
    Ok(vec![
        Child::alloc(vm, process).value(),
        input,
        output,
        errors,
    ])
}

/// Gives whether the child was still running. Unlike `kill`, this cannot reach a later process with the same id.
fn signal_child(vm: &mut Vm, child: Gc<Child>, signal: Option<i64>) -> Outcome<bool> {
    let process = Child::get(vm, child)?;
    let Ok(number) = i32::try_from(signal.unwrap_or(signal::SIGTERM.into())) else {
        return vm.fail(VALUE_ERROR, "kill() expects a signal's number");
    };
    let was_running = !process.has_ended();
    vm.check(process.signal(number), "signal the process")?;
    Ok(was_running)
}

/// A child that a signal ended has the status that a shell would give it.
fn wait_for(vm: &mut Vm, child: Gc<Child>, milliseconds: Option<usize>) -> Outcome {
    let timeout = wait::timeout(vm, "wait", milliseconds.map(|ms| ms as f64 / 1000.0))?;
    let process = Child::get(vm, child)?;
    let how = Wait {
        timeout,
        ..Wait::default()
    };
    vm.wait(how, async move { process.wait().await }, |vm, status, _| {
        let status = vm.check(status, "wait for a process")?;
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .map(i64::from)
            .answer(vm)
    })
}

fn trap(vm: &mut Vm, name: Text, Callback(handler): Callback) -> Outcome<()> {
    let Some(number) = signal::named(&name) else {
        return vm.fail(
            VALUE_ERROR,
            format!("'{}' is not a signal that can be handled", &*name),
        );
    };
    let trapped = vm.trap_signal(number, handler);
    vm.check(trapped, "handle a signal")
}

fn settle_signal(_: &mut Vm, number: i64, handled: bool) {
    if handled {
        signal::handled(number as i32)
    } else {
        signal::decline(number as i32)
    }
}
