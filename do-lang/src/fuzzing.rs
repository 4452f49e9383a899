//! The way in for the targets in `fuzz/`.

use shared_runtime::code::Lambda;
use shared_runtime::source::{Diagnostic, Source};

use crate::lower::{self, Unit};
use crate::syntax;

/// Renders the warnings too.
pub fn lower(source: &Source) -> Result<Lambda, Diagnostic> {
    let mut warnings = Vec::new();
    let tree = syntax::parse(source.text(), &mut warnings)?;
    let lambda = lower::lower(&tree, Unit::Script, &[], &mut warnings);
    warnings
        .iter()
        .for_each(|warning| _ = warning.render(source));
    lambda
}
