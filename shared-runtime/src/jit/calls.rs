//! Calls and sends: inlined, direct, or through the VM.

use std::hash::BuildHasher;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I16, I32};
use foldhash::fast::FixedState;

use super::assembler::Ssa;
use super::graph::{is_compilable, linked, uses};
use super::translate::{Frame, State, Step, Translator, Unreachable};
use super::values::{Fact, Val};
use crate::code::{Global, KEYED, Op, Reg, Symbol};
use crate::heap::offsets::{self, VEC};
use crate::heap::{Kind, Kinds, Routine, SendCache, SendEntry, Target, Value};
use crate::vm::helpers::{self, HEADER};
use crate::vm::tier::REGISTER_ARGS;

/// In instructions, tails included: the largest routine to inline, and the most to inline in one unit.
const MAX_INLINED: usize = 120;
const INLINING_BUDGET: usize = 700;
/// A routine this small is inlined even when the budget is spent, as a call would be no shorter.
const TRIVIAL: usize = 8;
const MAX_FRAMES: usize = 8;

/// The call instruction that is being translated.
#[derive(Clone, Copy)]
struct CallSite {
    dst: Reg,
    window: Reg,
}

impl Translator<'_> {
    fn arguments(&self, window: Reg, count: u32) -> Vec<Val> {
        self.state.registers[usize::from(window) + HEADER..][..(count & !KEYED) as usize].to_vec()
    }

    /// `Call`, `CallGlobal` and `CallConstant`.
    pub fn call_op(
        &mut self,
        dst: Reg,
        window: Reg,
        count: u32,
        callee: impl FnOnce(&mut Self) -> Val,
    ) -> Step {
        let targets = self.site().targets.all();
        let fast = |this: &mut Self| {
            let callee = callee(this);
            this.call_value(
                CallSite { dst, window },
                callee,
                &this.arguments(window, count),
                targets.as_deref(),
            )
        };
        self.guarded_call(dst, fast)
    }

    /// A call that the VM must make is no failed guess, if the feedback could not have foreseen better.
    fn guarded_call(&mut self, dst: Reg, fast: impl FnOnce(&mut Self) -> Step) -> Step {
        let site = self.site();
        let foreseen = site.targets.all().is_some_and(|targets| !targets.contains(&Target::OTHER.0))
            && site.details.all().is_some_and(|details| !details.contains(&Target::OTHER.0));
        self.speculate(!foreseen, fast, |this| this.slow_path(dst))
    }

    /// `targets` is what the callee has been seen to be, unless that is too many things.
    fn call_value(&mut self, site: CallSite, callee: Val, args: &[Val], targets: Option<&[u64]>) -> Step {
        if let Some(routine) = callee.routine() {
            return self.call_routine(site, routine, callee, args);
        }
        if let Val::Constant(native) = callee {
            return self.call_native(site, native, args);
        }
        let Some(targets) = targets else { return self.call_any_closure(site, callee, args) };
        for &target in targets.iter().filter(|&&target| target != Target::OTHER.0) {
            // Each guess falls through to the next, and the last to whatever a miss does.
            let (otherwise, state) = (self.block(), self.state.clone());
            let missed = |this: &mut Self| {
                this.jump(otherwise, &[]);
                Err(Unreachable)
            };
            let _ = self.guarded(|this| this.call_if(site, Target(target), callee, args), missed);
            self.switch_to(otherwise);
            self.state = state;
        }
        Err(self.miss())
    }

    fn call_if(&mut self, site: CallSite, target: Target, callee: Val, args: &[Val]) -> Step {
        match target.0 & Target::TAG {
            Target::ROUTINE => {
                let routine = routine_of(target);
                let closure = self.expect_object(callee, Fact::Closure(routine))?;
                self.call_routine(site, routine, Val::Boxed(closure, Fact::Closure(routine)), args)
            }
            Target::NATIVE => {
                let boxed = self.boxed(callee);
                let same = self.equals(boxed, target.0);
                self.guard(same, true);
                self.call_native(site, native_of(target), args)
            }
            _ => {
                let entry = self.look_up(callee, Symbol::CALL)?;
                let actual = self.load(entry, std::mem::offset_of!(SendEntry, target));
                let same = self.equals(actual, target.0);
                self.guard(same, true);
                self.call_member(site, target, entry, &[&[callee], args].concat())
            }
        }
    }

    pub fn send(&mut self, dst: Reg, window: Reg, count: u32, name: Symbol) -> Step {
        let (site, targets) = (CallSite { dst, window }, self.site().targets.all());
        self.guarded_call(dst, |this| {
            if targets.as_deref() == Some(&[Target::OTHER.0]) {
                return Err(this.miss());
            }
            let entry = this.look_up(this.get(window + HEADER as Reg), name)?;
            let (args, actual) =
                (this.arguments(window, count), this.load(entry, std::mem::offset_of!(SendEntry, target)));
            let Some(targets) = &targets else {
                let tag = this.ins().band_imm_u(actual, Target::TAG as i64);
                this.guard(tag, false);
                let closure = this.load(entry, std::mem::offset_of!(SendEntry, callee));
                return this.call_unknown(site, closure, actual, &args);
            };
            this.dispatch(site, targets, entry, actual, &args)
        })
    }

    /// An operator that has been seen to call a method of its left operand. The frame goes above our own.
    pub fn overload(&mut self, dst: Reg, name: Symbol, operands: [Val; 2]) -> Step {
        let site = CallSite { dst, window: self.frame().routine.registers };
        let Some(targets) = self.site().targets.all() else { return self.slow_path(dst) };
        let object = self.expect_object(operands[0], Fact::Object)?;
        let is_instance = self.has_kind(object, Kind::Instance);
        self.guard(is_instance, true);
        let entry = self.look_up(Val::Boxed(object, Fact::Object), name)?;
        let actual = self.load(entry, std::mem::offset_of!(SendEntry, target));
        self.dispatch(site, &targets, entry, actual, &operands)
    }

    fn dispatch(&mut self, site: CallSite, targets: &[u64], entry: Ssa, actual: Ssa, args: &[Val]) -> Step {
        for &target in targets.iter().filter(|&&target| target != Target::OTHER.0) {
            let same = self.equals(actual, target);
            self.fork(same, true, |this| this.call_member(site, Target(target), entry, args));
        }
        Err(self.miss())
    }

    /// The address of the `SendEntry` for a receiver and a name.
    fn look_up(&mut self, receiver: Val, name: Symbol) -> Step<Ssa> {
        let (vm, kinds) = (self.vm, receiver.kinds(self.site().operand(0)));
        let class = match receiver.class() {
            Some(class) => self.word(class.0.into()),
            None if kinds.within(Kinds::OBJECT) || receiver.is_object() == Some(true) => {
                let object = self.expect_object(receiver, Fact::Object)?;
                self.load_narrow(I32, object, offsets::CLASS)
            }
            None => {
                let boxed = self.boxed(receiver);
                self.help(helpers::class_of as _, &[boxed])
            }
        };
        let hash = self.ins().bxor_imm_u(class, i64::from(SendCache::salt(name)));
        let mask = self.load(vm, helpers::HEAP + offsets::HEAP_SENDS_MASK);
        let index = self.ins().band(hash, mask);
        let offset = self.ins().imul_imm_u(index, size_of::<SendEntry>() as i64);
        let entries = self.load(vm, helpers::HEAP + offsets::HEAP_SENDS + VEC.start);
        let entry = self.ins().iadd(entries, offset);
        let key = self.ins().bor_imm_s(class, SendCache::key(crate::code::ClassId(0), name) as i64);
        let held = self.load(entry, std::mem::offset_of!(SendEntry, key));
        let hit = self.ins().icmp(IntCC::Equal, held, key);
        Ok(self.unless(hit, entry, |this| {
            let name = this.word(name.0.into());
            this.call_aside(helpers::look_up as _, [vm, class, name])
        }))
    }

    /// Does what a cache entry with this target says. The receiver is the first argument.
    fn call_member(&mut self, site: CallSite, target: Target, entry: Ssa, args: &[Val]) -> Step {
        let (receiver, rest) = (args[0], &args[1..]);
        let details = self.site().details.all();
        let with_first = |first: Val| [&[first], rest].concat();
        let args = match target.0 & Target::TAG {
            _ if target == Target::READER => return self.read(site.dst, receiver, entry),
            _ if target == Target::RECEIVER => {
                return self.call_value(
                    site,
                    receiver,
                    &with_first(Val::Constant(Value::ABSENT)),
                    details.as_deref(),
                );
            }
            Target::NATIVE => return self.call_native(site, native_of(target), args),
            Target::GLOBAL => {
                let callee = self.read_global(Global((target.0 >> 3) as u32));
                return self.call_value(site, callee, rest, details.as_deref());
            }
            Target::FUNCTION => rest.to_vec(),
            Target::CONSTRUCTOR if self.bind(routine_of(target), args).is_some() => {
                let class = self.expect_class(receiver)?;
                with_first(self.instantiate(class))
            }
            Target::CONSTRUCTOR => return self.slow_path(site.dst),
            _ => args.to_vec(),
        };
        let routine = routine_of(target);
        let closure = match routine.captured.is_empty() {
            true => Val::Constant(routine.value()),
            false => {
                Val::Boxed(self.load(entry, std::mem::offset_of!(SendEntry, callee)), Fact::Closure(routine))
            }
        };
        self.call_routine(site, routine, closure, &args)
    }

    fn read(&mut self, dst: Reg, receiver: Val, entry: Ssa) -> Step {
        let object = self.expect_object(receiver, Fact::Object)?;
        let (actual, expected) = (
            self.load_narrow(I16, object, offsets::LAYOUT),
            self.load_narrow(I16, entry, std::mem::offset_of!(SendEntry, layout)),
        );
        let same = self.ins().icmp(IntCC::Equal, actual, expected);
        self.guard(same, true);
        let slot = self.load_narrow(I16, entry, std::mem::offset_of!(SendEntry, slot));
        let bytes = self.ins().ishl_imm_u(slot, 3);
        let address = self.ins().iadd(object, bytes);
        self.finish_with_load(dst, address, offsets::BODY)
    }

    fn call_native(&mut self, site: CallSite, callee: Value, args: &[Val]) -> Step {
        let Some(native) = self.stand_ins(args).and_then(|args| callee.as_native()?.direct_for(&args)) else {
            return self.slow_path(site.dst);
        };
        let first = usize::from(site.window) + HEADER;
        (first..).zip(args).for_each(|(slot, &arg)| self.write_slot(slot, arg));
        let args =
            [self.address(native as *const ()), self.slot_address(first), self.word(args.len() as u64)];
        self.finish_with_helper(site.dst, helpers::call_native as _, &args)
    }

    fn call_routine(
        &mut self,
        site: CallSite,
        routine: &'static Routine,
        closure: Val,
        args: &[Val],
    ) -> Step {
        let Some(args) = self.bind(routine, args) else { return self.slow_path(site.dst) };
        if self.should_inline(routine) {
            return self.inline(site, routine, closure, args);
        }
        let routine = self.address(routine);
        self.call_code(site, closure, routine, &args)
    }

    /// The arguments as the VM would match them: their keys, and for the others their indexes. A key that has
    /// come round a loop or from the interpreter is no longer known, and then this gives `None`.
    fn stand_ins(&self, args: &[Val]) -> Option<Vec<Value>> {
        let key = |arg: &Val| if let Val::Constant(key) = *arg { key.as_key().and(Some(key)) } else { None };
        let all_known = !self.current_op().has_keys() || self.keys_are_known();
        all_known.then(|| {
            args.iter().enumerate().map(|(index, arg)| key(arg).unwrap_or(Value::count(index))).collect()
        })
    }

    /// Whether every register of the call that was last loaded with a key is still a constant.
    fn keys_are_known(&self) -> bool {
        let (routine, at) = (self.frame().routine, self.frame().at as usize);
        let args = uses(&routine.ops[at]);
        args.iter().all(|&register| {
            let written = routine.ops[..at].iter().rfind(|op| op.dst() == Some(register));
            // SAFETY: linking put an immortal value there.
            let is_key = matches!(written, Some(Op::Load { constant, .. }) if unsafe { Value::from_bits(constant.0) }.as_key().is_some());
            !is_key || matches!(self.get(register), Val::Constant(_))
        })
    }

    /// A value for each parameter, if they can be matched while compiling.
    fn bind(&self, routine: &Routine, args: &[Val]) -> Option<Vec<Val>> {
        let (matched, _) = helpers::match_up(&routine.signature, &self.stand_ins(args)?).ok()?;
        let arg = |&matched: &Value| matched.as_index().map_or(Val::Constant(matched), |index| args[index]);
        routine.signature.rest.is_none().then(|| matched.iter().map(arg).collect())
    }

    fn call_any_closure(&mut self, site: CallSite, callee: Val, args: &[Val]) -> Step {
        let closure = self.expect_object(callee, Fact::Object)?;
        let is_closure = self.has_kind(closure, Kind::Closure);
        self.guard(is_closure, true);
        let routine = self.load(closure, offsets::BODY);
        self.call_unknown(site, closure, routine, args)
    }

    /// Mirrors `Routine::takes_as_is`.
    fn call_unknown(&mut self, site: CallSite, closure: Ssa, routine: Ssa, args: &[Val]) -> Step {
        let [least, spare] = [offsets::ROUTINE_LEAST_ARGS, offsets::ROUTINE_SPARE_ARGS]
            .map(|at| self.load_narrow(I32, routine, at));
        if self.current_op().has_keys() {
            return self.slow_path(site.dst);
        }
        let count = self.word(args.len() as u64);
        let extra = self.ins().isub(count, least);
        let fits = self.ins().icmp(IntCC::UnsignedLessThanOrEqual, extra, spare);
        self.fork(fits, false, |this| this.slow_path(site.dst));
        self.call_code(site, Val::Boxed(closure, Fact::Object), routine, args)
    }

    /// Calls a routine's compiled code, or its stand-in.
    fn call_code(&mut self, site: CallSite, closure: Val, routine: Ssa, args: &[Val]) -> Step {
        let distance = usize::from(site.window) + HEADER;
        let (offset, link) = (self.frame().offset + distance, helpers::make_link(self.next_pc(), distance));
        self.slots = self.slots.max(offset + args.len());
        self.link_frames();
        self.write_header(offset, link, closure);
        (distance..).zip(args).skip(REGISTER_ARGS).for_each(|(slot, &arg)| self.write_slot(slot, arg));
        let mut words = vec![self.vm, self.slot_address(distance)];
        // The code ignores the registers of arguments that its routine does not take.
        words.extend(args.iter().take(REGISTER_ARGS).map(|&arg| self.boxed(arg)));

        let (code, stand_in) =
            (self.load(routine, offsets::ROUTINE_ENTRY_CODE), self.address(helpers::uncompiled as *const ()));
        let code = self.ins().select(code, code, stand_in);
        let result = self.call(code, &words);
        self.finish_or_leave(site.dst, result)
    }

    fn should_inline(&self, routine: &'static Routine) -> bool {
        let size = routine.ops.len();
        let recursions = self.frames.iter().filter(|frame| std::ptr::eq(frame.routine, routine)).count();
        let affordable = size <= MAX_INLINED && self.inlined_instructions + size <= INLINING_BUDGET;
        let cold = self.cursor.func.layout.is_cold(self.current());
        (size <= TRIVIAL || affordable && !cold)
            && recursions < 2
            && self.frames.len() < MAX_FRAMES
            && is_compilable(routine)
    }

    fn inline(
        &mut self,
        site: CallSite,
        routine: &'static Routine,
        closure: Val,
        mut registers: Vec<Val>,
    ) -> Step {
        let (caller, distance) = (self.frame(), usize::from(site.window) + HEADER);
        let (offset, link) = (caller.offset + distance, helpers::make_link(self.next_pc(), distance));
        let path = FixedState::default().hash_one((caller.path, caller.at, std::ptr::from_ref(routine)));
        let mut frame = Frame::new(routine, self.known.graph(routine), closure);
        (frame.offset, frame.link, frame.path) = (offset, Some(link), path);
        self.slots = self.slots.max(offset + usize::from(routine.registers));
        self.inlined_instructions += routine.ops.len();

        registers.resize(routine.registers.into(), Val::NIL);
        let (miss, state) =
            (self.miss.take(), std::mem::replace(&mut self.state, State { registers, linked: false }));
        self.frames.push(frame);
        self.run(0);
        let Some(Frame { unwind, returns, .. }) = self.frames.pop() else { return Err(Unreachable) };
        self.miss = miss;

        if let Some(unwind) = unwind {
            self.switch_to(unwind);
            self.state = state.clone();
            self.write_header(offset, link, closure);
            self.leave();
        }
        for (block, result) in returns {
            self.switch_to(block);
            self.state = state.clone();
            let _ = self.finish(site.dst, result);
        }
        Err(Unreachable)
    }
}

fn routine_of(target: Target) -> &'static Routine {
    // SAFETY: callers pass only a target whose tag says that it is a routine.
    unsafe { linked(target.0 & !Target::TAG) }
}

fn native_of(target: Target) -> Value {
    // SAFETY: callers pass only a target that is a native's value.
    unsafe { Value::from_bits(target.0) }
}
