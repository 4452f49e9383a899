//! Structural equality, order and hashing.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;
use shared_runtime::code::{ClassId, Operator};
use shared_runtime::heap::{Bound, Dict, List, Value};
use shared_runtime::library::nested::Pairs;
use shared_runtime::vm::{Flow, Native, Outcome, Vm};
use shared_runtime::{documented, object, symbol};

use super::class_ids::{PATH, SET};
use super::error::{expected, type_error};
use super::number::Number;
use super::range::Range;
use super::value::{plain, special, type_name};
use super::walk::{self, Step, Walk};
use super::{STD, path, text};

/// A hash covers only this many parts of a value, so that it ends on cyclic data.
const MAX_HASHED: usize = 10_000;

pub static HASH: Native = Native::new("hash", 1, hash).variadic();
pub static FUNCTIONS: &[Native] = &documented![
    /// `...values` An Int that is the same for equal values.
    Native::new("hash", 0, hash).variadic(),
];
pub static EQUAL: Native = Native::new("_equal", 2, |vm, args| {
    compare(vm, Operator::Equal, args[0], args[1])
});

/// How two values stand, as far as can be told without running a program's code.
pub enum Standing {
    /// `None` if they differ but have no order, as a NaN has none.
    Known(Option<Ordering>),
    Incomparable(Value, Value),
    /// This function of the library will say, with -1, 0 or 1.
    Ask(&'static str, Value, Value),
}

struct Comparison {
    operator: Operator,
    pairs: Pairs,
}

object!(Comparison: pairs);

pub fn compare(vm: &mut Vm, operator: Operator, left: Value, right: Value) -> Outcome {
    let mut pairs = Pairs::default();
    match standing_of(vm, &mut pairs, is_ordering(operator), left, right) {
        Some(Standing::Known(order)) => Ok(holds(operator, order).into()),
        _ if operator == Operator::Less
            && let Some(less) = special(vm, left, symbol!("(lt)")) =>
        {
            vm.tail_call(less, &[left, right])
        }
        None => walk::run(vm, Comparison { operator, pairs }),
        Some(_) => walk::run(
            vm,
            Comparison {
                operator,
                pairs: Pairs::new(left, right),
            },
        ),
    }
}

/// Compares two values in full, unless that needs a program's code.
pub fn standing(vm: &mut Vm, ordering: bool, left: Value, right: Value) -> Standing {
    let mut pairs = Pairs::default();
    standing_of(vm, &mut pairs, ordering, left, right)
        .unwrap_or_else(|| first_difference(vm, &mut pairs, ordering))
}

fn is_ordering(operator: Operator) -> bool {
    !matches!(operator, Operator::Equal | Operator::NotEqual)
}

fn holds(operator: Operator, order: Option<Ordering>) -> bool {
    match operator {
        Operator::NotEqual => order != Some(Ordering::Equal),
        Operator::Less => order.is_some_and(Ordering::is_lt),
        Operator::LessEqual => order.is_some_and(Ordering::is_le),
        Operator::Greater => order.is_some_and(Ordering::is_gt),
        Operator::GreaterEqual => order.is_some_and(Ordering::is_ge),
        _ => order == Some(Ordering::Equal),
    }
}

impl Walk for Comparison {
    fn step(&mut self, vm: &mut Vm, answer: Option<Value>) -> Step {
        let standing = match answer.and_then(Value::as_small) {
            Some(sign) if sign != 0 => Standing::Known(Some(sign.cmp(&0))),
            _ => first_difference(vm, &mut self.pairs, is_ordering(self.operator)),
        };
        match standing {
            Standing::Known(order) => Step::Done(Ok(holds(self.operator, order).into())),
            Standing::Ask(function, left, right) => {
                Step::Ask(STD.function(function), vec![left, right])
            }
            Standing::Incomparable(left, right) => Step::Done(Err(incomparable(vm, left, right))),
        }
    }
}

pub fn incomparable(vm: &mut Vm, left: Value, right: Value) -> Flow {
    let (left, right) = (type_name(vm, left), type_name(vm, right));
    type_error(vm, format!("{left} and {right} have no order"))
}

fn first_difference(vm: &mut Vm, pairs: &mut Pairs, ordering: bool) -> Standing {
    while let Some((left, right)) = pairs.next_pair() {
        match standing_of(vm, pairs, ordering, left, right) {
            None | Some(Standing::Known(Some(Ordering::Equal))) => {}
            Some(standing) => return standing,
        }
    }
    Standing::Known(Some(Ordering::Equal))
}

/// `None` for two containers, whose parts are then added to `pairs`.
fn standing_of(
    vm: &mut Vm,
    pairs: &mut Pairs,
    ordering: bool,
    left: Value,
    right: Value,
) -> Option<Standing> {
    if left.as_instance().is_some() && !right.is_nil() {
        let [equal, less] =
            [symbol!("(eq)"), symbol!("(lt)")].map(|name| special(vm, left, name).is_some());
        match (ordering, equal, less) {
            (false, true, _) => return Some(Standing::Ask("_differ", left, right)),
            (true, true, true) => return Some(Standing::Ask("_order", left, right)),
            (true, false, true) => return Some(Standing::Ask("_order_by_less", left, right)),
            _ => {}
        }
    }
    if right.as_instance().is_some() && !left.is_nil() && plain(vm, right) == right {
        let (method, function) = if ordering {
            (symbol!("(lt)"), "_order_reflected")
        } else {
            (symbol!("(eq)"), "_differ_reflected")
        };
        if special(vm, right, method).is_some() {
            return Some(Standing::Ask(function, left, right));
        }
    }
    let (left, right) = (plain(vm, left), plain(vm, right));
    if let (Some(left), Some(right)) = (Number::of(vm, left), Number::of(vm, right)) {
        return Some(Standing::Known(left.compare(right)));
    }
    let unlike = || {
        Some(if ordering {
            Standing::Incomparable(left, right)
        } else {
            Standing::Known(None)
        })
    };
    let known = |order| Some(Standing::Known(Some(order)));
    if left.class() != right.class() {
        return unlike();
    }
    if let (Some(left), Some(right)) = (text::bytes(vm, &left), text::bytes(vm, &right)) {
        return known(left.cmp(right));
    }
    if let (Some(first), Some(second)) = (vm.get::<List>(left), vm.get::<List>(right)) {
        let lengths = [(Value::count(first.len()), Value::count(second.len()))];
        if !ordering && first.len() != second.len() {
            return unlike();
        }
        pairs.enter(
            left,
            right,
            first
                .iter()
                .copied()
                .zip(second.iter().copied())
                .chain(lengths),
        );
        return None;
    }
    if let (Some(first), Some(second)) = (vm.get::<Dict>(left), vm.get::<Dict>(right)) {
        let lengths = [(Value::count(first.len()), Value::count(second.len()))];
        match (left.class() == SET, ordering) {
            (true, true) => return unlike(),
            (_, false) if first.len() != second.len() => return unlike(),
            (true, false) => return Some(Standing::Ask("_sets_differ", left, right)),
            _ => {}
        }
        let entries = first
            .iter()
            .zip(second.iter())
            .flat_map(|(a, b)| [(a.0, b.0), (a.1, b.1)]);
        pairs.enter(left, right, entries.chain(lengths));
        return None;
    }
    match (left.class(), parts(vm, left).zip(parts(vm, right))) {
        (ClassId::BOOL, _) => known(left.as_bool().cmp(&right.as_bool())),
        (ClassId::SYMBOL, _) => known(left.as_symbol()?.name().cmp(right.as_symbol()?.name())),
        (PATH, _) => known(path::borrow(vm, left)?.cmp(path::borrow(vm, right)?)),
        (_, Some((first, second))) if !ordering => {
            pairs.enter(left, right, first.into_iter().zip(second));
            None
        }
        _ if left == right && !ordering => known(Ordering::Equal),
        _ => unlike(),
    }
}

/// What a range or a bound method is made of.
fn parts(vm: &Vm, value: Value) -> Option<[Value; 3]> {
    let bound = vm
        .get::<Bound>(value)
        .map(|bound| [bound.function, bound.receiver, Value::NIL]);
    bound.or_else(|| {
        vm.get::<Range>(value)
            .map(|range| [range.start, range.end, range.step])
    })
}

#[derive(Default)]
struct Hashing {
    pending: Vec<Value>,
    hashes: Vec<u32>,
}

object!(Hashing: pending);

/// The hash of a key, unless that needs a program's `(hash)`.
#[inline]
pub fn hash_now(vm: &mut Vm, key: Value) -> Option<u32> {
    key.simple_hash().or_else(|| {
        let mut hashing = Hashing {
            pending: vec![key],
            hashes: Vec::new(),
        };
        hashing.advance(vm).is_none().then(|| hashing.result())
    })
}

fn hash(vm: &mut Vm, args: &[Value]) -> Outcome {
    walk::run(
        vm,
        Hashing {
            pending: args.iter().rev().copied().collect(),
            hashes: Vec::new(),
        },
    )
}

impl Walk for Hashing {
    fn step(&mut self, vm: &mut Vm, answer: Option<Value>) -> Step {
        if let Some(answer) = answer {
            match vm.as_integer(plain(vm, answer)) {
                Some(hash) => self.hashes.push(mix(&hash.to_le_bytes())),
                None => return Step::Done(Err(expected(vm, "(hash) to give an Int", answer))),
            }
        }
        match self.advance(vm) {
            Some((method, instance)) => Step::Ask(method, vec![instance]),
            None => Step::Done(Ok(Value::count(self.result() as usize))),
        }
    }
}

impl Hashing {
    /// Stops at an instance that has its own `(hash)`.
    fn advance(&mut self, vm: &mut Vm) -> Option<(Value, Value)> {
        while self.hashes.len() < MAX_HASHED {
            let value = self.pending.pop()?;
            if let Some(method) = value
                .as_instance()
                .and_then(|_| special(vm, value, symbol!("(hash)")))
            {
                return Some((method, value));
            }
            let hash = self.enter(vm, plain(vm, value));
            self.hashes.push(hash);
        }
        None
    }

