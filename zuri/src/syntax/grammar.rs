//! What the expression and statement rules share.
//!
//! The grammar needs at most three tokens of lookahead, so a rule that fails after its first token has
//! found the file's error. [`committed`] records that error and fails everything after it, which
//! keeps backtracking from parsing anything twice.

use chumsky::input::{MapExtra, MappedInput};
use chumsky::prelude::*;
use shared_runtime::source::parse::{MAX_NESTING, diagnose, too_deep};
use shared_runtime::source::{Diagnostic, Span};

use super::token::{Mark, Token};
use super::tree::{Annotation, BinaryOp, Name, Parameter};

pub type Tokens<'t, 's> = MappedInput<'t, Token<'s>, Span, &'t [(Token<'s>, Span)]>;
pub type Extra<'t, 's> = extra::Full<Rich<'t, Token<'s>, Span>, extra::SimpleState<Progress>, ()>;
pub type Rule<'t, 's, T> = Boxed<'t, 't, Tokens<'t, 's>, T, Extra<'t, 's>>;
pub type Context<'t, 's, 'p> = MapExtra<'t, 'p, Tokens<'t, 's>, Extra<'t, 's>>;

/// A rule that is small enough to leave unboxed.
pub trait Piece<'t, 's: 't, T>: Parser<'t, Tokens<'t, 's>, T, Extra<'t, 's>> + Clone + 't {}

impl<'t, 's: 't, T, P: Parser<'t, Tokens<'t, 's>, T, Extra<'t, 's>> + Clone + 't> Piece<'t, 's, T>
    for P
{
}

#[derive(Default)]
pub struct Progress {
    pub failure: Option<Diagnostic>,
    depth: usize,
}

impl Progress {
    pub fn fail(&mut self, span: Span, message: &str) {
        self.failure
            .get_or_insert_with(|| Diagnostic::error(span, message));
    }
}

pub fn input<'t, 's>(tokens: &'t [(Token<'s>, Span)], end: Span) -> Tokens<'t, 's> {
    tokens.split_token_span(end)
}

/// Makes a failure after the rule's first token final.
pub fn committed<'t, 's: 't, T: 't>(rule: Rule<'t, 's, T>) -> Rule<'t, 's, T> {
    guarded(rule, 0)
}

/// Commits to a rule that can contain itself, and limits how deeply it does.
pub fn nested<'t, 's: 't, T: 't>(rule: Rule<'t, 's, T>) -> Rule<'t, 's, T> {
    guarded(rule, 1)
}

fn guarded<'t, 's: 't, T: 't>(rule: Rule<'t, 's, T>, levels: usize) -> Rule<'t, 's, T> {
    custom::<_, Tokens<'t, 's>, T, Extra<'t, 's>>(move |input| {
        let before = input.save();
        input.skip();
        let first = input.span_since(before.cursor());
        input.rewind(before);

        let progress = input.state();
        if progress.depth + levels > MAX_NESTING {
            progress.failure.get_or_insert_with(|| too_deep(first));
        }
        if progress.failure.is_some() {
            return Err(Rich::custom(first, ""));
        }
        progress.depth += levels;
        let result = input.parse(&rule);
        let progress = input.state();
        progress.depth -= levels;
        if let Err(error) = &result
            && error.span().start > first.start
        {
            progress.failure.get_or_insert_with(|| diagnose(error));
        }
        result
    })
    .boxed()
}

pub fn token<'t, 's: 't>(token: impl Into<Token<'s>>) -> impl Piece<'t, 's, ()> {
    just(token.into()).ignored()
}

/// Whether the token came next.
pub fn flag<'t, 's: 't>(wanted: impl Into<Token<'s>> + 't) -> impl Piece<'t, 's, bool> {
    token(wanted).or_not().map(|found| found.is_some())
}

/// A line break where none is needed, such as before a body.
pub fn line_break<'t, 's: 't>() -> impl Piece<'t, 's, ()> {
    select! { Token::Newline => () }.or_not().ignored()
}

pub fn name<'t, 's: 't>() -> impl Piece<'t, 's, Name<'s>> {
    select! { Token::Name(text) = e => Name { text, span: e.span() } }.labelled("a name")
}

/// A name, or a decorated one such as `@new`.
pub fn member_name<'t, 's: 't>() -> impl Piece<'t, 's, Name<'s>> {
    select! {
        Token::Name(text) = e => Name { text, span: e.span() },
        Token::Decorator(text) = e => Name { text, span: e.span() },
    }
    .labelled("a name")
}

/// Items between brackets, with commas between them and optionally after the last.
pub fn listed<'t, 's: 't, T: 't>(
    open: Mark,
    item: impl Piece<'t, 's, T>,
    close: Mark,
) -> Rule<'t, 's, Vec<T>> {
    item.separated_by(token(Mark::Comma))
        .allow_trailing()
        .collect()
        .delimited_by(token(open), token(close))
        .boxed()
}

pub fn dotted_path<'t, 's: 't>() -> impl Piece<'t, 's, Vec<Name<'s>>> {
    name().separated_by(token(Mark::Dot)).at_least(1).collect()
}

pub fn annotation<'t, 's: 't>() -> Rule<'t, 's, Option<Annotation<'s>>> {
    let alternatives = dotted_path()
        .labelled("a type")
        .separated_by(token(BinaryOp::BitOr))
        .at_least(1);
    token(Mark::Colon)
        .ignore_then(flag(Mark::Question))
        .then(alternatives.collect())
        .map(|(optional, alternatives)| Annotation {
            optional,
            alternatives,
        })
        .or_not()
        .boxed()
}

/// A parameter list, and whether it ends in a `...rest`.
pub fn parameters<'t, 's: 't>() -> Rule<'t, 's, (Vec<Parameter<'s>>, bool)> {
    let parameter = name()
        .then(annotation())
        .map(|(name, annotation)| Parameter { name, annotation });
    listed(
        Mark::OpenParen,
        flag(Mark::Ellipsis).then(parameter),
        Mark::CloseParen,
    )
    .map_with(|parameters, e| {
        if let Some((_, early)) = parameters
            .iter()
            .rev()
            .skip(1)
            .find(|(collects, _)| *collects)
        {
            e.state()
                .fail(early.name.span, "a variadic parameter must come last");
        }
        let variadic = parameters.last().is_some_and(|(collects, _)| *collects);
        (
            parameters
                .into_iter()
                .map(|(_, parameter)| parameter)
                .collect(),
            variadic,
        )
    })
    .boxed()
}
