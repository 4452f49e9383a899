//! Seeds, `--explore`, the `SIGQUIT` listing and traces.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::Value as Json;

use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[
    ("race", "seeds differ, and each repeats", seeds),
    (
        "race",
        "exploring a sound program succeeds",
        explores_in_vain,
    ),
    ("race", "a bad debugging flag is refused", bad_flags),
    (
        "racy-test",
        "the test command can be explored",
        explores_tests,
    ),
    ("busy", "SIGQUIT lists a busy program", lists_busy),
    ("relay", "SIGQUIT lists a waiting program", lists_waiting),
    ("relay", "a trace is whole after an error or SIGINT", traces),
];

/// The end of the line that precedes the command to replay.
const REPLAY: &str = "To replay it:\n  ";

impl Program {
    fn with_flags(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(self.binary);
        command.args(flags).arg(&self.path).stdin(Stdio::null());
        command
    }
}

/// Its output and then its standard error, and its exit status.
fn outcome(command: &mut Command) -> Checked<(String, Option<i32>)> {
    Running::start(command)?
        .finish()
        .map(|(text, status)| (text, status.code()))
}

/// Each line that the program prints is an order that its language leaves open.
fn seeds(program: &Program) -> Checked {
    let mut runs = Vec::new();
    for seed in (0..20).map(|seed| seed.to_string()) {
        let run = outcome(&mut program.with_flags(&["--seed", &seed, "--virtual-time"]))?;
        assert_eq!(
            run,
            outcome(
                program
                    .with_flags(&["--virtual-time"])
                    .env("BRAID_SEED", seed)
            )?
        );
        assert_eq!(run.1, Some(0), "{}", run.0);
        runs.push(run.0);
    }
    for line in 0..runs[0].lines().count() {
        let orders: BTreeSet<_> = runs.iter().map(|run| run.lines().nth(line)).collect();
        assert!(
            orders.len() >= 4,
            "line {line} is only ever one of {orders:?}"
        );
    }
    Ok(())
}

fn explores_in_vain(program: &Program) -> Checked {
    let run = outcome(&mut program.with_flags(&["--explore=5", "--seed", "9"]))?;
    assert_eq!(run, ("explore: no failure in 5 seeds\n".into(), Some(0)));
    Ok(())
}

fn bad_flags(program: &Program) -> Checked {
    for (command, status, culprit) in [
        (&mut program.with_flags(&["--seed", "x"]), 2, "--seed"),
        (&mut program.with_flags(&["--explore", "0"]), 2, "--explore"),
        (program.command().env("BRAID_SEED", "-1"), 2, "BRAID_SEED"),
        (
            &mut program.with_flags(&["--trace", "no/such/folder"]),
            1,
            "no/such/folder",
        ),
    ] {
        let (text, code) = outcome(command)?;
        assert!(
            code == Some(status) && text.contains(culprit),
            "{code:?}: {text}"
        );
    }
    Ok(())
}

/// Gives what the failing run printed, and the command that replays it.
fn explore(command: &mut Command) -> Checked<(String, Command)> {
    let (text, status) = outcome(command)?;
    assert_eq!(status, Some(1), "{text}");
    let (report, line) = text
        .rsplit_once(REPLAY)
        .ok_or_else(|| format!("no command in {text}"))?;
    let mut replay = Command::new("sh");
    replay.args(["-c", line]);
    Ok((
        report
            .rsplit_once("explore: seed")
            .ok_or("no verdict")?
            .0
            .to_owned(),
        replay,
    ))
}

/// For a program in `examples/bugs`.
pub fn finds_bug(program: &Program) -> Checked {
    let (report, mut replay) = explore(&mut program.with_flags(&["--explore", "1000"]))?;
    for _ in 0..100 {
        assert_eq!(outcome(&mut replay)?, (report.clone(), Some(1)));
    }
    Ok(())
}

fn explores_tests(program: &Program) -> Checked {
    let test: &[&str] = if program.path.extension() == Some("dol".as_ref()) {
        &["-m", "test"]
    } else {
        &["test"]
    };
    let flags = ["--explore", "100"].as_slice();
    for words in [[test, flags].concat(), [flags, test].concat()] {
        let (report, mut replay) = explore(&mut program.with_flags(&words))?;
        assert!(report.contains("first"), "{report}");
        assert_eq!(outcome(&mut replay)?.1, Some(1));
    }
    Ok(())
}

/// Asks twice, to show that the program carries on. Each listing must come to a line that has all of `wanted`.
fn lists(command: &mut Command, wanted: &[&str]) -> Checked {
    let mut running = Running::start(command)?;
    assert_eq!(running.line()?, "ready\n");
    let mut errors =
        BufReader::new(running.child.stderr.take().ok_or("no standard error")?).lines();
    for _ in 0..2 {
        running.signal(Signal::QUIT)?;
        let found = errors
            .by_ref()
            .map_while(Result::ok)
            .any(|line| wanted.iter().all(|part| line.contains(part)));
        assert!(found, "no line has {wanted:?}");
    }
    Ok(())
}

fn lists_busy(program: &Program) -> Checked {
    lists(&mut program.command(), &["main", "is running at", "busy."])
}

fn lists_waiting(program: &Program) -> Checked {
    // A seed makes sure that the receiver has begun to wait.
    let mut command = program.with_flags(&["--seed", "1"]);
    lists(
        command.stdin(Stdio::piped()),
        &[
            "is waiting to receive from a channel at",
            "spawned at",
            "relay.",
        ],
    )
}

fn traces(program: &Program) -> Checked {
    for interrupt in [false, true] {
        let file = tempfile::NamedTempFile::new()?;
        let mut command = program.with_flags(&["--trace", &file.path().to_string_lossy()]);
        let mut running = Running::start(command.stdin(Stdio::piped()))?;
        assert_eq!(running.line()?, "ready\n");
        let _held = running.child.stdin.take().filter(|_| interrupt);
        if interrupt {
            running.signal(Signal::INT)?;
        }
        assert!(!running.finish()?.1.success());
        let trace: Json = serde_json::from_slice(&std::fs::read(&file)?)?;
        check_events(trace["traceEvents"].as_array().ok_or("no events")?);
    }
    Ok(())
}

fn check_events(events: &[Json]) {
    let with = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
    let track = |event: &Json| (event["pid"].as_u64(), event["tid"].as_u64());
    let spans: BTreeSet<_> = with("X")
        .filter_map(|span| span["name"].as_str()?.split(' ').next())
        .collect();
    assert!(
        spans.is_superset(&["running", "waiting", "sleeping", "collecting"].into()),
        "{spans:?}"
    );
    let named: BTreeSet<_> = with("M")
        .filter(|event| event["name"] == "thread_name")
        .map(track)
        .collect();
    assert_eq!(named, with("X").map(track).collect());

    assert_eq!((with("s").count(), with("f").count()), (6, 6));
    for (send, receive) in with("s").zip(with("f")) {
        assert!(send["id"] == receive["id"] && track(send) != track(receive));
        assert!(send["ts"].as_f64() <= receive["ts"].as_f64());
    }
}
