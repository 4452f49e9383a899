//! The `Math` class.

use std::f64::consts;

use shared_runtime::documented;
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

pub static CLASS_METHODS: &[Native] = &documented![
    /// Half a turn, in radians.
    Native::new("pi", 1, |_, _| Ok(Value::float(consts::PI))),
    /// The base of natural logarithms.
    Native::new("e", 1, |_, _| Ok(Value::float(consts::E))),
    /// A whole turn, in radians.
    Native::new("tau", 1, |_, _| Ok(Value::float(consts::TAU))),
    /// `radians` The sine.
    function!("sin:", sin(1)),
    /// `radians` The cosine.
    function!("cos:", cos(1)),
    /// `radians` The tangent.
    function!("tan:", tan(1)),
    /// `sine` The angle with this sine, in radians.
    function!("asin:", asin(1)),
    /// `cosine` The angle with this cosine, in radians.
    function!("acos:", acos(1)),
    /// `tangent` The angle with this tangent, in radians.
    function!("atan:", atan(1)),
    /// `power` The number e, raised to the power.
    function!("exp:", exp(1)),
    /// `number` The square root. A negative number is an ArithmeticError.
    function!("sqrt:", sqrt(1) unless negative),
    /// `number` The natural logarithm.
    function!("ln:", ln(1) unless not_positive),
    /// `number` The logarithm to base 10.
    function!("log:", log10(1) unless not_positive),
    /// `number` The logarithm to base 2.
    function!("log2:", log2(1) unless not_positive),
    /// `number base` The logarithm to any base.
    function!("log:base:", log(1, 2) unless not_positive),
    /// `y x` The angle of the point, in radians.
    function!("atan:over:", atan2(1, 2)),
    /// `x y` The distance of the point from the origin.
    function!("hypot:over:", hypot(1, 2)),
    /// `base power` The base raised to the power, as a Double.
    function!("pow:to:", powf(1, 2)),
];

#[inline]
fn number(vm: &mut Vm, value: Value, selector: &str) -> Outcome<f64> {
    numbers::as_double(vm, value).ok_or_else(|| {
        raise(
            vm,
            id::VALUE_ERROR,
            format!("Math.{selector} expects a number"),
        )
    })
}

fn negative(number: f64) -> Option<&'static str> {
    (number < 0.0).then_some("of a negative number")
}

fn not_positive(number: f64) -> Option<&'static str> {
    (number <= 0.0 || number.is_nan()).then_some("requires a positive argument")
}
