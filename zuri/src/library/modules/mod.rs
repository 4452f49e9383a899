//! The standard modules, apart from `isolate`.

mod io;
mod json;
mod math;
pub mod net;
pub mod os;
mod uuid;

use super::package::Package;

pub static ALL: [&Package; 6] =
    [&io::PACKAGE, &json::PACKAGE, &math::PACKAGE, &net::PACKAGE, &os::PACKAGE, &uuid::PACKAGE];
