//! The flag `(?-u)`, which limits `\d`, `\s`, `\w` and `\b` to ASCII. `fancy_regex` lacks it, so they are spelled out.

use std::borrow::Cow;

const BOUNDARY: &str = r"(?:(?<=[[:word:]])(?![[:word:]])|(?<![[:word:]])(?=[[:word:]]))";
const NO_BOUNDARY: &str = r"(?:(?<=[[:word:]])(?=[[:word:]])|(?<![[:word:]])(?![[:word:]]))";

/// The same pattern, without the flag `u`.
pub fn expand(pattern: &str) -> Cow<'_, str> {
    let mut groups = pattern
        .match_indices("(?")
        .filter_map(|(at, _)| flags(&pattern[at..]));
    if !groups.any(|flags| flags.contains('u')) {
        return pattern.into();
    }
    let mut out = String::new();
    let mut is_ascii = false;
    // The mode outside each group that is open.
    let mut outer_modes = Vec::new();
    let mut class_depth = 0;
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.ceil_char_boundary(2),
            // A `]` that comes first in a class is an ordinary character.
            '[' if rest.starts_with("[]") => 2,
            '[' if rest.starts_with("[^]") => 3,
            _ => first.len_utf8(),
        };
        let mut piece = &rest[..length];
        match first {
            '\\' if is_ascii => piece = ascii_escape(piece, class_depth > 0).unwrap_or(piece),
            '[' => class_depth += 1,
            ']' if class_depth > 0 => class_depth -= 1,
            ')' if class_depth == 0 => is_ascii = outer_modes.pop().unwrap_or(is_ascii),
            '(' if class_depth == 0
                && let Some(flags) = flags(rest) =>
            {
                let (ending, after) = rest["(?".len() + flags.len()..].split_at(1);
                if ending == ":" {
                    outer_modes.push(is_ascii);
                }
                if let Some((before, _)) = flags.split_once('u') {
                    is_ascii = before.contains('-');
                }
                let others = flags.replace('u', "");
                let others = others.trim_end_matches('-');
                if ending == ":" || !others.is_empty() {
                    out.extend(["(?", others, ending]);
                }
                rest = after;
                continue;
            }
            '(' if class_depth == 0 => outer_modes.push(is_ascii),
            _ => {}
        }
        out.push_str(piece);
        rest = &rest[length..];
    }
    out.into()
}

/// The flags of text that starts like `(?i-u)` or `(?i-u:`.
fn flags(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("(?")?;
    let length = rest.find(|c| !"imsxuUR-".contains(c))?;
    (length > 0 && rest[length..].starts_with([':', ')'])).then_some(&rest[..length])
}

fn ascii_escape(escape: &str, is_in_class: bool) -> Option<&'static str> {
    Some(match escape {
        r"\d" => "[[:digit:]]",
        r"\D" => "[[:^digit:]]",
        r"\s" => "[[:space:]]",
        r"\S" => "[[:^space:]]",
        r"\w" => "[[:word:]]",
        r"\W" => "[[:^word:]]",
        r"\b" if !is_in_class => BOUNDARY,
        r"\B" if !is_in_class => NO_BOUNDARY,
        _ => return None,
    })
}
