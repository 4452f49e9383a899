//! Integers of 128 bits and floats: arithmetic beyond the interpreter's own, and conversions.

use std::cmp::Ordering;

use shared_runtime::code::{ClassId, Operator};
use shared_runtime::heap::Value;
use shared_runtime::library::number::compare_exactly;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::class_ids::ZERO_DIV_ERROR;
use super::error::{overflow, raise, type_error};
use super::show::{self, Style};
use super::value::{self, plain};

/// 2^127, the first float that no integer reaches.
const INT_LIMIT: f64 = i128::MAX as f64;

/// A number that remembers how it was written, such as `007`. Its class is the number's own.
pub struct Spelled {
    pub number: Value,
    pub text: Value,
}

object!(Spelled: number, text);

#[derive(Clone, Copy)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn of(vm: &Vm, value: Value) -> Option<Number> {
        let value = plain(vm, value);
        value
            .as_float()
            .map(Number::Float)
            .or_else(|| vm.as_integer(value).map(Number::Int))
    }

    pub fn float(self) -> f64 {
        match self {
            Number::Int(value) => value as f64,
            Number::Float(value) => value,
        }
    }

    pub fn value(self, vm: &mut Vm) -> Value {
        match self {
            Number::Int(value) => vm.integer(value),
            Number::Float(value) => Value::float(value),
        }
    }

    /// Exact, even between an integer and a float.
    pub fn compare(self, other: Number) -> Option<Ordering> {
        match (self, other) {
            (Number::Int(left), Number::Int(right)) => Some(left.cmp(&right)),
            (Number::Float(left), Number::Float(right)) => left.partial_cmp(&right),
            (Number::Int(left), Number::Float(right)) => compare_exactly(left, right),
            (Number::Float(_), Number::Int(_)) => other.compare(self).map(Ordering::reverse),
        }
    }
}

pub static FUNCTIONS: &[Native] = &documented![
    /// `value` An Int from a number, a Bool or text. A fraction is dropped.
    Native::new("int", 1, int),
    /// `value` A Float from a number, a Bool or text.
    Native::new("float", 1, float),
];

pub static INT_METHODS: &[Native] = &documented![
    /// Its digits in base 2.
    Native::new("binary", 1, |vm, args| in_base(vm, args[0], |digits| format!("{digits:b}"))),
    /// Its digits in base 8.
    Native::new("octal", 1, |vm, args| in_base(vm, args[0], |digits| format!("{digits:o}"))),
    /// Its digits in base 16.
    Native::new("hex", 1, |vm, args| in_base(vm, args[0], |digits| format!("{digits:x}"))),
];

pub static INT_CONSTRUCTOR: &[Native] = &documented![
    /// `value` The Int that is exactly this number or Bool.
    Native::new("<new>", 2, exact_int),
];
pub static FLOAT_CONSTRUCTOR: &[Native] = &documented![
    /// `value` The Float that is exactly this number.
    Native::new("<new>", 2, exact_float),
];

/// `None` if the operator does not apply to these two.
pub fn arithmetic(vm: &mut Vm, operator: Operator, left: Value, right: Value) -> Option<Outcome> {
    if let Operator::BitAnd | Operator::BitOr | Operator::BitXor = operator {
        return bitwise(vm, operator, plain(vm, left), plain(vm, right)).map(Ok);
    }
    match (Number::of(vm, left)?, Number::of(vm, right)?) {
        (Number::Int(left), Number::Int(right)) => Some(of_integers(vm, operator, left, right)),
        (left, right) => of_floats(vm, operator, left.float(), right.float()),
    }
}

fn bitwise(vm: &mut Vm, operator: Operator, left: Value, right: Value) -> Option<Value> {
    let bits = |value: Value| {
        value
            .as_bool()
            .map(i128::from)
            .or_else(|| vm.as_integer(value))
    };
    let result = match (operator, bits(left)?, bits(right)?) {
        (Operator::BitAnd, left, right) => left & right,
        (Operator::BitOr, left, right) => left | right,
        (_, left, right) => left ^ right,
    };
    Some(if left.as_bool().and(right.as_bool()).is_some() {
        Value::bool(result == 1)
    } else {
        vm.integer(result)
    })
}

