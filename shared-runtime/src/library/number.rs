//! Arithmetic that needs care. Rust's own `Display` already prints a float in its shortest digits.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_traits::{Signed, Zero};

use crate::heap::{Heap, Value};

/// The largest big integer that one operation may make.
pub const MAX_BIG_BITS: u64 = 1 << 26;

/// The longest integer in a data format. Reading one takes time by the square of its length.
const MAX_DIGITS: usize = 100_000;

/// How a language holds the integers that it reads from a data format.
#[derive(Clone, Copy)]
pub struct Integers {
    pub make: fn(&mut Heap, i128) -> Value,
    /// Whether it has integers of any size.
    pub has_big: bool,
}

impl Integers {
    /// The integer that some valid digits spell, or an error if it cannot be held exactly.
    pub fn parse(
        self,
        heap: &mut Heap,
        is_negative: bool,
        digits: &str,
        radix: u32,
    ) -> Result<Value, String> {
        if let Ok(magnitude) = i128::from_str_radix(digits, radix) {
            return Ok((self.make)(
                heap,
                if is_negative { -magnitude } else { magnitude },
            ));
        }
        let too_large = || format!("an integer of {} digits is too large", digits.len());
        if digits.len() > MAX_DIGITS {
            return Err(too_large());
        }
        let magnitude = BigInt::parse_bytes(digits.as_bytes(), radix).ok_or_else(too_large)?;
        let integer = if is_negative { -magnitude } else { magnitude };
        match i128::try_from(&integer) {
            Ok(integer) => Ok((self.make)(heap, integer)),
            Err(_) if self.has_big => Ok(heap.big(integer)),
            Err(_) => Err(too_large()),
        }
    }
}

/// Compares without rounding the integer. `None` for NaN.
pub fn compare_exactly(integer: i128, float: f64) -> Option<Ordering> {
    // This bound rounds up to 2^127, which is above every integer.
    if float >= i128::MAX as f64 {
        return Some(Ordering::Less);
    }
    let rounded = (integer as f64).partial_cmp(&float)?;
    Some(rounded.then(integer.cmp(&(float as i128))))
}

/// The integer that a float holds exactly, if it fits 64 bits.
#[inline]
pub fn exact_integer(x: f64) -> Option<i64> {
    let integer = x as i64;
    (integer as f64 == x && integer != i64::MAX).then_some(integer)
}

/// Rounds to a number of decimal places, with halves going away from zero.
pub fn round_to(x: f64, places: i32) -> f64 {
    let scale = 10_f64.powi(places);
    let scaled = x * scale;
    // From 2^52 up a float has no fraction left to round.
    if scaled.abs() < (1_u64 << 52) as f64 && scale != 0.0 {
        scaled.round() / scale
    } else {
        x
    }
}

/// `None` if the result would pass [`MAX_BIG_BITS`], as for the two below.
pub fn big_power(base: &BigInt, exponent: u64) -> Option<BigInt> {
    if base.bits() <= 1 {
        return Some(if exponent == 0 {
            1.into()
        } else {
            base.pow(2 - exponent as u32 % 2)
        });
    }
    ((base.bits() - 1).checked_mul(exponent)? < MAX_BIG_BITS).then(|| base.pow(exponent as u32))
}

pub fn big_shift_left(value: &BigInt, bits: u64) -> Option<BigInt> {
    (value.is_zero() || value.bits().checked_add(bits)? <= MAX_BIG_BITS).then(|| value << bits)
}

pub fn big_product(left: &BigInt, right: &BigInt) -> Option<BigInt> {
    (left.bits() + right.bits() <= MAX_BIG_BITS).then(|| left * right)
}

/// The quotient rounded down, or `None` for a divisor of zero.
pub fn big_floor_divide(left: &BigInt, right: &BigInt) -> Option<BigInt> {
    let quotient = left.checked_div(right)?;
    let rounded_up = left.is_negative() != right.is_negative() && &quotient * right != *left;
    Some(quotient - u8::from(rounded_up))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_floats_in_range_are_integers() {
        let integers = [-3.0, 0.5, f64::NAN, f64::INFINITY, 2_f64.powi(63)].map(exact_integer);
        assert_eq!(integers, [Some(-3), None, None, None, None]);
    }

    #[test]
    fn rounding_leaves_what_has_no_more_digits() {
        assert_eq!(
            [round_to(2.567, 2), round_to(-2.5, 0), round_to(1e300, 17)],
            [2.57, -3.0, 1e300]
        );
    }

    #[test]
    fn huge_results_are_refused_but_trivial_ones_are_not() {
        assert_eq!(big_power(&2.into(), u64::MAX), None);
        assert_eq!(big_power(&(-1).into(), u64::MAX), Some((-1).into()));
        assert_eq!(big_shift_left(&1.into(), MAX_BIG_BITS), None);
        assert_eq!(big_floor_divide(&(-7).into(), &2.into()), Some((-4).into()));
    }
}
