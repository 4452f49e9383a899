//! Conditions and loops.

use super::values::small_int;
use super::{Dest, Emit, Emitter, Mark};
use crate::code::{Comparison, Constant, Expr, Node, Op, Operator, Reg, Truth, Var};

impl Emitter<'_> {
    pub(super) fn choose(
        &mut self,
        truth: Truth,
        test: &Expr,
        then: &Expr,
        otherwise: &Expr,
        dest: Dest,
    ) -> Emit {
        let idle = |expr: &Expr| dest == Dest::Discard && matches!(expr.node, Node::Constant(_));
        let (sense, first, second) = if idle(then) {
            (true, otherwise, then)
        } else {
            (false, then, otherwise)
        };
        let (skip, end) = (self.mark(), self.mark());
        self.branch(truth, test, sense, skip)?;
        self.expr(first, dest)?;
        if dest != Dest::Return && !idle(second) {
            self.jump(end);
        }
        self.place(skip);
        self.expr(second, dest)?;
        self.place(end);
        Ok(())
    }

    /// The value of a condition that has only a jumping form.
    pub(super) fn boolean(&mut self, test: &Expr, dest: Dest) -> Emit {
        let [yes, no] = [true, false].map(|value| Expr {
            node: Node::Constant(Constant::Bool(value)),
            span: test.span,
        });
        self.choose(Truth::Strict, test, &yes, &no, dest)
    }

    /// Keeps the left value if its truth is `decisive`.
    pub(super) fn short_circuit(
        &mut self,
        truth: Truth,
        decisive: bool,
        left: &Expr,
        right: &Expr,
        dest: Dest,
    ) -> Emit {
        let (result, end) = (self.register_for(dest)?, self.mark());
        self.expr(left, Dest::Into(result))?;
        self.test(truth, result, decisive, end)?;
        self.expr(right, Dest::Into(result))?;
        self.place(end);
        self.deliver(result, dest);
        Ok(())
    }

    /// Jumps to `target` if the truth of `test` is `sense`, and otherwise falls through.
    fn branch(&mut self, truth: Truth, test: &Expr, sense: bool, target: Mark) -> Emit {
        self.scoped(test.span, |this| match &test.node {
            Node::Constant(Constant::Bool(value)) => {
                if *value == sense {
                    this.jump(target);
                }
                Ok(())
            }
            Node::Is(value, class) => {
                let src = this.operand(value)?;
                this.push_jump(
                    Op::JumpIfClass {
                        src,
                        sense,
                        class: *class,
                        jump: 0,
                    },
                    target,
                );
                Ok(())
            }
            Node::Operate(operator, operands) => match (operator, operands.as_slice()) {
                (
                    Operator::Identical,
                    [
                        value,
                        Expr {
                            node: Node::Constant(constant),
                            ..
                        },
                    ],
                ) => {
                    let src = this.operand(value)?;
                    this.jump_on_constant(src, constant.clone(), sense, target);
                    Ok(())
                }
                (_, [left, right]) if opposite(*operator).is_some() => this.compare(
                    truth,
                    Comparison {
                        operator: *operator,
                        sense,
                    },
                    left,
                    right,
                    target,
                ),
                _ => this.branch_on_value(truth, test, sense, target),
            },
            Node::And(own, left, right) if *own == truth => {
                this.branch_on_both(truth, false, [left, right], sense, target)
            }
            Node::Or(own, left, right) if *own == truth => {
                this.branch_on_both(truth, true, [left, right], sense, target)
            }
            Node::If {
                truth: own,
                test: inner,
                then,
                otherwise,
            } => match (&then.node, &otherwise.node) {
                (Node::Constant(Constant::Bool(yes)), Node::Constant(Constant::Bool(no)))
                    if yes != no =>
                {
                    this.branch(*own, inner, sense == *yes, target)
                }
                _ => {
                    let (skip, end) = (this.mark(), this.mark());
                    this.branch(*own, inner, false, skip)?;
                    this.branch(truth, then, sense, target)?;
                    this.jump(end);
                    this.place(skip);
                    this.branch(truth, otherwise, sense, target)?;
                    this.place(end);
                    Ok(())
                }
            },
            Node::Sequence(steps) => match this.all_but_last(steps)? {
                Some(last) => this.branch(truth, last, sense, target),
                None => this.branch_on_value(truth, test, sense, target),
            },
            _ => this.branch_on_value(truth, test, sense, target),
        })
    }

    fn branch_on_both(
        &mut self,
        truth: Truth,
        decisive: bool,
        sides: [&Expr; 2],
        sense: bool,
        target: Mark,
    ) -> Emit {
        let end = self.mark();
        self.branch(
            truth,
            sides[0],
            decisive,
            if decisive == sense { target } else { end },
        )?;
        self.branch(truth, sides[1], sense, target)?;
        self.place(end);
        Ok(())
    }

    fn branch_on_value(&mut self, truth: Truth, test: &Expr, sense: bool, target: Mark) -> Emit {
        let src = self.operand(test)?;
        self.test(truth, src, sense, target)
    }

    /// Always two instructions, so it can be a tail.
    fn test(&mut self, truth: Truth, src: Reg, sense: bool, target: Mark) -> Emit {
        let dst = self.temporary()?;
        self.push_jump(
            Op::Test {
                dst,
                src,
                truth,
                sense,
                jump: 0,
            },
            target,
        );
        self.jump_on_constant(dst, Constant::Bool(true), sense, target);
        Ok(())
    }

    fn compare(
        &mut self,
        truth: Truth,
        test: Comparison,
        left: &Expr,
        right: &Expr,
        target: Mark,
    ) -> Emit {
        let relation = if test.sense {
            Some(test.operator)
        } else {
            opposite(test.operator)
        };
        let (left, jump) = (self.operand_before(left, [right])?, 0);
        let dst = self.temporary()?;
        let op = if let Some(right) = small_int(right) {
            match relation {
                Some(Operator::Less) => Op::JumpLessInt {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                Some(Operator::LessEqual) => Op::JumpLessEqualInt {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                Some(Operator::Greater) => Op::JumpGreaterInt {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                Some(Operator::GreaterEqual) => Op::JumpGreaterEqualInt {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                Some(Operator::Equal) => Op::JumpEqualInt {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                _ => Op::JumpNotEqualInt {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
            }
        } else {
            let right = self.operand(right)?;
            match relation {
                Some(Operator::Less) => Op::JumpLess {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                Some(Operator::LessEqual) => Op::JumpLessEqual {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                Some(Operator::Greater) => Op::JumpGreater {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                Some(Operator::GreaterEqual) => Op::JumpGreaterEqual {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                Some(Operator::Equal) => Op::JumpEqual {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
                _ => Op::JumpNotEqual {
                    dst,
                    left,
                    test,
                    right,
                    jump,
                },
            }
        };
        self.push_jump(op, target);
        self.test(truth, dst, test.sense, target)
    }

    pub(super) fn repeat(&mut self, truth: Truth, test: &Expr, body: &Expr, dest: Dest) -> Emit {
        let (head, end) = (self.mark(), self.mark());
        let is_shared =
            |expr: &Expr| matches!(expr.node, Node::Get(var) if self.usages.in_cell(var));
        if let Node::Operate(Operator::Less, operands) = &test.node
            && let [left, right] = operands.as_slice()
            && !operands.iter().any(is_shared)
        {
            // The commonest loop tests at the bottom, where one instruction also closes it. That puts the
            // safepoint between the test and the body, where another task must not change what was tested.
            let limit = matches!(right.node, Node::Constant(_))
                .then(|| self.operand(right))
                .transpose()?;
            let bottom = self.mark();
            self.jump(bottom);
            self.place(head);
            self.expr(body, Dest::Discard)?;
            self.place(bottom);
            self.span = test.span;
            let left = self.operand_before(left, [right])?;
            let right = limit.map_or_else(|| self.operand(right), Ok)?;
            self.fuse_increment(left, right, head);
            let dst = self.temporary()?;
            self.push_jump(
                Op::LoopLess {
                    dst,
                    left,
                    right,
                    jump: 0,
                },
                head,
            );
            self.test(truth, dst, false, end)?;
        } else {
            self.place(head);
            self.branch(truth, test, false, end)?;
            self.expr(body, Dest::Discard)?;
        }
        self.close_loop(head, end, dest)
    }

    fn fuse_increment(&mut self, counter: Reg, limit: Reg, head: Mark) {
        let last = self.out.ops.len() - 1;
        if matches!(self.out.ops[last], Op::AddInt { dst, left, right: 1 } if dst == counter && left == counter)
            && counter != limit
        {
            self.out.ops[last] = Op::CountUp {
                dst: counter,
                limit,
                jump: 0,
            };
            self.jumps.push((last, head));
        }
    }

    pub(super) fn for_each(&mut self, item: Var, source: &Expr, body: &Expr, dest: Dest) -> Emit {
        let state = self.reserve(3)?;
        let dst = state + 2;
        self.expr(source, Dest::Into(state))?;
        self.load(Constant::Int(0), Dest::Into(state + 1))?;
        let (head, bottom, end) = (self.mark(), self.mark(), self.mark());
        self.jump(bottom);
        self.place(head);
        self.adopt(item, dst);
        self.expr(body, Dest::Discard)?;
        self.place(bottom);
        self.push_jump(
            Op::Next {
                dst,
                source: state,
                jump: 0,
            },
            head,
        );
        self.jump_on_constant(dst, Constant::Absent, true, end);
        self.close_loop(head, end, dest)
    }

    fn close_loop(&mut self, head: Mark, end: Mark, dest: Dest) -> Emit {
        self.push_jump(Op::Loop { jump: 0 }, head);
        self.place(end);
        self.load(Constant::Nil, dest)
    }
}

/// For a comparison, the one that holds of two integers exactly when it does not.
fn opposite(operator: Operator) -> Option<Operator> {
    Some(match operator {
        Operator::Less => Operator::GreaterEqual,
        Operator::LessEqual => Operator::Greater,
        Operator::Greater => Operator::LessEqual,
        Operator::GreaterEqual => Operator::Less,
        Operator::Equal => Operator::NotEqual,
        Operator::NotEqual => Operator::Equal,
        _ => return None,
    })
}
