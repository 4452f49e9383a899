//! Lines that start with a keyword or a command, and the names that they declare.

use super::{Lexed, Lexer, Lines, identifier};
use crate::syntax::token::{Bracket, KEYWORDS, Keyword, Token};

/// Who owns an indented block after a command.
#[derive(Clone, Copy, PartialEq)]
pub enum Tail {
    Command,
    /// The `if`, `while`, `for` or `bind` that the command is part of.
    Header,
}

/// What ends a run of declared names, besides the end of the line.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    Equal,
    Bar,
    LineEnd,
}

impl Lexer<'_, '_> {
    pub(super) fn keyword(&self) -> Option<Keyword> {
        let word = identifier(self.rest());
        let &(_, keyword) = KEYWORDS.iter().find(|(text, _)| *text == word)?;
        (self.ends_word(word.len()) || self.peek_at(word.len()) == b'#').then_some(keyword)
    }

    pub(super) fn take_keyword(&mut self, keyword: Keyword) {
        self.take(Token::Keyword(keyword), KEYWORDS[keyword as usize].0.len());
        self.skip_spaces();
    }

    pub(super) fn statement(&mut self) -> Lexed {
        if self.keyword() == Some(Keyword::Pub) {
            self.take_keyword(Keyword::Pub);
        }
        if self.rest().starts_with("#[") {
            self.chain = 0;
            self.take(Token::Decorator, 1);
            return self.bracketed(Bracket::Square);
        }
        let Some(keyword) = self.keyword() else {
            let word = identifier(self.rest());
            if matches!(word, "return" | "throw" | "if" | "while" | "for" | "let") {
                self.at += word.len();
                return Err(self.unexpected(&format!("a space after `{word}`")));
            }
            return self.assignment_or_command();
        };
        match keyword {
            Keyword::Let => self.declaration(keyword),
            Keyword::Field if self.level.lines == Lines::Members => self.declaration(keyword),
            Keyword::If | Keyword::While | Keyword::For => self.header(keyword, Lines::Statements),
            Keyword::Try => self.clause(keyword, Lines::Statements),
            Keyword::Def => self.def(),
            Keyword::Class => self.keyword_and_names(keyword, Lines::Members),
            Keyword::Import => self.keyword_and_names(keyword, Lines::Names),
            Keyword::Bind => {
                self.take_keyword(keyword);
                self.next = Some((Token::Indent, Lines::Names));
                self.command(Tail::Header)
            }
            Keyword::Return | Keyword::Throw => {
                self.take_keyword(keyword);
                if self.at_line_end() {
                    Ok(())
                } else {
                    self.command(Tail::Command)
                }
            }
            Keyword::Break | Keyword::Continue | Keyword::Pub => {
                self.take_keyword(keyword);
                Ok(())
            }
            Keyword::Else | Keyword::Catch | Keyword::Finally if self.block_opens_later() => {
                let first = if keyword == Keyword::Else {
                    "if"
                } else {
                    "try"
                };
                Err(self.error_here(format!(
                    "{} has no `{first}` before it",
                    Token::Keyword(keyword)
                )))
            }
            // Anywhere else these are ordinary names.
            Keyword::Else | Keyword::Catch | Keyword::Finally | Keyword::Field => {
                self.assignment_or_command()
            }
            Keyword::Do => self.block(Tail::Command),
        }
    }

    fn block_opens_later(&self) -> bool {
        self.next_line().column > Some(self.level.column)
    }

    /// `let` and `field`: names, then perhaps a value.
    fn declaration(&mut self, keyword: Keyword) -> Lexed {
        self.take_keyword(keyword);
        self.names(Until::Equal)?;
        if self.peek() == b'=' {
            self.right_side()
        } else {
            Ok(())
        }
    }

    fn assignment_or_command(&mut self) -> Lexed {
        if self.trailing_value(Tail::Command, false)? {
            return Ok(());
        }
        self.head()?;
        let end = self.at;
        self.skip_spaces();
        if self.peek() == b'=' && self.ends_word(1) {
            return self.right_side();
        }
        self.at = end;
        self.arguments(Tail::Command)
    }

    fn right_side(&mut self) -> Lexed {
        self.equal()?;
        match self.keyword() {
            Some(Keyword::If) => self.header(Keyword::If, Lines::Statements),
            Some(Keyword::Try) => self.clause(Keyword::Try, Lines::Statements),
            _ => self.command(Tail::Command),
        }
    }

    fn equal(&mut self) -> Lexed {
        self.take(Token::Equal, 1);
        if !self.ends_word(0) {
            return Err(self.unexpected("a space after `=`"));
        }
        self.skip_spaces();
        Ok(())
    }

    /// The first line of an `if`, `while` or `for`.
    pub(super) fn header(&mut self, keyword: Keyword, body: Lines) -> Lexed {
        self.take_keyword(keyword);
        self.next = Some((Token::Indent, body));
        let form = if keyword == Keyword::For {
            Some(keyword)
        } else {
            self.keyword()
        };
        match form {
            Some(Keyword::Bind) => {
                self.take_keyword(Keyword::Bind);
                let body = if body == Lines::Items {
                    &Lines::Items
                } else {
                    &Lines::Statements
                };
                self.next = Some((Token::Indent, Lines::Signature(body)));
            }
            Some(Keyword::Let | Keyword::For) => {
                if keyword != Keyword::For {
                    self.take_keyword(Keyword::Let);
                }
                self.names(Until::Equal)?;
                if self.peek() != b'=' {
                    return Ok(());
                }
                self.equal()?;
            }
            _ => {}
        }
        self.command(Tail::Header)
    }

