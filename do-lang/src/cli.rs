//! The command line of `do` and `dolang`.

use std::path::{Path, PathBuf};

use clap::Parser;
use clap::error::ErrorKind;
use shared_runtime::driver::{self, Debugging};
use shared_runtime::io::output;

use crate::library::{self, DIALECT};
use crate::lower::Unit;
use crate::options::{Options, Preloaded};

/// Runs a script in the Do language.
#[derive(Parser)]
#[command(name = "dolang", version)]
struct Cli {
    /// Run the bundled program that FILE names, which can be `test`
    #[arg(short, long)]
    main: bool,
    /// Compile the script without running it
    #[arg(long, conflicts_with = "main")]
    check: bool,
    /// Fail on warnings
    #[arg(long)]
    strict: bool,
    /// Search this folder for modules
    #[arg(long, value_name = "FOLDER")]
    module_path: Vec<PathBuf>,
    /// Add a module to the prelude
    #[arg(long, value_name = "MODULE[=NAME]", value_parser = Preloaded::module)]
    import: Vec<Preloaded>,
    /// Add one item of a module to the prelude
    #[arg(long, value_name = "MODULE.ITEM[=NAME]", value_parser = Preloaded::item)]
    import_item: Vec<Preloaded>,
    /// Does nothing, as no bytecode is ever cached
    #[arg(long)]
    no_cache: bool,
    /// The script, and then its own arguments
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    debugging: Debugging,
}

pub fn main() -> ! {
    let mut cli = Cli::parse();
    let mut args = cli.command;
    let program = args.remove(0);
    if cli.main && args.first().is_some_and(|first| first == "--") {
        args.remove(0);
    }
    if cli.main {
        cli.debugging.take_from(&mut args);
    }
    cli.debugging.apply();
    let preloaded = [cli.import, cli.import_item].concat();
    Options {
        program,
        is_bundled: cli.main,
        args,
        module_paths: cli.module_path,
        preloaded,
        strict: cli.strict,
    }
    .install();

    let program = &Options::get().program;
    if cli.main {
        let Some(module) = library::module(program).filter(|module| module.item("_main").is_some()) else {
            clap::Error::raw(ErrorKind::InvalidValue, format!("there is no bundled program `{program}`\n"))
                .exit()
        };
        driver::run(&DIALECT, |vm| module.call(vm, "_main", &[]));
    }
    let routine = driver::read(Path::new(program)).and_then(|source| crate::compile(&source, Unit::Script));
    let routine = routine.unwrap_or_else(|error| driver::fail(&error));
    if cli.check {
        output::exit(0);
    }
    driver::run(&DIALECT, |vm| vm.tail_call(routine.value(), &[]))
}
