//! Comparisons and branches. Each mirrors its fast path in `vm/operators.rs`.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::I32;

use super::assembler::Ssa;
use super::graph::landing;
use super::translate::{Step, Translator};
use super::values::{Fact, Val};
use crate::code::{ClassId, Comparison, Intrinsic, Operator, Reg, Truth};
use crate::heap::{Kind, Kinds, Value, offsets};
use crate::vm::helpers;

/// The instructions that follow if a condition holds, and if it does not.
#[derive(Clone, Copy)]
pub struct Ways {
    yes: u32,
    no: u32,
}

pub fn relation(operator: Operator) -> Option<(IntCC, FloatCC)> {
    Some(match operator {
        Operator::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
        Operator::LessEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        Operator::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        Operator::GreaterEqual => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        Operator::Equal => (IntCC::Equal, FloatCC::Equal),
        Operator::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
        _ => return None,
    })
}

impl Translator<'_> {
    /// Gives `then` whether the comparison holds, on each path that it needs.
    pub fn comparison(
        &mut self,
        operator: Operator,
        operands: [Val; 2],
        then: impl Fn(&mut Self, Ssa) -> Step,
    ) -> Step {
        let Some((on_ints, on_floats)) = relation(operator) else {
            return Err(self.miss());
        };
        let (site, kinds) = (self.site(), self.operand_kinds(operands));
        let equality = matches!(operator, Operator::Equal | Operator::NotEqual);
        let ints = |this: &mut Self, left, right| {
            let holds = this.ins().icmp(on_ints, left, right);
            then(this, holds)
        };
        if site.has_seen(Intrinsic::WideIntegers) {
            self.attempt(|this| {
                this.wide_operands(operands)
                    .and_then(|[left, right]| ints(this, left, right))
            });
        }
        if kinds.iter().all(|kinds| kinds.meets(Kinds::STRING))
            && (equality || site.has_seen(Intrinsic::TextOrder))
        {
            let texts = |this: &mut Self| {
                this.compare_texts(on_ints, operands)
                    .and_then(|holds| then(this, holds))
            };
            if kinds == [Kinds::STRING; 2] {
                return texts(self);
            }
            self.attempt(texts);
        }
        if !equality || kinds.iter().all(|kinds| kinds.within(Kinds::NUMBER)) {
            return self.numeric(operands, ints, |this, left, right| {
                let holds = this.ins().fcmp(on_floats, left, right);
                then(this, holds)
            });
        }
        let [left, right] = operands.map(|val| self.boxed(val));
        // Only the very same value equals one of these, unless an object has its own idea.
        let unique = |val: &Val| matches!(val, Val::Constant(value) if Kinds::of(*value).within(Kinds::BOOL.or(Kinds::CONSTANT)));
        if let Some(constant) = operands.iter().position(unique) {
            let is_object = self.is_object([right, left][constant]);
            self.guard(is_object, false);
            return ints(self, left, right);
        }
        let operator = self.word(operator as u64);
        let result = self.help(helpers::compare as _, &[operator, left, right]);
        self.guard(result, true);
        let holds = self.equals(result, Value::TRUE.bits());
        then(self, holds)
    }

    pub fn identical(&mut self, left: Val, right: Val) -> Val {
        let is_decided = |val: Val, other: Val| match (val, other) {
            (Val::Virtual(..), _) => true,
            (_, Val::Constant(value)) => val
                .is_object()
                .is_some_and(|is_object| is_object != value.is_object()),
            _ => false,
        };
        if is_decided(left, right) || is_decided(right, left) {
            return Val::Constant(Value::bool(left == right));
        }
        let [left, right] = [left, right].map(|val| self.boxed(val));
        let same = self.ins().icmp(IntCC::Equal, left, right);
        self.boolean(same)
    }

    /// The condition that a boolean was made from.
    pub fn condition(&self, val: Val) -> Option<Ssa> {
        if let Val::Boxed(boxed, _) = val {
            self.conditions.get(&boxed).copied()
        } else {
            None
        }
    }

    /// The ways on from the current instruction, which jumps if its condition equals `sense`.
    pub fn ways(&self, sense: bool, jump: i32) -> Ways {
        let at = self.frame().at;
        let (jumped, skipped) = (
            landing(at, jump),
            at + 1 + self.frame().routine.ops[at as usize].tail(),
        );
        if sense {
            Ways {
                yes: jumped,
                no: skipped,
            }
        } else {
            Ways {
                yes: skipped,
                no: jumped,
            }
        }
    }

    /// Only loops jump backwards.
    fn take(&mut self, target: u32) -> Step {
        if target <= self.frame().at {
            self.loop_to(target)
        } else {
            Err(self.go_to(target))
        }
    }

    fn decide(&mut self, holds: bool, ways: Ways) -> Step {
        self.take(if holds { ways.yes } else { ways.no })
    }

    fn split(&mut self, holds: Ssa, ways: Ways) -> Step {
        self.fork(holds, true, |this| this.take(ways.yes));
        self.take(ways.no)
    }

    pub fn branch(&mut self, test: Comparison, dst: Reg, operands: [Val; 2], jump: i32) -> Step {
        let ways = self.ways(test.sense, jump);
        let fast = |this: &mut Self| {
            this.comparison(test.operator, operands, |this, holds| {
                this.split(holds, ways)
            })
        };
        self.speculate(false, fast, |this| {
            this.operate(dst, test.operator, &operands)
        })
    }

    pub fn branch_on_constant(&mut self, src: Reg, constant: Value, yes: u32, no: u32) -> Step {
        let (val, ways) = (self.get(src), Ways { yes, no });
        match val {
            Val::Constant(value) => self.decide(value == constant, ways),
            Val::Virtual(..) => self.decide(false, ways),
            _ if let Some(holds) = self.condition(val) => match constant.as_bool() {
                Some(true) => self.split(holds, ways),
                Some(false) => self.split(holds, Ways { yes: no, no: yes }),
                None => self.decide(false, ways),
            },
            _ if !val.kinds(Kinds::of(constant)).meets(Kinds::of(constant)) => {
                self.decide(false, ways)
            }
            _ if val.is_object() == Some(true) && !constant.is_object() => self.decide(false, ways),
            _ => {
                let boxed = self.boxed(val);
                let same = self.equals(boxed, constant.bits());
                self.split(same, ways)
            }
        }
    }

    pub fn test(&mut self, dst: Reg, val: Val, truth: Truth, ways: Ways) -> Step {
        if let Some(holds) = self.condition(val) {
            return self.split(holds, ways);
        }
        let (kinds, instances) = (
            val.kinds(self.site().operand(0)),
            self.site().has_seen(Intrinsic::TrueInstances),
        );
        let is = |this: &mut Self, value: Value| {
            let boxed = this.boxed(val);
            this.equals(boxed, value.bits())
        };
        let fast = |this: &mut Self| {
            if instances {
                this.attempt(|this| {
                    this.expect_kind(val, Kind::Instance)
                        .and_then(|_| this.take(ways.yes))
                });
            }
            match val {
                Val::Constant(value) if let Some(holds) = value.as_bool() => {
                    return this.decide(holds, ways);
                }
                Val::Int(scaled) if truth == Truth::Emptiness => return this.split(scaled, ways),
                Val::Constant(_) | Val::Boxed(_, Fact::Nothing) => {}
                _ if truth == Truth::Lenient => return this.decide(true, ways),
                _ => return Err(this.miss()),
            }
            let falsehoods = [
                Some(Value::FALSE),
                (truth != Truth::Strict).then_some(Value::NIL),
            ];
            if truth != Truth::Lenient {
                let is_true = is(this, Value::TRUE);
                this.fork(is_true, true, |this| this.take(ways.yes));
            }
            for falsehood in falsehoods.into_iter().flatten() {
                let is_false = is(this, falsehood);
                this.fork(is_false, true, |this| this.take(ways.no));
            }
            match truth {
                Truth::Lenient => this.take(ways.yes),
                Truth::Emptiness if kinds.meets(Kinds::INT) => this
                    .expect_int(val)
                    .and_then(|scaled| this.split(scaled, ways)),
                _ => Err(this.miss()),
            }
        };
        // The language is not asked about an integer that is tested for emptiness, so that path is needed too.
        let slow = |this: &mut Self| {
            if truth == Truth::Emptiness && !kinds.meets(Kinds::INT) {
                let boxed = this.boxed(val);
                let (is_int, scaled) = (this.is_int(boxed), this.unbox_int(boxed));
                this.fork(is_int, true, |this| this.split(scaled, ways));
            }
            this.operate(dst, Operator::Truth, &[val])
        };
        self.speculate(false, fast, slow)
    }

    pub fn branch_on_class(&mut self, val: Val, class: ClassId, ways: Ways) -> Step {
        match self.class_of(val) {
            Some(Ok(known)) => return self.decide(known == class.0, ways),
            Some(Err(actual)) => {
                let holds = self.equals(actual, class.0.into());
                return self.split(holds, ways);
            }
            None => {}
        }
        let boxed = self.boxed(val);
        let (is_object, usual) = (self.is_object(boxed), val.kinds(self.site().operand(0)));
        // The likely answer is also worth knowing about the register.
        let (holds, refined) = match class {
            ClassId::INT => (self.is_int(boxed), Some(Val::Int(self.unbox_int(boxed)))),
            ClassId::FLOAT => (
                self.is_float(boxed),
                Some(Val::Float(self.unbox_float(boxed))),
            ),
            _ => (is_object, None),
        };
        if let Some(refined) = refined {
            self.fork(holds, true, |this| {
                this.refine(val, refined);
                this.take(ways.yes)
            });
            if usual
                == Kinds::of(if class == ClassId::INT {
                    Value::int(0)
                } else {
                    Value::float(0.0)
                })
                && !self.site().was_slow()
            {
                return Err(self.wrong_guess());
            }
        }
        self.fork(is_object, true, |this| {
            let holds = this.holds(I32, boxed, offsets::CLASS, class.0.into());
            this.refine(Val::unknown(boxed), Val::Boxed(boxed, Fact::Object));
            this.split(holds, ways)
        });
        if ![
            ClassId::NIL,
            ClassId::BOOL,
            ClassId::SYMBOL,
            ClassId::FUNCTION,
            ClassId::INTERNAL,
        ]
        .contains(&class)
        {
            return self.take(ways.no);
        }
        let actual = self.help(helpers::class_of as _, &[boxed]);
        let holds = self.equals(actual, class.0.into());
        self.split(holds, ways)
    }
}
