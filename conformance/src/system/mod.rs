//! Checks that need more than a program's output: they signal it, close its pipes, or talk to it.
//!
//! A check runs for each language that has its program, `cases/system/LANGUAGE/NAME.EXT`. Where the
//! languages differ, `NAME.txt` beside it is what must be seen. Every socket is on loopback.

mod children;
mod client;
mod debugging;
mod faults;
mod files;
mod peers;
mod process;
mod properties;
mod refusal;
mod server;
pub mod soak;
mod tls;

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use libtest_mimic::{Failed, Trial};
use rustix::process::{Pid, Signal, kill_process};

use crate::MODES;
use crate::mode::Mode;

/// Only to end a hang. No check tests speed.
const TIME_LIMIT: Duration = Duration::from_secs(180);

type Checked<T = ()> = Result<T, Failed>;

/// A program's name, what is checked, and how.
type Check = (&'static str, &'static str, fn(&Program) -> Checked);

const IN_DEFAULT_MODE: &[&[Check]] = &[
    debugging::CHECKS,
    server::CHECKS,
    client::CHECKS,
    peers::CHECKS,
    tls::CHECKS,
    files::CHECKS,
    process::SLOW_CHECKS,
    children::SLOW_CHECKS,
    soak::CHECKS,
];
const IN_EVERY_MODE: &[&[Check]] = &[
    process::CHECKS,
    children::CHECKS,
    faults::CHECKS,
    properties::CHECKS,
    server::LEAK_CHECKS,
];

pub fn trials(binary: &'static str, extension: &str) -> Vec<Trial> {
    let folders = std::fs::read_dir(crate::root().join("conformance/cases/system"))
        .into_iter()
        .flatten()
        .flatten();
    let mut trials = Vec::new();
    for folder in folders {
        for (checks, modes) in [
            (IN_DEFAULT_MODE, &[Mode::DEFAULT][..]),
            (IN_EVERY_MODE, &MODES),
        ] {
            for &(name, claim, check) in checks.iter().copied().flatten() {
                let path = folder.path().join(name).with_extension(extension);
                trials.extend(modes.iter().filter(|_| path.exists()).map(|&mode| {
                    let program = Program {
                        binary,
                        path: path.clone(),
                        mode,
                    };
                    Trial::test(format!("system: {claim} [{}]", mode.name), move || {
                        check(&program)
                    })
                }));
            }
        }
    }
    let bugs = std::fs::read_dir(crate::root().join("examples/bugs"))
        .into_iter()
        .flatten()
        .flatten();
    for bug in bugs.filter(|bug| bug.path().extension() == Some(extension.as_ref())) {
        let (name, program) = (
            bug.file_name(),
            Program {
                binary,
                path: bug.path(),
                mode: Mode::DEFAULT,
            },
        );
        let claim = format!(
            "system: exploring finds {}, and its seed replays it",
            name.display()
        );
        trials.push(Trial::test(claim, move || debugging::finds_bug(&program)));
    }
    trials
}

struct Program {
    binary: &'static str,
    path: PathBuf,
    mode: Mode,
}

impl Program {
    fn command(&self) -> Command {
        let mut command = Command::new(self.binary);
        command
            .arg(&self.path)
            .stdin(Stdio::null())
            .envs(self.mode.environment.iter().copied());
        command
    }

    /// Like `command`, from a shell that first runs `setup`.
    fn after(&self, setup: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!(r#"{setup} && exec "$@""#), "sh", self.binary]);
        command
            .arg(&self.path)
            .stdin(Stdio::null())
            .envs(self.mode.environment.iter().copied());
        command
    }

    fn is_in(&self, extension: &str) -> bool {
        self.path.extension() == Some(extension.as_ref())
    }

    fn expect(&self, transcript: &str) -> Checked {
        let expected = std::fs::read_to_string(self.path.with_extension("txt")).unwrap_or_default();
        if transcript == expected {
            Ok(())
        } else {
            Err(format!("expected:\n{expected}but saw:\n{transcript}").into())
        }
    }
}

/// A child that is killed when it is dropped, or at the time limit.
struct Running {
    child: Child,
    output: Option<BufReader<ChildStdout>>,
    /// A message starts the time again.
    watchdog: mpsc::Sender<()>,
}

impl Running {
    fn start(command: &mut Command) -> Checked<Running> {
        Ok(Running::watch(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?,
        ))
    }

    fn watch(mut child: Child) -> Running {
        let ((watchdog, finished), id) = (mpsc::channel(), Pid::from_child(&child));
        std::thread::spawn(move || {
            let mut waits = std::iter::repeat_with(|| finished.recv_timeout(TIME_LIMIT));
            if waits.find_map(Result::err) == Some(mpsc::RecvTimeoutError::Timeout) {
                _ = kill_process(id, Signal::KILL);
            }
        });
        Running {
            output: child.stdout.take().map(BufReader::new),
            child,
            watchdog,
        }
    }

    fn line(&mut self) -> Checked<String> {
        let mut line = String::new();
        self.output
            .as_mut()
            .ok_or("its output is closed")?
            .read_line(&mut line)?;
        Ok(line)
    }

    fn signal(&self, signal: Signal) -> Checked {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Its anonymous memory in kilobytes, and how many descriptors it has open.
    fn usage(&self) -> Checked<(usize, usize)> {
        let process = PathBuf::from(format!("/proc/{}", self.child.id()));
        let status = std::fs::read_to_string(process.join("status"))?;
        let resident = status
            .split("RssAnon:")
            .nth(1)
            .and_then(|rest| rest.split_whitespace().next());
        Ok((
            resident.ok_or("no resident size")?.parse()?,
            std::fs::read_dir(process.join("fd"))?.count(),
        ))
    }

    /// The rest of its output and then its standard error, and how it ended.
    fn finish(mut self) -> Checked<(String, ExitStatus)> {
        let mut text = String::new();
        self.output
            .as_mut()
            .map(|output| output.read_to_string(&mut text))
            .transpose()?;
        self.child
            .stderr
            .as_mut()
            .map(|errors| errors.read_to_string(&mut text))
            .transpose()?;
        Ok((text, self.child.wait()?))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
