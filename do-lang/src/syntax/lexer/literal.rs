//! Numbers, and quoted, raw and here strings.

use shared_runtime::source::{Diagnostic, Span};

use super::{Lexed, Lexer, alphanumerics, ends_line, identifier, indentation};
use crate::syntax::token::Token;
use crate::syntax::tree::Number;

pub enum Scanned {
    Number(Number),
    TooLarge,
}

/// The number that starts `text`, and its length.
pub fn scan_number(text: &str) -> Option<(Scanned, usize)> {
    let bytes = text.as_bytes();
    let sign = usize::from(text.starts_with('-'));
    let digits_end = |from: usize, radix| {
        from + bytes
            .iter()
            .skip(from)
            .take_while(|&&byte| char::from(byte).is_digit(radix))
            .count()
    };
    let radix = match bytes.get(sign..sign + 2) {
        Some(b"0x" | b"0X") => 16,
        Some(b"0o" | b"0O") => 8,
        Some(b"0b" | b"0B") => 2,
        _ => 10,
    };
    if radix != 10 && digits_end(sign + 2, radix) > sign + 2 {
        let end = digits_end(sign + 2, radix);
        return Some((integer(&text[sign + 2..end], radix, sign == 1), end));
    }

    let whole = digits_end(sign, 10);
    let mut end = whole;
    if bytes.get(end) == Some(&b'.') {
        let fraction = digits_end(end + 1, 10);
        // `1.` is a float, but `1..` starts a range and `1.name` a field.
        let after = &text[end + 1..];
        if fraction > end + 1
            || whole > sign && !after.starts_with('.') && identifier(after).is_empty()
        {
            end = fraction;
        }
    }
    if end == sign {
        return None;
    }
    if bytes.get(end) == Some(&b'e') {
        let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if digits_end(exponent, 10) > exponent {
            end = digits_end(exponent, 10);
        }
    }
    if end == whole {
        return Some((integer(&text[sign..end], 10, sign == 1), end));
    }
    Some((
        Scanned::Number(Number::Float(text[..end].parse().ok()?)),
        end,
    ))
}

