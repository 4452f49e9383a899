//! Compact expressions, which end at the first space, and full ones, which brackets enclose.

use shared_runtime::source::{Diagnostic, Span};

use super::literal::scan_number;
use super::{Lexed, Lexer, identifier};
use crate::syntax::token::{Bracket, Keyword, PUNCTUATION, Token};
use crate::syntax::tree::BinaryOp;

const RANGE: Token = Token::Operator(BinaryOp::Range);
const MINUS: Token = Token::Operator(BinaryOp::Subtract);

impl<'s> Lexer<'s, '_> {
    pub(super) fn compact_expression(&mut self) -> Lexed {
        // A parameter's default may sit inside a larger expression, whose count goes on afterwards.
        let (depth, chain) = (self.depth, std::mem::take(&mut self.chain));
        if self.at_range() {
            self.mark(Token::Nil);
        } else {
            self.compact_operand()?;
        }
        while self.at_range() {
            self.lengthen_chain()?;
            self.take(RANGE, 2);
            if self.starts_operand() || self.peek() == b'!' {
                self.compact_operand()?;
            } else {
                self.mark(Token::Nil);
            }
        }
        self.depth = depth;
        self.chain = self.chain.max(chain);
        Ok(())
    }

    fn at_range(&self) -> bool {
        self.rest().starts_with("..") && self.peek_at(2) != b'.'
    }

    fn compact_operand(&mut self) -> Lexed {
        while self.peek() == b'!' {
            self.descend()?;
            self.take(Token::Bang, 1);
        }
        if !self.starts_operand() {
            let mut error = self.unexpected("an expression");
            if matches!(self.peek(), b'-' | b'~') {
                error.message += "; operators need parentheses around them";
            }
            return Err(error);
        }
        self.operand()?;
        let mut just_called = false;
        loop {
            let names_member = |ahead| !identifier(&self.rest()[ahead..]).is_empty();
            let first = self.peek();
            match (first, self.peek_at(1)) {
                (b'(', _) if !just_called => self.bracketed(Bracket::Round)?,
                (b'[', _) => self.bracketed(Bracket::Square)?,
                (b'.', b'(') => {
                    self.take(Token::Dot, 1);
                    self.bracketed(Bracket::Round)?;
                }
                (b'.', b'#') if names_member(2) => {
                    self.take(Token::DotHash, 2);
                    self.name();
                }
                (b'.', _) if names_member(1) => {
                    self.take(Token::Dot, 1);
                    self.name();
                }
                _ => return Ok(()),
            }
            just_called = first == b'(';
            self.lengthen_chain()?;
        }
    }

    pub(super) fn starts_delimited(&self) -> bool {
        matches!(self.peek(), b'(' | b'[' | b'{' | b'"')
            || self.rest().starts_with("b\"")
            || self.raw_hashes().is_some()
    }

    pub(super) fn starts_operand(&self) -> bool {
        !identifier(self.rest()).is_empty()
            || self.starts_delimited()
            || self.named_constant().is_some()
            || scan_number(self.rest()).is_some()
    }

    /// A name, a literal, or brackets with what they hold.
    pub(super) fn operand(&mut self) -> Lexed {
        match self.peek() {
            b'(' => self.bracketed(Bracket::Round),
            b'[' => self.bracketed(Bracket::Square),
            b'{' => self.bracketed(Bracket::Curly),
            _ if self.starts_delimited() => self.string(),
            _ => self.atom(),
        }
    }

    pub(super) fn atom(&mut self) -> Lexed {
        if let Some((token, length)) = self.named_constant() {
            self.take(token, length);
            return Ok(());
        }
        if self.name() { Ok(()) } else { self.number() }
    }

    /// `nil`, `true`, `false` or a symbol, and its length.
    pub(super) fn named_constant(&self) -> Option<(Token<'s>, usize)> {
        match identifier(self.rest()) {
            "nil" => Some((Token::Nil, 3)),
            "true" => Some((Token::Bool(true), 4)),
            "false" => Some((Token::Bool(false), 5)),
            _ => {
                let name = self.after_colon()?;
                (self.peek_at(name.len() + 1) == b':').then_some((Token::Sym(name), name.len() + 2))
            }
        }
    }

    fn after_colon(&self) -> Option<&'s str> {
        self.rest()
            .strip_prefix(':')
            .map(identifier)
            .filter(|name| !name.is_empty())
    }

    /// Takes any identifier, even one that is elsewhere a keyword.
    pub(super) fn name(&mut self) -> bool {
        let name = identifier(self.rest());
        if !name.is_empty() {
            self.take(Token::Name(name), name.len());
        }
        !name.is_empty()
    }

    pub(super) fn ditto(&mut self) -> bool {
        let Some(name) = self
            .after_colon()
            .filter(|name| self.peek_at(name.len() + 1) != b':')
        else {
            return false;
        };
        self.take(Token::Ditto(name), name.len() + 1);
        true
    }

    pub(super) fn bracketed(&mut self, bracket: Bracket) -> Lexed {
        let opening = self.here();
        let is_list = bracket != Bracket::Round || self.last().ends_operand();
        self.descend()?;
        self.take(Token::Open(bracket), 1);
        let (depth, chain) = (self.depth, self.chain);
        let (mut longest, mut has_comma, first) = (chain, false, self.tokens.len());
        // Prefix operators nest only until their operand ends; `do` and `$` do until the next comma.
        let mut prefixes = 0;
        loop {
            let touching = !self.skip_blanks();
            if self.last() == RANGE
                && !(self.starts_operand() || matches!(self.peek(), b'-' | b'!' | b'~'))
            {
                self.mark(Token::Nil);
            }
            if self.at == self.text.len() {
                return Err(Diagnostic::error(
                    opening,
                    format!("this `{}` is never closed", bracket.opening()),
                ));
            }
            if matches!(self.peek(), b')' | b']' | b'}') {
                break;
            }
            if is_list
                && !touching
                && self.after_whole_call
                && self.peek() != b'['
                && self.starts_operand()
            {
                // Nothing can be juxtaposed with such a call, so the comma after it may be left out.
                self.mark(Token::Comma);
            }
            let follows_operand = self.last().ends_operand();
            self.full_token(follows_operand && touching)?;
            match self.last() {
                Token::Comma => {
                    has_comma = true;
                    longest = longest.max(self.chain);
                    (self.depth, self.chain, prefixes) = (depth, chain, 0);
                }
                Token::Operator(_) if follows_operand => {
                    self.depth -= std::mem::take(&mut prefixes);
                    self.lengthen_chain()?;
                }
                Token::Bang | Token::Tilde | MINUS => {
                    prefixes += 1;
                    self.descend()?;
                }
                Token::Dollar | Token::Keyword(_) | Token::Bar => self.descend()?,
                Token::Dot | Token::DotHash | RANGE => self.lengthen_chain()?,
                Token::Close(_) if follows_operand => self.lengthen_chain()?,
                _ => {}
            }
        }
        if char::from(self.peek()) != bracket.closing() {
            return Err(self.unexpected(&format!("`{}`", bracket.closing())));
        }
        self.take(Token::Close(bracket), 1);
        let could_be_group = !has_comma
            && !matches!(
                self.tokens[first].0,
                Token::Close(_) | Token::Key(_) | Token::Ellipsis
            );
        self.after_whole_call = bracket == Bracket::Round && !could_be_group;
        (self.depth, self.chain) = (depth - 1, longest.max(self.chain));
        Ok(())
    }

    /// Skips spaces, line ends and comments, and says whether there were any.
    fn skip_blanks(&mut self) -> bool {
        let start = self.at;
        while self.at < self.text.len() {
            match self.peek() {
                b' ' | b'\t' | b'\n' => self.at += 1,
                b'#' => self.at = self.end_of_line(self.at),
                _ => break,
            }
        }
        self.at > start
    }

    /// When it touches an operand, `-1` subtracts and `:a` is a colon.
    fn full_token(&mut self, touches_operand: bool) -> Lexed {
        let last = self.last();
        if matches!(last, Token::Dot | Token::DotHash) && self.name() {
            return Ok(());
        }
        let word = identifier(self.rest());
        if !word.is_empty() && self.peek_at(word.len()) == b':' {
            // In `{$a: 1}` and `{a + b: 1}`, the name is part of a computed key.
            if matches!(
                last,
                Token::Operator(_) | Token::Dollar | Token::Bang | Token::Tilde
            ) {
                return self.atom();
            }
            self.take(Token::Key(word), word.len() + 1);
            return Ok(());
        }
        if word == "do" {
            self.take_keyword(Keyword::Do);
            // A default may hold another block, whose depth is not counted until it returns.
            self.descend()?;
            self.block_parameters()?;
            self.depth -= 1;
            return Ok(());
        }
        if !(touches_operand && matches!(self.peek(), b'-' | b':' | b'.')) {
            if self.starts_operand() {
                return self.operand();
            }
            if self.ditto() {
                return Ok(());
            }
        }
        let Some(&(text, token)) = PUNCTUATION
            .iter()
            .find(|(text, _)| self.rest().starts_with(text))
        else {
            return Err(self.unexpected("an expression or an operator"));
        };
        if token == RANGE && !last.ends_operand() {
            self.mark(Token::Nil);
        }
        if token == Token::Dollar && last.ends_operand() && !self.ends_word(1) {
            let message =
                "inside brackets `$` calls what is on its left; remove it, or put a space after it";
            self.warnings.push(Diagnostic::warning(
                Span::new(self.at, self.at + 1),
                message,
            ));
        }
        self.take(token, text.len());
        Ok(())
    }
}
