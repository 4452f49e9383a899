//! Regular expressions. A `Regex` is an instance that holds its pattern, which the runtime's cache compiles.

use std::sync::Arc;

use shared_runtime::code::{At, ClassId, Expr};
use shared_runtime::heap::{Dict, Value};
use shared_runtime::library::regex::{self, Captures, Found, Regex};
use shared_runtime::library::text;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, limits, symbol};

use super::errors::{raise, record};
use super::{Arguments, id, strings};

static LITERAL: Native = Native::new("#/", 1, |vm, args| {
    let value = record(vm, id::REGEX, &[(symbol!("pattern"), args[0])]);
    compiled(vm, value).map(|_| value)
});

pub static METHODS: &[Native] = &documented![
    /// `text` Whether it matches anywhere in the String.
    Native::new("~:", 2, matches),
    /// `text` The first Match, or nil.
    Native::new("match:", 2, first_match),
    /// `text` A List of the parts between matches.
    Native::new("split:", 2, split),
];

pub fn literal(pattern: &str, at: At) -> Expr {
    at.native(&LITERAL, [at.text(pattern)])
}

fn compiled(vm: &mut Vm, value: Value) -> Outcome<Arc<Regex>> {
    let pattern = [vm.field(value, symbol!("pattern")).unwrap_or_default()];
    let pattern = pattern.text(vm, 0)?;
    regex::compile(vm, pattern).map_err(|fault| raise(vm, id::PARSE_ERROR, fault))
}

fn first(vm: &mut Vm, regex: &Regex, text: &str) -> Outcome<Option<Found>> {
    regex::find_from(regex, text, 0).map_err(|fault| raise(vm, id::VALUE_ERROR, fault))
}

fn matches(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (regex, Some(text)) = (compiled(vm, args[0])?, args[1].as_str()) else {
        return Ok(Value::FALSE);
    };
    Ok(first(vm, &regex, text)?.is_some().into())
}

fn first_match(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (regex, text) = (compiled(vm, args[0])?, args.text(vm, 1)?);
    let Some(found) = first(vm, &regex, text)? else {
        return Ok(Value::NIL);
    };
    let groups = (0..regex.captures_len()).map(|group| {
        found
            .group(text, group)
            .map_or(Value::NIL, |text| vm.string(text))
    });
    let groups = groups.collect();
    let mut names = Dict::default();
    for (number, name) in regex.capture_names().enumerate() {
        name.into_iter()
            .for_each(|name| names.set(vm.string(name), Value::count(number)));
    }
    let fields = [
        (symbol!("groups"), vm.list(groups).value()),
        (symbol!("names"), vm.alloc(ClassId::DICT, names).value()),
    ];
    Ok(record(vm, id::MATCH, &fields))
}

pub fn split(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (regex, text) = (compiled(vm, args[0])?, args.text(vm, 1)?);
    let pieces: Result<Vec<&str>, _> =
        regex::search(&regex, text, |regex| regex.split(text).collect());
    let pieces = pieces.map_err(|fault| raise(vm, id::VALUE_ERROR, fault))?;
    Ok(text::list(vm, pieces))
}

/// `$1` and `${name}` in the replacement stand for groups.
pub fn replace(vm: &mut Vm, regex: Value, text: &str, replacement: &str) -> Outcome {
    let regex = compiled(vm, regex)?;
    let references = replacement.matches('$').count();
    // The most that the result could take. Once that is too much, nothing more is added.
    let replaced = regex::search(&regex, text, |regex| {
        let mut most = 0_usize;
        let replaced = regex.try_replacen(text, 0, |groups: &Captures<'_, str>| {
            let longest = groups
                .iter()
                .flatten()
                .map(|group| group.range().len())
                .max()
                .unwrap_or(0);
            most = most.saturating_add(replacement.len() + references.saturating_mul(longest));
            let mut expanded = String::new();
            if most <= limits::largest_value() {
                groups.expand(replacement, &mut expanded);
            }
            expanded
        });
        replaced.map(|replaced| (replaced, most))
    });
    let (replaced, most) = replaced.map_err(|fault| raise(vm, id::VALUE_ERROR, fault))?;
    vm.check_text(most)?;
    strings::checked(vm, &replaced)
}
