//! What is known about memory, so that nothing is loaded or checked twice.

use super::assembler::Ssa;
use super::translate::{Step, Translator};
use super::values::Val;
use crate::code::{Global, Symbol};
use crate::heap::Target;

/// Remembering more would only make the code spill.
const MAX_KNOWN: usize = 96;

/// A question whose answer is known. Each `Ssa` is an object, unless it says otherwise.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    // These never change.
    /// What guards have shown about a boxed value.
    Itself(Ssa),
    Capture(Ssa, u16),
    /// The length of a string that is all ASCII.
    AsciiLength(Ssa),
    TextStart(Ssa),
    /// The byte of a string that is one ASCII character.
    Character(Ssa),
    /// The id that a class gives its instances.
    InstanceClass(Ssa),

    // Compiled code may change these.
    Global(Global),
    Cell(Ssa),
    /// With the id of the layout, and the slot.
    Field(Ssa, u16, u16),
    /// With the index, which is an `Ssa` unless it is a constant.
    Element(Ssa, Result<usize, Ssa>),
    Length(Ssa),
    RowStart(Ssa),
    /// A record has the key table at this address.
    Keys(Ssa, u64),
    /// A record's value at this position.
    Entry(Ssa, u32),

    // Only a call can change these.
    Class(Ssa),
    /// For the class with this id, which is an `Ssa` unless it is built in, the name has this target.
    Member(Result<u32, Ssa>, Symbol, Target),
    /// A class has this `mould`.
    Mould(Ssa, u64),
    Unguarded(Ssa),
}

impl Location {
    fn is_fixed(self) -> bool {
        use Location::*;
        matches!(
            self,
            Itself(_)
                | Capture(..)
                | AsciiLength(_)
                | TextStart(_)
                | Character(_)
                | InstanceClass(_)
        )
    }

    fn subject_mut(&mut self) -> Option<&mut Ssa> {
        use Location::*;
        match self {
            Global(_) | Member(Ok(_), ..) => None,
            Itself(it)
            | Capture(it, _)
            | AsciiLength(it)
            | TextStart(it)
            | Character(it)
            | InstanceClass(it) => Some(it),
            Cell(it)
            | Field(it, ..)
            | Element(it, _)
            | Length(it)
            | RowStart(it)
            | Keys(it, _)
            | Entry(it, _) => Some(it),
            Class(it) | Member(Err(it), ..) | Mould(it, _) | Unguarded(it) => Some(it),
        }
    }

    pub fn subject(mut self) -> Option<Ssa> {
        self.subject_mut().copied()
    }

    /// The same for all that might be one word of memory, and from one pass to the next.
    pub fn family(mut self) -> Location {
        self.subject_mut()
            .into_iter()
            .for_each(|subject| *subject = Ssa::from_u32(0));
        if let Location::Element(_, index) = &mut self {
            *index = Ok(0);
        }
        self
    }
}

impl Translator<'_> {
    pub fn recall(&self, location: Location) -> Option<Val> {
        self.state
            .memory
            .iter()
            .rfind(|known| known.0 == location)
            .map(|known| known.1)
    }

    pub fn note(&mut self, location: Location, val: Val) {
        if self.recall(location) == Some(val) {
            return;
        }
        if self.state.memory.len() == MAX_KNOWN {
            self.state.memory.remove(0);
        }
        self.state.memory.push((location, val));
    }

    /// Runs `find` only if its answer is not known.
    pub fn cached(
        &mut self,
        location: Location,
        find: impl FnOnce(&mut Self) -> Step<Val>,
    ) -> Step<Val> {
        let val = match self.recall(location) {
            Some(val) => val,
            None => find(self).inspect(|&val| self.note(location, val))?,
        };
        Ok(self.sharpen(val))
    }

    /// Likewise for a word that is not a guest value.
    pub fn cached_word(&mut self, location: Location, find: impl FnOnce(&mut Self) -> Ssa) -> Ssa {
        if let Some(Val::Wide(word)) = self.recall(location) {
            return word;
        }
        let word = find(self);
        self.note(location, Val::Wide(word));
        word
    }

    /// Guards on what `holds` computes, unless that has been done.
    pub fn check_once(&mut self, location: Location, holds: impl FnOnce(&mut Self) -> Ssa) {
        if self.recall(location).is_none() {
            let holds = holds(self);
            self.guard(holds, true);
            self.note(location, Val::NIL);
        }
    }

    /// The code has changed what the program can see. No later guard may go back before this.
    pub fn changed(&mut self, is_affected: impl Fn(Location) -> bool) {
        self.state
            .memory
            .retain(|&(location, _)| !is_affected(location));
        self.state.checkpoint = None;
    }

    pub fn stored(&mut self, location: Location, val: Val) {
        self.changed(|other| other.family() == location.family());
        self.note(location, self.sharpen(val));
    }

    /// A call may change anything.
    pub fn called_out(&mut self) {
        self.changed(|location| !location.is_fixed());
        self.calls += usize::from(!self.is_cold());
    }
}
