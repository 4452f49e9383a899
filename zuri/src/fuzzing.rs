//! The way in for the targets in `fuzz/`.

use std::path::Path;

use shared_runtime::code::Lambda;
use shared_runtime::source::{Diagnostic, Source};

use crate::library::module::Module;
use crate::lower::{self, Unit};

pub fn lower(source: &Source) -> Result<Lambda, Diagnostic> {
    lower::program(
        source.text(),
        Module::entry(Path::new(source.name())),
        Unit::Expression,
        &mut Default::default(),
    )
}
