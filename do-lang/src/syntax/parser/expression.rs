//! Expressions. The lexer ends a compact one with a token that no rule here takes, so one grammar serves both.

use chumsky::pratt::{infix, left, right};
use chumsky::prelude::*;
use shared_runtime::source::Span;

use super::declaration::{block_parameters, member};
use super::{Matched, Notes, Rule, ditto, key, keyword, name};
use crate::syntax::token::{Bracket, Keyword, Token};
use crate::syntax::tree::{
    self, Access, BinaryOp, Expr, ExprKind, Function, Item, Joining, Member, UnaryOp,
};

pub fn expression<'t, 's: 't>() -> Rule<'t, 's, Expr<'s>> {
    use BinaryOp::*;
    recursive(|expr| {
        let level = |power, operators: &'static [BinaryOp]| {
            let operator = select! { Token::Operator(op) if operators.contains(&op) => op };
            infix(
                left(power),
                operator,
                |left: Expr<'s>, op, right: Expr<'s>, e: &mut Matched<'t, 's, '_>| {
                    Expr::new(
                        ExprKind::Binary(op, Box::new(left), Box::new(right)),
                        e.span(),
                    )
                },
            )
        };
        let levels = vec![
            level(2, &[Or]),
            level(3, &[And]),
            level(
                4,
                &[Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual],
            ),
            level(5, &[Range]),
            level(6, &[BitOr]),
            level(7, &[BitXor]),
            level(8, &[BitAnd]),
            level(9, &[ShiftLeft, ShiftRight]),
            level(10, &[Add, Subtract]),
            level(11, &[Multiply, Divide, Quotient, Remainder]),
        ];
        let dollar = select! { Token::Dollar => () };
        let low_call = infix(
            right(1),
            dollar,
            |callee, (), argument, e: &mut Matched<'t, 's, '_>| {
                let (callee, mut args) = match callee {
                    Expr {
                        kind:
                            ExprKind::Call {
                                callee,
                                args,
                                open: true,
                            },
                        ..
                    } => (callee, args),
                    other => (Box::new(other), Vec::new()),
                };
                args.push(Item::Positional(argument));
                Expr::new(
                    ExprKind::Call {
                        callee,
                        args,
                        open: false,
                    },
                    e.span(),
                )
            },
        );
        first_attempt()
            .ignore_then(operand(expr.boxed()))
            .pratt((levels, low_call))
            .boxed()
    })
    .boxed()
}

/// After an operand fails, `pratt` retries it once for each pending operator, which multiplies with nesting.
/// Nothing else returns to an operand, so a second visit can fail at once.
fn first_attempt<'t, 's: 't>() -> Rule<'t, 's, ()> {
    let is_new = any().try_map_with(|token: Token<'s>, e: &mut Matched<'t, 's, '_>| {
        // An omitted bound has no width, so that its successor may start where it does.
        let span: Span = e.span();
        if token == Token::Nil || span.start >= e.state().reached {
            e.state().reached = e.state().reached.max(span.end);
            return Ok(());
        }
        Err(Rich::custom(span, format!("unexpected {token}")))
    });
    is_new.rewind().or(end()).boxed()
}

