//! What each operator does when the interpreter's fast path does not apply.

use shared_runtime::code::{ClassId, Operator, Symbol};
use shared_runtime::heap::{Big, Bytes, Member, Value};
use shared_runtime::library::text;
use shared_runtime::symbol;
use shared_runtime::vm::{Fault, Native, Outcome, Vm};

use super::error::{Raise, TYPE_ERROR};
use super::native::{Answer, Text, function};
use super::package::call_helper;
use super::{bigint, compare, index, number, show};
use crate::syntax::tree::BinaryOp;

pub static COMPLEMENT: Native = function!(complement);
pub static SHIFT_UNSIGNED: Native = Native::new(">>>", 2, |vm, args| {
    binary(vm, BinaryOp::ShiftRightUnsigned, args[0], args[1])
});

macro_rules! operators {
    ($($op:ident $decorator:literal)*) => {
        /// The runtime has an operator of the same name for all but `>>>`.
        pub fn for_runtime(op: BinaryOp) -> Option<Operator> {
            match op {
                $(BinaryOp::$op => Some(Operator::$op),)*
                BinaryOp::ShiftRightUnsigned => None,
            }
        }

        fn from_runtime(operator: Operator) -> Option<BinaryOp> {
            match operator {
                $(Operator::$op => Some(BinaryOp::$op),)*
                _ => None,
            }
        }

        /// The method by which a class defines an operator.
        fn decorator(op: BinaryOp) -> Symbol {
            match op {
                $(BinaryOp::$op => symbol!($decorator),)*
                BinaryOp::ShiftRightUnsigned => symbol!("@urshift"),
            }
        }
    };
}

operators! {
    Add "@add" Subtract "@sub" Multiply "@mul" Divide "@div" FloorDivide "@floordiv" Remainder "@mod"
    Power "@pow" BitAnd "@and" BitOr "@or" BitXor "@xor" ShiftLeft "@lshift" ShiftRight "@rshift"
    Equal "@eq" NotEqual "@eq" Less "@lt" LessEqual "@lte" Greater "@gt" GreaterEqual "@gte"
}

pub fn apply(vm: &mut Vm, operator: Operator, operands: &[Value]) -> Outcome {
    match (operator, operands) {
        (Operator::Truth, &[value]) => Ok(Value::bool(is_truthy(vm, value))),
        (Operator::GetIndex, &[of, key]) => index::get(vm, of, key),
        (Operator::SetIndex, &[of, key, value]) => index::set(vm, of, key, value),
        (Operator::Concat, _) => join(vm, operands),
        (Operator::Length, _) => vm.tail_send(symbol!("length"), operands),
        (Operator::Append, _) => vm.tail_send(symbol!("append"), operands),
        (Operator::Negate, &[value]) => negate(vm, value),
        _ => match (from_runtime(operator), operands) {
            (Some(op), &[left, right]) => binary(vm, op, left, right),
            _ => unreachable!("lowering never emits {operator:?}"),
        },
    }
}

pub fn is_truthy(vm: &Vm, value: Value) -> bool {
    match value.class() {
        ClassId::NIL => false,
        ClassId::BOOL => value == Value::TRUE,
        ClassId::INT | ClassId::FLOAT => value.as_number().is_some_and(|x| x != 0.0 && !x.is_nan()),
        ClassId::STRING => value.as_str() != Some(""),
        ClassId::BIGINT => vm.get(value).is_some_and(|Big(integer)| integer.bits() > 0),
        ClassId::BYTES => vm.get(value).is_some_and(|Bytes(bytes)| !bytes.is_empty()),
        _ => true,
    }
}

