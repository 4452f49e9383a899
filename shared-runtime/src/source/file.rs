use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

/// The largest source file, so that every offset fits a [`Span`](super::Span).
const MAX_BYTES: usize = 1 << 30;

/// The text of one file, without a byte-order mark and with `\n` line ends.
#[derive(Debug)]
pub struct Source {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<u32>>,
}

/// A line and a column, both counted from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Arc<Source> {
        let text = text
            .strip_prefix('\u{feff}')
            .unwrap_or(text)
            .replace("\r\n", "\n");
        Arc::new(Source {
            name: name.into(),
            text,
            line_starts: OnceLock::new(),
        })
    }

    pub fn read(path: &Path) -> io::Result<Arc<Source>> {
        Source::read_from(&path.display().to_string(), fs::File::open(path)?)
    }

    pub fn read_from(name: &str, input: impl Read) -> io::Result<Arc<Source>> {
        let mut text = String::new();
        input.take(MAX_BYTES as u64 + 1).read_to_string(&mut text)?;
        if text.len() > MAX_BYTES {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                "a source file may hold at most 1 GiB",
            ));
        }
        // Where a lone CR ends each line, a first comment would otherwise hide the whole program.
        let text = if text.contains('\n') {
            text
        } else {
            text.replace('\r', "\n")
        };
        Ok(Source::new(name, &text))
    }

    /// The path as it was given, or a label such as `<eval>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn position(&self, offset: u32) -> Position {
        let starts = self.line_starts.get_or_init(|| {
            let after_newlines =
                memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at as u32 + 1);
            std::iter::once(0).chain(after_newlines).collect()
        });
        let line = starts.partition_point(|&start| start <= offset);
        let before =
            &self.text[starts[line - 1] as usize..self.text.floor_char_boundary(offset as usize)];
        Position {
            line,
            column: before.chars().count() + 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_file_reads_like_a_clean_one() {
        assert_eq!(Source::new("a", "\u{feff}one\r\ntwo").text(), "one\ntwo");
    }

    #[test]
    fn a_lone_carriage_return_ends_a_line_only_where_nothing_else_does() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (saved, read) in [("# one\rtwo\r", "# one\ntwo\n"), ("'a\rb'\n", "'a\rb'\n")] {
            fs::write(&file, saved).unwrap();
            assert_eq!(Source::read(file.path()).unwrap().text(), read);
        }
    }

    #[test]
    fn columns_count_characters() {
        let source = Source::new("a", "x\néé y");
        assert_eq!(source.position(7), Position { line: 2, column: 4 });
    }
}
