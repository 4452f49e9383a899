//! Text to tokens. The lexer also decides which line breaks matter, pairs brackets and bounds how
//! deep an expression's tree can be.

use std::rc::Rc;

use shared_runtime::source::parse::{MAX_CHAIN, MAX_NESTING, too_deep, too_long};
use shared_runtime::source::{Diagnostic, Span};

use super::token::{Keyword, Mark, Token};
use super::tree::BinaryOp;

/// The length of `>>>=`.
const LONGEST_MARK: usize = 4;

pub fn lex(text: &str) -> Result<Vec<(Token<'_>, Span)>, Diagnostic> {
    let mut lexer = Lexer {
        text,
        at: 0,
        tokens: Vec::new(),
        open: Vec::new(),
        chain: Chain::default(),
        line_break: None,
    };
    while lexer.skip_blanks()? {
        let start = lexer.at;
        let token = lexer.token()?;
        lexer.push(token, Span::new(start, lexer.at))?;
    }
    match lexer.open.last() {
        None => Ok(lexer.tokens),
        Some(Open {
            bracket: Bracket::Mark(mark),
            span,
            ..
        }) => Err(Diagnostic::error(
            *span,
            format!("this '{}' is never closed", mark.text()),
        )),
        Some(open) => Err(Diagnostic::error(
            open.span,
            "a '${' in this string is never closed",
        )),
    }
}

struct Lexer<'s> {
    text: &'s str,
    at: usize,
    tokens: Vec<(Token<'s>, Span)>,
    open: Vec<Open>,
    chain: Chain,
    /// The first line break since the last token.
    line_break: Option<usize>,
}

struct Open {
    bracket: Bracket,
    span: Span,
    outer: Chain,
}

#[derive(Clone, Copy, PartialEq)]
enum Bracket {
    Mark(Mark),
    Interpolation { quote: char },
}

/// An upper bound on the depth of the expressions within one pair of brackets.
#[derive(Default)]
struct Chain {
    /// Operators and calls in the current expression.
    links: usize,
    /// The deepest bracketed part of the current expression.
    inner: usize,
    /// The deepest expression so far.
    deepest: usize,
}

impl Chain {
    fn restart(&mut self) {
        (self.links, self.inner) = (0, 0);
    }
}

