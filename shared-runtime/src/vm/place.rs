//! Places in a program that cost almost nothing to note, and are looked up only to be shown.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;

use super::{Coroutine, TraceFrame, Vm};
use crate::code::Op;
use crate::heap::{Heap, Routine};

/// Every routine, by the address of its first instruction.
static ROUTINES: Mutex<BTreeMap<usize, &'static Routine>> = Mutex::new(BTreeMap::new());

/// The 48 bits of the address just after an instruction. The default is nowhere.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Place([u8; 6]);

impl Place {
    pub(super) fn register(routine: &'static Routine) -> &'static Routine {
        ROUTINES.lock().insert(routine.entry().addr(), routine);
        routine
    }

    #[inline(always)]
    fn before(pc: *const Op) -> Place {
        let [low @ .., _, _] = (pc.addr() as u64).to_le_bytes();
        Place(low)
    }

    #[inline]
    fn at(routine: &Routine, index: u32) -> Place {
        Place::before(routine.entry().wrapping_add(index as usize + 1))
    }

    /// Where a coroutine has got to, outside the library.
    pub(crate) fn reached_by(coroutine: &Coroutine, heap: &Heap) -> Option<Place> {
        let innermost = coroutine
            .frames(heap)
            .find(|frame| !frame.routine.library)?;
        Some(Place::at(innermost.routine, innermost.at))
    }

    /// The start of a coroutine's outermost function outside the library.
    pub(crate) fn origin_of(coroutine: &Coroutine, heap: &Heap) -> Option<Place> {
        let outermost = coroutine
            .frames(heap)
            .filter(|frame| !frame.routine.library)
            .last()?;
        Some(Place::at(outermost.routine, 0))
    }

    /// `None` for nowhere, and for a place in the library.
    pub fn frame(self) -> Option<TraceFrame> {
        let address = self
            .0
            .iter()
            .rev()
            .fold(0, |high, &byte| high << 8 | usize::from(byte));
        let (entry, routine) = ROUTINES
            .lock()
            .range(..address)
            .next_back()
            .map(|(&at, &it)| (at, it))?;
        let span = *routine.spans.get((address - entry) / size_of::<Op>() - 1)?;
        (!routine.library).then_some(TraceFrame { routine, span })
    }

    /// `None` where `frame` is.
    pub fn shown(self) -> Option<Place> {
        self.frame().and(Some(self))
    }
}

/// `file:line`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.frame() {
            Some(frame) => write!(
                f,
                "{}:{}",
                frame.routine.source.name(),
                frame.position().line
            ),
            None => f.write_str("<library>"),
        }
    }
}

impl Vm {
    /// Where the running task has got to, outside the library.
    #[inline]
    pub fn place(&self) -> Option<Place> {
        match self.roots.running.stack.frames().next()?.routine.library {
            true => Place::reached_by(&self.roots.running, self),
            false => Some(self.instruction()),
        }
    }

    /// The instruction that is running, which may be the library's.
    #[inline(always)]
    pub(crate) fn instruction(&self) -> Place {
        Place::before(self.roots.running.stack.pc)
    }
}
