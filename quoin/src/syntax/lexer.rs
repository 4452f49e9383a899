//! Text to tokens. The lexer matches brackets, since spacing and `>` mean different things inside some.

use std::ops::Range;

use shared_runtime::source::parse::{MAX_NESTING, too_deep};
use shared_runtime::source::{Diagnostic, Span};

use super::escape::{Piece, split_template, unescape};
use super::token::{Mark, Token};

type Lexed<T = ()> = Result<T, Diagnostic>;

/// Lexes `text`, which starts `base` bytes into its file.
pub fn lex(text: &str, base: usize) -> Lexed<Vec<(Token, Span)>> {
    let mut tokens = Vec::with_capacity(text.len() / 4);
    let at = if text.starts_with("#!") {
        text.find('\n').unwrap_or(text.len())
    } else {
        0
    };
    Lexer {
        text,
        base,
        at,
        tokens: &mut tokens,
        open: Vec::new(),
        outer_depth: 0,
    }
    .run()?;
    Ok(tokens)
}

struct Lexer<'a> {
    text: &'a str,
    base: usize,
    at: usize,
    tokens: &'a mut Vec<(Token, Span)>,
    /// The brackets that are open.
    open: Vec<(Mark, Span)>,
    /// How many are open around the template that this text is part of.
    outer_depth: usize,
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'?')
}

fn is_word(text: &str) -> bool {
    text.bytes().next().is_some_and(starts_word) && text.bytes().all(continues_word)
}

impl<'a> Lexer<'a> {
    fn run(mut self) -> Lexed {
        while self.at < self.text.len() {
            let start = self.at;
            match self.peek(0) {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                b'"' => self.comment()?,
                b'\'' => {
                    let text = self.string()?;
                    self.push(Token::String(text.into()), start);
                }
                b'0'..=b'9' => self.number()?,
                b'.' if self.peek(1).is_ascii_digit() => self.number()?,
                b'#' if !matches!(self.peek(1), b'(' | b'{' | b'<') => self.hash_literal()?,
                b'@' => self.field()?,
                b'[' => self.global()?,
                byte if starts_word(byte) => self.word(),
                _ => self.mark()?,
            }
        }
        match self.open.pop() {
            Some((mark, span)) => Err(Diagnostic::error(
                span,
                format!("this `{}` is never closed", mark.text()),
            )),
            None => Ok(()),
        }
    }

    /// The byte `ahead` of the cursor, or zero past the end.
    fn peek(&self, ahead: usize) -> u8 {
        self.text
            .as_bytes()
            .get(self.at + ahead)
            .copied()
            .unwrap_or(0)
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.text.as_bytes()[start..]
            .iter()
            .take_while(|&&byte| wanted(byte))
            .count();
        &self.text[start..self.at]
    }

    fn span(&self, range: Range<usize>) -> Span {
        Span::new(self.base + range.start, self.base + range.end)
    }

    fn push(&mut self, token: Token, start: usize) {
        self.tokens.push((token, self.span(start..self.at)));
    }

