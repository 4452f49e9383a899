use std::f64::consts;

use shared_runtime::documented;
use shared_runtime::heap::Value;

use crate::library::package::{Constant, Package};

pub static PACKAGE: Package = Package {
    constants: &documented![
        /// Half a turn, in radians.
        Constant::new("PI", |_| Value::float(consts::PI)),
        /// The base of natural logarithms.
        Constant::new("E", |_| Value::float(consts::E)),
        /// The natural logarithm of 2.
        Constant::new("LOG_2", |_| Value::float(consts::LN_2)),
        /// The natural logarithm of 10.
        Constant::new("LOG_10", |_| Value::float(consts::LN_10)),
        /// The logarithm of E to base 2.
        Constant::new("LOG_2_E", |_| Value::float(consts::LOG2_E)),
        /// The logarithm of E to base 10.
        Constant::new("LOG_10_E", |_| Value::float(consts::LOG10_E)),
        /// The square root of 2.
        Constant::new("ROOT_2", |_| Value::float(consts::SQRT_2)),
        /// The square root of 3.
        Constant::new("ROOT_3", |_| Value::float(3_f64.sqrt())),
        /// The square root of a half.
        Constant::new("ROOT_HALF", |_| Value::float(consts::FRAC_1_SQRT_2)),
        /// More than every other number.
        Constant::new("Infinity", |_| Value::float(f64::INFINITY)),
        /// Not a number.
        Constant::new("NaN", |_| Value::float(f64::NAN)),
    ],
    ..Package::new("math", "Constants. The functions are methods of `number`.")
};
