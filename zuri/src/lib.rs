//! The Zuri language on the Braid runtime.

mod concurrency;
mod language;
mod library;
mod lower;
pub mod syntax;

use std::path::Path;

use shared_runtime::driver;

use library::module::Module;

/// Runs a file, or a folder's `index.zu`, and exits.
pub fn run(path: &Path, arguments: Vec<String>) -> ! {
    let file = if path.is_dir() { path.join("index.zu") } else { path.to_owned() };
    library::modules::os::set_arguments(&file, arguments);
    let program = Module::entry(&file).program().unwrap_or_else(|message| driver::fail(&message));
    driver::run(&language::DIALECT, |vm| vm.tail_call(program.routine.value(), &[]))
}

/// Runs a project's test files, and exits.
pub fn test(arguments: Vec<String>) -> ! {
    library::modules::os::set_arguments(Path::new("test"), arguments);
    driver::run(&language::DIALECT, |vm| {
        library::package::call_member(vm, &library::modules::TEST, "_command", &[])
    })
}
