//! The way in for the targets in `fuzz/`.

use shared_runtime::code::Lambda;
use shared_runtime::source::{Diagnostic, Source};

pub use crate::concurrency::crossing::{Purpose, try_pack};
pub use crate::concurrency::links::LINKS;
pub use crate::language::DIALECT;
use crate::{lower, syntax};

/// Reads none of the files that it uses.
pub fn lower(source: &Source) -> Result<Lambda, Diagnostic> {
    lower::unit(&syntax::parse(source)?, &[])
}
