//! What is known on one path through the code, and how paths are joined.

use cranelift_codegen::ir::Block;
use cranelift_codegen::ir::types::{F64, I64};
use fixedbitset::FixedBitSet;

use super::assembler::Ssa;
use super::memory::Location;
use super::translate::Translator;
use super::values::{Fact, Shape, Val};
use super::virtuals::{ObjectId, Virtual};
use crate::heap::Kind;

#[derive(Clone, Default)]
pub struct State {
    /// Those of the innermost frame.
    pub registers: Vec<Val>,
    /// What the outer frames hold that was virtual when they called. `Translator::held_in` says where.
    pub held: Vec<Val>,
    /// The objects that have not been allocated.
    pub virtuals: Vec<Virtual>,
    /// Those that the current instruction has allocated, as it may still have their old names.
    pub allocated: Vec<(ObjectId, Val)>,
    pub memory: Vec<(Location, Val)>,
    /// An exit to an earlier instruction, since which nothing has been done that the program could see.
    pub checkpoint: Option<Block>,
    /// Whether the headers of the inlined frames are on the guest stack.
    pub linked: bool,
}

/// Where a state keeps a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Register(usize),
    Held(usize),
    Field(ObjectId, usize),
}

/// A path that has not been ended yet.
pub struct Edge {
    pub block: Block,
    pub state: State,
}

impl State {
    pub fn places(&self, live: &FixedBitSet) -> Vec<Place> {
        let fields = |object: &Virtual| {
            let id = object.id;
            (0..object.fields.len()).map(move |index| Place::Field(id, index))
        };
        let roots = live
            .ones()
            .map(Place::Register)
            .chain((0..self.held.len()).map(Place::Held));
        roots.chain(self.virtuals.iter().flat_map(fields)).collect()
    }

    /// `None` for a field of an object that is not virtual here.
    pub fn at(&self, place: Place) -> Option<Val> {
        Some(match place {
            Place::Register(register) => self.registers[register],
            Place::Held(index) => self.held[index],
            Place::Field(id, index) => {
                self.virtuals.iter().find(|object| object.id == id)?.fields[index]
            }
        })
    }

    pub fn put(&mut self, place: Place, val: Val) {
        match place {
            Place::Register(register) => self.registers[register] = val,
            Place::Held(index) => self.held[index] = val,
            Place::Field(id, index) => self
                .virtuals
                .iter_mut()
                .filter(|object| object.id == id)
                .for_each(|it| it.fields[index] = val),
        }
    }

    pub fn replace(&mut self, old: Val, new: Val) {
        let fields = self
            .virtuals
            .iter_mut()
            .flat_map(|object| &mut object.fields);
        let everything = self
            .registers
            .iter_mut()
            .chain(&mut self.held)
            .chain(fields);
        everything
            .filter(|held| **held == old)
            .for_each(|held| *held = new);
    }

    /// Where paths meet, a dead value may come from only one of them, so it must never be used.
    pub fn forget_dead(&mut self, live: &FixedBitSet) {
        live.zeroes()
            .for_each(|register| self.registers[register] = Val::NIL);
        self.allocated.clear();
        let mut unreached = std::mem::take(&mut self.virtuals);
        let mut pending = if unreached.is_empty() {
            Vec::new()
        } else {
            [&*self.registers, &self.held].concat()
        };
        while let Some(val) = pending.pop() {
            if let Some(at) = unreached.iter().position(|object| object.is(val)) {
                pending.extend(&self.virtuals.push_mut(unreached.swap_remove(at)).fields);
            }
        }
    }
}

