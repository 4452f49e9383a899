//! The cases of each operator that all languages agree on. `None` sends the rest to the language.

use super::Vm;
use crate::code::{Comparison, Operator, Truth};
use crate::heap::{Class, Heap, Value};
use crate::limits;

/// A larger buffer for joining text is not kept.
const SCRATCH_BYTES: usize = 4096;

#[inline(always)]
fn floats(left: Value, right: Value, combine: impl FnOnce(f64, f64) -> f64) -> Option<Value> {
    Some(Value::computed(combine(
        left.as_number()?,
        right.as_number()?,
    )))
}

#[inline(always)]
pub fn add(left: Value, right: Value) -> Option<Value> {
    if left.both_small(right) {
        return left
            .scaled()
            .checked_add(right.scaled())
            .map(Value::from_scaled);
    }
    floats(left, right, |a, b| a + b)
}

#[inline(always)]
pub fn subtract(left: Value, right: Value) -> Option<Value> {
    if left.both_small(right) {
        return left
            .scaled()
            .checked_sub(right.scaled())
            .map(Value::from_scaled);
    }
    floats(left, right, |a, b| a - b)
}

#[inline(always)]
pub fn multiply(left: Value, right: Value) -> Option<Value> {
    if left.both_small(right) {
        let product = left.scaled().checked_mul(right.as_small()?)?;
        return (product != 0 || left.scaled() | right.scaled() >= 0)
            .then(|| Value::from_scaled(product));
    }
    floats(left, right, |a, b| a * b)
}

/// For a positive `right`, so that a zero product cannot be `-0`.
#[inline(always)]
pub fn multiply_by(left: Value, right: i32) -> Option<Value> {
    if left.as_small().is_some() {
        return left
            .scaled()
            .checked_mul(right.into())
            .map(Value::from_scaled);
    }
    Some(Value::computed(left.as_float()? * f64::from(right)))
}

#[inline(always)]
pub fn divide(left: Value, right: Value) -> Option<Value> {
    let divisor = right.as_number().filter(|&divisor| divisor != 0.0)?;
    Some(Value::computed(left.as_number()? / divisor))
}

#[inline(always)]
pub fn quotient(left: Value, right: Value) -> Option<Value> {
    if left.both_small(right) {
        return Value::small(left.as_small()?.checked_div(right.as_small()?)?);
    }
    divide(left, right)
}

#[inline(always)]
pub fn remainder(left: Value, right: Value) -> Option<Value> {
    left.as_index()?
        .checked_rem(right.as_index()?)
        .map(Value::count)
}

#[inline(always)]
fn order<T: PartialOrd>(operator: Operator, left: T, right: T) -> bool {
    match operator {
        Operator::Less => left < right,
        Operator::LessEqual => left <= right,
        Operator::Greater => left > right,
        Operator::GreaterEqual => left >= right,
        Operator::Equal => left == right,
        _ => left != right,
    }
}

#[inline(always)]
fn compare(operator: Operator, left: Value, right: Value) -> Option<bool> {
    if let (Some(left), Some(right)) = (left.as_number(), right.as_number()) {
        return Some(order(operator, left, right));
    }
    let equal = match (left.as_string(), right.as_string()) {
        _ if !matches!(operator, Operator::Equal | Operator::NotEqual) => return None,
        (Some(left), Some(right)) => left.same_text(right),
        _ if left.is_object() || right.is_object() => return None,
        _ => left == right,
    };
    Some(equal == (operator == Operator::Equal))
}

/// Whether a compare-and-jump is taken.
#[inline(never)]
pub fn jumps(test: Comparison, left: Value, right: Value) -> Option<bool> {
    compare(test.operator, left, right).map(|holds| holds == test.sense)
}

#[inline(always)]
pub fn truth(truth: Truth, value: Value) -> Option<bool> {
    value.as_bool().or_else(|| match truth {
        Truth::Lenient => Some(!value.is_nil()),
        Truth::Emptiness if value.is_nil() => Some(false),
        Truth::Emptiness => value.as_small().map(|n| n != 0),
        Truth::Strict => None,
    })
}

#[inline(never)]
pub fn binary(operator: Operator, left: Value, right: Value) -> Option<Value> {
    match operator {
        Operator::FloorDivide => left
            .as_index()?
            .checked_div(right.as_index()?)
            .map(Value::count),
        Operator::BitAnd => Value::small(left.as_small()? & right.as_small()?),
        Operator::BitOr => Value::small(left.as_small()? | right.as_small()?),
        Operator::BitXor => Value::small(left.as_small()? ^ right.as_small()?),
        Operator::ShiftLeft => {
            let factor = 1_i64
                .checked_shl(right.as_index()?.try_into().ok()?)
                .filter(|&factor| factor > 0)?;
            Value::small((left.as_index()? as i64).checked_mul(factor)?)
        }
        Operator::ShiftRight => left
            .as_index()?
            .checked_shr(right.as_index()?.try_into().ok()?)
            .map(Value::count),
        Operator::Identical => Some(Value::bool(left == right)),
        Operator::Less
        | Operator::LessEqual
        | Operator::Greater
        | Operator::GreaterEqual
        | Operator::Equal
        | Operator::NotEqual => compare(operator, left, right).map(Value::bool),
        _ => None,
    }
}

