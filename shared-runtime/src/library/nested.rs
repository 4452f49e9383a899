//! Printing and comparing data that may be deep or cyclic, with work lists instead of recursion.
//!
//! The language drives each walk: it takes the next value, and either deals with it or enters it. A walk can
//! be kept in the heap between steps, so it may pause while a guest's own method answers for one value.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use crate::heap::{Bytes, Dict, Heap, List, Object, Trace, Tracer, Value};
use crate::limits;
use crate::vm::{Outcome, Vm};

/// Small data is compared without remembering anything.
const UNWATCHED_CONTAINERS: usize = 64;

/// Something that is still to be printed.
#[derive(Clone, Copy)]
pub enum Piece {
    Text(&'static str),
    Value(Value),
}

#[derive(Clone, Copy)]
enum Pending {
    Piece(Piece),
    /// The end of a container.
    Leave(Value),
}

/// Builds the text of nested values, from left to right.
#[derive(Default)]
pub struct Printer {
    pub text: String,
    pending: Vec<Pending>,
    /// The containers that enclose the current value. `pending` keeps them alive.
    open: foldhash::HashSet<u64>,
    /// Whether the outermost of those has been found small enough to print.
    measured: bool,
}

impl Printer {
    /// Puts pieces ahead of whatever is pending.
    pub fn push(&mut self, pieces: impl IntoIterator<Item = Piece>) {
        let start = self.pending.len();
        self.pending.extend(pieces.into_iter().map(Pending::Piece));
        self.pending[start..].reverse();
    }

    /// Like `push`, for a container's brackets and contents. Refuses one that is inside itself.
    #[must_use]
    pub fn enter(&mut self, container: Value, pieces: impl IntoIterator<Item = Piece>) -> bool {
        let is_new = self.open.insert(container.bits());
        if is_new {
            self.measured &= self.open.len() > 1;
            self.pending.push(Pending::Leave(container));
            self.push(pieces);
        }
        is_new
    }

    /// Raises if the text is too long, or is sure to be by the end of the container that it is in.
    #[inline]
    pub fn check_size(&mut self, vm: &mut Vm) -> Outcome<()> {
        if is_long(self.text.len())
            && self.is_inside()
            && !std::mem::replace(&mut self.measured, true)
        {
            let outermost = self.pending.iter().find_map(|pending| match pending {
                Pending::Leave(container) => Some(*container),
                Pending::Piece(_) => None,
            });
            if check_expansion(vm, outermost.unwrap_or_default(), 1).is_err() {
                vm.check_text(limits::largest_value() + 1)?;
            }
        }
        vm.check_text(self.text.len())
    }

    /// Whether the latest value is inside a container, where strings are usually quoted.
    pub fn is_inside(&self) -> bool {
        !self.open.is_empty()
    }

