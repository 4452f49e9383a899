use shared_runtime::heap::Value;

use super::terminal;
use crate::library::console::{capture_begin, capture_depth, capture_end};
use crate::library::file::{Standard, standard};
use crate::library::native::function;
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[
        &[function!(capture_begin), function!(capture_end), function!(capture_depth)],
        &terminal::FUNCTIONS,
    ],
    constants: &[
        ("stdin", |vm| standard(vm, Standard::Input)),
        ("stdout", |vm| standard(vm, Standard::Output)),
        ("stderr", |vm| standard(vm, Standard::Error)),
        ("is_repl", |_| Value::FALSE),
        ("SEEK_SET", |_| Value::int(0)),
        ("SEEK_CUR", |_| Value::int(1)),
        ("SEEK_END", |_| Value::int(2)),
    ],
    source: concat!(include_str!("io.zu"), include_str!("terminal.zu")),
    ..Package::new("io")
};