    /// `try`, or a line that continues a `try` or an `if`.
    pub(super) fn clause(&mut self, keyword: Keyword, body: Lines) -> Lexed {
        if keyword == Keyword::Catch {
            return self.keyword_and_names(keyword, body);
        }
        self.take_keyword(keyword);
        self.next = Some((Token::Indent, body));
        if keyword == Keyword::Else && self.keyword() == Some(Keyword::If) {
            return self.header(Keyword::If, body);
        }
        Ok(())
    }

    fn keyword_and_names(&mut self, keyword: Keyword, block: Lines) -> Lexed {
        self.take_keyword(keyword);
        self.next = Some((Token::Indent, block));
        self.names(Until::LineEnd)
    }

    fn def(&mut self) -> Lexed {
        let start = self.tokens.len();
        self.keyword_and_names(Keyword::Def, Lines::Statements)?;
        let bare = match &self.tokens[start + 1..] {
            [_] => true,
            [(first, _), _, _] => *first == Token::Open(Bracket::Round),
            _ => false,
        };
        // With nothing after the name, the block holds parameters, unless it cannot.
        let below = &self.text[self.next_line().start..];
        let word = identifier(below);
        if bare
            && (below.starts_with([':', '-', '.'])
                || !["", "return", "nil", "true", "false"].contains(&word))
        {
            self.mark(Token::Signature);
            self.next = Some((Token::Indent, Lines::Signature(&Lines::Statements)));
        }
        Ok(())
    }

    /// An expression with any arguments, or one of the values that take the rest of the statement.
    pub(super) fn command(&mut self, tail: Tail) -> Lexed {
        if self.trailing_value(tail, false)? {
            return Ok(());
        }
        self.head()?;
        self.arguments(tail)
    }

    fn head(&mut self) -> Lexed {
        if self.peek() == b'$' {
            return Err(self.error_here("this is already an expression, so it takes no `$`"));
        }
        self.compact_expression()?;
        if self.ends_word(0) || self.at_line_end() {
            return Ok(());
        }
        let mut error = self.unexpected("a space or the end of the line");
        if b"+-*/%<>&|^".contains(&self.peek()) {
            error.message += "; operators need parentheses around them";
        }
        Err(error)
    }

    /// `do`, its parameters, and a statement if one is on this line.
    pub(super) fn block(&mut self, tail: Tail) -> Lexed {
        self.descend()?;
        self.take_keyword(Keyword::Do);
        self.block_parameters()?;
        match tail {
            Tail::Header => self.command(tail),
            Tail::Command if self.at_line_end() => {
                self.next = Some((Token::Indent, Lines::Statements));
                Ok(())
            }
            Tail::Command => self.statement(),
        }
    }

    pub(super) fn block_parameters(&mut self) -> Lexed {
        if self.peek() == b'|' {
            self.take(Token::Bar, 1);
            self.names(Until::Bar)?;
            if self.peek() != b'|' {
                return Err(self.unexpected("`|` after the parameters"));
            }
            self.take(Token::Bar, 1);
            self.skip_spaces();
        }
        Ok(())
    }

    pub(super) fn line_of_names(&mut self) -> Lexed {
        if self.peek() == b'-' && self.ends_word(1) {
            self.take(Token::Dash, 1);
        }
        self.next = Some((Token::Indent, Lines::Names));
        self.names(Until::LineEnd)?;
        self.next = self.next.filter(|_| self.last() == Token::Colon);
        Ok(())
    }

    fn names(&mut self, until: Until) -> Lexed {
        let mut first = true;
        loop {
            self.skip_spaces();
            match (self.peek(), until) {
                _ if self.at_line_end() => return Ok(()),
                (b'=', Until::Equal) | (b'|', Until::Bar) => return Ok(()),
                (b'=', _) => {
                    self.equal()?;
                    self.compact_expression()?;
                }
                _ => {
                    if !first && self.last() != Token::Colon {
                        self.mark(Token::Space);
                    }
                    self.declared_name()?;
                }
            }
            first = false;
            let may_touch =
                self.peek() == b'|' || self.peek() == b'=' && self.last() != Token::Ellipsis;
            if !(self.ends_word(0) || may_touch || self.at_line_end()) {
                return Err(self.unexpected("a space"));
            }
        }
    }

    fn declared_name(&mut self) -> Lexed {
        if self.rest().starts_with("...") {
            self.take(Token::Ellipsis, 3);
            self.name();
            return Ok(());
        }
        if self.ditto() {
            return Ok(());
        }
        let word = identifier(self.rest());
        if !word.is_empty() && self.peek_at(word.len()) == b':' {
            self.name();
        } else if self.starts_operand() {
            self.compact_expression()?;
        } else {
            return Err(self.unexpected("a name"));
        }
        if self.peek() == b':' {
            self.take(Token::Colon, 1);
        }
        Ok(())
    }
}
