//! What is known about a register, and the guards that find out more.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::{I8, I16};

use super::assembler::Ssa;
use super::translate::{Step, Translator, Unreachable};
use crate::code::ClassId;
use crate::heap::{Kind, Kinds, Layout, Routine, Target, Value, offsets};

/// What is known about a boxed value.
#[derive(Clone, Copy)]
pub enum Fact {
    Nothing,
    Object,
    /// A list, with the `layout` of its header: zero unless it is checked.
    List(u16),
    Closure(&'static Routine),
    Instance(&'static Layout),
}

impl PartialEq for Fact {
    fn eq(&self, other: &Fact) -> bool {
        match (*self, *other) {
            (Fact::Closure(own), Fact::Closure(other)) => std::ptr::eq(own, other),
            (Fact::Instance(own), Fact::Instance(other)) => std::ptr::eq(own, other),
            (Fact::List(own), Fact::List(other)) => own == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// A register's contents.
#[derive(Clone, Copy, PartialEq)]
pub enum Val {
    /// Always immortal.
    Constant(Value),
    /// Scaled.
    Int(Ssa),
    Float(Ssa),
    Boxed(Ssa, Fact),
}

/// How a register is held where paths meet.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Constant(Value),
    Int,
    Float,
    Boxed(Fact),
}

impl Shape {
    pub const ANY: Shape = Shape::Boxed(Fact::Nothing);

    /// The shape of values that are like this one.
    pub fn general(self) -> Shape {
        match self {
            Shape::Constant(value) if value.as_small().is_some() => Shape::Int,
            Shape::Constant(value) if value.as_float().is_some() => Shape::Float,
            Shape::Constant(value) if value.is_object() => Shape::Boxed(Fact::Object),
            Shape::Constant(_) => Shape::ANY,
            other => other,
        }
    }

    /// The narrowest shape that holds both.
    pub fn join(self, other: Shape) -> Shape {
        match (self.general(), other.general()) {
            _ if self == other => self,
            (own, other) if own == other => own,
            (Shape::Boxed(own), Shape::Boxed(other)) if own != Fact::Nothing && other != Fact::Nothing => {
                Shape::Boxed(Fact::Object)
            }
            _ => Shape::ANY,
        }
    }

    pub fn holding(self, ssa: Ssa) -> Val {
        match self {
            Shape::Constant(value) => Val::Constant(value),
            Shape::Int => Val::Int(ssa),
            Shape::Float => Val::Float(ssa),
            Shape::Boxed(fact) => Val::Boxed(ssa, fact),
        }
    }
}

impl Val {
    pub const NIL: Val = Val::Constant(Value::NIL);

    pub fn unknown(ssa: Ssa) -> Val {
        Val::Boxed(ssa, Fact::Nothing)
    }

    pub fn shape(self) -> Shape {
        match self {
            Val::Constant(value) => Shape::Constant(value),
            Val::Int(_) => Shape::Int,
            Val::Float(_) => Shape::Float,
            Val::Boxed(_, fact) => Shape::Boxed(fact),
        }
    }

    /// The kinds that it has been `seen` to be, unless we know better.
    pub fn kinds(self, seen: Kinds) -> Kinds {
        match self {
            Val::Constant(value) => Kinds::of(value),
            Val::Int(_) => Kinds::INT,
            Val::Float(_) => Kinds::FLOAT,
            Val::Boxed(_, Fact::List(_)) => Kinds::LIST,
            Val::Boxed(_, Fact::Closure(_) | Fact::Instance(_)) => Kinds::OTHER,
            Val::Boxed(_, Fact::Nothing | Fact::Object) => seen,
        }
    }

    /// `None` if it may or may not be.
    pub fn is_object(self) -> Option<bool> {
        match self {
            Val::Constant(value) => Some(value.is_object()),
            Val::Int(_) | Val::Float(_) => Some(false),
            Val::Boxed(_, fact) => (fact != Fact::Nothing).then_some(true),
        }
    }

    pub fn class(self) -> Option<ClassId> {
        match self {
            Val::Constant(value) => Some(value.class()),
            Val::Int(_) => Some(ClassId::INT),
            Val::Float(_) => Some(ClassId::FLOAT),
            // A single list or closure can be given another class at any time.
            Val::Boxed(..) => None,
        }
    }

    pub fn routine(self) -> Option<&'static Routine> {
        match self {
            Val::Constant(value) => value.as_closure().map(|closure| closure.routine()),
            Val::Boxed(_, Fact::Closure(routine)) => Some(routine),
            _ => None,
        }
    }
}

impl Translator<'_> {
    pub fn boxed(&mut self, val: Val) -> Ssa {
        match val {
            Val::Constant(value) => self.word(value.bits()),
            Val::Int(scaled) => self.box_int(scaled),
            Val::Float(float) => self.box_float(float),
            Val::Boxed(boxed, _) => boxed,
        }
    }

    /// Converts to a shape that holds the value. `None` for a constant shape, which needs nothing passed.
    pub fn convert(&mut self, val: Val, shape: Shape) -> Option<Ssa> {
        Some(match (shape, val) {
            (Shape::Constant(_), _) => return None,
            (Shape::Int, Val::Int(ssa)) | (Shape::Float, Val::Float(ssa)) => ssa,
            (Shape::Int, Val::Constant(value)) => self.word(value.scaled() as u64),
            (Shape::Float, Val::Constant(value)) => self.ins().f64const(value.as_float()?),
            _ => self.boxed(val),
        })
    }

    /// What a guard has shown about one register is true of all that hold the same value.
    pub fn refine(&mut self, old: Val, new: Val) {
        self.state.registers.iter_mut().filter(|held| **held == old).for_each(|held| *held = new);
    }

    /// Goes on only if the value has this shape, and gives it in that shape.
    pub fn expect(&mut self, val: Val, shape: Shape) -> Step<Val> {
        if val.shape().join(shape) == shape {
            return Ok(val);
        }
        let refined = match (shape, val) {
            (Shape::Int, Val::Boxed(boxed, Fact::Nothing)) => {
                let is_int = self.is_int(boxed);
                self.guard(is_int, true);
                Val::Int(self.unbox_int(boxed))
            }
            (Shape::Float, Val::Boxed(boxed, Fact::Nothing)) => {
                let is_float = self.is_float(boxed);
                self.guard(is_float, true);
                Val::Float(self.unbox_float(boxed))
            }
            (Shape::Boxed(fact), _) if val.is_object() != Some(false) => {
                let boxed = self.boxed(val);
                if val.is_object().is_none() {
                    let is_object = self.is_object(boxed);
                    self.guard(is_object, true);
                }
                self.guard_fact(boxed, fact);
                Val::Boxed(boxed, fact)
            }
            _ => return Err(self.miss()),
        };
        if !matches!(val, Val::Constant(_)) {
            self.refine(val, refined);
        }
        Ok(refined)
    }

    fn guard_fact(&mut self, object: Ssa, fact: Fact) {
        let holds = match fact {
            Fact::Nothing | Fact::Object => return,
            Fact::List(0) => self.has_kind(object, Kind::List),
            Fact::List(checked) => self.holds(I16, object, offsets::LAYOUT, checked.into()),
            Fact::Instance(layout) => self.has_layout(object, layout),
            Fact::Closure(routine) => {
                let is_closure = self.has_kind(object, Kind::Closure);
                self.guard(is_closure, true);
                let actual = self.load(object, offsets::BODY);
                self.equals(actual, Target::routine(routine, Target::ROUTINE).0)
            }
        };
        self.guard(holds, true);
    }

    pub fn has_kind(&mut self, object: Ssa, kind: Kind) -> Ssa {
        self.holds(I8, object, offsets::KIND, kind as u64)
    }

    pub fn has_layout(&mut self, object: Ssa, layout: &Layout) -> Ssa {
        self.holds(I16, object, offsets::LAYOUT, layout.id().into())
    }

    /// Like `expect`, for the value in the shape's own representation.
    pub fn expect_ssa(&mut self, val: Val, shape: Shape) -> Step<Ssa> {
        let val = self.expect(val, shape)?;
        self.convert(val, shape).ok_or(Unreachable)
    }

    pub fn expect_int(&mut self, val: Val) -> Step<Ssa> {
        self.expect_ssa(val, Shape::Int)
    }

    pub fn expect_object(&mut self, val: Val, fact: Fact) -> Step<Ssa> {
        self.expect_ssa(val, Shape::Boxed(fact))
    }

    /// A number of one of these kinds, as a float.
    pub fn expect_number(&mut self, val: Val, kinds: Kinds) -> Step<Ssa> {
        match val {
            Val::Constant(value) if let Some(number) = value.as_number() => Ok(self.ins().f64const(number)),
            Val::Boxed(boxed, Fact::Nothing) if Kinds::NUMBER.within(kinds) => {
                let (is_float, float, miss) =
                    (self.is_float(boxed), self.unbox_float(boxed), self.miss_block());
                Ok(self.unless(is_float, float, |this| {
                    let is_int = this.is_int(boxed);
                    this.stay_if(is_int, true, miss);
                    let scaled = this.unbox_int(boxed);
                    this.int_to_float(scaled)
                }))
            }
            _ if kinds.meets(Kinds::FLOAT) => self.expect_ssa(val, Shape::Float),
            _ => self.expect_int(val).map(|scaled| self.int_to_float(scaled)),
        }
    }
}
