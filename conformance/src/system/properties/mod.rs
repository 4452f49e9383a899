//! Random plans, which a program in each language carries out. It reads them as one line of JSON, and what it
//! prints is judged here. `PROPERTY_SEEDS` says how many seeds to try.

mod collections;
mod graphs;
mod messages;

use std::fs::{self, File};

use fastrand::Rng;
use serde_json::{Value as Json, json};
use tempfile::NamedTempFile;

use super::{Check, Checked, Program, Running};

pub const CHECKS: &[Check] = &[
    ("graphs", "random graphs survive a copy", |program| {
        each_seed(program, graphs::check)
    }),
    (
        "messages",
        "random programs lose no message and no cleanup",
        |program| each_seed(program, messages::check),
    ),
    (
        "collections",
        "collections agree with a model under random changes",
        |program| each_seed(program, collections::check),
    ),
];

fn each_seed(program: &Program, check: fn(&Program, &mut Rng) -> Checked) -> Checked {
    // Each mode has seeds of its own.
    let first = 1_000_000
        * crate::MODES
            .iter()
            .position(|mode| mode.name == program.mode.name)
            .unwrap_or(0) as u64;
    (first..first + std::env::var("PROPERTY_SEEDS").map_or(Ok(2), |count| count.parse())?)
        .try_for_each(|seed| {
            check(program, &mut Rng::with_seed(seed)).map_err(|failure| {
                format!("seed {seed}: {}", failure.message().unwrap_or_default()).into()
            })
        })
}

fn plans_file(plans: &[Json]) -> Checked<NamedTempFile> {
    let file = NamedTempFile::new()?;
    fs::write(&file, format!("{}\n", json!(plans)))?;
    Ok(file)
}

impl Program {
    fn carry_out(&self, plans: &[Json]) -> Checked<String> {
        let input = plans_file(plans)?;
        let (text, status) = Running::start(self.command().stdin(File::open(&input)?))?.finish()?;
        let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(2000))..];
        if status.success() {
            Ok(text)
        } else {
            Err(format!("{status}\n{tail}").into())
        }
    }

    /// It must print one line of JSON for each expected value.
    fn agree(&self, plans: &[Json], expected: &[Json]) -> Checked {
        let text = self.carry_out(plans)?;
        let mut lines = text.lines();
        for (number, expected) in expected.iter().enumerate() {
            let line = lines.next().unwrap_or_default();
            if serde_json::from_str(line).ok().as_ref() != Some(expected) {
                return Err(format!(
                    "result {number} is\n{line:.2000}\nand not\n{:.2000}",
                    expected.to_string()
                )
                .into());
            }
        }
        lines
            .next()
            .map_or(Ok(()), |line| Err(format!("it also printed {line}").into()))
    }
}

/// One of `variety` values, spread over the ways that a value is held: in its word, boxed, or as a string.
fn scalar(random: &mut Rng, variety: i64) -> Json {
    let n = random.i64(0..variety);
    match n % 6 {
        0 => json!(n),
        1 => json!(format!("key {n}")),
        2 => json!(-n),
        3 => json!((1 << 52) + n),
        4 => json!(n as f64 + 0.5),
        _ => json!("é".repeat(n as usize / 6 % 40) + &n.to_string()),
    }
}
