//! Listing the members of a value, for completion and hints.

use shared_runtime::heap::{Dict, Value};
use shared_runtime::vm::Vm;

use super::class::Exports;
use super::class_ids::RECORD;

pub fn of_members(vm: &mut Vm, value: Value) -> Vec<&'static str> {
    let class = vm.class(value.class());
    if let Some(&Exports::Builtin(module)) = vm.get(vm[class].extra) {
        return module.public_names().collect();
    }
    let fields = vm
        .get::<Dict>(value)
        .filter(|_| value.class() == RECORD)
        .into_iter()
        .flat_map(Dict::iter);
    let mut names: Vec<_> = fields
        .filter_map(|(key, _)| Some(key.as_symbol()?.name()))
        .collect();
    for side in vm.ancestry(value.class()) {
        // A native's name starts with a dot if it is a getter.
        names.extend(
            vm.own_method_names(side)
                .into_iter()
                .map(|name| name.trim_start_matches('.')),
        );
        let def = vm.class_def(side).filter(|_| !side.is_meta());
        if let Some((module, class)) = def.and_then(|def| def.name.rsplit_once('.')) {
            names.extend(
                super::module(module)
                    .into_iter()
                    .flat_map(|module| module.piece_names(class)),
            );
        }
    }
    names
}
