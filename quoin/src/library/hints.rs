//! "Did you mean", for the report of an error about a name.

use shared_runtime::source::parse::on_compiler_stack;
use shared_runtime::source::{CONSTANTS, nearest};
use shared_runtime::vm::{Clue, Vm};

use super::{CLASSES, dispatch, units};
use crate::syntax;
use crate::syntax::tree::{Expr, Kind, Name, Target, Text};

/// The subject is the receiver.
pub fn selector(vm: &mut Vm, clue: Clue) -> Option<String> {
    let (wanted, known) = (clue.name()?, dispatch::selectors(vm, clue.subject));
    if known.contains(&wanted) && wanted.ends_with(':') {
        return Some(format!(
            "help: it has `{wanted}`, but not for arguments like these"
        ));
    }
    // One operator is no slip for another.
    nearest(
        wanted,
        known
            .into_iter()
            .filter(|name| name.starts_with(char::is_alphabetic) && !name.contains(' ')),
    )
}

/// Variables have no names by the time that code runs, so this looks at those that the file mentions.
pub fn global(vm: &mut Vm, clue: Clue) -> Option<String> {
    let (wanted, source) = (clue.name()?, clue.source?);
    if let Some(unit) = units::defining(wanted) {
        return Some(format!(
            "help: it is in a standard unit, so `use {unit}` first"
        ));
    }
    let mut mentioned = Vec::new();
    let read = || {
        syntax::parse(source)
            .iter()
            .flatten()
            .for_each(|statement| note_names(statement, &mut mentioned))
    };
    on_compiler_stack(read).ok()?;
    let defined: Vec<&str> = vm
        .globals()
        .map(|(global, _)| global.name().name())
        .collect();
    let built_in = CLASSES
        .iter()
        .map(|class| class.name)
        .filter(|name| !name.starts_with("[Core]"));
    let known: Vec<&str> = built_in.chain(defined).chain(CONSTANTS).collect();
    // The namespace is easily forgotten.
    let in_namespace = known.iter().find(|name| {
        name.strip_suffix(wanted)
            .is_some_and(|rest| rest.ends_with(']'))
    });
    let in_namespace = in_namespace.map(|name| format!("help: did you mean `{name}`?"));
    in_namespace.or_else(|| nearest(wanted, mentioned.iter().map(|name| &**name).chain(known)))
}

/// The variables and parameters that an expression declares.
fn note_names(expr: &Expr, names: &mut Vec<Text>) {
    match &expr.kind {
        Kind::Declare { targets, .. } => {
            names.extend(targets.iter().filter_map(|target| match target {
                Target::One(Name::Plain(name), _) | Target::Rest(Some(Name::Plain(name)), _) => {
                    Some(name.clone())
                }
                _ => None,
            }))
        }
        Kind::Block(body) | Kind::DefineMethod { body, .. } => {
            names.extend(
                body.parameters
                    .iter()
                    .chain(&body.locals)
                    .map(|parameter| parameter.name.clone()),
            );
        }
        _ => {}
    }
    expr.kind.each_child(&mut |child| note_names(child, names));
}

pub fn unit(_: &mut Vm, clue: Clue) -> Option<String> {
    nearest(
        &format!("std:{}", clue.name()?),
        units::STANDARD.iter().map(|&(name, _)| name),
    )
}
