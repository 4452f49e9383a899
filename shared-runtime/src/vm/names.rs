//! Listing the names that something has, for completion and hints.

use super::Vm;
use crate::code::{ClassId, Symbol};
use crate::heap::Value;

impl Vm {
    /// The names that `own_method` finds.
    pub fn own_method_names(&mut self, side: ClassId) -> Vec<&'static str> {
        let class = self.class(side);
        let defined = self[class]
            .side(side)
            .iter()
            .filter_map(|(name, _)| name.as_symbol())
            .map(Symbol::name);
        let natives = self
            .class_def(side)
            .into_iter()
            .flat_map(|def| def.natives(side));
        defined.chain(natives.map(|native| native.name)).collect()
    }

    /// None, unless it is an instance.
    pub fn field_names(&self, object: Value) -> impl Iterator<Item = &'static str> + use<> {
        object
            .as_instance()
            .map_or(&[][..], |it| it.layout().fields())
            .iter()
            .map(|field| field.name())
    }

    /// Those that have a value.
    pub fn globals_in(&self, home: Symbol) -> impl Iterator<Item = Symbol> {
        self.globals()
            .filter(move |(global, _)| global.home() == home)
            .map(|(global, _)| global.name())
    }
}
