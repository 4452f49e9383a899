//! Equality, hashing and the order that `sort()` uses. None of them consults a class's `@eq`.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Big, Bytes, Dict, Heap, Value};
use shared_runtime::library::nested::Pairs;
use shared_runtime::library::number::exact_integer;

use super::RANGE;
use super::range::Range;

/// Comparing two dicts compares their keys, which may hold dicts. Past this depth keys go by identity.
const MAX_KEY_DEPTH: usize = 8;
/// How many items of a list go into its hash.
const HASHED_ITEMS: usize = 64;

#[inline]
pub fn equal(heap: &Heap, left: Value, right: Value) -> bool {
    equal_within(heap, left, right, 0)
}

#[inline]
fn equal_within(heap: &Heap, left: Value, right: Value, depth: usize) -> bool {
    leaves_equal(heap, left, right)
        .unwrap_or_else(|| depth < MAX_KEY_DEPTH && containers_equal(heap, left, right, depth))
}

/// `None` for two distinct lists, or two distinct dicts.
#[inline]
fn leaves_equal(heap: &Heap, left: Value, right: Value) -> Option<bool> {
    if let (Some(left), Some(right)) = (left.as_number(), right.as_number()) {
        return Some(left == right);
    }
    Some(match left.class() {
        _ if left == right => true,
        class if class != right.class() => false,
        ClassId::LIST | ClassId::DICT => return None,
        ClassId::STRING => left.as_str() == right.as_str(),
        ClassId::BIGINT => big(heap, left) == big(heap, right),
        ClassId::BYTES => bytes(heap, left) == bytes(heap, right),
        RANGE => Range::of(heap, left) == Range::of(heap, right),
        _ => false,
    })
}

fn big(heap: &Heap, value: Value) -> Option<&num_bigint::BigInt> {
    heap.get(value).map(|Big(integer)| integer)
}

fn bytes(heap: &Heap, value: Value) -> Option<&[u8]> {
    heap.get(value).map(|Bytes(bytes)| &bytes[..])
}

fn containers_equal(heap: &Heap, left: Value, right: Value, depth: usize) -> bool {
    let mut pairs = Pairs::new(left, right);
    while let Some((left, right)) = pairs.next_pair() {
        match (
            leaves_equal(heap, left, right),
            left.as_list().zip(right.as_list()),
        ) {
            (Some(true), _) => {}
            (None, Some((a, b))) if heap[a].len() == heap[b].len() => {
                pairs.enter(
                    left,
                    right,
                    heap[a].iter().copied().zip(heap[b].iter().copied()),
                );
            }
            (None, None) => match paired_values(heap, left, right, depth) {
                Some(values) => pairs.enter(left, right, values),
                None => return false,
            },
            _ => return false,
        }
    }
    true
}

/// The values under each key, if two dicts have the same keys.
fn paired_values(
    heap: &Heap,
    left: Value,
    right: Value,
    depth: usize,
) -> Option<Vec<(Value, Value)>> {
    let (left, right) = (heap.get::<Dict>(left)?, heap.get::<Dict>(right)?);
    let paired = left.iter().map(|(key, value)| {
        let at = right.find(hash(heap, key), |held| {
            equal_within(heap, held, key, depth + 1)
        })?;
        Some((value, right.entry_at(at)?.1))
    });
    (left.len() == right.len()).then(|| paired.collect())?
}

/// A whole number is always held as an integer when it is a key, so that the interpreter can find it.
pub fn as_key(key: Value) -> Value {
    key.as_float()
        .and_then(exact_integer)
        .and_then(Value::small)
        .unwrap_or(key)
}

/// Equal values have equal hashes, in every isolate.
pub fn hash(heap: &Heap, key: Value) -> u32 {
    match key.as_list() {
        Some(list) => {
            let items = heap[list]
                .iter()
                .take(HASHED_ITEMS)
                .map(|&item| shallow_hash(heap, item));
            items.fold(heap[list].len() as u32, |hash, item| hash_of((hash, item)))
        }
        None => shallow_hash(heap, key),
    }
}

fn shallow_hash(heap: &Heap, key: Value) -> u32 {
    as_key(key)
        .simple_hash()
        .unwrap_or_else(|| match key.class() {
            ClassId::LIST | ClassId::DICT => hash_of(key.class()),
            ClassId::BIGINT => hash_of(big(heap, key)),
            ClassId::BYTES => hash_of(bytes(heap, key)),
            RANGE => {
                hash_of(Range::of(heap, key).map(|range| (range.start as i64, range.end as i64)))
            }
            _ => key.identity_hash(),
        })
}

fn hash_of(parts: impl Hash) -> u32 {
    FixedState::default().hash_one(parts) as u32
}

/// Values of different types sort in this order, and then come the rest.
const RANKS: [ClassId; 10] = [
    ClassId::NIL,
    ClassId::BOOL,
    ClassId::FLOAT,
    ClassId::BIGINT,
    ClassId::STRING,
    RANGE,
    ClassId::LIST,
    ClassId::DICT,
    super::FILE,
    ClassId::BYTES,
];

fn rank(value: Value) -> usize {
    let class = if value.class() == ClassId::INT {
        ClassId::FLOAT
    } else {
        value.class()
    };
    RANKS
        .iter()
        .position(|&ranked| ranked == class)
        .unwrap_or(RANKS.len())
}

/// Lists go item by item, and dicts by size. Values that have no order of their own are level.
pub fn order(heap: &Heap, left: Value, right: Value) -> Ordering {
    let mut pairs = Pairs::default();
    let mut next = Some((left, right));
    while let Some((left, right)) = next {
        if let Some((a, b)) = left.as_list().zip(right.as_list()) {
            let lengths = (Value::count(heap[a].len()), Value::count(heap[b].len()));
            pairs.enter(
                left,
                right,
                heap[a]
                    .iter()
                    .copied()
                    .zip(heap[b].iter().copied())
                    .chain([lengths]),
            );
        } else if let unequal @ (Ordering::Less | Ordering::Greater) =
            order_leaves(heap, left, right)
        {
            return unequal;
        }
        next = pairs.next_pair();
    }
    Ordering::Equal
}

fn order_leaves(heap: &Heap, left: Value, right: Value) -> Ordering {
    let size = |value: Value| value.as_dict().map(|dict| heap[dict].len());
    rank(left)
        .cmp(&rank(right))
        .then_with(|| match left.class() {
            ClassId::BOOL => left.as_bool().cmp(&right.as_bool()),
            ClassId::STRING => left.as_str().cmp(&right.as_str()),
            ClassId::BIGINT => big(heap, left).cmp(&big(heap, right)),
            ClassId::BYTES => bytes(heap, left).cmp(&bytes(heap, right)),
            ClassId::DICT => size(left).cmp(&size(right)),
            RANGE => Range::of(heap, left)
                .partial_cmp(&Range::of(heap, right))
                .unwrap_or(Ordering::Equal),
            _ => left
                .as_number()
                .partial_cmp(&right.as_number())
                .unwrap_or(Ordering::Equal),
        })
}
