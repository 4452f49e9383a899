//! "Did you mean", for the report of an error about a name.

use std::path::Path;

use shared_runtime::heap::Dict;
use shared_runtime::source::nearest;
use shared_runtime::vm::{Clue, Vm};

use super::class::written;
use super::{MODULES, names};

/// The subject is what lacks the field.
pub fn field(vm: &mut Vm, clue: Clue) -> Option<String> {
    let names = names::of_members(vm, clue.subject);
    let wanted = written(clue.detail.as_symbol()?);
    let key = vm
        .get::<Dict>(clue.subject)
        .and_then(|dict| dict.get(clue.detail));
    if key.is_some() {
        return Some(format!(
            "help: that is a key of this Dict, so write `[:{wanted}:]`"
        ));
    }
    let is_private = |name: &&str| name.split_once('#').is_some_and(|(own, _)| own == wanted);
    if names.iter().any(is_private) {
        return Some(format!(
            "help: `{wanted}` is private; declare it `pub`, or inside its class write `.#{wanted}`"
        ));
    }
    let public = names
        .into_iter()
        .filter(|name| !name.contains('#') && !name.starts_with(['_', '(', '<']));
    nearest(wanted, public)
}

pub fn module(_: &mut Vm, clue: Clue) -> Option<String> {
    let wanted = clue.name()?;
    let beside = Path::new(clue.source?.name()).with_file_name(wanted.replace('.', "/"));
    if beside.with_extension("dol").is_file() {
        let folder = Path::new(clue.source?.name())
            .parent()
            .filter(|it| !it.as_os_str().is_empty());
        let folder = folder.map_or(".".into(), |folder| folder.to_string_lossy());
        return Some(format!(
            "help: a module beside this script needs `--module-path {folder}`"
        ));
    }
    nearest(wanted, MODULES.iter().map(|module| module.name))
}
