//! Objects that are not allocated until something needs their address, which is often never.
//!
//! Such an object's fields are kept like registers. It is allocated when it is stored in a real object, is given
//! to a call that is not inlined, or is live where the code leaves. Paths that meet must agree about it.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I64;
use smallvec::SmallVec;

use super::assembler::Ssa;
use super::memory::Location;
use super::state::Place;
use super::translate::Translator;
use super::values::{Fact, Val};
use crate::code::ClassId;
use crate::heap::{
    Dict, Header, KeyTable, Kind, Layout, List, Routine, Seen, Target, Value, offsets, room_for,
};
use crate::vm::helpers;

pub const WORD: usize = size_of::<Value>();

/// The same from one pass to the next.
pub type ObjectId = u32;

#[derive(Clone, Copy)]
pub enum Form {
    Cell,
    Closure(&'static Routine),
    /// With its class's id.
    Instance(&'static Layout, Ssa),
    List,
    Record(&'static KeyTable),
}

#[derive(Clone)]
pub struct Virtual {
    pub id: ObjectId,
    pub form: Form,
    pub fields: SmallVec<[Val; 4]>,
}

impl Virtual {
    pub fn is(&self, val: Val) -> bool {
        matches!(val, Val::Virtual(id, _) if id == self.id)
    }
}

impl Form {
    fn fact(self) -> Fact {
        match self {
            Form::Cell => Fact::Object,
            Form::Closure(routine) => Fact::Closure(routine),
            Form::Instance(layout, _) => Fact::Instance(layout),
            Form::List => Fact::List(0),
            Form::Record(_) => Fact::Of(Kind::Dict),
        }
    }

    fn header(self) -> Header {
        match self {
            Form::Cell => Header::new(Kind::Cell, ClassId::INTERNAL, 0),
            Form::Closure(_) => Header::new(Kind::Closure, ClassId::FUNCTION, 0),
            Form::Instance(layout, _) => Header {
                layout: layout.id(),
                ..Header::new(Kind::Instance, ClassId(0), 0)
            },
            Form::List => Header::new(Kind::List, ClassId::LIST, 0),
            Form::Record(_) => Header::new(Kind::Dict, ClassId::DICT, 0),
        }
    }

    /// The offset of the first field.
    fn fields_at(self) -> usize {
        match self {
            Form::Cell | Form::Instance(..) => offsets::BODY,
            Form::Closure(_) => offsets::CAPTURES,
            Form::List => offsets::boxed::<List>().0,
            Form::Record(_) => offsets::boxed::<Dict>().0,
        }
    }

    fn location(self, object: Ssa, index: u16) -> Option<Location> {
        match self {
            Form::Cell => Some(Location::Cell(object)),
            Form::Closure(_) => Some(Location::Capture(object, index)),
            Form::Instance(layout, _) => Some(Location::Field(object, layout.id(), index)),
            Form::List | Form::Record(_) => None,
        }
    }
}

pub fn header_bits(header: Header) -> u64 {
    // SAFETY: a header is eight bytes with no padding.
    unsafe { std::mem::transmute(header) }
}

impl Translator<'_> {
    pub fn make_virtual(&mut self, form: Form, fields: impl IntoIterator<Item = Val>) -> Val {
        let fields = fields.into_iter().map(|val| self.sharpen(val)).collect();
        let (path, at) = (self.frame().path, self.frame().at);
        let id = self.known.object_id(path, at);
        self.state.virtuals.push(Virtual { id, form, fields });
        Val::Virtual(id, form.fact())
    }

    pub fn as_virtual(&self, val: Val) -> Option<&Virtual> {
        self.state.virtuals.iter().find(|object| object.is(val))
    }

    /// `None` unless it is a virtual object that has this field.
    pub fn virtual_field(&self, object: Val, index: usize) -> Option<Val> {
        self.as_virtual(object)?
            .fields
            .get(index)
            .map(|&val| self.sharpen(val))
    }

    /// False unless it is a virtual object that has this field.
    pub fn set_virtual_field(&mut self, object: Val, index: usize, val: Val) -> bool {
        let id = self
            .as_virtual(object)
            .filter(|object| index < object.fields.len())
            .map(|object| object.id);
        id.map(|id| self.state.put(Place::Field(id, index), self.sharpen(val)))
            .is_some()
    }

    /// Allocates a virtual object, and those that it holds.
    pub fn materialize(&mut self, id: ObjectId) -> Ssa {
        let at = self
            .state
            .virtuals
            .iter()
            .position(|object| object.id == id);
        let Virtual { form, fields, .. } = self
            .state
            .virtuals
            .swap_remove(at.expect("it is virtual on this path"));
        let room = if matches!(form, Form::List) {
            room_for(fields.len())
        } else {
            fields.len()
        };
        let object = self.allocate(form.fields_at() + room * WORD);
        let real = Val::Boxed(object, form.fact());
        self.state.replace(Val::Virtual(id, form.fact()), real);
        self.state.allocated.push((id, real));

        self.write_preamble(object, form, fields.len(), room);
        for (index, &val) in fields.iter().enumerate() {
            self.store_value(val, object, form.fields_at() + index * WORD);
            if let Some(location) = form.location(object, index as u16) {
                self.note(location, self.sharpen(val));
            }
        }
        object
    }

    /// Writes all that comes before the fields.
    fn write_preamble(&mut self, object: Ssa, form: Form, len: usize, room: usize) {
        let mut header = self.word(header_bits(form.header()));
        let mut words = SmallVec::<[(usize, u64); 8]>::new();
        let row = match form {
            Form::Cell => None,
            Form::Closure(routine) => {
                words.push((offsets::BODY, Target::routine(routine, Target::ROUTINE).0));
                None
            }
            Form::Instance(_, class) => {
                let shift = header_bits(Header::new(Kind::Free, ClassId(1), 0)).trailing_zeros();
                let shifted = self.ins().ishl_imm_u(class, i64::from(shift));
                header = self.ins().bor(header, shifted);
                self.note(Location::Class(object), Val::Wide(class));
                None
            }
            Form::List => {
                words.push((offsets::BOXED_TYPE, offsets::boxed::<List>().1));
                Some(offsets::LIST_ROW)
            }
            Form::Record(keys) => {
                words.push((offsets::BOXED_TYPE, offsets::boxed::<Dict>().1));
                words.extend([
                    (offsets::DICT_OWNS_KEYS, 0),
                    (offsets::DICT_KEYS, keys.address()),
                ]);
                self.note(Location::Keys(object, Seen::Record(keys).word()), Val::NIL);
                Some(offsets::DICT_ROW)
            }
        };
        self.store(header, object, 0);
        if let Some(row) = row {
            let start = self.ins().iadd_imm_s(object, form.fields_at() as i64);
            self.store(start, object, row + offsets::ROW_START);
            let parts = [
                (offsets::ROW_LEN, len),
                (offsets::ROW_ROOM, room),
                (offsets::ROW_GAP, 0),
            ];
            words.extend(parts.map(|(offset, count)| (row + offset, count as u64)));
        }
        for (offset, bits) in words {
            let word = self.word(bits);
            self.store(word, object, offset);
        }
    }

    /// A cell, which the caller must fill in.
    pub fn allocate(&mut self, bytes: usize) -> Ssa {
        let vm = self.vm;
        let by_helper = |this: &mut Self| {
            let bytes = this.word(bytes as u64);
            this.call_aside(helpers::allocate as _, [vm, bytes, bytes])
        };
        let Some(list) = offsets::heap_free_list(bytes).filter(|_| !self.is_cold()) else {
            return by_helper(self);
        };
        let (join, refill) = (self.block(), self.cold_block());
        let (object, cell) = (
            self.parameter(join, I64),
            self.load(vm, helpers::HEAP + list),
        );
        self.stay_if(cell, true, refill);
        let next = self.load(cell, offsets::BODY);
        self.store(next, vm, helpers::HEAP + list);
        self.jump(join, &[cell]);
        self.switch_to(refill);
        let cell = by_helper(self);
        self.jump(join, &[cell]);
        self.switch_to(join);
        object
    }
}
