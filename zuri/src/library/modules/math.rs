use std::f64::consts;

use shared_runtime::heap::Value;

use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    constants: &[
        ("PI", |_| Value::float(consts::PI)),
        ("E", |_| Value::float(consts::E)),
        ("LOG_2", |_| Value::float(consts::LN_2)),
        ("LOG_10", |_| Value::float(consts::LN_10)),
        ("LOG_2_E", |_| Value::float(consts::LOG2_E)),
        ("LOG_10_E", |_| Value::float(consts::LOG10_E)),
        ("ROOT_2", |_| Value::float(consts::SQRT_2)),
        ("ROOT_3", |_| Value::float(3_f64.sqrt())),
        ("ROOT_HALF", |_| Value::float(consts::FRAC_1_SQRT_2)),
        ("Infinity", |_| Value::float(f64::INFINITY)),
        ("NaN", |_| Value::float(f64::NAN)),
    ],
    ..Package::new("math")
};
