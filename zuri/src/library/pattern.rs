//! The string methods that take a pattern: a string, which is a regex if it is written `/like this/flags`.

use std::sync::Arc;

use shared_runtime::documented;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::library::pcre::Regex;
use shared_runtime::library::regex::{self, Found};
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
    Regex(Arc<Regex>),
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

impl Pattern {
    fn new(vm: &mut Vm, pattern: Text) -> Outcome<Pattern> {
        let Some((body, flags)) = delimited(&pattern) else {
            return Ok(Pattern::Literal(pattern));
        };
        match regex::compile_pcre(vm, &pattern, body, flags) {
            Ok(regex) => Ok(Pattern::Regex(regex)),
            Err(why) => vm.fail(
                VALUE_ERROR,
                format!("invalid regular expression '{body}': {why}"),
            ),
        }
    }

    /// Every match from a byte offset on, or only the first.
    fn find(&self, vm: &mut Vm, text: &str, start: usize, all: bool) -> Outcome<Vec<Found>> {
        let most = if all { usize::MAX } else { 1 };
        match self {
            Pattern::Regex(regex) => regex
                .find(text, start, most)
                .map_err(|why| vm.raise(ERROR, why)),
            Pattern::Literal(part) => {
                let starts = text[start..]
                    .match_indices(&**part)
                    .map(|(at, _)| start + at)
                    .filter(|_| !part.is_empty());
                let found = starts.map(|at| Found {
                    whole: at..at + part.len(),
                    groups: Vec::new(),
                });
                Ok(found.take(most).collect())
            }
        }
    }

    /// How many groups it has, counting the whole match.
    fn groups(&self) -> usize {
        match self {
            Pattern::Literal(_) => 1,
            Pattern::Regex(regex) => regex.groups(),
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
    let (Pattern::Regex(regex), Some(found)) = (&pattern, &found) else {
        return Ok(Value::bool(found.is_some()));
    };
    let mut groups = Dict::default();
    (0..pattern.groups())
        .for_each(|number| groups.set(Value::count(number), group(vm, found, &text, number)));
    for (name, number) in regex.names() {
        // Of several groups with one name, the first that took part gives its text.
        if groups.get_str(name).is_none_or(Value::is_nil) {
            groups.set(vm.string(name), group(vm, found, &text, *number));
        }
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
            Pattern::Regex(_) => expand(&mut replaced, &replacement, &found, &text),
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