#[inline]
fn binary(vm: &mut Vm, op: BinaryOp, left: Value, right: Value) -> Outcome {
    if let (BinaryOp::Add, Some(first), Some(rest)) = (op, left.as_string(), right.as_str()) {
        return concat(vm, first, rest);
    }
    if let (Some(left), Some(right)) = (left.as_number(), right.as_number()) {
        return Ok(number::binary(op, left, right));
    }
    if let BinaryOp::Equal | BinaryOp::NotEqual = op {
        return equality(vm, op == BinaryOp::Equal, left, right);
    }
    if let Some(method) = overload(vm, left, decorator(op)) {
        return vm.tail_call(method, &[left, right]);
    }
    let times = right.as_number().map(|times| times as usize);
    match (op, left.class(), right.class(), times) {
        (BinaryOp::Add, ClassId::STRING, ..) | (BinaryOp::Add, _, ClassId::STRING, _) => {
            join(vm, &[left, right])
        }
        (BinaryOp::Add, ClassId::LIST, ClassId::LIST, _) => {
            let lists = [left, right].into_iter().filter_map(Value::as_list);
            vm.check_items(lists.map(|list| vm[list].len()).sum())?;
            [left, right]
                .map(|part| part.as_list().map_or(&[][..], |list| &vm[list]))
                .concat()
                .answer(vm)
        }
        (BinaryOp::Add, ClassId::BYTES, ClassId::BYTES, _) => {
            vm.check_bytes(
                [left, right]
                    .iter()
                    .filter_map(|&part| vm.get(part))
                    .map(|Bytes(it)| it.len())
                    .sum(),
            )?;
            [left, right]
                .map(|part| vm.get(part).map_or(&[][..], |Bytes(bytes)| bytes))
                .concat()
                .answer(vm)
        }
        (BinaryOp::Multiply, ClassId::STRING, _, Some(times)) => {
            text::repeat(vm, left.as_str().unwrap_or_default(), times).answer(vm)
        }
        (BinaryOp::Multiply, ClassId::LIST, _, Some(times)) => {
            let items = left
                .as_list()
                .map(|list| vm[list].to_vec())
                .unwrap_or_default();
            vm.check_items(items.len().saturating_mul(times))?;
            items.repeat(times).answer(vm)
        }
        _ => match left.cast().zip(right.cast()) {
            Some((left, right)) if op != BinaryOp::ShiftRightUnsigned => {
                bigint::binary(vm, op, left, right)
            }
            _ => undefined(vm, op.text(), &[left, right]),
        },
    }
}

pub fn method_for(operator: Operator) -> Option<Symbol> {
    from_runtime(operator).map(decorator)
}

fn overload(vm: &mut Vm, receiver: Value, name: Symbol) -> Option<Value> {
    match vm.member(receiver.as_instance()?.value().class(), name) {
        Member::Method(method) => Some(method),
        _ => None,
    }
}

fn equality(vm: &mut Vm, wanted: bool, left: Value, right: Value) -> Outcome {
    if right.is_object() && overload(vm, left, symbol!("@eq")).is_some() {
        return call_helper(vm, symbol!("_compare"), &[left, right, Value::bool(wanted)]);
    }
    Ok(Value::bool(compare::equal(vm, left, right) == wanted))
}

fn concat(vm: &mut Vm, first: Text, rest: &str) -> Outcome {
    vm.concat(first, rest)
        .ok_or_else(|| vm.fault(Fault::TooLarge))
}

/// A first part that is a string is appended to, which takes no copy if it is long.
fn join(vm: &mut Vm, parts: &[Value]) -> Outcome {
    let first = parts.first().and_then(|first| first.as_string());
    let mut rest = String::new();
    for &part in &parts[usize::from(first.is_some())..] {
        show::append(vm, &mut rest, part)?;
    }
    match first {
        Some(first) => concat(vm, first, &rest),
        None => rest.answer(vm),
    }
}

fn negate(vm: &mut Vm, value: Value) -> Outcome {
    match (value.as_number(), vm.get(value)) {
        (Some(number), _) => (-number).answer(vm),
        (_, Some(Big(integer))) => (-integer).answer(vm),
        _ => overloaded(vm, "-", symbol!("@neg"), value),
    }
}

fn complement(vm: &mut Vm, value: Value) -> Outcome {
    match (value.as_number(), vm.get(value)) {
        (Some(number), _) => (!number::bits(number)).answer(vm),
        (_, Some(Big(integer))) => (!integer).answer(vm),
        _ => overloaded(vm, "~", symbol!("@not"), value),
    }
}

fn overloaded(vm: &mut Vm, op: &str, name: Symbol, operand: Value) -> Outcome {
    match overload(vm, operand, name) {
        Some(method) => vm.tail_call(method, &[operand]),
        None => undefined(vm, op, &[operand]),
    }
}

fn undefined(vm: &mut Vm, op: &str, operands: &[Value]) -> Outcome {
    let types: Vec<&str> = operands
        .iter()
        .map(|&operand| show::type_name(vm, operand))
        .collect();
    let operands = match types[..] {
        [left, right] if operands[0].as_instance().is_some() => format!("{left} and {right}"),
        _ => format!("call signature ({})", types.join(", ")),
    };
    vm.fail(
        TYPE_ERROR,
        format!("operator '{op}' not defined for {operands}"),
    )
}
