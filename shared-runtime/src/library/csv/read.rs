//! Splits text into rows, and notes the departures from RFC 4180 that the `csv` crate passes over.

use std::borrow::Cow;

use csv::{ByteRecord, ReaderBuilder};

use super::{Dialect, formula};

pub struct Row {
    pub fields: Vec<String>,
    /// The line that it starts on.
    pub line: usize,
    /// The line that it ends on.
    pub last_line: usize,
    pub flaw: Option<Flaw>,
    /// Whether a blank field is in quotes, which shows that it is meant, and is not padding.
    pub(super) has_quoted_blank: bool,
}

impl Row {
    /// How many of its fields hold something.
    pub(super) fn filled(&self) -> usize {
        filled(&self.fields)
    }

    pub(super) fn is_misquoted(&self) -> bool {
        self.flaw
            .is_some_and(|flaw| flaw.problem != Problem::NotUtf8)
    }
}

#[derive(Clone, Copy)]
pub struct Flaw {
    pub problem: Problem,
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Problem {
    StrayQuote,
    TextAfterQuote,
    OpenQuote,
    NotUtf8,
}

impl Problem {
    pub fn message(self) -> &'static str {
        match self {
            Problem::StrayQuote => "a field that is not quoted holds a quote",
            Problem::TextAfterQuote => "a closing quote is followed by more text",
            Problem::OpenQuote => "a quote is never closed",
            Problem::NotUtf8 => "the row is not valid UTF-8",
        }
    }
}

pub struct Chunk {
    pub rows: Vec<Row>,
    /// The start of a row that may go on in the next chunk.
    pub unread: Vec<u8>,
    /// The line that `unread` starts on.
    pub line: usize,
}

/// Reads some data that starts on `line`, and skips blank lines. Unless it `is_last`, its final row is left unread.
pub fn read(data: &[u8], dialect: Dialect, line: usize, is_last: bool) -> Chunk {
    let text = dialect.narrow(data);
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(dialect.delimiter_byte())
        .quote(dialect.quote_byte())
        .from_reader(&*text);
    let mut lines = LineCounter {
        text: &text,
        offset: 0,
        line,
    };
    let mut record = ByteRecord::new();
    let mut rows = Vec::new();
    let mut start = 0;
    while reader
        .read_byte_record(&mut record)
        .expect("rows of any length can be read from memory")
    {
        let end = reader.position().byte() as usize;
        if end == text.len() && !is_last {
            break;
        }
        start += text[start..end]
            .iter()
            .take_while(|byte| is_line_break(byte))
            .count();
        let quotes = find_quotes(&text[start..end], dialect);
        let (fields, is_utf8) = fields(&record, &quotes.quoted_fields, dialect);
        let line = lines.advance_to(start);
        let flaw = quotes.flaw.or((!is_utf8).then_some((Problem::NotUtf8, 0)));
        let flaw = flaw.map(|(problem, offset)| Flaw {
            problem,
            line: lines.advance_to(start + offset),
            column: lines.column(),
        });
        let last_line = lines.advance_to((end - 1).max(lines.offset));
        let is_empty = quotes.quoted_fields.is_empty() && is_blank(&fields);
        if !(dialect.has_header && is_empty) {
            let mut quoted = quotes.quoted_fields.iter().filter_map(|&at| fields.get(at));
            rows.push(Row {
                has_quoted_blank: quoted.any(|field| field.trim().is_empty()),
                fields,
                line,
                last_line,
                flaw,
            });
        }
        start = end;
    }
    Chunk {
        rows,
        unread: dialect.widen(&text[start..]).into_owned(),
        line: lines.advance_to(start),
    }
}

/// The text of each field, and whether all of it was valid UTF-8.
fn fields(record: &ByteRecord, quoted_fields: &[usize], dialect: Dialect) -> (Vec<String>, bool) {
    let mut fields = Vec::with_capacity(record.len());
    let mut is_utf8 = true;
    for (index, field) in record.iter().enumerate() {
        let field = dialect.widen(field);
        let trims = dialect.trim && quoted_fields.binary_search(&index).is_err();
        let text = String::from_utf8_lossy(if trims { field.trim_ascii() } else { &field });
        is_utf8 &= matches!(text, Cow::Borrowed(_));
        let text = if dialect.escapes_formulas {
            formula::unescape(&text)
        } else {
            &text
        };
        fields.push(text.to_owned());
    }
    (fields, is_utf8)
}

pub(super) fn is_blank(fields: &[String]) -> bool {
    fields.iter().all(|field| field.trim().is_empty())
}

pub(super) fn filled(fields: &[String]) -> usize {
    fields
        .iter()
        .filter(|field| !field.trim().is_empty())
        .count()
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Whether a line ends with the byte at this offset. A line ends in LF, CRLF or CR.
pub(super) fn ends_line(text: &[u8], offset: usize) -> bool {
    is_line_break(&text[offset]) && !text[offset..].starts_with(b"\r\n")
}

/// How one row uses quotes.
#[derive(Default)]
struct Quotes {
    quoted_fields: Vec<usize>,
    /// The first problem and its offset, except that any other outranks a stray quote.
    flaw: Option<(Problem, usize)>,
}

impl Quotes {
    fn note(&mut self, problem: Problem, offset: usize) {
        let outranks = |(known, _)| known == Problem::StrayQuote && problem != known;
        if self.flaw.is_none_or(outranks) {
            self.flaw = Some((problem, offset));
        }
    }
}

fn find_quotes(row: &[u8], dialect: Dialect) -> Quotes {
    let delimiter = dialect.delimiter_byte();
    let quote = dialect.quote_byte();
    let mut quotes = Quotes::default();
    let mut field = 0;
    let mut field_start = 0;
    let mut is_inside = false;
    for (offset, &byte) in row.iter().enumerate() {
        let follows_quote = offset > 0 && row[offset - 1] == quote && row[field_start] == quote;
        if is_inside {
            is_inside = byte != quote;
        } else if byte == delimiter {
            field += 1;
            field_start = offset + 1;
        } else if byte == quote && offset == field_start {
            quotes.quoted_fields.push(field);
            is_inside = true;
        } else if byte == quote && follows_quote {
            is_inside = true;
        } else if byte == quote {
            quotes.note(Problem::StrayQuote, offset);
        } else if follows_quote && !is_line_break(&byte) {
            quotes.note(Problem::TextAfterQuote, offset);
        }
    }
    if is_inside {
        quotes.note(Problem::OpenQuote, field_start);
    }
    quotes
}

/// Finds the line of each of a rising series of offsets.
struct LineCounter<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn advance_to(&mut self, offset: usize) -> usize {
        self.line += (self.offset..offset)
            .filter(|&at| ends_line(self.text, at))
            .count();
        self.offset = offset;
        self.line
    }

    fn column(&self) -> usize {
        let before = self.text[..self.offset]
            .rsplit(is_line_break)
            .next()
            .unwrap_or_default();
        String::from_utf8_lossy(before).chars().count() + 1
    }
}