#[inline(always)]
pub fn unary(operator: Operator, value: Value) -> Option<Value> {
    match (operator, value.as_small()) {
        (Operator::Negate, Some(n)) => Value::small(-n).filter(|_| n != 0),
        (Operator::Negate, None) => value.as_float().map(|x| Value::float(-x)),
        (Operator::Not, _) => value.as_bool().map(|b| Value::bool(!b)),
        _ => None,
    }
}

#[inline(always)]
pub fn size(heap: &Heap, operator: Operator, value: Value) -> Option<Value> {
    let size = match (value.as_readable_list(), value.as_string()) {
        (Some(list), _) => heap[list].len(),
        (_, Some(text)) if operator == Operator::Length && text.is_ascii() => text.len(),
        _ => heap[value.as_dict()?].len(),
    };
    Some(Value::count(size))
}

#[inline(always)]
pub fn get_index(heap: &Heap, container: Value, key: Value) -> Option<Value> {
    match container.as_readable_list() {
        Some(list) => heap[list].get(key.as_index()?).copied(),
        None => get_key(heap, container, key),
    }
}

#[inline(never)]
fn get_key(heap: &Heap, container: Value, key: Value) -> Option<Value> {
    heap[container.as_dict()?].get(key)
}

#[inline(always)]
pub fn set_index(heap: &mut Heap, container: Value, key: Value, value: Value) -> Option<()> {
    match container.as_list_for(value) {
        Some(list) => heap.set_element(list, key.as_index()?, value),
        None => set_key_out_of_line(heap, container, key, value),
    }
}

#[inline(never)]
fn set_key_out_of_line(heap: &mut Heap, container: Value, key: Value, value: Value) -> Option<()> {
    set_key(heap, container, key, value)
}

#[inline(always)]
pub fn set_key(heap: &mut Heap, container: Value, key: Value, value: Value) -> Option<()> {
    let dict = container.as_dict().filter(|&dict| heap[dict].is_plain())?;
    key.is_simple_key().then_some(())?;
    heap.set_key(dict, key, value);
    Some(())
}

/// Joins strings and integers.
pub fn concat(vm: &mut Vm, parts: &[Value]) -> Option<Value> {
    vm.join_short(parts, "").or_else(|| concat_long(vm, parts))
}

#[inline(never)]
fn concat_long(vm: &mut Vm, parts: &[Value]) -> Option<Value> {
    // A long first part is appended to rather than copied.
    let first = parts.first()?.as_string().filter(|first| first.is_long());
    let bytes: usize = parts.iter().filter_map(Value::as_str).map(str::len).sum();
    let Vm {
        heap,
        scratch: text,
        ..
    } = Some(vm).filter(|_| bytes <= limits::largest_value())?;
    text.clear();
    for part in &parts[usize::from(first.is_some())..] {
        match part.as_str() {
            Some(part) => text.push_str(part),
            None => text.push_str(itoa::Buffer::new().format(part.as_small()?)),
        }
    }
    let joined = match first {
        Some(first) => heap.concat(first, text),
        None => Some(heap.string(text)),
    };
    if text.capacity() > SCRATCH_BYTES {
        *text = String::new();
    }
    joined
}

/// The fast path of whichever operator this is.
#[inline]
pub fn any(vm: &mut Vm, operator: Operator, operands: &[Value]) -> Option<Value> {
    match (operator, operands) {
        (Operator::Add, &[left, right]) => add(left, right),
        (Operator::Subtract, &[left, right]) => subtract(left, right),
        (Operator::Multiply, &[left, right]) => multiply(left, right),
        (Operator::Divide, &[left, right]) => divide(left, right),
        (Operator::Quotient, &[left, right]) => quotient(left, right),
        (Operator::Remainder, &[left, right]) => remainder(left, right),
        (Operator::GetIndex, &[container, key]) => get_index(vm, container, key),
        (Operator::SetIndex, &[container, key, value]) => {
            set_index(vm, container, key, value).and(Some(value))
        }
        (Operator::Append, &[list, value]) => list
            .as_list_for(value)
            .map(|list| vm.push(list, value))
            .and(Some(list)),
        (Operator::Count | Operator::Length, &[value]) => size(vm, operator, value),
        (Operator::New, &[class]) => class
            .cast::<Class>()
            .filter(|&class| !vm[class].guarded)
            .map(|class| vm.instance(class).value()),
        (_, &[value]) => unary(operator, value),
        (_, &[left, right]) => binary(operator, left, right),
        _ => None,
    }
}
