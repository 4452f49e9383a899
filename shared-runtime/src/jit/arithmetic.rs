//! Operators on numbers, comparisons and branches. Each mirrors its fast path in `vm/operators.rs`.

use std::sync::atomic::Ordering;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I32, I64};

use super::assembler::Ssa;
use super::graph::landing;
use super::translate::{Step, Translator};
use super::values::{Fact, Val};
use crate::code::{ClassId, Comparison, Op, Operator, Reg, Symbol, Truth};
use crate::heap::value::INT_SHIFT;
use crate::heap::{Kind, Kinds, Value, offsets};
use crate::vm::helpers;

/// The instructions that follow if a condition holds, and if it does not.
#[derive(Clone, Copy)]
pub struct Ways {
    yes: u32,
    no: u32,
}

fn relation(operator: Operator) -> Option<(IntCC, FloatCC)> {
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

fn positive_constant(val: Val) -> bool {
    matches!(val, Val::Constant(value) if value.as_small().is_some_and(|n| n > 0))
}

impl Translator<'_> {
    fn operand_kinds(&self, operands: [Val; 2]) -> [Kinds; 2] {
        let (routine, at) = (self.frame().routine, self.frame().at);
        let mut seen = [0, 1].map(|index| self.site().operand(index));
        // The interpreter may have done this instruction's work in the one before.
        if at > 0 && matches!(routine.ops[at as usize - 1], Op::CountUp { .. }) {
            seen = [0, 1].map(|index| seen[index].or(routine.site(at - 1).operand(index)));
        }
        [0, 1].map(|index| operands[index].kinds(seen[index]))
    }

    /// Emits whichever of the two paths the operands have been seen to need.
    fn numeric(
        &mut self,
        [left, right]: [Val; 2],
        ints: impl FnOnce(&mut Self, Ssa, Ssa) -> Step,
        floats: impl FnOnce(&mut Self, Ssa, Ssa) -> Step,
    ) -> Step {
        let kinds = self.operand_kinds([left, right]);
        if !kinds.iter().all(|kinds| kinds.meets(Kinds::NUMBER)) {
            return Err(self.miss());
        }
        if !kinds.iter().any(|kinds| kinds.meets(Kinds::FLOAT)) {
            let first = self.expect_int(left)?;
            let second = if right == left { first } else { self.expect_int(right)? };
            return ints(self, first, second);
        }
        if kinds.iter().all(|kinds| kinds.meets(Kinds::INT)) {
            let [left, right] = [left, right].map(|val| self.boxed(val));
            let both = self.ins().band(left, right);
            let both = self.is_int(both);
            self.fork(both, true, |this| {
                let [left, right] = [left, right].map(|boxed| this.unbox_int(boxed));
                ints(this, left, right)
            });
        }
        let first = self.expect_number(left, kinds[0])?;
        let second = if right == left { first } else { self.expect_number(right, kinds[1])? };
        floats(self, first, second)
    }

    pub fn binary(&mut self, operator: Operator, dst: Reg, left: Val, right: Val) -> Step {
        let finish_with = |this: &mut Self, holds: Ssa| {
            let [yes, no] = [Value::TRUE, Value::FALSE].map(|value| this.word(value.bits()));
            let chosen = this.ins().select(holds, yes, no);
            this.finish(dst, Val::unknown(chosen))
        };
        if operator == Operator::Identical {
            let [left, right] = [left, right].map(|val| self.boxed(val));
            let same = self.ins().icmp(IntCC::Equal, left, right);
            return finish_with(self, same);
        }
        let fast = |this: &mut Self| match relation(operator) {
            Some(_) => this.comparison(operator, [left, right], finish_with),
            None => this.numeric(
                [left, right],
                |this, a, b| {
                    this.on_ints(operator, a, b, positive_constant(right))
                        .and_then(|val| this.finish(dst, val))
                },
                |this, a, b| {
                    this.on_floats(operator, a, b).and_then(|float| this.finish(dst, Val::Float(float)))
                },
            ),
        };
        let slow = |this: &mut Self| this.operate(dst, operator, &[left, right]);
        match Symbol(self.site().overload.load(Ordering::Relaxed)) {
            Symbol::NONE => self.speculate(false, fast, slow),
            name => self.speculate(
                false,
                |this| this.guarded(fast, |this| this.overload(dst, name, [left, right])),
                slow,
            ),
        }
    }

    fn checked(&mut self, (result, overflowed): (Ssa, Ssa)) -> Ssa {
        self.guard(overflowed, false);
        result
    }

    fn guard_sign(&mut self, value: Ssa, relation: IntCC) {
        let holds = self.compare(relation, value, 0);
        self.guard(holds, true);
    }

    /// `positive` is whether the right operand is known to be.
    fn on_ints(&mut self, operator: Operator, left: Ssa, right: Ssa, positive: bool) -> Step<Val> {
        let [a, b] = [left, right].map(|scaled| self.unscale(scaled));
        if matches!(
            operator,
            Operator::Remainder | Operator::FloorDivide | Operator::ShiftLeft | Operator::ShiftRight
        ) {
            self.guard_sign(left, IntCC::SignedGreaterThanOrEqual);
        }
        if !positive && matches!(operator, Operator::Remainder | Operator::FloorDivide | Operator::Quotient) {
            self.guard_sign(
                right,
                if operator == Operator::Quotient { IntCC::NotEqual } else { IntCC::SignedGreaterThan },
            );
        }
        Ok(Val::Int(match operator {
            Operator::Add => {
                let sum = self.ins().sadd_overflow(left, right);
                self.checked(sum)
            }
            Operator::Subtract => {
                let difference = self.ins().ssub_overflow(left, right);
                self.checked(difference)
            }
            Operator::Multiply => {
                let product = self.ins().smul_overflow(left, b);
                let product = self.checked(product);
                if !positive {
                    let (signs, miss) = (self.ins().bor(left, right), self.miss_block());
                    self.unless(product, product, |this| {
                        let negative = this.compare(IntCC::SignedLessThan, signs, 0);
                        this.stay_if(negative, false, miss);
                        product
                    });
                }
                product
            }
            Operator::Divide => {
                let [left, right] = [left, right].map(|scaled| self.int_to_float(scaled));
                return self.on_floats(operator, left, right).map(Val::Float);
            }
            Operator::Remainder => self.ins().urem(left, right),
            Operator::FloorDivide => {
                let quotient = self.ins().udiv(a, b);
                self.scale(quotient)
            }
            Operator::Quotient | Operator::ShiftLeft => return self.widening(operator, a, b).map(Val::Int),
            Operator::ShiftRight => {
                let in_range = self.compare(IntCC::UnsignedLessThan, b, 64);
                self.guard(in_range, true);
                let shifted = self.ins().ushr(a, b);
                self.scale(shifted)
            }
            Operator::BitAnd => self.ins().band(left, right),
            Operator::BitOr => self.ins().bor(left, right),
            Operator::BitXor => self.ins().bxor(left, right),
            _ => return Err(self.miss()),
        }))
    }

    /// The operations on unscaled integers whose result may not fit.
    fn widening(&mut self, operator: Operator, left: Ssa, right: Ssa) -> Step<Ssa> {
        let (result, factor) = if operator == Operator::Quotient {
            (self.ins().sdiv(left, right), self.word(1 << INT_SHIFT))
        } else {
            let in_range = self.compare(IntCC::UnsignedLessThan, right, u64::from(63 - INT_SHIFT));
            self.guard(in_range, true);
            let one = self.word(1 << INT_SHIFT);
            (left, self.ins().ishl(one, right))
        };
        let scaled = self.ins().smul_overflow(result, factor);
        Ok(self.checked(scaled))
    }

    fn on_floats(&mut self, operator: Operator, left: Ssa, right: Ssa) -> Step<Ssa> {
        Ok(match operator {
            Operator::Add => self.ins().fadd(left, right),
            Operator::Subtract => self.ins().fsub(left, right),
            Operator::Multiply => self.ins().fmul(left, right),
            Operator::Divide | Operator::Quotient => {
                let zero = self.ins().f64const(0.0);
                let by_zero = self.ins().fcmp(FloatCC::Equal, right, zero);
                self.guard(by_zero, false);
                self.ins().fdiv(left, right)
            }
            _ => return Err(self.miss()),
        })
    }

    pub fn unary(&mut self, operator: Operator, dst: Reg, val: Val) -> Step {
        let kinds = val.kinds(self.site().operand(0));
        let fast = |this: &mut Self| match operator {
            Operator::Negate if kinds == Kinds::FLOAT => {
                let float = this.expect_number(val, kinds)?;
                let negated = this.ins().fneg(float);
                this.finish(dst, Val::Float(negated))
            }
            Operator::Negate if kinds == Kinds::INT => {
                let (scaled, zero) = (this.expect_int(val)?, this.word(0));
                this.guard(scaled, true);
                let negated = this.ins().ssub_overflow(zero, scaled);
                let negated = this.checked(negated);
                this.finish(dst, Val::Int(negated))
            }
            Operator::Not if kinds == Kinds::BOOL => {
                let (boxed, flip) = (this.boxed(val), Value::TRUE.bits() ^ Value::FALSE.bits());
                let either = this.ins().bor_imm_u(boxed, flip as i64);
                let is_bool = this.equals(either, Value::TRUE.bits() | flip);
                this.guard(is_bool, true);
                let flipped = this.ins().bxor_imm_u(boxed, flip as i64);
                this.finish(dst, Val::unknown(flipped))
            }
            _ => Err(this.miss()),
        };
        let mixed = ![Kinds::NONE, Kinds::FLOAT, Kinds::INT, Kinds::BOOL].contains(&kinds);
        self.speculate(mixed, fast, |this| this.operate(dst, operator, &[val]))
    }

    /// Gives `then` whether the comparison holds, on each path that it needs.
    fn comparison(
        &mut self,
        operator: Operator,
        operands: [Val; 2],
        then: impl Fn(&mut Self, Ssa) -> Step,
    ) -> Step {
        let Some((on_ints, on_floats)) = relation(operator) else { return Err(self.miss()) };
        let kinds = self.operand_kinds(operands);
        if kinds.iter().all(|kinds| kinds.within(Kinds::NUMBER)) {
            let ints = |this: &mut Self, left, right| {
                let holds = this.ins().icmp(on_ints, left, right);
                then(this, holds)
            };
            return self.numeric(operands, ints, |this, left, right| {
                let holds = this.ins().fcmp(on_floats, left, right);
                then(this, holds)
            });
        }
        let equality = matches!(operator, Operator::Equal | Operator::NotEqual);
        let [left, right] = operands.map(|val| self.boxed(val));
        // Only the very same value equals one of these, unless an object has its own idea.
        let unique = |val: &Val| matches!(val, Val::Constant(value) if Kinds::of(*value).within(Kinds::BOOL.or(Kinds::CONSTANT)));
        if equality && let Some(constant) = operands.iter().position(unique) {
            let is_object = self.is_object([right, left][constant]);
            self.guard(is_object, false);
            let holds = self.ins().icmp(on_ints, left, right);
            return then(self, holds);
        }
        let brief =
            |val: &Val| if let Val::Constant(value) = val { value.as_string()?.brief() } else { None };
        if let Some((side, brief)) =
            operands.iter().enumerate().find_map(|(side, val)| Some((side, brief(val)?)))
            && equality
            && kinds[1 - side] == Kinds::STRING
        {
            let string = self.expect_object(operands[1 - side], Fact::Object)?;
            let difference = self.difference_from(string, brief);
            let holds = self.compare(on_ints, difference, 0);
            return then(self, holds);
        }
        let operator = self.word(operator as u64);
        let result = self.help(helpers::compare as _, &[operator, left, right]);
        self.guard(result, true);
        let holds = self.equals(result, Value::TRUE.bits());
        then(self, holds)
    }

    /// Zero if a string has this short text. Only one of the right length has a first word to read.
    fn difference_from(&mut self, string: Ssa, (text, len): (u64, u32)) -> Ssa {
        let is_string = self.has_kind(string, Kind::Str);
        self.guard(is_string, true);
        let (same_length, read, join) =
            (self.holds(I32, string, offsets::BODY, len.into()), self.block(), self.block());
        let (difference, differs) = (self.parameter(join, I64), self.word(1));
        self.ins().brif(same_length, read, &[], join, &[differs.into()]);
        self.switch_to(read);
        let word = self.load(string, offsets::TEXT);
        let unlike = self.ins().bxor_imm_s(word, text as i64);
        self.jump(join, &[unlike]);
        self.switch_to(join);
        difference
    }

    /// The ways on from the current instruction, which jumps if its condition equals `sense`.
    pub fn ways(&self, sense: bool, jump: i32) -> Ways {
        let at = self.frame().at;
        let (jumped, skipped) = (landing(at, jump), at + 1 + self.frame().routine.ops[at as usize].tail());
        if sense { Ways { yes: jumped, no: skipped } } else { Ways { yes: skipped, no: jumped } }
    }

    /// Only loops jump backwards.
    fn take(&mut self, target: u32) -> Step {
        if target <= self.frame().at { self.loop_to(target) } else { Err(self.go_to(target)) }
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
        let fast =
            |this: &mut Self| this.comparison(test.operator, operands, |this, holds| this.split(holds, ways));
        self.speculate(false, fast, |this| this.operate(dst, test.operator, &operands))
    }

    pub fn branch_on_constant(&mut self, src: Reg, constant: Value, yes: u32, no: u32) -> Step {
        let (val, ways) = (self.get(src), Ways { yes, no });
        match val {
            Val::Constant(value) => self.decide(value == constant, ways),
            _ if !val.kinds(Kinds::of(constant)).meets(Kinds::of(constant)) => self.decide(false, ways),
            _ if val.is_object() == Some(true) && !constant.is_object() => self.decide(false, ways),
            _ => {
                let boxed = self.boxed(val);
                let same = self.equals(boxed, constant.bits());
                self.split(same, ways)
            }
        }
    }

    pub fn test(&mut self, dst: Reg, val: Val, truth: Truth, ways: Ways) -> Step {
        let kinds = val.kinds(self.site().operand(0));
        let is = |this: &mut Self, value: Value| {
            let boxed = this.boxed(val);
            this.equals(boxed, value.bits())
        };
        let fast = |this: &mut Self| {
            match val {
                Val::Constant(value) if let Some(holds) = value.as_bool() => return this.decide(holds, ways),
                Val::Int(scaled) if truth == Truth::Emptiness => return this.split(scaled, ways),
                Val::Constant(_) | Val::Boxed(_, Fact::Nothing) => {}
                _ if truth == Truth::Lenient => return this.decide(true, ways),
                _ => return Err(this.miss()),
            }
            let falsehoods = [Some(Value::FALSE), (truth != Truth::Strict).then_some(Value::NIL)];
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
                Truth::Emptiness if kinds.meets(Kinds::INT) => {
                    this.expect_int(val).and_then(|scaled| this.split(scaled, ways))
                }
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
        if let Some(known) = val.class() {
            return self.decide(known == class, ways);
        }
        let boxed = self.boxed(val);
        if val.is_object() == Some(true) {
            let holds = self.holds(I32, boxed, offsets::CLASS, class.0.into());
            return self.split(holds, ways);
        }
        let (is_object, usual) = (self.is_object(boxed), val.kinds(self.site().operand(0)));
        // The likely answer is also worth knowing about the register.
        let (holds, refined) = match class {
            ClassId::INT => (self.is_int(boxed), Some(Val::Int(self.unbox_int(boxed)))),
            ClassId::FLOAT => (self.is_float(boxed), Some(Val::Float(self.unbox_float(boxed)))),
            _ => (is_object, None),
        };
        if let Some(refined) = refined {
            self.fork(holds, true, |this| {
                this.refine(val, refined);
                this.take(ways.yes)
            });
            if usual == Kinds::of(if class == ClassId::INT { Value::int(0) } else { Value::float(0.0) })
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
        if ![ClassId::NIL, ClassId::BOOL, ClassId::SYMBOL, ClassId::FUNCTION, ClassId::INTERNAL]
            .contains(&class)
        {
            return self.take(ways.no);
        }
        let actual = self.help(helpers::class_of as _, &[boxed]);
        let holds = self.equals(actual, class.0.into());
        self.split(holds, ways)
    }
}
