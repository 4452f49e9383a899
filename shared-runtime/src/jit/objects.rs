//! Globals, cells, closures and instances.

use std::sync::atomic::Ordering;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};

use super::assembler::{Assembler, Ssa, TRUSTED};
use super::memory::Location;
use super::translate::{Step, Translator};
use super::values::{Fact, Shape, Val};
use super::virtuals::{Form, WORD};
use crate::code::{CaptureFrom, Global, Intrinsic, Operator, Reg, Symbol};
use crate::heap::offsets::{self, VEC_START};
use crate::heap::{Header, Immortal, Kind, Kinds, Layout, Routine, Seen, Value};
use crate::vm::helpers;
use crate::vm::tier::TABLES;

/// An instance with more fields than this is made by a helper.
const MAX_VIRTUAL_FIELDS: usize = 24;

impl Translator<'_> {
    /// The address of the globals, and this one's offset from it.
    fn global_slot(&mut self, global: Global) -> (Ssa, usize) {
        self.uses_tables = true;
        TABLES
            .globals
            .fetch_max(global.0 as usize + 1, Ordering::Relaxed);
        let vm = self.vm;
        (
            self.load(vm, helpers::GLOBALS + *VEC_START),
            global.0 as usize * WORD,
        )
    }

    /// This may be `ABSENT`.
    pub fn read_global(&mut self, global: Global) -> Step<Val> {
        self.cached(Location::Global(global), |this| {
            let (globals, offset) = this.global_slot(global);
            Ok(Val::unknown(this.load(globals, offset)))
        })
    }

    pub fn get_global(&mut self, dst: Reg, global: Global) -> Step {
        let fast = |this: &mut Self| {
            let val = this.read_global(global)?;
            if matches!(
                val,
                Val::Boxed(_, Fact::Nothing) | Val::Constant(Value::ABSENT)
            ) {
                let boxed = this.boxed(val);
                let absent = this.equals(boxed, Value::ABSENT.bits());
                this.guard(absent, false);
            }
            this.finish(dst, val)
        };
        self.speculate(false, fast, |this| this.slow_path(dst))
    }

    pub fn set_global(&mut self, global: Global, val: Val) -> Step {
        let (globals, offset) = self.global_slot(global);
        self.store_value(val, globals, offset);
        self.stored(Location::Global(global), val);
        self.proceed()
    }

    pub fn capture(&mut self, index: u16) -> Step<Val> {
        let closure = self.running_closure();
        if let Some(val) = self.virtual_field(closure, index.into()) {
            return Ok(val);
        }
        let closure = self.boxed(closure);
        self.cached(Location::Capture(closure, index), |this| {
            Ok(Val::unknown(this.load(
                closure,
                offsets::CAPTURES + usize::from(index) * WORD,
            )))
        })
    }

    pub fn closure(&mut self, dst: Reg, routine: &'static Routine) -> Step {
        let captures = routine.captures_from.iter().map(|source| match *source {
            CaptureFrom::Register(register) => Ok(self.get(register)),
            CaptureFrom::Capture(index) => self.capture(index),
        });
        let captures = captures.collect::<Step<Vec<_>>>()?;
        let closure = self.make_virtual(Form::Closure(routine), captures);
        self.finish(dst, closure)
    }

    pub fn new_cell(&mut self, dst: Reg, val: Val) -> Step {
        let cell = self.make_virtual(Form::Cell, [val]);
        self.finish(dst, cell)
    }

    pub fn get_cell(&mut self, dst: Reg, cell: Val) -> Step {
        if let Some(val) = self.virtual_field(cell, 0) {
            return self.finish(dst, val);
        }
        let cell = self.boxed(cell);
        let val = self.cached(Location::Cell(cell), |this| {
            Ok(Val::unknown(this.load(cell, offsets::BODY)))
        })?;
        self.finish(dst, val)
    }

    pub fn set_cell(&mut self, cell: Val, val: Val) -> Step {
        if !self.set_virtual_field(cell, 0, val) {
            let cell = self.boxed(cell);
            self.store_value(val, cell, offsets::BODY);
            self.barrier(cell, val);
            self.stored(Location::Cell(cell), val);
        }
        self.proceed()
    }

    /// Reads a value from memory. If the instruction has only ever read floats, it must again.
    pub fn load_value(&mut self, address: Ssa, offset: usize) -> Step<Val> {
        if self.site().loaded() != Kinds::FLOAT {
            return Ok(Val::unknown(self.load(address, offset)));
        }
        let (is_float, float) = self.load_float(address, offset);
        self.guard(is_float, true);
        Ok(Val::Float(float))
    }

    pub fn store_value(&mut self, val: Val, address: Ssa, offset: usize) {
        let boxed = self.boxed(val);
        self.store(boxed, address, offset);
    }

    /// For when `object` has come to hold this value.
    pub fn barrier(&mut self, object: Ssa, val: Val) {
        if matches!(val, Val::Constant(_) | Val::Int(_) | Val::Float(_)) {
            return;
        }
        let flags = self.ins().load(I8, TRUSTED, object, offsets::FLAGS as i32);
        let clean = self.ins().band_imm_u(flags, i64::from(Header::CLEAN));
        let (unwatched, vm) = (self.ins().icmp_imm_u(IntCC::Equal, clean, 0), self.vm);
        let remember =
            |this: &mut Assembler| this.call_aside(helpers::remember as _, [vm, object, object]);
        self.unless(unwatched, object, |this| match val {
            Val::Boxed(boxed, Fact::Nothing) => {
                let is_object = this.is_object(boxed);
                let is_plain = this.equals(is_object, 0);
                this.unless(is_plain, object, remember)
            }
            _ => remember(this),
        });
    }

    pub fn new_instance(&mut self, dst: Reg, class: Val) -> Step {
        let fast = |this: &mut Self| {
            let class = this.expect_object(class, Fact::Of(Kind::Class))?;
            this.check_once(Location::Unguarded(class), |this| {
                this.holds(I8, class, offsets::CLASS_GUARDED, 0)
            });
            let instance = this.instantiate(class);
            this.finish(dst, instance)
        };
        self.speculate(false, fast, |this| {
            this.operate(dst, Operator::New, &[class])
        })
    }

    /// It is virtual if this instruction has only ever made instances of one kind.
    pub fn instantiate(&mut self, class: Ssa) -> Val {
        let (seen, layout) = match self.site().shapes().as_deref() {
            Some(&[seen @ (Seen::Instance(layout) | Seen::Preset(layout))])
                if layout.fields().len() <= MAX_VIRTUAL_FIELDS =>
            {
                (seen, layout)
            }
            _ => {
                return Val::Boxed(
                    self.help(helpers::instance as _, &[class]),
                    Fact::Of(Kind::Instance),
                );
            }
        };
        self.check_once(Location::Mould(class, seen.word()), |this| {
            let mould = this.load(class, offsets::CLASS_MOULD);
            this.equals(mould, seen.word())
        });
        let id = self.cached_word(Location::InstanceClass(class), |this| {
            this.load_narrow(I32, class, offsets::CLASS_ID)
        });
        let mut fields = vec![Val::NIL; layout.fields().len()];
        if let Seen::Preset(_) = seen {
            let defaults = self.load(class, offsets::CLASS_DEFAULTS + *VEC_START);
            fields
                .iter_mut()
                .zip(0..)
                .for_each(|(field, slot)| *field = Val::unknown(self.load(defaults, slot * WORD)));
        }
        self.make_virtual(Form::Instance(layout, id), fields)
    }

    /// Reads a field, or writes it if there is a value to store.
    pub fn field(&mut self, dst: Reg, object: Val, name: Symbol, stored: Option<Val>) -> Step {
        let (site, key) = (self.site(), Val::Constant(Immortal::name(name).get()));
        let kinds = object.kinds(site.operand(0));
        let on_instance = |this: &mut Self| this.access_field(dst, object, name, stored);
        let on_dict = |this: &mut Self| this.access_key(dst, object, key, stored);
        let fast = |this: &mut Self| match site.has_seen(Intrinsic::KeysAreFields)
            && kinds.meets(Kinds::DICT)
        {
            true if kinds == Kinds::DICT => on_dict(this),
            true => this.guarded(on_instance, on_dict),
            false => on_instance(this),
        };
        let too_varied = site.shapes().is_none() && kinds != Kinds::DICT;
        self.speculate(too_varied, fast, |this| this.slow_path(dst))
    }

    /// For the layouts that the instruction has met.
    pub fn access_field(
        &mut self,
        dst: Reg,
        object: Val,
        name: Symbol,
        stored: Option<Val>,
    ) -> Step {
        let of_instance = |seen| {
            if let Seen::Instance(layout) = seen {
                Some(layout)
            } else {
                None
            }
        };
        let mut layouts: Vec<&Layout> = match object {
            Val::Boxed(_, Fact::Instance(layout)) | Val::Virtual(_, Fact::Instance(layout)) => {
                vec![layout]
            }
            _ => self
                .site()
                .shapes()
                .into_iter()
                .flatten()
                .filter_map(of_instance)
                .collect(),
        };
        layouts.retain(|layout| layout.slot(name).is_some());
        let access = |this: &mut Self, object: Val, layout: &'static Layout| {
            let object = this.expect(object, Shape::Boxed(Fact::Instance(layout)))?;
            let slot = layout.slot(name).ok_or_else(|| this.miss())?;
            this.access_slot(dst, object, layout, slot, stored)
        };
        let Some((&last, others)) = layouts.split_last() else {
            return Err(self.miss());
        };
        for &layout in others {
            self.attempt(|this| access(this, object, layout));
        }
        access(self, object, last)
    }

    fn access_slot(
        &mut self,
        dst: Reg,
        object: Val,
        layout: &Layout,
        slot: usize,
        stored: Option<Val>,
    ) -> Step {
        match (self.virtual_field(object, slot), stored) {
            (Some(val), None) => return self.finish(dst, val),
            (_, Some(val)) if self.set_virtual_field(object, slot, val) => return self.proceed(),
            _ => {}
        }
        let (instance, offset) = (self.boxed(object), offsets::BODY + slot * WORD);
        let location = Location::Field(instance, layout.id(), slot as u16);
        let Some(val) = stored else {
            return self
                .cached(location, |this| this.load_value(instance, offset))
                .and_then(|val| self.finish(dst, val));
        };
        self.store_value(val, instance, offset);
        self.barrier(instance, val);
        self.stored(location, val);
        self.proceed()
    }
}
