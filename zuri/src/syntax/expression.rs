use chumsky::pratt::{infix, left, prefix, right};
use chumsky::prelude::*;
use shared_runtime::source::Span;

use super::grammar::*;
use super::token::{Keyword, Mark, Token};
use super::tree::{BinaryOp, Expr, ExprKind, Function, Name, Stmt, StmtKind, UnaryOp};

/// `expr` stands for the rule being defined.
pub fn expression<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    block: Rule<'t, 's, Vec<Stmt<'s>>>,
) -> Rule<'t, 's, Expr<'s>> {
    use BinaryOp::*;

    let unary = select! {
        Token::Operator(Subtract) = e => (UnaryOp::Negate, e.span()),
        Token::Mark(Mark::Bang) = e => (UnaryOp::Not, e.span()),
        Token::Mark(Mark::Tilde) = e => (UnaryOp::Complement, e.span()),
    };
    let assignment = select! {
        Token::Mark(Mark::Assign) => Assignment::Plain,
        Token::Mark(Mark::TildeAssign) => Assignment::Complement,
        Token::Compound(op) => Assignment::Compound(op),
    };
    // The select comes first so that an error does not list '?' among the tokens that could follow.
    let question = select! { Token::Mark(Mark::Question) => () };
    let then = committed(
        expr.clone()
            .delimited_by(question, token(Mark::Colon))
            .boxed(),
    );
    let binary = |associativity, ops: &'static [BinaryOp]| {
        infix(
            associativity,
            select! { Token::Operator(op) if ops.contains(&op) => op },
            |a, op, b, _| join(a, b, |a, b| ExprKind::Binary(op, a, b)),
        )
    };

    let operators = (
        binary(right(11), &[Power]),
        prefix(
            10,
            unary,
            |(op, span): (UnaryOp, Span), operand: Expr<'s>, _| Expr {
                span: span.to(operand.span),
                kind: ExprKind::Unary(op, Box::new(operand)),
            },
        ),
        binary(left(9), &[Multiply, Divide, FloorDivide, Remainder]),
        binary(left(8), &[Add, Subtract]),
        binary(left(7), &[ShiftLeft, ShiftRight, ShiftRightUnsigned]),
        binary(left(6), &[BitAnd]),
        binary(left(5), &[BitXor]),
        binary(left(4), &[BitOr]),
        binary(
            left(3),
            &[Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual],
        ),
        infix(
            left(2),
            select! { Token::Keyword(Keyword::And) => () },
            |a, (), b, _| join(a, b, ExprKind::And),
        ),
        infix(
            left(1),
            select! { Token::Keyword(Keyword::Or) => () },
            |a, (), b, _| join(a, b, ExprKind::Or),
        ),
    );
    let logical = operand(expr, block).pratt(operators).boxed();

    // Not a Pratt operator: those are parsed before their precedence is checked, so perhaps twice.
    let branches = then.then(logical.clone()).repeated().collect::<Vec<_>>();
    let conditional = logical.then(branches).map(|(first, branches)| {
        fold_right(first, branches, |test, then, otherwise| {
            let then = Box::new(then);
            join(test, otherwise, |test, otherwise| ExprKind::Conditional {
                test,
                then,
                otherwise,
            })
        })
    });
    let conditional = conditional.boxed();
    let values = assignment
        .then(conditional.clone())
        .repeated()
        .collect::<Vec<_>>();
    let assigned = conditional.then(values).map_with(|(first, values), e| {
        fold_right(first, values, |target, how, value| {
            assign(target, how, value, e.state())
        })
    });
    nested(assigned.boxed())
}

/// Groups `first op a op b` as `first op (a op b)`.
fn fold_right<T, Op>(first: T, rest: Vec<(Op, T)>, mut combine: impl FnMut(T, Op, T) -> T) -> T {
    let tail = rest
        .into_iter()
        .rev()
        .reduce(|(op, right), (before, left)| (before, combine(left, op, right)));
    match tail {
        Some((op, right)) => combine(first, op, right),
        None => first,
    }
}

