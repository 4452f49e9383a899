//! Arithmetic past 50 bits, as hashes and random numbers need. It mirrors `on_wide` in `vm/intrinsic.rs`.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;

use super::assembler::Ssa;
use super::translate::{Step, Translator};
use super::values::{Shape, Val};
use crate::code::Operator;
use crate::heap::Kinds;
use crate::vm::helpers;

impl Translator<'_> {
    /// An integer scaled, and whether it has lost nothing by that.
    pub fn narrow(&mut self, integer: Ssa) -> (Ssa, Ssa) {
        let scaled = self.scale(integer);
        let again = self.unscale(scaled);
        (scaled, self.ins().icmp(IntCC::Equal, again, integer))
    }

    pub fn box_wide(&mut self, integer: Ssa) -> Ssa {
        let ((scaled, fits), vm) = (self.narrow(integer), self.vm);
        let small = self.box_int(scaled);
        self.unless(fits, small, |this| this.call_aside(helpers::box_integer as _, [vm, integer, integer]))
    }

    fn expect_wide(&mut self, val: Val) -> Step<Ssa> {
        let val = self.sharpen(val);
        if val.shape().join(Shape::Wide) == Shape::Wide {
            return self.expect_ssa(val, Shape::Wide);
        }
        if let Val::Constant(value) = val {
            return value
                .as_wide_constant()
                .map(|integer| self.word(integer as u64))
                .ok_or_else(|| self.miss());
        }
        let (boxed, vm, miss) = (self.boxed(val), self.vm, self.miss_block());
        let (is_small, scaled) = (self.is_int(boxed), self.unbox_int(boxed));
        let small = self.unscale(scaled);
        Ok(self.unless(is_small, small, |this| {
            let integer = this.call_aside(helpers::unbox_integer as _, [vm, boxed, boxed]);
            let failed = this.equals(integer, i64::MIN as u64);
            this.stay_if(failed, false, miss);
            integer
        }))
    }

    pub fn wide_operands(&mut self, [left, right]: [Val; 2]) -> Step<[Ssa; 2]> {
        Ok([self.expect_wide(left)?, self.expect_wide(right)?])
    }

    /// For `Intrinsic::WideIntegers`.
    pub fn wide_binary(&mut self, operator: Operator, operands: [Val; 2]) -> Step<Val> {
        let [left, right] = self.wide_operands(operands)?;
        let result = self.on_wide(operator, left, right)?;
        let is_small = match operator {
            Operator::Remainder => operands[1].shape().general() == Shape::Int,
            Operator::BitAnd => operands.iter().any(|val| val.as_index().is_some()),
            _ => false,
        };
        Ok(if is_small { Val::Int(self.scale(result)) } else { Val::Wide(result) })
    }

    /// For `Intrinsic::WholeFloats`.
    pub fn whole_binary(
        &mut self,
        operator: Operator,
        [left, right]: [Val; 2],
        kinds: [Kinds; 2],
    ) -> Step<Val> {
        if matches!(operator, Operator::Add | Operator::Subtract | Operator::Multiply) {
            let (left, right) = (self.expect_number(left, kinds[0])?, self.expect_number(right, kinds[1])?);
            return self.on_floats(operator, left, right).map(Val::Float);
        }
        let (left, right) = (self.expect_whole(left, kinds[0])?, self.expect_whole(right, kinds[1])?);
        let result = self.on_wide(operator, left, right)?;
        self.expect(Val::Wide(result), Shape::Int)
    }

    fn on_wide(&mut self, operator: Operator, left: Ssa, right: Ssa) -> Step<Ssa> {
        use Operator::*;
        if matches!(operator, Remainder | Quotient | FloorDivide | ShiftLeft | ShiftRight) {
            self.guard_sign(left, IntCC::SignedGreaterThanOrEqual);
            let fits = match operator {
                ShiftLeft => self.compare(IntCC::UnsignedLessThan, right, 63),
                ShiftRight => self.compare(IntCC::UnsignedLessThan, right, 64),
                _ => self.compare(IntCC::SignedGreaterThan, right, 0),
            };
            self.guard(fits, true);
        }
        let checked = match operator {
            Add => self.ins().sadd_overflow(left, right),
            Subtract => self.ins().ssub_overflow(left, right),
            Multiply => self.ins().smul_overflow(left, right),
            ShiftLeft => {
                let one = self.word(1);
                let factor = self.ins().ishl(one, right);
                self.ins().smul_overflow(left, factor)
            }
            Remainder => return Ok(self.ins().urem(left, right)),
            Quotient | FloorDivide => return Ok(self.ins().udiv(left, right)),
            ShiftRight => return Ok(self.ins().ushr(left, right)),
            BitAnd => return Ok(self.ins().band(left, right)),
            BitOr => return Ok(self.ins().bor(left, right)),
            BitXor => return Ok(self.ins().bxor(left, right)),
            _ => return Err(self.miss()),
        };
        Ok(self.checked(checked))
    }
}
