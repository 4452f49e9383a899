//! Quoin's part of the `qn` command.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Parser};
use shared_runtime::driver::{self, FrontEnd, Interactive, Script};
use shared_runtime::heap::Value;
use shared_runtime::isolate::ParentLink;
use shared_runtime::reference::Reference;
use shared_runtime::source::Source;
use shared_runtime::symbol;

use crate::concurrency::job;
use crate::interactive::Entries;
use crate::language::DIALECT;
use crate::library::{id, reference, units};
use crate::lower::overrides::Timing;
use crate::program::Program;

/// Runs the command, and exits.
pub fn main() -> ! {
    serve_parent_if_asked();
    driver::main::<Cli>()
}

/// Never returns if this process was started as a worker.
pub fn serve_parent_if_asked() {
    match ParentLink::find() {
        Some(Ok(link)) => job::serve_parent(link),
        Some(Err(error)) => {
            driver::fail(&format!("error: cannot reach the parent process: {error}"))
        }
        None => {}
    }
}

#[derive(Args)]
struct Cli {}

/// Loads each .qn file in a folder, in order of name, and runs the suites that they define.
#[derive(Parser)]
#[command(name = "qn test", no_binary_name = true)]
struct Tests {
    /// A folder, or one file
    #[arg(default_value = "tests")]
    path: PathBuf,
    /// Run only the tests whose suite/name contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

impl FrontEnd for Cli {
    const NAME: &str = "qn";
    const ABOUT: &str = "Runs programs in the Quoin language.";
    const EXTENSION: &str = "qn";
    const RESERVED: &[&str] = &["test"];
    const INTERACTIVE: &dyn Interactive = &Entries;

    fn check(&self, source: &Arc<Source>) -> Result<(), String> {
        units::compile(source, &[], Timing::First).map(drop)
    }

    /// A topic that ends in `.qn`, is `.` or has a slash is a path, and then the reference is that project's.
    fn reference(topics: &mut Vec<String>) -> Result<Reference, String> {
        let is_path = |topic: &mut String| {
            topic.ends_with(".qn") || topic == "." || topic.contains('/') && !topic.ends_with(':')
        };
        let paths: Vec<PathBuf> = topics.extract_if(.., is_path).map(PathBuf::from).collect();
        if paths.is_empty() {
            Ok(reference::of_library())
        } else {
            reference::of_files(&paths)
        }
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
        Program::begin(path, arguments);
        let routine = units::compile(&source, &[], Timing::First)
            .unwrap_or_else(|complaint| driver::fail(&complaint));
        driver::run(&DIALECT, move |vm| {
            if !prints_value {
                return vm.tail_call(routine.value(), &[Value::NIL]);
            }
            let (runtime, block) = (
                vm.class(id::RUNTIME).value(),
                vm.bind(routine.value(), Value::NIL),
            );
            vm.tail_send(symbol!("printValueOf:"), &[runtime, block])
        })
    }

    fn test(self, words: Vec<String>) -> ! {
        let Tests { path, filter } = Tests::parse_from(words);
        let files = if path.is_file() {
            Ok(vec![path.clone()])
        } else {
            units::files_in(&path)
        };
        let files = files.unwrap_or_else(|complaint| driver::fail(&format!("error: {complaint}")));
        if files.is_empty() {
            driver::fail(&format!(
                "error: there is no .qn file in {}",
                path.display()
            ));
        }
        units::search_ahead(&files);
        driver::run(&DIALECT, move |vm| {
            let paths = files
                .iter()
                .map(|file| vm.string(&file.to_string_lossy()))
                .collect();
            let filter = filter.map_or(Value::NIL, |filter| vm.string(&filter));
            let args = [
                vm.class(id::RUNTIME).value(),
                vm.list(paths).value(),
                filter,
            ];
            vm.tail_send(symbol!("runTestsIn:matching:"), &args)
        })
    }
}
