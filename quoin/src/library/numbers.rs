//! Integers, which have 64 bits and raise on overflow, and Doubles.

use std::cmp::Ordering;

use shared_runtime::code::{Intrinsic, Operator};
use shared_runtime::documented;
use shared_runtime::heap::Value;
use shared_runtime::library::number::{compare_exactly, exact_integer};
use shared_runtime::vm::{Flow, Native, Outcome, Vm};

use super::errors::{not_understood, raise};
use super::{Arguments, classes, id, overriding, printing};

/// Refuses a range that does not start at a number.
pub static CHECK_RANGE: Native = Native::new("..:", 1, |vm, args| {
    as_double(vm, args[0])
        .map(|_| Value::NIL)
        .ok_or_else(|| overriding::unfit_receiver(vm, args[0], "..:"))
});

/// For both classes.
pub static METHODS: &[Native] = &documented![
    /// `other` The sum. An Integer that overflows 64 bits is an ArithmeticError.
    Native::new("+:", 2, |vm, args| send(vm, args, Operator::Add, "+:")),
    /// `other` The difference.
    Native::new("-:", 2, |vm, args| send(vm, args, Operator::Subtract, "-:")),
    /// `other` The product.
    Native::new("*:", 2, |vm, args| send(vm, args, Operator::Multiply, "*:")),
    /// `other` The quotient, which for two Integers is rounded towards zero.
    Native::new("/:", 2, |vm, args| send(vm, args, Operator::Quotient, "/:")),
    /// `other` The remainder.
    Native::new("%:", 2, |vm, args| send(vm, args, Operator::Remainder, "%:")),
    /// `other` Whether it is the smaller.
    Native::new("<:", 2, |vm, args| send(vm, args, Operator::Less, "<:")),
    /// `other` Whether both are the same number, of either class.
    Native::new("==:", 2, |vm, args| {
        operate(vm, Operator::Equal, args[0], args[1]).unwrap_or(Ok(Value::FALSE))
    }),
    /// `other` The smaller of the two.
    Native::new("min:", 2, |vm, args| extreme(vm, args, Operator::Greater, "min:")).like(Intrinsic::Minimum),
    /// `other` The larger of the two.
    Native::new("max:", 2, |vm, args| extreme(vm, args, Operator::Less, "max:")).like(Intrinsic::Maximum),
    /// `exponent` The number raised to a power.
    Native::new("pow:", 2, power),
    /// `end` The range up or down to `end`, which is left out.
    Native::new("..:", 2, range),
    /// The square root, as a Double.
    Native::new("sqrt", 1, square_root).like(Intrinsic::SquareRoot),
    /// The nearest Integer that is no larger.
    Native::new("floor", 1, |vm, args| whole(vm, args, f64::floor)).like(Intrinsic::Floor),
    /// The nearest Integer that is no smaller.
    Native::new("ceil", 1, |vm, args| whole(vm, args, f64::ceil)).like(Intrinsic::Ceiling),
    /// The nearest Integer. A half goes away from zero.
    Native::new("round", 1, |vm, args| whole(vm, args, f64::round)).like(Intrinsic::Round),
    /// The Integer that is left without the fraction.
    Native::new("truncate", 1, |vm, args| whole(vm, args, f64::trunc)).like(Intrinsic::Truncate),
    Native::new("s", 1, printing::plain).like(Intrinsic::Digits),
];
pub static INTEGER_CLASS_METHODS: &[Native] = &documented![
    /// `digits` Reads hexadecimal, with or without '0x'.
    Native::new("fromHex:", 2, from_hex),
];

#[inline]
pub fn as_integer(vm: &Vm, value: Value) -> Option<i64> {
    value
        .as_small()
        .or_else(|| vm.as_integer(value)?.try_into().ok())
}

#[inline]
pub fn as_double(vm: &Vm, value: Value) -> Option<f64> {
    value
        .as_float()
        .or_else(|| as_integer(vm, value).map(|integer| integer as f64))
}

fn overflow(vm: &mut Vm) -> Flow {
    raise(vm, id::ARITHMETIC_ERROR, "Integer overflow")
}

fn compare<T: PartialOrd>(operator: Operator, left: T, right: T) -> Option<Outcome> {
    Some(Ok(Value::bool(match operator {
        Operator::Less => left < right,
        Operator::LessEqual => left <= right,
        Operator::Greater => left > right,
        Operator::GreaterEqual => left >= right,
        Operator::Equal => left == right,
        Operator::NotEqual => left != right,
        _ => return None,
    })))
}

