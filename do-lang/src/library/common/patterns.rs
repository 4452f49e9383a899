//! Regular expressions, globs and shell quoting.

use std::sync::Arc;

use shared_runtime::code::ClassId;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::library::regex::{self, Found, Regex};
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};
use wax::Program;

use crate::library::error::{type_error, value_error};
use crate::library::value::{cast, plain, string};

/// Globs are parsed by recursion.
const MAX_GLOB_GROUPS: usize = 32;

struct Compiled(Arc<Regex>);

object!(Compiled);

struct Glob(wax::Glob<'static>);

object!(Glob);

pub static REGEX: &[Native] = &[
    Native::new("_compile", 1, compile),
    Native::new("_first", 2, |vm, args| {
        let (regex, text) = (
            cast::<Compiled>(vm, args[0], "a Regex")?,
            string(vm, args[1])?,
        );
        let found =
            regex::find_from(&vm[regex].0, &text, 0).map_err(|error| value_error(vm, error))?;
        Ok(found.map_or(Value::NIL, |found| bounds(vm, found)))
    }),
    Native::new("_every", 2, |vm, args| {
        let (regex, text) = (
            cast::<Compiled>(vm, args[0], "a Regex")?,
            string(vm, args[1])?,
        );
        let mut all =
            regex::find_all(&vm[regex].0, &text, 0).map_err(|error| value_error(vm, error))?;
        // An empty match does not count where another has just ended.
        all.dedup_by(|later, earlier| later.whole.end == earlier.whole.end);
        let all = all.into_iter().map(|found| bounds(vm, found)).collect();
        Ok(vm.list(all).value())
    }),
];

pub static GLOB: &[Native] = &[
    Native::new("_compile", 1, |vm, args| {
        let pattern = plain(vm, args[0])
            .as_string()
            .ok_or_else(|| type_error(vm, "pattern: expected `Glob` or `Str`"))?;
        glob(vm, &pattern).map(|glob| vm.alloc(ClassId::INTERNAL, Glob(glob)).value())
    }),
    Native::new("_is_match", 2, |vm, args| {
        let text = plain(vm, args[1])
            .as_string()
            .ok_or_else(|| type_error(vm, "value: expected `Str`"))?;
        cast::<Glob>(vm, args[0], "a Glob").map(|glob| vm[glob].0.is_match(&*text).into())
    }),
];

pub static SHLEX: &[Native] = &[
    Native::new("_quote", 1, |vm, args| {
        let word = string(vm, args[0])?;
        shlex::try_quote(&word)
            .map(|quoted| vm.string(&quoted))
            .map_err(|error| value_error(vm, error.to_string()))
    }),
    Native::new("_split", 1, |vm, args| {
        let words = shlex::split(&string(vm, args[0])?)
            .ok_or_else(|| value_error(vm, "a quote or an escape is not finished"))?;
        let words = words.iter().map(|word| vm.string(word)).collect();
        Ok(vm.list(words).value())
    }),
];

pub fn glob(vm: &mut Vm, pattern: &str) -> Outcome<wax::Glob<'static>> {
    if pattern.matches(['{', '<']).count() > MAX_GLOB_GROUPS {
        return Err(value_error(
            vm,
            format!("a glob may have at most {MAX_GLOB_GROUPS} groups"),
        ));
    }
    wax::Glob::new(pattern)
        .map(wax::Glob::into_owned)
        .map_err(|error| value_error(vm, format!("{error}: {pattern}")))
}

/// Gives the expression, and a dict of the numbers of its named groups.
fn compile(vm: &mut Vm, args: &[Value]) -> Outcome {
    let pattern = string(vm, args[0])?;
    let regex = regex::compile(vm, &pattern).map_err(|error| value_error(vm, error))?;
    let mut names = Dict::default();
    for (number, name) in regex.capture_names().enumerate() {
        name.into_iter()
            .for_each(|name| names.set(vm.string(name), Value::count(number)));
    }
    let both = vec![
        vm.alloc(ClassId::INTERNAL, Compiled(regex)).value(),
        vm.alloc(ClassId::DICT, names).value(),
    ];
    Ok(vm.list(both).value())
}

/// The start and end of the whole match and then of each group, or nil for one that took no part.
fn bounds(vm: &mut Vm, found: Found) -> Value {
    let groups = [Some(found.whole)].into_iter().chain(found.groups);
    let bounds = groups.flat_map(|group| {
        group.map_or([Value::NIL; 2], |group| {
            [group.start, group.end].map(Value::count)
        })
    });
    vm.list(bounds.collect()).value()
}
