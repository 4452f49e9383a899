//! Which operands each [`Intrinsic`] covers. The compiler's guards mirror these.

use super::{Fiber, FiberState, Vm};
use crate::code::{Intrinsic, Operator};
use crate::heap::{Dict, Gc, List, Str, Value};
use crate::symbol;

fn ascii(value: Value) -> Option<Gc<Str>> {
    value.as_string().filter(|string| string.is_ascii())
}

fn rounds(value: Value, round: fn(f64) -> f64) -> bool {
    value.as_number().is_some_and(|number| {
        let whole = round(number);
        whole.abs() < Value::SMALL_MAX as f64 && (whole != 0.0 || number.is_sign_positive())
    })
}

fn is_whole(value: Value) -> bool {
    value
        .as_number()
        .is_some_and(|number| (number as i64 as f64).to_bits() == number.to_bits())
}

impl Vm {
    pub(super) fn covers(&self, intrinsic: Intrinsic, operands: &[Value]) -> bool {
        self.try_cover(intrinsic, operands).unwrap_or(false)
    }

    fn try_cover(&self, intrinsic: Intrinsic, operands: &[Value]) -> Option<bool> {
        use Intrinsic::*;
        Some(match (intrinsic, operands) {
            (SquareRoot, &[number]) => number.as_number()? >= 0.0,
            (Floor, &[number]) => rounds(number, f64::floor),
            (Ceiling, &[number]) => rounds(number, f64::ceil),
            (Truncate, &[number]) => rounds(number, f64::trunc),
            (Round, &[number]) => rounds(number, f64::round),
            (Absolute, &[number]) => {
                number.as_number().is_some() && number.as_small() != Some(Value::SMALL_MIN)
            }
            (Minimum | Maximum, &[first, second]) => {
                let (first, second) = (first.as_number()?, second.as_number()?);
                first.partial_cmp(&second)?.is_ne() || first.to_bits() == second.to_bits()
            }
            (Length, &[string]) => ascii(string).is_some(),
            (Character, &[string, index]) => index.as_index()? < ascii(string)?.len(),
            (Slice, &[string, from, to]) => {
                (from.as_index()?..=ascii(string)?.len()).contains(&to.as_index()?)
            }
            (CodePoint, &[string]) => ascii(string)?.len() == 1,
            (Contains | TextOrder, &[first, second]) => {
                first.as_string().and(second.as_string()).is_some()
            }
            (Join, &[first, second]) => {
                first.as_str()?.len() + second.as_str()?.len() <= Gc::MAX_BYTES
            }
            (Digits, &[integer]) => integer.as_small().is_some(),
            (IsEmpty, &[list]) => list.as_list().is_some(),
            (Pop, &[list]) => !self[list.as_list()?].is_empty(),
            (Lookup | KeyedLookup | HasKey, &[dict, key]) | (Lookup, &[dict, key, _]) => {
                self.get::<Dict>(dict)?.look_up(key).is_some()
            }
            (KeyedLookup, &[dict, key, name, default]) => {
                name.as_key()? == symbol!("default")
                    && default != Value::ABSENT
                    && self.get::<Dict>(dict)?.look_up(key).is_some()
            }
            (Resume, &[fiber] | &[fiber, _]) => {
                self.get::<Fiber>(fiber)?.state() == FiberState::Suspended
            }
            (Yield, &[_] | &[_, _]) => self.current_fiber().is_some(),
            _ => false,
        })
    }

    /// The language's intrinsic for an operator whose own fast path did not apply.
    pub(super) fn intrinsic_for(
        &self,
        operator: Operator,
        operands: &[Value],
    ) -> Option<Intrinsic> {
        use {Intrinsic::*, Operator::*};
        self.language
            .intrinsics()
            .iter()
            .copied()
            .find(|&intrinsic| match (intrinsic, operator, operands) {
                (Character, GetIndex, _) | (Join, Add, _) => self.covers(intrinsic, operands),
                (Lookup, GetIndex, &[dict, _]) => {
                    dict.as_dict().is_some() && self.covers(intrinsic, operands)
                }
                (TextOrder, Less | LessEqual | Greater | GreaterEqual, _) => {
                    self.covers(intrinsic, operands)
                }
                (TrueInstances, Truth, &[value]) => value.as_instance().is_some(),
                (WideIntegers, _, &[left, right]) => {
                    self.wide_result(operator, left, right).is_some()
                }
                (WholeFloats, Add | Subtract | Multiply, &[left, right]) => left.both_small(right),
                (WholeFloats, GetIndex | SetIndex, &[list, index, ..]) => {
                    let within = |list: Gc<List>| {
                        index
                            .as_float()
                            .is_some_and(|at| at >= 0.0 && at < self[list].len() as f64)
                    };
                    list.as_list().is_some_and(within) && is_whole(index)
                }
                (WholeFloats, Remainder | BitAnd | BitOr | BitXor | ShiftRight, &[left, right]) => {
                    let integer = |value: Value| {
                        value
                            .as_number()
                            .filter(|_| is_whole(value))
                            .map(|x| x as i64)
                    };
                    let result = integer(left)
                        .zip(integer(right))
                        .and_then(|(a, b)| on_wide(operator, a, b));
                    result.and_then(Value::small).is_some()
                }
                _ => false,
            })
    }

    fn wide_result(&self, operator: Operator, left: Value, right: Value) -> Option<i64> {
        on_wide(operator, self.wide(left)?, self.wide(right)?)
    }

    /// An integer of 64 bits, other than the least.
    #[inline]
    pub(super) fn wide(&self, value: Value) -> Option<i64> {
        self.as_integer(value)?
            .try_into()
            .ok()
            .filter(|&integer| integer != i64::MIN)
    }
}

/// An operator's fast path, for 64 bits. A comparison gives zero.
fn on_wide(operator: Operator, left: i64, right: i64) -> Option<i64> {
    use Operator::*;
    match operator {
        Add => left.checked_add(right),
        Subtract => left.checked_sub(right),
        Multiply => left.checked_mul(right),
        Remainder if left >= 0 && right > 0 => Some(left % right),
        Quotient | FloorDivide if left >= 0 && right > 0 => Some(left / right),
        BitAnd => Some(left & right),
        BitOr => Some(left | right),
        BitXor => Some(left ^ right),
        ShiftLeft if left >= 0 && (0..63).contains(&right) => left.checked_mul(1 << right),
        ShiftRight if left >= 0 && (0..64).contains(&right) => Some(left >> right),
        Less | LessEqual | Greater | GreaterEqual | Equal | NotEqual => Some(0),
        _ => None,
    }
}
