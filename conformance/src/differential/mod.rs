//! Checks that random programs behave alike when interpreted and when compiled.

mod generate;
mod model;
mod print;
mod shrink;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::{Language, Mode};
use model::Node;

/// Only to end a hang.
const TIME_LIMIT: Duration = Duration::from_secs(120);

const COMPILED: [Mode; 2] = [Mode::JIT_EAGER, Mode::JIT_EAGER_GC_STRESS];

/// The program that a seed stands for.
pub fn source(seed: u64, language: Language) -> String {
    print::print(&generate::generate(seed), language)
}

pub struct Subject<'a> {
    pub binary: &'a Path,
    pub language: Language,
}

pub struct Disagreement {
    pub complaint: String,
    mode: Mode,
    program: Node,
}

/// All that can be seen of one run.
struct Outcome {
    /// `None` if it had to be stopped.
    status: Option<ExitStatus>,
    output: String,
    errors: String,
}

impl Subject<'_> {
    /// Runs a seed's program in every mode.
    pub fn check(&self, seed: u64) -> io::Result<Option<Disagreement>> {
        let program = generate::generate(seed);
        let expected = self.run(&program, Mode::JIT_OFF)?;
        // Every program prints once a round, unless it was refused.
        if expected.output.is_empty() || expected.crashed() {
            let complaint = format!("the interpreter did not run it: {}", expected.summary());
            return Ok(Some(Disagreement {
                complaint,
                mode: Mode::JIT_OFF,
                program,
            }));
        }
        for mode in COMPILED {
            if let Some(difference) = self.run(&program, mode)?.difference_from(&expected) {
                return Ok(Some(Disagreement {
                    complaint: format!("[{}] {difference}", mode.name),
                    mode,
                    program,
                }));
            }
        }
        Ok(None)
    }

    /// The source of a small program that also fails in that mode.
    pub fn shrink(&self, found: Disagreement) -> String {
        let mut fails = |program: &Node| match (
            self.run(program, Mode::JIT_OFF),
            self.run(program, found.mode),
        ) {
            (Ok(expected), Ok(got)) => got.crashed() || got.difference_from(&expected).is_some(),
            _ => false,
        };
        print::print(&shrink::shrink(found.program, &mut fails), self.language)
    }

    fn run(&self, program: &Node, mode: Mode) -> io::Result<Outcome> {
        let scratch = tempfile::tempdir()?;
        let name = format!("main.{}", self.language.extension());
        let [source, output, errors] = [&name, "out", "err"].map(|name| scratch.path().join(name));
        fs::write(source, print::print(program, self.language))?;
        let mut child = Command::new(self.binary)
            .arg(name)
            .current_dir(&scratch)
            .envs(mode.environment.iter().copied())
            .env("RUST_BACKTRACE", "0")
            .stdin(Stdio::null())
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?)
            .spawn()?;
        let status = child.wait_timeout(TIME_LIMIT)?;
        if status.is_none() {
            child.kill()?;
            child.wait()?;
        }
        // A trace may give the full path, which differs from run to run.
        let folder = scratch.path().canonicalize()?.display().to_string();
        let read =
            |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).replace(&folder, ""));
        Ok(Outcome {
            status,
            output: read(output)?,
            errors: read(errors)?,
        })
    }
}

impl Outcome {
    fn crashed(&self) -> bool {
        !matches!(self.status.and_then(|status| status.code()), Some(0 | 1))
    }

    fn summary(&self) -> String {
        let status = self
            .status
            .map_or(format!("no result in {TIME_LIMIT:?}"), |status| {
                status.to_string()
            });
        let lines: Vec<&str> = self.errors.lines().collect();
        format!(
            "{status}\n{}",
            lines[lines.len().saturating_sub(6)..].join("\n")
        )
    }

    fn difference_from(&self, expected: &Outcome) -> Option<String> {
        if self.status != expected.status {
            return Some(self.summary());
        }
        let streams = [
            ("output", &self.output, &expected.output),
            ("error", &self.errors, &expected.errors),
        ];
        let (stream, got, wanted) = streams.into_iter().find(|(_, got, wanted)| got != wanted)?;
        let same = got
            .chars()
            .zip(wanted.chars())
            .take_while(|(got, wanted)| got == wanted)
            .count();
        let excerpt = |text: &str| {
            text.chars()
                .skip(same.saturating_sub(30))
                .take(100)
                .collect::<String>()
        };
        Some(format!(
            "standard {stream} has {:?}, not {:?}",
            excerpt(got),
            excerpt(wanted)
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn each_kind_of_difference_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let binary = folder.path().join("fake");
        let complaint = |script: &str| {
            // A child writes the file, as one that this process has open for writing cannot be run.
            let write = ["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\""];
            assert!(
                Command::new("sh")
                    .args(write)
                    .arg(&binary)
                    .arg(script)
                    .status()
                    .unwrap()
                    .success()
            );
            fs::set_permissions(&binary, fs::Permissions::from_mode(0o755)).unwrap();
            let found = Subject {
                binary: &binary,
                language: Language::Zuri,
            }
            .check(1)
            .unwrap();
            found.map(|found| found.complaint).unwrap_or_default()
        };
        assert_eq!(complaint("echo same"), "");
        assert!(complaint("echo $BRAID_JIT").starts_with("[jit-eager] standard output"));
        assert!(
            complaint("echo same; echo $BRAID_JIT >&2").starts_with("[jit-eager] standard error")
        );
        assert!(
            complaint("echo same; exit $BRAID_GC_STRESS")
                .starts_with("[jit-eager-gc-stress] exit status: 1")
        );
        assert!(complaint("exit 1").starts_with("the interpreter did not run it"));
    }
}
