//! The rest of each instruction: whatever may call, raise, park or ask the language.

use super::call::Args;
use super::flow::Signal;
use super::stack::HEADER;
use super::{Cause, Flow, Outcome, Unwind, Vm};
use crate::code::{FieldCache, Op, Operator, Reg, Symbol};
use crate::heap::Value;

impl Vm {
    /// Runs the current instruction, whose fast path did not apply. The result is for its `dst`.
    #[inline(never)]
    pub(super) fn slow_path(&mut self) -> Outcome {
        let stack = &mut self.roots.running.stack;
        let reg = |register: Reg| stack.register(register);
        let (operator, operands, count) = match *stack.current_op() {
            Op::Add { left, right, .. } => two(Operator::Add, reg(left), reg(right)),
            Op::Subtract { left, right, .. } => two(Operator::Subtract, reg(left), reg(right)),
            Op::Multiply { left, right, .. } => two(Operator::Multiply, reg(left), reg(right)),
            Op::Divide { left, right, .. } => two(Operator::Divide, reg(left), reg(right)),
            Op::Quotient { left, right, .. } => two(Operator::Quotient, reg(left), reg(right)),
            Op::Remainder { left, right, .. } => two(Operator::Remainder, reg(left), reg(right)),
            Op::AddInt { left, right, .. } => two(Operator::Add, reg(left), Value::int(right)),
            Op::SubtractInt { left, right, .. } => {
                two(Operator::Subtract, reg(left), Value::int(right))
            }
            Op::MultiplyInt { left, right, .. } => {
                two(Operator::Multiply, reg(left), Value::int(right))
            }
            Op::RemainderInt { left, right, .. } => {
                two(Operator::Remainder, reg(left), Value::int(right))
            }
            Op::CountUp { dst, .. } => two(Operator::Add, reg(dst), Value::int(1)),
            Op::LoopLess { left, right, .. } => two(Operator::Less, reg(left), reg(right)),
            Op::Binary {
                left,
                right,
                operator,
                ..
            } => two(operator, reg(left), reg(right)),
            Op::Unary { src, operator, .. } | Op::Size { src, operator, .. } => {
                one(operator, reg(src))
            }
            Op::New { class, .. } => one(Operator::New, reg(class)),
            Op::Test { src, .. } => one(Operator::Truth, reg(src)),
            Op::GetIndex { container, key, .. } => {
                two(Operator::GetIndex, reg(container), reg(key))
            }
            Op::SetIndex {
                container,
                key,
                src,
                ..
            } => (Operator::SetIndex, [container, key, src].map(reg), 3),
            Op::Append { container, src, .. } => two(Operator::Append, reg(container), reg(src)),
            Op::JumpLess {
                left, test, right, ..
            }
            | Op::JumpLessEqual {
                left, test, right, ..
            }
            | Op::JumpGreater {
                left, test, right, ..
            }
            | Op::JumpGreaterEqual {
                left, test, right, ..
            }
            | Op::JumpEqual {
                left, test, right, ..
            }
            | Op::JumpNotEqual {
                left, test, right, ..
            } => two(test.operator, reg(left), reg(right)),
            Op::JumpLessInt {
                left, test, right, ..
            }
            | Op::JumpLessEqualInt {
                left, test, right, ..
            }
            | Op::JumpGreaterInt {
                left, test, right, ..
            }
            | Op::JumpGreaterEqualInt {
                left, test, right, ..
            }
            | Op::JumpEqualInt {
                left, test, right, ..
            }
            | Op::JumpNotEqualInt {
                left, test, right, ..
            } => two(test.operator, reg(left), Value::int(right)),
            ref other => return self.slow_non_operator(other),
        };
        if self.tier.on {
            let (routine, op) = (stack.routine(), stack.current_op());
            self.observe_slow_operator(
                routine.site(routine.index_of(op)),
                operator,
                &operands[..count],
            );
        }
        self.language.operator(self, operator, &operands[..count])
    }

