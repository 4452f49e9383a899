//! Finds where the table in a file starts, and what its delimiter is.
//!
//! A spreadsheet may save a byte-order mark, a `sep=` line, a title above the header, and semicolons or tabs for commas.

use super::Dialect;
use super::read::{Row, ends_line, read};
use super::title::{MAX_TITLE_ROWS, header_below_title};

pub(super) const OTHER_DELIMITERS: [char; 2] = [';', '\t'];

/// Guesses look at this much of the start, or at more if that holds too few rows.
const SAMPLE_BYTES: usize = 16 * 1024;
/// Enough for a title, a header and two records.
const MIN_SAMPLE_ROWS: usize = 4;
const SAMPLE_ROWS: usize = 50;

pub struct Layout {
    pub delimiter: char,
    /// The byte at which the table starts.
    pub offset: usize,
    /// The line on which the table starts.
    pub line: usize,
    /// Why the text could be read in another way too, if it could.
    pub doubt: Option<String>,
}

/// Looks at the start of a file. `None` if more is needed, which cannot happen once the data `is_last`.
pub fn layout(data: &[u8], mut dialect: Dialect, is_last: bool) -> Option<Layout> {
    let mark = "\u{feff}".as_bytes();
    let mut layout = Layout {
        delimiter: dialect.delimiter,
        offset: if data.starts_with(mark) {
            mark.len()
        } else {
            0
        },
        line: 1,
        doubt: None,
    };
    if let Some(delimiter) = declared_delimiter(&data[layout.offset..]) {
        if !dialect.is_delimiter_given {
            dialect.delimiter = delimiter;
            dialect.is_delimiter_given = true;
        } else if delimiter != dialect.delimiter {
            layout.doubt = Some(format!(
                "the sep= line says that the delimiter is {delimiter:?}, but the delimiter option says {:?}",
                dialect.delimiter
            ));
        }
        layout.skip_to(data, 2);
    }
    layout.skip_to(data, layout.line.saturating_add(dialect.skip_lines));

    let rest = &data[layout.offset..];
    let sample = Sample::new(rest, layout.line, dialect, is_last);
    if !is_last && sample.bytes.len() == rest.len() && !sample.is_clean(dialect) {
        return None;
    }
    if dialect.detects_delimiter() {
        match detect_delimiter(&sample, dialect) {
            Ok(delimiter) => dialect.delimiter = delimiter,
            Err(doubt) => layout.doubt = Some(doubt),
        }
    }
    if dialect.has_header && dialect.detects && dialect.skip_lines == 0 {
        match header_below_title(&sample.rows(dialect)) {
            Ok(Some(line)) => layout.skip_to(data, line),
            Ok(None) => {}
            Err(doubt) => layout.doubt = layout.doubt.or(Some(doubt)),
        }
    }
    layout.delimiter = dialect.delimiter;
    Some(layout)
}

impl Layout {
    fn skip_to(&mut self, data: &[u8], line: usize) {
        while self.line < line && self.offset < data.len() {
            self.line += usize::from(ends_line(data, self.offset));
            self.offset += 1;
        }
    }
}

/// The character in a first line such as `sep=;`.
fn declared_delimiter(data: &[u8]) -> Option<char> {
    let rest = data.strip_prefix(b"sep=")?;
    let length = rest.iter().position(|byte| b"\r\n".contains(byte))?;
    let delimiter: char = str::from_utf8(&rest[..length]).ok()?.parse().ok()?;
    (!delimiter.is_alphanumeric() && delimiter != '"').then_some(delimiter)
}

struct Sample<'a> {
    bytes: &'a [u8],
    line: usize,
    is_whole: bool,
}

impl<'a> Sample<'a> {
    fn new(data: &'a [u8], line: usize, dialect: Dialect, is_last: bool) -> Sample<'a> {
        let mut size = SAMPLE_BYTES;
        loop {
            let sample = Sample {
                bytes: &data[..data.len().min(size)],
                line,
                is_whole: is_last && data.len() <= size,
            };
            if data.len() <= size || sample.rows(dialect).len() >= MIN_SAMPLE_ROWS {
                return sample;
            }
            size *= 2;
        }
    }

    /// The first rows that are not empty.
    fn rows(&self, dialect: Dialect) -> Vec<Row> {
        let rows = read(self.bytes, dialect, self.line, self.is_whole).rows;
        rows.into_iter()
            .filter(|row| row.filled() > 0)
            .take(SAMPLE_ROWS)
            .collect()
    }

    /// Whether it already shows that there is nothing to detect, so that reading a pipe need not wait for more.
    fn is_clean(&self, dialect: Dialect) -> bool {
        let rows = self.rows(dialect);
        let has_other_delimiter = OTHER_DELIMITERS
            .iter()
            .any(|&other| self.bytes.contains(&(other as u8)));
        let starts_with_header = match &rows[..] {
            [first, second, ..] => {
                first.filled() >= second.fields.len().max(2) && second.line == first.last_line + 1
            }
            _ => false,
        };
        let may_have_title = dialect.has_header && dialect.detects && !starts_with_header;
        !(rows.is_empty() || may_have_title || dialect.detects_delimiter() && has_other_delimiter)
    }

    /// Whether every comma is between two digits.
    fn has_only_decimal_commas(&self) -> bool {
        self.bytes.windows(3).all(|window| {
            window[1] != b',' || window[0].is_ascii_digit() && window[2].is_ascii_digit()
        })
    }
}

/// How many rows form a regular table: at least two columns, and the same number in every row below any title.
fn table_height(rows: &[Row]) -> usize {
    let width = rows.last().map_or(0, |row| row.fields.len());
    let title_rows = rows
        .iter()
        .take_while(|row| row.fields.len() < width)
        .count();
    let table = &rows[title_rows..];
    let is_regular = table
        .iter()
        .all(|row| row.fields.len() == width && !row.is_misquoted());
    let is_mostly_table = title_rows == 0 || title_rows <= MAX_TITLE_ROWS && table.len() >= 2;
    if width >= 2 && is_regular && is_mostly_table {
        table.len()
    } else {
        0
    }
}

fn detect_delimiter(sample: &Sample, dialect: Dialect) -> Result<char, String> {
    let usual = sample.rows(dialect);
    let usual_height = table_height(&usual);
    let starts_wide = |rows: &[Row]| rows.first().is_some_and(|row| row.fields.len() > 1);
    for delimiter in OTHER_DELIMITERS {
        if !sample.bytes.contains(&(delimiter as u8)) {
            continue;
        }
        let rows = sample.rows(Dialect {
            delimiter,
            ..dialect
        });
        let height = table_height(&rows);
        // Rows may be short, so a header that only this delimiter splits is enough.
        let splits_header =
            dialect.has_header && usual_height == 0 && starts_wide(&rows) && !starts_wide(&usual);
        // A file in which the usual delimiter splits every row changes only if this one makes a table of all of it.
        let usual_splits_all = usual.iter().all(|row| row.fields.len() > 1);
        let outnumbers = height > usual_height && (height == rows.len() || !usual_splits_all);
        if splits_header || outnumbers {
            return Ok(delimiter);
        }
        if height > 0
            && height == usual_height
            && (dialect.has_header || sample.has_only_decimal_commas())
        {
            return Err(format!(
                "the delimiter could be {:?} or {delimiter:?}: say which with the delimiter option",
                dialect.delimiter
            ));
        }
    }
    Ok(dialect.delimiter)
}
