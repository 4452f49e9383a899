//! Hints for the keywords of other languages, which are plain names here.

use shared_runtime::source::{Diagnostic, Span};

use super::token::Token;

/// The parser takes such a word for a variable, and so stumbles on the token after it.
pub fn explain(mut error: Diagnostic, tokens: &[(Token, Span)]) -> Diagnostic {
    let before = tokens
        .iter()
        .take_while(|(_, span)| span.range().start < error.span.range().start)
        .last();
    if let Some((Token::Name(word), _)) = before
        && let Some(ours) = translate(word)
    {
        error.message += &format!("\nhelp: for `{word}`, Zuri has `{ours}`");
    }
    error
}

fn translate(word: &str) -> Option<&'static str> {
    Some(match word {
        "let" | "local" => "var",
        "function" | "func" | "fn" => "def",
        "elif" | "elsif" | "elseif" => "else if",
        "try" => "catch { … } as error { … }",
        "throw" => "raise",
        "switch" | "match" => "using",
        "new" => "Class(arguments)",
        "not" => "!",
        _ => return None,
    })
}
