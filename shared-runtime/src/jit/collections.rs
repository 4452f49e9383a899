//! Lists, dicts and strings. Lists are handled in line, and the others by helpers.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;

use super::assembler::Ssa;
use super::graph::uses;
use super::translate::{Step, Translator};
use super::values::{Fact, Shape, Val};
use crate::code::{ClassId, Op, Operator, Reg};
use crate::heap::offsets::{LIST_LEN, LIST_ROOM, LIST_START};
use crate::heap::{Header, Kinds, Value};
use crate::vm::helpers::{self, Maker};

impl Translator<'_> {
    fn container_kinds(&self, container: Val) -> Kinds {
        container.kinds(self.site().operand(0))
    }

    /// Tries `on_list` if the container has been a list, and then `on_other` if it has been one of `others`.
    fn by_container(
        &mut self,
        container: Val,
        on_list: impl FnOnce(&mut Self, Ssa, u16) -> Step,
        others: Kinds,
        on_other: impl FnOnce(&mut Self) -> Step,
    ) -> Step {
        let kinds = self.container_kinds(container);
        let seen = self.site().targets.all().unwrap_or_default();
        let checked = match (container, &seen[..]) {
            (Val::Boxed(_, Fact::List(checked)), _) => checked,
            (_, &[only]) => only as u16 - 1,
            _ => 0,
        };
        let list = |this: &mut Self| {
            this.expect_object(container, Fact::List(checked)).and_then(|list| on_list(this, list, checked))
        };
        match (kinds.meets(Kinds::LIST), kinds.meets(others)) {
            (true, true) => self.guarded(list, on_other),
            (true, false) => list(self),
            (false, true) => on_other(self),
            (false, false) => Err(self.miss()),
        }
    }

    /// Goes on only if a list that is `checked` in this way may hold the value.
    fn expect_accepted(&mut self, val: Val, checked: u16) -> Step {
        let Some(class) = (checked != 0).then(|| Header::accepted(checked)) else { return Ok(()) };
        match (val.class(), class) {
            (Some(known), _) => (known == class).then_some(()).ok_or_else(|| self.miss()),
            (None, ClassId::FLOAT) => self.expect(val, Shape::Float).map(drop),
            (None, _) => {
                let boxed = self.boxed(val);
                let actual = self.help(helpers::class_of as _, &[boxed]);
                let same = self.equals(actual, class.0.into());
                self.guard(same, true);
                Ok(())
            }
        }
    }

    fn length(&mut self, list: Ssa) -> Ssa {
        self.load(list, LIST_LEN)
    }

    fn element_address(&mut self, list: Ssa, index: Ssa) -> Ssa {
        let (start, bytes) = (self.load(list, LIST_START), self.ins().ishl_imm_u(index, 3));
        self.ins().iadd(start, bytes)
    }

    /// A negative index is out of range too, as an unsigned one.
    fn checked_address(&mut self, list: Ssa, key: Val) -> Step<Ssa> {
        let (scaled, len) = (self.expect_int(key)?, self.length(list));
        let index = self.unscale(scaled);
        let in_range = self.ins().icmp(IntCC::UnsignedLessThan, index, len);
        self.guard(in_range, true);
        Ok(self.element_address(list, index))
    }

    /// Calls a helper that gives zero if it does not apply.
    fn try_helper(&mut self, helper: *const (), args: &[Val]) -> Ssa {
        let args: Vec<Ssa> = args.iter().map(|&arg| self.boxed(arg)).collect();
        let result = self.help(helper, &args);
        self.guard(result, true);
        result
    }

    pub fn size(&mut self, operator: Operator, dst: Reg, val: Val) -> Step {
        let on_list = |this: &mut Self, list, _| {
            let len = this.length(list);
            let scaled = this.scale(len);
            this.finish(dst, Val::Int(scaled))
        };
        let on_other = |this: &mut Self| {
            let (operator, boxed) = (this.word(operator as u64), this.boxed(val));
            let size = this.help(helpers::size as _, &[operator, boxed]);
            this.guard(size, true);
            let scaled = this.unbox_int(size);
            this.finish(dst, Val::Int(scaled))
        };
        let fast = |this: &mut Self| this.by_container(val, on_list, Kinds::DICT.or(Kinds::STRING), on_other);
        self.speculate(false, fast, |this| this.operate(dst, operator, &[val]))
    }

    pub fn get_index(&mut self, dst: Reg, container: Val, key: Val) -> Step {
        let on_list = |this: &mut Self, list, _| {
            let address = this.checked_address(list, key)?;
            this.finish_with_load(dst, address, 0)
        };
        let on_dict = |this: &mut Self| {
            let value = this.try_helper(helpers::get_key as _, &[container, key]);
            this.finish(dst, Val::unknown(value))
        };
        let fast = |this: &mut Self| this.by_container(container, on_list, Kinds::DICT, on_dict);
        self.speculate(false, fast, |this| this.operate(dst, Operator::GetIndex, &[container, key]))
    }

    pub fn set_index(&mut self, dst: Reg, operands @ [container, key, val]: [Val; 3]) -> Step {
        let on_list = |this: &mut Self, list, checked| {
            this.expect_accepted(val, checked)?;
            let address = this.checked_address(list, key)?;
            this.write(list, address, 0, val);
            this.proceed()
        };
        let on_dict = |this: &mut Self| {
            this.try_helper(helpers::set_key as _, &operands);
            this.proceed()
        };
        let fast = |this: &mut Self| this.by_container(container, on_list, Kinds::DICT, on_dict);
        self.speculate(false, fast, |this| this.operate(dst, Operator::SetIndex, &operands))
    }

    pub fn append(&mut self, dst: Reg, container: Val, val: Val) -> Step {
        let on_list = |this: &mut Self, list, checked| {
            this.expect_accepted(val, checked)?;
            this.push(list, val);
            this.finish(dst, Val::Boxed(list, Fact::List(checked)))
        };
        let fast =
            |this: &mut Self| this.by_container(container, on_list, Kinds::NONE, |this| Err(this.miss()));
        self.speculate(false, fast, |this| this.operate(dst, Operator::Append, &[container, val]))
    }

    fn push(&mut self, list: Ssa, val: Val) {
        let (len, capacity) = (self.length(list), self.load(list, LIST_ROOM));
        let (has_room, full, join) =
            (self.ins().icmp(IntCC::UnsignedLessThan, len, capacity), self.cold_block(), self.block());
        self.stay_if(has_room, true, full);
        let (address, longer) = (self.element_address(list, len), self.ins().iadd_imm_s(len, 1));
        self.store(longer, list, LIST_LEN);
        self.write(list, address, 0, val);
        self.jump(join, &[]);
        self.switch_to(full);
        let args = [self.vm, list, self.boxed(val)];
        self.call_aside(helpers::append as _, args);
        self.jump(join, &[]);
        self.switch_to(join);
    }

    pub fn extend(&mut self, list: Reg, first: Reg, count: u16) -> Step {
        for register in first..first + count {
            let args = [self.get(list), self.get(register)].map(|val| self.boxed(val));
            self.help(helpers::append as _, &args);
        }
        self.proceed()
    }

    pub fn next(&mut self, dst: Reg, source: Reg, body: u32) -> Step {
        let (items, counter) = (self.get(source), self.get(source + 1));
        // The counter is always an integer, and no list is long enough to overflow it.
        let scaled = match counter {
            Val::Int(scaled) => scaled,
            _ => {
                let boxed = self.boxed(counter);
                self.unbox_int(boxed)
            }
        };
        let advanced = Val::Int(self.ins().iadd_imm_s(scaled, Value::int(1).scaled()));
        let on_list = |this: &mut Self, list, _| {
            let (index, len) = (this.unscale(scaled), this.length(list));
            let more = this.ins().icmp(IntCC::UnsignedLessThan, index, len);
            this.fork(more, true, |this| {
                let address = this.element_address(list, index);
                let item = this.load(address, 0);
                this.set(dst, Val::unknown(item));
                this.set(source + 1, advanced);
                this.loop_to(body)
            });
            let at = this.frame().at;
            Err(this.go_to(at + 1 + this.frame().routine.ops[at as usize].tail()))
        };
        let fast = |this: &mut Self| this.by_container(items, on_list, Kinds::NONE, |this| Err(this.miss()));
        self.speculate(false, fast, |this| {
            this.set(source + 1, advanced);
            this.operate(dst, Operator::Next, &[items, counter])
        })
    }

    /// Calls a helper on the row of registers that an instruction reads.
    fn call_maker(&mut self, op: &Op, maker: Maker, extra: u64) -> Ssa {
        let row = uses(op);
        self.write_registers(row.iter().map(|&register| register.into()));
        let args = [
            self.slot_address(row.first().map_or(0, |&first| first.into())),
            self.word(row.len() as u64),
            self.word(extra),
        ];
        self.help(maker as _, &args)
    }

    pub fn make(&mut self, dst: Reg, op: &Op, maker: Maker, extra: u64, fact: Fact) -> Step {
        let object = self.call_maker(op, maker, extra);
        self.finish(dst, Val::Boxed(object, fact))
    }

    pub fn concat(&mut self, dst: Reg, op: &Op) -> Step {
        let fast = |this: &mut Self| {
            let string = this.call_maker(op, helpers::concat, 0);
            this.guard(string, true);
            this.finish(dst, Val::Boxed(string, Fact::Object))
        };
        self.speculate(self.site().operand(0) != Kinds::NONE, fast, |this| this.slow_path(dst))
    }
}