    #[inline(always)]
    fn slow_non_operator(&mut self, op: &Op) -> Outcome {
        match *op {
            Op::Call {
                window,
                callee,
                count,
                ..
            } => self.call(self.register(callee), self.args(window, count)),
            Op::CallConstant {
                window,
                count,
                constant,
                ..
            } => {
                // SAFETY: linking put an immortal value there.
                #[allow(unsafe_code)]
                let callee = unsafe { Value::from_bits(constant.0) };
                self.call(callee, self.args(window, count.into()))
            }
            Op::CallGlobal {
                window,
                count,
                global,
                ..
            } => self.call_global(global, self.args(window, count)),
            Op::Send {
                window,
                count,
                name,
                ..
            } => self.send(name, self.args(window, count)),
            Op::Next { source, .. } => {
                let stack = &mut self.roots.running.stack;
                let (items, count) = (
                    stack.register(source),
                    stack.register(source + 1).as_index().unwrap_or(0),
                );
                stack.set_register(source + 1, Value::count(count + 1));
                if self.tier.on {
                    stack
                        .routine()
                        .site(stack.routine().index_of(op))
                        .note_slow();
                }
                self.language.next(self, items, count)
            }
            Op::GetGlobal { global, .. } => self.language.missing_global(self, global),
            Op::SetGlobal { src, global } => {
                self.set_global(global, self.register(src));
                self.linger();
                Err(Flow::CONTINUE)
            }
            Op::GetField {
                object,
                name,
                ref cache,
                ..
            } => {
                let object = self.register(object);
                match (object.as_instance(), find_slot(object, name, cache)) {
                    (Some(instance), Some(slot)) => Ok(self.fields(instance)[slot]),
                    _ => self.language.get_field(self, object, name),
                }
            }
            Op::SetField {
                object,
                src,
                name,
                ref cache,
                ..
            } => {
                let (object, value) = (self.register(object), self.register(src));
                match (object.as_instance(), find_slot(object, name, cache)) {
                    (Some(instance), Some(slot)) => Ok(std::mem::replace(
                        &mut self.fields_mut(instance)[slot],
                        value,
                    )),
                    _ => self.language.set_field(self, object, name, value),
                }
            }
            Op::Concat { first, count, .. } => {
                let first = self.roots.running.stack.slot_of(first);
                self.with_slots(first..first + usize::from(count), |vm, parts| {
                    vm.language.operator(vm, Operator::Concat, parts)
                })
            }
            Op::Throw { src, .. } => Err(self.throw(self.register(src))),
            Op::Rethrow { record, .. } => match self.register(record).cast() {
                Some(record) => Err(self.rethrow(record)),
                None => self.end_cleanup(),
            },
            Op::Caught { record, .. } => Ok(self
                .get::<Unwind>(self.register(record))
                .and_then(Unwind::error)
                .unwrap_or_default()),
            Op::Exit { token, src, .. } => Err(self.unwind(Cause::Jump {
                token: self.register(token),
                value: self.register(src),
            })),
            Op::Continue { .. } => self.continue_scope(),
            Op::Finish => Err(Flow(Signal::Finish)),
            _ => unreachable!("{op:?} has no slow path"),
        }
    }

    #[inline(always)]
    pub(super) fn register(&self, register: Reg) -> Value {
        self.roots.running.stack.register(register)
    }

    #[inline(always)]
    fn args(&self, window: Reg, count: u32) -> Args {
        Args::new(self.roots.running.stack.slot_of(window) + HEADER, count)
    }
}

/// An operator, and how many of the three operands it has.
type Operation = (Operator, [Value; 3], usize);

#[inline(always)]
fn one(operator: Operator, only: Value) -> Operation {
    (operator, [only; 3], 1)
}

#[inline(always)]
fn two(operator: Operator, left: Value, right: Value) -> Operation {
    (operator, [left, right, right], 2)
}

fn find_slot(object: Value, name: Symbol, cache: &FieldCache) -> Option<usize> {
    let layout = object.as_instance()?.layout();
    layout
        .slot(name)
        .inspect(|&slot| cache.offer(layout.id(), slot as u16))
}
