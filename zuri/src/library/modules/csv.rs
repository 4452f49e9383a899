//! Reading and writing rows, for `csv.zu`.

use std::borrow::Cow;

use memchr::memmem;
use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::library::csv::{self, Dialect, QuoteStyle};
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ERROR, Raise};
use crate::library::native::{Data, arguments, each_of, function};
use crate::library::package::Package;
use crate::library::show;

pub static PACKAGE: Package = Package {
    natives: &[&[function!("_read", read), function!("_write", write)]],
    source: include_str!("csv.zu"),
    ..Package::new("csv", "Reads and writes comma-separated values.")
};

/// The delimiter and the quote.
#[derive(Clone, Copy)]
struct Marks([char; 2]);

arguments! {
    Marks, "two characters", |value| Vec::from_iter(value.as_str()?.chars()).try_into().ok().map(Marks);
}

impl Marks {
    /// The parser's marks are single bytes, so one that is not ASCII has a stand-in that UTF-8 never holds.
    fn bytes(self) -> [u8; 2] {
        [0, 1].map(|at| {
            if self.0[at].is_ascii() {
                self.0[at] as u8
            } else {
                0xfe + at as u8
            }
        })
    }

    fn dialect(self) -> Dialect {
        let [delimiter, quote] = self.bytes();
        Dialect {
            delimiter,
            quote,
            ..Dialect::default()
        }
    }

    fn narrow(self, text: &[u8]) -> Cow<'_, [u8]> {
        self.wide_ones().fold(text.into(), |text, (mark, byte)| {
            replace(&text, mark.as_bytes(), &[byte]).into()
        })
    }

    fn widen(self, text: &[u8]) -> Cow<'_, [u8]> {
        self.wide_ones().fold(text.into(), |text, (mark, byte)| {
            replace(&text, &[byte], mark.as_bytes()).into()
        })
    }

    fn wide_ones(self) -> impl Iterator<Item = (String, u8)> {
        let marks = self.0.into_iter().zip(self.bytes());
        marks
            .filter(|(mark, _)| !mark.is_ascii())
            .map(|(mark, byte)| (mark.to_string(), byte))
    }
}

fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut start = 0;
    let ends = memmem::find_iter(text, old).chain([text.len()]);
    Vec::from_iter(ends.map(|end| &text[std::mem::replace(&mut start, end + old.len())..end]))
        .join(new)
}

/// What the parser passes over in silence: where the quotes of one row were.
#[derive(Default)]
struct Quoting {
    quoted_fields: Vec<usize>,
    /// The first departure from RFC 4180, and its offset.
    flaw: Option<(&'static str, usize)>,
}

fn quoting(row: &[u8], [delimiter, quote]: [u8; 2]) -> Quoting {
    let (mut found, mut field, mut start, mut is_inside) = (Quoting::default(), 0, 0, false);
    for (at, &byte) in row.iter().enumerate() {
        let follows_quote = at > 0 && row[at - 1] == quote && row[start] == quote;
        if is_inside {
            is_inside = byte != quote;
        } else if byte == delimiter {
            (field, start) = (field + 1, at + 1);
        } else if byte == quote && (at == start || follows_quote) {
            found.quoted_fields.extend((at == start).then_some(field));
            is_inside = true;
        } else if byte == quote {
            found
                .flaw
                .get_or_insert(("a field that is not quoted holds a quote", at));
        } else if follows_quote && !b"\r\n".contains(&byte) {
            found
                .flaw
                .get_or_insert(("a closing quote is followed by more text", at));
        }
    }
    found.flaw = found
        .flaw
        .or(is_inside.then_some(("a quote is never closed", start)));
    found
}

/// Counts lines through some text, from one offset to a later one.
struct Lines<'a> {
    text: &'a [u8],
    reached: usize,
    line: usize,
}

impl Lines<'_> {
    fn at(&mut self, offset: usize) -> Value {
        let is_end = |at: &usize| matches!(self.text[*at..], [b'\n', ..] | [b'\r'] | [b'\r', ..=9 | 11.., ..]);
        self.line += (self.reached..offset).filter(is_end).count();
        self.reached = offset;
        Value::count(self.line)
    }

    fn column(&self) -> Value {
        let before = self.text[..self.reached]
            .rsplit(|byte| b"\r\n".contains(byte))
            .next()
            .unwrap_or_default();
        Value::count(String::from_utf8_lossy(before).chars().count() + 1)
    }
}

/// Reads some data that starts on `line`. Unless it `is_last`, its final row may go on, and is left unread.
///
/// Gives an entry for each row, then the unread bytes, then their line. An entry is the fields and their line,
/// and for a row with a flaw also its message, line and column.
fn read(
    vm: &mut Vm,
    data: Data,
    marks: Marks,
    trim: bool,
    line: usize,
    is_last: bool,
) -> Vec<Value> {
    let text = marks.narrow(data.bytes(vm)).into_owned();
    let (mut lines, mut entries) = (
        Lines {
            text: &text,
            reached: 0,
            line,
        },
        Vec::new(),
    );
    let mut start = if line == 1 && text.starts_with("\u{feff}".as_bytes()) {
        3
    } else {
        0
    };
    for (row, end) in
        csv::rows(&text, marks.dialect()).take_while(|&(_, end)| is_last || end < text.len())
    {
        start += text[start..end]
            .iter()
            .take_while(|byte| b"\r\n".contains(byte))
            .count();
        let (
            Quoting {
                quoted_fields,
                mut flaw,
            },
            mut fields,
        ) = (quoting(&text[start..end], marks.bytes()), Vec::new());
        for (index, field) in row.iter().enumerate() {
            let field = marks.widen(field);
            let trims = trim && quoted_fields.binary_search(&index).is_err();
            let field = String::from_utf8_lossy(if trims { field.trim_ascii() } else { &field });
            flaw = flaw
                .or(matches!(field, Cow::Owned(_)).then_some(("the row is not valid UTF-8", 0)));
            fields.push(vm.string(&field));
        }
        let mut entry = vec![vm.list(fields).value(), lines.at(start)];
        if let Some((message, offset)) = flaw {
            entry.extend([vm.string(message), lines.at(start + offset), lines.column()]);
        }
        entries.push(vm.list(entry).value());
        start = end;
    }
    vec![
        vm.list(entries).value(),
        vm.bytes(marks.widen(&text[start..]).into_owned()),
        lines.at(start),
    ]
}

fn write(vm: &mut Vm, rows: Gc<List>, marks: Marks, quoting: usize, crlf: bool) -> Outcome<String> {
    let styles = [
        QuoteStyle::Necessary,
        QuoteStyle::Always,
        QuoteStyle::NonNumeric,
        QuoteStyle::Never,
    ];
    let rows = each_of::<Gc<List>>(vm, "stringify", rows)?
        .into_iter()
        .map(|row| {
            let length = vm[row].len();
            (0..length)
                .map(|at| {
                    Ok(marks
                        .narrow(show::text(vm, vm[row][at])?.as_bytes())
                        .into_owned())
                })
                .collect()
        });
    let rows: Vec<Vec<Vec<u8>>> = rows.collect::<Outcome<_>>()?;
    let dialect = Dialect {
        crlf,
        quoting: styles[quoting % styles.len()],
        ..marks.dialect()
    };
    let text = csv::encode_bytes(&rows, dialect).map_err(|why| vm.raise(ERROR, why))?;
    Ok(String::from_utf8_lossy(&marks.widen(&text)).into_owned())
}
