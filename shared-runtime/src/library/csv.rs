//! Comma-separated text. Rows may differ in length.

pub use csv::QuoteStyle;
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator, Trim, WriterBuilder};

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
        Dialect {
            delimiter: b',',
            quote: b'"',
            trim: false,
            crlf: false,
            quoting: QuoteStyle::Necessary,
        }
    }
}

/// Blank lines are skipped.
pub fn decode(text: &str, dialect: Dialect) -> Result<Vec<Vec<String>>, String> {
    let (mut decoded, mut last) = (Vec::new(), 0);
    for row in reader(text.as_bytes(), dialect).into_records() {
        let row = row.map_err(|error| error.to_string())?;
        last = row
            .position()
            .map_or(0, |position| position.byte() as usize);
        decoded.push(row.iter().map(str::to_owned).collect());
    }
    // The parser lets an open quote swallow the rest of the text, and so it would one more row.
    if !decoded.is_empty()
        && rows(format!("{}\n\0", &text[last..]).as_bytes(), dialect).count() == 1
    {
        return Err(format!("a quote in row {} is never closed", decoded.len()));
    }
    Ok(decoded)
}

/// Each row, and where in the bytes it ends.
pub fn rows(bytes: &[u8], dialect: Dialect) -> impl Iterator<Item = (ByteRecord, usize)> {
    let mut reader = reader(bytes, dialect);
    std::iter::from_fn(move || {
        let mut row = ByteRecord::new();
        let is_read = reader
            .read_byte_record(&mut row)
            .expect("rows of any length can be read from memory");
        is_read.then(|| (row, reader.position().byte() as usize))
    })
}

fn reader(bytes: &[u8], dialect: Dialect) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(dialect.delimiter)
        .quote(dialect.quote);
    builder
        .trim(if dialect.trim { Trim::All } else { Trim::None })
        .from_reader(bytes)
}

pub fn encode(rows: &[Vec<String>], dialect: Dialect) -> Result<String, String> {
    String::from_utf8(encode_bytes(rows, dialect)?).map_err(|error| error.to_string())
}

pub fn encode_bytes(rows: &[Vec<impl AsRef<[u8]>>], dialect: Dialect) -> Result<Vec<u8>, String> {
    let mut builder = WriterBuilder::new();
    builder
        .flexible(true)
        .delimiter(dialect.delimiter)
        .quote(dialect.quote)
        .quote_style(dialect.quoting);
    builder.terminator(if dialect.crlf {
        Terminator::CRLF
    } else {
        Terminator::Any(b'\n')
    });
    let mut writer = builder.from_writer(Vec::new());
    rows.iter()
        .try_for_each(|row| writer.write_record(row))
        .map_err(|error| error.to_string())?;
    writer.into_inner().map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_fields_survive_a_round_trip() {
        let rows = [
            vec!["a,b".to_owned(), "\"é\"\n".to_owned()],
            vec![String::new()],
        ];
        assert_eq!(
            decode(
                &encode(&rows, Dialect::default()).unwrap(),
                Dialect::default()
            )
            .unwrap(),
            rows
        );
    }
}
