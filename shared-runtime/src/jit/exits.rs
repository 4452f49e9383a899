//! Guards, and leaving compiled code.
//!
//! To leave, the innermost frame writes its live registers to the guest stack and jumps to its `unwind`
//! block, which does the same for the frame beneath. The unit then returns zero, and so does each compiled
//! caller in turn.
//!
//! A failed guess may as well leave from an earlier instruction, if nothing has been changed since. So guards
//! share one exit, the *checkpoint*, until the next store or call.

use std::sync::atomic::Ordering;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, InstBuilder};

use super::assembler::{Ssa, TRUSTED};
use super::graph::uses;
use super::state::Edge;
use super::translate::{Step, Translator, Unreachable};
use super::values::Val;
use crate::code::{Op, Operator, Reg};
use crate::heap::{Kinds, Value, offsets};
use crate::vm::helpers::{self, HEADER};
use crate::vm::tier::{Exit, Reason};

/// From this generation on each instruction has its own exit, so that the one that keeps failing is found.
const PRECISE_GENERATION: u8 = 2;

impl Translator<'_> {
    /// Runs `fast`. If any of its guards fails, `missed` takes over, with the registers as they were.
    pub fn guarded<T>(
        &mut self,
        fast: impl FnOnce(&mut Self) -> Step<T>,
        missed: impl FnOnce(&mut Self) -> Step,
    ) -> Step<T> {
        let (outer, before) = (self.miss.take(), self.state.clone());
        let result = fast(self);
        if let Some(miss) = std::mem::replace(&mut self.miss, outer) {
            let (block, after) = (self.current(), std::mem::replace(&mut self.state, before));
            self.switch_to(miss);
            let _ = missed(self);
            self.switch_to(block);
            self.state = after;
        }
        result
    }

    /// Runs `case`, and carries on along the paths on which one of its guards fails.
    pub fn attempt(&mut self, case: impl FnOnce(&mut Self) -> Step) {
        let otherwise = Edge {
            block: self.block(),
            state: self.state.clone(),
        };
        let outer = self.miss.replace(otherwise.block);
        let _ = case(self);
        self.miss = outer;
        self.take_edge(otherwise);
    }

    /// Runs `fast`, which covers what the instruction has been seen to do. Anything else goes to `slow` if
    /// that is `expected`, and is otherwise a failed guess.
    pub fn speculate(
        &mut self,
        expected: bool,
        fast: impl FnOnce(&mut Self) -> Step,
        slow: impl FnOnce(&mut Self) -> Step,
    ) -> Step {
        if expected || self.site().was_slow() {
            return self.guarded(fast, slow);
        }
        if self.site().operand(0) == Kinds::NONE && self.needs_feedback() {
            return Err(self.wrong_guess());
        }
        let checkpoint = self.checkpoint();
        let outer = self.miss.replace(checkpoint);
        let result = fast(self);
        self.miss = outer;
        result
    }

    fn checkpoint(&mut self) -> Block {
        self.state.checkpoint.unwrap_or_else(|| {
            let (block, unit) = (self.cold_block(), self.unit);
            self.aside(block, |this| {
                this.exit(this.frame().at, Reason::Guess(unit, None))
            });
            self.state.checkpoint = Some(block).filter(|_| self.is_bold());
            block
        })
    }

    /// Whether the unit has been discarded seldom enough to go on making guesses that feedback cannot correct.
    pub fn is_bold(&self) -> bool {
        self.unit
            .routine
            .site(self.unit.at)
            .generation
            .load(Ordering::Relaxed)
            < PRECISE_GENERATION
    }

    /// Whether the instruction must have run for us to know what to do. Cold code is left out this way.
    fn needs_feedback(&self) -> bool {
        !matches!(
            self.current_op(),
            Op::Test { .. } | Op::LoopLess { .. } | Op::GetGlobal { .. }
        )
    }

    pub fn wrong_guess(&mut self) -> Unreachable {
        let checkpoint = self.checkpoint();
        self.jump(checkpoint, &[]);
        Unreachable
    }

    pub fn miss_block(&mut self) -> Block {
        let block = self.miss.unwrap_or_else(|| self.cold_block());
        *self.miss.insert(block)
    }

    pub fn guard(&mut self, condition: Ssa, sense: bool) {
        let miss = self.miss_block();
        self.stay_if(condition, sense, miss);
    }

    /// A guard that always fails. If it is the only one, what follows is no colder than this is.
    pub fn miss(&mut self) -> Unreachable {
        let miss = self.miss.unwrap_or_else(|| self.block());
        self.miss = Some(miss);
        self.jump(miss, &[]);
        Unreachable
    }

    /// Leaves before the instruction at `target`, if the fuel has run out.
    pub fn safepoint(&mut self, target: u32) {
        let (vm, offset) = (self.vm, (helpers::HEAP + offsets::HEAP_FUEL) as i32);
        let fuel = self.ins().load(I32, TRUSTED, vm, offset);
        let fuel = self.ins().iadd_imm_s(fuel, -1);
        self.ins().store(TRUSTED, fuel, vm, offset);
        let (empty, out) = (
            self.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, 0),
            self.cold_block(),
        );
        self.stay_if(empty, false, out);
        self.aside(out, |this| this.exit(target, Reason::Refuel));
    }

    /// Hands the current instruction to the interpreter, if a cancellation is waiting for a cleanup to end.
    pub fn leave_if_cleanups_are_watched(&mut self) {
        let vm = self.vm;
        let offset = helpers::WATCHES_CLEANUPS as i32;
        let watched = self.ins().uload8(I32, TRUSTED, vm, offset);
        let out = self.cold_block();
        self.stay_if(watched, false, out);
        let at = self.frame().at;
        self.aside(out, |this| this.exit(at, Reason::Interpret));
    }

    /// Hands the instruction at `at` to the interpreter.
    pub fn exit(&mut self, at: u32, reason: Reason) -> Unreachable {
        let (block, graph) = (self.current(), self.frame().graph.clone());
        if self.cursor.func.layout.entry_block() != Some(block)
            && self.cursor.func.layout.first_inst(block).is_none()
        {
            self.cursor.func.layout.set_cold(block);
        }
        self.write_registers(graph.live_at(at).ones());
        self.write_held();
        self.record_exit(at, reason);
        self.unwind()
    }

    pub fn record_exit(&mut self, at: u32, reason: Reason) {
        let exit = self.known.keep(Exit { at, reason });
        let (vm, base, exit) = (self.vm, self.slot_address(0), self.address(exit));
        self.store(base, vm, helpers::STACK_BASE);
        self.store(exit, vm, helpers::EXIT);
    }

    /// Writes back what must outlast the current instruction, and then the frames beneath.
    fn leave(&mut self) -> Unreachable {
        self.write_registers(self.frame().graph.live_after(self.frame().at).ones());
        self.write_held();
        self.unwind()
    }

    /// These differ from one exit to the next, so the `unwind` blocks leave them alone.
    fn write_held(&mut self) {
        for (index, (base, slot)) in self.held_in.clone().into_iter().enumerate() {
            let boxed = self.boxed(self.state.held[index]);
            self.store(boxed, base, slot * size_of::<Value>());
        }
    }

    pub fn unwind(&mut self) -> Unreachable {
        let unwind = self.frame().unwind.unwrap_or_else(|| self.cold_block());
        self.frame_mut().unwind = Some(unwind);
        self.jump(unwind, &[]);
        Unreachable
    }

    /// The address of a slot, counted from the innermost frame's base.
    pub fn slot_address(&mut self, slot: usize) -> Ssa {
        let (base, bytes) = (
            self.frame().base,
            (self.frame().offset + slot) * size_of::<Value>(),
        );
        self.ins().iadd_imm_s(base, bytes as i64)
    }

    pub fn write_slot(&mut self, slot: usize, val: Val) {
        let (base, slot, boxed) = (
            self.frame().base,
            self.frame().offset + slot,
            self.boxed(val),
        );
        self.slots = self.slots.max(slot + 1);
        self.store(boxed, base, slot * size_of::<Value>());
    }

    pub fn write_registers(&mut self, registers: impl IntoIterator<Item = usize>) {
        registers
            .into_iter()
            .for_each(|register| self.write_slot(register, self.state.registers[register]));
    }

    /// Writes a frame's link, and its closure if one is given. Its base is `offset` slots from the first frame's.
    pub fn write_header(&mut self, offset: usize, link: Value, closure: Option<Val>) {
        let base = self.frame().base;
        for (slot, val) in (offset - HEADER..).zip([Val::Constant(link)].into_iter().chain(closure))
        {
            let boxed = self.boxed(val);
            self.store(boxed, base, slot * size_of::<Value>());
        }
    }

    /// Makes the guest stack walkable, as it must be for a trace or a switch. Registers and captures can wait.
    pub fn link_frames(&mut self) {
        self.refuse_fiber();
        if !std::mem::replace(&mut self.state.linked, true) {
            let headers: Vec<_> = self
                .frames
                .iter()
                .filter_map(|f| Some((f.offset, f.link?, f.routine)))
                .collect();
            for (offset, link, routine) in headers {
                self.write_header(offset, link, Some(Val::Constant(routine.stand_in())));
            }
        }
    }

    /// Calls a helper that cannot raise, call or park.
    pub fn help(&mut self, helper: *const (), args: &[Ssa]) -> Ssa {
        let (helper, args) = (self.address(helper), [&[self.vm], args].concat());
        self.call(helper, &args)
    }

    /// Calls a helper that can, and ends the instruction with its result.
    pub fn finish_with_helper(&mut self, dst: Reg, helper: *const (), args: &[Ssa]) -> Step {
        self.link_frames();
        let (vm, base) = (self.vm, self.slot_address(0));
        let pc = self.next_pc();
        let pc = self.address(pc);
        self.store(base, vm, helpers::STACK_BASE);
        self.store(pc, vm, helpers::STACK_PC);
        let result = self.help(helper, args);
        self.finish_or_leave(dst, result)
    }

    pub fn next_pc(&self) -> *const Op {
        self.frame()
            .routine
            .entry()
            .wrapping_add(self.frame().at as usize + 1)
    }

    /// Zero means that whatever was called has left, and so must we.
    pub fn finish_or_leave(&mut self, dst: Reg, result: Ssa) -> Step {
        let left = self.cold_block();
        self.stay_if(result, true, left);
        self.aside(left, Self::leave);
        self.called_out();
        if self.current_op().never_returns() {
            return Err(self.exit(self.frame().at, Reason::Interpret));
        }
        self.finish(dst, Val::unknown(result))
    }

    /// Has the VM run an instruction that is not an operator.
    pub fn slow_path(&mut self, dst: Reg) -> Step {
        self.write_registers(uses(self.current_op()).into_iter().map(usize::from));
        self.finish_with_helper(dst, helpers::slow_path as _, &[])
    }

    /// Has the VM apply an operator.
    pub fn operate(&mut self, dst: Reg, operator: Operator, operands: &[Val]) -> Step {
        let mut args = vec![self.word(operator as u64), self.word(operands.len() as u64)];
        args.extend(
            (0..3).map(|index| self.boxed(operands.get(index).copied().unwrap_or(Val::NIL))),
        );
        self.finish_with_helper(dst, helpers::operate as _, &args)
    }
}
