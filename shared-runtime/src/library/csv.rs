//! Comma-separated text. Rows may differ in length.

pub use csv::QuoteStyle;
use csv::{ReaderBuilder, Terminator, Trim, WriterBuilder};

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
    /// Whether reading drops the spaces around each field.
    pub trim: bool,
    /// Whether writing ends each row in `\r\n` rather than `\n`. Reading takes either.
    pub crlf: bool,
    pub quoting: QuoteStyle,
}

impl Default for Dialect {
    fn default() -> Dialect {
        Dialect { delimiter: b',', quote: b'"', trim: false, crlf: false, quoting: QuoteStyle::Necessary }
    }
}

/// Blank lines are skipped.
pub fn decode(text: &str, dialect: Dialect) -> Result<Vec<Vec<String>>, String> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(dialect.delimiter).quote(dialect.quote);
    builder.trim(if dialect.trim { Trim::All } else { Trim::None });
    let rows = builder.from_reader(text.as_bytes()).into_records();
    rows.map(|row| Ok(row.map_err(|error| error.to_string())?.iter().map(str::to_owned).collect())).collect()
}

pub fn encode(rows: &[Vec<String>], dialect: Dialect) -> Result<String, String> {
    let mut builder = WriterBuilder::new();
    builder.flexible(true).delimiter(dialect.delimiter).quote(dialect.quote).quote_style(dialect.quoting);
    builder.terminator(if dialect.crlf { Terminator::CRLF } else { Terminator::Any(b'\n') });
    let mut writer = builder.from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.write_record(row)).map_err(|error| error.to_string())?;
    String::from_utf8(writer.into_inner().map_err(|error| error.to_string())?)
        .map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_fields_survive_a_round_trip() {
        let rows = [vec!["a,b".to_owned(), "\"é\"\n".to_owned()], vec![String::new()]];
        assert_eq!(decode(&encode(&rows, Dialect::default()).unwrap(), Dialect::default()).unwrap(), rows);
    }
}
