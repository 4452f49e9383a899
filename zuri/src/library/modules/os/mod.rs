mod environment;
pub mod exit;
mod paths;
mod process;
mod watch;

use std::env::consts;
use std::path::Path;
use std::sync::OnceLock;

use shared_runtime::heap::Dict;
use shared_runtime::library::text;
use shared_runtime::vm::{Outcome, Vm};

use crate::concurrency::wait;
use crate::library::dict;
use crate::library::file::text_of;
use crate::library::native::function;
use crate::library::package::Package;

static ARGUMENTS: OnceLock<Vec<String>> = OnceLock::new();

pub static PACKAGE: Package = Package {
    natives: &[
        &[
            function!(sleep),
            function!(info),
            function!("num_cpus", |_: &mut Vm| std::thread::available_parallelism().map_or(1, usize::from)),
        ],
        &environment::FUNCTIONS,
        &exit::FUNCTIONS,
        &paths::FUNCTIONS,
        &process::FUNCTIONS,
        &watch::FUNCTIONS,
    ],
    constants: &[
        ("args", |vm| text::list(vm, ARGUMENTS.get().into_iter().flatten().map(String::as_str))),
        ("platform", |vm| vm.string(if consts::OS == "macos" { "osx" } else { consts::OS })),
        ("target", |vm| vm.string(&format!("{}-{}", consts::ARCH, consts::OS))),
        ("version", |vm| vm.string(env!("CARGO_PKG_VERSION"))),
        ("exe_path", |vm| vm.string(&text_of(std::env::current_exe().unwrap_or_default()))),
    ],
    source: concat!(include_str!("os.zu"), include_str!("watch.zu")),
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

fn info(vm: &mut Vm) -> Dict {
    let system = rustix::system::uname();
    let fields = [
        ("sysname", system.sysname()),
        ("nodename", system.nodename()),
        ("version", system.version()),
        ("release", system.release()),
        ("machine", system.machine()),
    ];
    let fields = fields.map(|(name, field)| (name, vm.string(&field.to_string_lossy())));
    dict::record(vm, fields)
}
