//! Signals and the standard streams.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::process::Signal;

use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[
    ("busy", "a signal stops a busy loop", signalled),
    ("parked", "a signal stops a waiting program", signalled),
    (
        "stubborn",
        "a second SIGINT ends a cleanup",
        interrupted_twice,
    ),
    (
        "flood",
        "a closed pipe ends the program quietly",
        closed_pipe,
    ),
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

/// The program prints a line once it is ready.
fn signalled(program: &Program) -> Checked {
    let mut transcript = String::new();
    for signal in [Signal::INT, Signal::TERM] {
        let mut running = Running::start(&mut program.command())?;
        transcript += &running.line()?;
        running.signal(signal)?;
        let (rest, status) = running.finish()?;
        transcript += &format!("{rest}{status}\n");
    }
    program.expect(&transcript)
}

fn interrupted_twice(program: &Program) -> Checked {
    let mut running = Running::start(&mut program.command())?;
    for line in ["ready\n", "cleaning\n"] {
        assert_eq!(running.line()?, line);
        running.signal(Signal::INT)?;
    }
    assert_eq!(running.finish()?.1.signal(), Some(Signal::INT.as_raw()));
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
