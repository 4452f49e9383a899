//! The lexer: its cursor, and the layout of lines into blocks.
//!
//! Each block has a mode, chosen by the line that opened it. Within a line, `statement` finds the keywords
//! and commands, `argument` their shell-like words, and `expression` and `literal` the rest.

mod argument;
mod expression;
mod literal;
mod statement;

use shared_runtime::source::parse::{MAX_CHAIN, MAX_NESTING, too_deep, too_long};
use shared_runtime::source::{Diagnostic, Span};

use super::token::{Keyword, Token};

type Lexed<T = ()> = Result<T, Diagnostic>;

pub fn lex<'s>(text: &'s str, warnings: &mut Vec<Diagnostic>) -> Lexed<Vec<(Token<'s>, Span)>> {
    let top = Level {
        opener: None,
        lines: Lines::Statements,
        column: 0,
        depth: 0,
    };
    let mut lexer = Lexer {
        text,
        at: 0,
        tokens: Vec::new(),
        warnings,
        level: top,
        outer: Vec::new(),
        next: None,
        depth: 0,
        chain: 0,
        after_whole_call: false,
    };
    lexer.file()?;
    Ok(lexer.tokens)
}

/// What the lines of a block hold.
#[derive(Clone, Copy, PartialEq)]
enum Lines {
    Statements,
    /// A class's body.
    Members,
    /// Vertical arguments or data.
    Items,
    /// A vertical pattern, or imports.
    Names,
    /// Vertical parameters, which `do` and then a body of this kind follow.
    Signature(&'static Lines),
    /// What hangs under a dash item's value: only the later clauses of its `if` or `try`.
    Clauses,
}

#[derive(Clone, Copy)]
struct Level {
    /// The token that opened the block, if the parser was told of it.
    opener: Option<Token<'static>>,
    lines: Lines,
    column: usize,
    depth: usize,
}

struct Lexer<'s, 'w> {
    text: &'s str,
    at: usize,
    tokens: Vec<(Token<'s>, Span)>,
    warnings: &'w mut Vec<Diagnostic>,
    level: Level,
    outer: Vec<Level>,
    /// The block that an indent after the current line would open.
    next: Option<(Token<'static>, Lines)>,
    /// How deeply the parser will have recursed here.
    depth: usize,
    /// An upper bound on the height of the current expression's tree.
    chain: usize,
    /// Whether the last token closed round brackets that can only be a call's.
    after_whole_call: bool,
}

/// The first line after some point that is neither blank nor a comment.
struct NextLine {
    start: usize,
    /// `None` at the end of the file.
    column: Option<usize>,
    /// Where the first comment that was skipped begins. A block may hold nothing else.
    comment_column: Option<usize>,
}

impl<'s> Lexer<'s, '_> {
    fn file(&mut self) -> Lexed {
        let first = self.line_from(0);
        self.level.column = first.column.unwrap_or(0);
        let mut line = first;
        loop {
            let closed = self.lay_out(&line)?;
            if line.column.is_none() {
                return Ok(());
            }
            self.at = line.start;
            if self.peek() == b'\t' {
                return Err(self.error_here("tabs cannot indent a line"));
            }
            self.line(closed)?;
            if !self.at_line_end() {
                self.skip_spaces();
                return Err(self.unexpected("the end of the line"));
            }
            line = self.next_line();
        }
    }

    /// Opens or closes blocks to reach a line's column. Returns the outermost block that it closed.
    fn lay_out(&mut self, line: &NextLine) -> Lexed<Option<Level>> {
        let (next, enclosing) = (self.next.take(), self.level.column);
        let indentation = Span::new(line.start - line.column.unwrap_or(0), line.start);
        if let Some(column) = line.column.filter(|&column| column > enclosing) {
            let Some((opener, lines)) = next else {
                return Err(Diagnostic::error(indentation, "unexpected indentation"));
            };
            self.at = line.start;
            self.open(Some(opener), lines, column)?;
            return Ok(None);
        }
        if let (Some((opener, lines)), Some(column)) =
            (next, line.comment_column.filter(|&at| at > enclosing))
        {
            self.open(Some(opener), lines, column)?;
        }
        let mut closed = None;
        while line.column < Some(self.level.column) {
            let Some(outer) = self.outer.pop() else { break };
            if self.level.opener.is_some() {
                self.mark(Token::Dedent);
            }
            closed = Some(std::mem::replace(&mut self.level, outer));
        }
        if line
            .column
            .is_some_and(|column| column != self.level.column)
        {
            return Err(Diagnostic::error(
                indentation,
                "this indentation matches no enclosing block",
            ));
        }
        Ok(closed)
    }

    fn open(&mut self, opener: Option<Token<'static>>, lines: Lines, column: usize) -> Lexed {
        if let Some(token) = opener {
            self.descend()?;
            self.mark(token);
        }
        let level = Level {
            opener,
            lines,
            column,
            depth: self.depth,
        };
        self.outer.push(std::mem::replace(&mut self.level, level));
        Ok(())
    }

    fn line(&mut self, closed: Option<Level>) -> Lexed {
        self.depth = self.level.depth;
        match (self.keyword(), closed) {
            (
                Some(Keyword::Do),
                Some(Level {
                    lines: Lines::Signature(body),
                    ..
                }),
            ) => {
                self.take_keyword(Keyword::Do);
                self.next = Some((Token::Indent, *body));
                return Ok(());
            }
            (
                Some(keyword @ (Keyword::Else | Keyword::Catch | Keyword::Finally)),
                Some(Level {
                    opener: Some(Token::Indent),
                    lines,
                    ..
                }),
            ) => return self.clause(keyword, lines),
            _ => {}
        }
        if let Some(&(last, span)) = self.tokens.last()
            && !matches!(last, Token::Indent | Token::Hang)
        {
            self.tokens.push((
                Token::Newline,
                Span {
                    start: span.end,
                    end: span.end,
                },
            ));
        }
        match self.level.lines {
            Lines::Statements | Lines::Members => self.statement(),
            Lines::Items => self.item(),
            Lines::Names | Lines::Signature(_) => self.line_of_names(),
            Lines::Clauses => {
                Err(self.error_here("a dash item holds one value; start the next with `- `"))
            }
        }
    }

    fn next_line(&self) -> NextLine {
        self.line_from(self.end_of_line(self.at) + 1)
    }

    fn line_from(&self, mut from: usize) -> NextLine {
        let mut comment_column = None;
        while from < self.text.len() {
            let end = self.end_of_line(from);
            let line = &self.text[from..end];
            let column = indentation(line);
            let content = line.trim_start_matches([' ', '\t']);
            if starts_comment(content) {
                comment_column.get_or_insert(column);
            } else if !content.is_empty() {
                return NextLine {
                    start: from + column,
                    column: Some(column),
                    comment_column,
                };
            }
            from = end + 1;
        }
        NextLine {
            start: self.text.len(),
            column: None,
            comment_column,
        }
    }

    fn end_of_line(&self, from: usize) -> usize {
        self.text[from..]
            .find('\n')
            .map_or(self.text.len(), |length| from + length)
    }

    /// Whether this line ends `ahead` bytes on, and the next is indented past `column`.
    fn block_follows(&self, ahead: usize, column: usize) -> bool {
        ends_line(&self.rest()[ahead..]) && {
            let line = self.next_line();
            line.column.max(line.comment_column) > Some(column)
        }
    }

    fn column(&self) -> usize {
        self.at
            - self.text[..self.at]
                .rfind('\n')
                .map_or(0, |newline| newline + 1)
    }

    fn rest(&self) -> &'s str {
        &self.text[self.at..]
    }

