//! From Do's source text to its tree.
//!
//! The same characters mean different things in different places: `a.b(c)` is a call at the head of a
//! statement and plain text as an argument. The lexer tracks those modes and marks every boundary with a
//! token, so that the parser can choose each rule by its first token.

mod lexer;
mod parser;
#[cfg(test)]
mod tests;
pub(crate) mod token;
pub mod tree;

use shared_runtime::source::Diagnostic;

/// Parses a whole file, adding to `warnings`.
///
/// This recurses, and so does dropping the tree: do both within
/// [`on_compiler_stack`](shared_runtime::source::parse::on_compiler_stack).
pub fn parse<'s>(
    text: &'s str,
    warnings: &mut Vec<Diagnostic>,
) -> Result<tree::Block<'s>, Diagnostic> {
    let tokens = lexer::lex(text, warnings)?;
    parser::parse(&tokens, text.len(), warnings)
}
