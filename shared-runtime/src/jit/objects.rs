//! Globals, cells, closures and instances.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};

use super::assembler::{Ssa, TRUSTED};
use super::graph::linked;
use super::translate::{Step, Translator};
use super::values::{Fact, Val};
use crate::code::{CaptureFrom, ClassId, Global, Operator, Reg, Symbol};
use crate::heap::offsets::{self, VEC};
use crate::heap::{Header, Kind, Kinds, Layout, Routine, Target, Value};
use crate::vm::helpers;

const WORD: usize = size_of::<Value>();

fn header_bits(header: Header) -> u64 {
    // SAFETY: a header is eight bytes with no padding.
    unsafe { std::mem::transmute(header) }
}

impl Translator<'_> {
    /// The address of the globals, if this one has a slot.
    fn globals(&mut self, global: Global) -> Ssa {
        let vm = self.vm;
        let len = self.load(vm, helpers::GLOBALS + VEC.len);
        let in_range = self.compare(IntCC::UnsignedGreaterThan, len, global.0.into());
        self.guard(in_range, true);
        self.load(vm, helpers::GLOBALS + VEC.start)
    }

    /// This may be `ABSENT`.
    pub fn read_global(&mut self, global: Global) -> Val {
        let globals = self.globals(global);
        Val::unknown(self.load(globals, global.0 as usize * WORD))
    }

    pub fn get_global(&mut self, dst: Reg, global: Global) -> Step {
        let fast = |this: &mut Self| {
            let val = this.read_global(global);
            let boxed = this.boxed(val);
            let absent = this.equals(boxed, Value::ABSENT.bits());
            this.guard(absent, false);
            this.finish(dst, val)
        };
        // A language may leave a global unbound, and then the helper is worth its spills.
        let often = self.site().was_slow();
        self.guarded(fast, |this| if often { this.slow_path(dst) } else { Err(this.wrong_guess()) })
    }

    pub fn set_global(&mut self, global: Global, val: Val) -> Step {
        let boxed = self.boxed(val);
        let fast = |this: &mut Self| {
            let globals = this.globals(global);
            this.store(boxed, globals, global.0 as usize * WORD);
            this.proceed()
        };
        self.guarded(fast, |this| {
            let slot = this.word(global.0.into());
            let vm = this.vm;
            this.call_aside(helpers::set_global as _, [vm, slot, boxed]);
            this.proceed()
        })
    }

    pub fn capture(&mut self, index: u16) -> Val {
        let closure = self.frame().closure;
        // Only the unit's own closure is certain to be one wherever the load might be moved to.
        let flags = if self.frames.len() == 1 {
            TRUSTED.with_readonly().with_can_move()
        } else {
            TRUSTED.with_readonly()
        };
        let closure = self.boxed(closure);
        Val::unknown(self.ins().load(
            I64,
            flags,
            closure,
            (offsets::CAPTURES + usize::from(index) * WORD) as i32,
        ))
    }

    pub fn get_cell(&mut self, dst: Reg, cell: Val) -> Step {
        let cell = self.boxed(cell);
        let value = self.load(cell, offsets::BODY);
        self.finish(dst, Val::unknown(value))
    }

    pub fn set_cell(&mut self, cell: Val, val: Val) -> Step {
        let cell = self.boxed(cell);
        self.write(cell, cell, offsets::BODY, val);
        self.proceed()
    }

    /// Ends the instruction with a value from memory. If that has always been a float, it must be again.
    pub fn finish_with_load(&mut self, dst: Reg, address: Ssa, offset: usize) -> Step {
        if self.site().loaded() != Kinds::FLOAT {
            let value = self.load(address, offset);
            return self.finish(dst, Val::unknown(value));
        }
        let (is_float, float) = self.load_float(address, offset);
        self.guard(is_float, true);
        self.finish(dst, Val::Float(float))
    }

    /// Stores a value that `object` holds, with the write barrier.
    pub fn write(&mut self, object: Ssa, address: Ssa, offset: usize, val: Val) {
        if let Val::Float(float) = val {
            return self.store_float(float, address, offset);
        }
        let boxed = self.boxed(val);
        self.store(boxed, address, offset);
        if matches!(val, Val::Boxed(..)) {
            let flags = self.ins().load(I8, TRUSTED, object, offsets::FLAGS as i32);
            let clean = self.ins().band_imm_u(flags, i64::from(Header::CLEAN));
            let (unwatched, vm) = (self.ins().icmp_imm_u(IntCC::Equal, clean, 0), self.vm);
            self.unless(unwatched, object, |this| {
                let is_object = this.is_object(boxed);
                let is_plain = this.equals(is_object, 0);
                this.unless(is_plain, object, |this| {
                    this.call_aside(helpers::remember as _, [vm, object, object])
                })
            });
        }
    }

    /// A new object, made of a header and these words.
    fn allocate(&mut self, header: Ssa, words: &[Ssa]) -> Ssa {
        let object = self.allocate_room(header, words.len());
        words
            .iter()
            .enumerate()
            .for_each(|(index, &word)| self.store(word, object, offsets::BODY + index * WORD));
        object
    }

    /// The caller must fill the words in.
    fn allocate_room(&mut self, header: Ssa, words: usize) -> Ssa {
        let (vm, bytes) = (self.vm, offsets::BODY + words * WORD);
        let (join, refill) = (self.block(), self.cold_block());
        let object = self.parameter(join, I64);
        match offsets::heap_free_list(bytes).map(|list| helpers::HEAP + list) {
            Some(list) => {
                let cell = self.load(vm, list);
                self.stay_if(cell, true, refill);
                let next = self.load(cell, offsets::BODY);
                self.store(next, vm, list);
                self.jump(join, &[cell]);
            }
            None => self.jump(refill, &[]),
        }
        self.switch_to(refill);
        let bytes = self.word(bytes as u64);
        let cell = self.call_aside(helpers::allocate as _, [vm, bytes, bytes]);
        self.jump(join, &[cell]);
        self.switch_to(join);
        self.store(header, object, 0);
        object
    }

    pub fn new_cell(&mut self, dst: Reg, val: Val) -> Step {
        let (header, boxed) =
            (self.word(header_bits(Header::new(Kind::Cell, ClassId::INTERNAL, 0))), self.boxed(val));
        let cell = self.allocate(header, &[boxed]);
        self.finish(dst, Val::Boxed(cell, Fact::Object))
    }

    pub fn closure(&mut self, dst: Reg, routine: &'static Routine) -> Step {
        let header = self.word(header_bits(Header::new(Kind::Closure, ClassId::FUNCTION, 0)));
        let mut words = vec![self.word(Target::routine(routine, Target::ROUTINE).0)];
        for source in &routine.captures_from {
            let val = match *source {
                CaptureFrom::Register(register) => self.get(register),
                CaptureFrom::Capture(index) => self.capture(index),
            };
            words.push(self.boxed(val));
        }
        let closure = self.allocate(header, &words);
        self.finish(dst, Val::Boxed(closure, Fact::Closure(routine)))
    }

    pub fn new_instance(&mut self, dst: Reg, class: Val) -> Step {
        let fast = |this: &mut Self| {
            let object = this.expect_class(class)?;
            let guarded = this.load_narrow(I8, object, offsets::CLASS_GUARDED);
            this.guard(guarded, false);
            let instance = this.instantiate(object);
            this.finish(dst, instance)
        };
        self.speculate(false, fast, |this| this.operate(dst, Operator::New, &[class]))
    }

    pub fn expect_class(&mut self, class: Val) -> Step<Ssa> {
        let object = self.expect_object(class, Fact::Object)?;
        let is_class = self.has_kind(object, Kind::Class);
        self.guard(is_class, true);
        Ok(object)
    }

    /// In line if this instruction has only ever made instances of one layout.
    pub fn instantiate(&mut self, class: Ssa) -> Val {
        let Some(&[address]) = self.site().instantiated.all().as_deref() else {
            return Val::Boxed(self.help(helpers::instance as _, &[class]), Fact::Object);
        };
        // SAFETY: only layouts are recorded there.
        let layout: &Layout = unsafe { linked(address) };
        let actual = self.load(class, offsets::CLASS_LAYOUT);
        let same = self.equals(actual, address);
        self.guard(same, true);

        let (id, defaults) = (
            self.load_narrow(I32, class, offsets::CLASS_ID),
            self.load(class, offsets::CLASS_DEFAULTS + VEC.start),
        );
        let id = self
            .ins()
            .ishl_imm_u(id, i64::from(header_bits(Header::new(Kind::Free, ClassId(1), 0)).trailing_zeros()));
        let rest = header_bits(Header { layout: layout.id(), ..Header::new(Kind::Instance, ClassId(0), 0) });
        let header = self.ins().bor_imm_s(id, rest as i64);
        let instance = self.allocate_room(header, layout.fields().len());
        for offset in (0..layout.fields().len()).map(|slot| slot * WORD) {
            let default = self.load(defaults, offset);
            self.store(default, instance, offsets::BODY + offset);
        }
        Val::Boxed(instance, Fact::Instance(layout))
    }

    /// Reads a field, or writes it if there is a value to store.
    pub fn field(&mut self, dst: Reg, object: Val, name: Symbol, stored: Option<Val>) -> Step {
        let seen = self.site().targets.all();
        let layouts: Vec<&'static Layout> = match object {
            Val::Boxed(_, Fact::Instance(layout)) => vec![layout],
            // SAFETY: a field's targets are layouts.
            _ => seen.iter().flatten().map(|&address| unsafe { linked(address) }).collect(),
        };
        let access = |this: &mut Self, instance: Ssa, layout: &Layout| {
            let offset = offsets::BODY + layout.slot(name).ok_or_else(|| this.miss())? * WORD;
            let Some(val) = stored else { return this.finish_with_load(dst, instance, offset) };
            this.write(instance, instance, offset, val);
            this.proceed()
        };
        let fast = |this: &mut Self| {
            let Some((&last, others)) = layouts.split_last() else { return Err(this.miss()) };
            let mut object = object;
            for &layout in others {
                let instance = this.expect_object(object, Fact::Object)?;
                object = Val::Boxed(instance, Fact::Object);
                let matches = this.has_layout(instance, layout);
                this.fork(matches, true, |this| access(this, instance, layout));
            }
            let instance = this.expect_object(object, Fact::Instance(last))?;
            access(this, instance, last)
        };
        self.speculate(seen.is_none(), fast, |this| this.slow_path(dst))
    }
}
