//! What each name means.

use std::collections::HashMap;

use shared_runtime::code::{At, Expr, Global, Symbol, Var};
use shared_runtime::source::{CONSTANTS, Diagnostic, nearest};

use super::{Lowered, Lowerer, Unit};
use crate::library::{self, Builtin};
use crate::syntax::tree::Name;

#[derive(Clone, Copy)]
pub enum Place {
    Local(Var),
    Global(Global),
    /// Known at compile time, and never assigned.
    Builtin(Builtin),
}

pub struct Binding<'s> {
    name: Name<'s>,
    pub place: Place,
    pub mentioned: bool,
    /// Whether it needs no mention, being public or decorated.
    pub used: bool,
    /// Whether it is a method's first parameter.
    pub is_receiver: bool,
}

#[derive(Default)]
pub struct Scopes<'s> {
    bindings: Vec<Binding<'s>>,
    /// For each name, its bindings that are in scope, innermost last.
    visible: HashMap<&'s str, Vec<usize>>,
    /// Where each open scope's bindings start.
    starts: Vec<usize>,
    /// The prelude's names that have been looked up.
    prelude: HashMap<&'s str, Place>,
    globals: HashMap<&'s str, usize>,
}

impl<'s> Scopes<'s> {
    pub fn is_top_level(&self) -> bool {
        self.starts.len() == 1
    }

    /// Gives an index for [`Scopes::binding`], which is good until the scope closes.
    pub fn declare(&mut self, name: Name<'s>, place: Place) -> usize {
        self.visible
            .entry(name.text)
            .or_default()
            .push(self.bindings.len());
        self.bindings.push(Binding {
            name,
            place,
            mentioned: false,
            used: false,
            is_receiver: false,
        });
        self.bindings.len() - 1
    }

    pub fn binding(&mut self, index: usize) -> &mut Binding<'s> {
        &mut self.bindings[index]
    }

    pub fn globals(&self) -> impl Iterator<Item = &'s str> {
        self.globals.keys().copied()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.visible.get(name)?.last().copied()
    }
}

impl<'s> Lowerer<'s> {
    pub(super) fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let start = self.scopes.bindings.len();
        self.scopes.starts.push(start);
        let result = work(self)?;
        let outlives_unit = self.outlives_unit();
        self.scopes.starts.pop();
        for Binding {
            name,
            mentioned,
            used,
            ..
        } in self.scopes.bindings.split_off(start)
        {
            self.scopes.visible.get_mut(name.text).and_then(Vec::pop);
            if !mentioned && !used && !outlives_unit && !name.text.starts_with('_') {
                self.warn(
                    name.span,
                    format!(
                        "`{0}` is never used; call it `_{0}` if that is meant",
                        name.text
                    ),
                );
            }
        }
        Ok(result)
    }

    /// A global of this file. A name that is declared again gets another, but the first may be an earlier entry's, so
    /// that a function can be mended without its callers.
    pub(super) fn new_global(&mut self, name: &'s str) -> Global {
        let global = match *self
            .scopes
            .globals
            .entry(name)
            .and_modify(|count| *count += 1)
            .or_default()
        {
            0 => self
                .inherited(name)
                .unwrap_or_else(|| Global::new(self.home, Symbol::new(name))),
            earlier => Global::new(self.home, Symbol::new(&format!("{name}#{earlier}"))),
        };
        if matches!(self.unit, Unit::Entry(_)) {
            self.declared.insert(Symbol::new(name), global);
        }
        global
    }

    /// Declares a variable, and gives the step that sets it.
    pub(super) fn bind(&mut self, name: Name<'s>, public: bool, value: Expr) -> Lowered {
        let at = At(name.span);
        if public || self.outlives_unit() || self.is_library() && self.scopes.is_top_level() {
            let global = self.new_global(name.text);
            let index = self.scopes.declare(name, Place::Global(global));
            self.export(index, name)?;
            return Ok(at.set_global(global, value));
        }
        let var = Var::fresh();
        self.scopes.declare(name, Place::Local(var));
        Ok(at.bind(var, value))
    }

    pub(super) fn export(&mut self, index: usize, name: Name<'s>) -> Lowered<()> {
        let is_top_level = self.scopes.is_top_level();
        let binding = self.scopes.binding(index);
        let (Place::Global(global), true) = (binding.place, is_top_level) else {
            return Err(Diagnostic::error(
                name.span,
                "`pub` belongs only at the top level of a file",
            ));
        };
        binding.used = true;
        self.exports.push((name.text, global.name()));
        Ok(())
    }

    pub(super) fn resolve(&mut self, name: Name<'s>) -> Lowered<Place> {
        if let Some(index) = self.scopes.find(name.text) {
            let binding = self.scopes.binding(index);
            binding.mentioned = true;
            return Ok(binding.place);
        }
        if let Some(&place) = self.scopes.prelude.get(name.text) {
            return Ok(place);
        }
        if let Some(global) = self.inherited(name.text) {
            return Ok(Place::Global(global));
        }
        let place = self.find_in_prelude(name).ok_or_else(|| {
            if library::module(name.text).is_some() {
                return Diagnostic::error(
                    name.span,
                    format!("`{}` is not defined; import it first", name.text),
                );
            }
            let mut known: Vec<&str> = library::prelude_names().chain(CONSTANTS).collect();
            known.extend(self.scopes.bindings.iter().map(|binding| binding.name.text));
            let hint = nearest(name.text, known);
            let hint = hint.map_or(String::new(), |hint| format!("\n{hint}"));
            Diagnostic::error(name.span, format!("`{}` is not defined{hint}", name.text))
        })?;
        self.scopes.prelude.insert(name.text, place);
        Ok(place)
    }

    fn find_in_prelude(&mut self, name: Name<'s>) -> Option<Place> {
        let at = At(name.span);
        if let Unit::Library(module) = self.unit {
            return module.internal(name.text).map(Place::Builtin);
        }
        let value = match self
            .preloaded
            .iter()
            .rfind(|preloaded| preloaded.name == name.text)
        {
            Some(preloaded) => {
                let path: Vec<&str> = preloaded.module.split('.').collect();
                match (&preloaded.item, preloaded.nests) {
                    (Some(item), _) => {
                        at.field(self.load_module(at, &preloaded.module), Symbol::new(item))
                    }
                    (None, true) => self.nest_module(at, at.nil(), &path),
                    (None, false) => self.load_module(at, &preloaded.module),
                }
            }
            None if self.reassigned.contains(name.text) => library::prelude(name.text)?.expr(at),
            None => return library::prelude(name.text).map(Place::Builtin),
        };
        let global = self.new_global(name.text);
        self.preamble.push(at.set_global(global, value));
        Some(Place::Global(global))
    }

    pub(super) fn assign(&mut self, name: Name<'s>, value: Expr) -> Lowered {
        let at = At(name.span);
        Ok(match self.resolve(name)? {
            Place::Local(var) => at.set(var, value),
            Place::Global(global) => at.set_global(global, value),
            // This pass's result will be thrown away.
            Place::Builtin(_) => {
                self.reassigned.insert(name.text);
                value
            }
        })
    }
}

impl Place {
    pub fn read(self, at: At) -> Expr {
        match self {
            Place::Local(var) => at.get(var),
            Place::Global(global) => at.global(global),
            Place::Builtin(builtin) => builtin.expr(at),
        }
    }
}
