//! `==` for Lists and Maps, however deep or cyclic.

use shared_runtime::code::{ClassId, Operator, Symbol};
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::library::nested::Pairs;
use shared_runtime::symbol;
use shared_runtime::vm::{Native, Outcome, Root, Scope, Vm};

use super::{blocks, id, keys, methods, numbers, objects};

static BY_SENDING: Native = Native::scoped("==:", 1, by_sending);

pub static PRIMITIVES: &[Native] = &[Native::new("summaryOf:", 1, summary_or_hash)];

/// An object with its own equality and its own `hash` is asked for that.
fn summary_or_hash(vm: &mut Vm, args: &[Value]) -> Outcome {
    let value = args[0];
    let is_own = value.is_object()
        && value.as_str().is_none()
        && vm.get::<List>(value).is_none()
        && vm.get::<Dict>(value).is_none();
    if is_own
        && value.class() != ClassId::INT
        && [symbol!("==:"), symbol!("hash")]
            .iter()
            .all(|&it| !objects::is_default(vm, value, it))
    {
        return vm.tail_send(symbol!("hash"), args);
    }
    Ok(summary(vm, value, 3))
}

/// A Map key that is the same for all equal values, and seldom for others. It looks only `depth` levels down.
fn summary(vm: &mut Vm, value: Value, depth: u8) -> Value {
    let parts: Vec<Value> = match (vm.get::<List>(value), vm.get::<Dict>(value)) {
        (Some(list), _) => list.to_vec(),
        (_, Some(dict)) => dict.iter().flat_map(|(key, value)| [key, value]).collect(),
        _ if !value.is_object() || value.as_str().is_some() => return keys::normal(value),
        _ => {
            let is_hashed =
                value.class() == ClassId::INT || objects::is_default(vm, value, symbol!("==:"));
            return Value::count(if is_hashed {
                keys::built_in_hash(vm, value) as usize
            } else {
                0
            });
        }
    };
    let is_ordered = value.cast::<List>().is_some();
    let mut total = parts.len() as u32;
    for part in parts.into_iter().filter(|_| depth > 0) {
        let part = summary(vm, part, depth - 1);
        total = total
            .wrapping_mul(if is_ordered { 31 } else { 1 })
            .wrapping_add(keys::built_in_hash(vm, part));
    }
    Value::count(total as usize)
}

/// Where a comparison has got to.
enum Progress {
    Decided(bool),
    /// These two must be sent this selector.
    Ask(Symbol, Value, Value),
}

pub fn equal(vm: &mut Vm, args: &[Value]) -> Outcome {
    let mut pairs = Pairs::new(args[0], args[1]);
    match advance(vm, &mut pairs) {
        Progress::Decided(equal) => Ok(equal.into()),
        Progress::Ask(..) => {
            let pairs = vm
                .alloc(ClassId::INTERNAL, Pairs::new(args[0], args[1]))
                .value();
            vm.tail_call(BY_SENDING.value(), &[pairs])
        }
    }
}

/// Starts again, in a way that can call guest code.
fn by_sending(scope: &mut Scope) -> Outcome<Root> {
    let root = scope.arg(0);
    loop {
        let step = |vm: &mut Vm| {
            let held = vm
                .at(root)
                .cast::<Pairs>()
                .expect("`equal` passes the pairs");
            let mut pairs = std::mem::take(&mut *vm.edit(held));
            let progress = advance(vm, &mut pairs);
            *vm.edit(held) = pairs;
            match progress {
                Progress::Decided(true) => Ok(Value::ABSENT),
                Progress::Decided(false) => Ok(Value::FALSE),
                Progress::Ask(selector, left, right) => vm.tail_send(selector, &[left, right]),
            }
        };
        match scope.step_then(step, |_, answer| {
            Ok(answer.present().map(blocks::is_truthy))
        })? {
            Some(true) => {}
            verdict => return scope.step(|_| Ok(verdict.is_none().into())),
        }
    }
}

fn as_map(vm: &mut Vm, value: Value) -> Option<Gc<Dict>> {
    value
        .cast()
        .filter(|_| !vm.inherits(value.class(), id::SET))
}

fn advance(vm: &mut Vm, pairs: &mut Pairs) -> Progress {
    while let Some((left, right)) = pairs.next_pair() {
        if methods::replaces_built_in(vm, left.class(), symbol!("==:")) {
            return Progress::Ask(symbol!("==:"), left, right);
        }
        let equal = if let Some(items) = vm.get::<List>(left) {
            let others = vm
                .get::<List>(right)
                .filter(|others| others.len() == items.len());
            others
                .map(|others| {
                    pairs.enter(
                        left,
                        right,
                        items.iter().copied().zip(others.iter().copied()),
                    )
                })
                .is_some()
        } else if let Some(map) = as_map(vm, left) {
            let Some(other) = as_map(vm, right).filter(|&other| vm[other].len() == vm[map].len())
            else {
                return Progress::Decided(false);
            };
            let mut values = Vec::new();
            for (key, value) in vm[map].iter().collect::<Vec<_>>() {
                let Some(place) = keys::locate(vm, other, key) else {
                    return Progress::Ask(symbol!("sameEntriesAs:"), left, right);
                };
                let Some((_, held)) = place.position.and_then(|at| vm[other].entry_at(at)) else {
                    return Progress::Decided(false);
                };
                values.push((value, held));
            }
            pairs.enter(left, right, values);
            true
        } else if let Some(outcome) = numbers::operate(vm, Operator::Equal, left, right) {
            outcome == Ok(Value::TRUE)
        } else if left.is_object() && left.as_str().is_none() {
            return Progress::Ask(symbol!("==:"), left, right);
        } else {
            left == right
        };
        if !equal {
            return Progress::Decided(false);
        }
    }
    Progress::Decided(true)
}
