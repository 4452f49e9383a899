//! Chooses what may be assumed at the head of a loop.
//!
//! That depends on the loop's body, which has not been seen yet. So a pass assumes that the loop changes
//! nothing, notes what comes back round otherwise, and is repeated until the two agree.
//!
//! Guards leave a loop in two ways. A register that is unknown on the way in, but comes back known, is guarded
//! once beforehand. And a short loop that finds out much on each turn is *peeled*: its first turn is translated
//! by itself, so that the later ones know all that it found.

use std::sync::atomic::Ordering;

use cranelift_codegen::ir::{Block, InstBuilder, TrapCode};
use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};

use super::memory::Location;
use super::state::{Place, State};
use super::translate::{Step, Translator};
use super::values::{Fact, Shape, Val};
use super::virtuals::ObjectId;
use crate::code::Reg;
use crate::vm::tier::Reason;

/// The longest loop to peel, in instructions that were translated, and the least that it must find out.
const MAX_PEELED: usize = 150;
const WORTH_PEELING: usize = 2;

pub struct LoopHead {
    block: Block,
    state: State,
    /// The places that vary, which are the block's parameters.
    shapes: Vec<(Place, Shape)>,
    /// How many values, instructions, calls and loops had been made before it.
    before: [usize; 4],
}

/// What earlier passes have learned about one loop. It only grows, so they come to an end.
#[derive(Default)]
pub struct Guess {
    /// The places that vary, each with a shape that holds all that has come back round.
    varying: HashMap<Place, Shape>,
    /// The shapes that registers are guarded for on the way in. `None` once that has proved wrong.
    hoisted: HashMap<usize, Option<Shape>>,
    /// The objects that the loop allocates.
    escaping: HashSet<ObjectId>,
    /// The families of what it may overwrite.
    lost: HashSet<Location>,
    pub peeled: bool,
}

fn is_vague(shape: Shape) -> bool {
    matches!(shape, Shape::Boxed(Fact::Nothing | Fact::Object))
}

