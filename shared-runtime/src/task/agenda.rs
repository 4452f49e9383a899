//! A priority queue for keys that mostly come in order, as the deadlines of equally long waits do.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// Up to this many different lengths of wait cost constant time.
const RUNS: usize = 4;

pub struct Agenda<T> {
    /// Each is sorted.
    runs: [VecDeque<T>; RUNS],
    /// What fitted the end of no run.
    rest: BinaryHeap<Reverse<T>>,
    /// Which run holds the least item, or `RUNS` for the rest.
    first: usize,
    len: usize,
}

impl<T: Ord> Default for Agenda<T> {
    fn default() -> Agenda<T> {
        Agenda {
            runs: Default::default(),
            rest: BinaryHeap::new(),
            first: 0,
            len: 0,
        }
    }
}

impl<T: Ord> Agenda<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn least(&self) -> Option<&T> {
        self.front(self.first)
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        let fitting = self
            .runs
            .iter()
            .position(|run| run.back().is_none_or(|last| *last <= item));
        if self.least().is_none_or(|least| item < *least) {
            self.first = fitting.unwrap_or(RUNS);
        }
        match fitting {
            Some(run) => self.runs[run].push_back(item),
            None => self.rest.push(Reverse(item)),
        }
        self.len += 1;
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let item = match self.runs.get_mut(self.first) {
            Some(run) => run.pop_front()?,
            None => self.rest.pop()?.0,
        };
        self.len -= 1;
        self.find_first();
        Some(item)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.runs.iter_mut().for_each(|run| run.retain(&keep));
        self.rest.retain(|item| keep(&item.0));
        self.len = self.runs.iter().map(VecDeque::len).sum::<usize>() + self.rest.len();
        self.find_first();
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.runs
            .iter()
            .flatten()
            .chain(self.rest.iter().map(|item| &item.0))
    }

    #[inline]
    fn front(&self, place: usize) -> Option<&T> {
        self.runs
            .get(place)
            .map_or_else(|| self.rest.peek().map(|item| &item.0), VecDeque::front)
    }

    #[inline]
    fn find_first(&mut self) {
        let fronts = (0..=RUNS).filter_map(|place| Some((place, self.front(place)?)));
        self.first = fronts
            .min_by_key(|&(_, front)| front)
            .map_or(0, |(place, _)| place);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_sorted_list() {
        let (mut agenda, mut model) = (Agenda::default(), Vec::new());
        let mut random = fastrand::Rng::with_seed(1);
        for now in 0..5000 {
            match random.u8(..100) {
                0 => {
                    agenda.retain(|key| key % 3 != 0);
                    model.retain(|key| key % 3 != 0);
                }
                1..45 => assert_eq!(agenda.pop(), model.pop()),
                _ => {
                    let key = now + random.u32(..8) * 50;
                    agenda.push(key);
                    model.insert(model.partition_point(|&other| other > key), key);
                }
            }
            assert_eq!((agenda.least(), agenda.len()), (model.last(), model.len()));
        }
    }
}
