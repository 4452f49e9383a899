//! Strings. A character that is read from one is also known as a byte, which is all that a scanner looks at.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};

use super::assembler::Ssa;
use super::memory::Location;
use super::translate::{Step, Translator};
use super::values::{Fact, Val};
use crate::code::{Op, Reg};
use crate::heap::{CHARACTERS, Header, Kind, Kinds, offsets};
use crate::vm::helpers;

pub const STRING: Fact = Fact::Of(Kind::Str);

impl Translator<'_> {
    fn has_flag(&mut self, object: Ssa, flag: u8) -> Ssa {
        let flags = self.load_narrow(I8, object, offsets::FLAGS);
        self.ins().band_imm_u(flags, i64::from(flag))
    }

    /// Gives the string and its length.
    pub fn expect_ascii(&mut self, val: Val) -> Step<(Ssa, Ssa)> {
        let string = self.expect_object(val, STRING)?;
        let len = self.cached_word(Location::AsciiLength(string), |this| {
            let is_ascii = this.has_flag(string, Header::ASCII);
            this.guard(is_ascii, true);
            this.load_narrow(I32, string, offsets::BODY)
        });
        Ok((string, len))
    }

    /// The byte of a string that is known to be one ASCII character.
    fn byte_of(&mut self, val: Val) -> Option<Ssa> {
        match val {
            Val::Constant(value) if let &[byte] = value.as_str()?.as_bytes() => {
                Some(self.word(byte.into()))
            }
            Val::Boxed(string, _)
                if let Val::Wide(byte) = self.recall(Location::Character(string))? =>
            {
                Some(byte)
            }
            _ => None,
        }
    }

    pub fn character(&mut self, text: Val, index: Val) -> Step<Val> {
        let ((string, len), scaled) = (self.expect_ascii(text)?, self.expect_int(index)?);
        let index = self.unscale(scaled);
        let in_range = self.ins().icmp(IntCC::UnsignedLessThan, index, len);
        self.guard(in_range, true);
        // It is not empty, so it has a word after its length.
        let start = self.cached_word(Location::TextStart(string), |this| {
            let (is_long, elsewhere) = (
                this.has_flag(string, Header::LONG),
                this.load(string, offsets::TEXT),
            );
            let here = this.ins().iadd_imm_s(string, offsets::TEXT as i64);
            this.ins().select(is_long, elsewhere, here)
        });
        let address = self.ins().iadd(start, index);
        let (byte, table) = (
            self.load_narrow(I8, address, 0),
            self.address(CHARACTERS.as_ptr()),
        );
        let entry = self.index(table, byte);
        let character = self.load(entry, 0);
        self.note(Location::Character(character), Val::Wide(byte));
        Ok(Val::Boxed(character, STRING))
    }

    pub fn slice(&mut self, text: Val, from: Val, to: Val) -> Step<Val> {
        let bounds =
            [self.expect_int(from)?, self.expect_int(to)?].map(|scaled| self.unscale(scaled));
        if !self.site().had_long_slice() {
            let width = self.ins().isub(bounds[1], bounds[0]);
            let is_one = self.equals(width, 1);
            self.guard(is_one, true);
            return self.character(text, from);
        }
        let text = self.boxed(text);
        let part = self.help(helpers::slice_text as _, &[text, bounds[0], bounds[1]]);
        self.guard(part, true);
        Ok(Val::Boxed(part, STRING))
    }

    pub fn code_point(&mut self, text: Val) -> Step<Ssa> {
        if let Some(byte) = self.byte_of(text) {
            return Ok(byte);
        }
        let (string, len) = self.expect_ascii(text)?;
        let is_one = self.equals(len, 1);
        self.guard(is_one, true);
        Ok(self.load_narrow(I8, string, offsets::TEXT))
    }

    fn on_texts(&mut self, helper: *const (), [first, second]: [Val; 2]) -> Step<Ssa> {
        let args = [
            self.expect_object(first, STRING)?,
            self.expect_object(second, STRING)?,
        ];
        Ok(self.help(helper, &args))
    }

    pub fn contains(&mut self, operands @ [text, part]: [Val; 2]) -> Step<Ssa> {
        let (Val::Constant(constant), Some(byte)) = (text, self.byte_of(part)) else {
            return self.on_texts(helpers::contains_text as _, operands);
        };
        let ascii = constant
            .as_str()
            .ok_or_else(|| self.miss())?
            .bytes()
            .filter(u8::is_ascii);
        let set = ascii.fold(0_u128, |set, byte| set | 1 << byte);
        let [low, high] = [set as u64, (set >> 64) as u64].map(|half| self.word(half));
        let is_low = self.compare(IntCC::UnsignedLessThan, byte, 64);
        let half = self.ins().select(is_low, low, high);
        let shifted = self.ins().ushr(half, byte);
        Ok(self.ins().band_imm_u(shifted, 1))
    }

    pub fn join(&mut self, operands: [Val; 2]) -> Step<Val> {
        let joined = self.on_texts(helpers::join_texts as _, operands)?;
        self.guard(joined, true);
        Ok(Val::Boxed(joined, STRING))
    }

    /// Whether two strings stand in this relation.
    pub fn compare_texts(&mut self, relation: IntCC, operands: [Val; 2]) -> Step<Ssa> {
        if let [Some(left), Some(right)] = operands.map(|val| self.byte_of(val)) {
            return Ok(self.ins().icmp(relation, left, right));
        }
        let difference = match relation {
            IntCC::Equal | IntCC::NotEqual => self.text_difference(operands)?,
            _ => self.on_texts(helpers::order_texts as _, operands)?,
        };
        Ok(self.compare(relation, difference, 0))
    }

    /// Zero if they are the same. Strings of one word are compared here, and only those have that word to read.
    fn text_difference(&mut self, [left, right]: [Val; 2]) -> Step<Ssa> {
        let (left, right) = if matches!(left, Val::Constant(_)) {
            (right, left)
        } else {
            (left, right)
        };
        let brief = if let Val::Constant(value) = right {
            value.as_string().and_then(|it| it.brief())
        } else {
            None
        };
        let strings = [
            self.expect_object(left, STRING)?,
            self.expect_object(right, STRING)?,
        ];
        let own_len = self.load_narrow(I32, strings[0], offsets::BODY);
        let len = match brief {
            Some((_, len)) => self.word(len.into()),
            None => self.load_narrow(I32, strings[1], offsets::BODY),
        };
        let (join, alike, longer) = (self.block(), self.block(), self.block());
        let (difference, unlike) = (self.parameter(join, I64), self.ins().bxor(own_len, len));
        self.ins().brif(unlike, join, &[unlike.into()], alike, &[]);
        self.switch_to(alike);
        let word = match brief {
            Some((text, _)) => self.word(text),
            None => {
                let last = self.ins().iadd_imm_s(len, -1);
                let is_brief = self.compare(IntCC::UnsignedLessThan, last, size_of::<u64>() as u64);
                self.stay_if(is_brief, true, longer);
                self.load(strings[1], offsets::TEXT)
            }
        };
        let own_word = self.load(strings[0], offsets::TEXT);
        let unlike = self.ins().bxor(own_word, word);
        self.jump(join, &[unlike]);
        self.switch_to(longer);
        let same = self.help(helpers::same_text as _, &strings);
        let unlike = self.ins().bxor_imm_u(same, 1);
        self.jump(join, &[unlike]);
        self.switch_to(join);
        Ok(difference)
    }

    pub fn concat(&mut self, dst: Reg, op: &Op) -> Step {
        let fast = |this: &mut Self| {
            let string = this.call_maker(op, helpers::concat, 0);
            this.guard(string, true);
            this.finish(dst, Val::Boxed(string, STRING))
        };
        self.speculate(self.site().operand(0) != Kinds::NONE, fast, |this| {
            this.slow_path(dst)
        })
    }
}
