//! How each runtime builds and runs a program.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use conformance::Language;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use wait4::Wait4;

use crate::Checked;
use crate::workload::{self, Workload};

#[derive(Clone, Default)]
pub struct Contender {
    pub name: &'static str,
    pub is_ours: bool,
    extension: &'static str,
    build: Vec<OsString>,
    run: Vec<OsString>,
    environment: Vec<(&'static str, &'static str)>,
    /// If not empty, the only groups that it enters.
    groups: &'static [&'static str],
}

/// One run of a whole process.
#[derive(Clone, Copy)]
pub struct Sample {
    pub wall_ms: f64,
    pub cpu_ms: f64,
    pub peak_mb: f64,
    pub printed: u64,
}

fn words(line: &str) -> Vec<OsString> {
    line.split(' ').map(OsString::from).collect()
}

fn peer(name: &'static str, extension: &'static str, run: &str) -> Contender {
    Contender {
        name,
        extension,
        run: words(run),
        ..Contender::default()
    }
}

pub fn ours(folder: &Path) -> [Contender; 3] {
    Language::ALL.map(|language| Contender {
        name: language.binary(),
        is_ours: true,
        extension: language.extension(),
        run: vec![
            folder.join(language.binary()).into(),
            format!("main.{}", language.extension()).into(),
        ],
        ..Contender::default()
    })
}

pub fn peers() -> Vec<Contender> {
    const ERL: &str = "erl -noshell +P 2097152 -eval main:main(),halt().";
    let go = |name, more: &[_]| Contender {
        build: words("go build -o main main.go"),
        environment: [&[("GOTOOLCHAIN", "local"), ("CGO_ENABLED", "0")], more].concat(),
        ..peer(name, "go", "./main")
    };
    let erlang = |name, run: &str| Contender {
        build: words("erlc main.erl"),
        environment: vec![("ERL_CRASH_DUMP_SECONDS", "0")],
        ..peer(name, "erl", run)
    };
    vec![
        go("go", &[]),
        // Tasks that only take turns often run faster on one thread.
        Contender {
            groups: &["cooperative", "width"],
            ..go("go-1cpu", &[("GOMAXPROCS", "1")])
        },
        erlang("erlang", ERL),
        Contender {
            groups: &["cooperative"],
            ..erlang("erlang-1cpu", &format!("{ERL} +S 1"))
        },
        peer("luajit", "lua", "luajit main.lua"),
        Contender {
            groups: &["compute"],
            ..peer("luajit-interp", "lua", "luajit -joff main.lua")
        },
        peer("node", "js", "node main.js"),
        Contender {
            build: words("dart --suppress-analytics compile exe -o main main.dart"),
            ..peer("dart", "dart", "./main")
        },
    ]
}

fn summary(text: &[u8]) -> String {
    String::from_utf8_lossy(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(200)
        .collect()
}

impl Contender {
    pub fn is_installed(&self) -> bool {
        which::which(self.build.first().unwrap_or(&self.run[0])).is_ok()
    }

    pub fn enters(&self, workload: &Workload) -> bool {
        (self.groups.is_empty() || self.groups.contains(&&*workload.group))
            && workload.folder.join(self.file_name()).exists()
    }

    fn file_name(&self) -> String {
        format!("main.{}", self.extension)
    }

    fn command(&self, words: &[OsString], folder: &Path) -> Command {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(folder)
            .envs(self.environment.iter().copied())
            .stdin(Stdio::null());
        command
    }

    /// A scratch copy of the workload's folder, with this program at this size, ready to run.
    pub fn prepare(&self, workload: &Workload, size: u64) -> Checked<TempDir> {
        let folder = tempfile::tempdir()?;
        for entry in fs::read_dir(&workload.folder)? {
            let entry = entry?;
            fs::copy(entry.path(), folder.path().join(entry.file_name()))?;
        }
        let program = folder.path().join(self.file_name());
        fs::write(
            &program,
            workload::resize(&fs::read_to_string(&program)?, size)?,
        )?;
        if !self.build.is_empty() {
            let built = self.command(&self.build, folder.path()).output()?;
            if !built.status.success() {
                return Err(format!(
                    "does not compile: {}",
                    summary(&[built.stderr, built.stdout].concat())
                )
                .into());
            }
        }
        Ok(folder)
    }

    pub fn run(&self, folder: &Path, time_limit: Duration) -> Checked<Sample> {
        // One file takes both streams, as Do's `echo` writes to standard error.
        let path = folder.join("output");
        let output = File::create(&path)?;
        let mut command = self.command(&self.run, folder);
        command.stdout(output.try_clone()?).stderr(output);

        let (started, watched) = mpsc::channel();
        let watchdog = thread::spawn(move || {
            let Ok(child) = watched.recv() else {
                return false;
            };
            watched.recv_timeout(time_limit) == Err(RecvTimeoutError::Timeout)
                && kill_process(child, Signal::KILL).is_ok()
        });
        let start = Instant::now();
        let mut child = command.spawn()?;
        started.send(Pid::from_child(&child))?;
        let ended = child.wait4()?;
        let wall = start.elapsed();
        drop(started);

        if watchdog.join().is_ok_and(|stopped| stopped) {
            return Err(format!("no result in {time_limit:?}").into());
        }
        let printed = summary(&fs::read(path)?);
        if !ended.status.success() {
            return Err(format!("{}: {printed}", ended.status).into());
        }
        Ok(Sample {
            wall_ms: wall.as_secs_f64() * 1e3,
            cpu_ms: (ended.rusage.utime + ended.rusage.stime).as_secs_f64() * 1e3,
            peak_mb: ended.rusage.maxrss as f64 / f64::from(1 << 20),
            printed: printed
                .parse()
                .map_err(|_| format!("printed no number: {printed:?}"))?,
        })
    }
}
