//! The grammar, over the lexer's tokens. Every choice is settled by a token or two, so time is linear.

mod command;
mod declaration;
mod expression;
mod statement;

use chumsky::extra::SimpleState;
use chumsky::input::{MapExtra, MappedInput};
use chumsky::prelude::*;
use shared_runtime::source::parse::diagnose;
use shared_runtime::source::{Diagnostic, Severity, Span};

use super::token::{Keyword, Token};
use super::tree::{Block, Name};

type Tokens<'t, 's> = MappedInput<'t, Token<'s>, Span, &'t [(Token<'s>, Span)]>;
type Extra<'t, 's> = extra::Full<Rich<'t, Token<'s>, Span>, SimpleState<Notes>, ()>;
type Rule<'t, 's, T> = Boxed<'t, 't, Tokens<'t, 's>, T, Extra<'t, 's>>;
type Matched<'t, 's, 'e> = MapExtra<'t, 'e, Tokens<'t, 's>, Extra<'t, 's>>;

/// What the rules record as they go.
#[derive(Default)]
struct Notes {
    /// Warnings, and errors that do not stop the parse.
    diagnostics: Vec<Diagnostic>,
    /// The offset just past the start of the latest operand.
    reached: u32,
}

impl Notes {
    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(span, message));
    }

    fn warn(&mut self, span: Span, message: &str) {
        self.diagnostics.push(Diagnostic::warning(span, message));
    }
}

pub fn parse<'s>(
    tokens: &[(Token<'s>, Span)],
    length: usize,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Block<'s>, Diagnostic> {
    let end = tokens.last().map_or(length, |(_, span)| span.end as usize);
    let mut notes = SimpleState(Notes::default());
    let file = lines(statement::statement())
        .parse_with_state(tokens.split_token_span(Span::new(end, end)), &mut notes);
    let (errors, noted): (Vec<_>, Vec<_>) = notes
        .0
        .diagnostics
        .into_iter()
        .partition(|note| note.severity == Severity::Error);
    warnings.extend(noted);
    let (block, failures) = file.into_output_errors();
    match errors
        .into_iter()
        .chain(failures.iter().map(diagnose))
        .min_by_key(|error| error.span.start)
    {
        Some(error) => Err(error),
        None => Ok(block.unwrap_or_default()),
    }
}

fn keyword<'t, 's: 't>(
    keyword: Keyword,
) -> impl Parser<'t, Tokens<'t, 's>, Token<'s>, Extra<'t, 's>> + Copy {
    just(Token::Keyword(keyword))
}

fn name<'t, 's: 't>() -> impl Parser<'t, Tokens<'t, 's>, Name<'s>, Extra<'t, 's>> + Copy {
    select! { Token::Name(text) = e => Name { text, span: e.span() } }.labelled("a name")
}

fn key<'t, 's: 't>() -> impl Parser<'t, Tokens<'t, 's>, Name<'s>, Extra<'t, 's>> + Copy {
    select! { Token::Key(text) = e => Name { text, span: e.span() } }
}

fn ditto<'t, 's: 't>() -> impl Parser<'t, Tokens<'t, 's>, Name<'s>, Extra<'t, 's>> + Copy {
    select! { Token::Ditto(text) = e => Name { text, span: e.span() } }
}

fn lines<'t, 's: 't, T: 't>(line: Rule<'t, 's, T>) -> Rule<'t, 's, Vec<T>> {
    line.separated_by(just(Token::Newline)).collect().boxed()
}

/// Entries that may share a line.
fn packed<'t, 's: 't, T: 't>(entry: Rule<'t, 's, T>) -> Rule<'t, 's, Vec<T>> {
    entry
        .separated_by(just(Token::Newline).or(just(Token::Space)))
        .collect()
        .boxed()
}

fn indented<'t, 's: 't, T: 't>(content: Rule<'t, 's, T>) -> Rule<'t, 's, T> {
    content
        .delimited_by(just(Token::Indent), just(Token::Dedent))
        .boxed()
}
