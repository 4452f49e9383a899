//! Colour in reports and prompts. It follows the terminal, `NO_COLOR` and `CLICOLOR_FORCE`, as that of `--help` does.

use std::io;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use crate::io::output;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const PROMPT: Style = AnsiColor::Green.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// Prints errors or warnings on standard error.
pub fn complain(report: &str) {
    let report = report.trim_end();
    output::print_error(match AutoStream::choice(&io::stderr()) {
        ColorChoice::Never => format!("{report}\n"),
        _ => paint(report),
    });
}

pub fn prompt(text: &str) -> String {
    match AutoStream::choice(&io::stdout()) {
        ColorChoice::Never => text.to_owned(),
        _ => format!("{PROMPT}{text}{PROMPT:#}"),
    }
}

/// Colours the label that starts a report, and the carets under its excerpt.
fn paint(report: &str) -> String {
    let style = if report.starts_with("warning") {
        WARNING
    } else {
        ERROR
    };
    let paint_line = |(index, line): (usize, &str)| {
        let marked = match index {
            0 => 0..line.find(':').unwrap_or(0),
            _ if line.trim_start_matches([' ', '\t', '|', '^']).is_empty() => {
                line.trim_end_matches('^').len()..line.len()
            }
            _ => 0..0,
        };
        match &line[marked.clone()] {
            "" => format!("{line}\n"),
            part => format!(
                "{}{style}{part}{style:#}{}\n",
                &line[..marked.start],
                &line[marked.end..]
            ),
        }
    };
    report.split('\n').enumerate().map(paint_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_label_and_the_carets_are_coloured() {
        assert_eq!(
            paint("error: no: x\n1 | a ^ b\n  |   ^"),
            "\x1b[1m\x1b[31merror\x1b[0m: no: x\n1 | a ^ b\n  |   \x1b[1m\x1b[31m^\x1b[0m\n"
        );
    }
}
