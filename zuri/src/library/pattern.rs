//! The string methods that take a pattern: a string, which is a regex if it is written `/like this/flags`.

use std::sync::Arc;

use shared_runtime::documented;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::library::regex::{self, Found, Regex};
use shared_runtime::library::text;
use shared_runtime::limits;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{ERROR, Raise, VALUE_ERROR};
use super::native::{Answer, Text, method};

pub static METHODS: [Native; 5] = documented![
    /// `pattern, offset?` A dict of the first match's groups, or false. A pattern between slashes is a regex.
    method!("match", first_match),
    /// `pattern, offset?` A dict with a list of every match for each group.
    method!(matches),
    /// `pattern, replacement, use_regex?` A copy with every match replaced. `$1` stands for a group.
    method!(replace),
    /// `delimiter` A list of the parts between each delimiter, which may be a regex.
    method!(split),
    method!("_occurrences", occurrences),
];

enum Pattern {
    Literal(Text),
    /// An anchored one matches only where the search starts.
    Regex {
        regex: Arc<Regex>,
        anchored: bool,
    },
}

/// The body and the flags of a pattern that is a regex.
fn delimited(pattern: &str) -> Option<(&str, &str)> {
    let delimiter = pattern
        .chars()
        .next()
        .filter(|&c| c.is_ascii_punctuation() && !"_\\".contains(c))?;
    let (body, flags) = pattern[1..].rsplit_once(delimiter)?;
    (!body.is_empty() && flags.bytes().all(|flag| flag.is_ascii_alphabetic()))
        .then_some((body, flags))
}

/// Rewrites what PCRE2 reads differently from the engine.
fn translate(body: &str, flags: &str) -> String {
    let mut out: String = "imsxU"
        .chars()
        .filter(|&flag| flags.contains(flag))
        .map(|flag| format!("(?{flag})"))
        .collect();
    let (mut rest, mut in_class) = (body, false);
    while let Some(c) = rest.chars().next() {
        let length = if c == '\\' {
            rest.ceil_char_boundary(2)
        } else {
            c.len_utf8()
        };
        let (piece, after) = rest.split_at(length);
        let named_class = after.starts_with(':')
            && after
                .split_once(']')
                .is_some_and(|(name, _)| name.ends_with(':'));
        let (text, taken) = match piece {
            "[" if in_class && named_class => rest
                .split_inclusive(']')
                .next()
                .map_or((piece, length), |it| (it, it.len())),
            "[" if in_class => ("\\[", length),
            "&" | "~" if in_class => (if c == '&' { "\\&" } else { "\\~" }, length),
            "[" => {
                // A `]` that comes first is an ordinary character.
                let opening = ["[^]", "[]", "["]
                    .into_iter()
                    .find(|it| rest.starts_with(it))
                    .unwrap_or(piece);
                in_class = true;
                (opening, opening.len())
            }
            "]" => {
                in_class = false;
                (piece, length)
            }
            _ if flags.contains('u') => (piece, length),
            _ => (ascii_class(piece).unwrap_or(piece), length),
        };
        out.push_str(text);
        rest = &rest[taken..];
    }
    out
}

fn ascii_class(escape: &str) -> Option<&'static str> {
    Some(match escape {
        "\\d" => "[0-9]",
        "\\D" => "[^0-9]",
        "\\w" => "[0-9A-Za-z_]",
        "\\W" => "[^0-9A-Za-z_]",
        "\\s" => "[\\t-\\r\\x20]",
        "\\S" => "[^\\t-\\r\\x20]",
        _ => return None,
    })
}

impl Pattern {
    fn new(vm: &mut Vm, pattern: Text) -> Outcome<Pattern> {
        let Some((body, flags)) = delimited(&pattern) else {
            return Ok(Pattern::Literal(pattern));
        };
        match regex::compile(vm, &pattern, || translate(body, flags)) {
            Ok(regex) => Ok(Pattern::Regex {
                regex,
                anchored: flags.contains('A'),
            }),
            Err(why) => vm.fail(
                VALUE_ERROR,
                format!("invalid regular expression '{body}': {why}"),
            ),
        }
    }

    /// Every match from a byte offset on, or only the first.
    fn find(&self, vm: &mut Vm, text: &str, start: usize, all: bool) -> Outcome<Vec<Found>> {
        let (regex, anchored) = match self {
            Pattern::Regex { regex, anchored } => (regex, *anchored),
            Pattern::Literal(part) => {
                let starts = text[start..]
                    .match_indices(&**part)
                    .map(|(at, _)| start + at)
                    .filter(|_| !part.is_empty());
                let found = starts.map(|at| Found {
                    whole: at..at + part.len(),
                    groups: Vec::new(),
                });
                return Ok(found.take(if all { usize::MAX } else { 1 }).collect());
            }
        };
        let found = match all {
            true => regex::find_all(regex, text, start),
            false => regex::find_from(regex, text, start).map(Vec::from_iter),
        };
        let (found, mut end) = (
            found.map_err(|why| vm.raise(ERROR, why))?.into_iter(),
            start,
        );
        Ok(found
            .take_while(|it| {
                !anchored || std::mem::replace(&mut end, it.whole.end) == it.whole.start
            })
            .collect())
    }

