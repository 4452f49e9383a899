//! Runs the conformance cases and the examples against a real binary, in every mode.
//!
//! Each language's crate has a test that calls [`main`], as only it can ask Cargo for its binary.

mod case;
mod command;
pub mod differential;
mod language;
#[cfg(test)]
mod layers;
mod limits;
mod manual;
mod misuse;
mod mode;
mod system;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};

pub use case::Case;
pub use language::Language;
use mode::Mode;
pub use system::soak;

/// A case must give the same result in all of these.
const MODES: [Mode; 5] = [
    Mode::DEFAULT,
    Mode::GC_STRESS,
    Mode::JIT_OFF,
    Mode::JIT_EAGER,
    Mode::JIT_EAGER_GC_STRESS,
];

/// How many random programs join the cases. The `differential` command runs more.
const QUICK_SEEDS: u64 = 8;

/// How many seeds shuffle each case's schedule, unless `CONFORMANCE_SEEDS` says.
const SCHEDULES: u64 = 2;
const DEFAULT_ORDER: &str = include_str!("../cases/default-order.txt");

/// The top of the workspace.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// A test harness with one test for each case that has this extension, in each mode and under some seeds, and a few
/// random programs.
pub fn main(binary: &'static str, extension: &str) -> ExitCode {
    give_children_default_signals();
    let schedules = std::env::var("CONFORMANCE_SEEDS").map_or(SCHEDULES, |count| {
        count.parse().expect("CONFORMANCE_SEEDS is a count")
    });
    let mut trials = Vec::new();
    for case in ["conformance/cases", "examples"]
        .into_iter()
        .flat_map(|folder| Case::find(&root().join(folder), extension))
    {
        for Mode {
            name: mode,
            environment,
        } in MODES
        {
            let (name, case) = (format!("{} [{mode}]", case.name(&root())), case.clone());
            trials.push(Trial::test(name, move || {
                Ok(case.check(Path::new(binary), environment)?)
            }));
        }
        let name = case.name(&root());
        if !DEFAULT_ORDER.lines().any(|line| line == name) {
            trials.extend((1..=schedules).map(|seed| {
                let (case, seed) = (case.clone(), seed.to_string());
                Trial::test(format!("{name} [seed {seed}]"), move || {
                    Ok(case.check(Path::new(binary), &[("BRAID_SEED", &seed)])?)
                })
            }));
        }
    }
    assert!(!trials.is_empty(), "there are no .{extension} cases");
    let language = Language::with_extension(extension).expect("the extension is a language's");
    trials.extend((0..QUICK_SEEDS).map(|seed| {
        Trial::test(format!("differential/{seed}"), move || {
            let found = differential::Subject {
                binary: Path::new(binary),
                language,
            }
            .check(seed)?;
            found.map_or(Ok(()), |found| Err(found.complaint.into()))
        })
    }));
    trials.extend(limits::trials(binary, language).chain(misuse::trials(binary, language)));
    trials.extend(system::trials(binary, extension));
    trials.extend(command::trials(binary, language));
    trials.extend(manual::trials(binary, language));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// A script's `&` and `nohup` start us with signals ignored, and the programs under test would keep ignoring them. A
/// signal that we catch has its default action in a child.
fn give_children_default_signals() {
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, Arc::new(true.into()))
            .expect("these signals can be caught");
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingManual;

#[cfg(test)]
mod tests {
    use super::*;

    /// A row of that table ends with a case's name, and the languages that can express it.
    #[test]
    fn every_hazard_has_its_cases() {
        let page = std::fs::read_to_string(root().join("docs/reliability.md")).unwrap();
        let section = page
            .split("\n## ")
            .find(|section| section.starts_with("Hazards"))
            .unwrap();
        let rows: Vec<Vec<_>> = section
            .lines()
            .skip_while(|line| !line.starts_with("| ---"))
            .skip(1)
            .map(|line| line.split('|').map(str::trim).collect())
            .take_while(|row: &Vec<_>| row.len() > 1)
            .collect();
        assert_eq!(rows.len(), 26);
        for row in rows {
            let [.., name, languages, _] = row[..] else {
                panic!("{row:?} is short")
            };
            for language in Language::ALL {
                let (name, folder) = (name.trim_matches('`'), language.tag());
                let case = match name.strip_prefix("system/") {
                    Some(name) => format!("system/{folder}/{name}"),
                    None => format!("{folder}/hazards/{name}"),
                };
                let path = root()
                    .join("conformance/cases")
                    .join(case)
                    .with_extension(language.extension());
                assert_eq!(
                    path.exists(),
                    languages == "all" || languages.contains(&format!("{language:?}")),
                    "{}",
                    path.display()
                );
            }
        }
    }

    #[test]
    fn the_shared_scenarios_print_the_same_in_every_language() {
        let [zuri, quoin, r#do] = Language::ALL.map(|language| {
            let cases = Case::find(
                &root().join("conformance/cases/shared"),
                language.extension(),
            );
            cases
                .iter()
                .map(|case| case.sidecar("out"))
                .collect::<Vec<_>>()
        });
        assert!(!zuri.is_empty());
        assert_eq!(zuri, quoin);
        assert_eq!(zuri, r#do);
    }
}
