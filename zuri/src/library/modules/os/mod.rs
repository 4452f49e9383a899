pub mod environment;
pub mod exit;
mod paths;
mod process;
mod watch;

use std::env::consts;
use std::path::Path;
use std::sync::OnceLock;

use shared_runtime::documented;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::io::platform;
use shared_runtime::isolate::admission;
use shared_runtime::lane::Traveller;
use shared_runtime::library::text;
use shared_runtime::vm::{Outcome, Vm};

use crate::concurrency::wait;
use crate::library::dict;
use crate::library::error::Raise;
use crate::library::file::text_of;
use crate::library::native::function;
use crate::library::package::{Constant, Package};

static ARGUMENTS: OnceLock<Vec<String>> = OnceLock::new();

pub static PACKAGE: Package = Package {
    natives: &[
        &documented![
            /// `seconds` Waits for that many seconds.
            function!(sleep),
            /// A dict of `sysname`, `nodename`, `version`, `release` and `machine`.
            function!(info),
            /// How many processors there are.
            function!("num_cpus", |_: &mut Vm| std::thread::available_parallelism().map_or(1, usize::from)),
            /// This machine's memory, in bytes.
            function!("total_memory", |vm: &mut Vm| vm.check(platform::total_memory(), "measure memory")),
            /// The memory that is available, in bytes.
            function!("free_memory", |vm: &mut Vm| vm.check(platform::available_memory(), "measure memory")),
            /// Seconds since the machine started.
            function!("uptime", |vm: &mut Vm| vm.check(platform::uptime(), "find the uptime")),
        ],
        &environment::FUNCTIONS,
        &exit::FUNCTIONS,
        &paths::FUNCTIONS,
        &process::FUNCTIONS,
        &watch::FUNCTIONS,
    ],
    constants: &documented![
        /// The command, the program's path, and then its arguments.
        Constant::new("args", |vm| text::list(vm, ARGUMENTS.get().into_iter().flatten().map(String::as_str))),
        /// Such as 'linux'.
        Constant::new("platform", |vm| vm.string(if consts::OS == "macos" { "osx" } else { consts::OS })),
        /// Such as 'x86_64-linux'.
        Constant::new("target", |vm| vm.string(&format!("{}-{}", consts::ARCH, consts::OS))),
        /// Braid's version.
        Constant::new("version", |vm| vm.string(env!("CARGO_PKG_VERSION"))),
        /// The path of the `zuri` command.
        Constant::new("exe_path", |vm| vm.string(&text_of(shared_runtime::io::platform::executable_path().unwrap_or_default()))),
    ],
    source: concat!(include_str!("os.zu"), include_str!("watch.zu")),
    ..Package::new("os", "Folders, processes, the environment and the machine.")
};

/// `os.args` is the executable, the script and then these.
pub fn set_arguments(script: &Path, arguments: Vec<String>) {
    let executable = std::env::args_os().next().map(text_of).unwrap_or_default();
    ARGUMENTS.get_or_init(|| {
        [executable, text_of(script)]
            .into_iter()
            .chain(arguments)
            .collect()
    });
}

/// How a child process or a watch moves to another isolate.
pub fn traveller(vm: &Vm, resource: Value) -> Option<Box<dyn Traveller>> {
    let child = vm.get(resource).map(process::Child::traveller);
    child.or_else(|| vm.get(resource).map(watch::OwnedWatch::traveller))
}

fn sleep(vm: &mut Vm, seconds: f64) -> Outcome {
    let duration = wait::duration(vm, "sleep", seconds)?;
    admission::note_sleep(vm, duration);
    vm.sleep(duration)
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
