//! The shell-like words of commands and of vertical data.

use shared_runtime::source::{Diagnostic, Span};

use super::literal::{Scanned, scan_number};
use super::statement::Tail;
use super::{Lexed, Lexer, Lines, ends_line, identifier};
use crate::syntax::token::{Keyword, Token};

/// Where a word stands, which decides what ends it.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Among others on a line.
    Argument,
    /// At the start of a vertical line, where it may be a computed key.
    LineHead,
    /// After `- ` or `key: ` in a vertical line, where it runs to the end, spaces and all.
    LineValue,
}

impl<'s> Lexer<'s, '_> {
    pub(super) fn arguments(&mut self, tail: Tail) -> Lexed {
        if self.words(tail, true)? && tail == Tail::Command {
            self.next = Some((Token::Hang, Lines::Items));
        }
        Ok(())
    }

    /// Returns false if the last argument took the rest of the statement.
    fn words(&mut self, tail: Tail, allow_keys: bool) -> Lexed<bool> {
        while !self.at_line_end() {
            self.skip_spaces();
            self.mark(Token::Space);
            if let Some(key) = self.key(tail, self.level.column) {
                if !allow_keys {
                    return Err(self.error_here("in vertical layout, a key must start its line"));
                }
                self.take(Token::Key(key), key.len() + 1);
                if self.hang() {
                    return Ok(false);
                }
            } else if self.shorthand()? {
                continue;
            }
            if self.trailing_value(tail, true)? {
                return Ok(false);
            }
            self.word(Place::Argument)?;
        }
        Ok(true)
    }

    /// The name in `name:`, if a value follows on this line or in a block indented past `column`.
    fn key(&self, tail: Tail, column: usize) -> Option<&'s str> {
        let name = identifier(self.rest());
        let length = name.len() + 1;
        let marked = !name.is_empty() && self.peek_at(name.len()) == b':' && self.ends_word(length);
        let has_value = || {
            !ends_line(&self.rest()[length..])
                || tail == Tail::Command && self.block_follows(length, column)
        };
        (marked && has_value()).then_some(name)
    }

    /// After a key: moves to its value, or returns true if that is the data below.
    fn hang(&mut self) -> bool {
        self.skip_spaces();
        if self.at_line_end() {
            self.next = Some((Token::Hang, Lines::Items));
        }
        self.at_line_end()
    }

    /// `:name` or `...values`, as a whole word.
    fn shorthand(&mut self) -> Lexed<bool> {
        if self.peek() == b':' {
            return Ok(self.ends_word(1 + identifier(&self.rest()[1..]).len()) && self.ditto());
        }
        if !self.rest().starts_with("...") || self.ends_word(3) {
            return Ok(false);
        }
        self.take(Token::Ellipsis, 3);
        self.compact_expression()?;
        if self.ends_word(0) {
            Ok(true)
        } else {
            Err(self.unexpected("a space"))
        }
    }

    /// A `do` block, a here string, vertical data after `$`, or (as an argument) a command after `$`.
    pub(super) fn trailing_value(&mut self, tail: Tail, is_argument: bool) -> Lexed<bool> {
        if self.keyword() == Some(Keyword::Do) {
            self.block(tail)?;
        } else if self.peek() == b'$'
            && tail == Tail::Command
            && self.block_follows(1, self.level.column)
        {
            self.take(Token::Dollar, 1);
            self.hang();
        } else if self.peek() == b'$' && is_argument && self.ends_word(1) {
            self.descend()?;
            self.take(Token::Dollar, 1);
            self.skip_spaces();
            self.command(tail)?;
        } else {
            return Ok(tail == Tail::Command && self.here_string(is_argument)?);
        }
        Ok(true)
    }

    /// One line of vertical arguments or data.
    pub(super) fn item(&mut self) -> Lexed {
        if self.at_dash() {
            return self.dash_item();
        }
        if let Some(key) = self.key(Tail::Command, self.level.column) {
            self.take(Token::Key(key), key.len() + 1);
            return self.entry_value();
        }
        if let Some(keyword @ (Keyword::If | Keyword::For)) = self.keyword() {
            return self.header(keyword, Lines::Items);
        }
        let name = identifier(self.rest());
        if !name.is_empty() && self.peek_at(name.len()) == b':' && self.ends_word(name.len() + 1) {
            return Err(self.error_here(format!("the key `{name}` has no value")));
        }
        if !self.shorthand()? {
            if self.trailing_value(Tail::Command, true)? {
                return Ok(());
            }
            if self.word(Place::LineHead)? {
                return self.entry_value();
            }
        }
        self.words(Tail::Command, false).map(drop)
    }

    fn at_dash(&self) -> bool {
        self.peek() == b'-' && self.ends_word(1) && !ends_line(&self.rest()[1..])
    }

    /// What follows the dash counts as indented to where it starts.
    fn dash_item(&mut self) -> Lexed {
        self.take(Token::Dash, 1);
        self.skip_spaces();
        let column = self.column();
        if self.at_dash() || self.key(Tail::Command, column).is_some() {
            self.open(Some(Token::Hang), Lines::Items, column)?;
            return self.item();
        }
        self.open(None, Lines::Clauses, column)?;
        self.line_value()
    }

    fn entry_value(&mut self) -> Lexed {
        if self.hang() {
            Ok(())
        } else {
            self.line_value()
        }
    }

    fn line_value(&mut self) -> Lexed {
        let (start, first_token) = (self.at, self.tokens.len());
        if self.trailing_value(Tail::Command, true)? || !self.word(Place::LineValue)? {
            return Ok(());
        }
        // The word was a computed key, so it began a nested dict.
        let end = std::mem::replace(&mut self.at, start);
        self.open(Some(Token::Hang), Lines::Items, self.column())?;
        self.tokens[first_token..].rotate_right(1);
        self.at = end;
        self.entry_value()
    }

    /// Text and expressions that make one value. Returns true if it was a computed key, with its colon.
    fn word(&mut self, place: Place) -> Lexed<bool> {
        let delimited = self.starts_delimited();
        let may_be_key = if delimited {
            self.mark(Token::Insert);
            self.chain = 0;
            self.operand()?;
            place != Place::Argument
        } else if self.peek() == b'$' {
            self.substitution()?;
            place == Place::LineHead
        } else {
            self.constant_word(place)
        };
        if may_be_key && self.at_key_colon(0) {
            self.take(Token::Colon, 1);
            return Ok(true);
        }
        if delimited && self.at_line_end() {
            return Ok(false);
        }
        if delimited && place == Place::Argument && !self.ends_word(0) {
            let message =
                "text cannot follow a bracket or quote; start the argument with `$` to continue it";
            return Err(self.error_here(message));
        }
        if delimited && place == Place::LineValue && self.ends_word(0) {
            self.skip_spaces();
            return Err(self
                .error_here("this line already has its value; use `$ ` before it to make a call"));
        }
        while !self.word_ends(0, place) {
            match self.peek() {
                b'$' => self.substitution()?,
                b'"' if place != Place::LineValue => {
                    self.mark(Token::Insert);
                    self.chain = 0;
                    self.operand()?;
                }
                _ => self.bare_text(place)?,
            }
        }
        Ok(false)
    }

    fn at_key_colon(&self, ahead: usize) -> bool {
        self.peek_at(ahead) == b':' && self.ends_word(ahead + 1)
    }

    fn word_ends(&self, ahead: usize, place: Place) -> bool {
        self.ends_word(ahead) && (place != Place::LineValue || ends_line(&self.rest()[ahead..]))
    }

    fn substitution(&mut self) -> Lexed {
        self.take(Token::Insert, 1);
        self.compact_expression()
    }

    /// A constant, if one is the whole word or a computed key.
    fn constant_word(&mut self, place: Place) -> bool {
        let rest = self.rest();
        let fits = |length| {
            self.word_ends(length, place) || place != Place::Argument && self.at_key_colon(length)
        };
        match scan_number(rest) {
            Some((Scanned::Number(number), length)) if fits(length) => {
                self.take(Token::Spelled(number, &rest[..length]), length);
                return true;
            }
            Some((Scanned::TooLarge, length)) if fits(length) => {
                let span = Span::new(self.at, self.at + length);
                self.warnings.push(Diagnostic::warning(
                    span,
                    "this number overflows 128 bits, so it is text",
                ));
                return false;
            }
            _ => {}
        }
        let Some((token, length)) = self.named_constant().filter(|&(_, length)| fits(length))
        else {
            return false;
        };
        self.mark(Token::Insert);
        self.take(token, length);
        true
    }

    fn bare_text(&mut self, place: Place) -> Lexed {
        let mut length = 0;
        while !self.word_ends(length, place) {
            match self.peek_at(length) {
                b'$' => break,
                b'"' if place != Place::LineValue => break,
                b'\r' => {
                    self.at += length;
                    return Err(
                        self.error_here("a carriage return must be followed by a line feed")
                    );
                }
                b' ' | b'\t' => {
                    length += self.rest()[length..]
                        .find(|c| c != ' ' && c != '\t')
                        .unwrap_or(1)
                }
                _ => length += 1,
            }
        }
        self.take(Token::Text(&self.rest()[..length]), length);
        Ok(())
    }
}
