//! What is known about a register, and the guards that find out more.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::types::{I8, I16};

use super::assembler::Ssa;
use super::translate::{Step, Translator, Unreachable};
use super::virtuals::ObjectId;
use crate::code::ClassId;
use crate::heap::{Kind, Kinds, Layout, Routine, Target, Value, offsets};

/// What is known about a boxed value.
#[derive(Clone, Copy)]
pub enum Fact {
    Nothing,
    Object,
    /// For the kinds that have no variant of their own.
    Of(Kind),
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
            (Fact::Of(own), Fact::Of(other)) => own == other,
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
    /// An integer of 64 bits, which is not scaled.
    Wide(Ssa),
    Float(Ssa),
    Boxed(Ssa, Fact),
    /// An object that has not been allocated.
    Virtual(ObjectId, Fact),
}

/// How a register is held where paths meet.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Constant(Value),
    Int,
    Wide,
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
            Shape::Constant(value) if value.as_string().is_some() => {
                Shape::Boxed(Fact::Of(Kind::Str))
            }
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
            (Shape::Int, Shape::Wide) | (Shape::Wide, Shape::Int) => Shape::Wide,
            (Shape::Boxed(own), Shape::Boxed(other))
                if own != Fact::Nothing && other != Fact::Nothing =>
            {
                Shape::Boxed(Fact::Object)
            }
            _ => Shape::ANY,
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
            Val::Wide(_) => Shape::Wide,
            Val::Float(_) => Shape::Float,
            Val::Boxed(_, fact) | Val::Virtual(_, fact) => Shape::Boxed(fact),
        }
    }

    pub fn as_index(self) -> Option<usize> {
        if let Val::Constant(value) = self {
            value.as_index()
        } else {
            None
        }
    }

    /// The kinds that it has been `seen` to be, unless we know better.
    pub fn kinds(self, seen: Kinds) -> Kinds {
        match self.shape() {
            Shape::Constant(value) => Kinds::of(value),
            Shape::Int => Kinds::INT,
            Shape::Wide if seen == Kinds::INT => seen,
            Shape::Wide => Kinds::INT.or(Kinds::OTHER),
            Shape::Float => Kinds::FLOAT,
            Shape::Boxed(Fact::List(_)) => Kinds::LIST,
            Shape::Boxed(Fact::Of(Kind::Str)) => Kinds::STRING,
            Shape::Boxed(Fact::Of(Kind::Dict)) => Kinds::DICT,
            Shape::Boxed(Fact::Closure(_) | Fact::Instance(_) | Fact::Of(_)) => Kinds::OTHER,
            Shape::Boxed(Fact::Nothing | Fact::Object) => seen,
        }
    }

    /// `None` if it may or may not be.
    pub fn is_object(self) -> Option<bool> {
        match self.shape() {
            Shape::Constant(value) => Some(value.is_object()),
            Shape::Int | Shape::Float => Some(false),
            Shape::Wide | Shape::Boxed(Fact::Nothing) => None,
            Shape::Boxed(_) => Some(true),
        }
    }

    pub fn class(self) -> Option<ClassId> {
        match self {
            Val::Constant(value) => Some(value.class()),
            Val::Int(_) | Val::Wide(_) => Some(ClassId::INT),
            Val::Float(_) => Some(ClassId::FLOAT),
            Val::Virtual(_, Fact::List(_)) => Some(ClassId::LIST),
            Val::Virtual(_, Fact::Of(Kind::Dict)) => Some(ClassId::DICT),
            Val::Virtual(_, Fact::Closure(_)) => Some(ClassId::FUNCTION),
            // A single object can be given another class at any time.
            Val::Boxed(..) | Val::Virtual(..) => None,
        }
    }

    pub fn routine(self) -> Option<&'static Routine> {
        match self.shape() {
            Shape::Constant(value) => value.as_closure().map(|closure| closure.routine()),
            Shape::Boxed(Fact::Closure(routine)) => Some(routine),
            _ => None,
        }
    }
}

