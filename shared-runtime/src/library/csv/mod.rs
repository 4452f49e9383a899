//! Comma-separated text, as RFC 4180 describes it and as spreadsheets save it. Rows may differ in length.

mod formula;
mod layout;
mod marks;
mod read;
mod title;
mod write;

pub use csv::QuoteStyle;
pub use layout::{Layout, layout};
pub use read::{Chunk, Flaw, Problem, Row, read};
pub use write::encode;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: char,
    pub quote: char,
    /// Whether the program chose the delimiter, so that nothing in a file may change it.
    pub is_delimiter_given: bool,
    /// Whether reading looks for a title above the header, and for semicolons or tabs unless the delimiter is given.
    pub detects: bool,
    /// How many lines reading skips at the start.
    pub skip_lines: usize,
    /// Whether the first row names the columns. Reading then skips rows that hold only delimiters and spaces, and
    /// writing quotes a header that has a blank name.
    pub has_header: bool,
    /// Whether reading drops the spaces around each field that is not quoted.
    pub trim: bool,
    /// Whether writing puts `'` before text that a spreadsheet would run, and reading takes it off.
    pub escapes_formulas: bool,
    /// Whether writing ends each row in `\r\n` rather than `\n`. Reading takes either.
    pub crlf: bool,
    pub quoting: QuoteStyle,
}

impl Default for Dialect {
    fn default() -> Dialect {
        Dialect {
            delimiter: ',',
            quote: '"',
            is_delimiter_given: false,
            detects: true,
            skip_lines: 0,
            has_header: false,
            trim: false,
            escapes_formulas: true,
            crlf: false,
            quoting: QuoteStyle::Necessary,
        }
    }
}

impl Dialect {
    fn detects_delimiter(self) -> bool {
        self.detects && !self.is_delimiter_given
    }
}

/// Every row of a whole text. A quote inside a field that is not quoted is an ordinary character.
pub fn decode(text: &str, dialect: Dialect) -> Result<Vec<Vec<String>>, String> {
    let bytes = text.as_bytes();
    let layout = layout(bytes, dialect, true).expect("a whole text has a layout");
    if let Some(doubt) = layout.doubt {
        return Err(doubt);
    }
    let dialect = Dialect {
        delimiter: layout.delimiter,
        ..dialect
    };
    let rows = read(&bytes[layout.offset..], dialect, layout.line, true).rows;
    rows.into_iter()
        .map(|row| match row.flaw {
            Some(Flaw {
                problem,
                line,
                column,
            }) if problem != Problem::StrayQuote => Err(format!(
                "{} at line {line} column {column}",
                problem.message()
            )),
            _ => Ok(row.fields),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_fields_survive_a_round_trip() {
        let fields = [
            "", "a,b", "\"é\"\n", "a;b", "sep=;", "sep=", "=1", "'=1", "''@a()", "-1", "'",
        ];
        for first in fields {
            for second in fields {
                let row = vec![first.to_owned(), second.to_owned()];
                let column = vec![vec![first.to_owned()], vec![second.to_owned()]];
                for rows in [vec![row.clone(), row], column] {
                    let text = encode(&rows, Dialect::default()).unwrap();
                    assert_eq!(decode(&text, Dialect::default()), Ok(rows), "{text:?}");
                }
            }
        }
    }
}
