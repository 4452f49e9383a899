//! A routine's control flow, and which registers are live where.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::code::{CaptureFrom, HandlerKind, KEYED, Op, Reg};
use crate::heap::{KeyTable, Routine};
use crate::vm::helpers::HEADER;

/// Instructions times registers. Anything larger would take too long to compile.
const MAX_WORK: usize = 2_000_000;
const MAX_INSTRUCTIONS: usize = 10_000;

pub fn is_compilable(routine: &Routine) -> bool {
    // The VM's own frames move their `pc` by hand.
    let special = routine
        .ops
        .iter()
        .any(|op| matches!(op, Op::Continue { .. } | Op::Finish));
    !special
        && routine.ops.len() <= MAX_INSTRUCTIONS
        && routine.ops.len() * usize::from(routine.registers) <= MAX_WORK
}

/// What an instruction's `Linked` operand names.
///
/// # Safety
/// It must be the address of a static `T`.
pub unsafe fn linked<T>(address: u64) -> &'static T {
    // SAFETY: as the caller says.
    unsafe { &*std::ptr::with_exposed_provenance(address as usize) }
}

/// Where a `jump` from the instruction at `at` lands.
pub fn landing(at: u32, jump: i32) -> u32 {
    (at + 1).wrapping_add_signed(jump / size_of::<Op>() as i32)
}

/// The registers that an instruction reads.
pub fn uses(op: &Op) -> SmallVec<[Reg; 4]> {
    let row = |first: Reg, count: usize| (first..).take(count);
    let args = |window: Reg, count: u32| row(window + HEADER as Reg, (count & !KEYED) as usize);
    match *op {
        Op::Move { src: only, .. }
        | Op::SetGlobal { src: only, .. }
        | Op::SetCaptureCell { src: only, .. }
        | Op::NewCell { src: only, .. }
        | Op::GetCell { cell: only, .. }
        | Op::CountUp { dst: only, .. }
        | Op::Unary { src: only, .. }
        | Op::Size { src: only, .. }
        | Op::GetField { object: only, .. }
        | Op::New { class: only, .. }
        | Op::JumpIfSame { src: only, .. }
        | Op::JumpUnlessSame { src: only, .. }
        | Op::JumpIfClass { src: only, .. }
        | Op::Test { src: only, .. }
        | Op::Return { src: only }
        | Op::Throw { src: only, .. }
        | Op::Rethrow { record: only, .. }
        | Op::Caught { record: only, .. } => [only][..].into(),
        Op::SetCell {
            src: left,
            cell: right,
        }
        | Op::GetIndex {
            container: left,
            key: right,
            ..
        }
        | Op::Append {
            container: left,
            src: right,
            ..
        }
        | Op::SetField {
            object: left,
            src: right,
            ..
        }
        | Op::Exit {
            token: left,
            src: right,
            ..
        } => [left, right][..].into(),
        Op::SetIndex {
            container,
            key,
            src,
            ..
        } => [container, key, src][..].into(),
        Op::Next { source, .. } => row(source, 2).collect(),
        Op::NewList { first, count, .. } | Op::Concat { first, count, .. } => {
            row(first, count.into()).collect()
        }
        Op::Extend { list, first, count } => row(first, count.into()).chain([list]).collect(),
        Op::NewRecord { first, keys, .. } => {
            // SAFETY: linking put a key table there.
            row(first, unsafe { linked::<KeyTable>(keys.0) }.len()).collect()
        }
        Op::Closure { function, .. } => {
            // SAFETY: linking put a routine there.
            let sources = unsafe { linked::<Routine>(function.0) }
                .captures_from
                .iter();
            sources
                .filter_map(|source| {
                    if let CaptureFrom::Register(register) = source {
                        Some(*register)
                    } else {
                        None
                    }
                })
                .collect()
        }
        Op::Call {
            window,
            callee,
            count,
            ..
        } => args(window, count).chain([callee]).collect(),
        Op::CallGlobal { window, count, .. } | Op::Send { window, count, .. } => {
            args(window, count).collect()
        }
        Op::CallConstant { window, count, .. } => args(window, count.into()).collect(),
        _ => op
            .operands()
            .into_iter()
            .flat_map(|(left, right)| [Some(left), right])
            .flatten()
            .collect(),
    }
}

