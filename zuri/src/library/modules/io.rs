use shared_runtime::heap::Value;
use shared_runtime::{documented, driver};

use super::terminal;
use crate::library::console::{capture_begin, capture_depth, capture_end};
use crate::library::file::{Standard, standard};
use crate::library::native::function;
use crate::library::package::{Constant, Package};

pub static PACKAGE: Package = Package {
    natives: &[
        &documented![
            /// Starts keeping what is printed, instead of showing it.
            function!(capture_begin),
            /// Stops the latest capture, and gives its text.
            function!(capture_end),
            /// How many captures are under way.
            function!(capture_depth),
        ],
        &terminal::FUNCTIONS,
    ],
    constants: &documented![
        /// Standard input, as a file.
        Constant::new("stdin", |vm| standard(vm, Standard::Input)),
        /// Standard output, as a file.
        Constant::new("stdout", |vm| standard(vm, Standard::Output)),
        /// Standard error, as a file.
        Constant::new("stderr", |vm| standard(vm, Standard::Error)),
        /// Whether this is an interactive session.
        Constant::new("is_repl", |_| Value::bool(driver::is_repl())),
        /// For `seek`: from the start.
        Constant::new("SEEK_SET", |_| Value::int(0)),
        /// For `seek`: from the present offset.
        Constant::new("SEEK_CUR", |_| Value::int(1)),
        /// For `seek`: from the end.
        Constant::new("SEEK_END", |_| Value::int(2)),
    ],
    source: concat!(include_str!("io.zu"), include_str!("terminal.zu")),
    ..Package::new(
        "io",
        "The standard streams, terminals, and files in memory.",
    )
};