fn of_integers(vm: &mut Vm, operator: Operator, left: i128, right: i128) -> Outcome {
    let distance = u32::try_from(right).ok();
    let result = match operator {
        Operator::Divide | Operator::FloorDivide | Operator::Remainder if right == 0 => {
            return Err(raise(vm, ZERO_DIV_ERROR, ""));
        }
        Operator::Divide => return Ok(Value::float(left as f64 / right as f64)),
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::FloorDivide => left.checked_div_euclid(right),
        Operator::Remainder => Some(left.wrapping_rem_euclid(right)),
        Operator::ShiftLeft => distance.and_then(|distance| left.checked_shl(distance)),
        _ => distance.and_then(|distance| left.checked_shr(distance)),
    };
    result
        .map(|result| vm.integer(result))
        .ok_or_else(|| overflow(vm))
}

fn of_floats(vm: &mut Vm, operator: Operator, left: f64, right: f64) -> Option<Outcome> {
    Some(Ok(Value::float(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
        Operator::Remainder => left.rem_euclid(right),
        Operator::FloorDivide if right == 0.0 => return Some(Err(raise(vm, ZERO_DIV_ERROR, ""))),
        Operator::FloorDivide => return Some(truncate(vm, left.div_euclid(right))),
        _ => return None,
    })))
}

pub fn negate(vm: &mut Vm, value: Value) -> Option<Outcome> {
    Some(match Number::of(vm, value)? {
        Number::Int(value) => of_integers(vm, Operator::Subtract, 0, value),
        Number::Float(value) => Ok(Value::float(-value)),
    })
}

pub fn complement(vm: &mut Vm, value: Value) -> Option<Value> {
    let value = plain(vm, value);
    value
        .as_bool()
        .map(|value| Value::bool(!value))
        .or_else(|| vm.as_integer(value).map(|value| vm.integer(!value)))
}

pub fn spelled(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(vm
        .alloc(
            args[0].class(),
            Spelled {
                number: args[0],
                text: args[1],
            },
        )
        .value())
}

fn truncate(vm: &mut Vm, value: f64) -> Outcome {
    if (-INT_LIMIT..INT_LIMIT).contains(&value) {
        Ok(vm.integer(value as i128))
    } else {
        Err(overflow(vm))
    }
}

/// Reads a number, a boolean, or text that `parse` accepts.
fn coerce(
    vm: &mut Vm,
    value: Value,
    [function, noun]: [&str; 2],
    parse: fn(&str) -> Option<Number>,
) -> Outcome<Number> {
    let value = plain(vm, value);
    let number =
        Number::of(vm, value).or_else(|| value.as_bool().map(|value| Number::Int(value.into())));
    number.or_else(|| parse(value.as_str()?)).ok_or_else(|| {
        let shown = show::roughly(vm, value, Style::Debug);
        match value.class() {
            ClassId::STRING => type_error(vm, format!("{function}: not a valid {noun}: {shown}")),
            _ => type_error(vm, format!("{function}: `{shown}` can't be converted")),
        }
    })
}

fn int(vm: &mut Vm, args: &[Value]) -> Outcome {
    match coerce(vm, args[0], ["int", "integer"], |text| {
        text.parse().ok().map(Number::Int)
    })? {
        Number::Int(value) => Ok(vm.integer(value)),
        Number::Float(value) => truncate(vm, value),
    }
}

fn float(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(Value::float(
        coerce(vm, args[0], ["float", "float"], |text| {
            text.parse().ok().map(Number::Float)
        })?
        .float(),
    ))
}

fn exact_int(vm: &mut Vm, args: &[Value]) -> Outcome {
    match (Number::of(vm, args[1]), plain(vm, args[1]).as_bool()) {
        (Some(Number::Int(value)), _) => Ok(vm.integer(value)),
        (Some(Number::Float(value)), _) if value.fract() == 0.0 => truncate(vm, value),
        (_, Some(value)) => Ok(Value::int(value.into())),
        _ => Err(type_error(vm, "Int: expected Int, Bool, or integral Float")),
    }
}

fn exact_float(vm: &mut Vm, args: &[Value]) -> Outcome {
    match Number::of(vm, args[1]) {
        Some(exact @ Number::Int(_))
            if exact.compare(Number::Float(exact.float())) != Some(Ordering::Equal) =>
        {
            Err(type_error(vm, "Float: Int cannot be represented exactly"))
        }
        Some(number) => Ok(Value::float(number.float())),
        None => Err(type_error(vm, "Float: expected Float or Int")),
    }
}

fn in_base(vm: &mut Vm, value: Value, digits: fn(u128) -> String) -> Outcome {
    let value = value::integer(vm, value)?;
    Ok(vm.string(&format!(
        "{}{}",
        if value < 0 { "-" } else { "" },
        digits(value.unsigned_abs())
    )))
}
