//! Commands, their arguments, and vertical data.

use chumsky::prelude::*;

use super::declaration::block_parameters;
use super::expression::{Part, join, part, same_name};
use super::statement::Control;
use super::{Rule, ditto, indented, key, keyword, lines, packed};
use crate::syntax::token::{Keyword, Token};
use crate::syntax::tree::{Expr, ExprKind, Function, Item, Joining, Stmt};

pub struct Commands<'t, 's> {
    pub command: Rule<'t, 's, Expr<'s>>,
    /// What follows a command's first expression.
    pub arguments: Rule<'t, 's, Vec<Item<'s>>>,
    /// A `do` block or vertical data.
    pub trailing: Rule<'t, 's, Expr<'s>>,
}

pub fn commands<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    stmt: Rule<'t, 's, Stmt<'s>>,
) -> Commands<'t, 's> {
    let body = indented(lines(stmt.clone())).or(stmt.map(|only| vec![only]));
    let block = keyword(Keyword::Do)
        .ignore_then(block_parameters(expr.clone()))
        .then(body)
        .map_with(|(params, body), e| {
            Expr::new(
                ExprKind::Lambda(Box::new(Function { params, body })),
                e.span(),
            )
        })
        .boxed();

    let mut inner = None;
    let command = recursive(|command| {
        let (arguments, data) = arguments(expr.clone(), block.clone(), command.boxed());
        let trailing = block
            .or(select! { Token::Dollar => () }.ignore_then(data))
            .boxed();
        inner = Some((arguments.clone(), trailing.clone()));
        // A `do` here takes statements, so it must never be retried as a lambda.
        let call = none_of([Token::Keyword(Keyword::Do)])
            .rewind()
            .ignore_then(expr)
            .then(arguments);
        trailing
            .or(call.map_with(|(head, args), e| call_or_value(head, args, e.span())))
            .labelled("an expression")
    });
    let (arguments, trailing) = inner.expect("`recursive` runs its closure at once");
    Commands {
        command: command.boxed(),
        arguments,
        trailing,
    }
}

/// A bare name is not a call.
pub fn call_or_value<'s>(
    head: Expr<'s>,
    args: Vec<Item<'s>>,
    span: shared_runtime::source::Span,
) -> Expr<'s> {
    if args.is_empty() {
        return head;
    }
    Expr::new(
        ExprKind::Call {
            callee: Box::new(head),
            args,
            open: false,
        },
        span,
    )
}

/// The rules for a command's arguments, and for a block of vertical data.
fn arguments<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    block: Rule<'t, 's, Expr<'s>>,
    command: Rule<'t, 's, Expr<'s>>,
) -> (Rule<'t, 's, Vec<Item<'s>>>, Rule<'t, 's, Expr<'s>>) {
    let item = recursive(|item| {
        let item = item.boxed();
        let data = data(item.clone());
        let after_dollar = just(Token::Dollar).ignore_then(data.clone().or(command.clone()));
        let value = choice((word(expr.clone()), block, after_dollar, data))
            .labelled("a value")
            .boxed();
        let positional = value.clone().then(
            select! { Token::Colon => () }
                .ignore_then(value.clone())
                .or_not(),
        );
        let control = Control {
            expr: expr.clone(),
            command,
            body: indented(packed(item)),
        };
        choice((
            positional.map(|item| match item {
                (key, Some(value)) => Item::Pair(key, value),
                (value, None) => Item::Positional(value),
            }),
            key()
                .then(value.clone())
                .map(|(key, value)| Item::Keyed(key, value)),
            just(Token::Dash).ignore_then(value).map(Item::Positional),
            ditto().map(same_name),
            just(Token::Ellipsis)
                .ignore_then(expr.clone())
                .map(Item::Spread),
            control.conditional().map(Item::If),
            control.for_loop().map(|each| Item::For(Box::new(each))),
        ))
        .labelled("an argument")
        .boxed()
    })
    .boxed();
    let horizontal = select! { Token::Space => () }
        .ignore_then(item.clone())
        .repeated()
        .collect::<Vec<_>>();
    let all = horizontal
        .then(hanging(item.clone()).or_not())
        .map(|(mut args, vertical)| {
            args.extend(vertical.into_iter().flatten());
            args
        });
    (all.boxed(), data(item))
}

fn hanging<'t, 's: 't>(item: Rule<'t, 's, Item<'s>>) -> Rule<'t, 's, Vec<Item<'s>>> {
    packed(item)
        .delimited_by(select! { Token::Hang => () }, just(Token::Dedent))
        .boxed()
}

fn data<'t, 's: 't>(item: Rule<'t, 's, Item<'s>>) -> Rule<'t, 's, Expr<'s>> {
    hanging(item)
        .map_with(|items, e| {
            let kind = if items.iter().any(Item::has_key) {
                ExprKind::Dict(items)
            } else {
                ExprKind::Array(items)
            };
            Expr::new(kind, e.span())
        })
        .boxed()
}

fn word<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, Expr<'s>> {
    let number = select! { Token::Spelled(number, text) = e => Expr::new(ExprKind::Spelled(number, text), e.span()) };
    let parts =
        part(expr)
            .repeated()
            .at_least(1)
            .collect()
            .map_with(|mut parts: Vec<Part<'s>>, e| {
                match parts.pop() {
                    Some(Part::Value(only)) if parts.is_empty() => return only,
                    last => parts.extend(last),
                }
                Expr::new(join(Joining::Verbatim, parts, e.span()), e.span())
            });
    parts.or(number).boxed()
}
