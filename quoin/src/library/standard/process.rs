//! `[OS]Process`. A command is a List of words, which no shell ever sees.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, Gc, Value};
use shared_runtime::io::files::path_from_text;
use shared_runtime::io::{AtExit, Group, Process, Stream, Termination};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{object, subprocess};

use crate::library::errors::raise;
use crate::library::io::{failure, wait};
use crate::library::typed::Answer;
use crate::library::{Arguments, buffered, id, streams};

/// Each but the first takes what the first gives at the head of its List.
pub static PRIMITIVES: &[Native] = &[
    Native::new("spawn:env:dir:", 3, spawn),
    Native::new("waitFor:", 1, wait_for),
    Native::new("kill:", 1, |vm, args| signal(vm, args, Process::kill)),
    Native::new("terminate:", 1, |vm, args| {
        signal(vm, args, Process::terminate)
    }),
    Native::new("detach:", 1, detach),
];

/// Unless it is detached, it is killed when it is collected, or when the program ends.
struct Child {
    process: Process,
    is_detached: bool,
}

object!(Child);

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_detached {
            _ = self.process.kill();
        }
    }
}

fn child(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Child>> {
    args.object(vm, 0, "[OS]Process")
}

fn command(vm: &mut Vm, args: &[Value]) -> Outcome<Command> {
    let words = args.list(vm, 0).map(|words| vm[words].to_vec())?;
    if words.is_empty() {
        return Err(raise(
            vm,
            id::VALUE_ERROR,
            "a command needs at least a program's name",
        ));
    }
    let mut command = Command::new(path_from_text(words.text(vm, 0)?));
    for index in 1..words.len() {
        command.arg(path_from_text(words.text(vm, index)?));
    }
    let variables = args.object::<Dict>(vm, 1, "Map")?;
    for variable in vm[variables]
        .iter()
        .map(<[Value; 2]>::from)
        .collect::<Vec<_>>()
    {
        command.env(variable.text(vm, 0)?, variable.text(vm, 1)?);
    }
    if !args[2].is_nil() {
        command.current_dir(path_from_text(args.text(vm, 2)?));
    }
    Ok(command)
}

fn start(mut command: Command) -> io::Result<(Process, [Stream; 3])> {
    let (their_input, input) = subprocess::input_pipe()?;
    let (their_output, output) = subprocess::drained_output_pipe(&command)?;
    let (their_errors, errors) = subprocess::drained_output_pipe(&command)?;
    command
        .stdin(their_input)
        .stdout(their_output)
        .stderr(their_errors);
    let process = Process::spawn(command, Group::Ours, AtExit::End(Termination::KILL))?;
    Ok((process, [input, output, errors]))
}

/// Gives the child, its id, and its three streams.
fn spawn(vm: &mut Vm, args: &[Value]) -> Outcome {
    vm.check_cancelled()?;
    let command = command(vm, args)?;
    let program = command.get_program().display().to_string();
    buffered::try_flush_all();
    let (process, pipes) = start(command).map_err(|error| failure(vm, &program, &error))?;
    subprocess::charge_for_start(vm);
    let pid = vm.integer(process.id());
    let mut parts = vec![
        vm.alloc(
            ClassId::INTERNAL,
            Child {
                process,
                is_detached: false,
            },
        )
        .value(),
        pid,
    ];
    parts.extend(pipes.map(|pipe| streams::wrap(vm, id::BYTE_STREAM, pipe)));
    parts.answer(vm)
}

/// Gives the exit code and the signal, of which one is nil.
fn wait_for(vm: &mut Vm, args: &[Value]) -> Outcome {
    let process = child(vm, args).map(|child| vm[child].process.clone())?;
    wait(
        vm,
        "wait",
        async move { process.wait().await },
        |vm, status| vec![status.code(), status.signal()].answer(vm),
    )
}

fn signal(vm: &mut Vm, args: &[Value], send: fn(&Process) -> io::Result<()>) -> Outcome {
    let child = child(vm, args)?;
    send(&vm[child].process)
        .map(|()| Value::NIL)
        .map_err(|error| failure(vm, "signal", &error))
}

fn detach(vm: &mut Vm, args: &[Value]) -> Outcome {
    let child = child(vm, args)?;
    vm[child].process.detach();
    vm.edit(child).is_detached = true;
    Ok(Value::NIL)
}
