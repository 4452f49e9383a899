use std::fmt::Write;

use super::{Source, Span};

/// How much of a long line an excerpt shows on each side of the place it points at.
const EXCERPT_REACH: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// A complaint about one place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub span: Span,
    pub message: String,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            span,
            message: message.into(),
        }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Warning,
            span,
            message: message.into(),
        }
    }

    /// The message, then the place and an excerpt, ending in a newline.
    pub fn render(&self, source: &Source) -> String {
        let label = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        format!("{label}: {}\n{}", self.message, source.excerpt(self.span))
    }
}

impl Source {
    /// `file:line:column`.
    pub fn place(&self, span: Span) -> String {
        let position = self.position(span.start);
        format!("{}:{}:{}", self.name(), position.line, position.column)
    }

    /// The place, and its first line with the span underlined.
    pub fn excerpt(&self, span: Span) -> String {
        let (before, after) = self
            .text()
            .split_at(self.text().floor_char_boundary(span.start as usize));
        let before = &before[before.rfind('\n').map_or(0, |at| at + 1)..];
        let before =
            &before[before.ceil_char_boundary(before.len().saturating_sub(EXCERPT_REACH))..];
        let after = after.lines().next().unwrap_or("");
        let after = &after[..after.floor_char_boundary(EXCERPT_REACH)];
        let marked = after[..after.floor_char_boundary(span.range().len())]
            .chars()
            .count()
            .max(1);
        let indent: String = before
            .chars()
            .map(|c| if c == '\t' { c } else { ' ' })
            .collect();

        let line = self.position(span.start).line.to_string();
        let gutter = " ".repeat(line.len());
        let mut text = format!("{gutter}--> {}\n", self.place(span));
        let _ = writeln!(text, "{line} | {before}{after}");
        let _ = writeln!(text, "{gutter} | {indent}{}", "^".repeat(marked));
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diagnostic_underlines_its_span() {
        let source = Source::new("a.txt", "first\nlet é = oops\n");
        let rendered = Diagnostic::error(Span::new(15, 19), "unknown name").render(&source);
        assert_eq!(
            rendered,
            "error: unknown name\n --> a.txt:2:9\n2 | let é = oops\n  |         ^^^^\n"
        );
    }
}
