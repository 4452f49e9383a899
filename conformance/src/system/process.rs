//! Signals and the standard streams.

use std::io::Write;
use std::os::unix::process::CommandExt;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::process::Signal;

use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[
    ("busy", "a signal stops a busy loop", signalled),
    ("parked", "a signal stops a waiting program", signalled),
    (
        "stubborn",
        "a second signal ends a cleanup",
        interrupted_twice,
    ),
    (
        "flood",
        "a closed pipe ends the program quietly",
        closed_pipe,
    ),
    (
        "flood-worker",
        "a closed pipe that a worker's process meets ends the program quietly",
        closed_pipe,
    ),
    (
        "flood-cleanup",
        "a closed pipe lets cleanups run",
        closed_pipe_cleans_up,
    ),
    ("parked", "an ignored signal stays ignored", signals_ignored),
    (
        "chorus",
        "what workers print survives a failure",
        nothing_lost,
    ),
    (
        "one-line",
        "standard input is left blocking",
        input_unharmed,
    ),
];

/// These take seconds, so they run in one mode.
pub const SLOW_CHECKS: &[Check] = &[(
    "endless-cleanup",
    "a closed pipe ends a cleanup that writes for ever",
    closed_pipe,
)];

/// The program prints a line once it is ready.
fn signalled(program: &Program) -> Checked {
    let mut transcript = String::new();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut running = Running::start(&mut program.command())?;
        transcript += &running.line()?;
        running.signal(signal)?;
        let (rest, status) = running.finish()?;
        transcript += &format!("{rest}{status}\n");
    }
    program.expect(&transcript)
}

fn interrupted_twice(program: &Program) -> Checked {
    let mut transcript = String::new();
    for signal in [Signal::INT, Signal::TERM] {
        // In a group of its own, so that we are not taken for a parent like `timeout`, which signals twice.
        let mut running = Running::start(program.command().process_group(0))?;
        for line in ["ready\n", "cleaning\n"] {
            assert_eq!(running.line()?, line);
            running.signal(signal)?;
        }
        transcript += &format!("{}\n", running.finish()?.1);
    }
    program.expect(&transcript)
}

/// It ends just as it does when only `SIGTERM` is sent.
fn signals_ignored(program: &Program) -> Checked {
    let mut endings = Vec::new();
    for ignored in [None, Some(Signal::HUP)] {
        let mut running = Running::start(&mut program.after("trap '' HUP"))?;
        running.line()?;
        if let Some(signal) = ignored {
            running.signal(signal)?;
        }
        running.signal(Signal::TERM)?;
        endings.push(running.finish()?);
    }
    assert_eq!(endings[0], endings[1]);
    Ok(())
}

fn closed_pipe_cleans_up(program: &Program) -> Checked {
    let mut running = Running::start(&mut program.command())?;
    assert_eq!(running.line()?, "again\n");
    running.output = None;
    let (errors, status) = running.finish()?;
    assert_eq!((errors.as_str(), status.code()), ("cleaned\n", Some(141)));
    Ok(())
}

fn closed_pipe(program: &Program) -> Checked {
    let mut running = Running::start(&mut program.command())?;
    assert_eq!(running.line()?, "again\n");
    running.output = None;
    let (errors, status) = running.finish()?;
    assert_eq!((errors.as_str(), status.code()), ("", Some(141)));
    Ok(())
}

/// Four workers print 5,000 lines each, which is more than a pipe holds, and then the program fails.
fn nothing_lost(program: &Program) -> Checked {
    let (text, status) = Running::start(&mut program.command())?.finish()?;
    assert_eq!(
        (
            text.lines().filter(|&line| line == "a whole line").count(),
            status.code()
        ),
        (20_000, Some(1))
    );
    Ok(())
}

fn input_unharmed(program: &Program) -> Checked {
    let (reader, mut writer) = std::io::pipe()?;
    let running = Running::start(program.command().stdin(reader.try_clone()?))?;
    writer.write_all(b"first\n")?;
    assert_eq!(running.finish()?.0, "first\n");
    assert!(!fcntl_getfl(reader)?.contains(OFlags::NONBLOCK));
    Ok(())
}
