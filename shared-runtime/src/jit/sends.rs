//! Finds what a name means to a receiver, in the isolate's `SendTable`.

use std::mem::offset_of;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::I32;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::assembler::Ssa;
use super::calls::{CallSite, native_of, routine_of};
use super::memory::Location;
use super::translate::{Step, Translator};
use super::values::{Fact, Shape, Val};
use super::virtuals::Form;
use crate::code::{Global, Reg, Symbol};
use crate::heap::offsets::{self, VEC_START};
use crate::heap::{Kind, Kinds, SendEntry, Target, Value};
use crate::vm::helpers::{self, HEADER};
use crate::vm::tier::TABLES;

/// A name, and the id of the class that it is sent to, which is an `Ssa` unless it is known.
#[derive(Clone, Copy)]
pub struct Lookup {
    class: Result<u32, Ssa>,
    name: Symbol,
}

fn column(name: Symbol) -> usize {
    static COLUMNS: LazyLock<Mutex<HashMap<Symbol, usize>>> = LazyLock::new(Mutex::default);
    *COLUMNS
        .lock()
        .entry(name)
        .or_insert_with(|| TABLES.columns.fetch_add(1, Ordering::Relaxed))
}

impl Translator<'_> {
    pub fn send(&mut self, dst: Reg, window: Reg, count: u32, name: Symbol) -> Step {
        let (site, targets) = (CallSite { dst, window }, self.site().targets.all());
        self.guarded_call(dst, |this| {
            if targets.as_deref() == Some(&[Target::OTHER.0]) {
                return Err(this.miss());
            }
            let lookup = this.look_up(this.get(window + HEADER as Reg), name)?;
            let args = this.arguments(window, count);
            let Some(targets) = &targets else {
                let actual = this.entry_part(lookup, offset_of!(SendEntry, target));
                let tag = this.ins().band_imm_u(actual, Target::TAG as i64);
                this.fork(tag, false, |this| {
                    let closure = this.entry_part(lookup, offset_of!(SendEntry, callee));
                    this.call_unknown(site, closure, actual, &args)
                });
                return this.miss_member(lookup, actual);
            };
            this.dispatch(site, lookup, targets, &args)
        })
    }

    /// An operator that has been seen to call a method of its left operand. The frame goes above our own.
    pub fn overload(&mut self, dst: Reg, name: Symbol, [left, right]: [Val; 2]) -> Step {
        let site = CallSite {
            dst,
            window: self.frame().routine.registers,
        };
        let Some(targets) = self.site().targets.all() else {
            return self.slow_path(dst);
        };
        let left = self.expect_kind(left, Kind::Instance)?;
        let lookup = self.look_up(left, name)?;
        self.dispatch(site, lookup, &targets, &[left, right])
    }

    pub fn look_up(&mut self, receiver: Val, name: Symbol) -> Step<Lookup> {
        let kinds = receiver.kinds(self.site().operand(0));
        let receiver = self.expect_kinds(receiver, kinds)?;
        let class = match (self.class_of(receiver), receiver) {
            (Some(class), _) => class,
            (None, _) => {
                let boxed = self.boxed(receiver);
                Err(self.cached_word(Location::Class(boxed), |this| {
                    this.help(helpers::class_of as _, &[boxed])
                }))
            }
        };
        Ok(Lookup { class, name })
    }

    /// `None` unless it is known to be an object, or what it is otherwise.
    pub fn class_of(&mut self, val: Val) -> Option<Result<u32, Ssa>> {
        if let Some(Form::Instance(_, class)) = self.as_virtual(val).map(|object| object.form) {
            return Some(Err(class));
        }
        val.class().map(|class| Ok(class.0)).or_else(|| {
            let object = val
                .is_object()
                .filter(|&is_object| is_object)
                .map(|_| self.boxed(val))?;
            Some(Err(self.cached_word(Location::Class(object), |this| {
                this.load_narrow(I32, object, offsets::CLASS)
            })))
        })
    }

    fn class_word(&mut self, lookup: Lookup) -> Ssa {
        lookup
            .class
            .map_or_else(|class| class, |class| self.word(class.into()))
    }

    fn entry_part(&mut self, lookup: Lookup, offset: usize) -> Ssa {
        self.uses_tables = true;
        let (vm, class) = (self.vm, self.class_word(lookup));
        let [rows, entries] = [offsets::HEAP_SEND_ROWS, offsets::HEAP_SEND_ENTRIES]
            .map(|table| self.load(vm, helpers::HEAP + table + *VEC_START));
        let place = self.index(rows, class);
        let row = self.load(place, 0);
        let row = self.ins().iadd(entries, row);
        self.load(row, column(lookup.name) * size_of::<SendEntry>() + offset)
    }

    /// Calls whichever of these targets the member has.
    pub fn dispatch(
        &mut self,
        site: CallSite,
        lookup: Lookup,
        targets: &[u64],
        args: &[Val],
    ) -> Step {
        let targets = targets
            .iter()
            .map(|&target| Target(target))
            .filter(|&target| target != Target::OTHER);
        let location = |target| Location::Member(lookup.class, lookup.name, target);
        if let Some(target) = targets
            .clone()
            .find(|&target| self.recall(location(target)).is_some())
        {
            return self.call_member(site, lookup, target, args);
        }
        let actual = self.entry_part(lookup, offset_of!(SendEntry, target));
        for target in targets {
            let same = self.equals(actual, target.0);
            self.fork(same, true, |this| {
                this.note(location(target), Val::NIL);
                this.call_member(site, lookup, target, args)
            });
        }
        self.miss_member(lookup, actual)
    }

    /// An entry that is vacant is filled in for the next time.
    fn miss_member(&mut self, lookup: Lookup, actual: Ssa) -> Step {
        let (is_vacant, miss) = (self.equals(actual, Target::VACANT.0), self.miss_block());
        self.make_cold();
        self.stay_if(is_vacant, true, miss);
        let place = self.word(u64::from(lookup.name.0) << 32 | column(lookup.name) as u64);
        let args = [self.vm, self.class_word(lookup), place];
        self.call_aside(helpers::look_up as _, args);
        Err(self.miss())
    }

    /// Does what an entry with this target says. The receiver is the first argument.
    fn call_member(
        &mut self,
        site: CallSite,
        lookup: Lookup,
        target: Target,
        args: &[Val],
    ) -> Step {
        let (receiver, rest) = (self.sharpen(args[0]), &args[1..]);
        let (details, number) = (self.site().details.all(), (target.0 >> 3) as u32);
        let with_first = |first: Val| [&[first], rest].concat();
        let args = match target.0 & Target::TAG {
            _ if target == Target::RECEIVER => {
                let args = with_first(Val::Constant(Value::ABSENT));
                return self.call_value(site, receiver, &args, details.as_deref());
            }
            Target::READER => return self.access_field(site.dst, receiver, Symbol(number), None),
            Target::NATIVE => return self.call_native(site, native_of(target), args),
            Target::GLOBAL => {
                let callee = self.read_global(Global(number))?;
                return self.call_value(site, callee, rest, details.as_deref());
            }
            Target::FUNCTION => rest.to_vec(),
            Target::CONSTRUCTOR if self.bind(routine_of(target), args).is_some() => {
                let class = self.expect_object(receiver, Fact::Of(Kind::Class))?;
                with_first(self.instantiate(class))
            }
            Target::CONSTRUCTOR => return self.slow_path(site.dst),
            _ => args.to_vec(),
        };
        let routine = routine_of(target);
        let closure = match routine.captured.is_empty() {
            true => Val::Constant(routine.value()),
            false => Val::Boxed(
                self.entry_part(lookup, offset_of!(SendEntry, callee)),
                Fact::Closure(routine),
            ),
        };
        self.call_routine(site, routine, closure, &args)
    }

    /// Guards that it is an integer, a float or an object, if that is all that it has been.
    fn expect_kinds(&mut self, val: Val, kinds: Kinds) -> Step<Val> {
        match kinds {
            _ if !matches!(val, Val::Boxed(_, Fact::Nothing)) => Ok(val),
            Kinds::INT => self.expect(val, Shape::Int),
            Kinds::FLOAT => self.expect(val, Shape::Float),
            _ if kinds.within(Kinds::OBJECT) => self.expect(val, Shape::Boxed(Fact::Object)),
            _ => Ok(val),
        }
    }
}
