//! Starting the main program, and what every isolate of the process knows about it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use shared_runtime::driver;
use shared_runtime::heap::Value;
use shared_runtime::isolate::ParentLink;
use shared_runtime::source::Source;
use shared_runtime::symbol;

use crate::concurrency::workers;
use crate::language::DIALECT;
use crate::library::{id, units};

#[derive(Default)]
pub(crate) struct Program {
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
        self.unit.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }
}

pub fn run_file(path: PathBuf, arguments: Vec<String>) -> ! {
    Program::begin(Some(path.clone()), arguments);
    let compiled = driver::read(&path).and_then(|source| units::compile(&source, &[]));
    let routine = compiled.unwrap_or_else(|complaint| driver::fail(&complaint));
    driver::run(&DIALECT, move |vm| vm.tail_call(routine.value(), &[Value::NIL]))
}

pub fn run_code(code: &str, arguments: Vec<String>) -> ! {
    Program::begin(None, arguments);
    let routine = units::compile(&Source::new("<eval>", code), &[])
        .unwrap_or_else(|complaint| driver::fail(&complaint));
    driver::run(&DIALECT, move |vm| {
        let (runtime, block) = (vm.class(id::RUNTIME).value(), vm.bind(routine.value(), Value::NIL));
        vm.tail_send(symbol!("printValueOf:"), &[runtime, block])
    })
}

pub fn run_tests(path: &Path) -> ! {
    let files = if path.is_file() { Ok(vec![path.to_owned()]) } else { units::files_in(path) };
    let files = files.unwrap_or_else(|complaint| driver::fail(&format!("error: {complaint}")));
    if files.is_empty() {
        driver::fail(&format!("error: there is no .qn file in {}", path.display()));
    }
    driver::run(&DIALECT, move |vm| {
        let paths = files.iter().map(|file| vm.string(&file.to_string_lossy())).collect();
        let args = [vm.class(id::RUNTIME).value(), vm.list(paths).value()];
        vm.tail_send(symbol!("runTestsIn:"), &args)
    })
}

/// Never returns if this process was started as a worker.
pub fn serve_parent_if_asked() {
    match ParentLink::find() {
        Some(Ok(link)) => workers::serve_parent(link),
        Some(Err(error)) => driver::fail(&format!("error: cannot reach the parent process: {error}")),
        None => {}
    }
}
