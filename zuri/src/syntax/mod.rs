//! Source text to a syntax tree.

mod expression;
mod grammar;
mod habits;
mod lexer;
mod statement;
#[cfg(test)]
mod tests;
mod token;
pub mod tree;

use chumsky::prelude::*;
use shared_runtime::source::parse::diagnose;
use shared_runtime::source::{Diagnostic, Span};

use grammar::Progress;
pub(crate) use lexer::fraction_and_exponent;
use tree::Stmt;

/// Parses a file, or reports its first error.
///
/// Parsing recurses, as does dropping the tree: call this on the compiler's stack.
pub fn parse(text: &str) -> Result<Vec<Stmt<'_>>, Diagnostic> {
    let tokens = lexer::lex(text)?;
    let end = text.trim_end().len();
    let input = grammar::input(&tokens, Span::new(end, end));
    let mut progress = extra::SimpleState(Progress::default());
    let parsed = statement::program()
        .parse_with_state(input, &mut progress)
        .into_result();
    let parsed = match progress.0.failure {
        Some(failure) => Err(failure),
        None => parsed.map_err(|errors| diagnose(&errors[0])),
    };
    parsed.map_err(|error| habits::explain(error, &tokens))
}

/// The names in a file that do not follow a dot.
pub fn free_names(text: &str) -> Vec<&str> {
    let tokens = lexer::lex(text).unwrap_or_default();
    let names = tokens.into_iter().filter_map(|(token, span)| match token {
        token::Token::Name(name) if !text[..span.range().start].ends_with('.') => Some(name),
        _ => None,
    });
    names.collect()
}
