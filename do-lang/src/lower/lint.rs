//! Warnings about code that is valid but probably not what was meant.

use shared_runtime::code::At;

use super::Lowerer;
use crate::syntax::token::{PUNCTUATION, Token};
use crate::syntax::tree::{BinaryOp, Expr, ExprKind, Item, Stmt, StmtKind};

impl Lowerer<'_> {
    pub(super) fn lint_block(&mut self, stmts: &[Stmt]) {
        for (stmt, next) in stmts.iter().zip(stmts.iter().skip(1)) {
            match &stmt.kind {
                StmtKind::Return(_) | StmtKind::Throw(_) | StmtKind::Break | StmtKind::Continue => {
                    self.warn(next.span, "this statement is never reached");
                }
                StmtKind::Expr(Expr {
                    kind: ExprKind::Name(name),
                    span,
                }) => {
                    self.warn(
                        *span,
                        format!("this has no effect; to call it, write `{name}()`"),
                    );
                }
                StmtKind::Expr(value) if !is_for_effect(value) => {
                    self.warn(
                        value.span,
                        "this value is discarded; write `let _ = ` before it if that is meant",
                    );
                }
                _ => {}
            }
        }
    }

    pub(super) fn lint_right_side(&mut self, value: &Expr) {
        if matches!(&value.kind, ExprKind::If(choice) if choice.otherwise.is_none()) {
            self.warn(value.span, "an `if` without `else` always gives nil");
        }
    }

    pub(super) fn lint_call(&mut self, callee: &Expr, args: &[Item], at: At) {
        let is_operator = |word: &str| {
            word != ".."
                && PUNCTUATION
                    .iter()
                    .any(|(text, token)| *text == word && matches!(token, Token::Operator(_)))
        };
        // A quoted operator is longer than its text.
        if let [
            Item::Positional(Expr {
                kind: ExprKind::Str(word),
                span,
            }),
            _,
            ..,
        ] = args
            && span.range().len() == word.len()
            && is_operator(word)
        {
            self.warn(
                at.0,
                format!("this is a call with `{word}` as text; an expression needs parentheses"),
            );
        } else if callee.kind.is_constant()
            || matches!(
                callee.kind,
                ExprKind::Array(_) | ExprKind::Dict(_) | ExprKind::Concat(..)
            )
        {
            self.warn(
                callee.span,
                "this is never a function, so the call will fail",
            );
        }
    }
}

fn is_for_effect(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or, _, right) => is_for_effect(right),
        kind => matches!(
            kind,
            ExprKind::Call { .. } | ExprKind::If(_) | ExprKind::Try(_)
        ),
    }
}
