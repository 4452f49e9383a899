//! Runs the conformance cases and the examples against a real binary, in every mode.
//!
//! Each language's crate has a test that calls [`main`], as only it can ask Cargo for its binary.

mod case;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

pub use case::Case;

/// A name, and the environment that selects it. A case must give the same result in all.
const MODES: &[(&str, &[(&str, &str)])] = &[("default", &[]), ("gc-stress", &[("BRAID_GC_STRESS", "1")])];

/// The top of the workspace.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// A test harness with one test for each case that has this extension, in each mode.
pub fn main(binary: &'static str, extension: &str) -> ExitCode {
    let mut trials = Vec::new();
    for case in ["conformance/cases", "examples"]
        .into_iter()
        .flat_map(|folder| Case::find(&root().join(folder), extension))
    {
        for (mode, environment) in MODES {
            let (name, case) = (format!("{} [{mode}]", case.name(&root())), case.clone());
            trials.push(Trial::test(name, move || Ok(case.check(Path::new(binary), environment)?)));
        }
    }
    assert!(!trials.is_empty(), "there are no .{extension} cases");
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