    /// How many groups it has, counting the whole match.
    fn groups(&self) -> usize {
        match self {
            Pattern::Literal(_) => 1,
            Pattern::Regex { regex, .. } => regex.captures_len(),
        }
    }
}

fn group(vm: &mut Vm, found: &Found, text: &str, number: usize) -> Value {
    found
        .group(text, number)
        .map_or(Value::NIL, |part| vm.string(part))
}

fn first_match(vm: &mut Vm, text: Text, pattern: Text, offset: Option<usize>) -> Outcome {
    let (pattern, start) = (
        Pattern::new(vm, pattern)?,
        text::byte_offset(vm, text, offset.unwrap_or(0)),
    );
    let found = pattern.find(vm, &text, start, false)?.pop();
    let (Pattern::Regex { regex, .. }, Some(found)) = (&pattern, &found) else {
        return Ok(Value::bool(found.is_some()));
    };
    let mut groups = Dict::default();
    (0..pattern.groups())
        .for_each(|number| groups.set(Value::count(number), group(vm, found, &text, number)));
    for (number, name) in regex
        .capture_names()
        .enumerate()
        .filter_map(|(number, name)| Some((number, name?)))
    {
        groups.set(vm.string(name), group(vm, found, &text, number));
    }
    groups.answer(vm)
}

fn matches(vm: &mut Vm, text: Text, pattern: Text, offset: Option<usize>) -> Outcome<Dict> {
    let (pattern, start) = (
        Pattern::new(vm, pattern)?,
        text::byte_offset(vm, text, offset.unwrap_or(0)),
    );
    let (all, mut groups) = (pattern.find(vm, &text, start, true)?, Dict::default());
    for number in 0..pattern.groups() {
        let parts = all
            .iter()
            .map(|found| group(vm, found, &text, number))
            .collect();
        groups.set(Value::count(number), vm.list(parts).value());
    }
    Ok(groups)
}

/// For each match, the arguments of `replace_with`'s callback.
fn occurrences(vm: &mut Vm, text: Text, pattern: Text) -> Outcome<Vec<Value>> {
    let pattern = Pattern::new(vm, pattern)?;
    let all = pattern.find(vm, &text, 0, true)?.into_iter().map(|found| {
        let mut arguments: Vec<Value> = (0..pattern.groups())
            .map(|number| group(vm, &found, &text, number))
            .collect();
        arguments.extend([
            Value::count(text::char_index(vm, text, found.whole.start)),
            text.value(),
        ]);
        vm.list(arguments).value()
    });
    Ok(all.collect())
}

fn replace(
    vm: &mut Vm,
    text: Text,
    pattern: Text,
    replacement: Text,
    use_regex: Option<bool>,
) -> Outcome<String> {
    let pattern = if use_regex == Some(false) {
        Pattern::Literal(pattern)
    } else {
        Pattern::new(vm, pattern)?
    };
    let (mut replaced, mut end) = (String::new(), 0);
    for found in pattern.find(vm, &text, 0, true)? {
        replaced.push_str(&text[std::mem::replace(&mut end, found.whole.end)..found.whole.start]);
        match pattern {
            Pattern::Literal(_) => replaced.push_str(&replacement),
            Pattern::Regex { .. } => expand(&mut replaced, &replacement, &found, &text),
        }
        vm.check_text(replaced.len())?;
    }
    Ok(replaced + &text[end..])
}

/// `$1` stands for a group, and `\$` for a dollar sign.
fn expand(out: &mut String, mut template: &str, found: &Found, text: &str) {
    while let Some((before, after)) = template
        .split_once('$')
        .filter(|_| out.len() <= limits::largest_value())
    {
        let rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
        match (
            before.strip_suffix('\\'),
            after[..after.len() - rest.len()].parse(),
        ) {
            (None, Ok(number)) => {
                out.extend([before, found.group(text, number).unwrap_or_default()]);
                template = rest;
            }
            (unescaped, _) => {
                out.extend([unescaped.unwrap_or(before), "$"]);
                template = after;
            }
        }
    }
    out.push_str(template);
}

fn split(vm: &mut Vm, text: Text, delimiter: Text) -> Outcome {
    if text.is_empty() || delimiter.is_empty() {
        return Ok(text::list(vm, text::characters(&text)));
    }
    let pattern = Pattern::new(vm, delimiter)?;
    if let Pattern::Literal(_) = pattern {
        return Ok(match delimiter.parse::<char>() {
            Ok(single) => text::list(vm, text.split(single)),
            Err(_) => text::list(vm, text.split(&*delimiter)),
        });
    }
    let cuts = pattern
        .find(vm, &text, 0, true)?
        .into_iter()
        .map(|found| found.whole);
    let cuts = cuts
        .filter(|cut| cut.end > 0 && cut.start < text.len())
        .chain(std::iter::once(text.len()..0));
    let mut start = 0;
    Ok(text::list(
        vm,
        cuts.map(|cut| &text[std::mem::replace(&mut start, cut.end)..cut.start]),
    ))
}
