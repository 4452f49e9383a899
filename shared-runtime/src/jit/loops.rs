//! Chooses how each register is held at the head of a loop.
//!
//! That depends on the loop's body, which has not been seen yet. So a pass assumes what it knows on the
//! way in, notes what comes back round, and is repeated until the two agree. A register that is unknown on
//! the way in, but comes back known, is guarded once before the loop instead of on every turn.

use std::sync::atomic::Ordering;

use cranelift_codegen::ir::{Block, InstBuilder, TrapCode};
use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::translate::{State, Step, Translator};
use super::values::{Fact, Shape};
use crate::code::Reg;
use crate::vm::tier::Reason;

pub struct LoopHead {
    block: Block,
    shapes: Vec<(usize, Shape)>,
}

#[derive(Clone, Copy, Default)]
struct Guess {
    /// A shape that must be held, as it has come back round.
    returned: Option<Shape>,
    /// Whether it is guarded on the way in.
    hoisted: bool,
}

/// By frame, loop head and register.
#[derive(Default)]
pub struct Guesses {
    all: HashMap<(u64, u32, usize), Guess>,
    /// What came back round in this pass.
    seen: HashMap<(u64, u32, usize), (Shape, Shape)>,
}

impl Guesses {
    /// Learns from a pass. True if there was nothing to learn, so that its code is right.
    pub fn settle(&mut self) -> bool {
        let mut settled = true;
        for (key, (assumed, returned)) in self.seen.drain() {
            let guess = self.all.entry(key).or_default();
            let (joined, better) = (assumed.join(returned), returned.general());
            if joined != assumed {
                guess.returned = Some(guess.returned.map_or(joined, |earlier| earlier.join(joined)));
            } else if !guess.hoisted
                && better != assumed
                && is_vague(assumed)
                && better.join(assumed) == assumed
            {
                (guess.hoisted, guess.returned) = (true, Some(better));
            } else {
                continue;
            }
            settled = false;
        }
        settled
    }
}

fn is_vague(shape: Shape) -> bool {
    matches!(shape, Shape::Boxed(Fact::Nothing | Fact::Object))
}

impl Translator<'_> {
    pub fn enter_loop(&mut self, live: &FixedBitSet) -> Step {
        let (path, at, bad_guesses) =
            (self.frame().path, self.frame().at, self.site().bad_guesses.load(Ordering::Relaxed));
        let mut shapes = Vec::new();
        for register in live.ones() {
            let (val, guess) =
                (self.state.registers[register], self.known.guesses.all.get(&(path, at, register)).copied());
            let returned = guess.and_then(|guess| guess.returned).unwrap_or(val.shape());
            let narrower = returned.join(val.shape()) == val.shape() && is_vague(val.shape());
            if guess.is_some_and(|guess| guess.hoisted) && narrower && bad_guesses >> (register % 32) & 1 == 0
            {
                let reason = Reason::Guess(self.unit, Some(register as Reg));
                self.guarded(|this| this.expect(val, returned), |this| Err(this.exit(at, reason)))?;
            }
            shapes.push((register, self.state.registers[register].shape().join(returned)));
        }
        // Otherwise a call in the loop would write the same headers on every turn.
        if self.frame().routine.makes_calls() {
            self.link_frames();
        }
        let (block, state) = (self.block(), self.state.clone());
        self.pass_to(block, &state, &shapes);
        self.switch_to(block);
        self.state.forget_dead(live);
        for &(register, shape) in &shapes {
            self.state.registers[register] = self.parameter_of(block, shape);
        }
        self.frame_mut().loops.insert(at, LoopHead { block, shapes });
        Ok(())
    }

    pub fn close_loop(&mut self, at: u32, state: State) {
        let (path, head) = (self.frame().path, &self.frame().loops[&at]);
        let (block, shapes) = (head.block, head.shapes.clone());
        let mut fits = true;
        for &(register, assumed) in &shapes {
            let returned = state.registers[register].shape();
            let seen = self.known.guesses.seen.entry((path, at, register)).or_insert((assumed, returned));
            seen.1 = seen.1.join(returned);
            fits &= assumed.join(returned) == assumed;
        }
        match fits {
            true => self.pass_to(block, &state, &shapes),
            // This pass will be thrown away.
            false => _ = self.ins().trap(TrapCode::unwrap_user(1)),
        }
    }

    /// A backward jump, which is a safepoint.
    pub fn loop_to(&mut self, target: u32) -> Step {
        self.safepoint(target);
        Err(self.go_to(target))
    }
}
