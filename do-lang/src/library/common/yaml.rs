//! Writing YAML in Do's layout, which indents a sequence under its key and has `~` for nil.

use shared_runtime::heap::{Dict, Heap, List, Value};

/// Words that some version of YAML reads as a boolean or a null.
const RESERVED: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "null", "~"];

/// The value holds only arrays, dicts and scalars, and is not nested deeply.
pub fn encode(heap: &Heap, value: Value) -> String {
    let mut out = String::new();
    write(heap, value, "\n", &mut out);
    out
}

/// `margin` starts each line but the first.
fn write(heap: &Heap, value: Value, margin: &str, out: &mut String) {
    if !is_block(heap, value) {
        return out.push_str(&scalar(heap, value));
    }
    let inner = format!("{margin}  ");
    let items = heap
        .get::<List>(value)
        .into_iter()
        .flat_map(|items| items.iter().map(|&item| (None, item)));
    let entries = heap
        .get::<Dict>(value)
        .into_iter()
        .flat_map(Dict::iter)
        .map(|(key, item)| (Some(key), item));
    for (index, (key, item)) in items.chain(entries).enumerate() {
        out.push_str(if index == 0 { "" } else { margin });
        match key {
            None => out.push_str("- "),
            Some(key) if is_block(heap, key) => {
                out.push_str("? ");
                write(heap, key, &inner, out);
                out.extend([margin, ": "]);
            }
            Some(key) => out.extend([
                scalar(heap, key).as_str(),
                ":",
                if is_block(heap, item) { &inner } else { " " },
            ]),
        }
        write(heap, item, &inner, out);
    }
}

fn is_block(heap: &Heap, value: Value) -> bool {
    heap.get::<List>(value)
        .is_some_and(|items| !items.is_empty())
        || heap
            .get::<Dict>(value)
            .is_some_and(|entries| !entries.is_empty())
}

fn scalar(heap: &Heap, value: Value) -> String {
    match (value.as_str(), value.as_float()) {
        (Some(text), _) if is_plain(text) => text.to_owned(),
        (Some(text), _) => format!("\"{}\"", text.chars().map(escape).collect::<String>()),
        (_, Some(float)) => format!("{float:?}")
            .replace("inf", ".inf")
            .replace("NaN", ".nan"),
        _ if let Some(integer) = heap.as_integer(value) => integer.to_string(),
        _ if let Some(truth) = value.as_bool() => truth.to_string(),
        _ if value.as_list().is_some() => "[]".to_owned(),
        _ if value.as_dict().is_some() => "{}".to_owned(),
        _ => "~".to_owned(),
    }
}

/// Whether it reads back as the same string without quotes.
fn is_plain(text: &str) -> bool {
    let is_number = text.replace('_', "").parse::<f64>().is_ok()
        || ["0x", "0o", "0b", "."]
            .iter()
            .any(|prefix| text.trim_start_matches('+').starts_with(prefix));
    !(text.is_empty()
        || is_number
        || text.trim() != text
        || text.starts_with(['&', '*', '?', '|', '-', '<', '>', '=', '!', '%', '@'])
        || text.contains(|c| ":{}[],#`\"'\\".contains(c) || is_unprintable(c))
        || RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text)))
}

fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn escape(character: char) -> String {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ if is_unprintable(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    }
}