impl Translator<'_> {
    /// Joins paths. A place becomes a parameter of the new block only if the paths disagree about it.
    pub fn merge(&mut self, mut edges: Vec<Edge>, live: &FixedBitSet) {
        let layout = &self.cursor.func.layout;
        edges.sort_by_key(|edge| layout.is_cold(edge.block));
        edges
            .iter_mut()
            .for_each(|edge| edge.state.forget_dead(live));
        if edges.len() == 1 {
            return self.take_edge(edges.swap_remove(0));
        }
        self.agree_on_virtuals(&mut edges, live);
        self.switch_to(edges[0].block);
        let (block, mut state) = (self.block(), edges[0].state.clone());
        state.memory.retain(|known| {
            edges[1..]
                .iter()
                .all(|edge| edge.state.memory.contains(known))
        });
        state.checkpoint = state
            .checkpoint
            .filter(|&exit| edges.iter().all(|e| e.state.checkpoint == Some(exit)));
        state.linked = edges.iter().all(|edge| edge.state.linked);

        let mut differing = Vec::new();
        for place in state.places(live) {
            let vals: Vec<Val> = edges
                .iter()
                .filter_map(|edge| edge.state.at(place))
                .collect();
            if vals.iter().all(|&val| val == vals[0]) {
                continue;
            }
            let shape = vals
                .iter()
                .map(|val| val.shape())
                .fold(vals[0].shape(), Shape::join);
            let origin = self
                .origin(vals[0])
                .filter(|&own| vals.iter().all(|&val| self.origin(val) == Some(own)));
            match (origin, shape) {
                (Some(origin), Shape::Boxed(fact)) => state.put(place, Val::Boxed(origin, fact)),
                _ => {
                    state.put(place, self.parameter_of(block, shape));
                    differing.push((place, shape));
                }
            }
        }
        for edge in edges {
            self.take_edge(edge);
            self.pass_to(block, &differing);
        }
        self.take_edge(Edge { block, state });
    }

    /// Allocates each object that is not held in the same places on every path.
    fn agree_on_virtuals(&mut self, edges: &mut [Edge], live: &FixedBitSet) {
        while let Some((index, val)) =
            edges
                .iter()
                .enumerate()
                .find_map(|(index, Edge { state, .. })| {
                    let places = if state.virtuals.is_empty() {
                        Vec::new()
                    } else {
                        state.places(live)
                    };
                    places.into_iter().find_map(|place| {
                        let val = state
                            .at(place)
                            .filter(|val| matches!(val, Val::Virtual(..)))?;
                        edges
                            .iter()
                            .any(|other| other.state.at(place) != Some(val))
                            .then_some((index, val))
                    })
                })
        {
            self.take_edge(Edge {
                block: edges[index].block,
                state: std::mem::take(&mut edges[index].state),
            });
            self.boxed(val);
            edges[index] = self.end_edge();
        }
    }

    pub fn take_edge(&mut self, Edge { block, state }: Edge) {
        self.switch_to(block);
        self.state = state;
    }

    pub fn end_edge(&mut self) -> Edge {
        Edge {
            block: self.current(),
            state: std::mem::take(&mut self.state),
        }
    }

    /// Fills in another block, starting from the present state, and then carries on here.
    pub fn aside<T>(&mut self, block: Block, fill: impl FnOnce(&mut Self) -> T) {
        let here = Edge {
            block: self.current(),
            state: self.state.clone(),
        };
        self.switch_to(block);
        fill(self);
        self.take_edge(here);
    }

    pub fn parameter_of(&mut self, block: Block, shape: Shape) -> Val {
        match shape {
            Shape::Constant(value) => Val::Constant(value),
            Shape::Int => Val::Int(self.parameter(block, I64)),
            Shape::Wide => Val::Wide(self.parameter(block, I64)),
            Shape::Float => Val::Float(self.parameter(block, F64)),
            Shape::Boxed(fact) => Val::Boxed(self.parameter(block, I64), fact),
        }
    }

    pub fn pass_to(&mut self, block: Block, shapes: &[(Place, Shape)]) {
        let args: Vec<Ssa> = shapes
            .iter()
            .filter_map(|&(place, shape)| self.convert(self.state.at(place)?, shape))
            .collect();
        self.jump(block, &args);
    }

    /// The boxed value that this one is, or was unboxed from.
    pub fn origin(&self, val: Val) -> Option<Ssa> {
        match val {
            Val::Boxed(boxed, _) => Some(boxed),
            Val::Int(unboxed) | Val::Float(unboxed) => self.origins.get(&unboxed).copied(),
            _ => None,
        }
    }

    /// The value, with all that has been found out about it since.
    pub fn sharpen(&self, val: Val) -> Val {
        match val {
            Val::Boxed(boxed, Fact::Nothing | Fact::Object | Fact::Of(Kind::Instance)) => {
                self.recall(Location::Itself(boxed))
            }
            Val::Virtual(id, _) => self
                .state
                .allocated
                .iter()
                .find(|it| it.0 == id)
                .map(|it| it.1),
            _ => None,
        }
        .unwrap_or(val)
    }

    /// What a guard has shown about one value is true wherever it is held.
    pub fn refine(&mut self, old: Val, new: Val) {
        let Val::Boxed(boxed, _) = old else { return };
        if let Val::Int(unboxed) | Val::Float(unboxed) = new {
            self.origins.insert(unboxed, boxed);
        }
        self.state.replace(old, new);
        self.note(Location::Itself(boxed), new);
    }
}
