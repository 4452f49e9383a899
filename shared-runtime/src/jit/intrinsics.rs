//! Natives that are done in line. The guards here mirror `vm/intrinsic.rs`.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData};

use super::assembler::Ssa;
use super::calls::CallSite;
use super::strings::STRING;
use super::translate::{Step, Translator};
use super::values::{Fact, Shape, Val};
use crate::code::{Intrinsic, Reg};
use crate::heap::{Kinds, Value};
use crate::symbol;
use crate::vm::helpers;

impl Translator<'_> {
    pub fn intrinsic(&mut self, site: CallSite, intrinsic: Intrinsic, args: &[Val]) -> Step {
        use Intrinsic::*;
        let kinds = |index: usize| args[index].kinds(self.site().operand(index + 1));
        let val = match (intrinsic, args) {
            (SquareRoot, &[number]) => {
                let (float, zero) = (
                    self.expect_number(number, kinds(0))?,
                    self.ins().f64const(0.0),
                );
                let has_root = self.ins().fcmp(FloatCC::GreaterThanOrEqual, float, zero);
                self.guard(has_root, true);
                Val::Float(self.ins().sqrt(float))
            }
            (Floor | Ceiling | Truncate | Round, &[number]) => {
                self.round(intrinsic, number, kinds(0))?
            }
            (Absolute, &[number]) => return self.absolute(site.dst, number, kinds(0)),
            (Minimum | Maximum, &[first, second]) => {
                return self.extreme(
                    site.dst,
                    intrinsic == Minimum,
                    [first, second],
                    [kinds(0), kinds(1)],
                );
            }
            (Length, &[text]) => self
                .expect_ascii(text)
                .map(|(_, len)| Val::Int(self.scale(len)))?,
            (Character, &[text, index]) => self.character(text, index)?,
            (Slice, &[text, from, to]) => self.slice(text, from, to)?,
            (CodePoint, &[text]) => self
                .code_point(text)
                .map(|byte| Val::Int(self.scale(byte)))?,
            (Contains, &[text, part]) => self
                .contains([text, part])
                .map(|holds| self.boolean(holds))?,
            (Join, &[first, second]) => self.join([first, second])?,
            (Digits, &[integer]) => {
                let integer = self
                    .expect_int(integer)
                    .map(|scaled| self.unscale(scaled))?;
                Val::Boxed(self.help(helpers::digits as _, &[integer]), STRING)
            }
            (IsEmpty, &[list]) => {
                let len = self
                    .expect(list, Shape::Boxed(Fact::List(0)))
                    .map(|list| self.list_length(list))?;
                let is_empty = self.equals(len, 0);
                self.boolean(is_empty)
            }
            (Pop, &[list]) => self.pop(list)?,
            (Lookup | KeyedLookup, &[dict, key]) => self.key_or(dict, key, Val::NIL),
            (Lookup, &[dict, key, default]) => self.key_or(dict, key, default),
            (KeyedLookup, &[dict, key, name, default])
                if name == Val::Constant(Value::key(symbol!("default"))) =>
            {
                let boxed = self.boxed(default);
                let absent = self.equals(boxed, Value::ABSENT.bits());
                self.guard(absent, false);
                self.key_or(dict, key, default)
            }
            (HasKey, &[dict, key]) => {
                let (_, absent) = self.find_key(dict, key);
                let present = self.equals(absent, 0);
                self.boolean(present)
            }
            _ => return Err(self.miss()),
        };
        self.finish(site.dst, val)
    }

    fn bits_of(&mut self, float: Ssa) -> Ssa {
        self.ins().bitcast(I64, MemFlagsData::new(), float)
    }

    fn round(&mut self, how: Intrinsic, number: Val, kinds: Kinds) -> Step<Val> {
        if !kinds.meets(Kinds::FLOAT) {
            return self.expect(number, Shape::Int);
        }
        let float = self.expect_number(number, kinds)?;
        let whole = match how {
            Intrinsic::Floor => self.ins().floor(float),
            Intrinsic::Ceiling => self.ins().ceil(float),
            Intrinsic::Truncate => self.ins().trunc(float),
            _ => {
                let almost_half = self.ins().f64const(0.5_f64.next_down());
                let nudge = self.ins().fcopysign(almost_half, float);
                let nudged = self.ins().fadd(float, nudge);
                self.ins().trunc(nudged)
            }
        };
        let integer = self.expect_whole(Val::Float(whole), Kinds::FLOAT)?;
        self.expect(Val::Wide(integer), Shape::Int)
    }

    /// A number that is whole, and not `-0`, as an integer that is not scaled.
    pub fn expect_whole(&mut self, number: Val, kinds: Kinds) -> Step<Ssa> {
        if !kinds.meets(Kinds::FLOAT) {
            return self.expect_int(number).map(|scaled| self.unscale(scaled));
        }
        let float = self.expect_number(number, kinds)?;
        let integer = self.ins().fcvt_to_sint_sat(I64, float);
        let again = self.ins().fcvt_from_sint(F64, integer);
        let [before, after] = [float, again].map(|float| self.bits_of(float));
        let same = self.ins().icmp(IntCC::Equal, before, after);
        self.guard(same, true);
        // 2^63 is the one float that survives the trip although it does not fit.
        let saturated = self.equals(integer, i64::MAX as u64);
        self.guard(saturated, false);
        Ok(integer)
    }

    fn absolute(&mut self, dst: Reg, number: Val, kinds: Kinds) -> Step {
        self.by_kind(number, kinds, |this, number| match number {
            Val::Float(float) => {
                let magnitude = this.ins().fabs(float);
                this.finish(dst, Val::Float(magnitude))
            }
            _ => {
                let magnitude = this
                    .expect_int(number)
                    .map(|scaled| this.ins().iabs(scaled))?;
                this.guard_sign(magnitude, IntCC::SignedGreaterThanOrEqual);
                this.finish(dst, Val::Int(magnitude))
            }
        })
    }

    fn extreme(
        &mut self,
        dst: Reg,
        least: bool,
        [first, second]: [Val; 2],
        kinds: [Kinds; 2],
    ) -> Step {
        if !kinds.iter().any(|kinds| kinds.meets(Kinds::FLOAT)) {
            let (a, b) = (self.expect_int(first)?, self.expect_int(second)?);
            let chosen = if least {
                self.ins().smin(a, b)
            } else {
                self.ins().smax(a, b)
            };
            return self.finish(dst, Val::Int(chosen));
        }
        let (a, b) = (
            self.expect_number(first, kinds[0])?,
            self.expect_number(second, kinds[1])?,
        );
        let (smaller, larger) = if least { (b, a) } else { (a, b) };
        let second_wins = self.ins().fcmp(FloatCC::LessThan, smaller, larger);
        self.fork(second_wins, true, |this| this.finish(dst, second));
        let first_wins = self.ins().fcmp(FloatCC::LessThan, larger, smaller);
        self.fork(first_wins, true, |this| this.finish(dst, first));
        let (ordered, [a, b]) = (
            self.ins().fcmp(FloatCC::Ordered, a, b),
            [a, b].map(|float| self.bits_of(float)),
        );
        self.guard(ordered, true);
        let same = self.ins().icmp(IntCC::Equal, a, b);
        self.guard(same, true);
        self.finish(dst, first)
    }

    /// Gives `then` the number as an integer or a float, on a path for each that it has been.
    fn by_kind(
        &mut self,
        number: Val,
        kinds: Kinds,
        then: impl Fn(&mut Self, Val) -> Step,
    ) -> Step {
        let as_int = |this: &mut Self| {
            this.expect(number, Shape::Int)
                .and_then(|val| then(this, val))
        };
        if !kinds.meets(Kinds::FLOAT) {
            return as_int(self);
        }
        if kinds.meets(Kinds::INT) {
            self.attempt(as_int);
        }
        self.expect_ssa(number, Shape::Float)
            .and_then(|float| then(self, Val::Float(float)))
    }
}
