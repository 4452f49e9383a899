//! The Do language on the Braid runtime.
//!
//! `syntax` parses, `lower` turns the tree into the runtime's core language, `library` has the built-in types
//! and modules, and `concurrency` maps strands onto the runtime's tasks.

pub mod cli;
mod concurrency;
mod library;
mod lower;
mod options;
pub mod syntax;

use std::sync::Arc;

use shared_runtime::driver;
use shared_runtime::heap::Routine;
use shared_runtime::source::Source;

use lower::Unit;
use options::Options;

/// Compiles a script or a module, and prints its warnings. An error is worded for the user.
fn compile(source: &Arc<Source>, unit: Unit) -> Result<&'static Routine, String> {
    let (options, mut warnings) = (Options::get(), Vec::new());
    let routine = driver::compile(source, || {
        let tree = syntax::parse(source.text(), &mut warnings)?;
        lower::lower(&tree, unit, &options.preloaded, &mut warnings)
    });
    warnings.sort_by_key(|warning| warning.span.start);
    warnings.iter().for_each(|warning| driver::complain(&warning.render(source)));
    match routine {
        Ok(_) if options.strict && !warnings.is_empty() => {
            Err(format!("error: {} has warnings, and --strict is on", source.name()))
        }
        routine => routine,
    }
}
