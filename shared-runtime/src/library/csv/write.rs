//! Writes rows so that they read back the same.

use csv::{QuoteStyle, Terminator, WriterBuilder};

use super::layout::OTHER_DELIMITERS;
use super::read::{filled, is_blank};
use super::{Dialect, formula};

pub fn encode(rows: &[Vec<String>], dialect: Dialect) -> Result<String, String> {
    let has_narrow_header = could_pass_for_title(rows, dialect);
    let needs_quotes = |row: &Vec<String>| {
        let is_first = std::ptr::eq(row, &rows[0]);
        matches!(dialect.quoting, QuoteStyle::Necessary)
            && (is_first && has_narrow_header || could_mislead(row, is_first, dialect))
    };
    let terminator = if dialect.crlf {
        Terminator::CRLF
    } else {
        Terminator::Any(b'\n')
    };
    let mut bytes = Vec::new();
    // A writer has one style of quoting, so each run of rows with the same style gets its own.
    for run in rows.chunk_by(|left, right| needs_quotes(left) == needs_quotes(right)) {
        let mut writer = WriterBuilder::new()
            .flexible(true)
            .delimiter(dialect.delimiter_byte())
            .quote(dialect.quote_byte())
            .quote_style(if needs_quotes(&run[0]) {
                QuoteStyle::Always
            } else {
                dialect.quoting
            })
            .terminator(terminator)
            .from_writer(&mut bytes);
        for row in run {
            let fields = row.iter().map(|field| field_bytes(field, dialect));
            writer
                .write_record(fields)
                .map_err(|error| error.to_string())?;
        }
        writer.flush().map_err(|error| error.to_string())?;
    }
    String::from_utf8(dialect.widen(&bytes).into_owned()).map_err(|error| error.to_string())
}

fn field_bytes(field: &str, dialect: Dialect) -> Vec<u8> {
    let text = if dialect.escapes_formulas {
        formula::escape(field)
    } else {
        field.into()
    };
    dialect.narrow(text.as_bytes()).into_owned()
}

/// Whether the first row has blank fields that a reader could take for the padding of a title. A header may be written
/// before its rows are known.
fn could_pass_for_title(rows: &[Vec<String>], dialect: Dialect) -> bool {
    rows.split_first().is_some_and(|(first, body)| {
        let width = filled(first);
        width < first.len() && (dialect.has_header || body.iter().any(|row| filled(row) > width))
    })
}

/// Whether, without quotes, a reader could take the row for an empty one, for a `sep=` line, or for a sign of another
/// delimiter.
fn could_mislead(row: &[String], is_first: bool, dialect: Dialect) -> bool {
    let has_other_delimiter = || row.iter().any(|field| field.contains(OTHER_DELIMITERS));
    is_blank(row)
        || is_first && row[0].starts_with("sep=")
        || (is_first || row.len() == 1) && dialect.delimiter == ',' && has_other_delimiter()
}
