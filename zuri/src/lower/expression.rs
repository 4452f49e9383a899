use num_bigint::BigInt;
use shared_runtime::code::{At, ClassId, Constant, Expr, Node, Operator, Symbol};
use shared_runtime::source::Span;

use super::function::Role;
use super::scope::member_of;
use super::{Lowered, Lowerer, TRUTH, refuse};
use crate::library::{bigint, class, dict, index, number, operator, range};
use crate::syntax::tree::{self, BinaryOp, ExprKind, Name, UnaryOp};

/// How many pieces of text are joined at once. Each takes a register.
const MAX_PIECES: usize = 200;

impl<'s> Lowerer<'s> {
    pub(super) fn expr(&mut self, expr: &tree::Expr<'s>) -> Lowered {
        let (span, at) = (expr.span, At(expr.span));
        Ok(match &expr.kind {
            ExprKind::Nil => at.nil(),
            ExprKind::Bool(value) => at.bool(*value),
            ExprKind::Number(value) => literal(at, *value),
            ExprKind::BigInt { digits, radix } => {
                let value = BigInt::parse_bytes(digits.as_bytes(), *radix).unwrap_or_default();
                at.native(&bigint::LITERAL, [at.data(Box::leak(Box::new(value)))])
            }
            ExprKind::Text(text) => at.text(&**text),
            ExprKind::Interpolation(pieces) => self.text(at, pieces.iter().collect())?,
            ExprKind::List(items) => at.list(self.exprs(items)?),
            ExprKind::Dict(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((self.expr(key)?, self.expr(value)?)));
                at.dict(entries.collect::<Lowered<_>>()?, &dict::LITERAL)
            }
            ExprKind::Function(function) => {
                let name = format!("@anon{}", self.anonymous);
                self.anonymous += 1;
                at.function(self.function(&name, function, Role::Plain)?)
            }
            ExprKind::Variable(text) => self.scopes.read(Name { text, span }),
            ExprKind::This => self.this(span)?,
            ExprKind::Parent => {
                return refuse(span, "'parent' must be called, or followed by a member");
            }
            ExprKind::Range(start, end) => {
                at.native(&range::LITERAL, [self.expr(start)?, self.expr(end)?])
            }
            ExprKind::Member(object, name) => self.member(object, *name)?,
            ExprKind::Index(of, key) => {
                at.operate(Operator::GetIndex, [self.expr(of)?, self.expr(key)?])
            }
            ExprKind::Slice { of, from, to } => {
                let (of, from) = (self.expr(of)?, self.optional(at, from.as_deref())?);
                at.native(&index::SLICE, [of, from, self.optional(at, to.as_deref())?])
            }
            ExprKind::Call(callee, arguments) => self.call(span, callee, arguments)?,
            ExprKind::Unary(op, operand) => match (op, &operand.kind) {
                (UnaryOp::Negate, ExprKind::Number(value)) => literal(at, -value),
                (UnaryOp::Negate, _) => at.operate(Operator::Negate, [self.expr(operand)?]),
                (UnaryOp::Not, _) => at.negate(TRUTH, self.expr(operand)?),
                (UnaryOp::Complement, _) => at.native(&operator::COMPLEMENT, [self.expr(operand)?]),
            },
            ExprKind::Binary(BinaryOp::Add, ..) => self.sum(expr)?,
            ExprKind::Binary(op, left, right) => {
                binary(at, *op, self.expr(left)?, self.expr(right)?)
            }
            ExprKind::And(left, right) => at.and(TRUTH, self.expr(left)?, self.expr(right)?),
            ExprKind::Or(left, right) => at.or(TRUTH, self.expr(left)?, self.expr(right)?),
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => at.branch(
                TRUTH,
                self.expr(test)?,
                self.expr(then)?,
                self.expr(otherwise)?,
            ),
            ExprKind::Assign { target, op, value } => self.assign(at, target, *op, value)?,
        })
    }

    pub(super) fn exprs(&mut self, exprs: &[tree::Expr<'s>]) -> Lowered<Vec<Expr>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// An expression, or nil in its absence.
    pub(super) fn optional(&mut self, at: At, expr: Option<&tree::Expr<'s>>) -> Lowered {
        expr.map_or(Ok(at.nil()), |expr| self.expr(expr))
    }

    fn this(&self, span: Span) -> Lowered {
        self.frame
            .this
            .map_or(refuse(span, "'self' used outside of a method"), |this| {
                Ok(At(span).get(this))
            })
    }

    fn superclass(&self, span: Span) -> Lowered {
        match (self.frame.superclass, self.frame.this) {
            (Some(superclass), Some(_)) => Ok(At(span).get(superclass)),
            _ => refuse(
                span,
                "'parent' used outside of a method of a class that has a parent",
            ),
        }
    }

    /// A chain of `+`. If it starts with a string, all of it is joined at once.
    fn sum(&mut self, whole: &tree::Expr<'s>) -> Lowered {
        let (mut first, mut later) = (whole, Vec::new());
        while let ExprKind::Binary(BinaryOp::Add, left, right) = &first.kind {
            later.push((first.span, &**right));
            first = left;
        }
        let later = later.into_iter().rev();
        if matches!(first.kind, ExprKind::Text(_) | ExprKind::Interpolation(_)) {
            return self.text(
                At(whole.span),
                [first]
                    .into_iter()
                    .chain(later.map(|(_, term)| term))
                    .collect(),
            );
        }
        let mut sum = self.expr(first)?;
        for (span, term) in later {
            sum = binary(At(span), BinaryOp::Add, sum, self.expr(term)?);
        }
        Ok(sum)
    }

    fn text(&mut self, at: At, mut pieces: Vec<&tree::Expr<'s>>) -> Lowered {
        pieces.retain(|piece| !matches!(&piece.kind, ExprKind::Text(text) if text.is_empty()));
        let last_active = pieces
            .iter()
            .rposition(|piece| !is_inert(piece))
            .unwrap_or(0);
        let mut parts = Vec::new();
        for (position, piece) in pieces.into_iter().enumerate() {
            let part = self.expr(piece)?;
            // A later piece could change a list, so it must become text first.
            let settle = position < last_active && !matches!(part.node, Node::Constant(_));
            parts.push(if settle {
                at.with(part, |it| as_text(at, at.get(it)))
            } else {
                part
            });
        }
        while parts.len() > MAX_PIECES {
            parts = parts
                .chunks(MAX_PIECES)
                .map(|some| at.operate(Operator::Concat, some.to_vec()))
                .collect();
        }
        Ok(at.operate(Operator::Concat, parts))
    }

    /// The symbol for a member of `object`, if it may be used from here.
    fn accessible(&self, object: &tree::Expr, name: Name) -> Lowered<Symbol> {
        let inside =
            matches!(object.kind, ExprKind::This | ExprKind::Parent) || self.module.is_built_in();
        if name.text.starts_with('_') && !inside {
            let message = format!(
                "'{}' is private and can only be accessed via 'self' or 'parent'",
                name.text
            );
            return refuse(name.span, message);
        }
        Ok(Symbol::new(name.text))
    }

    fn member(&mut self, object: &tree::Expr<'s>, name: Name) -> Lowered {
        let (at, symbol) = (At(name.span), self.accessible(object, name)?);
        if let ExprKind::Variable(variable) = object.kind
            && let Some(module) = self.scopes.module_named(variable)
        {
            return Ok(member_of(at, module, name.text));
        }
        if let ExprKind::Parent = object.kind {
            let arguments = [
                self.superclass(object.span)?,
                at.symbol(symbol),
                self.this(object.span)?,
            ];
            return Ok(at.native(&class::INHERITED_MEMBER, arguments));
        }
        Ok(at.field(self.expr(object)?, symbol))
    }

    fn call(
        &mut self,
        span: Span,
        callee: &tree::Expr<'s>,
        arguments: &[tree::Expr<'s>],
    ) -> Lowered {
        let (object, name) = match &callee.kind {
            ExprKind::Member(object, name) => (&**object, *name),
            ExprKind::Parent => (
                callee,
                Name {
                    text: "@new",
                    span: callee.span,
                },
            ),
            _ => return Ok(At(span).call(self.expr(callee)?, self.exprs(arguments)?)),
        };
        let at = At(Span {
            start: name.span.start,
            ..span
        });
        let symbol = self.accessible(object, name)?;
        Ok(match object.kind {
            ExprKind::Variable(variable) if self.scopes.module_named(variable).is_some() => {
                at.call(self.member(object, name)?, self.exprs(arguments)?)
            }
            ExprKind::Parent => {
                let method = at.native(
                    &class::INHERITED_METHOD,
                    [self.superclass(object.span)?, at.symbol(symbol)],
                );
                at.call(
                    method,
                    [self.this(object.span)?]
                        .into_iter()
                        .chain(self.exprs(arguments)?),
                )
            }
            _ => match (name.text, self.expr(object)?, arguments) {
                ("length", receiver, []) => at.operate(Operator::Length, [receiver]),
                ("append", receiver, [item]) => {
                    at.operate(Operator::Append, [receiver, self.expr(item)?])
                }
                (_, receiver, _) => at.send(receiver, symbol, self.exprs(arguments)?),
            },
        })
    }

    fn assign(
        &mut self,
        at: At,
        target: &tree::Expr<'s>,
        op: Option<BinaryOp>,
        value: &tree::Expr<'s>,
    ) -> Lowered {
        let update = |old: Expr, value| match op {
            Some(op) => binary(at, op, old, value),
            None => value,
        };
        match &target.kind {
            ExprKind::Member(object, name) => {
                let (at, name) = (At(name.span), self.accessible(object, *name)?);
                let object = match object.kind {
                    ExprKind::Parent => self.this(object.span)?,
                    _ => self.expr(object)?,
                };
                let value = self.expr(value)?;
                if op.is_none() {
                    return Ok(at.set_field(object, name, value));
                }
                Ok(at.with(object, |it| {
                    at.set_field(at.get(it), name, update(at.field(at.get(it), name), value))
                }))
            }
            ExprKind::Index(of, key) => {
                let (of, key, value) = (self.expr(of)?, self.expr(key)?, self.expr(value)?);
                Ok(at.with(of, |of| {
                    at.with(key, |key| {
                        let value = update(
                            at.operate(Operator::GetIndex, [at.get(of), at.get(key)]),
                            value,
                        );
                        at.operate(Operator::SetIndex, [at.get(of), at.get(key), value])
                    })
                }))
            }
            ExprKind::Variable(text) => {
                let name = Name {
                    text,
                    span: target.span,
                };
                let value = update(self.scopes.read(name), self.expr(value)?);
                self.scopes.assign(name, value)
            }
            _ => refuse(target.span, "this cannot be assigned to"),
        }
    }
}

/// Whole numbers are held as integers, which the interpreter indexes and divides more quickly.
fn literal(at: At, value: f64) -> Expr {
    number::from_float(value)
        .as_small()
        .map_or(at.float(value), |integer| at.int(integer))
}

/// Whether evaluating this is sure to change nothing.
fn is_inert(expr: &tree::Expr) -> bool {
    match &expr.kind {
        ExprKind::Member(object, _) => {
            matches!(object.kind, ExprKind::This | ExprKind::Variable(_))
        }
        kind => matches!(
            kind,
            ExprKind::Text(_) | ExprKind::Number(_) | ExprKind::Variable(_)
        ),
    }
}

/// `value` must be a variable. Integers are left for the join to write.
fn as_text(at: At, value: Expr) -> Expr {
    let settled = at.or(
        TRUTH,
        at.is(value.clone(), ClassId::STRING),
        at.is(value.clone(), ClassId::INT),
    );
    at.branch(
        TRUTH,
        settled,
        value.clone(),
        at.operate(Operator::Concat, [value]),
    )
}

/// `==`, or `!=` if not `equal`.
pub(super) fn equality(at: At, equal: bool, left: Expr, right: Expr) -> Expr {
    if !matches!(
        right.node,
        Node::Constant(Constant::Nil | Constant::Bool(_))
    ) {
        return at.operate(
            if equal {
                Operator::Equal
            } else {
                Operator::NotEqual
            },
            [left, right],
        );
    }
    let same = at.operate(Operator::Identical, [left, right]);
    if equal { same } else { at.negate(TRUTH, same) }
}

fn binary(at: At, op: BinaryOp, left: Expr, right: Expr) -> Expr {
    match (op, operator::for_runtime(op)) {
        (BinaryOp::Equal | BinaryOp::NotEqual, _) => {
            equality(at, op == BinaryOp::Equal, left, right)
        }
        (_, Some(operator)) => at.operate(operator, [left, right]),
        (_, None) => at.native(&operator::SHIFT_UNSIGNED, [left, right]),
    }
}