/// What may follow a primary expression.
enum Suffix<'s> {
    Member(Member<'s>),
    Round(List<'s>),
    Square(List<'s>),
    Argument(Item<'s>),
}

struct List<'s> {
    items: Vec<Item<'s>>,
    trailing_comma: bool,
}

impl<'s> List<'s> {
    /// The one expression in the brackets, if that is all they hold.
    fn single(mut self) -> Result<Expr<'s>, Vec<Item<'s>>> {
        match self.items.pop() {
            Some(Item::Positional(only)) if self.items.is_empty() && !self.trailing_comma => {
                Ok(only)
            }
            last => Err(self.items.into_iter().chain(last).collect()),
        }
    }
}

fn operand<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, Expr<'s>> {
    let spread = just(Token::Ellipsis)
        .ignore_then(expr.clone())
        .map(Item::Spread);
    let element = spread
        .clone()
        .or(expr.clone().map(Item::Positional))
        .labelled("an expression")
        .boxed();
    let keyed = key()
        .then(expr.clone())
        .map(|(key, value)| Item::Keyed(key, value))
        .or(ditto().map(same_name));
    let arguments = list(
        Bracket::Round,
        keyed
            .clone()
            .or(element.clone())
            .labelled("an argument")
            .boxed(),
    );
    let elements = list(Bracket::Square, element);

    let computed = just(Token::Dollar).or_not().ignore_then(expr.clone());
    let entry = computed
        .then(just(Token::Colon).ignore_then(expr.clone()).or_not())
        .map(|entry| match entry {
            (key, Some(value)) => Item::Pair(key, value),
            (value, None) => Item::Positional(value),
        });
    let entries = list(
        Bracket::Curly,
        choice((keyed, spread, entry)).labelled("an entry").boxed(),
    );

    let group = expr.clone().delimited_by(
        just(Token::Open(Bracket::Round)),
        just(Token::Close(Bracket::Round)),
    );
    let lambda = keyword(Keyword::Do)
        .ignore_then(block_parameters(expr.clone()))
        .then(expr.clone());
    let primary = choice((
        select! {
            Token::Name(name) => ExprKind::Name(name),
            Token::Number(number) => ExprKind::Number(number),
            Token::Sym(name) => ExprKind::Sym(name),
            Token::Bool(value) => ExprKind::Bool(value),
            Token::Nil => ExprKind::Nil,
        },
        group.map(|inner| close(inner.kind)),
        string(expr),
        elements.clone().map(|list| ExprKind::Array(list.items)),
        entries.map(|list| ExprKind::Dict(list.items)),
        lambda.map(|(params, body)| {
            ExprKind::Lambda(Box::new(Function {
                params,
                body: vec![tree::as_statement(body)],
            }))
        }),
    ))
    .map_with(|kind, e| Expr::new(kind, e.span()))
    .boxed();

    recursive(|operand| {
        let prefix = select! {
            Token::Operator(BinaryOp::Subtract) => UnaryOp::Negate,
            Token::Bang => UnaryOp::Not,
            Token::Tilde => UnaryOp::Complement,
        };
        let unary = prefix
            .then(operand)
            .map_with(|(op, inner), e| Expr::new(ExprKind::Unary(op, Box::new(inner)), e.span()));
        let suffix = suffix(primary.clone(), unary.clone().boxed(), arguments, elements);
        let applied = primary
            .then(
                suffix
                    .map_with(|suffix, e| (suffix, e.span()))
                    .repeated()
                    .collect::<Vec<_>>(),
            )
            .map_with(|(head, suffixes), e: &mut Matched<'t, 's, '_>| {
                apply(head, suffixes, e.state())
            });
        applied.or(unary).labelled("an expression").boxed()
    })
    .boxed()
}

fn suffix<'t, 's: 't>(
    primary: Rule<'t, 's, Expr<'s>>,
    unary: Rule<'t, 's, Expr<'s>>,
    arguments: Rule<'t, 's, List<'s>>,
    elements: Rule<'t, 's, List<'s>>,
) -> Rule<'t, 's, Suffix<'s>> {
    use Token::*;
    let private = just(DotHash).ignore_then(name()).map(|name| Member {
        name,
        access: Access::Private,
    });
    let value = primary.clone().or(unary.clone()).labelled("an expression");
    // Round and square brackets have their own suffixes, and a minus subtracts.
    let starts_plain = select! {
        Name(_) | Number(_) | Sym(_) | Bool(_) | Nil | Bang => (),
        Quote | BinQuote | Open(Bracket::Curly) | Keyword(_) => (),
    };
    let argument = choice((
        starts_plain
            .rewind()
            .ignore_then(value.clone())
            .map(Item::Positional),
        key()
            .then(value.clone())
            .map(|(key, value)| Item::Keyed(key, value)),
        ditto().map(same_name),
        just(Ellipsis).ignore_then(value).map(Item::Spread),
    ));
    let suffix = choice((
        just(Dot)
            .ignore_then(member())
            .or(private)
            .map(Suffix::Member),
        arguments.map(Suffix::Round),
        elements.map(Suffix::Square),
        argument.map(Suffix::Argument),
    ));
    // Most operands have no suffix; one test says so, and keeps these out of the list of what was expected.
    let starts_other = select! { Dot | DotHash | Open(_) | Key(_) | Ditto(_) | Ellipsis => () };
    starts_other
        .or(starts_plain)
        .rewind()
        .ignore_then(suffix)
        .boxed()
}

fn list<'t, 's: 't>(bracket: Bracket, item: Rule<'t, 's, Item<'s>>) -> Rule<'t, 's, List<'s>> {
    item.separated_by(just(Token::Comma))
        .at_least(1)
        .collect()
        .then(just(Token::Comma).or_not())
        .or_not()
        .delimited_by(just(Token::Open(bracket)), just(Token::Close(bracket)))
        .map(|content| {
            let (items, comma) = content.unwrap_or_default();
            List {
                items,
                trailing_comma: comma.is_some(),
            }
        })
        .boxed()
}

