//! Do's part of the `dolang` command, which is also called `do`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use clap::error::ErrorKind;
use shared_runtime::driver::{self, FrontEnd, Interactive, Script};
use shared_runtime::reference::Reference;
use shared_runtime::source::Source;

use crate::interactive::Entries;
use crate::library::{self, DIALECT, SHELL};
use crate::lower::Unit;
use crate::options::{Invocation, Options, Preloaded};

/// Runs the command, and exits.
pub fn main() -> ! {
    driver::main::<Cli>()
}

#[derive(Args)]
struct Cli {
    /// Run the bundled program that FILE names, which can be `test`
    #[arg(short, long, requires = "words", conflicts_with_all = ["check", "eval"])]
    main: bool,
    /// Fail on warnings
    #[arg(long, global = true)]
    strict: bool,
    /// Search this folder for modules
    #[arg(long, global = true, value_name = "FOLDER")]
    module_path: Vec<PathBuf>,
    /// Add a module to the prelude
    #[arg(long, global = true, value_name = "MODULE[=NAME]", value_parser = Preloaded::module)]
    import: Vec<Preloaded>,
    /// Add one item of a module to the prelude
    #[arg(long, global = true, value_name = "MODULE.ITEM[=NAME]", value_parser = Preloaded::item)]
    import_item: Vec<Preloaded>,
    /// Does nothing, as no bytecode is ever cached
    #[arg(long, global = true)]
    no_cache: bool,
}

impl FrontEnd for Cli {
    const NAME: &str = "dolang";
    const ABOUT: &str = "Runs scripts in the Do language.";
    const EXTENSION: &str = "dol";
    const RESERVED: &[&str] = &[];
    const INTERACTIVE: &dyn Interactive = &Entries;

    fn configure(&self) {
        let preloaded = [&self.import[..], &self.import_item].concat();
        Options {
            module_paths: self.module_path.clone(),
            preloaded,
            strict: self.strict,
        }
        .install();
    }

    fn names_bundled_program(&self) -> bool {
        self.main
    }

    fn check(&self, source: &Arc<Source>) -> Result<(), String> {
        crate::compile(source, Unit::Script).map(drop)
    }

    fn reference(_: &mut Vec<String>) -> Result<Reference, String> {
        Ok(library::reference::of_library())
    }

    fn run(
        self,
        Script {
            source,
            prints_value,
            arguments,
            ..
        }: Script,
    ) -> ! {
        Invocation {
            program: source.name().to_owned(),
            is_bundled: false,
            args: arguments,
        }
        .install();
        let routine =
            crate::compile(&source, Unit::Script).unwrap_or_else(|error| driver::fail(&error));
        driver::run(&DIALECT, move |vm| match prints_value {
            true => SHELL.call(vm, "_print_value_of", &[routine.value()]),
            false => vm.tail_call(routine.value(), &[]),
        })
    }

    fn test(self, mut args: Vec<String>) -> ! {
        let (program, start) = if self.main {
            (args.remove(0), "_main")
        } else {
            ("test".into(), "_command")
        };
        if args.first().is_some_and(|first| first == "--") {
            args.remove(0);
        }
        let Some(module) = library::module(&program).filter(|module| module.item(start).is_some())
        else {
            clap::Error::raw(
                ErrorKind::InvalidValue,
                format!("there is no bundled program `{program}`\n"),
            )
            .exit()
        };
        Invocation {
            program,
            is_bundled: true,
            args,
        }
        .install();
        driver::run(&DIALECT, |vm| module.call(vm, start, &[]))
    }
}
