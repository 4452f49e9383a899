use std::path::Path;
use std::sync::OnceLock;

use shared_runtime::io::output;
use shared_runtime::library::text;
use shared_runtime::vm::{Outcome, Vm};

use crate::concurrency::wait;
use crate::library::file::text_of;
use crate::library::native::function;
use crate::library::package::Package;

static ARGUMENTS: OnceLock<Vec<String>> = OnceLock::new();

pub static PACKAGE: Package = Package {
    natives: &[&[function!(sleep), function!(exit)]],
    constants: &[("args", |vm| text::list(vm, ARGUMENTS.get().into_iter().flatten().map(String::as_str)))],
    ..Package::new("os")
};

/// `os.args` is the executable, the script and then these.
pub fn set_arguments(script: &Path, arguments: Vec<String>) {
    let executable = std::env::args_os().next().map(text_of).unwrap_or_default();
    ARGUMENTS.get_or_init(|| [executable, text_of(script)].into_iter().chain(arguments).collect());
}

fn sleep(vm: &mut Vm, seconds: f64) -> Outcome {
    wait::duration(vm, "sleep", seconds).and_then(|duration| vm.sleep(duration))
}

fn exit(_: &mut Vm, status: Option<i64>) {
    output::exit(status.unwrap_or(0) as i32)
}
