//! `Term`, and the markup of `#ANSI'…'` strings: `[red bold]` opens a style, `[/]` closes the latest.

use std::env;
use std::io::{IsTerminal, stdout};

use shared_runtime::heap::Value;
use shared_runtime::vm::Native;
use terminal_size::terminal_size_of;

use crate::library::typed::typed;

const STYLES: [(&str, u8); 7] = [
    ("bold", 1),
    ("dim", 2),
    ("italic", 3),
    ("underline", 4),
    ("blink", 5),
    ("reverse", 7),
    ("strike", 9),
];
const COLOURS: [&str; 8] = [
    "black", "red", "green", "yellow", "blue", "magenta", "cyan", "white",
];

pub static CLASS_METHODS: &[Native] = typed! {
    /// Whether standard output is a terminal.
    "tty?" |_: Value| stdout().is_terminal();
    /// Whether output may be coloured. It heeds `NO_COLOR` and `CLICOLOR_FORCE`.
    "color?" |_: Value| env::var_os("CLICOLOR_FORCE").is_some() || env::var_os("NO_COLOR").is_none() && stdout().is_terminal();
    /// How many columns there are, or nil.
    "width" |_: Value| terminal_size_of(stdout()).map(|(width, _)| i64::from(width.0));
    /// How many rows there are, or nil.
    "height" |_: Value| terminal_size_of(stdout()).map(|(_, height)| i64::from(height.0));
};
pub static PRIMITIVES: &[Native] = typed! {
    "renderMarkup:" |markup: String| render(&markup);
    "stripMarkup:" |markup: String| without_codes(&render(&markup));
};

fn colour(word: &str, background: bool) -> Option<String> {
    let base = if background { 40 } else { 30 };
    if let Some(hex) = word.strip_prefix('#') {
        let rgb = u32::from_str_radix(hex, 16)
            .ok()
            .filter(|_| hex.len() == 6)?;
        let [_, red, green, blue] = rgb.to_be_bytes();
        return Some(format!("{};2;{red};{green};{blue}", base + 8));
    }
    let (name, base) = word
        .strip_prefix("bright_")
        .map_or((word, base), |name| (name, base + 60));
    COLOURS
        .iter()
        .position(|&known| known == name)
        .map(|place| (base + place).to_string())
}

/// The escape code for a tag, unless it is not one.
fn code(tag: &str) -> Option<String> {
    let (mut words, mut parts) = (tag.split(' '), Vec::new());
    while let Some(word) = words.next() {
        parts.push(match STYLES.iter().find(|(name, _)| *name == word) {
            Some((_, number)) => number.to_string(),
            None if word == "on" => colour(words.next()?, true)?,
            None => colour(word, false)?,
        });
    }
    Some(format!("\x1b[{}m", parts.join(";")))
}

/// `[[` is a bracket, and so is one that starts no tag.
fn render(mut rest: &str) -> String {
    const RESET: &str = "\x1b[0m";
    /// Closing a style repeats those around it, so their number is bounded. Deeper ones are ignored then.
    const REPEATED: usize = 16;
    let (mut text, mut open) = (String::new(), Vec::<String>::new());
    while let Some((before, after)) = rest.split_once('[') {
        text.push_str(before);
        let tag = after
            .find(['[', ']'])
            .filter(|&end| after[end..].starts_with(']'))
            .map_or("", |end| &after[..end]);
        if tag == "/" {
            open.pop();
            text.extend(
                std::iter::once(RESET).chain(open.iter().take(REPEATED).map(String::as_str)),
            );
        } else if let Some(code) = code(tag) {
            text.push_str(&code);
            open.push(code);
        } else {
            text.push('[');
            rest = after.strip_prefix('[').unwrap_or(after);
            continue;
        }
        rest = &after[tag.len() + 1..];
    }
    text + rest + if open.is_empty() { "" } else { RESET }
}

fn without_codes(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.map(|part| part.split_once('m').map_or(part, |(_, after)| after)))
        .collect()
}