fn join<'s>(
    a: Expr<'s>,
    b: Expr<'s>,
    kind: impl FnOnce(Box<Expr<'s>>, Box<Expr<'s>>) -> ExprKind<'s>,
) -> Expr<'s> {
    Expr {
        span: a.span.to(b.span),
        kind: kind(Box::new(a), Box::new(b)),
    }
}

#[derive(Clone, Copy)]
enum Assignment {
    Plain,
    Compound(BinaryOp),
    /// `x ~= y` is `x = ~y`.
    Complement,
}

fn assign<'s>(
    target: Expr<'s>,
    how: Assignment,
    value: Expr<'s>,
    progress: &mut Progress,
) -> Expr<'s> {
    if !matches!(
        target.kind,
        ExprKind::Variable(_) | ExprKind::Member(..) | ExprKind::Index(..)
    ) {
        progress.fail(
            target.span,
            "only a variable, a member or an index can be assigned to",
        );
    }
    let (op, value) = match how {
        Assignment::Plain => (None, value),
        Assignment::Compound(op) => (Some(op), value),
        Assignment::Complement => (
            None,
            Expr {
                span: value.span,
                kind: ExprKind::Unary(UnaryOp::Complement, Box::new(value)),
            },
        ),
    };
    join(target, value, |target, value| ExprKind::Assign {
        target,
        op,
        value,
    })
}

enum Suffix<'s> {
    Member(Name<'s>),
    Call(Vec<Expr<'s>>),
    Index(Expr<'s>),
    Slice(Option<Expr<'s>>, Option<Expr<'s>>),
    Step(BinaryOp),
}

/// A primary or a range, and the calls, members, indices and steps that follow it.
fn operand<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    block: Rule<'t, 's, Vec<Stmt<'s>>>,
) -> Rule<'t, 's, Expr<'s>> {
    let primary = primary(expr.clone(), block);
    let bound = select! { Token::Mark(Mark::DotDot) => () }.ignore_then(primary.clone());
    let range = primary.foldl(bound.repeated(), |from, to| join(from, to, ExprKind::Range));

    let slice_end = token(Mark::Comma).ignore_then(expr.clone().or_not());
    let index = choice((
        expr.clone()
            .then(slice_end.clone().or_not())
            .map(|(from, end)| match end {
                Some(to) => Suffix::Slice(Some(from), to),
                None => Suffix::Index(from),
            }),
        slice_end.map(|to| Suffix::Slice(None, to)),
    ));
    let suffix = choice((
        token(Mark::Dot)
            .ignore_then(member_name())
            .map(Suffix::Member),
        listed(Mark::OpenParen, expr, Mark::CloseParen).map(Suffix::Call),
        index.delimited_by(token(Mark::OpenBracket), token(Mark::CloseBracket)),
        token(Mark::Increment).map(|()| Suffix::Step(BinaryOp::Add)),
        token(Mark::Decrement).map(|()| Suffix::Step(BinaryOp::Subtract)),
    ));
    // Looking first spares most operands five failed attempts, and errors five unhelpful suggestions.
    let starts_suffix = select! {
        Token::Mark(Mark::Dot | Mark::OpenParen | Mark::OpenBracket | Mark::Increment | Mark::Decrement) => (),
    };
    let suffix = committed(suffix.boxed()).map_with(|suffix, e| (suffix, e.span()));
    range
        .foldl_with(
            starts_suffix.rewind().ignore_then(suffix).repeated(),
            |of, (suffix, span), e| apply(of, suffix, span, e.state()),
        )
        .boxed()
}

fn apply<'s>(of: Expr<'s>, suffix: Suffix<'s>, end: Span, progress: &mut Progress) -> Expr<'s> {
    let span = of.span.to(end);
    let kind = match suffix {
        Suffix::Member(name) => ExprKind::Member(Box::new(of), name),
        Suffix::Call(arguments) => ExprKind::Call(Box::new(of), arguments),
        Suffix::Index(index) => ExprKind::Index(Box::new(of), Box::new(index)),
        Suffix::Slice(from, to) => ExprKind::Slice {
            of: Box::new(of),
            from: from.map(Box::new),
            to: to.map(Box::new),
        },
        Suffix::Step(op) => {
            let one = Expr {
                kind: ExprKind::Number(1.0),
                span: end,
            };
            return assign(of, Assignment::Compound(op), one, progress);
        }
    };
    Expr { kind, span }
}