/// Where control can go from an instruction, each with whether `dst` has been written by then.
fn successors(op: &Op, at: u32) -> SmallVec<[(u32, bool); 3]> {
    match *op {
        Op::Return { .. } | Op::Throw { .. } | Op::Exit { .. } | Op::Finish => SmallVec::new(),
        Op::Jump { jump } | Op::Loop { jump } => [(landing(at, jump), false)][..].into(),
        // This is compiled as a plain addition.
        Op::CountUp { .. } => [(at + 1, true)][..].into(),
        _ => {
            let jumped = op
                .jump()
                .map(|jump| (landing(at, jump), matches!(op, Op::Next { .. })));
            let skipped = (op.tail() > 0).then_some((at + 1 + op.tail(), false));
            jumped
                .into_iter()
                .chain(skipped)
                .chain([(at + 1, true)])
                .collect()
        }
    }
}

pub struct Graph {
    routine: &'static Routine,
    /// By instruction, the registers that may be read before they are next written.
    live: Vec<FixedBitSet>,
}

impl Graph {
    pub fn new(routine: &'static Routine) -> Graph {
        let mut graph = Graph {
            routine,
            live: vec![FixedBitSet::with_capacity(routine.registers.into()); routine.ops.len()],
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (at, op) in routine.ops.iter().enumerate().rev() {
                let mut live = graph.live_after(at as u32);
                live.extend(uses(op).into_iter().map(usize::from));
                changed |= live != graph.live[at];
                graph.live[at] = live;
            }
        }
        graph
    }

    pub fn live_at(&self, at: u32) -> &FixedBitSet {
        &self.live[at as usize]
    }

    /// What must outlast an instruction: for whatever follows it, or for a handler if it raises.
    pub fn live_after(&self, at: u32) -> FixedBitSet {
        let op = &self.routine.ops[at as usize];
        let mut live = FixedBitSet::with_capacity(self.routine.registers.into());
        let mut add = |target: u32, written: Option<Reg>| {
            let kept = written.is_some_and(|written| live.contains(written.into()));
            live.union_with(&self.live[target as usize]);
            written
                .into_iter()
                .for_each(|written| live.set(written.into(), kept));
        };
        for (next, wrote) in successors(op, at) {
            add(next, op.dst().filter(|_| wrote));
        }
        let handlers = || {
            self.routine
                .handlers
                .iter()
                .filter(|handler| handler.covers.contains(&at))
        };
        handlers().for_each(|handler| add(handler.target, Some(handler.register)));
        live.extend(handlers().filter_map(|h| {
            if let HandlerKind::Exit(token) = h.kind {
                Some(usize::from(token))
            } else {
                None
            }
        }));
        // The unwinder asks why a cleanup was running, even if that cleanup always raises.
        let cleanups = self.routine.cleanups.iter();
        live.extend(
            cleanups
                .filter(|it| it.code.contains(&at))
                .map(|it| usize::from(it.reason)),
        );
        // A register may only seem live, along a path that cannot happen. It must not overwrite a callee's frame.
        live.remove_range(op.window().map_or(live.len(), usize::from)..);
        live
    }

    /// The instructions that `entry` leads to, each before its successors except round a loop, and which
    /// of them head loops.
    pub fn order(&self, entry: u32) -> (Vec<u32>, FixedBitSet) {
        let empty = FixedBitSet::with_capacity(self.routine.ops.len());
        let (mut seen, mut open, mut heads) = (empty.clone(), empty.clone(), empty);
        let (mut order, mut path) = (Vec::new(), Vec::new());
        let mut next = Some(entry);
        loop {
            match next.take() {
                Some(at) if open.contains(at as usize) => heads.insert(at as usize),
                Some(at) if !seen.put(at as usize) => {
                    open.insert(at as usize);
                    path.push((
                        at,
                        successors(&self.routine.ops[at as usize], at).into_iter(),
                    ));
                }
                _ => {}
            }
            let Some((at, rest)) = path.last_mut() else {
                break;
            };
            next = rest.next().map(|(successor, _)| successor);
            if next.is_none() {
                open.remove(*at as usize);
                order.push(*at);
                path.pop();
            }
        }
        order.reverse();
        (order, heads)
    }

    /// Those instructions that lead back to the first of these, without it.
    pub fn loop_body(&self, order: &[u32]) -> Vec<u32> {
        let mut inside = FixedBitSet::with_capacity(self.routine.ops.len());
        inside.insert(order[0] as usize);
        for &at in order.iter().rev() {
            if successors(&self.routine.ops[at as usize], at)
                .iter()
                .any(|&(next, _)| inside[next as usize])
            {
                inside.insert(at as usize);
            }
        }
        order[1..]
            .iter()
            .copied()
            .filter(|&at| inside[at as usize])
            .collect()
    }
}
