//! Operators, fields, literals and calls.

use super::{Dest, Emit, Emitter, append, malformed, surely_none};
use crate::code::{Constant, Expr, FieldCache, KEYED, Node, Op, Operator, Reg, Symbol};

/// How many items of a list literal are in registers at once.
const LIST_STRETCH: usize = 64;

impl Emitter<'_> {
    /// Evaluates an expression into whichever register is handiest.
    pub(super) fn operand(&mut self, expr: &Expr) -> Emit<Reg> {
        self.operand_before(expr, [])
    }

    /// Like `operand`, for a value that must outlast the evaluation of `later`.
    pub(super) fn operand_before<'e>(
        &mut self,
        expr: &Expr,
        later: impl IntoIterator<Item = &'e Expr>,
    ) -> Emit<Reg> {
        match self.stable(expr, later) {
            Some(register) => Ok(register),
            None => self.consecutive([expr]),
        }
    }

    /// Evaluates expressions into the next free registers, and gives the first.
    fn consecutive<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Emit<Reg> {
        let first = self.top;
        for expr in exprs {
            let register = self.temporary()?;
            self.expr(expr, Dest::Into(register))?;
        }
        Ok(first)
    }

    pub(super) fn operate(&mut self, operator: Operator, operands: &[Expr], dest: Dest) -> Emit {
        match (operator, operands) {
            (Operator::Concat, parts) => {
                let (first, count) = (self.consecutive(parts)?, parts.len() as u16);
                self.produce(dest, |dst| Op::Concat { dst, first, count })
            }
            (Operator::SetIndex, [container, key, value]) => {
                let container = self.operand_before(container, [key, value])?;
                let (key, src) = (self.operand_before(key, [value])?, self.operand(value)?);
                self.produce(Dest::Discard, |dst| Op::SetIndex {
                    dst,
                    container,
                    key,
                    src,
                })?;
                self.deliver(src, dest);
                Ok(())
            }
            (_, [only]) => {
                let src = self.operand(only)?;
                self.produce(dest, |dst| match operator {
                    Operator::New => Op::New { dst, class: src },
                    Operator::Count | Operator::Length => Op::Size { dst, src, operator },
                    _ => Op::Unary { dst, src, operator },
                })
            }
            (_, [left, right]) => self.binary(operator, left, right, dest),
            _ => Err(malformed(
                self.span,
                "an operator has the wrong number of operands",
            )),
        }
    }

    fn binary(&mut self, operator: Operator, left: &Expr, right: &Expr, dest: Dest) -> Emit {
        let left = self.operand_before(left, [right])?;
        match (operator, small_int(right)) {
            (Operator::Add, Some(right)) => {
                self.produce(dest, |dst| Op::AddInt { dst, left, right })
            }
            (Operator::Subtract, Some(right)) => {
                self.produce(dest, |dst| Op::SubtractInt { dst, left, right })
            }
            (Operator::Multiply, Some(right @ 1..)) => {
                self.produce(dest, |dst| Op::MultiplyInt { dst, left, right })
            }
            (Operator::Remainder, Some(right @ 1..)) => {
                self.produce(dest, |dst| Op::RemainderInt { dst, left, right })
            }
            _ => {
                let right = self.operand(right)?;
                self.produce(dest, |dst| match operator {
                    Operator::Add => Op::Add { dst, left, right },
                    Operator::Subtract => Op::Subtract { dst, left, right },
                    Operator::Multiply => Op::Multiply { dst, left, right },
                    Operator::Divide => Op::Divide { dst, left, right },
                    Operator::Quotient => Op::Quotient { dst, left, right },
                    Operator::Remainder => Op::Remainder { dst, left, right },
                    Operator::GetIndex => Op::GetIndex {
                        dst,
                        container: left,
                        key: right,
                    },
                    Operator::Append => Op::Append {
                        dst,
                        container: left,
                        src: right,
                    },
                    _ => Op::Binary {
                        dst,
                        left,
                        right,
                        operator,
                    },
                })
            }
        }
    }

    pub(super) fn get_field(&mut self, object: &Expr, name: Symbol, dest: Dest) -> Emit {
        let object = self.operand(object)?;
        self.produce(dest, |dst| Op::GetField {
            dst,
            object,
            name,
            cache: FieldCache::empty(),
        })
    }

    pub(super) fn set_field(
        &mut self,
        object: &Expr,
        name: Symbol,
        value: &Expr,
        dest: Dest,
    ) -> Emit {
        let (object, src) = (self.operand_before(object, [value])?, self.operand(value)?);
        self.produce(Dest::Discard, |dst| Op::SetField {
            dst,
            object,
            src,
            name,
            cache: FieldCache::empty(),
        })?;
        self.deliver(src, dest);
        Ok(())
    }

    pub(super) fn list(&mut self, items: &[Expr], dest: Dest) -> Emit {
        let list = self.register_for(dest)?;
        let (head, tail) = items.split_at(items.len().min(LIST_STRETCH));
        let first = self.consecutive(head)?;
        self.push(Op::NewList {
            dst: list,
            first,
            count: head.len() as u16,
        });
        for stretch in tail.chunks(LIST_STRETCH) {
            self.top = first;
            self.consecutive(stretch)?;
            self.push(Op::Extend {
                list,
                first,
                count: stretch.len() as u16,
            });
        }
        self.deliver(list, dest);
        Ok(())
    }

    pub(super) fn record(&mut self, entries: &[(Constant, Expr)], dest: Dest) -> Emit {
        let first = self.consecutive(entries.iter().map(|(_, value)| value))?;
        let keys = append(
            &mut self.out.key_lists,
            entries.iter().map(|(key, _)| key.clone()).collect(),
        );
        self.produce(dest, |dst| Op::NewRecord { dst, first, keys })
    }

    pub(super) fn call(&mut self, callee: &Expr, args: &[Expr], dest: Dest) -> Emit {
        let (window, count) = (self.reserve(2)?, argument_count(args));
        let dst = result_register(window, dest);
        // The callee is read after the arguments where that cannot be told apart.
        let runs_code =
            |node: &Node| matches!(node, Node::Call(..) | Node::Send(..) | Node::SetGlobal(..));
        let op = match &callee.node {
            Node::GetGlobal(global) if surely_none(args, runs_code) => {
                self.out.globals.push(*global);
                Op::CallGlobal {
                    dst,
                    window,
                    count,
                    global: *global,
                }
            }
            Node::Constant(constant) if count & KEYED == 0 => Op::CallConstant {
                dst,
                window,
                count: count as u16,
                constant: self.constant(constant.clone()),
            },
            _ => match self.stable(callee, args) {
                Some(callee) => Op::Call {
                    dst,
                    window,
                    callee,
                    count,
                },
                None => {
                    self.expr(callee, Dest::Into(window + 1))?;
                    Op::Call {
                        dst,
                        window,
                        callee: window + 1,
                        count,
                    }
                }
            },
        };
        self.finish_call(op, args, dst, dest)
    }

    pub(super) fn send(&mut self, name: Symbol, args: &[Expr], dest: Dest) -> Emit {
        if args.is_empty() {
            return Err(malformed(self.span, "a send has no receiver"));
        }
        let window = self.reserve(2)?;
        let dst = result_register(window, dest);
        self.finish_call(
            Op::Send {
                dst,
                window,
                count: argument_count(args),
                name,
            },
            args,
            dst,
            dest,
        )
    }

    fn finish_call(&mut self, op: Op, args: &[Expr], dst: Reg, dest: Dest) -> Emit {
        self.consecutive(args)?;
        self.push_call(op);
        self.deliver(dst, dest);
        Ok(())
    }
}

fn result_register(window: Reg, dest: Dest) -> Reg {
    match dest {
        Dest::Into(register) => register,
        Dest::Discard | Dest::Return => window,
    }
}

fn argument_count(args: &[Expr]) -> u32 {
    let keyed = args
        .iter()
        .any(|arg| matches!(arg.node, Node::Constant(Constant::Key(_))));
    args.len() as u32 | if keyed { KEYED } else { 0 }
}

pub(super) fn small_int(expr: &Expr) -> Option<i32> {
    match expr.node {
        Node::Constant(Constant::Int(value)) => value.try_into().ok(),
        _ => None,
    }
}
