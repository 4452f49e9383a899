//! The `Math` class.

use std::f64::consts;

use shared_runtime::heap::Value;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::errors::raise;
use super::{Arguments, id, numbers};

pub static CLASS_METHODS: &[Native] = &[
    Native::new("pi", 1, |_, _| Ok(Value::float(consts::PI))),
    Native::new("e", 1, |_, _| Ok(Value::float(consts::E))),
    Native::new("tau", 1, |_, _| Ok(Value::float(consts::TAU))),
    Native::new("sin:", 2, |vm, args| unary(vm, args, f64::sin)),
    Native::new("cos:", 2, |vm, args| unary(vm, args, f64::cos)),
    Native::new("tan:", 2, |vm, args| unary(vm, args, f64::tan)),
    Native::new("asin:", 2, |vm, args| unary(vm, args, f64::asin)),
    Native::new("acos:", 2, |vm, args| unary(vm, args, f64::acos)),
    Native::new("atan:", 2, |vm, args| unary(vm, args, f64::atan)),
    Native::new("exp:", 2, |vm, args| unary(vm, args, f64::exp)),
    Native::new("sqrt:", 2, |vm, args| numbers::square_root(vm, args, 1)),
    Native::new("ln:", 2, |vm, args| unary(vm, args, f64::ln).and_then(|log| in_domain(vm, args, log))),
    Native::new("log:", 2, |vm, args| unary(vm, args, f64::log10).and_then(|log| in_domain(vm, args, log))),
    Native::new("log2:", 2, |vm, args| unary(vm, args, f64::log2).and_then(|log| in_domain(vm, args, log))),
    Native::new("log:base:", 3, |vm, args| {
        binary(vm, args, f64::log).and_then(|log| in_domain(vm, args, log))
    }),
    Native::new("atan:over:", 3, |vm, args| binary(vm, args, f64::atan2)),
    Native::new("hypot:over:", 3, |vm, args| binary(vm, args, f64::hypot)),
    Native::new("pow:to:", 3, |vm, args| binary(vm, args, f64::powf)),
];

fn unary(vm: &mut Vm, args: &[Value], function: fn(f64) -> f64) -> Outcome {
    Ok(Value::float(function(args.number(vm, 1)?)))
}

fn binary(vm: &mut Vm, args: &[Value], function: fn(f64, f64) -> f64) -> Outcome {
    Ok(Value::float(function(args.number(vm, 1)?, args.number(vm, 2)?)))
}

fn in_domain(vm: &mut Vm, args: &[Value], logarithm: Value) -> Outcome {
    match args.number(vm, 1)? {
        number if number <= 0.0 => {
            Err(raise(vm, id::ARITHMETIC_ERROR, format!("a logarithm needs a positive number, not {number}")))
        }
        _ => Ok(logarithm),
    }
}
