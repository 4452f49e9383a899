//! Listing the members of a value, for completion and hints.

use shared_runtime::code::Symbol;
use shared_runtime::heap::{Class, Value};
use shared_runtime::vm::Vm;

use super::module::Module;
use super::package;

pub fn of_members(vm: &mut Vm, value: Value) -> Vec<&'static str> {
    if let Some(module) = value.as_symbol().and_then(Module::at) {
        let built_in = module
            .package()
            .into_iter()
            .flat_map(|package| package.names());
        return vm
            .globals_in(module.home)
            .map(Symbol::name)
            .chain(built_in)
            .collect();
    }
    let statics = vm
        .get::<Class>(value)
        .and_then(|class| class.extra.as_dict());
    let keys = value
        .as_dict()
        .or(statics)
        .into_iter()
        .flat_map(|dict| vm[dict].iter());
    let keys =
        keys.filter_map(|(key, _)| key.as_symbol().or_else(|| key.as_str().map(Symbol::new)));
    let mut names: Vec<_> = keys.map(Symbol::name).chain(["to_string"]).collect();
    let class = value.class();
    names.extend(
        vm.field_names(value)
            .chain(package::guest_method_names(class)),
    );
    names.extend(
        vm.ancestry(class)
            .into_iter()
            .flat_map(|side| vm.own_method_names(side)),
    );
    names
}