fn primary<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    block: Rule<'t, 's, Vec<Stmt<'s>>>,
) -> Rule<'t, 's, Expr<'s>> {
    let word = select! {
        Token::Name(name) => ExprKind::Variable(name),
        Token::Number(number) => ExprKind::Number(number),
        Token::BigInt(digits, radix) => ExprKind::BigInt { digits, radix },
        Token::Text(text) => ExprKind::Text(text),
        Token::Keyword(Keyword::Nil) => ExprKind::Nil,
        Token::Keyword(Keyword::True) => ExprKind::Bool(true),
        Token::Keyword(Keyword::False) => ExprKind::Bool(false),
        Token::Keyword(Keyword::This) => ExprKind::This,
        Token::Keyword(Keyword::Parent) => ExprKind::Parent,
    };
    let compound = choice((
        expr.clone()
            .delimited_by(token(Mark::OpenParen), token(Mark::CloseParen))
            .map(|inner| inner.kind),
        listed(Mark::OpenBracket, expr.clone(), Mark::CloseBracket).map(ExprKind::List),
        listed(Mark::OpenBrace, entry(expr.clone()), Mark::CloseBrace).map(ExprKind::Dict),
        interpolation(expr.clone()),
        anonymous_function(expr, block),
    ));
    word.or(committed(compound.boxed()))
        .labelled("an expression")
        .map_with(|kind, e| Expr {
            kind,
            span: e.span(),
        })
        .boxed()
}

/// `key: value`, where a bare name is a string, or `name` for `name: name`.
fn entry<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, (Expr<'s>, Expr<'s>)> {
    let value = token(Mark::Colon).ignore_then(expr.clone());
    let named = name()
        .then(value.clone().or_not())
        .map(|(Name { text, span }, value)| {
            let key = Expr {
                kind: ExprKind::Text(text.into()),
                span,
            };
            (
                key,
                value.unwrap_or(Expr {
                    kind: ExprKind::Variable(text),
                    span,
                }),
            )
        });
    named.or(expr.then(value)).boxed()
}

fn interpolation<'t, 's: 't>(expr: Rule<'t, 's, Expr<'s>>) -> Rule<'t, 's, ExprKind<'s>> {
    let piece = |text, span| Expr {
        kind: ExprKind::Text(text),
        span,
    };
    let head = select! { Token::TextHead(text) = e => piece(text, e.span()) };
    let middle = select! { Token::TextMiddle(text) = e => piece(text, e.span()) };
    let tail = select! { Token::TextTail(text) = e => piece(text, e.span()) }.labelled("'}'");
    group((
        head,
        expr.clone(),
        middle.then(expr).repeated().collect::<Vec<_>>(),
        tail,
    ))
    .map(|(head, first, rest, tail)| {
        let rest = rest.into_iter().flat_map(<[Expr; 2]>::from);
        ExprKind::Interpolation(
            [head, first]
                .into_iter()
                .chain(rest)
                .chain([tail])
                .collect(),
        )
    })
    .boxed()
}

fn anonymous_function<'t, 's: 't>(
    expr: Rule<'t, 's, Expr<'s>>,
    block: Rule<'t, 's, Vec<Stmt<'s>>>,
) -> Rule<'t, 's, ExprKind<'s>> {
    let arrow = token(Mark::Arrow).ignore_then(expr).map(|value| {
        vec![Stmt {
            span: value.span,
            kind: StmtKind::Return(Some(value)),
        }]
    });
    token(Mark::At)
        .or(token(Keyword::Def))
        .ignore_then(parameters().or_not())
        .then(arrow.or(block))
        .map_with(|(parameters, body), e| {
            let (parameters, variadic) = parameters.unwrap_or_default();
            ExprKind::Function(Box::new(Function {
                parameters,
                variadic,
                body,
                span: e.span(),
            }))
        })
        .boxed()
}