impl Translator<'_> {
    pub fn guess(&mut self, head: u32) -> &mut Guess {
        let path = self.frame().path;
        self.known.loops.entry((path, head)).or_default()
    }

    fn progress(&self) -> [usize; 4] {
        [
            self.cursor.func.dfg.num_values(),
            self.instructions,
            self.calls,
            self.loops,
        ]
    }

    pub fn enter_loop(&mut self, live: &FixedBitSet) -> Step {
        let at = self.frame().at;
        self.hoist_guards(live)?;
        // Otherwise a call in the loop would write the same headers on every turn.
        if self.frame().routine.makes_calls() && !self.is_in_fiber() {
            self.link_frames();
        }
        let (guess, mut shapes) = (std::mem::take(self.guess(at)), Vec::new());
        for place in self.state.places(live) {
            let Some(val @ Val::Virtual(id, _)) = self.state.at(place) else {
                continue;
            };
            if guess.escaping.contains(&id) || guess.varying.contains_key(&place) {
                self.boxed(val);
            }
        }
        for place in self.state.places(live) {
            let (val, returned) = (self.state.at(place), guess.varying.get(&place));
            shapes.extend(
                val.zip(returned)
                    .map(|(val, &shape)| (place, self.sharpen(val).shape().join(shape))),
            );
        }
        let block = self.block();
        self.pass_to(block, &shapes);
        self.switch_to(block);
        self.loops += 1;
        let before = self.progress();
        for &(place, shape) in &shapes {
            let val = self.parameter_of(block, shape);
            self.state.put(place, val);
        }
        self.state.forget_dead(live);
        self.changed(|location| guess.lost.contains(&location.family()));
        *self.guess(at) = guess;
        let state = self.state.clone();
        self.frame_mut().loops.insert(
            at,
            LoopHead {
                block,
                state,
                shapes,
                before,
            },
        );
        Ok(())
    }

    fn hoist_guards(&mut self, live: &FixedBitSet) -> Step {
        let (at, bad_guesses) = (
            self.frame().at,
            self.site().bad_guesses.load(Ordering::Relaxed),
        );
        for register in live
            .ones()
            .filter(|register| bad_guesses >> (register % 32) & 1 == 0)
        {
            let val = self.get(register as Reg);
            if let Some(&Some(shape)) = self.guess(at).hoisted.get(&register)
                && is_vague(val.shape())
                && shape.join(val.shape()) == val.shape()
            {
                let reason = Reason::Guess(self.unit, Some(register as Reg));
                let val = self.guarded(
                    |this| this.expect(val, shape),
                    |this| Err(this.exit(at, reason)),
                )?;
                self.set(register as Reg, val);
            }
        }
        Ok(())
    }

    /// Ends the current path at the head of a loop that has been entered.
    pub fn close_loop(&mut self, at: u32) {
        let head = self
            .frame_mut()
            .loops
            .remove(&at)
            .expect("the caller has looked");
        let live = self.frame().graph.live_at(at).clone();
        for &(place, _) in &head.shapes {
            if let Some(val @ Val::Virtual(..)) = self.state.at(place) {
                self.boxed(val);
            }
        }
        let mut guess = std::mem::take(self.guess(at));
        let fits = self.compare_with_head(&head, &live, &mut guess);
        if fits && !guess.peeled && self.is_worth_peeling(&head) {
            (guess.peeled, self.known.unsettled) = (true, true);
        }
        *self.guess(at) = guess;
        match fits {
            true => self.pass_to(head.block, &head.shapes),
            // This pass will be thrown away.
            false => _ = self.ins().trap(TrapCode::unwrap_user(1)),
        }
        self.known.unsettled |= !fits;
        self.frame_mut().loops.insert(at, head);
    }

    /// Learns from each assumption that does not hold here. True if there is none.
    fn compare_with_head(
        &mut self,
        head: &LoopHead,
        live: &FixedBitSet,
        guess: &mut Guess,
    ) -> bool {
        let gone = |id: &ObjectId| !self.state.virtuals.iter().any(|object| object.id == *id);
        let escaped: Vec<_> = head
            .state
            .virtuals
            .iter()
            .map(|object| object.id)
            .filter(gone)
            .collect();
        let overwritten = head
            .state
            .memory
            .iter()
            .filter(|known| !self.state.memory.contains(known));
        let lost: Vec<_> = overwritten.map(|known| known.0.family()).collect();
        let mut fits =
            escaped.is_empty() && lost.is_empty() && (self.state.linked || !head.state.linked);
        for place in head.state.places(live) {
            let (Some(assumed), Some(returned)) = (head.state.at(place), self.state.at(place))
            else {
                continue;
            };
            if matches!(assumed, Val::Virtual(id, _) if escaped.contains(&id)) {
                continue;
            }
            let returned = self.sharpen(returned);
            let same = assumed == returned
                || self
                    .origin(assumed)
                    .is_some_and(|it| self.origin(returned) == Some(it));
            let shape = head
                .shapes
                .iter()
                .find(|varying| varying.0 == place)
                .map(|varying| varying.1);
            let holds = match shape {
                Some(shape) => shape.join(returned.shape()) == shape,
                None => same,
            };
            if !holds {
                guess
                    .varying
                    .entry(place)
                    .and_modify(|it| *it = it.join(returned.shape()))
                    .or_insert(returned.shape());
                fits = false;
            }
            if let Place::Register(register) = place {
                self.known.unsettled |=
                    guess.consider_hoisting(register, assumed.shape(), returned.shape().general());
            }
        }
        guess.escaping.extend(escaped);
        guess.lost.extend(lost);
        fits
    }

    fn is_worth_peeling(&self, head: &LoopHead) -> bool {
        let ([values, instructions, calls, loops], now) = (head.before, self.progress());
        let is_news = |(location, val): &&(Location, Val)| {
            location
                .subject()
                .is_none_or(|subject| (subject.as_u32() as usize) < values)
                && !matches!(location, Location::Element(..))
                && !head.state.memory.contains(&(*location, *val))
        };
        now[1] - instructions <= MAX_PEELED
            && [calls, loops] == now[2..]
            && self.state.memory.iter().filter(is_news).count() >= WORTH_PEELING
    }

    /// A backward jump, which is a safepoint.
    pub fn loop_to(&mut self, target: u32) -> Step {
        self.safepoint(target);
        Err(self.go_to(target))
    }
}

impl Guess {
    /// True if this is news.
    fn consider_hoisting(&mut self, register: usize, assumed: Shape, returned: Shape) -> bool {
        match self.hoisted.get(&register) {
            None if is_vague(assumed)
                && returned != assumed
                && returned.join(assumed) == assumed
                && returned != Shape::Wide =>
            {
                self.hoisted.insert(register, Some(returned));
                true
            }
            Some(&Some(shape)) if shape.join(returned) != shape => {
                self.hoisted.insert(
                    register,
                    Some(shape.join(returned))
                        .filter(|&wider| wider != Shape::ANY && wider != Shape::Wide),
                );
                true
            }
            _ => false,
        }
    }
}
