//! What `log.zu` needs from the runtime.

use shared_runtime::library::text;
use shared_runtime::vm::Vm;

use crate::library::native::{Text, function};
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&[function!("_one_line", one_line)]],
    source: include_str!("log.zu"),
    ..Package::new("log", "Logging.")
};

fn one_line(_: &mut Vm, entry: Text) -> String {
    text::one_line(&entry)
}