fn integer(digits: &str, radix: u32, negative: bool) -> Scanned {
    let value = u128::from_str_radix(digits, radix)
        .ok()
        .and_then(|magnitude| match (negative, radix) {
            (true, _) => 0i128.checked_sub_unsigned(magnitude),
            (false, 10) => i128::try_from(magnitude).ok(),
            // Other bases spell out bits, the sign bit included.
            (false, _) => Some(magnitude.cast_signed()),
        });
    value.map_or(Scanned::TooLarge, |value| {
        Scanned::Number(Number::Int(value))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Quoted,
    Binary,
    Here,
}

impl Lexer<'_, '_> {
    pub(super) fn number(&mut self) -> Lexed {
        let Some((scanned, length)) = scan_number(self.rest()) else {
            return Err(self.unexpected("an expression"));
        };
        let whole = length + alphanumerics(&self.rest()[length..]).len();
        let message = match scanned {
            _ if whole > length => format!("`{}` is not a number", &self.rest()[..whole]),
            Scanned::TooLarge => "this number overflows 128 bits".to_owned(),
            Scanned::Number(number) => {
                self.take(Token::Number(number), length);
                return Ok(());
            }
        };
        Err(Diagnostic::error(
            Span::new(self.at, self.at + whole),
            message,
        ))
    }

    /// How many `#` the raw string that starts here has, if one does.
    pub(super) fn raw_hashes(&self) -> Option<usize> {
        let after = self.rest().strip_prefix('r')?;
        let quote = after.trim_start_matches('#');
        quote.starts_with('"').then_some(after.len() - quote.len())
    }

    pub(super) fn string(&mut self) -> Lexed {
        let opening = self.here();
        if let Some(hashes) = self.raw_hashes() {
            self.take(Token::Quote, hashes + 2);
            let closer = format!("\"{}", "#".repeat(hashes));
            let Some(length) = self.rest().find(&closer) else {
                return Err(Diagnostic::error(
                    opening,
                    "this raw string is never closed",
                ));
            };
            self.take_text(length);
            self.take(Token::Unquote, closer.len());
            return Ok(());
        }
        let style = if self.peek() == b'b' {
            Style::Binary
        } else {
            Style::Quoted
        };
        match style {
            Style::Binary => self.take(Token::BinQuote, 2),
            _ => self.take(Token::Quote, 1),
        }
        self.string_line(style)?;
        if self.peek() != b'"' {
            return Err(Diagnostic::error(
                opening,
                "this string is not closed on its line",
            ));
        }
        self.take(Token::Unquote, 1);
        Ok(())
    }

    fn take_text(&mut self, length: usize) {
        self.take(Token::Text(&self.rest()[..length]), length);
    }

    /// Text, escapes and interpolations, up to the end of the line or a closing quote.
    fn string_line(&mut self, style: Style) -> Lexed {
        let chain = self.chain;
        let mut longest = chain;
        loop {
            let special = |byte| match byte {
                b'\n' | b'\\' | b'$' => true,
                b'#' => style == Style::Here,
                b'"' => style != Style::Here,
                _ => false,
            };
            let length = self
                .rest()
                .bytes()
                .position(special)
                .unwrap_or(self.rest().len());
            if length > 0 {
                self.take_text(length);
            }
            match self.peek() {
                b'\\' => self.escape(style)?,
                b'#' if self.starts_here_comment() => {
                    self.take_text(self.end_of_line(self.at) - self.at)
                }
                b'#' => self.take_text(1),
                b'$' => {
                    self.interpolation()?;
                    longest = longest.max(std::mem::replace(&mut self.chain, chain));
                }
                _ => break,
            }
        }
        self.chain = longest;
        Ok(())
    }

    /// In a here string, a `#` that starts a word makes the rest of its line literal, so that it can be a script's comment.
    fn starts_here_comment(&self) -> bool {
        self.text[..self.at].ends_with([' ', '\t']) && !self.rest().starts_with("#[")
    }

    fn interpolation(&mut self) -> Lexed {
        let dollar = self.here();
        self.take(Token::Insert, 1);
        match self.peek() {
            b'(' | b'[' | b'{' => self.operand(),
            _ if !identifier(self.rest()).is_empty() => self.atom(),
            _ => Err(Diagnostic::error(
                dollar,
                r"expected a name or `(` after `$`; write `\$` for a dollar sign",
            )),
        }
    }

    fn escape(&mut self, style: Style) -> Lexed {
        let span = Span::new(self.at, (self.at + 2).min(self.text.len()));
        let text = match self.peek_at(1) {
            b'n' => "\n",
            b't' => "\t",
            b'r' => "\r",
            b'0' => "\0",
            b'"' => "\"",
            b'$' => "$",
            b'\\' => "\\",
            b'x' if style != Style::Binary => {
                return Err(Diagnostic::error(
                    span,
                    r"`\x` escapes belong in binary strings",
                ));
            }
            b'x' => {
                let digit = |ahead| char::from(self.peek_at(ahead)).to_digit(16);
                let (Some(high), Some(low)) = (digit(2), digit(3)) else {
                    return Err(Diagnostic::error(
                        span,
                        r"`\x` takes two hexadecimal digits",
                    ));
                };
                self.take(Token::Byte((high * 16 + low) as u8), 4);
                return Ok(());
            }
            _ => {
                return Err(Diagnostic::error(
                    span,
                    r"unknown escape; write `\\` for a backslash",
                ));
            }
        };
        self.take(Token::Text(text), 2);
        Ok(())
    }

    /// A here string, if `|`, `|-`, `r|` or `r|-` ends this line and the next is indented.
    pub(super) fn here_string(&mut self, is_argument: bool) -> Lexed<bool> {
        let marker = ["|-", "|", "r|-", "r|"]
            .into_iter()
            .find(|marker| self.rest().starts_with(marker));
        let Some(marker) = marker.filter(|marker| ends_line(&self.rest()[marker.len()..])) else {
            return Ok(false);
        };
        let Some((mut start, baseline)) = self.next_text_line(self.level.column + 1) else {
            return if is_argument {
                Ok(false)
            } else {
                Err(self.error_here("expected indented text after this"))
            };
        };
        if is_argument {
            self.mark(Token::Insert);
        }
        self.take(Token::Quote, marker.len());
        loop {
            self.at = start + baseline;
            self.chain = 0;
            if marker.starts_with('r') {
                self.take_text(self.end_of_line(self.at) - self.at);
            } else {
                self.string_line(Style::Here)?;
            }
            let Some((next, _)) = self.next_text_line(baseline) else {
                break;
            };
            self.take_text(1);
            while self.at < next {
                // A blank line keeps whatever it has beyond the baseline.
                let end = self.end_of_line(self.at);
                self.at = end.min(self.at + baseline);
                self.take_text(end + 1 - self.at);
            }
            start = next;
        }
        if !marker.ends_with('-') {
            self.mark(Token::Text("\n"));
        }
        self.mark(Token::Unquote);
        Ok(true)
    }

    /// The start and column of the next line that is not blank, if it is indented at least to `least`.
    fn next_text_line(&self, least: usize) -> Option<(usize, usize)> {
        let mut start = self.end_of_line(self.at) + 1;
        for line in self.text.get(start..)?.split('\n') {
            let column = indentation(line);
            if column < line.len() {
                return (column >= least).then_some((start, column));
            }
            start += line.len() + 1;
        }
        None
    }
}