    /// The next byte; a newline at the end of the file.
    fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    fn peek_at(&self, ahead: usize) -> u8 {
        self.text
            .as_bytes()
            .get(self.at + ahead)
            .copied()
            .unwrap_or(b'\n')
    }

    fn at_line_end(&self) -> bool {
        ends_line(self.rest())
    }

    fn ends_word(&self, ahead: usize) -> bool {
        matches!(self.peek_at(ahead), b' ' | b'\t' | b'\n')
    }

    fn skip_spaces(&mut self) {
        while matches!(self.peek(), b' ' | b'\t') {
            self.at += 1;
        }
    }

    fn last(&self) -> Token<'s> {
        self.tokens
            .last()
            .map_or(Token::Newline, |&(token, _)| token)
    }

    fn take(&mut self, token: Token<'s>, length: usize) {
        self.tokens
            .push((token, Span::new(self.at, self.at + length)));
        self.at += length;
        self.after_whole_call = false;
    }

    /// Adds a token that has no text.
    fn mark(&mut self, token: Token<'s>) {
        self.take(token, 0);
    }

    fn descend(&mut self) -> Lexed {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            Err(too_deep(self.here()))
        } else {
            Ok(())
        }
    }

    fn lengthen_chain(&mut self) -> Lexed {
        self.chain += 1;
        if self.chain > MAX_CHAIN {
            Err(too_long(self.here()))
        } else {
            Ok(())
        }
    }

    fn here(&self) -> Span {
        Span::new(
            self.at,
            self.at + self.rest().chars().next().map_or(0, char::len_utf8),
        )
    }

    fn error_here(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.here(), message)
    }

    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let found = match self.rest().chars().next() {
            None | Some('\n') => "the end of the line".to_owned(),
            Some(' ' | '\t') => "a space".to_owned(),
            Some(other) if other.is_control() => format!("`{}`", other.escape_default()),
            Some(other) => format!("`{other}`"),
        };
        self.error_here(format!("expected {wanted}, found {found}"))
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn starts_comment(text: &str) -> bool {
    text.starts_with('#') && !text.starts_with("#[")
}

/// Whether only spaces and a comment are left of the line.
fn ends_line(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '\t']);
    text.is_empty() || text.starts_with('\n') || starts_comment(text)
}

/// The identifier that starts `text`, or an empty string.
fn identifier(text: &str) -> &str {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        ""
    } else {
        alphanumerics(text)
    }
}

fn alphanumerics(text: &str) -> &str {
    &text[..text
        .bytes()
        .position(|byte| !byte.is_ascii_alphanumeric() && byte != b'_')
        .unwrap_or(text.len())]
}
