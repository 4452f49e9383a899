//! Calls: inlined, direct, or through the VM.

use std::hash::BuildHasher;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use foldhash::fast::FixedState;

use super::assembler::Ssa;
use super::graph::{is_compilable, linked, uses};
use super::state::{Edge, State};
use super::translate::{Frame, Step, Translator, Unreachable};
use super::values::{Fact, Shape, Val};
use crate::code::{Intrinsic, KEYED, Op, Reg, Symbol};
use crate::heap::{Kind, Routine, Target, Value, offsets};
use crate::vm::helpers::{self, HEADER};
use crate::vm::tier::REGISTER_ARGS;

/// In instructions, tails included: the largest routine to inline, and the most to inline in one unit.
const MAX_INLINED: usize = 120;
const INLINING_BUDGET: usize = 700;
/// A routine this small is inlined even when the budget is spent, as a call would be no shorter.
const TRIVIAL: usize = 8;
/// A routine this small is inlined in itself twice, and any other once.
const SMALL_RECURSION: usize = 24;
const MAX_FRAMES: usize = 10;

/// The call instruction that is being translated.
#[derive(Clone, Copy)]
pub struct CallSite {
    pub dst: Reg,
    pub window: Reg,
}

impl Translator<'_> {
    pub fn arguments(&self, window: Reg, count: u32) -> Vec<Val> {
        (window + HEADER as Reg..)
            .take((count & !KEYED) as usize)
            .map(|register| self.get(register))
            .collect()
    }

    /// `Call`, `CallGlobal` and `CallConstant`.
    pub fn call_op(
        &mut self,
        dst: Reg,
        window: Reg,
        count: u32,
        callee: impl FnOnce(&mut Self) -> Step<Val>,
    ) -> Step {
        let targets = self.site().targets.all();
        let fast = |this: &mut Self| {
            let callee = callee(this)?;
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
    pub fn guarded_call(&mut self, dst: Reg, fast: impl FnOnce(&mut Self) -> Step) -> Step {
        let site = self.site();
        let foreseen = site
            .targets
            .all()
            .is_some_and(|targets| !targets.contains(&Target::OTHER.0))
            && site
                .details
                .all()
                .is_some_and(|details| !details.contains(&Target::OTHER.0))
            && site.shapes().is_some();
        self.speculate(!foreseen, fast, |this| this.slow_path(dst))
    }

    /// `targets` is what the callee has been seen to be, unless that is too many things.
    pub fn call_value(
        &mut self,
        site: CallSite,
        callee: Val,
        args: &[Val],
        targets: Option<&[u64]>,
    ) -> Step {
        if let Some(routine) = callee.routine() {
            return self.call_routine(site, routine, callee, args);
        }
        if let Val::Constant(native) = callee {
            return self.call_native(site, native, args);
        }
        let Some(targets) = targets else {
            return self.call_any_closure(site, callee, args);
        };
        let (classes, functions): (Vec<u64>, Vec<u64>) = (targets.iter())
            .filter(|&&target| target != Target::OTHER.0)
            .partition(|&&target| target & Target::TAG == Target::CONSTRUCTOR);
        let last = functions.split_last().filter(|_| classes.is_empty());
        for &target in last.map_or(&functions[..], |(_, others)| others) {
            self.attempt(|this| this.call_if(site, Target(target), callee, args));
        }
        match last {
            Some((&target, _)) => self.call_if(site, Target(target), callee, args),
            None if classes.is_empty() => Err(self.miss()),
            None => {
                let class = self.expect_kind(callee, Kind::Class)?;
                let lookup = self.look_up(class, Symbol::CALL)?;
                self.dispatch(site, lookup, &classes, &[&[class], args].concat())
            }
        }
    }

    fn call_if(&mut self, site: CallSite, target: Target, callee: Val, args: &[Val]) -> Step {
        if target.0 & Target::TAG == Target::ROUTINE {
            let closure = self.expect(callee, Shape::Boxed(Fact::Closure(routine_of(target))))?;
            return self.call_routine(site, routine_of(target), closure, args);
        }
        let boxed = self.boxed(callee);
        let same = self.equals(boxed, target.0);
        self.guard(same, true);
        self.call_native(site, native_of(target), args)
    }

    pub fn call_native(&mut self, site: CallSite, callee: Value, args: &[Val]) -> Step {
        let Some(body) = self
            .stand_ins(args)
            .and_then(|args| callee.as_native()?.direct_for(&args))
        else {
            return self.slow_path(site.dst);
        };
        let (feedback, passed) = (self.site(), args.get(1).copied().unwrap_or(Val::NIL));
        match callee
            .as_native()
            .and_then(|native| native.intrinsic)
            .filter(|&it| feedback.has_seen(it))
        {
            None => {}
            Some(Intrinsic::Resume) if self.is_bold() => self.inline_resume(site, args[0], passed),
            Some(Intrinsic::Resume) => {}
            Some(Intrinsic::Yield) => self.inline_yield(passed)?,
            Some(intrinsic) if feedback.was_uncovered() => {
                self.attempt(|this| this.intrinsic(site, intrinsic, args))
            }
            Some(intrinsic) => return self.intrinsic(site, intrinsic, args),
        }
        let first = usize::from(site.window) + HEADER;
        (first..)
            .zip(args)
            .for_each(|(slot, &arg)| self.write_slot(slot, arg));
        let args = [
            self.address(body as *const ()),
            self.slot_address(first),
            self.word(args.len() as u64),
        ];
        self.finish_with_helper(site.dst, helpers::call_native as _, &args)
    }

    pub fn call_routine(
        &mut self,
        site: CallSite,
        routine: &'static Routine,
        closure: Val,
        args: &[Val],
    ) -> Step {
        let Some(args) = self.bind(routine, args) else {
            return self.slow_path(site.dst);
        };
        if self.should_inline(routine) {
            return self.inline(site, routine, closure, args);
        }
        let routine = self.address(routine);
        self.call_code(site, closure, routine, &args)
    }

    /// The arguments as the VM would match them: their keys, and for the others their indexes. A key that has
    /// come round a loop or from the interpreter is no longer known, and then this gives `None`.
    fn stand_ins(&self, args: &[Val]) -> Option<Vec<Value>> {
        let key = |arg: &Val| {
            if let Val::Constant(key) = *arg {
                key.as_key().and(Some(key))
            } else {
                None
            }
        };
        let all_known = !self.current_op().has_keys() || self.keys_are_known();
        all_known.then(|| {
            args.iter()
                .enumerate()
                .map(|(index, arg)| key(arg).unwrap_or(Value::count(index)))
                .collect()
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
    pub fn bind(&self, routine: &Routine, args: &[Val]) -> Option<Vec<Val>> {
        let (matched, _) = helpers::match_up(&routine.signature, &self.stand_ins(args)?).ok()?;
        let arg = |&matched: &Value| {
            matched
                .as_index()
                .map_or(Val::Constant(matched), |index| args[index])
        };
        routine
            .signature
            .rest
            .is_none()
            .then(|| matched.iter().map(arg).collect())
    }

    fn call_any_closure(&mut self, site: CallSite, callee: Val, args: &[Val]) -> Step {
        let closure = self.expect_object(callee, Fact::Object)?;
        let is_closure = self.has_kind(closure, Kind::Closure);
        self.guard(is_closure, true);
        let routine = self.load(closure, offsets::BODY);
        self.call_unknown(site, closure, routine, args)
    }

    /// Mirrors `Routine::takes_as_is`.
    pub fn call_unknown(
        &mut self,
        site: CallSite,
        closure: Ssa,
        routine: Ssa,
        args: &[Val],
    ) -> Step {
        let [least, spare] = [offsets::ROUTINE_LEAST_ARGS, offsets::ROUTINE_SPARE_ARGS]
            .map(|at| self.load_narrow(I32, routine, at));
        if self.current_op().has_keys() {
            return self.slow_path(site.dst);
        }
        let count = self.word(args.len() as u64);
        let extra = self.ins().isub(count, least);
        let fits = self
            .ins()
            .icmp(IntCC::UnsignedLessThanOrEqual, extra, spare);
        self.fork(fits, false, |this| this.slow_path(site.dst));
        self.call_code(site, Val::Boxed(closure, Fact::Object), routine, args)
    }

    /// Calls a routine's compiled code, or its stand-in.
    fn call_code(&mut self, site: CallSite, closure: Val, routine: Ssa, args: &[Val]) -> Step {
        let distance = usize::from(site.window) + HEADER;
        let (offset, link) = (
            self.frame().offset + distance,
            helpers::make_link(self.next_pc(), distance),
        );
        self.slots = self.slots.max(offset + args.len());
        self.link_frames();
        self.write_header(offset, link, Some(closure));
        (distance..)
            .zip(args)
            .skip(REGISTER_ARGS)
            .for_each(|(slot, &arg)| self.write_slot(slot, arg));
        let mut words = vec![self.vm, self.slot_address(distance)];
        // The code ignores the registers of arguments that its routine does not take.
        words.extend(args.iter().take(REGISTER_ARGS).map(|&arg| self.boxed(arg)));

        let code = self.load(routine, offsets::ROUTINE_ENTRY_CODE);
        let result = self.call(code, &words);
        self.finish_or_leave(site.dst, result)
    }

    pub fn should_inline(&self, routine: &'static Routine) -> bool {
        let size = routine.ops.len();
        let recursions = self
            .frames
            .iter()
            .filter(|frame| std::ptr::eq(frame.routine, routine))
            .count();
        let affordable = size <= MAX_INLINED && self.inlined_instructions + size <= INLINING_BUDGET;
        (size <= TRIVIAL || affordable && !self.is_cold())
            && recursions < if size <= SMALL_RECURSION { 3 } else { 2 }
            && self.frames.len() < MAX_FRAMES
            && is_compilable(routine)
    }

    /// The `path` of a frame that the current instruction starts.
    pub fn path_to(&self, routine: &'static Routine) -> u64 {
        FixedState::default().hash_one((
            self.frame().path,
            self.frame().at,
            std::ptr::from_ref(routine),
        ))
    }

    fn inline(
        &mut self,
        site: CallSite,
        routine: &'static Routine,
        closure: Val,
        mut registers: Vec<Val>,
    ) -> Step {
        let distance = usize::from(site.window) + HEADER;
        let (offset, link) = (
            self.frame().offset + distance,
            helpers::make_link(self.next_pc(), distance),
        );
        let (closure, base) = (self.sharpen(closure), self.frame().base);
        let mut frame = Frame::new(routine, self.known.graph(routine), closure, base);
        (frame.offset, frame.link, frame.path) = (offset, Some(link), self.path_to(routine));
        self.slots = self.slots.max(offset + usize::from(routine.registers));
        registers.resize(routine.registers.into(), Val::NIL);
        let real_closure = Some(closure).filter(|closure| !matches!(closure, Val::Virtual(..)));
        self.run_inlined(site, frame, registers, 0, 0, |this| {
            this.write_header(offset, link, real_closure)
        });
        Err(Unreachable)
    }

    /// Translates a frame above the current one, and ends the instruction on each path that returns from it.
    /// `connect` runs where the code leaves, once that frame has been written back.
    ///
    /// If it is on another stack, `own_slots` is what `slots` was for this one. Gives what it is for that one.
    pub fn run_inlined(
        &mut self,
        site: CallSite,
        mut frame: Frame,
        mut registers: Vec<Val>,
        entry: u32,
        own_slots: usize,
        connect: impl FnOnce(&mut Self),
    ) -> usize {
        self.inlined_instructions += frame.routine.ops.len();
        let (outer_held, live) = (
            self.state.held.len(),
            self.frame().graph.live_after(self.frame().at),
        );
        let (held, plain): (Vec<usize>, Vec<usize>) = live
            .ones()
            .partition(|&register| matches!(self.state.registers[register], Val::Virtual(..)));
        for &register in &held {
            self.held_in
                .push((self.frame().base, self.frame().offset + register));
            self.state.held.push(self.state.registers[register]);
        }
        if let Val::Virtual(..) = frame.closure {
            frame.held_closure = Some(self.state.held.len());
            self.held_in.push((frame.base, frame.offset - 1));
            self.state.held.push(frame.closure);
        }
        registers
            .iter_mut()
            .for_each(|val| *val = self.sharpen(*val));
        let registers = std::mem::replace(&mut self.state.registers, registers);
        let (miss, linked, is_fiber) = (
            self.miss.take(),
            std::mem::take(&mut self.state.linked),
            frame.fiber.is_some(),
        );
        self.frames.push(frame);
        self.run(entry);
        let Frame {
            unwind, returns, ..
        } = self.frames.pop().expect("it was pushed above");
        let slots = if is_fiber {
            std::mem::replace(&mut self.slots, own_slots)
        } else {
            self.slots
        };
        self.miss = miss;
        self.held_in.truncate(outer_held);

        if let Some(block) = unwind {
            self.take_edge(Edge {
                block,
                state: State {
                    registers: registers.clone(),
                    ..State::default()
                },
            });
            connect(self);
            self.write_registers(plain);
            self.unwind();
        }
        for (edge, result) in returns {
            self.take_edge(edge);
            (self.state.registers, self.state.linked) =
                (registers.clone(), linked || self.state.linked);
            let kept = self.state.held.split_off(outer_held);
            held.iter()
                .zip(kept)
                .for_each(|(&register, val)| self.state.registers[register] = val);
            let _ = self.finish(site.dst, result);
        }
        slots
    }
}

pub fn routine_of(target: Target) -> &'static Routine {
    // SAFETY: callers pass only a target whose tag says that it is a routine.
    unsafe { linked(target.0 & !Target::TAG) }
}

pub fn native_of(target: Target) -> Value {
    // SAFETY: callers pass only a target that is a native's value.
    unsafe { Value::from_bits(target.0) }
}