/// The order of an Integer and a Double, either way round. Converting a large Integer would round it.
fn mixed_order(vm: &Vm, left: Value, right: Value) -> Option<Ordering> {
    match left.as_float() {
        Some(double) => compare_exactly(vm.as_integer(right)?, double).map(Ordering::reverse),
        None => compare_exactly(vm.as_integer(left)?, right.as_float()?),
    }
}

/// An operator on two numbers, or a comparison of two strings. `None` for any other operands.
pub fn operate(vm: &mut Vm, operator: Operator, left: Value, right: Value) -> Option<Outcome> {
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        return compare(operator, left, right);
    }
    if let (Some(left), Some(right)) = (as_integer(vm, left), as_integer(vm, right)) {
        let result = match operator {
            Operator::Quotient | Operator::Remainder if right == 0 => {
                return Some(Err(raise(vm, id::ARITHMETIC_ERROR, "Division by zero")));
            }
            Operator::Add => left.checked_add(right),
            Operator::Subtract => left.checked_sub(right),
            Operator::Multiply => left.checked_mul(right),
            Operator::Quotient => left.checked_div(right),
            Operator::Remainder => Some(left.wrapping_rem(right)),
            _ => return compare(operator, left, right),
        };
        return Some(
            result
                .map(|result| vm.integer(result))
                .ok_or_else(|| overflow(vm)),
        );
    }
    if let Some(order) = mixed_order(vm, left, right)
        && let Some(answer) = compare(operator, order, Ordering::Equal)
    {
        return Some(answer);
    }
    let (left, right) = (as_double(vm, left)?, as_double(vm, right)?);
    Some(Ok(Value::float(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Quotient => left / right,
        Operator::Remainder => left % right,
        _ => return compare(operator, left, right),
    })))
}

fn send(vm: &mut Vm, args: &[Value], operator: Operator, selector: &str) -> Outcome {
    operate(vm, operator, args[0], args[1])
        .unwrap_or_else(|| Err(not_understood(vm, args[0], selector)))
}

/// The argument if the receiver `loses` to it, and otherwise the receiver.
fn extreme(vm: &mut Vm, args: &[Value], loses: Operator, selector: &str) -> Outcome {
    Ok(args[usize::from(send(vm, args, loses, selector)? == Value::TRUE)])
}

fn power(vm: &mut Vm, args: &[Value]) -> Outcome {
    if let (Some(base), Some(exponent @ 0..)) = (as_integer(vm, args[0]), as_integer(vm, args[1])) {
        // Only 0, 1 and -1 survive a larger exponent, and for them its parity is all that matters.
        let exponent = u32::try_from(exponent).unwrap_or(64 + (exponent % 2) as u32);
        return base
            .checked_pow(exponent)
            .map(|result| vm.integer(result))
            .ok_or_else(|| overflow(vm));
    }
    let exponent = as_double(vm, args[1]).ok_or_else(|| not_understood(vm, args[0], "pow:"))?;
    Ok(Value::float(args.number(vm, 0)?.powf(exponent)))
}

fn range(vm: &mut Vm, args: &[Value]) -> Outcome {
    let step = Value::int(if args.number(vm, 0)? > args.number(vm, 1)? {
        -1
    } else {
        1
    });
    Ok(vm.built_in_instance(id::RANGE, &[args[0], args[1], step]))
}

fn square_root(vm: &mut Vm, args: &[Value]) -> Outcome {
    let number = args.number(vm, 0)?;
    if number < 0.0 {
        let class = classes::name_of(vm, args[0]);
        return Err(raise(
            vm,
            id::ARITHMETIC_ERROR,
            format!("sqrt of a negative {class}"),
        ));
    }
    Ok(Value::float(number.sqrt()))
}

fn whole(vm: &mut Vm, args: &[Value], round: fn(f64) -> f64) -> Outcome {
    let Some(number) = args[0].as_float() else {
        return Ok(args[0]);
    };
    match exact_integer(round(number)) {
        Some(integer) => Ok(vm.integer(integer)),
        None => Err(raise(
            vm,
            id::ARITHMETIC_ERROR,
            format!("{number} is out of range for Integer"),
        )),
    }
}

fn from_hex(vm: &mut Vm, args: &[Value]) -> Outcome {
    let text = args.text(vm, 1)?.trim();
    let digits = text
        .strip_prefix("0x")
        .or(text.strip_prefix("0X"))
        .unwrap_or(text);
    let integer = i64::from_str_radix(digits, 16);
    integer.map(|integer| vm.integer(integer)).map_err(|_| {
        raise(
            vm,
            id::VALUE_ERROR,
            format!("Integer.fromHex:: not a hexadecimal integer: '{text}'"),
        )
    })
}
