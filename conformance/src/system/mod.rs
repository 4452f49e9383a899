//! Checks that need more than a program's output: they signal it, close its pipes, or talk to it.
//!
//! A check runs for each language that has its program, `cases/system/LANGUAGE/NAME.EXT`. Where the
//! languages differ, `NAME.txt` beside it is what must be seen. Every socket is on loopback.

mod client;
mod debugging;
mod process;
mod server;

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use libtest_mimic::{Failed, Trial};
use rustix::process::{Pid, Signal, kill_process};

/// Only to end a hang. No check tests speed.
const TIME_LIMIT: Duration = Duration::from_secs(180);

type Checked<T = ()> = Result<T, Failed>;

/// A program's name, what is checked, and how.
type Check = (&'static str, &'static str, fn(&Program) -> Checked);

pub fn trials(binary: &'static str, extension: &str) -> Vec<Trial> {
    let folders =
        std::fs::read_dir(crate::root().join("conformance/cases/system")).into_iter().flatten().flatten();
    let mut trials = Vec::new();
    for folder in folders {
        for &(name, claim, check) in
            [process::CHECKS, debugging::CHECKS, server::CHECKS, client::CHECKS].into_iter().flatten()
        {
            let program = Program { binary, path: folder.path().join(name).with_extension(extension) };
            if program.path.exists() {
                trials.push(Trial::test(format!("system: {claim}"), move || check(&program)));
            }
        }
    }
    let bugs = std::fs::read_dir(crate::root().join("examples/bugs")).into_iter().flatten().flatten();
    for bug in bugs.filter(|bug| bug.path().extension() == Some(extension.as_ref())) {
        let (name, program) = (bug.file_name(), Program { binary, path: bug.path() });
        let claim = format!("system: exploring finds {}, and its seed replays it", name.display());
        trials.push(Trial::test(claim, move || debugging::finds_bug(&program)));
    }
    trials
}

struct Program {
    binary: &'static str,
    path: PathBuf,
}

impl Program {
    fn command(&self) -> Command {
        let mut command = Command::new(self.binary);
        command.arg(&self.path).stdin(Stdio::null());
        command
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
    _watchdog: mpsc::Sender<()>,
}

impl Running {
    fn start(command: &mut Command) -> Checked<Running> {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let ((watchdog, finished), id) = (mpsc::channel(), Pid::from_child(&child));
        std::thread::spawn(move || {
            if finished.recv_timeout(TIME_LIMIT) == Err(mpsc::RecvTimeoutError::Timeout) {
                _ = kill_process(id, Signal::KILL);
            }
        });
        Ok(Running { output: child.stdout.take().map(BufReader::new), child, _watchdog: watchdog })
    }

    fn line(&mut self) -> Checked<String> {
        let mut line = String::new();
        self.output.as_mut().ok_or("its output is closed")?.read_line(&mut line)?;
        Ok(line)
    }

    fn signal(&self, signal: Signal) -> Checked {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// The rest of its output and then its standard error, and how it ended.
    fn finish(mut self) -> Checked<(String, ExitStatus)> {
        let mut text = String::new();
        self.output.as_mut().map(|output| output.read_to_string(&mut text)).transpose()?;
        self.child.stderr.as_mut().map(|errors| errors.read_to_string(&mut text)).transpose()?;
        Ok((text, self.child.wait()?))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
