//! The Do language on the Braid runtime.
//!
//! `syntax` parses, `lower` turns the tree into the runtime's core language, `library` has the built-in types
//! and modules, and `concurrency` maps strands onto the runtime's tasks.

#![forbid(unsafe_code)]

pub mod cli;
mod concurrency;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod interactive;
mod library;
mod lower;
mod options;
pub mod syntax;

use std::sync::Arc;

use shared_runtime::driver;
pub use shared_runtime::driver::{Engine, Error};
use shared_runtime::heap::Routine;
use shared_runtime::source::{Diagnostic, Source};

use lower::Unit;
use options::Options;

/// Starts an engine that runs Do inside this program.
pub fn engine() -> Result<Engine, Error> {
    Engine::new(&interactive::Entries)
}

/// Compiles a script or a module, and prints its warnings. An error is worded for the user.
fn compile(source: &Arc<Source>, unit: Unit) -> Result<&'static Routine, String> {
    let (options, mut warnings) = (Options::get(), Vec::new());
    let routine = driver::compile(source, || {
        let tree = syntax::parse(source.text(), &mut warnings)?;
        lower::lower(&tree, unit, &options.preloaded, &mut warnings)
    });
    heed(warnings, source, routine, driver::complain)
}

/// Gives each warning to `warn`, and under `--strict` fails if there are any.
fn heed<T>(
    mut warnings: Vec<Diagnostic>,
    source: &Source,
    compiled: Result<T, String>,
    warn: fn(&str),
) -> Result<T, String> {
    warnings.sort_by_key(|warning| warning.span.start);
    warnings
        .iter()
        .for_each(|warning| warn(&warning.render(source)));
    match compiled {
        Ok(_) if Options::get().strict && !warnings.is_empty() => Err(format!(
            "error: {} has warnings, and --strict is on",
            source.name()
        )),
        compiled => compiled,
    }
}
