//! Zuri's part of the `zuri` command.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use shared_runtime::driver::{self, FrontEnd, Interactive, Script};
use shared_runtime::reference::Reference;
use shared_runtime::source::Source;

use crate::interactive::Entries;
use crate::language::DIALECT;
use crate::library::module::Module;
use crate::library::modules::{TEST, os};
use crate::library::{package, reference};
use crate::lower::Unit;

/// Runs the command, and exits.
pub fn main() -> ! {
    driver::main::<Cli>()
}

#[derive(Args)]
struct Cli {}

impl FrontEnd for Cli {
    const NAME: &str = "zuri";
    const ABOUT: &str = "Runs programs in the Zuri language. A folder runs its index.zu.";
    const EXTENSION: &str = "zu";
    const RESERVED: &[&str] = &["run", "test"];
    const INTERACTIVE: &dyn Interactive = &Entries;

    fn locate(path: &Path) -> PathBuf {
        if path.is_dir() {
            path.join("index.zu")
        } else {
            path.to_owned()
        }
    }

    fn check(&self, source: &Arc<Source>) -> Result<(), String> {
        Module::imported(Path::new(source.name()))
            .compile(source, Unit::File)
            .map(drop)
    }

    fn reference(_: &mut Vec<String>) -> Result<Reference, String> {
        Ok(reference::of_library())
    }

    fn run(
        self,
        Script {
            source,
            path,
            prints_value,
            arguments,
        }: Script,
    ) -> ! {
        let path = path.unwrap_or_else(|| source.name().into());
        os::set_arguments(&path, arguments);
        let unit = if prints_value {
            Unit::Expression
        } else {
            Unit::File
        };
        let program = Module::entry(&path)
            .begin(&source, unit)
            .unwrap_or_else(|error| driver::fail(&error));
        driver::run(&DIALECT, |vm| vm.tail_call(program.routine.value(), &[]))
    }

    fn test(self, words: Vec<String>) -> ! {
        os::set_arguments(Path::new("test"), words);
        driver::run(&DIALECT, |vm| {
            package::call_member(vm, &TEST, "_command", &[])
        })
    }
}
