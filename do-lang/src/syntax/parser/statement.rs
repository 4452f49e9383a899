//! Statements and control flow.

use chumsky::prelude::*;

use super::command::{Commands, call_or_value, commands};
use super::declaration::{declaration, import, pattern, vertical_pattern};
use super::expression::expression;
use super::{Matched, Rule, indented, keyword, lines, name};
use crate::syntax::token::{Keyword, Token};
use crate::syntax::tree::{
    Access, Block, Branch, Expr, ExprKind, For, Handler, If, Item, Member, Name, Stmt, StmtKind,
    Try,
};

pub fn statement<'t, 's: 't>() -> Rule<'t, 's, Stmt<'s>> {
    let expr = expression();
    recursive(|stmt| {
        let stmt = stmt.boxed();
        let body = indented(lines(stmt.clone()));
        let Commands {
            command,
            arguments,
            trailing,
        } = commands(expr.clone(), stmt);

        let control = Control {
            expr: expr.clone(),
            command: command.clone(),
            body: body.clone(),
        };
        let compound = control
            .conditional()
            .map(ExprKind::If)
            .or(attempt(expr.clone(), body.clone()))
            .map_with(|kind, e| Expr::new(kind, e.span()))
            .boxed();
        let right_side = just(Token::Equal)
            .ignore_then(compound.clone().or(command.clone()))
            .boxed();
        let bind = keyword(Keyword::Bind)
            .ignore_then(command.clone())
            .then(vertical_pattern(expr.clone()));

        let simple = assignment_or_command(expr.clone(), right_side.clone(), arguments);
        let keyworded = choice((
            declaration(expr, command.clone(), right_side, body),
            compound.or(trailing).map(StmtKind::Expr),
            control.for_loop().map(|each| StmtKind::For(Box::new(each))),
            keyword(Keyword::While)
                .ignore_then(control.branch())
                .map(|branch| StmtKind::While(Box::new(branch))),
            keyword(Keyword::Return)
                .ignore_then(command.clone().or_not())
                .map(StmtKind::Return),
            keyword(Keyword::Throw)
                .ignore_then(command)
                .map(StmtKind::Throw),
            keyword(Keyword::Break).map(|_| StmtKind::Break),
            keyword(Keyword::Continue).map(|_| StmtKind::Continue),
            bind.map(|(value, pattern)| StmtKind::Let {
                public: false,
                pattern,
                value,
            }),
            import().map(StmtKind::Import),
        ));
        simple
            .or(keyworded)
            .map_with(|kind, e| Stmt {
                kind,
                span: e.span(),
            })
            .labelled("a statement")
            .boxed()
    })
    .boxed()
}

fn assignment_or_command<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    right_side: Rule<'t, 's, Expr<'s>>,
    arguments: Rule<'t, 's, Vec<Item<'s>>>,
) -> Rule<'t, 's, StmtKind<'s>> {
    let not_keyword = any()
        .filter(|token| !matches!(token, Token::Keyword(_)))
        .rewind();
    not_keyword
        .ignore_then(expr)
        .then(right_side.map(Ok).or(arguments.map(Err)))
        .map_with(|(head, rest), e: &mut Matched<'t, 's, '_>| match rest {
            Ok(value) => {
                let assignable = match head.kind {
                    ExprKind::Field(_, Member { access, .. }) => access != Access::Special,
                    ExprKind::Name(_) | ExprKind::Index(..) => true,
                    _ => false,
                };
                if !assignable {
                    e.state().error(
                        head.span,
                        "only a name, a field or an index can be assigned to",
                    );
                }
                StmtKind::Assign {
                    target: head,
                    value,
                }
            }
            Err(args) => StmtKind::Expr(call_or_value(head, args, e.span())),
        })
        .boxed()
}

/// The rules that control flow is made of. A body holds statements, or items of vertical data.
pub struct Control<'t, 's, T> {
    pub expr: Rule<'t, 's, Expr<'s>>,
    pub command: Rule<'t, 's, Expr<'s>>,
    pub body: Rule<'t, 's, Vec<T>>,
}

impl<'t, 's: 't, T: 't> Control<'t, 's, T> {
    /// A condition in any of its three forms, and the body that it guards.
    fn branch(&self) -> Rule<'t, 's, Branch<'s, T>> {
        let with_let = keyword(Keyword::Let)
            .ignore_then(pattern(self.expr.clone()))
            .then_ignore(just(Token::Equal));
        let with_bind = keyword(Keyword::Bind)
            .ignore_then(self.command.clone())
            .then(vertical_pattern(self.expr.clone()));
        choice((
            with_let.map(Some).then(self.command.clone()),
            with_bind
                .then_ignore(keyword(Keyword::Do))
                .map(|(value, pattern)| (Some(pattern), value)),
            self.command.clone().map(|value| (None, value)),
        ))
        .then(self.body.clone())
        .map(|((pattern, value), body)| Branch {
            pattern,
            value,
            body,
        })
        .boxed()
    }

    pub fn conditional(&self) -> Rule<'t, 's, If<'s, T>> {
        keyword(Keyword::If)
            .ignore_then(self.branch())
            .separated_by(keyword(Keyword::Else))
            .at_least(1)
            .collect()
            .then(
                keyword(Keyword::Else)
                    .ignore_then(self.body.clone())
                    .or_not(),
            )
            .map(|(branches, otherwise)| If {
                branches,
                otherwise,
            })
            .boxed()
    }

    pub fn for_loop(&self) -> Rule<'t, 's, For<'s, T>> {
        keyword(Keyword::For)
            .ignore_then(pattern(self.expr.clone()))
            .then(
                just(Token::Equal)
                    .ignore_then(self.command.clone())
                    .or_not(),
            )
            .then(self.body.clone())
            .map(|((pattern, source), body)| For {
                pattern,
                source,
                body,
            })
            .boxed()
    }
}

fn attempt<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    body: Rule<'t, 's, Block<'s>>,
) -> Rule<'t, 's, ExprKind<'s>> {
    let handler = keyword(Keyword::Catch)
        .ignore_then(expr)
        .then(just(Token::Colon).ignore_then(name()).or_not())
        .then(body.clone())
        .map_with(
            |((first, name), body), e: &mut Matched<'t, 's, '_>| match (name, &first.kind) {
                (Some(name), _) => Handler {
                    class: Some(first),
                    name,
                    body,
                },
                (None, &ExprKind::Name(text)) => Handler {
                    class: None,
                    name: Name {
                        text,
                        span: first.span,
                    },
                    body,
                },
                (None, _) => {
                    e.state()
                        .error(first.span, "expected `catch name` or `catch Type: name`");
                    Handler {
                        class: None,
                        name: Name {
                            text: "_",
                            span: first.span,
                        },
                        body,
                    }
                }
            },
        );
    keyword(Keyword::Try)
        .ignore_then(body.clone())
        .then(handler.repeated().collect::<Vec<_>>())
        .then(keyword(Keyword::Finally).ignore_then(body).or_not())
        .map_with(|((body, handlers), finally), e: &mut Matched<'t, 's, '_>| {
            if let Some(early) = handlers
                .iter()
                .rev()
                .skip(1)
                .find(|handler| handler.class.is_none())
            {
                e.state()
                    .error(early.name.span, "a `catch` without a type must be the last");
            }
            ExprKind::Try(Box::new(Try {
                body,
                handlers,
                finally,
            }))
        })
        .boxed()
}
