//! Arithmetic past 50 bits, as hashes and random numbers need. It mirrors `on_wide` in `vm/intrinsic.rs`.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder};

use super::assembler::Ssa;
use super::translate::{Step, Translator};
use super::values::{Shape, Val};
use super::virtuals::header_bits;
use crate::code::{ClassId, Operator};
use crate::heap::{Header, Kind, Kinds, Wide, offsets};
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
        if self.is_cold() {
            return self.unless(fits, small, |this| {
                this.call_aside(helpers::box_integer as _, [vm, integer, integer])
            });
        }
        let join = self.keep_if(fits, small);
        let (bytes, type_word) = offsets::boxed::<Wide>();
        let (object, high) = (self.allocate(bytes), self.ins().sshr_imm_u(integer, 63));
        let [header, type_word] = [
            header_bits(Header::new(Kind::Boxed, ClassId::INT, 0)),
            type_word,
        ]
        .map(|it| self.word(it));
        for (word, offset) in [
            (header, 0),
            (type_word, offsets::BOXED_TYPE),
            (integer, offsets::WIDE_LOW),
            (high, offsets::WIDE_HIGH),
        ] {
            self.store(word, object, offset);
        }
        self.rejoin(join, object)
    }

    /// Goes to a new block with `integer` if `condition` holds, and otherwise carries on.
    fn keep_if(&mut self, condition: Ssa, integer: Ssa) -> (Block, Ssa) {
        let (join, rest) = (self.block(), self.block());
        let result = self.parameter(join, I64);
        self.ins()
            .brif(condition, join, &[integer.into()], rest, &[]);
        self.switch_to(rest);
        (join, result)
    }

    fn rejoin(&mut self, (join, result): (Block, Ssa), integer: Ssa) -> Ssa {
        self.jump(join, &[integer]);
        self.switch_to(join);
        result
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
        let (join, by_helper) = (self.keep_if(is_small, small), self.cold_block());
        self.unbox_wide(boxed, join.0, by_helper);
        self.switch_to(by_helper);
        let integer = self.call_aside(helpers::unbox_integer as _, [vm, boxed, boxed]);
        let failed = self.equals(integer, i64::MIN as u64);
        self.stay_if(failed, false, miss);
        Ok(self.rejoin(join, integer))
    }

    /// Goes to `done` with the integer, if it fits 64 bits and is boxed as `box_wide` does it.
    fn unbox_wide(&mut self, boxed: Ssa, done: Block, otherwise: Block) {
        let is_object = self.is_object(boxed);
        self.stay_if(is_object, true, otherwise);
        let is_boxed = self.has_kind(boxed, Kind::Boxed);
        self.stay_if(is_boxed, true, otherwise);
        let type_word = self.load(boxed, offsets::BOXED_TYPE);
        let is_wide = self.equals(type_word, offsets::boxed::<Wide>().1);
        self.stay_if(is_wide, true, otherwise);
        let (low, high) = (
            self.load(boxed, offsets::WIDE_LOW),
            self.load(boxed, offsets::WIDE_HIGH),
        );
        let (sign, is_least) = (
            self.ins().sshr_imm_u(low, 63),
            self.equals(low, i64::MIN as u64),
        );
        self.stay_if(is_least, false, otherwise);
        let fits = self.ins().icmp(IntCC::Equal, sign, high);
        self.ins().brif(fits, done, &[low.into()], otherwise, &[]);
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
        Ok(if is_small {
            Val::Int(self.scale(result))
        } else {
            Val::Wide(result)
        })
    }

    /// For `Intrinsic::WholeFloats`.
    pub fn whole_binary(
        &mut self,
        operator: Operator,
        [left, right]: [Val; 2],
        kinds: [Kinds; 2],
    ) -> Step<Val> {
        if matches!(
            operator,
            Operator::Add | Operator::Subtract | Operator::Multiply
        ) {
            let (left, right) = (
                self.expect_number(left, kinds[0])?,
                self.expect_number(right, kinds[1])?,
            );
            return self.on_floats(operator, left, right).map(Val::Float);
        }
        let (left, right) = (
            self.expect_whole(left, kinds[0])?,
            self.expect_whole(right, kinds[1])?,
        );
        let result = self.on_wide(operator, left, right)?;
        self.expect(Val::Wide(result), Shape::Int)
    }

    fn on_wide(&mut self, operator: Operator, left: Ssa, right: Ssa) -> Step<Ssa> {
        use Operator::*;
        if matches!(
            operator,
            Remainder | Quotient | FloorDivide | ShiftLeft | ShiftRight
        ) {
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