    fn enter(&mut self, vm: &Vm, value: Value) -> u32 {
        let room = MAX_HASHED.saturating_sub(self.hashes.len() + self.pending.len());
        if let Some(hash) = value.simple_hash() {
            hash
        } else if let Some(list) = vm.get::<List>(value) {
            self.pending.extend(list.iter().take(room).rev());
            list.len() as u32
        } else if let Some(dict) = vm.get::<Dict>(value) {
            self.pending
                .extend(dict.iter().take(room).map(|(_, value)| value));
            // A sum, since two sets are equal whatever their order.
            let positions =
                std::iter::successors(dict.next_position(0), |&at| dict.next_position(at + 1));
            positions
                .filter_map(|at| dict.hash_at(at))
                .fold(0, u32::wrapping_add)
        } else if let Some(parts) = parts(vm, value) {
            self.pending.extend(parts);
            0
        } else if let Some(bytes) = text::bytes(vm, &value) {
            mix(bytes)
        } else {
            match (Number::of(vm, value), path::borrow(vm, value)) {
                (Some(Number::Int(wide)), _) => mix(&wide.to_le_bytes()),
                // Adding zero turns -0 into 0.
                (Some(Number::Float(float)), _) => mix(&(float + 0.0).to_le_bytes()),
                (_, Some(path)) => FixedState::default().hash_one(path) as u32,
                _ => value.identity_hash(),
            }
        }
    }

    /// A lone value keeps its own hash, so that `007` finds the key 7.
    fn result(&self) -> u32 {
        match self.hashes[..] {
            [only] => only,
            _ => FixedState::default().hash_one(&self.hashes) as u32,
        }
    }
}

fn mix(bytes: &[u8]) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(bytes);
    hasher.finish() as u32
}