impl<'s> Lexer<'s> {
    fn rest(&self) -> &'s str {
        &self.text[self.at..]
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'s str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.at += next.len_utf8();
        Some(next)
    }

    fn error(&self, start: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Span::new(start, self.at), message)
    }

    /// Skips spaces and comments, and says whether a token follows.
    fn skip_blanks(&mut self) -> Result<bool, Diagnostic> {
        loop {
            self.take_while(|c| c != '\n' && c.is_whitespace());
            let start = self.at;
            if self.eat("\n") {
                self.line_break.get_or_insert(start);
            } else if self.eat("#") {
                self.take_while(|c| c != '\n');
            } else if self.eat("/*") {
                self.skip_block_comment(start)?;
            } else {
                return Ok(self.at < self.text.len());
            }
        }
    }

    fn skip_block_comment(&mut self, start: usize) -> Result<(), Diagnostic> {
        let mut depth = 1;
        while depth > 0 {
            if self.eat("*/") {
                depth -= 1;
            } else if self.eat("/*") {
                depth += 1;
            } else if self.next_char().is_none() {
                return Err(Diagnostic::error(
                    Span::new(start, start + 2),
                    "this comment is never closed",
                ));
            }
        }
        Ok(())
    }

    fn token(&mut self) -> Result<Token<'s>, Diagnostic> {
        let start = self.at;
        let bracket = self.open.last().map(|open| open.bracket);
        match (self.next_char(), bracket) {
            (Some(quote @ ('\'' | '"')), _) => {
                self.string(start, quote, Token::Text, Token::TextHead)
            }
            (Some('}'), Some(Bracket::Interpolation { quote })) => {
                self.string(start, quote, Token::TextTail, Token::TextMiddle)
            }
            (Some('0'..='9'), _) => self.number(start),
            (Some('@'), _) if self.rest().starts_with(starts_name) => {
                Ok(Token::Decorator(self.word(start)))
            }
            (Some(first), _) if starts_name(first) => {
                let word = self.word(start);
                let is_member = matches!(self.tokens.last(), Some((Token::Mark(Mark::Dot), _)));
                Ok(Keyword::from_text(word)
                    .filter(|_| !is_member)
                    .map_or(Token::Name(word), Token::Keyword))
            }
            _ => self.mark(start),
        }
    }

    fn word(&mut self, start: usize) -> &'s str {
        self.take_while(continues_name);
        &self.text[start..self.at]
    }

    fn mark(&mut self, start: usize) -> Result<Token<'s>, Diagnostic> {
        for end in (start + 1..=start + LONGEST_MARK).rev() {
            let Some(text) = self.text.get(start..end) else {
                continue;
            };
            let compound = || {
                let op = BinaryOp::from_text(text.strip_suffix('=')?)?;
                (!op.is_comparison()).then_some(Token::Compound(op))
            };
            let mark = Mark::from_text(text).map(Token::Mark);
            if let Some(token) = mark
                .or(BinaryOp::from_text(text).map(Token::Operator))
                .or_else(compound)
            {
                self.at = end;
                return Ok(token);
            }
        }
        Err(self.error(
            start,
            format!(
                "unexpected character '{}'",
                self.text[start..self.at].escape_debug()
            ),
        ))
    }

    fn number(&mut self, start: usize) -> Result<Token<'s>, Diagnostic> {
        self.at = start;
        let radix = [("0x", 16), ("0b", 2), ("0c", 8)]
            .into_iter()
            .find(|(prefix, _)| self.eat(prefix));
        let radix = radix.map_or(10, |(_, radix)| radix);
        let digits = self.take_while(|c| c.is_digit(radix) || (radix == 10 && c == '_'));
        let whole_end = self.at;
        if radix == 10 {
            self.at += fraction_and_exponent(self.rest(), |c| c.is_ascii_digit() || c == '_');
        }
        let token = if digits.is_empty() {
            None
        } else if self.at > whole_end {
            self.text[start..self.at]
                .replace('_', "")
                .parse()
                .ok()
                .map(Token::Number)
        } else {
            // A whole number too large for 64 bits is a bigint, even without its `n`.
            let suffixed = self.eat("n");
            let small = i64::from_str_radix(&digits.replace('_', ""), radix)
                .ok()
                .filter(|_| !suffixed);
            Some(small.map_or(Token::BigInt(digits, radix), |value| {
                Token::Number(value as f64)
            }))
        };
        let trailing = self.take_while(continues_name);
        token
            .filter(|_| trailing.is_empty())
            .ok_or_else(|| self.error(start, "this is not a valid number"))
    }

    /// Reads as far as the closing quote, giving `closed`, or a `${`, giving `interrupted`.
    fn string(
        &mut self,
        start: usize,
        quote: char,
        closed: fn(Rc<str>) -> Token<'s>,
        interrupted: fn(Rc<str>) -> Token<'s>,
    ) -> Result<Token<'s>, Diagnostic> {
        let mut text = String::new();
        loop {
            match self.next_char() {
                None => {
                    return Err(Diagnostic::error(
                        Span::new(start, start + 1),
                        "this string is never closed",
                    ));
                }
                Some('\\') => text.push(self.escape(quote)?),
                Some('$') if self.eat("{") => return Ok(interrupted(text.into())),
                Some(c) if c == quote => return Ok(closed(text.into())),
                Some(c) => text.push(c),
            }
        }
    }

    /// The character that a backslash stands for. An unknown escape leaves the backslash as it is.
    fn escape(&mut self, quote: char) -> Result<char, Diagnostic> {
        let start = self.at;
        let escaped = match self.next_char() {
            Some('0') => Some('\0'),
            Some('a') => Some('\x07'),
            Some('b') => Some('\x08'),
            Some('f') => Some('\x0c'),
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('t') => Some('\t'),
            Some('v') => Some('\x0b'),
            Some('x') => self.code_point(2)?,
            Some('u') => self.code_point(4)?,
            Some('U') => self.code_point(8)?,
            Some('$') if self.rest().starts_with('{') => Some('$'),
            other => other.filter(|&c| c == quote || c == '\\'),
        };
        if escaped.is_none() {
            self.at = start;
        }
        Ok(escaped.unwrap_or('\\'))
    }

    fn code_point(&mut self, width: usize) -> Result<Option<char>, Diagnostic> {
        let start = self.at - 2;
        let digits = self
            .rest()
            .get(..width)
            .filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()));
        let Some(code) = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) else {
            return Ok(None);
        };
        self.at += width;
        char::from_u32(code)
            .map(Some)
            .ok_or_else(|| self.error(start, "this is not a Unicode character"))
    }

    fn push(&mut self, token: Token<'s>, span: Span) -> Result<(), Diagnostic> {
        if let Some(at) = self.line_break.take()
            && self.breaks_line_before(&token)
        {
            self.tokens.push((Token::Newline, Span::new(at, at + 1)));
            self.chain.restart();
        }
        match token {
            Token::Mark(mark @ (Mark::OpenParen | Mark::OpenBracket | Mark::OpenBrace)) => {
                self.enter(Bracket::Mark(mark), span)?;
            }
            Token::TextHead(_) => {
                let quote = char::from(self.text.as_bytes()[span.start as usize]);
                self.enter(Bracket::Interpolation { quote }, span)?;
            }
            Token::Mark(Mark::CloseParen) => self.leave(Some(Mark::OpenParen), &token, span)?,
            Token::Mark(Mark::CloseBracket) => self.leave(Some(Mark::OpenBracket), &token, span)?,
            Token::Mark(Mark::CloseBrace) => self.leave(Some(Mark::OpenBrace), &token, span)?,
            Token::TextTail(_) => self.leave(None, &token, span)?,
            Token::Mark(Mark::Comma | Mark::Semicolon) | Token::TextMiddle(_) => {
                self.chain.restart()
            }
            Token::Keyword(Keyword::Else) => self.chain.restart(),
            Token::Mark(_) | Token::Operator(_) | Token::Compound(_) => self.link(span)?,
            Token::Keyword(Keyword::And | Keyword::Or) => self.link(span)?,
            _ => {}
        }
        self.tokens.push((token, span));
        Ok(())
    }

    fn breaks_line_before(&self, next: &Token) -> bool {
        self.open
            .last()
            .is_none_or(|open| open.bracket == Bracket::Mark(Mark::OpenBrace))
            && self
                .tokens
                .last()
                .is_some_and(|(last, _)| !last.continues_line())
            && !next.joins_line()
    }

    fn enter(&mut self, bracket: Bracket, span: Span) -> Result<(), Diagnostic> {
        if self.open.len() == MAX_NESTING {
            return Err(too_deep(span));
        }
        self.open.push(Open {
            bracket,
            span,
            outer: std::mem::take(&mut self.chain),
        });
        Ok(())
    }

    /// Closes the bracket that `opener` began, or else an interpolation.
    fn leave(
        &mut self,
        opener: Option<Mark>,
        closer: &Token,
        span: Span,
    ) -> Result<(), Diagnostic> {
        let Some(open) = self.open.pop() else {
            return Err(Diagnostic::error(
                span,
                format!("this {closer} closes nothing"),
            ));
        };
        if opener.is_some_and(|opener| open.bracket != Bracket::Mark(opener)) {
            let wanted = match open.bracket {
                Bracket::Mark(Mark::OpenParen) => ')',
                Bracket::Mark(Mark::OpenBracket) => ']',
                _ => '}',
            };
            return Err(Diagnostic::error(
                span,
                format!("expected '{wanted}', found {closer}"),
            ));
        }
        let inner = std::mem::replace(&mut self.chain, open.outer);
        self.chain.inner = self.chain.inner.max(inner.deepest);
        self.link(span)
    }

    fn link(&mut self, span: Span) -> Result<(), Diagnostic> {
        let chain = &mut self.chain;
        chain.links += 1;
        chain.deepest = chain.deepest.max(chain.links + chain.inner);
        if chain.deepest > MAX_CHAIN {
            Err(too_long(span))
        } else {
            Ok(())
        }
    }
}

/// The length of the `.5` and `e-3` that may follow a number's whole part at the start of `text`.
pub fn fraction_and_exponent(text: &str, is_digit: fn(char) -> bool) -> usize {
    let mut rest = text;
    for introductions in [&["."][..], &["e", "E", "e-", "E-", "e+", "E+"]] {
        let mut after = introductions
            .iter()
            .filter_map(|prefix| rest.strip_prefix(prefix));
        if let Some(digits) = after.find(|tail| tail.starts_with(|c: char| c.is_ascii_digit())) {
            rest = digits.trim_start_matches(is_digit);
        }
    }
    text.len() - rest.len()
}

fn starts_name(c: char) -> bool {
    c == '_' || c.is_alphabetic()
}

fn continues_name(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}
