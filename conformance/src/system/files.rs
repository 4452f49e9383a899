//! Files as people save them. The program takes a format and a path, and prints what it read as JSON.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value as Json, json};

use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[
    (
        "reader",
        "line ends and a byte-order mark change nothing in data",
        data,
    ),
    (
        "reader",
        "line ends and a byte-order mark change nothing in source",
        source,
    ),
    (
        "reader",
        "data that cannot be read whole is refused",
        refusals,
    ),
];

const LINES: &str = "Malmö\nsecond line\n";

/// The same text, as other editors would save it.
fn savings(clean: &str) -> [String; 5] {
    let (windows, marked) = (clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"));
    let everything = format!("\u{feff}{}", windows.trim_end());
    [
        clean.to_owned(),
        clean.trim_end().to_owned(),
        windows,
        marked,
        everything,
    ]
}

impl Program {
    /// What it prints, or its complaint.
    fn read(&self, format: &str, content: &[u8]) -> Checked<Result<Json, String>> {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, content)?;
        let mut command = self.command();
        let (text, status) = Running::start(
            command
                .arg(format)
                .arg(file.path())
                .stdin(File::open(&file)?),
        )?
        .finish()?;
        Ok(if status.code() == Some(1) {
            Err(text)
        } else {
            Ok(serde_json::from_str(&text)?)
        })
    }

    fn reads(&self, format: &str) -> bool {
        format != "csv" || !self.is_in("dol")
    }
}

fn data(program: &Program) -> Checked {
    let (record, lines) = (
        json!({"city": "Malmö", "note": "two\nlines"}),
        json!(["Malmö", "second line"]),
    );
    let towns = json!([{"city": "Malmö", "area": "76,8"}]);
    let samples = [
        (
            "json",
            "{\n  \"city\": \"Malmö\",\n  \"note\": \"two\\nlines\"\n}\n",
            &record,
        ),
        (
            "json",
            "[\n  12345678901234.5,\n  1\n]\n",
            &json!([12345678901234.5, 1]),
        ),
        (
            "json",
            "[\"1234567890123456789\"]\n",
            &json!(["1234567890123456789"]),
        ),
        ("yaml", "city: Malmö\nnote: |-\n  two\n  lines\n", &record),
        (
            "yaml",
            "---\n# a place\ncity: Malmö\nnote: \"two\\nlines\"\n",
            &record,
        ),
        (
            "toml",
            "city = \"Malmö\"\nnote = \"\"\"\ntwo\nlines\"\"\"\n",
            &record,
        ),
        (
            "csv",
            "\"city\",note,,\n\nMalmö,\"a, \"\"b\"\"\",,\n",
            &json!([{"city": "Malmö", "note": "a, \"b\""}]),
        ),
        ("csv", "city;area\nMalmö;76,8\n;\n", &towns),
        ("csv", "sep=|\ncity|area\nMalmö|76,8\n", &towns),
        ("csv", "Towns,\n,\ncity,area\nMalmö,\"76,8\"\n", &towns),
        ("lines", LINES, &lines),
        ("input", LINES, &lines),
    ];
    for (format, clean, expected) in samples
        .into_iter()
        .filter(|(format, ..)| program.reads(format))
    {
        for saved in savings(clean) {
            assert_eq!(
                program.read(format, saved.as_bytes())?.as_ref(),
                Ok(expected),
                "{format} {saved:?}"
            );
        }
    }
    Ok(())
}

fn source(program: &Program) -> Checked {
    let (folder, clean) = (tempfile::tempdir()?, fs::read_to_string(&program.path)?);
    let path = folder
        .path()
        .join(Path::new("café").with_extension(program.path.extension().unwrap_or_default()));
    for saved in savings(&clean).into_iter().chain([
        clean.replace('\n', "\r"),
        format!("#!/bin/env x\r\n{clean}"),
    ]) {
        fs::write(&path, &saved)?;
        assert_eq!(
            Program {
                path: path.clone(),
                ..*program
            }
            .read("json", b"[1]")?,
            Ok(json!([1])),
            "{saved:.20?}"
        );
    }
    Ok(())
}

fn refusals(program: &Program) -> Checked {
    let utf16: Vec<u8> = format!("\u{feff}{LINES}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let encodings = ["json", "yaml", "toml", "csv", "lines", "input"]
        .into_iter()
        .flat_map(|format| {
            [
                (format, &b"Malm\xf6\n"[..], "utf-8"),
                (format, &utf16, "utf-8"),
            ]
        });
    let mut samples = Vec::from_iter(encodings);
    samples.extend([
        ("json", &b"[1,\n]"[..], "trailing comma at line 2"),
        ("toml", b"a = 1\na = 2\n", "line 2"),
        ("yaml", b"a: 1\n\tb: 2\n", "line 2"),
        ("csv", b"a,b\n1,\"2\n3,4\n", "never closed"),
        ("csv", b"a,b\n1,2,5\n", "3 fields, but the header has 2"),
        ("csv", b"a;b, c\n1;2,5\n", "the delimiter could be"),
        (
            "csv",
            b"Towns\ncity,land\nLund,Sweden\n",
            "a title above a header",
        ),
        ("csv", b"a,a\n1,2\n", "two values for the column 'a'"),
    ]);
    // Zuri's `yaml.parse` is documented to give the first.
    samples.extend((!program.is_in("zu")).then_some((
        "yaml",
        &b"a: 1\n---\nb: 2\n"[..],
        "document",
    )));
    for (format, content, cause) in samples
        .into_iter()
        .filter(|(format, ..)| program.reads(format))
    {
        let read = program.read(format, content)?;
        assert!(
            read.as_ref()
                .is_err_and(|it| it.to_lowercase().contains(cause)),
            "{format} lacks {cause:?}: {read:?}"
        );
    }
    Ok(())
}
