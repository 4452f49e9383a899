//! `BigInteger`, of any size, and `BigDecimal`, of 28 digits. Neither mixes with other numbers.

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};
use rust_decimal::{Decimal, RoundingStrategy};
use shared_runtime::heap::Value;
use shared_runtime::library::number::{MAX_BIG_BITS, big_power, big_product};
use shared_runtime::vm::Native;

use crate::library::typed::{Checked, Either, bad_arithmetic, bad_value, not_a, typed};

pub static INTEGER_CLASS_METHODS: &[Native] = typed! {
    /// From an Integer, or a String of digits.
    "of:" |_: Value, source: Either<i64, String>| match source {
        Either::Left(integer) => Ok(BigInt::from(integer)),
        Either::Right(text) => text.parse().map_err(not_a("BigInteger.of:", "an integer", &text)),
    };
};

pub static INTEGER_METHODS: &[Native] = typed! {
    /// The sum.
    "+:" |left: BigInt, right: BigInt| left + right;
    /// The difference.
    "-:" |left: BigInt, right: BigInt| left - right;
    /// The product.
    "*:" |left: BigInt, right: BigInt| bounded(big_product(&left, &right));
    /// The quotient, rounded towards zero.
    "/:" |left: BigInt, right: BigInt| divisor(right).map(|right| left / right);
    /// The remainder.
    "%:" |left: BigInt, right: BigInt| divisor(right).map(|right| left % right);
    /// Whether it is the smaller.
    "<:" |left: BigInt, right: BigInt| left < right;
    /// Its negative.
    "-" |integer: BigInt| -integer;
    /// Its size, without a sign.
    "abs" |integer: BigInt| integer.abs();
    /// It, raised to a power that is not negative.
    "pow:" |base: BigInt, exponent: i64| {
        bounded(big_power(&base, exponent.try_into().map_err(|_| bad_arithmetic("the exponent must not be negative"))?))
    };
    /// The Integer, or an ArithmeticError if it is too large.
    "asInteger" |integer: BigInt| narrow(integer.to_i64());
    /// The nearest Double.
    "asDouble" |integer: BigInt| integer.to_f64();
    /// Its digits.
    "s" |integer: BigInt| integer.to_string();
};

pub static DECIMAL_CLASS_METHODS: &[Native] = typed! {
    /// From an Integer, or a String such as '1.50'. Digits that it cannot hold are a ValueError.
    "of:" |_: Value, source: Either<i64, String>| match source {
        Either::Left(integer) => Ok(Decimal::from(integer)),
        Either::Right(text) => parse_decimal(&text),
    };
    /// The digits, with this many of them after the point.
    "of:scale:" |_: Value, digits: i64, places: i64| scale(places).map(|places| Decimal::new(digits, places));
};

pub static DECIMAL_METHODS: &[Native] = typed! {
    /// The sum.
    "+:" |left: Decimal, right: Decimal| exact(left.checked_add(right));
    /// The difference.
    "-:" |left: Decimal, right: Decimal| exact(left.checked_sub(right));
    /// The product.
    "*:" |left: Decimal, right: Decimal| exact(left.checked_mul(right));
    /// The quotient, to 28 digits.
    "/:" |left: Decimal, right: Decimal| exact(left.checked_div(divisor(right)?));
    /// Its negative.
    "-" |decimal: Decimal| Decimal::ZERO - decimal;
    /// Its size, without a sign.
    "abs" |decimal: Decimal| decimal.abs();
    /// How many digits follow the point.
    "scale" |decimal: Decimal| decimal.scale();
    /// To this many places. A half goes away from zero.
    "round:" |decimal: Decimal, places: i64| {
        scale(places).map(|places| decimal.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero))
    };
    /// The Integer that is left without the fraction.
    "asInteger" |decimal: Decimal| narrow(decimal.trunc().to_i64());
    /// The nearest Double.
    "asDouble" |decimal: Decimal| decimal.to_f64();
};

fn parse_decimal(text: &str) -> Checked<Decimal> {
    let decimal: Decimal =
        text.parse()
            .map_err(not_a("BigDecimal.of:", "a decimal number", text))?;
    // Parsing rounds away the digits that do not fit.
    let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
    if significant_digits(mantissa) != significant_digits(&decimal.to_string()) {
        return Err(bad_value(format!(
            "BigDecimal.of:: '{text}' has more digits than a BigDecimal holds"
        )));
    }
    Ok(decimal)
}

fn significant_digits(number: &str) -> String {
    let digits: String = number.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

fn divisor<T: Zero>(number: T) -> Checked<T> {
    if number.is_zero() {
        Err(bad_arithmetic("Division by zero"))
    } else {
        Ok(number)
    }
}

fn bounded(result: Option<BigInt>) -> Checked<BigInt> {
    result
        .ok_or_else(|| bad_arithmetic(format!("a BigInteger may have at most {MAX_BIG_BITS} bits")))
}

fn exact(result: Option<Decimal>) -> Checked<Decimal> {
    result.ok_or_else(|| bad_arithmetic("BigDecimal overflow"))
}

fn narrow(result: Option<i64>) -> Checked<i64> {
    result.ok_or_else(|| bad_arithmetic("the value is out of range for Integer"))
}

fn scale(places: i64) -> Checked<u32> {
    let allowed = u32::try_from(places)
        .ok()
        .filter(|&places| places <= Decimal::MAX_SCALE);
    allowed.ok_or_else(|| {
        bad_value(format!(
            "a scale must be from 0 to {}, not {places}",
            Decimal::MAX_SCALE
        ))
    })
}
