//! Integers of any size.

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};
use shared_runtime::documented;
use shared_runtime::heap::{Big, Gc, Value};
use shared_runtime::library::number::{
    MAX_BIG_BITS, big_floor_divide, big_power, big_product, big_shift_left,
};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{NUMERIC_ERROR, RANGE_ERROR, Raise};
use super::native::{Answer, Argument, Text, function, method};
use super::number;
use crate::syntax::tree::BinaryOp;

type Int = Gc<Big>;

pub static LITERAL: Native = function!("bigint", |vm: &mut Vm, constant: Value| vm
    .as_static::<BigInt>(constant)
    .cloned());

/// A method that needs only the integers.
macro_rules! pure {
    ($name:literal, |$($integer:ident),+| $body:expr) => {
        method!($name, |vm: &mut Vm, $($integer: Int),+| {
            $(let $integer = &vm[$integer].0;)+
            $body
        })
    };
}

pub static METHODS: [Native; 26] = documented![
    /// The nearest number.
    pure!("to_number", |n| n.to_f64()),
    /// Whether it is not zero.
    pure!("to_bool", |n| !n.is_zero()),
    /// Its digits in base 2.
    pure!("bin", |n| n.to_str_radix(2)),
    /// Its digits in base 8.
    pure!("oct", |n| n.to_str_radix(8)),
    /// Its digits in base 16.
    pure!("hex", |n| n.to_str_radix(16)),
    /// Its size, without a sign.
    pure!("abs", |n| n.abs()),
    /// -1, 0 or 1.
    pure!("sign", |n| n.signum().to_i64()),
    /// The whole part of its cube root.
    pure!("cbrt", |n| n.cbrt()),
    /// How many bits its size takes.
    pure!("bits", |n| n.bits() as i64),
    /// How many zero bits it ends with, or nil for zero.
    pure!("trailing_zeros", |n| n.trailing_zeros().map(|zeros| zeros as i64)),
    /// Whether it is zero.
    pure!("is_zero", |n| n.is_zero()),
    /// Whether two divides it.
    pure!("is_even", |n| n.is_even()),
    /// Whether two does not divide it.
    pure!("is_odd", |n| n.is_odd()),
    /// `other` The larger of the two.
    pure!("max", |a, b| a.max(b).clone()),
    /// `other` The smaller of the two.
    pure!("min", |a, b| a.min(b).clone()),
    /// `other` The greatest common divisor.
    pure!("gcd", |a, b| a.gcd(b)),
    /// `other` The least common multiple.
    method!(lcm),
    /// The whole part of its square root.
    method!("sqrt", |vm: &mut Vm, n: Int| nth_root(vm, n, Value::int(2))),
    /// `base?` Its digits, in base 10 unless another is given.
    method!(to_string),
    /// `order?` In two's complement. The order is 'big', unless it is 'little'.
    method!(to_bytes),
    /// `exponent` It, raised to a power that is not negative.
    method!(pow),
    /// `degree` The whole part of a root.
    method!(nth_root),
    /// `exponent, modulus` It, raised to a power, in modular arithmetic.
    method!(modpow),
    /// `modulus` Its inverse in modular arithmetic, or nil.
    method!(modinv),
    /// `index` Whether a bit is set, counting from the lowest.
    method!(bit),
    /// `index, value` A copy with one bit set or cleared.
    method!(set_bit),
];

pub fn binary(vm: &mut Vm, op: BinaryOp, left: Int, right: Int) -> Outcome {
    let (a, b) = (&vm[left].0, &vm[right].0);
    let result = match op {
        BinaryOp::Divide | BinaryOp::FloorDivide if b.is_zero() => {
            return vm.fail(NUMERIC_ERROR, "bigint division by zero");
        }
        BinaryOp::Remainder if b.is_zero() => {
            return vm.fail(NUMERIC_ERROR, "bigint modulo by zero");
        }
        BinaryOp::Power if b.is_negative() => {
            return vm.fail(
                RANGE_ERROR,
                "bigint '**' does not accept a negative exponent",
            );
        }
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight if b.is_negative() => {
            return vm.fail(
                RANGE_ERROR,
                "a bigint cannot be shifted by a negative count",
            );
        }
        BinaryOp::Add => Some(a + b),
        BinaryOp::Subtract => Some(a - b),
        BinaryOp::Multiply => big_product(a, b),
        BinaryOp::Divide => Some(a / b),
        BinaryOp::FloorDivide => big_floor_divide(a, b),
        BinaryOp::Remainder => Some(a % b),
        BinaryOp::Power => b.to_u64().and_then(|exponent| big_power(a, exponent)),
        BinaryOp::BitAnd => Some(a & b),
        BinaryOp::BitOr => Some(a | b),
        BinaryOp::BitXor => Some(a ^ b),
        BinaryOp::ShiftLeft => b.to_u64().and_then(|bits| big_shift_left(a, bits)),
        BinaryOp::ShiftRight => Some(a >> b.to_u64().unwrap_or(u64::MAX)),
        comparison => return Ok(Value::bool(number::holds(comparison, a, b))),
    };
    within_limit(vm, result).answer(vm)
}

