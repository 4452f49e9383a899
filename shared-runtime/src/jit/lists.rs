//! Lists, and the instructions that take any container.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;

use super::assembler::Ssa;
use super::graph::uses;
use super::memory::Location;
use super::translate::{Step, Translator};
use super::values::{Fact, Shape, Val};
use super::virtuals::Form;
use crate::code::{ClassId, Intrinsic, Op, Operator, Reg};
use crate::heap::offsets::{LIST_ROW, ROW_LEN, ROW_ROOM, ROW_START};
use crate::heap::{Header, Kinds, SHORT_ROW, Seen, Value};
use crate::vm::helpers::{self, Maker};

/// How an instruction treats one kind of container.
type Case<'a, 'f> = (Kinds, &'a dyn Fn(&mut Translator<'f>) -> Step);

impl<'f> Translator<'f> {
    /// Tries each case whose kind the container has been seen to be.
    fn by_container(&mut self, container: Val, cases: &[Case<'_, 'f>]) -> Step {
        let kinds = container.kinds(self.site().operand(0));
        let cases: Vec<_> = cases
            .iter()
            .filter(|case| kinds.meets(case.0))
            .map(|case| case.1)
            .collect();
        let Some((last, others)) = cases.split_last() else {
            return Err(self.miss());
        };
        others.iter().for_each(|case| self.attempt(case));
        last(self)
    }

    /// Runs `then` for each way in which the list has been seen to be checked.
    fn on_list(&mut self, list: Val, then: impl Fn(&mut Self, Val, u16) -> Step) -> Step {
        let of_list = |seen| {
            if let Seen::List(checked) = seen {
                Some(checked)
            } else {
                None
            }
        };
        let ways: Vec<u16> = match list {
            Val::Boxed(_, Fact::List(checked)) | Val::Virtual(_, Fact::List(checked)) => {
                vec![checked]
            }
            _ => self.site().shapes().map_or(vec![0], |seen| {
                seen.into_iter().filter_map(of_list).collect()
            }),
        };
        let case = |this: &mut Self, checked| {
            this.expect(list, Shape::Boxed(Fact::List(checked)))
                .and_then(|list| then(this, list, checked))
        };
        let Some((&last, others)) = ways.split_last() else {
            return Err(self.miss());
        };
        others
            .iter()
            .for_each(|&checked| self.attempt(|this| case(this, checked)));
        case(self, last)
    }

