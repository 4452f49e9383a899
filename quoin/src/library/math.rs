//! The `Math` class.

use std::f64::consts;

use shared_runtime::heap::Value;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::errors::raise;
use super::{id, numbers};

/// A method of one or two numbers. After `unless` comes what finds fault with the first.
macro_rules! function {
    ($selector:literal, $function:ident($($place:literal),+) $(unless $domain:ident)?) => {
        Native::new($selector, 1 + [$($place),+].len() as u32, |vm, args| {
            let result = f64::$function($(number(vm, args[$place], $selector)?),+);
            $(if let Some(fault) = $domain(number(vm, args[1], $selector)?) {
                return Err(raise(vm, id::ARITHMETIC_ERROR, format!("Math.{} {fault}", $selector)));
            })?
            Ok(Value::float(result))
        })
    };
}

pub static CLASS_METHODS: &[Native] = &[
    Native::new("pi", 1, |_, _| Ok(Value::float(consts::PI))),
    Native::new("e", 1, |_, _| Ok(Value::float(consts::E))),
    Native::new("tau", 1, |_, _| Ok(Value::float(consts::TAU))),
    function!("sin:", sin(1)),
    function!("cos:", cos(1)),
    function!("tan:", tan(1)),
    function!("asin:", asin(1)),
    function!("acos:", acos(1)),
    function!("atan:", atan(1)),
    function!("exp:", exp(1)),
    function!("sqrt:", sqrt(1) unless negative),
    function!("ln:", ln(1) unless not_positive),
    function!("log:", log10(1) unless not_positive),
    function!("log2:", log2(1) unless not_positive),
    function!("log:base:", log(1, 2) unless not_positive),
    function!("atan:over:", atan2(1, 2)),
    function!("hypot:over:", hypot(1, 2)),
    function!("pow:to:", powf(1, 2)),
];

#[inline]
fn number(vm: &mut Vm, value: Value, selector: &str) -> Outcome<f64> {
    numbers::as_double(vm, value)
        .ok_or_else(|| raise(vm, id::VALUE_ERROR, format!("Math.{selector} expects a number")))
}

fn negative(number: f64) -> Option<&'static str> {
    (number < 0.0).then_some("of a negative number")
}

fn not_positive(number: f64) -> Option<&'static str> {
    (number <= 0.0).then_some("requires a positive argument")
}
