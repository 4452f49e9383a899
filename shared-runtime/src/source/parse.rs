//! What the three chumsky parsers have in common.

use std::fmt::Display;
use std::io;

use chumsky::error::{Rich, RichPattern, RichReason};
use corosensei::stack::DefaultStack;

use super::{Diagnostic, Span};

/// How deeply brackets, blocks and prefix operators may nest. Lexers enforce it.
pub const MAX_NESTING: usize = 500;

/// How many operators or calls one flat chain may have. Its tree is that deep, so parsers enforce it.
pub const MAX_CHAIN: usize = 50_000;

/// Enough to parse, lower and drop a tree at both limits. Untouched pages cost nothing.
const COMPILER_STACK_BYTES: usize = 512 << 20;

/// Longer lists of alternatives help nobody.
const MAX_ALTERNATIVES: usize = 4;

pub fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error(
        span,
        format!("this is nested more than {MAX_NESTING} levels deep"),
    )
}

pub fn too_long(span: Span) -> Diagnostic {
    Diagnostic::error(
        span,
        format!("this expression chains more than {MAX_CHAIN} operations"),
    )
}

/// Runs a recursive compiler pass on a stack that is known to be large enough.
pub fn on_compiler_stack<R>(pass: impl FnOnce() -> R) -> io::Result<R> {
    Ok(corosensei::on_stack(
        DefaultStack::new(COMPILER_STACK_BYTES)?,
        pass,
    ))
}

/// Words a parser's error. A token's `Display` should read well after "found" and "expected".
pub fn diagnose<T: Display>(error: &Rich<'_, T, Span>) -> Diagnostic {
    let message = match error.reason() {
        RichReason::Custom(message) => message.clone(),
        RichReason::ExpectedFound { expected, found } => {
            let found = found
                .as_deref()
                .map_or("the end of the file".to_owned(), T::to_string);
            let mut wanted: Vec<String> = expected.iter().filter_map(describe).collect();
            wanted.sort();
            wanted.dedup();
            match wanted.as_slice() {
                [only] => format!("expected {only}, found {found}"),
                [rest @ .., last] if wanted.len() <= MAX_ALTERNATIVES => {
                    format!("expected {} or {last}, found {found}", rest.join(", "))
                }
                _ => format!("unexpected {found}"),
            }
        }
    };
    Diagnostic::error(*error.span(), message)
}

fn describe<T: Display>(pattern: &RichPattern<'_, T>) -> Option<String> {
    match pattern {
        RichPattern::Token(token) => Some(token.to_string()),
        RichPattern::Label(label) => Some(label.to_string()),
        RichPattern::EndOfInput => Some("the end of the file".to_owned()),
        _ => None,
    }
}
