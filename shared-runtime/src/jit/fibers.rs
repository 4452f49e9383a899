//! Inlines a fiber's next stretch, from where it is suspended to its next yield, in the code that resumes it.
//!
//! Nothing is switched. The fiber's top frame is read from its own stack and written back at the yield, and it
//! stays `Suspended` throughout. That cannot be seen, as the stretch may call nothing that is not inlined. If the
//! code leaves meanwhile, the switch is made on the way out.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I8;

use super::assembler::Ssa;
use super::calls::CallSite;
use super::translate::{Frame, Step, Translator, Unreachable};
use super::values::{Fact, Val};
use super::virtuals::WORD;
use crate::heap::{Kind, Routine, Seen, offsets};
use crate::vm::{FiberState, helpers};

impl Translator<'_> {
    pub fn is_in_fiber(&self) -> bool {
        self.frames.iter().any(|frame| frame.fiber.is_some())
    }

    /// The stretch does something that needs a real switch, so the next pass will not inline it.
    pub fn refuse_fiber(&mut self) {
        if let Some(frame) = self.frames.iter().find(|frame| frame.fiber.is_some()) {
            self.known.unsettled |= self.known.refused.insert(frame.path);
        }
    }

    /// Takes the paths on which the fiber is where it has been seen. The current path is for any other.
    pub fn inline_resume(&mut self, site: CallSite, fiber: Val, value: Val) {
        let seen = self.site().shapes().unwrap_or_default();
        let Some(&[kind]) = self
            .site()
            .details
            .all()
            .as_deref()
            .filter(|_| !self.is_in_fiber())
        else {
            return;
        };
        let routines = seen.iter().filter_map(|&seen| {
            if let Seen::Fiber(routine) = seen {
                Some(routine)
            } else {
                None
            }
        });
        for (routine, &seen) in
            routines.flat_map(|routine| seen.iter().map(move |seen| (routine, seen)))
        {
            if let Seen::Suspension(pc) = seen
                && let Some(at) = routine
                    .ops
                    .iter()
                    .position(|op| std::ptr::from_ref(op).addr() == pc)
                && self.should_inline(routine)
                && !self.known.refused.contains(&self.path_to(routine))
            {
                self.attempt(|this| {
                    let fiber = this.expect_suspended(fiber, kind, pc)?;
                    this.run_stretch(site, fiber, routine, at as u32, value)
                });
            }
        }
    }

    fn expect_suspended(&mut self, fiber: Val, kind: u64, pc: usize) -> Step<Ssa> {
        let fiber = self.expect_object(fiber, Fact::Of(Kind::Boxed))?;
        for (offset, expected) in [(offsets::BOXED_TYPE, kind), (helpers::FIBER_PC, pc as u64)] {
            let actual = self.load(fiber, offset);
            let same = self.equals(actual, expected);
            self.guard(same, true);
        }
        let is_suspended = self.holds(
            I8,
            fiber,
            helpers::FIBER_STATE,
            FiberState::Suspended as u64,
        );
        self.guard(is_suspended, true);
        Ok(fiber)
    }

    fn run_stretch(
        &mut self,
        site: CallSite,
        fiber: Ssa,
        routine: &'static Routine,
        at: u32,
        value: Val,
    ) -> Step {
        let (base, no_room) = (self.load(fiber, helpers::FIBER_BASE), self.miss_block());
        let (prologue, body) = (self.current(), self.block());
        self.switch_to(body);
        let header = self.ins().iadd_imm_s(base, -(WORD as i64));
        let closure = Val::Boxed(self.load(header, 0), Fact::Closure(routine));
        let mut frame = Frame::new(routine, self.known.graph(routine), closure, base);
        (frame.path, frame.fiber) = (self.path_to(routine), Some(fiber));
        let mut registers = vec![Val::NIL; routine.registers.into()];
        for register in frame.graph.live_at(at).ones() {
            registers[register] = Val::unknown(self.load(base, register * WORD));
        }
        routine.ops[at as usize - 1]
            .dst()
            .into_iter()
            .for_each(|dst| registers[usize::from(dst)] = value);

        let own_slots = std::mem::replace(&mut self.slots, routine.registers.into());
        let slots = self.run_inlined(site, frame, registers, at, own_slots, |this| {
            let pc = this.next_pc();
            let args = [fiber, this.slot_address(0), this.address(pc)];
            this.help(helpers::enter_fiber as _, &args);
        });

        self.switch_to(prologue);
        let (top, end) = (
            self.ins().iadd_imm_s(base, (slots * WORD) as i64),
            self.load(fiber, helpers::FIBER_END),
        );
        let fits = self.ins().icmp(IntCC::UnsignedLessThanOrEqual, top, end);
        self.ins().brif(fits, body, &[], no_room, &[]);
        Err(Unreachable)
    }

    /// Ends the stretch, if the innermost frame is that of an inlined fiber.
    pub fn inline_yield(&mut self, value: Val) -> Step {
        let Some(fiber) = self.frame().fiber else {
            return Ok(());
        };
        let (base, live) = (
            self.frame().base,
            self.frame().graph.live_after(self.frame().at),
        );
        for register in live.ones() {
            let val = self.state.registers[register];
            self.store_value(val, base, register * WORD);
            self.barrier(fiber, val);
        }
        let pc = self.next_pc();
        let pc = self.address(pc);
        self.store(pc, fiber, helpers::FIBER_PC);
        self.changed(|_| false);
        Err(self.return_inlined(value))
    }
}
