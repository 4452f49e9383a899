use shared_runtime::vm::Vm;
use uuid::Uuid;

use crate::library::native::function;
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&[function!("v4", |_: &mut Vm| Uuid::new_v4().to_string())]],
    ..Package::new("uuid")
};