fn within_limit<T>(vm: &mut Vm, result: Option<T>) -> Outcome<T> {
    result.ok_or_else(|| {
        vm.raise(
            RANGE_ERROR,
            format!("a bigint may have at most {MAX_BIG_BITS} bits"),
        )
    })
}

pub fn radix(vm: &mut Vm, radix: Option<i64>) -> Outcome<u32> {
    match radix.unwrap_or(10) {
        radix @ 2..=36 => Ok(radix as u32),
        other => vm.fail(
            RANGE_ERROR,
            format!("a base must be from 2 to 36, got {other}"),
        ),
    }
}

fn to_string(vm: &mut Vm, n: Int, base: Option<i64>) -> Outcome<String> {
    radix(vm, base).map(|radix| vm[n].0.to_str_radix(radix))
}

fn to_bytes(vm: &mut Vm, n: Int, order: Option<Text>) -> Outcome<Vec<u8>> {
    match order.as_deref() {
        None | Some("big") => Ok(vm[n].0.to_signed_bytes_be()),
        Some("little") => Ok(vm[n].0.to_signed_bytes_le()),
        Some(other) => vm.fail(
            RANGE_ERROR,
            format!("a byte order must be 'big' or 'little', got '{other}'"),
        ),
    }
}

/// A number or a bigint that is small and not negative.
fn count(vm: &mut Vm, value: Value, what: &str) -> Outcome<u32> {
    let count = i64::read(value)
        .and_then(|count| count.to_u32())
        .or_else(|| vm.get::<Big>(value)?.0.to_u32());
    count.ok_or_else(|| {
        vm.raise(
            RANGE_ERROR,
            format!("{what} must be an integer from 0 to {}", u32::MAX),
        )
    })
}

fn lcm(vm: &mut Vm, a: Int, b: Int) -> Outcome<BigInt> {
    let (a, b) = (&vm[a].0, &vm[b].0);
    within_limit(vm, (a.bits() + b.bits() <= MAX_BIG_BITS).then(|| a.lcm(b)))
}

fn pow(vm: &mut Vm, n: Int, exponent: Value) -> Outcome<BigInt> {
    let exponent = count(vm, exponent, "an exponent")?;
    within_limit(vm, big_power(&vm[n].0, exponent.into()))
}

fn nth_root(vm: &mut Vm, n: Int, degree: Value) -> Outcome<BigInt> {
    match (count(vm, degree, "the degree of a root")?, vm[n].0.sign()) {
        (0, _) => vm.fail(RANGE_ERROR, "the degree of a root cannot be zero"),
        (degree, Sign::Minus) if degree.is_even() => {
            vm.fail(RANGE_ERROR, "a negative bigint has no even root")
        }
        (degree, _) => Ok(vm[n].0.nth_root(degree)),
    }
}

fn modinv(vm: &mut Vm, n: Int, modulus: Int) -> Outcome<Option<BigInt>> {
    if vm[modulus].0.is_zero() {
        return vm.fail(RANGE_ERROR, "a modulus cannot be zero");
    }
    Ok(vm[n].0.modinv(&vm[modulus].0))
}

fn modpow(vm: &mut Vm, n: Int, exponent: Int, modulus: Int) -> Outcome<BigInt> {
    let inverts = vm[exponent].0.is_negative() || vm[modulus].0.is_zero();
    let base = if inverts {
        modinv(vm, n, modulus)?
    } else {
        Some(vm[n].0.clone())
    };
    let base =
        base.ok_or_else(|| vm.raise(RANGE_ERROR, "a negative exponent needs a modular inverse"))?;
    Ok(base.modpow(&vm[exponent].0.abs(), &vm[modulus].0))
}

fn bit(vm: &mut Vm, n: Int, index: Value) -> Outcome<bool> {
    count(vm, index, "a bit's index").map(|index| vm[n].0.bit(index.into()))
}

fn set_bit(vm: &mut Vm, n: Int, index: Value, value: bool) -> Outcome<BigInt> {
    let index = u64::from(count(vm, index, "a bit's index")?);
    let mut changed = within_limit(vm, (index < MAX_BIG_BITS).then(|| vm[n].0.clone()))?;
    changed.set_bit(index, value);
    Ok(changed)
}