    /// Writes any text up to the next value, which the caller must then write or `enter`.
    pub fn next_value(&mut self) -> Option<Value> {
        loop {
            match self.pending.pop()? {
                Pending::Piece(Piece::Text(text)) => self.text.push_str(text),
                Pending::Piece(Piece::Value(value)) => return Some(value),
                Pending::Leave(container) => _ = self.open.remove(&container.bits()),
            }
        }
    }
}

/// `open`, the items with `separator` between them, and `close`.
pub fn bracketed<I: IntoIterator<Item = Piece>>(
    [open, separator, close]: [&'static str; 3],
    items: impl IntoIterator<Item = I>,
) -> impl Iterator<Item = Piece> {
    let separated = items
        .into_iter()
        .flat_map(move |item| std::iter::once(Piece::Text(separator)).chain(item));
    std::iter::once(Piece::Text(open))
        .chain(separated.skip(1))
        .chain([Piece::Text(close)])
}

impl Trace for Printer {
    fn trace(&self, tracer: &mut Tracer) {
        for pending in &self.pending {
            if let Pending::Piece(Piece::Value(value)) | Pending::Leave(value) = pending {
                value.trace(tracer);
            }
        }
    }
}

impl Object for Printer {}

/// Pairs up the parts of two values, depth first and in order, for equality or lexicographic order.
///
/// Two containers that have met before are skipped, since any difference between them is found from their
/// first meeting. So cycles end, and heavily shared data takes time for its pairs rather than its paths.
#[derive(Default)]
pub struct Pairs {
    pending: Vec<(Value, Value)>,
    entered: usize,
    met: HashMap<(u64, u64), (Value, Value), RandomState>,
}

impl Pairs {
    pub fn new(left: Value, right: Value) -> Pairs {
        Pairs {
            pending: vec![(left, right)],
            ..Pairs::default()
        }
    }

    /// Puts the parts of two containers ahead of whatever is pending.
    pub fn enter(
        &mut self,
        left: Value,
        right: Value,
        parts: impl IntoIterator<Item = (Value, Value)>,
    ) {
        self.entered += 1;
        if self.entered > UNWATCHED_CONTAINERS
            && self
                .met
                .insert((left.bits(), right.bits()), (left, right))
                .is_some()
        {
            return;
        }
        let start = self.pending.len();
        self.pending.extend(parts);
        self.pending[start..].reverse();
    }

    pub fn next_pair(&mut self) -> Option<(Value, Value)> {
        self.pending.pop()
    }
}

crate::object!(Pairs: pending, met);

/// Measuring takes a pass of its own, so a writer that is in a hurry does it only once its text is this long.
#[inline]
pub fn is_long(bytes: usize) -> bool {
    bytes > limits::largest_value() / 256
}

/// Refuses data that would be too large once each shared part had been written out in full, at `overhead` bytes
/// for each item and a byte for each of its text's. A hundred lists can stand for 2¹⁰⁰ items, so each is measured
/// once. A container counts for nothing inside itself.
pub fn check_expansion(heap: &Heap, root: Value, overhead: usize) -> Result<(), String> {
    let items = |container: Value| {
        let entries = heap
            .get::<Dict>(container)
            .into_iter()
            .flat_map(Dict::iter)
            .flat_map(<[Value; 2]>::from);
        heap.get::<List>(container)
            .into_iter()
            .flat_map(|list| list.iter().copied())
            .chain(entries)
    };
    let (mut sizes, mut open) = (foldhash::HashMap::<u64, usize>::default(), Vec::new());
    let (mut total, mut next) = (0, Some(root));
    while total <= limits::largest_value() {
        match next {
            Some(item) if item.cast::<List>().is_none() && item.cast::<Dict>().is_none() => {
                let text = item
                    .as_str()
                    .map(str::len)
                    .or_else(|| heap.get(item).map(|Bytes(bytes)| bytes.len()));
                total += overhead + text.unwrap_or(0);
            }
            Some(container) => match sizes.get(&container.bits()) {
                Some(size) => total += size,
                None => {
                    sizes.insert(container.bits(), 0);
                    open.push((container, total, items(container)));
                    total += overhead;
                }
            },
            None => match open.pop() {
                Some((container, before, _)) => _ = sizes.insert(container.bits(), total - before),
                None => return Ok(()),
            },
        }
        next = open.last_mut().and_then(|(_, _, items)| items.next());
    }
    Err(limits::complaint(
        "the data, written out in full,",
        limits::STRING_BYTES,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stands for a container: `n` holds `n - 1` twice, and 0 holds itself twice.
    fn parts(container: Value) -> [Value; 2] {
        [Value::count(container.as_index().unwrap().saturating_sub(1)); 2]
    }

    #[test]
    fn a_container_inside_itself_is_refused_but_a_shared_one_is_not() {
        let mut printer = Printer::default();
        printer.push([Piece::Value(Value::int(1))]);
        while let Some(value) = printer.next_value() {
            if !printer.enter(
                value,
                bracketed(
                    ["[", ", ", "]"],
                    parts(value).map(|part| [Piece::Value(part)]),
                ),
            ) {
                printer.text.push_str("...");
            }
        }
        assert_eq!(printer.text, "[[..., ...], [..., ...]]");
    }

    #[test]
    fn shared_and_cyclic_data_is_compared_in_linear_time() {
        let (mut pairs, mut steps) = (Pairs::new(Value::int(100_000), Value::int(100_000)), 0);
        while let Some((left, right)) = pairs.next_pair() {
            pairs.enter(left, right, parts(left).into_iter().zip(parts(right)));
            steps += 1;
        }
        assert!((200_000..201_000).contains(&steps), "{steps}");
    }
}
