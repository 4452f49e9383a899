//! "Did you mean", for the report of an error about a name.

use shared_runtime::source::{CONSTANTS, nearest};
use shared_runtime::vm::{Clue, Vm};

use super::{names, package};
use crate::syntax;

/// The subject is what lacks a member, a key or an export.
pub fn member(vm: &mut Vm, clue: Clue) -> Option<String> {
    let known = names::of_members(vm, clue.subject);
    nearest(
        clue.name()?,
        known
            .into_iter()
            .filter(|name| !name.starts_with(['_', '@', '<'])),
    )
}

/// Variables have no names by the time that code runs, so this looks at those that the file mentions.
pub fn global(_: &mut Vm, clue: Clue) -> Option<String> {
    let wanted = clue.name()?;
    if package::named(wanted).is_some() {
        return Some(format!(
            "help: it is a standard module, so `import {wanted}` first"
        ));
    }
    let mut known = syntax::free_names(clue.source?.text());
    known.extend(package::CORE.names().filter(|name| !name.starts_with('_')));
    nearest(wanted, known.into_iter().chain(CONSTANTS))
}

pub fn module(_: &mut Vm, clue: Clue) -> Option<String> {
    let wanted = clue.name()?;
    let beside = std::path::Path::new(clue.source?.name()).with_file_name(wanted.replace('.', "/"));
    if beside.with_extension("zu").is_file() || beside.join("index.zu").is_file() {
        return Some(format!(
            "help: a module beside this file needs a dot: `import .{wanted}`"
        ));
    }
    nearest(wanted, package::all().map(|package| package.name))
}
