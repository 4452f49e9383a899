//! A system that refuses: a full disk, output that nobody takes, and too few descriptors, threads or mappings.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::refusal::Refusal;
use super::{Check, Checked, Program, Running, TIME_LIMIT};

pub const CHECKS: &[Check] = &[
    ("full-disk", "a write to a full disk raises", |program| {
        limited(program, "ulimit -f 8")
    }),
    (
        "unclosed",
        "a failed write to a file that is never closed is reported",
        |program| limited(program, "ulimit -f 8"),
    ),
    (
        "descriptors",
        "running out of descriptors raises",
        |program| limited(program, "ulimit -n 32"),
    ),
    (
        "dropped",
        "dropped files and sockets do not use up descriptors",
        |program| limited(program, "ulimit -n 64"),
    ),
    ("mappings", "running out of mappings raises", |program| {
        limited(program, "ulimit -v 1000000")
    }),
    ("threads", "running out of threads raises", |program| {
        refused(program, Refusal::Threads)
    }),
    ("failed-close", "a close that fails raises", |program| {
        refused(program, Refusal::Closing)
    }),
    (
        "hot",
        "without executable memory code is interpreted",
        |program| refused(program, Refusal::Code),
    ),
    (
        "one-line",
        "output that cannot be written ends the program",
        unwritable_output,
    ),
    (
        "buffered",
        "a closed pipe loses nothing of a file",
        buffers_drained,
    ),
    (
        "flood",
        "SIGTERM ends a program whose output is stuck",
        stuck_output,
    ),
    (
        "chorus",
        "output waits for a non-blocking pipe",
        non_blocking_output,
    ),
    (
        "one-line",
        "input waits for a non-blocking pipe",
        non_blocking_input,
    ),
    (
        "cut-off",
        "a worker that is killed in mid-message has died",
        killed_worker,
    ),
    (
        "family",
        "a parent that is killed leaves no workers",
        killed_parent,
    ),
];

/// Time for a program to reach a wait. A check passes all the same if it has not.
const MOMENT: Duration = Duration::from_millis(100);

/// All that it prints in a scratch folder, and how it ends.
fn transcript(mut command: Command, refusal: Option<Refusal>) -> Checked<String> {
    let folder = tempfile::tempdir()?;
    command
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = match refusal {
        Some(refusal) => refusal.spawn(&mut command)?,
        None => command.spawn()?,
    };
    let (text, status) = Running::watch(child).finish()?;
    Ok(format!("{text}{status}\n"))
}

fn limited(program: &Program, limit: &str) -> Checked {
    program.expect(&transcript(program.after(limit), None)?)
}

fn refused(program: &Program, refusal: Refusal) -> Checked {
    program.expect(&transcript(program.command(), Some(refusal))?)
}

fn unwritable_output(program: &Program) -> Checked {
    for (redirection, cause) in [
        (">/dev/full", "No space left"),
        (">&-", "Bad file"),
        ("1</dev/null", "Bad file"),
    ] {
        let mut command = program.after(&format!("exec {redirection}"));
        command.stdin(File::open(&program.path)?);
        let text = transcript(command, None)?;
        let is_clear = text.starts_with(&format!("error: cannot write output: {cause}"));
        assert!(
            is_clear && text.ends_with("exit status: 1\n"),
            "{redirection} gave {text}"
        );
    }
    Ok(())
}

fn buffers_drained(program: &Program) -> Checked {
    let folder = tempfile::tempdir()?;
    let mut running = Running::start(program.command().current_dir(&folder))?;
    running.output = None;
    assert_eq!(running.finish()?.1.code(), Some(141));
    assert_eq!(fs::read_to_string(folder.path().join("kept"))?, "buffered");
    Ok(())
}

fn stuck_output(program: &Program) -> Checked {
    let mut running = Running::start(&mut program.command())?;
    running.line()?;
    thread::sleep(MOMENT);
    running.signal(Signal::TERM)?;
    assert_ne!(running.child.wait()?.signal(), Some(Signal::KILL.as_raw()));
    Ok(())
}

fn non_blocking_output(program: &Program) -> Checked {
    let (reader, writer) = io::pipe()?;
    fcntl_setfl(&writer, OFlags::NONBLOCK)?;
    let _running = Running::start(program.after("exec >&0 </dev/null").stdin(writer))?;
    let lines = BufReader::new(reader).lines().enumerate();
    let slowly = lines.inspect(|(number, _)| thread::sleep(MOMENT * u32::from(*number == 0)));
    assert_eq!(
        slowly
            .filter(|(_, line)| line.as_ref().is_ok_and(|it| it == "a whole line"))
            .count(),
        20_000
    );
    Ok(())
}

fn non_blocking_input(program: &Program) -> Checked {
    let (reader, mut writer) = io::pipe()?;
    fcntl_setfl(&reader, OFlags::NONBLOCK)?;
    let running = Running::start(program.command().stdin(reader))?;
    thread::sleep(MOMENT);
    writer.write_all(b"late\n")?;
    assert_eq!(running.finish()?.0, "late\n");
    Ok(())
}

/// The parent is stopped meanwhile, so the message cannot have crossed.
fn killed_worker(program: &Program) -> Checked {
    let mut running = Running::start(program.command().stdin(Stdio::piped()))?;
    let worker = Pid::from_raw(running.line()?.trim().parse()?).ok_or("no process has that id")?;
    running.signal(Signal::STOP)?;
    writeln!(running.child.stdin.as_mut().ok_or("its input is closed")?)?;
    let sending = running.line()?;
    thread::sleep(MOMENT);
    kill_process(worker, Signal::KILL)?;
    running.signal(Signal::CONT)?;
    let (text, status) = running.finish()?;
    program.expect(&format!("{sending}{text}{status}\n"))
}

/// Every worker holds the pipe, so it ends when the last of them has.
fn killed_parent(program: &Program) -> Checked {
    let mut running = Running::start(program.command().process_group(0))?;
    assert_eq!(running.line()?, "ready\n");
    running.signal(Signal::KILL)?;
    let (mut output, (sender, ended)) = (
        running.output.take().ok_or("it has no output")?,
        mpsc::channel(),
    );
    thread::spawn(move || sender.send(io::copy(&mut output, &mut io::sink()).is_ok()));
    if ended.recv_timeout(TIME_LIMIT) == Ok(true) {
        return Ok(());
    }
    kill_process_group(Pid::from_child(&running.child), Signal::KILL)?;
    Err("a worker outlived its parent".into())
}