    /// Goes on only if a list that is `checked` in this way may hold the value.
    fn expect_accepted(&mut self, val: Val, checked: u16) -> Step {
        let Some(class) = (checked != 0).then(|| Header::accepted(checked)) else {
            return Ok(());
        };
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

    pub fn list_length(&mut self, list: Val) -> Ssa {
        if let Some(len) = self.as_virtual(list).map(|list| list.fields.len()) {
            return self.word(len as u64);
        }
        let list = self.boxed(list);
        self.cached_word(Location::Length(list), |this| {
            this.load(list, LIST_ROW + ROW_LEN)
        })
    }

    fn element_address(&mut self, list: Ssa, index: Ssa) -> Ssa {
        let start = self.cached_word(Location::RowStart(list), |this| {
            this.load(list, LIST_ROW + ROW_START)
        });
        self.index(start, index)
    }

    /// A negative index is out of range too, as an unsigned one.
    fn checked_address(&mut self, list: Val, key: Val) -> Step<Ssa> {
        let (index, len) = (self.expect_index(key)?, self.list_length(list));
        let in_range = self.ins().icmp(IntCC::UnsignedLessThan, index, len);
        self.guard(in_range, true);
        let list = self.boxed(list);
        Ok(self.element_address(list, index))
    }

    fn element(&self, list: Val, key: Val) -> Option<Location> {
        match (self.sharpen(list), self.sharpen(key)) {
            (Val::Boxed(list, _), Val::Int(index)) => Some(Location::Element(list, Err(index))),
            (Val::Boxed(list, _), key) => Some(Location::Element(list, Ok(key.as_index()?))),
            _ => None,
        }
    }

    fn expect_index(&mut self, key: Val) -> Step<Ssa> {
        match self.site().has_seen(Intrinsic::WholeFloats) {
            true => self.expect_whole(key, key.kinds(self.site().operand(1))),
            false => self.expect_int(key).map(|scaled| self.unscale(scaled)),
        }
    }

    pub fn size(&mut self, operator: Operator, dst: Reg, val: Val) -> Step {
        let give = |this: &mut Self, len: Ssa| {
            let scaled = this.scale(len);
            this.finish(dst, Val::Int(scaled))
        };
        let on_list = |this: &mut Self| {
            this.on_list(val, |this, list, _| {
                let len = this.list_length(list);
                give(this, len)
            })
        };
        let on_text = |this: &mut Self| this.expect_ascii(val).and_then(|(_, len)| give(this, len));
        let on_dict = |this: &mut Self| {
            let (operator, boxed) = (this.word(operator as u64), this.boxed(val));
            let size = this.help(helpers::size as _, &[operator, boxed]);
            this.guard(size, true);
            let scaled = this.unbox_int(size);
            this.finish(dst, Val::Int(scaled))
        };
        let texts = if operator == Operator::Length {
            Kinds::STRING
        } else {
            Kinds::NONE
        };
        let cases: [Case; 3] = [
            (Kinds::LIST, &on_list),
            (texts, &on_text),
            (Kinds::DICT, &on_dict),
        ];
        self.speculate(
            false,
            |this| this.by_container(val, &cases),
            |this| this.operate(dst, operator, &[val]),
        )
    }

    pub fn get_index(&mut self, dst: Reg, container: Val, key: Val) -> Step {
        let on_list = |this: &mut Self| {
            this.on_list(container, |this, list, _| {
                if let Some(val) = key
                    .as_index()
                    .and_then(|index| this.virtual_field(list, index))
                {
                    return this.finish(dst, val);
                }
                let val = match this
                    .element(list, key)
                    .and_then(|location| this.recall(location))
                {
                    Some(val) => val,
                    None => this
                        .checked_address(list, key)
                        .and_then(|address| this.load_value(address, 0))?,
                };
                this.element(list, key)
                    .into_iter()
                    .for_each(|location| this.note(location, val));
                this.finish(dst, val)
            })
        };
        let on_text = |this: &mut Self| {
            this.character(container, key)
                .and_then(|val| this.finish(dst, val))
        };
        let on_dict = |this: &mut Self| this.access_key(dst, container, key, None);
        let texts = if self.site().has_seen(Intrinsic::Character) {
            Kinds::STRING
        } else {
            Kinds::NONE
        };
        let cases: [Case; 3] = [
            (Kinds::LIST, &on_list),
            (texts, &on_text),
            (Kinds::DICT, &on_dict),
        ];
        let slow = |this: &mut Self| this.operate(dst, Operator::GetIndex, &[container, key]);
        self.speculate(false, |this| this.by_container(container, &cases), slow)
    }

    pub fn set_index(&mut self, dst: Reg, operands @ [container, key, val]: [Val; 3]) -> Step {
        let on_list = |this: &mut Self| {
            this.on_list(container, |this, list, checked| {
                if !key
                    .as_index()
                    .is_some_and(|index| this.set_virtual_field(list, index, val))
                {
                    this.expect_accepted(val, checked)?;
                    let (address, list) = (this.checked_address(list, key)?, this.boxed(list));
                    this.store_value(val, address, 0);
                    this.barrier(list, val);
                    this.changed(|location| matches!(location, Location::Element(..)));
                }
                this.proceed()
            })
        };
        let on_dict = |this: &mut Self| this.access_key(dst, container, key, Some(val));
        let cases: [Case; 2] = [(Kinds::LIST, &on_list), (Kinds::DICT, &on_dict)];
        let slow = |this: &mut Self| this.operate(dst, Operator::SetIndex, &operands);
        self.speculate(false, |this| this.by_container(container, &cases), slow)
    }

    pub fn append(&mut self, dst: Reg, container: Val, val: Val) -> Step {
        let fast = |this: &mut Self| {
            this.on_list(container, |this, list, checked| {
                this.expect_accepted(val, checked)?;
                this.push(list, val);
                this.finish(dst, list)
            })
        };
        self.speculate(false, fast, |this| {
            this.operate(dst, Operator::Append, &[container, val])
        })
    }

    fn push(&mut self, list: Val, val: Val) {
        let (object, boxed) = (self.boxed(list), self.boxed(val));
        let (len, room) = (
            self.list_length(list),
            self.load(object, LIST_ROW + ROW_ROOM),
        );
        let (has_room, full, join) = (
            self.ins().icmp(IntCC::UnsignedLessThan, len, room),
            self.cold_block(),
            self.block(),
        );
        self.stay_if(has_room, true, full);
        let start = self.load(object, LIST_ROW + ROW_START);
        let (address, longer) = (self.index(start, len), self.ins().iadd_imm_s(len, 1));
        self.store(longer, object, LIST_ROW + ROW_LEN);
        self.store(boxed, address, 0);
        self.barrier(object, val);
        self.jump(join, &[]);
        self.switch_to(full);
        let vm = self.vm;
        self.call_aside(helpers::append as _, [vm, object, boxed]);
        self.jump(join, &[]);
        self.switch_to(join);
        self.resized();
    }

    fn resized(&mut self) {
        self.changed(|location| {
            matches!(
                location,
                Location::Length(_) | Location::RowStart(_) | Location::Element(..)
            )
        });
    }

    pub fn pop(&mut self, list: Val) -> Step<Val> {
        let object = self.expect_object(list, Fact::List(0))?;
        let len = self.list_length(Val::Boxed(object, Fact::List(0)));
        self.guard(len, true);
        let shorter = self.ins().iadd_imm_s(len, -1);
        let address = self.element_address(object, shorter);
        self.store(shorter, object, LIST_ROW + ROW_LEN);
        self.resized();
        self.note(Location::Length(object), Val::Wide(shorter));
        Ok(Val::unknown(self.load(address, 0)))
    }

    pub fn extend(&mut self, list: Reg, first: Reg, count: u16) -> Step {
        for register in first..first + count {
            let args = [self.get(list), self.get(register)].map(|val| self.boxed(val));
            self.help(helpers::append as _, &args);
        }
        self.resized();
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
            let object = this.boxed(list);
            let (index, len) = (this.unscale(scaled), this.list_length(list));
            let more = this.ins().icmp(IntCC::UnsignedLessThan, index, len);
            this.fork(more, true, |this| {
                let address = this.element_address(object, index);
                let item = this.load(address, 0);
                this.set(dst, Val::unknown(item));
                this.set(source + 1, advanced);
                this.loop_to(body)
            });
            let at = this.frame().at;
            Err(this.go_to(at + 1 + this.frame().routine.ops[at as usize].tail()))
        };
        let fast = |this: &mut Self| {
            this.by_container(
                items,
                &[(Kinds::LIST, &|this| this.on_list(items, on_list))],
            )
        };
        self.speculate(false, fast, |this| {
            this.set(source + 1, advanced);
            let args = [this.boxed(items), this.unscale(scaled)];
            this.finish_with_helper(dst, helpers::next as _, &args)
        })
    }

    /// Calls a helper on the row of registers that an instruction reads.
    pub fn call_maker(&mut self, op: &Op, maker: Maker, extra: u64) -> Ssa {
        let row = uses(op);
        self.write_registers(row.iter().map(|&register| register.into()));
        let first = self.slot_address(row.first().map_or(0, |&first| first.into()));
        let args = [first, self.word(row.len() as u64), self.word(extra)];
        self.help(maker as _, &args)
    }

    /// A list or record literal.
    pub fn literal(&mut self, dst: Reg, op: &Op, form: Form) -> Step {
        let row: Vec<Val> = uses(op)
            .into_iter()
            .map(|register| self.get(register))
            .collect();
        let val = match form {
            _ if row.len() <= SHORT_ROW => self.make_virtual(form, row),
            Form::Record(keys) => Val::Boxed(
                self.call_maker(op, helpers::new_record, keys.address()),
                Fact::Object,
            ),
            _ => Val::Boxed(self.call_maker(op, helpers::new_list, 0), Fact::List(0)),
        };
        self.finish(dst, val)
    }
}
