//! The parser's types, and the few combinators that keep it linear in time and bounded in depth.

use chumsky::extra::SimpleState;
use chumsky::input::MappedInput;
use chumsky::prelude::*;
use shared_runtime::source::parse::{MAX_CHAIN, MAX_NESTING, diagnose, too_deep, too_long};
use shared_runtime::source::{Diagnostic, Span};

use super::token::{Mark, Token};
use super::tree::{Expr, Kind, Text};

pub type Tokens<'t> = MappedInput<'t, Token, Span, &'t [(Token, Span)]>;
pub type Extra<'t> = extra::Full<Rich<'t, Token, Span>, SimpleState<State>, ()>;
pub type Rule<'t, T> = Boxed<'t, 't, Tokens<'t>, T, Extra<'t>>;

/// Any parser of tokens.
pub trait Parses<'t, T>: Parser<'t, Tokens<'t>, T, Extra<'t>> + Clone + 't {}

impl<'t, T, P: Parser<'t, Tokens<'t>, T, Extra<'t>> + Clone + 't> Parses<'t, T> for P {}

#[derive(Default)]
pub struct State {
    /// The first error that no other reading can avoid.
    pub failure: Option<Diagnostic>,
    /// How many operands without brackets, as in `a.at:b.at:c`, enclose the cursor.
    depth: usize,
    /// No statement that starts before this offset is an assignment.
    assignment_from: u32,
}

impl State {
    /// Makes a node, unless it would be too tall for later passes to walk.
    pub fn node(&mut self, kind: Kind, span: Span) -> Expr {
        let node = Expr::new(kind, span);
        if node.height() <= MAX_CHAIN + 1 {
            return node;
        }
        self.failure.get_or_insert_with(|| too_long(span));
        Expr::new(Kind::Nil, span)
    }
}

pub fn mark<'t>(mark: Mark) -> impl Parses<'t, ()> {
    just(Token::Mark(mark)).ignored()
}

pub fn word<'t>() -> impl Parses<'t, Text> {
    select! { Token::Word(word) => word }.labelled("a name")
}

/// A word that is special only where this is tried.
pub fn keyword<'t>(text: &'static str) -> impl Parses<'t, ()> {
    select! { Token::Word(word) if *word == *text => () }
}

/// Makes a node of what `rule` matched.
pub fn node<'t>(rule: impl Parses<'t, Kind>) -> Rule<'t, Expr> {
    rule.map_with(|kind, extra| {
        let span = extra.span();
        extra.state().node(kind, span)
    })
    .boxed()
}

/// A rule that has to match. Its failure ends the parse, so backtracking never reads nested code twice.
pub fn required<'t, T: 't>(rule: impl Parses<'t, T>) -> Rule<'t, T> {
    let rule = rule.boxed();
    custom(move |input| {
        let start = input.cursor();
        let state: &mut SimpleState<State> = input.state();
        if state.failure.is_some() {
            return Err(Rich::custom(input.span_since(&start), ""));
        }
        input.parse(&rule).inspect_err(|error| {
            input.state().failure.get_or_insert_with(|| diagnose(error));
        })
    })
    .boxed()
}

pub fn bracketed<'t, T: 't>(open: Mark, inside: impl Parses<'t, T>, close: Mark) -> Rule<'t, T> {
    mark(open)
        .ignore_then(required(inside.then_ignore(mark(close))))
        .boxed()
}

/// A required expression that nests without a bracket, so the lexer has not counted it.
pub fn operand<'t>(expression: impl Parses<'t, Expr>) -> Rule<'t, Expr> {
    let expression = required(expression);
    custom(move |input| {
        let start = input.cursor();
        let span = input.span_since(&start);
        let state: &mut SimpleState<State> = input.state();
        if state.depth > MAX_NESTING {
            state.failure.get_or_insert_with(|| too_deep(span));
        }
        state.depth += 1;
        let result = input.parse(&expression);
        input.state().depth -= 1;
        result
    })
    .boxed()
}

/// Matches nothing, where targets and `=` come next. A miss is remembered for all the tokens it passed.
pub fn before_assignment<'t>() -> impl Parses<'t, ()> {
    custom::<_, Tokens<'t>, bool, Extra<'t>>(|input| {
        let start = input.cursor();
        if input.span_since(&start).start < input.state().assignment_from {
            return Ok(false);
        }
        let mut depth = 0;
        loop {
            match input.next_ref() {
                Some(
                    Token::Word(_) | Token::Field(_) | Token::Global(_) | Token::Mark(Mark::Star),
                ) => {}
                Some(Token::Mark(Mark::OpenParen)) => depth += 1,
                Some(Token::Mark(Mark::CloseParen)) if depth > 0 => depth -= 1,
                Some(Token::Mark(Mark::Equals)) if depth == 0 => return Ok(true),
                _ => break,
            }
            input.state().assignment_from = input.span_since(&start).end;
        }
        Ok(false)
    })
    .rewind()
    .filter(|&found| found)
    .ignored()
}
