//! Tells a title above the header from a header that leaves some columns without a name.
//!
//! A title is a few rows that are narrower than the header. Skipping a real header would lose a record silently, so a
//! title is skipped only on strong evidence, and weaker evidence is an error.

use super::read::Row;

pub(super) const MAX_TITLE_ROWS: usize = 8;

/// The line of the header, if there is a title above it. An error says why that is in doubt.
pub(super) fn header_below_title(rows: &[Row]) -> Result<Option<usize>, String> {
    // Lone cells above an empty row are a title, even if the header is not the widest row.
    if let Some(split) = Split::at(rows, rows.iter().position(|row| row.filled() > 1))
        && split.has_gap()
        && !split.body.is_empty()
        && (!is_indented(&split.title[0]) || is_all_names(split.header))
    {
        let below = header_below_title(&rows[split.title.len()..])?;
        return Ok(below.or(Some(split.header.line)));
    }
    match Split::at(rows, first_of_full_width(rows)) {
        Some(split) if split.is_certain() => Ok(Some(split.header.line)),
        Some(split) if split.is_possible() => Err(format!(
            "line {} could be the header, or a title above a header on line {}: \
             skip the title's lines, or turn detection off",
            split.title[0].line, split.header.line
        )),
        _ => Ok(None),
    }
}

/// A header often has no name for its first column, so that counts as filled unless another header seems to follow.
fn first_of_full_width(rows: &[Row]) -> Option<usize> {
    let widest = rows.iter().map(Row::filled).max()?;
    rows.iter().enumerate().position(|(index, row)| {
        let is_above_header = rows
            .get(index + 1)
            .is_some_and(|next| is_gap_between(row, next) && is_all_names(next));
        row.filled() + usize::from(is_indented(row) && !is_above_header) >= widest
    })
}

/// One way to read the first rows.
struct Split<'a> {
    /// Never empty.
    title: &'a [Row],
    header: &'a Row,
    body: &'a [Row],
}

impl<'a> Split<'a> {
    /// With the header at this index. `None` if the rows above it cannot be a title.
    fn at(rows: &'a [Row], index: Option<usize>) -> Option<Split<'a>> {
        let index = index.filter(|index| (1..=MAX_TITLE_ROWS).contains(index))?;
        let (title, header, body) = (&rows[..index], &rows[index], &rows[index + 1..]);
        let is_ruled_out = rows[..=index].iter().any(Row::is_misquoted)
            || title.iter().any(|row| row.has_quoted_blank);
        (!is_ruled_out).then_some(Split {
            title,
            header,
            body,
        })
    }

    fn has_gap(&self) -> bool {
        is_gap_between(&self.title[self.title.len() - 1], self.header)
    }

    fn is_one_cell(&self) -> bool {
        self.title.iter().all(|row| row.filled() == 1)
    }

    /// Whether some column has a number in every row of the body.
    fn has_numeric_column(&self) -> bool {
        let is_numeric = |column: usize| {
            let mut fields = self.body.iter().map(|row| row.fields.get(column));
            fields.all(|field| field.is_some_and(|field| is_number(field)))
        };
        !self.body.is_empty() && (0..self.header.fields.len()).any(is_numeric)
    }

    fn is_certain(&self) -> bool {
        is_all_names(self.header)
            && if self.has_gap() {
                !self.body.iter().all(is_all_names)
            } else {
                // One row does not make a column numeric.
                self.is_one_cell() && self.body.len() > 1 && self.has_numeric_column()
            }
    }

    fn is_possible(&self) -> bool {
        let first = &self.title[0];
        let is_padded_cell = first.filled() == 1 && first.fields.len() > 1;
        let has_hint = self.is_one_cell()
            || self.has_gap()
            || self.has_numeric_column()
            || !is_all_names(first);
        is_padded_cell || is_all_names(self.header) && has_hint
    }
}

fn is_gap_between(above: &Row, below: &Row) -> bool {
    below.line > above.last_line + 1
}

fn is_indented(row: &Row) -> bool {
    row.fields[0].is_empty()
}

fn is_all_names(row: &Row) -> bool {
    !row.fields.iter().any(|field| is_number(field))
}

fn is_number(field: &str) -> bool {
    field.contains(|c: char| c.is_ascii_digit()) && !field.contains(char::is_alphabetic)
}
