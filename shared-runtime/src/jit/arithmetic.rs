//! Operators on numbers. Each mirrors its fast path in `vm/operators.rs`.

use std::sync::atomic::Ordering;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};

use super::assembler::Ssa;
use super::branches::relation;
use super::translate::{Step, Translator};
use super::values::Val;
use crate::code::{Intrinsic, Op, Operator, Reg, Symbol};
use crate::heap::value::INT_SHIFT;
use crate::heap::{Kinds, Value};

impl Translator<'_> {
    pub fn operand_kinds(&self, operands: [Val; 2]) -> [Kinds; 2] {
        let (routine, at) = (self.frame().routine, self.frame().at);
        let mut seen = [0, 1].map(|index| self.site().operand(index));
        // The interpreter may have done this instruction's work in the one before.
        if at > 0 && matches!(routine.ops[at as usize - 1], Op::CountUp { .. }) {
            seen = [0, 1].map(|index| seen[index].or(routine.site(at - 1).operand(index)));
        }
        [0, 1].map(|index| operands[index].kinds(seen[index]))
    }

    /// Emits whichever of the two paths the operands have been seen to need.
    pub fn numeric(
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
            let second = if right == left {
                first
            } else {
                self.expect_int(right)?
            };
            return ints(self, first, second);
        }
        // The library's routines serve all comers, whose integers should stay integers.
        let as_floats =
            self.site().has_seen(Intrinsic::WholeFloats) && !self.frame().routine.library;
        if kinds.iter().all(|kinds| kinds.meets(Kinds::INT)) && !as_floats {
            let [left, right] = [left, right].map(|val| self.boxed(val));
            let both = self.ins().band(left, right);
            let both = self.is_int(both);
            self.fork(both, true, |this| {
                let [left, right] = [left, right].map(|boxed| this.unbox_int(boxed));
                ints(this, left, right)
            });
        }
        let first = self.expect_number(left, kinds[0])?;
        let second = if right == left {
            first
        } else {
            self.expect_number(right, kinds[1])?
        };
        floats(self, first, second)
    }

    pub fn binary(&mut self, operator: Operator, dst: Reg, left: Val, right: Val) -> Step {
        if operator == Operator::Identical {
            let same = self.identical(left, right);
            return self.finish(dst, same);
        }
        let (site, kinds) = (self.site(), self.operand_kinds([left, right]));
        let plain = |this: &mut Self| {
            let ints = |this: &mut Self, a, b| {
                this.on_ints(operator, a, b, right)
                    .and_then(|val| this.finish(dst, val))
            };
            this.numeric([left, right], ints, |this, a, b| {
                this.on_floats(operator, a, b)
                    .and_then(|float| this.finish(dst, Val::Float(float)))
            })
        };
        let fast = |this: &mut Self| {
            if relation(operator).is_some() {
                return this.comparison(operator, [left, right], |this, holds| {
                    let holds = this.boolean(holds);
                    this.finish(dst, holds)
                });
            }
            let join = |this: &mut Self| {
                this.join([left, right])
                    .and_then(|joined| this.finish(dst, joined))
            };
            let wide = |this: &mut Self| {
                this.wide_binary(operator, [left, right])
                    .and_then(|val| this.finish(dst, val))
            };
            let whole = |this: &mut Self| {
                this.whole_binary(operator, [left, right], kinds)
                    .and_then(|val| this.finish(dst, val))
            };
            let has_floats = kinds.iter().any(|kinds| kinds.meets(Kinds::FLOAT));
            if site.has_seen(Intrinsic::Join)
                && kinds.iter().all(|kinds| kinds.meets(Kinds::STRING))
            {
                if kinds == [Kinds::STRING; 2] {
                    join(this)
                } else {
                    this.guarded(join, plain)
                }
            } else if site.has_seen(Intrinsic::WideIntegers) {
                if has_floats {
                    this.guarded(wide, plain)
                } else {
                    wide(this)
                }
            } else if site.has_seen(Intrinsic::WholeFloats) && operator != Operator::Divide {
                if this.frame().routine.library {
                    this.guarded(plain, whole)
                } else {
                    whole(this)
                }
            } else {
                plain(this)
            }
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

    pub fn checked(&mut self, (result, overflowed): (Ssa, Ssa)) -> Ssa {
        self.guard(overflowed, false);
        result
    }

    pub fn guard_sign(&mut self, value: Ssa, relation: IntCC) {
        let holds = self.compare(relation, value, 0);
        self.guard(holds, true);
    }

    /// Comparing with a limit is quicker than reading the overflow flag.
    fn add_constant(&mut self, left: Ssa, scaled: i64) -> Ssa {
        let fits = match scaled {
            0.. => self.compare(
                IntCC::SignedLessThanOrEqual,
                left,
                (i64::MAX - scaled) as u64,
            ),
            _ => self.compare(
                IntCC::SignedGreaterThanOrEqual,
                left,
                (i64::MIN - scaled) as u64,
            ),
        };
        self.guard(fits, true);
        self.ins().iadd_imm_s(left, scaled)
    }

    /// `given` is what the right operand was before it was unboxed.
    fn on_ints(&mut self, operator: Operator, left: Ssa, right: Ssa, given: Val) -> Step<Val> {
        let constant = given.as_index().map(|index| (index as i64) << INT_SHIFT);
        let positive = constant > Some(0);
        let [a, b] = [left, right].map(|scaled| self.unscale(scaled));
        if matches!(
            operator,
            Operator::Remainder
                | Operator::FloorDivide
                | Operator::ShiftLeft
                | Operator::ShiftRight
        ) {
            self.guard_sign(left, IntCC::SignedGreaterThanOrEqual);
        }
        if !positive
            && matches!(
                operator,
                Operator::Remainder | Operator::FloorDivide | Operator::Quotient
            )
        {
            self.guard_sign(
                right,
                if operator == Operator::Quotient {
                    IntCC::NotEqual
                } else {
                    IntCC::SignedGreaterThan
                },
            );
        }
        Ok(Val::Int(match operator {
            Operator::Add if let Some(scaled) = constant => self.add_constant(left, scaled),
            Operator::Subtract if let Some(scaled) = constant => self.add_constant(left, -scaled),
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
            Operator::Quotient | Operator::ShiftLeft => {
                return self.widening(operator, a, b).map(Val::Int);
            }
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

    pub fn on_floats(&mut self, operator: Operator, left: Ssa, right: Ssa) -> Step<Ssa> {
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
        if let (Operator::Not, Some(holds)) = (operator, self.condition(val)) {
            let fails = self.equals(holds, 0);
            let fails = self.boolean(fails);
            return self.finish(dst, fails);
        }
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
                let is_false = this.equals(boxed, Value::FALSE.bits());
                let flipped = this.boolean(is_false);
                this.finish(dst, flipped)
            }
            _ => Err(this.miss()),
        };
        let mixed = ![Kinds::NONE, Kinds::FLOAT, Kinds::INT, Kinds::BOOL].contains(&kinds);
        self.speculate(mixed, fast, |this| this.operate(dst, operator, &[val]))
    }
}