pub fn same_name(name: tree::Name<'_>) -> Item<'_> {
    Item::Keyed(name, tree::variable(name))
}

fn close(mut kind: ExprKind<'_>) -> ExprKind<'_> {
    if let ExprKind::Call { open, .. } = &mut kind {
        *open = false;
    }
    kind
}

/// Builds calls, fields and indexes from left to right. Once an argument is juxtaposed, fields and indexes
/// belong to the last argument, and brackets start another.
fn apply<'s>(mut head: Expr<'s>, suffixes: Vec<(Suffix<'s>, Span)>, notes: &mut Notes) -> Expr<'s> {
    let mut args: Vec<Item<'s>> = Vec::new();
    let mut end = head.span;
    // Where the brackets were, if the previous suffix was a call in round brackets.
    let mut just_called: Option<Span> = None;
    for (suffix, span) in suffixes {
        let touching = std::mem::replace(&mut end, span).end == span.start;
        let previous_call = just_called.take();
        let argument = match suffix {
            Suffix::Member(member) => {
                extend(&mut head, &mut args, span, |object| {
                    ExprKind::Field(object, member)
                });
                continue;
            }
            Suffix::Square(list) => match list.single() {
                Ok(index) => {
                    if !touching {
                        notes.warn(
                            span,
                            "this indexes what is on its left; remove the space, or write `([...])`",
                        );
                    }
                    extend(&mut head, &mut args, span, |object| {
                        ExprKind::Index(object, Box::new(index))
                    });
                    continue;
                }
                Err(items) => Item::Positional(Expr::new(ExprKind::Array(items), span)),
            },
            Suffix::Round(list) if args.is_empty() && previous_call.is_none() => {
                extend(&mut head, &mut args, span, |callee| ExprKind::Call {
                    callee,
                    args: list.items,
                    open: false,
                });
                just_called = Some(span);
                continue;
            }
            Suffix::Round(list) => Item::Positional(list.single().unwrap_or_else(|_| {
                notes.error(
                    span,
                    "to call this, put parentheses around the whole call or around the function",
                );
                Expr::new(ExprKind::Nil, span)
            })),
            Suffix::Argument(item) => item,
        };
        let mut misleading = touching && !args.is_empty();
        if let Some(brackets) = previous_call {
            // `f (a) b` looked like a finished call until now.
            match head.kind {
                ExprKind::Call {
                    callee,
                    args: first,
                    ..
                } if matches!(first[..], [Item::Positional(_)]) => {
                    misleading = touching || callee.span.end == brackets.start;
                    (head, args) = (*callee, first);
                }
                _ => notes.error(span, "expected an operator or a comma after the call"),
            }
        }
        if misleading {
            notes.warn(
                span,
                "this is one more argument to the outer call; separate the arguments with spaces",
            );
        }
        args.push(argument);
    }
    if args.is_empty() {
        return head;
    }
    let span = head.span.to(end);
    Expr::new(
        ExprKind::Call {
            callee: Box::new(head),
            args,
            open: true,
        },
        span,
    )
}

/// Wraps the last argument, or the head if there is none.
fn extend<'s>(
    head: &mut Expr<'s>,
    args: &mut [Item<'s>],
    span: Span,
    wrap: impl FnOnce(Box<Expr<'s>>) -> ExprKind<'s>,
) {
    let target = match args.last_mut() {
        Some(Item::Positional(value) | Item::Keyed(_, value) | Item::Spread(value)) => value,
        _ => head,
    };
    let span = target.span.to(span);
    let inner = std::mem::replace(target, Expr::new(ExprKind::Nil, span));
    target.kind = wrap(Box::new(inner));
}

/// A piece of a string or a word.
pub enum Part<'s> {
    Text(&'s str),
    Byte(u8),
    Value(Expr<'s>),
}

pub fn part<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, Part<'s>> {
    let literal =
        select! { Token::Text(text) => Part::Text(text), Token::Byte(byte) => Part::Byte(byte) };
    literal
        .or(select! { Token::Insert => () }
            .ignore_then(expr)
            .map(Part::Value))
        .boxed()
}

fn string<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, ExprKind<'s>> {
    select! { Token::Quote => Joining::Str, Token::BinQuote => Joining::Bin }
        .then(part(expr).repeated().collect())
        .then_ignore(just(Token::Unquote))
        .map_with(|(joining, parts), e| join(joining, parts, e.span()))
        .boxed()
}

/// Merges neighbouring text, so that a string with no interpolation is a constant.
pub fn join<'s>(joining: Joining, parts: Vec<Part<'s>>, span: Span) -> ExprKind<'s> {
    let constant = |bytes: Vec<u8>| match joining {
        Joining::Bin => ExprKind::Bin(bytes),
        // Only binary strings have byte escapes, so nothing is lost.
        _ => ExprKind::Str(String::from_utf8_lossy(&bytes).into_owned()),
    };
    let (mut values, mut text) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Text(more) => text.extend_from_slice(more.as_bytes()),
            Part::Byte(byte) => text.push(byte),
            Part::Value(value) => {
                if !text.is_empty() {
                    values.push(Expr::new(constant(std::mem::take(&mut text)), span));
                }
                values.push(value);
            }
        }
    }
    if values.is_empty() {
        return constant(text);
    }
    if !text.is_empty() {
        values.push(Expr::new(constant(text), span));
    }
    ExprKind::Concat(joining, values)
}
