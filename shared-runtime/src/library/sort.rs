//! Stable sorting. Guest code may do the comparing, so these sort positions and never hold a value across it.

use std::cmp::Ordering;
use std::sync::LazyLock;

use rayon::slice::ParallelSliceMut;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::heap::Value;

/// Below this, starting rayon's threads costs more than they save.
const PARALLEL_FROM: usize = 1 << 16;

/// `None` if the system refuses the threads, where rayon's global pool would panic.
static SORTERS: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().build().ok());

/// The positions `0..len` in sorted order, by a merge sort that is linear on sorted input.
///
/// `is_after(a, b)` says whether the item at `a`, which came first, belongs after the one at `b`. It may fail,
/// and however it contradicts itself the result is a permutation.
pub fn order_by<E>(
    len: usize,
    mut is_after: impl FnMut(usize, usize) -> Result<bool, E>,
) -> Result<Vec<usize>, E> {
    let mut order: Vec<usize> = (0..len).collect();
    let mut left = Vec::new();
    let mut width = 1;
    while width < len {
        for run in order.chunks_mut(width * 2).filter(|run| run.len() > width) {
            if width > 1 && !is_after(run[width - 1], run[width])? {
                continue;
            }
            left.clear();
            left.extend_from_slice(&run[..width]);
            let (mut taken, mut right) = (0, width);
            while taken < width {
                let place = taken + right - width;
                if right < run.len() && is_after(left[taken], run[right])? {
                    run[place] = run[right];
                    right += 1;
                } else {
                    run[place] = left[taken];
                    taken += 1;
                }
            }
        }
        width *= 2;
    }
    Ok(order)
}

/// The positions of `keys` in ascending order, if they are all strings, or all floats and unboxed integers.
///
/// Strings go by code point, and NaN goes last.
pub fn natural_order(keys: &[Value]) -> Option<Vec<usize>> {
    let by_number = |a: &f64, b: &f64| {
        a.partial_cmp(b)
            .unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
    };
    order_of(keys.iter().map(|key| key.as_number()), by_number)
        .or_else(|| order_of(keys.iter().map(Value::as_str), Ord::cmp))
}

fn order_of<K: Send>(
    keys: impl Iterator<Item = Option<K>>,
    compare: impl Fn(&K, &K) -> Ordering + Sync,
) -> Option<Vec<usize>> {
    let mut keyed: Vec<(K, usize)> = keys
        .zip(0..)
        .map(|(key, at)| Some((key?, at)))
        .collect::<Option<_>>()?;
    match (keyed.len() >= PARALLEL_FROM)
        .then(|| SORTERS.as_ref())
        .flatten()
    {
        Some(sorters) => sorters.install(|| keyed.par_sort_by(|a, b| compare(&a.0, &b.0))),
        None => keyed.sort_by(|a, b| compare(&a.0, &b.0)),
    }
    Some(keyed.into_iter().map(|(_, at)| at).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heap::Immortal;

    #[test]
    fn equal_items_keep_their_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..40).chain([PARALLEL_FROM + 1]) {
            let keys: Vec<i32> = (0..len).map(|_| random.i32(0..9)).collect();
            let mut expected: Vec<usize> = (0..len).collect();
            expected.sort_by_key(|&at| keys[at]);
            assert_eq!(
                order_by(len, |a, b| Ok::<_, ()>(keys[a] > keys[b])).as_ref(),
                Ok(&expected)
            );
            assert_eq!(
                natural_order(&keys.into_iter().map(Value::int).collect::<Vec<_>>()),
                Some(expected)
            );
        }
    }

    #[test]
    fn a_wild_comparator_loses_nothing() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut order = order_by(100, |_, _| Ok::<_, ()>(random.bool())).unwrap();
        order.sort();
        assert!(order.into_iter().eq(0..100));
        assert_eq!(order_by(3, |_, _| Err("no")), Err("no"));
    }

    #[test]
    fn only_keys_of_one_kind_have_a_natural_order() {
        let [a, b] = ["a", "b"].map(|text| Immortal::string(text).get());
        assert_eq!(natural_order(&[b, a]), Some(vec![1, 0]));
        assert_eq!(
            natural_order(&[Value::float(f64::NAN), Value::int(2), Value::float(1.5)]),
            Some(vec![2, 1, 0])
        );
        assert_eq!(natural_order(&[a, Value::int(1)]), None);
    }
}
