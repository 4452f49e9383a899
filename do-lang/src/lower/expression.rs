//! Constants, operators and fields.

use shared_runtime::code::{At, Constant, Expr, Node, Operator, Symbol, Truth};
use shared_runtime::symbol;

use super::scope::Place;
use super::{Lowered, Lowerer, TRUTH, is_same};
use crate::library::{Builtin, primitives};
use crate::syntax::tree::{self, Access, BinaryOp, ExprKind, Joining, Name, Number, UnaryOp};

/// A longer concatenation is done in stretches, as its parts are all in registers at once.
const MAX_PARTS: usize = 256;

impl<'s> Lowerer<'s> {
    pub(super) fn expression(&mut self, expr: &'s tree::Expr<'s>) -> Lowered {
        let at = At(expr.span);
        Ok(match &expr.kind {
            ExprKind::Nil => at.nil(),
            ExprKind::Bool(value) => at.bool(*value),
            ExprKind::Number(value) => number(at, *value),
            ExprKind::Spelled(value, text) if is_canonical(*value, text) => number(at, *value),
            ExprKind::Spelled(value, text) => {
                at.native(&primitives::SPELLED, [number(at, *value), at.text(*text)])
            }
            ExprKind::Str(text) => at.text(text),
            ExprKind::Bin(bytes) => at.native(
                &primitives::BIN,
                [at.data(Box::leak(Box::new(bytes.clone())))],
            ),
            ExprKind::Sym(name) => at.symbol(Symbol::new(name)),
            ExprKind::Name("_ABSENT") if self.is_library() => at.absent(),
            ExprKind::Name(text) => self
                .resolve(Name {
                    text,
                    span: expr.span,
                })?
                .read(at),
            ExprKind::Concat(joining, parts) => self.concat(*joining, parts, at)?,
            ExprKind::Array(items) => self.array(items, at)?,
            ExprKind::Dict(items) => self.dict(items, at)?,
            ExprKind::Unary(op, operand) => unary(at, *op, self.expression(operand)?),
            ExprKind::Binary(op, left, right) => {
                binary(at, *op, self.expression(left)?, self.expression(right)?)
            }
            ExprKind::Field(object, member) => match self.builtin(expr)? {
                Some(builtin) => builtin.expr(at),
                None => match self.member(object, *member)? {
                    name if name == symbol!("len") => {
                        at.operate(Operator::Length, [self.expression(object)?])
                    }
                    name => at.field(self.expression(object)?, name),
                },
            },
            ExprKind::Index(container, key)
                if let ExprKind::Binary(BinaryOp::Range, from, to) = &key.kind =>
            {
                let parts = [container, from, to]
                    .into_iter()
                    .map(|part| self.expression(part));
                at.native(&primitives::SLICE, parts.collect::<Lowered<Vec<_>>>()?)
            }
            ExprKind::Index(container, key) => at.operate(
                Operator::GetIndex,
                [self.expression(container)?, self.expression(key)?],
            ),
            ExprKind::Call { callee, args, .. } => self.call(callee, args, at)?,
            ExprKind::Lambda(function) => self.lambda(function, at)?,
            ExprKind::If(choice) => {
                self.conditional(choice, at, &mut |this, body| this.block(body, at))?
            }
            ExprKind::Try(attempt) => self.attempt(attempt, at)?,
        })
    }

    /// What `name` or `module.name` stands for, if it is part of the library.
    pub(super) fn builtin(&mut self, expr: &'s tree::Expr<'s>) -> Lowered<Option<Builtin>> {
        let (named, member) = match &expr.kind {
            ExprKind::Field(object, member) if member.access == Access::Plain => {
                (&**object, Some(member.name.text))
            }
            _ => (expr, None),
        };
        let ExprKind::Name(text) = named.kind else {
            return Ok(None);
        };
        Ok(
            match (
                self.resolve(Name {
                    text,
                    span: named.span,
                })?,
                member,
            ) {
                (Place::Builtin(builtin), None) => Some(builtin),
                (Place::Builtin(Builtin::Module(module)), Some(name)) if self.is_library() => {
                    module.item(name)
                }
                (Place::Builtin(Builtin::Module(module)), Some(name)) => module.public(name),
                _ => None,
            },
        )
    }

    fn concat(&mut self, joining: Joining, parts: &'s [tree::Expr<'s>], at: At) -> Lowered {
        let join = |parts: Vec<Expr>| match joining {
            Joining::Str => at.operate(Operator::Concat, parts),
            Joining::Verbatim => at.native(&primitives::WORD, parts),
            Joining::Bin => at.native(&primitives::JOIN_BIN, parts),
        };
        let mut stretches = Vec::new();
        for stretch in parts.chunks(MAX_PARTS) {
            stretches.push(join(
                stretch
                    .iter()
                    .map(|part| self.expression(part))
                    .collect::<Lowered<_>>()?,
            ));
        }
        Ok(if stretches.len() == 1 {
            stretches.remove(0)
        } else {
            join(stretches)
        })
    }
}

fn number(at: At, number: Number) -> Expr {
    match number {
        Number::Int(value) => at.int(value),
        Number::Float(value) => at.float(value),
    }
}

/// Whether the number would print as it is written, and so has no spelling to remember.
fn is_canonical(number: Number, text: &str) -> bool {
    match number {
        Number::Int(value) => value.to_string() == text,
        Number::Float(value) => value.to_string() == text,
    }
}

fn unary(at: At, op: UnaryOp, operand: Expr) -> Expr {
    match op {
        UnaryOp::Not => at.negate(TRUTH, operand),
        UnaryOp::Negate => at.operate(Operator::Negate, [operand]),
        UnaryOp::Complement => at.native(&primitives::COMPLEMENT, [operand]),
    }
}

fn binary(at: At, op: BinaryOp, left: Expr, right: Expr) -> Expr {
    // Only nil equals nil, and only a symbol itself.
    if let (
        BinaryOp::Equal | BinaryOp::NotEqual,
        Node::Constant(only @ (Constant::Nil | Constant::Symbol(_) | Constant::Absent)),
    ) = (op, &right.node)
    {
        let same = is_same(at, left, only.clone());
        return if op == BinaryOp::Equal {
            same
        } else {
            at.negate(Truth::Strict, same)
        };
    }
    let operator = match op {
        BinaryOp::And => return at.and(TRUTH, left, right),
        BinaryOp::Or => return at.or(TRUTH, left, right),
        BinaryOp::Range => return at.native(&primitives::RANGE, [left, right]),
        BinaryOp::Equal => Operator::Equal,
        BinaryOp::NotEqual => Operator::NotEqual,
        BinaryOp::Less => Operator::Less,
        BinaryOp::LessEqual => Operator::LessEqual,
        BinaryOp::Greater => Operator::Greater,
        BinaryOp::GreaterEqual => Operator::GreaterEqual,
        BinaryOp::BitOr => Operator::BitOr,
        BinaryOp::BitXor => Operator::BitXor,
        BinaryOp::BitAnd => Operator::BitAnd,
        BinaryOp::ShiftLeft => Operator::ShiftLeft,
        BinaryOp::ShiftRight => Operator::ShiftRight,
        BinaryOp::Add => Operator::Add,
        BinaryOp::Subtract => Operator::Subtract,
        BinaryOp::Multiply => Operator::Multiply,
        BinaryOp::Divide => Operator::Divide,
        BinaryOp::Quotient => Operator::FloorDivide,
        BinaryOp::Remainder => Operator::Remainder,
    };
    at.operate(operator, [left, right])
}
