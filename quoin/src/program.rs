//! What every isolate of the process knows about the main program.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Default)]
pub struct Program {
    /// The main file, if there is one.
    pub unit: Option<PathBuf>,
    pub arguments: Vec<String>,
}

static PROGRAM: OnceLock<Program> = OnceLock::new();

impl Program {
    pub fn get() -> &'static Program {
        PROGRAM.get_or_init(Program::default)
    }

    pub fn begin(unit: Option<PathBuf>, arguments: Vec<String>) {
        PROGRAM.get_or_init(|| Program { unit, arguments });
    }

    /// Where `use self:…` starts.
    pub fn root(&self) -> &Path {
        self.unit
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
    }
}