impl Translator<'_> {
    pub fn boxed(&mut self, val: Val) -> Ssa {
        match val {
            Val::Constant(value) => self.word(value.bits()),
            Val::Int(scaled) => self.box_int(scaled),
            Val::Wide(integer) => self.box_wide(integer),
            Val::Float(float) => self.box_float(float),
            Val::Boxed(boxed, _) => boxed,
            Val::Virtual(id, _) => match self.sharpen(val) {
                Val::Boxed(boxed, _) => boxed,
                _ => self.materialize(id),
            },
        }
    }

    pub fn boolean(&mut self, holds: Ssa) -> Val {
        let [yes, no] = [Value::TRUE, Value::FALSE].map(|value| self.word(value.bits()));
        let chosen = self.ins().select(holds, yes, no);
        self.conditions.insert(chosen, holds);
        Val::unknown(chosen)
    }

    /// Converts to a shape that holds the value. `None` for a constant shape, which needs nothing passed.
    pub fn convert(&mut self, val: Val, shape: Shape) -> Option<Ssa> {
        let val = if matches!(shape, Shape::Boxed(_)) {
            val
        } else {
            self.sharpen(val)
        };
        Some(match (shape, val) {
            (Shape::Constant(_), _) => return None,
            (Shape::Int, Val::Int(ssa))
            | (Shape::Wide, Val::Wide(ssa))
            | (Shape::Float, Val::Float(ssa)) => ssa,
            (Shape::Int, Val::Constant(value)) => self.word(value.scaled() as u64),
            (Shape::Wide, _) => self
                .convert(val, Shape::Int)
                .map(|scaled| self.unscale(scaled))?,
            (Shape::Float, Val::Constant(value)) => self.ins().f64const(value.as_float()?),
            _ => self.boxed(val),
        })
    }

    /// Goes on only if the value has this shape, and gives it in that shape or a narrower one.
    pub fn expect(&mut self, val: Val, shape: Shape) -> Step<Val> {
        let val = self.sharpen(val);
        if val.shape().join(shape) == shape {
            return Ok(val);
        }
        let refined = match (shape, val) {
            (Shape::Int, Val::Boxed(boxed, Fact::Nothing)) => {
                let is_int = self.is_int(boxed);
                self.guard(is_int, true);
                Val::Int(self.unbox_int(boxed))
            }
            (Shape::Int, Val::Wide(integer)) => {
                let (scaled, fits) = self.narrow(integer);
                self.guard(fits, true);
                Val::Int(scaled)
            }
            (Shape::Float, Val::Boxed(boxed, Fact::Nothing)) => {
                let is_float = self.is_float(boxed);
                self.guard(is_float, true);
                Val::Float(self.unbox_float(boxed))
            }
            (Shape::Boxed(fact), Val::Boxed(..) | Val::Constant(_))
                if val.is_object() != Some(false) =>
            {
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
        self.refine(val, refined);
        Ok(refined)
    }

    /// Like `expect`, but it may well be known to be an instance of some layout.
    pub fn expect_kind(&mut self, val: Val, kind: Kind) -> Step<Val> {
        match self.sharpen(val) {
            val if kind == Kind::Instance
                && matches!(val.shape(), Shape::Boxed(Fact::Instance(_))) =>
            {
                Ok(val)
            }
            val => self.expect(val, Shape::Boxed(Fact::Of(kind))),
        }
    }

    fn guard_fact(&mut self, object: Ssa, fact: Fact) {
        let holds = match fact {
            Fact::Nothing | Fact::Object => return,
            Fact::Of(kind) => self.has_kind(object, kind),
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
        match self.sharpen(val) {
            Val::Int(scaled) => Ok(self.int_to_float(scaled)),
            Val::Constant(value) if let Some(number) = value.as_number() => {
                Ok(self.ins().f64const(number))
            }
            Val::Boxed(boxed, Fact::Nothing) if Kinds::NUMBER.within(kinds) => {
                let (is_float, float, miss) = (
                    self.is_float(boxed),
                    self.unbox_float(boxed),
                    self.miss_block(),
                );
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
