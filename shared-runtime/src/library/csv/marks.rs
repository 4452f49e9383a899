//! The `csv` crate's delimiter and quote are single bytes. One that is not ASCII is swapped for a byte that UTF-8 never
//! holds, and swapped back afterwards.

use std::borrow::Cow;

use memchr::memmem;

use super::Dialect;

impl Dialect {
    pub(super) fn delimiter_byte(self) -> u8 {
        if self.delimiter.is_ascii() {
            self.delimiter as u8
        } else {
            0xfe
        }
    }

    pub(super) fn quote_byte(self) -> u8 {
        if self.quote.is_ascii() {
            self.quote as u8
        } else {
            0xff
        }
    }

    /// The text with each mark as one byte.
    pub(super) fn narrow(self, text: &[u8]) -> Cow<'_, [u8]> {
        self.wide_marks().fold(text.into(), |text, (mark, byte)| {
            replace(&text, mark.as_bytes(), &[byte]).into()
        })
    }

    /// Undoes `narrow`.
    pub(super) fn widen(self, text: &[u8]) -> Cow<'_, [u8]> {
        self.wide_marks().fold(text.into(), |text, (mark, byte)| {
            replace(&text, &[byte], mark.as_bytes()).into()
        })
    }

    fn wide_marks(self) -> impl Iterator<Item = (String, u8)> {
        [
            (self.delimiter, self.delimiter_byte()),
            (self.quote, self.quote_byte()),
        ]
        .into_iter()
        .filter(|(mark, _)| !mark.is_ascii())
        .map(|(mark, byte)| (mark.to_string(), byte))
    }
}

fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(text.len());
    let mut copied = 0;
    for start in memmem::find_iter(text, old) {
        replaced.extend_from_slice(&text[copied..start]);
        replaced.extend_from_slice(new);
        copied = start + old.len();
    }
    replaced.extend_from_slice(&text[copied..]);
    replaced
}
