//! Numbers. All are floats to the program, but a whole one is held as an integer where that is cheap.

use num_bigint::BigInt;
use num_traits::FromPrimitive;
use shared_runtime::code::Intrinsic;
use shared_runtime::documented;
use shared_runtime::heap::Value;
use shared_runtime::library::number::{exact_integer, round_to};
use shared_runtime::library::text;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{RANGE_ERROR, Raise, VALUE_ERROR};
use super::native::method;
use crate::syntax::tree::BinaryOp;

/// A method that is a function of the number alone.
macro_rules! pure {
    ($name:ident) => {
        pure!(stringify!($name), f64::$name)
    };
    ($name:expr, $function:expr) => {
        method!($name, |_: &mut Vm, x: f64| $function(x))
    };
}

pub static METHODS: [Native; 42] = documented![
    /// Its size, without a sign.
    pure!(abs).like(Intrinsic::Absolute),
    /// The nearest whole number that is no smaller.
    pure!(ceil).like(Intrinsic::Ceiling),
    /// The nearest whole number that is no larger.
    pure!(floor).like(Intrinsic::Floor),
    /// The nearest whole number. A half goes away from zero.
    pure!(round).like(Intrinsic::Round),
    /// It, without its fraction.
    pure!(trunc).like(Intrinsic::Truncate),
    /// Its square root.
    pure!(sqrt).like(Intrinsic::SquareRoot),
    /// Its cube root.
    pure!(cbrt),
    /// The number e, raised to it.
    pure!(exp),
    /// Its logarithm to base 2.
    pure!(log2),
    /// Its logarithm to base 10.
    pure!(log10),
    /// Its sine, as an angle in radians.
    pure!(sin),
    /// Its cosine, as an angle in radians.
    pure!(cos),
    /// Its tangent, as an angle in radians.
    pure!(tan),
    /// Its hyperbolic sine.
    pure!(sinh),
    /// Its hyperbolic cosine.
    pure!(cosh),
    /// Its hyperbolic tangent.
    pure!(tanh),
    /// The angle with this sine.
    pure!(asin),
    /// The angle with this cosine.
    pure!(acos),
    /// The angle with this tangent.
    pure!(atan),
    /// The inverse of `sinh`.
    pure!(asinh),
    /// The inverse of `cosh`.
    pure!(acosh),
    /// The inverse of `tanh`.
    pure!(atanh),
    /// Whether it is NaN.
    pure!(is_nan),
    /// Whether it is neither infinite nor NaN.
    pure!(is_finite),
    /// Whether it is infinite.
    pure!("is_inf", f64::is_infinite),
    /// Its natural logarithm.
    pure!("log", f64::ln),
    /// The natural logarithm of one more than it, precise near zero.
    pure!("log1p", f64::ln_1p),
    /// One less than `exp`, precise near zero.
    pure!("expm1", f64::exp_m1),
    /// It, without its fraction, within 64 bits.
    method!("int", |_: &mut Vm, x: f64| x as i64).like(Intrinsic::Truncate),
    /// -1, 0 or 1.
    method!("sign", |_: &mut Vm, x: f64| if x == 0.0 { x } else { x.signum() }),
    /// Whether it is neither zero nor NaN.
    method!("to_bool", |_: &mut Vm, x: f64| x != 0.0 && !x.is_nan()),
    /// Its whole part's digits in base 2.
    method!("bin", |_: &mut Vm, x: f64| format!("{:b}", x as u64)),
    /// Its whole part's digits in base 8.
    method!("oct", |_: &mut Vm, x: f64| format!("{:o}", x as u64)),
    /// Its whole part's digits in base 16.
    method!("hex", |_: &mut Vm, x: f64| format!("{:x}", x as u64)),
    /// `x` The angle of the point that has it for y.
    method!("atan2", |_: &mut Vm, y: f64, x: f64| y.atan2(x)),
    /// `places` It, rounded to that many decimal places.
    method!("fixed", |_: &mut Vm, x: f64, places: i64| round_to(x, places.clamp(0, 17) as i32)),
    /// `other` The larger of the two.
    method!(max).like(Intrinsic::Maximum),
    /// `other` The smaller of the two.
    method!(min).like(Intrinsic::Minimum),
    /// The character with this code point.
    method!(chr),
    /// The product of the whole numbers up to it.
    method!(factorial),
    /// The digits after its point, as a whole number.
    method!(fraction),
    /// The same whole number, as a bigint.
    method!(to_bigint),
];