    fn fault(&self, start: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.span(start..self.at.max(start + 1)), message)
    }

    fn inside(&self) -> Option<Mark> {
        self.open.last().map(|&(mark, _)| mark)
    }

    fn after_operand(&self) -> bool {
        self.tokens
            .last()
            .is_some_and(|(token, _)| token.ends_operand())
    }

    /// Passes the delimiter under the cursor and its unescaped twin, giving the range between them.
    fn delimited(&mut self, what: &str) -> Lexed<Range<usize>> {
        let (start, delimiter) = (self.at, self.peek(0));
        let mut length = 1;
        while self.peek(length) != delimiter {
            if start + length >= self.text.len() {
                return Err(self.fault(start, format!("this {what} is never closed")));
            }
            length += if self.peek(length) == b'\\' { 2 } else { 1 };
        }
        self.at += length + 1;
        Ok(start + 1..start + length)
    }

    fn comment(&mut self) -> Lexed {
        if self.peek(1) == b'*' {
            self.take_while(|byte| byte != b'\n');
        } else {
            self.delimited("comment (strings take single quotes)")?;
        }
        Ok(())
    }

    fn unescaped(&self, range: Range<usize>) -> Lexed<String> {
        let start = range.start;
        unescape(&self.text[range]).map_err(|(at, fault)| {
            Diagnostic::error(self.span(start + at.start..start + at.end), fault)
        })
    }

    fn string(&mut self) -> Lexed<String> {
        let inside = self.delimited("string")?;
        self.unescaped(inside)
    }

    fn number(&mut self) -> Lexed {
        let start = self.at;
        self.take_while(|byte| byte.is_ascii_digit());
        let fractional = self.peek(0) == b'.' && self.peek(1).is_ascii_digit();
        if fractional {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        let digits = &self.text[start..self.at];
        if !self
            .take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            .is_empty()
        {
            return Err(self.fault(start, "a number has only decimal digits and a point"));
        }
        let token = if fractional {
            digits.parse().ok().map(Token::Double)
        } else {
            digits.parse().ok().map(Token::Integer)
        };
        let too_large = || {
            self.fault(
                start,
                format!("this is out of range for Integer (max {})", i64::MAX),
            )
        };
        self.push(token.ok_or_else(too_large)?, start);
        Ok(())
    }

    fn word(&mut self) {
        let start = self.at;
        self.take_while(continues_word);
        if self.peek(0) == b'!' && self.peek(1) != b'=' {
            self.at += 1;
        }
        self.push(Token::Word(self.text[start..self.at].into()), start);
    }

    fn field(&mut self) -> Lexed {
        let start = self.at;
        self.at += 1;
        let name = self.take_while(continues_word);
        if !is_word(name) {
            return Err(self.fault(start, "expected a field's name after `@`"));
        }
        self.push(Token::Field(name.into()), start);
        Ok(())
    }

    fn global(&mut self) -> Lexed {
        let start = self.at;
        self.at += 1;
        let path = self
            .take_while(|byte| continues_word(byte) || matches!(byte, b'/' | b' '))
            .trim();
        let parts: Vec<&str> = path.split_terminator('/').map(str::trim).collect();
        let closed = self.take_while(|byte| byte == b']').len() == 1;
        self.take_while(|byte| byte == b' ');
        let name = self.take_while(continues_word);
        let full = match path {
            "/" if closed && is_word(name) => name.to_owned(),
            _ if closed
                && is_word(name)
                && !parts.is_empty()
                && parts.iter().copied().all(is_word) =>
            {
                format!("[{}]{name}", parts.join("/"))
            }
            _ => {
                return Err(self.fault(
                    start,
                    "expected a name like `[IO]File`; a List is written `#(1 2)`",
                ));
            }
        };
        self.push(Token::Global(full.into()), start);
        Ok(())
    }

    fn hash_literal(&mut self) -> Lexed {
        let start = self.at;
        self.at += 1;
        let token = match self.peek(0) {
            b'\'' => Token::Symbol(self.string()?.into()),
            b'/' => {
                let inside = self.delimited("regular expression")?;
                Token::Regex(self.text[inside].into())
            }
            byte if starts_word(byte) => self.symbol_or_tag(),
            _ => return Err(self.fault(start, "expected a symbol, `(`, `{`, `<` or `/` after `#`")),
        };
        self.push(token, start);
        Ok(())
    }

    fn symbol_or_tag(&mut self) -> Token {
        let start = self.at;
        let word = self.take_while(continues_word);
        if matches!(self.peek(0), b'\'' | b'(') {
            return Token::Tag(word.into());
        }
        self.take_while(|byte| continues_word(byte) || byte == b':');
        // In `#{ #name: 1 }` the last colon belongs to the Map.
        let is_key = self.inside() == Some(Mark::OpenMap)
            && (self.after_operand()
                || matches!(self.tokens.last(), Some((Token::Mark(Mark::OpenMap), _))));
        if is_key
            && !self.text[self.at..].trim_start().starts_with(':')
            && let Some(colon) = self.text[start..self.at].rfind(':')
        {
            self.at = start + colon;
        }
        Token::Symbol(self.text[start..self.at].into())
    }

    /// The longest mark at the cursor.
    fn find_mark(&self) -> Option<Mark> {
        use Mark::*;
        let stands_alone = || !continues_word(self.peek(3)) && self.peek(3) != b'(';
        let candidates: &[Mark] = match self.peek(0) {
            b'(' => &[OpenParen],
            b')' => &[CloseParen],
            b'{' => &[OpenBrace],
            b'}' => &[CloseBrace],
            b'#' => &[OpenList, OpenMap, OpenSet],
            b'.' if stands_alone() => &[NotWritten, Range, Dot],
            b'.' => &[Range, Dot],
            b'!' if stands_alone() => &[Unreachable, NotEqual, Not],
            b'!' => &[NotEqual, Not],
            b'?' => &[Suspicious],
            b':' => &[Colon],
            b';' => &[Semicolon],
            b'|' => &[Or, Bar],
            b'&' => &[And],
            b'=' => &[Equal, Equals],
            b'<' => &[Extend, Define, LessOrEqual, Less],
            b'>' if self.inside() == Some(OpenSet) => &[CloseSet],
            b'>' => &[GreaterOrEqual, Greater],
            b'-' => &[Override, Method, Minus],
            b'^' => &[MethodReturn, Yield, BlockReturn],
            b'~' => &[Match],
            b'+' => &[Plus],
            b'*' => &[Star],
            b'/' => &[Slash],
            b'%' => &[Percent],
            _ => &[],
        };
        candidates
            .iter()
            .copied()
            .find(|mark| self.text[self.at..].starts_with(mark.text()))
    }

    fn mark(&mut self) -> Lexed {
        let start = self.at;
        let Some(mut mark) = self.find_mark() else {
            let found = self.text[start..].chars().next().unwrap_or_default();
            let hint = if found == ',' {
                "; spaces separate elements and parameters"
            } else {
                ""
            };
            return Err(self.fault(
                start,
                format!("unexpected character `{}`{hint}", found.escape_debug()),
            ));
        };
        if matches!(mark, Mark::Plus | Mark::Minus | Mark::Percent) && self.starts_element() {
            self.push(Token::Mark(Mark::Gap), start);
        }
        self.at += mark.text().len();
        match mark {
            Mark::Percent
                if !self.after_operand() && self.text[self.at..].trim_start().starts_with('\'') =>
            {
                return self.template(start);
            }
            Mark::OpenParen | Mark::OpenBrace | Mark::OpenList | Mark::OpenMap | Mark::OpenSet => {
                if matches!(self.tokens.last(), Some((Token::Tag(_), _))) {
                    mark = Mark::OpenList;
                }
                self.check_depth(start)?;
                self.open.push((mark, self.span(start..self.at)));
            }
            Mark::CloseParen | Mark::CloseBrace | Mark::CloseSet => self.close(mark, start)?,
            Mark::Equals if self.finish_comparison() => return Ok(()),
            Mark::Method | Mark::Override => self.gather_selector(start)?,
            _ => {}
        }
        self.push(Token::Mark(mark), start);
        Ok(())
    }

    /// Joins `=` to the mark before it: the grammar allows space within a comparison, as in `a < = b`.
    fn finish_comparison(&mut self) -> bool {
        let Some((Token::Mark(last), _)) = self.tokens.last_mut() else {
            return false;
        };
        *last = match last {
            Mark::Less => Mark::LessOrEqual,
            Mark::Greater => Mark::GreaterOrEqual,
            Mark::Equals => Mark::Equal,
            Mark::Not => Mark::NotEqual,
            _ => return false,
        };
        true
    }

    /// In a List or Set, an operator apart from its left operand and against its right one is a prefix.
    fn starts_element(&self) -> bool {
        matches!(self.inside(), Some(Mark::OpenList | Mark::OpenSet))
            && self.after_operand()
            && self.text[..self.at].ends_with(char::is_whitespace)
            && !self.peek(1).is_ascii_whitespace()
    }

    fn check_depth(&self, start: usize) -> Lexed {
        if self.outer_depth + self.open.len() >= MAX_NESTING {
            return Err(too_deep(self.span(start..self.at)));
        }
        Ok(())
    }

    fn close(&mut self, mark: Mark, start: usize) -> Lexed {
        let wanted = match self.open.pop() {
            Some((Mark::OpenParen | Mark::OpenList, _)) => Mark::CloseParen,
            Some((Mark::OpenSet, _)) => Mark::CloseSet,
            Some(_) => Mark::CloseBrace,
            None => return Err(self.fault(start, format!("this `{}` closes nothing", mark.text()))),
        };
        if mark != wanted {
            return Err(self.fault(
                start,
                format!("expected `{}`, found `{}`", wanted.text(), mark.text()),
            ));
        }
        Ok(())
    }

    /// Replaces the tokens before an arrow with the one selector that they spell.
    fn gather_selector(&mut self, arrow: usize) -> Lexed {
        use Mark::{Colon, Dot, Plus};
        let mut parts = Vec::new();
        let mut rest = self.tokens.as_slice();
        loop {
            let (before, word, suffix) = match rest {
                [before @ .., (Token::Word(word), _), (Token::Mark(Colon), _)] => {
                    (before, word, ":")
                }
                [
                    before @ ..,
                    (Token::Word(word), _),
                    (Token::Mark(Plus), _),
                    (Token::Mark(Colon), _),
                ] => (before, word, "+:"),
                [before @ .., (Token::Word(word) | Token::Symbol(word), _)] if parts.is_empty() => {
                    (before, word, "")
                }
                _ => break,
            };
            // In `.test:at:put: -> { … }` the first keyword is a send's.
            if matches!(before.last(), Some((Token::Mark(Dot), _))) {
                break;
            }
            if parts.last().is_some_and(|&(next, _)| next == word) {
                let message = format!(
                    "selector repeats keyword '{word}:'; declare it variadic with '{word}+:' instead"
                );
                return Err(Diagnostic::error(rest[before.len()].1, message));
            }
            parts.push((word, suffix));
            rest = before;
            if suffix.is_empty() {
                break;
            }
        }
        let selector: String = parts
            .iter()
            .rev()
            .flat_map(|&(word, suffix)| [&**word, suffix])
            .collect();
        let first = rest.len();
        let span = self
            .tokens
            .drain(first..)
            .map(|(_, span)| span)
            .reduce(Span::to);
        let span =
            span.ok_or_else(|| self.fault(arrow, "expected a selector before this arrow"))?;
        self.tokens.push((Token::Selector(selector.into()), span));
        Ok(())
    }

    /// Lexes `%'…'` in line. Places inside a `%{…}` drift left by one for each escape before them.
    fn template(&mut self, start: usize) -> Lexed {
        self.check_depth(start)?;
        self.take_while(|byte| byte != b'\'');
        self.push(Token::Mark(Mark::OpenTemplate), start);
        let inside = self.delimited("string")?;
        let shift = |range: Range<usize>| inside.start + range.start..inside.start + range.end;
        for piece in split_template(&self.text[inside.clone()]) {
            match piece {
                Piece::Text(range) => {
                    let range = shift(range);
                    let text = self.unescaped(range.clone())?;
                    self.tokens
                        .push((Token::String(text.into()), self.span(range)));
                }
                Piece::Code(range) => self.group(shift(range))?,
            }
        }
        self.push(Token::Mark(Mark::CloseTemplate), inside.end);
        Ok(())
    }

    fn group(&mut self, code: Range<usize>) -> Lexed {
        let text = &self.unescaped(code.clone())?;
        self.tokens.push((
            Token::Mark(Mark::OpenGroup),
            self.span(code.start - 2..code.start),
        ));
        let (base, outer_depth) = (
            self.base + code.start,
            self.outer_depth + self.open.len() + 1,
        );
        Lexer {
            text,
            base,
            at: 0,
            tokens: self.tokens,
            open: Vec::new(),
            outer_depth,
        }
        .run()?;
        self.tokens.push((
            Token::Mark(Mark::CloseBrace),
            self.span(code.end..code.end + 1),
        ));
        Ok(())
    }
}
