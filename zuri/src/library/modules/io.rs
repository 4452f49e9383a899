use shared_runtime::heap::Value;

use crate::library::file::{Standard, standard};
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    constants: &[
        ("stdin", |vm| standard(vm, Standard::Input)),
        ("stdout", |vm| standard(vm, Standard::Output)),
        ("stderr", |vm| standard(vm, Standard::Error)),
        ("SEEK_SET", |_| Value::int(0)),
        ("SEEK_CUR", |_| Value::int(1)),
        ("SEEK_END", |_| Value::int(2)),
    ],
    ..Package::new("io")
};
