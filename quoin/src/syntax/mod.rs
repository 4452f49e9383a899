//! From source text to a tree: a lexer, then a chumsky parser over its tokens.

mod combinators;
mod escape;
mod header;
mod lexer;
mod parser;
#[cfg(test)]
mod tests;
mod token;
pub mod tree;

use shared_runtime::source::{Diagnostic, Source, Span};

/// Parses a whole file. The tree may be deep, so build, use and drop it on the compiler's stack.
pub fn parse(source: &Source) -> Result<Vec<tree::Expr>, Diagnostic> {
    parse_part(source, Span::new(0, source.text().len()))
}

/// Parses the statements in one part of a file.
pub fn parse_part(source: &Source, part: Span) -> Result<Vec<tree::Expr>, Diagnostic> {
    let tokens = lexer::lex(&source.text()[part.range()], part.start as usize)?;
    parser::parse(
        &tokens,
        Span {
            start: part.end,
            end: part.end,
        },
    )
}
