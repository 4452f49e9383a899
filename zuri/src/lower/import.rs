use shared_runtime::code::{At, Expr, Symbol, Var};
use shared_runtime::source::Span;

use super::scope::Kind;
use super::{Lowered, Lowerer, refuse};
use crate::library::import::{self, Request};
use crate::syntax::tree::{Binding, Import};

impl<'s> Lowerer<'s> {
    pub(super) fn request(&self, import: &Import) -> Request {
        let path = import
            .path
            .iter()
            .map(|name| name.text.to_owned())
            .collect();
        Request {
            importer: self.module,
            ascent: import.ascent,
            path,
        }
    }

    pub(super) fn import(
        &mut self,
        import: &Import<'s>,
        span: Span,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        let (at, request, var) = (At(span), self.request(import), Var::fresh());
        // A file that is missing now may yet be written before the statement runs.
        let found = request.find();
        let module = match found {
            Some(module) if module.is_built_in() => at.symbol(module.home),
            Some(module) => at.native(&import::LOAD, [at.symbol(module.home)]),
            None => at.native(
                &import::FIND_AND_LOAD,
                [at.data(Box::leak(Box::new(request)))],
            ),
        };
        match &import.binding {
            Binding::Module(name) => {
                steps.push(self.scopes.declare(*name, Kind::Rebindable, module)?);
                found
                    .into_iter()
                    .for_each(|module| self.scopes.note_module(name.text, module));
            }
            Binding::Members(names) => {
                steps.push(at.bind(var, module));
                for &name in names {
                    if name.text.starts_with('_') {
                        return refuse(name.span, "cannot import private items from a module");
                    }
                    let member = At(name.span).field(at.get(var), Symbol::new(name.text));
                    steps.push(self.scopes.declare(name, Kind::Rebindable, member)?);
                }
            }
            Binding::Everything => {
                self.scopes.surprise();
                let arguments = [
                    module,
                    at.symbol(self.module.home),
                    at.bool(import.exported),
                ];
                steps.push(at.native(&import::EVERYTHING, arguments));
            }
        }
        Ok(())
    }
}
