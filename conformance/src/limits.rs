//! The limits on source, from both sides. These programs are too long to keep as files. The other limits have cases,
//! in each language's `limits` folder.

use std::fs;
use std::path::Path;

use libtest_mimic::{Failed, Trial};

use crate::{Case, Language};

/// A program of five parts, of which the second and the fourth are repeated.
struct Shape {
    name: &'static str,
    /// In each language. The parts are divided by `¦`.
    programs: [&'static str; 3],
    /// With this many repeats, it prints that number.
    fits: usize,
    /// A number of repeats that is refused, and part of the error. The statement around them counts too.
    refusal: Option<(usize, &'static str)>,
}

const SHAPES: [Shape; 4] = [
    Shape {
        name: "nesting",
        programs: [
            "var n = ¦(1 + ¦0¦)¦\necho n",
            "var n = ¦(1 + ¦0¦)¦; n.print",
            "let n = ¦(1 + ¦0¦)¦\nshell.stdout.write \"$n\\n\"",
        ],
        fits: 498,
        refusal: Some((501, "nested more than 500 levels deep")),
    },
    Shape {
        name: "a sum",
        programs: [
            "var x = 1\necho 0¦ + x¦¦¦",
            "var x = 1; var n = 0¦ + x¦¦¦; n.print",
            "let x = 1\nlet n = (0¦ + x¦¦¦)\nshell.stdout.write \"$n\\n\"",
        ],
        fits: 49_999,
        refusal: Some((50_001, "chains more than 50000 operations")),
    },
    Shape {
        name: "a literal",
        programs: [
            "echo [¦'a', ¦¦¦].length()",
            "#( ¦'a' ¦¦¦).count.print",
            "let all = [¦\"a\", ¦¦¦]\nshell.stdout.write \"$(all.len)\\n\"",
        ],
        fits: 100_000,
        refusal: None,
    },
    Shape {
        name: "statements",
        programs: [
            "var n = 0\n¦n++\n¦¦¦echo n",
            "var n = 0;¦n = n + 1;\n¦¦¦n.print",
            "let n = 0\n¦n = (n + 1)\n¦¦¦shell.stdout.write \"$n\\n\"",
        ],
        fits: 100_000,
        refusal: None,
    },
];

pub fn trials(binary: &'static str, language: Language) -> impl Iterator<Item = Trial> {
    SHAPES.iter().map(move |shape| {
        Trial::test(format!("limits: {}", shape.name), move || {
            shape.check(
                binary,
                language,
                shape.fits,
                &format!("{}\n", shape.fits),
                "",
            )?;
            shape.refusal.map_or(Ok(()), |(count, refusal)| {
                shape.check(binary, language, count, "", refusal)
            })
        })
    })
}

impl Shape {
    fn check(
        &self,
        binary: &str,
        language: Language,
        count: usize,
        out: &str,
        err: &str,
    ) -> Result<(), Failed> {
        let parts = self.programs[language as usize]
            .split('¦')
            .zip([1, count].into_iter().cycle());
        let program: String = parts.map(|(part, times)| part.repeat(times)).collect();
        let (folder, extension) = (tempfile::tempdir()?, language.extension());
        for (extension, text) in [(extension, &*program), ("out", out), ("err", err)] {
            fs::write(folder.path().join("long").with_extension(extension), text)?;
        }
        Ok(Case::find(folder.path(), extension)[0].check(Path::new(binary), &[])?)
    }
}
