//! Hands each instruction to the module that translates it.

use cranelift_codegen::ir::InstBuilder;

use super::graph::{landing, linked};
use super::translate::{Step, Translator, Unreachable};
use super::values::Val;
use super::virtuals::Form;
use crate::code::{Comparison, Op, Operator, Reg};
use crate::heap::Value;
use crate::vm::tier::Reason;

impl Translator<'_> {
    pub fn instruction(&mut self, op: &Op, at: u32) -> Step {
        let int = |value: i32| Val::Constant(Value::int(value));
        // SAFETY: linking put an immortal value there.
        let constant = |bits: u64| unsafe { Value::from_bits(bits) };
        match *op {
            Op::Move { dst, src } => self.finish(dst, self.get(src)),
            Op::Load {
                dst,
                constant: bits,
            } => self.finish(dst, Val::Constant(constant(bits.0))),
            Op::GetGlobal { dst, global } => self.get_global(dst, global),
            Op::SetGlobal { src, global } => self.set_global(global, self.get(src)),
            Op::GetCapture { dst, index } => {
                let val = self.capture(index)?;
                self.finish(dst, val)
            }
            Op::GetCaptureCell { dst, index } => {
                let cell = self.capture(index)?;
                self.get_cell(dst, cell)
            }
            Op::SetCaptureCell { src, index } => {
                let cell = self.capture(index)?;
                self.set_cell(cell, self.get(src))
            }
            Op::NewCell { dst, src } => self.new_cell(dst, self.get(src)),
            Op::GetCell { dst, cell } => self.get_cell(dst, self.get(cell)),
            Op::SetCell { src, cell } => self.set_cell(self.get(cell), self.get(src)),
            // SAFETY: linking put a routine there.
            Op::Closure { dst, function } => self.closure(dst, unsafe { linked(function.0) }),

            Op::Add { dst, left, right } => {
                self.binary(Operator::Add, dst, self.get(left), self.get(right))
            }
            Op::Subtract { dst, left, right } => {
                self.binary(Operator::Subtract, dst, self.get(left), self.get(right))
            }
            Op::Multiply { dst, left, right } => {
                self.binary(Operator::Multiply, dst, self.get(left), self.get(right))
            }
            Op::Divide { dst, left, right } => {
                self.binary(Operator::Divide, dst, self.get(left), self.get(right))
            }
            Op::Quotient { dst, left, right } => {
                self.binary(Operator::Quotient, dst, self.get(left), self.get(right))
            }
            Op::Remainder { dst, left, right } => {
                self.binary(Operator::Remainder, dst, self.get(left), self.get(right))
            }
            Op::Binary {
                dst,
                left,
                right,
                operator,
            } => self.binary(operator, dst, self.get(left), self.get(right)),
            Op::AddInt { dst, left, right } => {
                self.binary(Operator::Add, dst, self.get(left), int(right))
            }
            Op::SubtractInt { dst, left, right } => {
                self.binary(Operator::Subtract, dst, self.get(left), int(right))
            }
            Op::MultiplyInt { dst, left, right } => {
                self.binary(Operator::Multiply, dst, self.get(left), int(right))
            }
            Op::RemainderInt { dst, left, right } => {
                self.binary(Operator::Remainder, dst, self.get(left), int(right))
            }
            Op::CountUp { dst, .. } => self.binary(Operator::Add, dst, self.get(dst), int(1)),
            Op::Unary { dst, src, operator } => self.unary(operator, dst, self.get(src)),
            Op::Size { dst, src, operator } => self.size(operator, dst, self.get(src)),
            Op::GetIndex {
                dst,
                container,
                key,
            } => self.get_index(dst, self.get(container), self.get(key)),
            Op::SetIndex {
                dst,
                container,
                key,
                src,
            } => self.set_index(dst, [container, key, src].map(|r| self.get(r))),
            Op::Append {
                dst,
                container,
                src,
            } => self.append(dst, self.get(container), self.get(src)),
            Op::GetField {
                dst, object, name, ..
            } => self.field(dst, self.get(object), name, None),
            Op::SetField {
                dst,
                object,
                src,
                name,
                ..
            } => self.field(dst, self.get(object), name, Some(self.get(src))),
            Op::New { dst, class } => self.new_instance(dst, self.get(class)),
            Op::NewList { dst, .. } => self.literal(dst, op, Form::List),
            Op::NewRecord { dst, keys, .. } => {
                // SAFETY: linking put a key table there.
                self.literal(dst, op, Form::Record(unsafe { linked(keys.0) }))
            }
            Op::Concat { dst, .. } => self.concat(dst, op),
            Op::Extend { list, first, count } => self.extend(list, first, count),

            Op::Jump { jump } => Err(self.go_to(landing(at, jump))),
            Op::Loop { jump } => self.loop_to(landing(at, jump)),
            Op::JumpIfSame {
                src,
                jump,
                constant: bits,
            } => self.branch_on_constant(src, constant(bits.0), landing(at, jump), at + 1),
            Op::JumpUnlessSame {
                src,
                jump,
                constant: bits,
            } => self.branch_on_constant(src, constant(bits.0), at + 1, landing(at, jump)),
            Op::JumpIfClass {
                src,
                sense,
                class,
                jump,
            } => self.branch_on_class(self.get(src), class, self.ways(sense, jump)),
            Op::Test {
                dst,
                src,
                truth,
                sense,
                jump,
            } => self.test(dst, self.get(src), truth, self.ways(sense, jump)),
            Op::JumpLess {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpLessEqual {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpGreater {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpGreaterEqual {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpEqual {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpNotEqual {
                dst,
                left,
                test,
                right,
                jump,
            } => self.branch(test, dst, [self.get(left), self.get(right)], jump),
            Op::JumpLessInt {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpLessEqualInt {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpGreaterInt {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpGreaterEqualInt {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpEqualInt {
                dst,
                left,
                test,
                right,
                jump,
            }
            | Op::JumpNotEqualInt {
                dst,
                left,
                test,
                right,
                jump,
            } => self.branch(test, dst, [self.get(left), int(right)], jump),
            Op::LoopLess {
                dst,
                left,
                right,
                jump,
            } => self.branch(
                Comparison {
                    operator: Operator::Less,
                    sense: true,
                },
                dst,
                [self.get(left), self.get(right)],
                jump,
            ),
            Op::Next { dst, source, jump } => self.next(dst, source, landing(at, jump)),

            Op::Call {
                dst,
                window,
                callee,
                count,
            } => self.call_op(dst, window, count, |this| Ok(this.get(callee))),
            Op::CallGlobal {
                dst,
                window,
                count,
                global,
            } => self.call_op(dst, window, count, |this| this.read_global(global)),
            Op::CallConstant {
                dst,
                window,
                count,
                constant: bits,
            } => self.call_op(dst, window, count.into(), |_| {
                Ok(Val::Constant(constant(bits.0)))
            }),
            Op::Send {
                dst,
                window,
                count,
                name,
            } => self.send(dst, window, count, name),
            Op::Return { src } => self.leave_with(self.get(src)),
            Op::Caught { dst, .. } | Op::Throw { dst, .. } | Op::Exit { dst, .. } => {
                self.slow_path(dst)
            }
            Op::Rethrow { dst, record } => self.rethrow(dst, self.get(record)),
            Op::Continue { .. } | Op::Finish => Err(self.exit(at, Reason::Interpret)),
        }
    }

    fn leave_with(&mut self, val: Val) -> Step {
        if self.frames.len() == 1 {
            let result = self.boxed(val);
            self.ins().return_(&[result]);
            return Err(Unreachable);
        }
        if self.frame().fiber.is_some() {
            // What lies beneath is not known. If this is not the fiber's end, it may happen on every resume.
            return Err(self.exit(self.frame().at, Reason::Guess(self.unit, None)));
        }
        Err(self.return_inlined(val))
    }

    pub fn return_inlined(&mut self, val: Val) -> Unreachable {
        let (val, edge) = (self.sharpen(val), self.end_edge());
        self.frame_mut().returns.push((edge, val));
        Unreachable
    }

    fn rethrow(&mut self, dst: Reg, record: Val) -> Step {
        if record.is_object() != Some(false) {
            let record = self.boxed(record);
            let is_object = self.is_object(record);
            self.fork(is_object, true, |this| this.slow_path(dst));
        }
        self.leave_if_cleanups_are_watched();
        self.proceed()
    }
}
