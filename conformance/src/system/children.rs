//! What a program's children inherit, and what becomes of them when it ends.
//!
//! Where a check needs a child to do something, it passes the program a shell command to run.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::Signal;

use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[
    ("runner", "a child gets the user's limits", limits),
    (
        "runner",
        "a child gets the user's ignored signals",
        ignored_signals,
    ),
    (
        "parent",
        "children end when a signal stops their parent",
        signalled_parent,
    ),
    (
        "grandparent",
        "grandchildren end when a signal stops the program",
        signalled_parent,
    ),
    (
        "runner",
        "a child is waited for although SIGCHLD was ignored",
        ignored_child_signal,
    ),
    (
        "outlived",
        "a child that outlives the program gets all its input",
        input_after_exit,
    ),
    (
        "leaver",
        "children end with their parent, unless they are detached",
        ending_parent,
    ),
    (
        "header",
        "a child gets the input that was not read",
        rest_of_input,
    ),
    (
        "parked",
        "a Ctrl-C ends the process by its signal",
        interrupted_by_another,
    ),
];

/// This copies the binary, so it runs in one mode.
pub const SLOW_CHECKS: &[Check] = &[(
    "upgraded",
    "a program can run itself after its binary is replaced",
    replaced_binary,
)];

/// The program listens on a port, if it can, which raises its own limit on descriptors.
fn limits(program: &Program) -> Checked {
    let mut command = program.after("ulimit -Sn 1000");
    let (text, _) = Running::start(command.arg("ulimit -Sn"))?.finish()?;
    assert_eq!(text.trim(), "1000");
    Ok(())
}

fn ignored_signals(program: &Program) -> Checked {
    let mut command = program.after("trap '' HUP INT QUIT");
    command.arg("for name in HUP INT QUIT; do kill -$name $$; done; kill -HUP $PPID; kill -INT $PPID; echo alive");
    let (text, _) = Running::start(&mut command)?.finish()?;
    assert_eq!(text.trim(), "alive");
    Ok(())
}

/// A shell would catch the signal, so `env` is what ignores it.
fn ignored_child_signal(program: &Program) -> Checked {
    let mut command = program.after(r#"set -- env --ignore-signal=CHLD "$@""#);
    let (text, status) = Running::start(command.arg("echo done"))?.finish()?;
    assert_eq!((text.trim(), status.code()), ("done", Some(0)));
    Ok(())
}

/// The program reads one line, and leaves a child to count the rest.
fn input_after_exit(program: &Program) -> Checked {
    let (reader, mut writer) = std::io::pipe()?;
    let running = Running::start(program.command().stdin(reader))?;
    writer.write_all("a line\n".repeat(200_000).as_bytes())?;
    drop(writer);
    assert_eq!(running.finish()?.0.trim(), "199999");
    Ok(())
}

/// The program prints the id of a child that sleeps, and waits.
fn signalled_parent(program: &Program) -> Checked {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut running = Running::start(&mut program.command())?;
        let child: u32 = running.line()?.trim().parse()?;
        running.signal(signal)?;
        running.child.wait()?;
        assert!(ends_soon(child), "it outlived {signal:?}");
    }
    Ok(())
}

/// The program prints the id of a child that sleeps, and ends in the way that its argument names.
fn ending_parent(program: &Program) -> Checked {
    for way in ["return", "error", "exit"] {
        let mut running = Running::start(program.command().arg(way))?;
        let child: u32 = running.line()?.trim().parse()?;
        running.child.wait()?;
        assert!(ends_soon(child), "it outlived {way}");
    }
    let mut running = Running::start(program.command().arg("detach"))?;
    let child = running.line()?;
    running.child.wait()?;
    let was_running = is_running(child.trim().parse()?);
    Command::new("sh")
        .args(["-c", r#"kill "$1""#, "sh", child.trim()])
        .status()?;
    assert!(was_running);
    Ok(())
}

/// A process that has ended keeps its entry until it is reaped, which in a container may be never.
fn is_running(id: u32) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|status| !status.contains(") Z "))
}

/// The children here sleep for ten minutes, so one that ends within this wait was made to.
fn ends_soon(id: u32) -> bool {
    for _ in 0..3000 {
        if !is_running(id) {
            return true;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    false
}

/// The program reads one line, runs `head -c 2`, reads another line, and runs `cat`.
fn rest_of_input(program: &Program) -> Checked {
    let tail = "a line for the child\n".repeat(100);
    let input = format!("first\n..second\n{tail}");
    let expected = format!("read first\n..read second\n{tail}");

    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, &input)?;
    let from_file = Running::start(program.command().stdin(File::open(&file)?))?;
    assert_eq!(from_file.finish()?.0, expected);

    let (reader, mut writer) = std::io::pipe()?;
    writer.write_all(input.as_bytes())?;
    drop(writer);
    let from_pipe = Running::start(program.command().stdin(reader))?;
    assert_eq!(from_pipe.finish()?.0, expected);
    Ok(())
}

/// A shell leaves its loop only if the program dies of the signal. Zuri's `parked` handles it, and so does not.
fn interrupted_by_another(program: &Program) -> Checked {
    let mut running = Running::start(&mut program.command())?;
    running.line()?;
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", running.child.id())])
        .status()?;
    let expected = (!program.is_in("zu")).then_some(Signal::INT.as_raw());
    assert_eq!(running.finish()?.1.signal(), expected);
    Ok(())
}

/// The program renames its second argument over its first, which is its own binary, and then has a child print 42.
fn replaced_binary(program: &Program) -> Checked {
    let folder = tempfile::tempdir()?;
    let (old, new) = (folder.path().join("old"), folder.path().join("new"));
    // Were we to write the files ourselves, another test's child could hold them open, and they could not be run.
    for copy in [&old, &new] {
        Command::new("cp").arg(program.binary).arg(copy).status()?;
    }
    let mut command = Command::new(&old);
    command.arg(&program.path).arg(&old).arg(&new);
    assert_eq!(Running::start(&mut command)?.finish()?.0.trim(), "42");
    Ok(())
}