#[inline]
pub fn from_float(x: f64) -> Value {
    let whole = exact_integer(x).filter(|&integer| integer != 0 || x.is_sign_positive());
    whole.and_then(Value::small).unwrap_or(Value::float(x))
}

#[inline]
pub fn from_integer(integer: i64) -> Value {
    Value::small(integer).unwrap_or(Value::float(integer as f64))
}

/// The operand of a bitwise operator: the whole part, wrapped to 64 bits.
pub fn bits(x: f64) -> i64 {
    (x % 2_f64.powi(64)) as i128 as i64
}

pub fn binary(op: BinaryOp, a: f64, b: f64) -> Value {
    let distance = || bits(b) as u32;
    match op {
        BinaryOp::Add => from_float(a + b),
        BinaryOp::Subtract => from_float(a - b),
        BinaryOp::Multiply => from_float(a * b),
        BinaryOp::Divide => from_float(a / b),
        BinaryOp::FloorDivide => from_float((a / b).floor()),
        // Dividing integers is several times quicker than `fmod`. A zero takes the dividend's sign.
        BinaryOp::Remainder
            if let Some(rest) = exact_integer(a)
                .zip(exact_integer(b))
                .and_then(|(a, b)| a.checked_rem(b)) =>
        {
            from_float((rest as f64).copysign(a))
        }
        BinaryOp::Remainder => from_float(a % b),
        BinaryOp::Power if b == 2.0 => from_float(a * a),
        BinaryOp::Power => from_float(a.powf(b)),
        BinaryOp::BitAnd => from_integer(bits(a) & bits(b)),
        BinaryOp::BitOr => from_integer(bits(a) | bits(b)),
        BinaryOp::BitXor => from_integer(bits(a) ^ bits(b)),
        BinaryOp::ShiftLeft => from_integer(bits(a).checked_shl(distance()).unwrap_or(0)),
        BinaryOp::ShiftRight => from_integer(bits(a).checked_shr(distance()).unwrap_or(0)),
        BinaryOp::ShiftRightUnsigned => {
            from_integer((bits(a) as u32).checked_shr(distance()).unwrap_or(0).into())
        }
        comparison => Value::bool(holds(comparison, &a, &b)),
    }
}

/// Whether a comparison holds.
pub fn holds<T: PartialOrd>(comparison: BinaryOp, a: &T, b: &T) -> bool {
    match comparison {
        BinaryOp::Less => a < b,
        BinaryOp::LessEqual => a <= b,
        BinaryOp::Greater => a > b,
        BinaryOp::GreaterEqual => a >= b,
        BinaryOp::NotEqual => a != b,
        _ => a == b,
    }
}

/// NaN never wins, and zero is larger than minus zero.
fn max(_: &mut Vm, a: f64, b: f64) -> f64 {
    if a == b && a.is_sign_negative() {
        b
    } else if a == b {
        a
    } else {
        a.max(b)
    }
}

fn min(vm: &mut Vm, a: f64, b: f64) -> f64 {
    -max(vm, -a, -b)
}

fn chr(vm: &mut Vm, code: f64) -> Outcome {
    match exact_integer(code).and_then(|code| char::from_u32(code.try_into().ok()?)) {
        Some(c) => Ok(text::from_char(vm, c)),
        None => vm.fail(
            RANGE_ERROR,
            format!("{code} is not the code point of a character"),
        ),
    }
}

fn factorial(vm: &mut Vm, n: f64) -> Outcome<f64> {
    /// The first factorial that is infinite as a float.
    const OVERFLOWS: f64 = 171.0;
    if n < 0.0 || n.fract() != 0.0 {
        return vm.fail(
            VALUE_ERROR,
            format!("factorial() expects a whole number that is not negative, got {n}"),
        );
    }
    Ok((1..=n.min(OVERFLOWS) as u32).map(f64::from).product())
}

/// The digits after the point, as a whole number.
fn fraction(_: &mut Vm, x: f64) -> f64 {
    x.to_string()
        .split_once('.')
        .and_then(|(_, digits)| digits.parse().ok())
        .unwrap_or(0.0)
}

fn to_bigint(vm: &mut Vm, x: f64) -> Outcome<BigInt> {
    let whole = BigInt::from_f64(x).filter(|_| x.fract() == 0.0);
    whole.ok_or_else(|| {
        vm.raise(
            RANGE_ERROR,
            format!("cannot convert {x} to a bigint, it is not an integer"),
        )
    })
}
