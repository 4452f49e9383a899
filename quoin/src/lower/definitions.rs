//! Classes, methods and constants, all of which are defined as the program runs.

use std::sync::Arc;

use shared_runtime::code::{At, Expr, Symbol, Var};
use shared_runtime::source::{Diagnostic, Span};

use super::{Lowered, Lowerer};
use crate::library::{classes, globals, methods};
use crate::syntax::tree::{self, Block, Kind, Name, Text};

impl Lowerer {
    pub(super) fn define_class(
        &mut self,
        name: &Text,
        parent: Option<&Text>,
        type_variables: &[Text],
        body: &Block,
        at: At,
    ) -> Lowered {
        self.type_variables_by_class
            .insert(name.clone(), type_variables.to_vec());
        let parent = Symbol::new(parent.map_or("Object", |parent| parent));
        let at = At(Span {
            end: body.span.start,
            ..at.0
        });
        let class = at.native(
            &classes::DEFINE,
            [at.symbol(Symbol::new(name)), at.symbol(parent)],
        );
        self.open(class, Some(name), body, at)
    }

    pub(super) fn extend(&mut self, target: &tree::Expr, body: &Block, at: At) -> Lowered {
        let at = At(Span {
            end: body.span.start,
            ..at.0
        });
        let mut lowered = self.value(target)?;
        let name = match &target.kind {
            Kind::Name(Name::Plain(name) | Name::Global(name)) => Some(name),
            _ => None,
        };
        // A String that the library gave may still be a constant, so the variable is given a copy of its own.
        lowered = at.native(&classes::UNSHARE, [lowered]);
        if let Some(local) = name.and_then(|name| self.scopes.find(name)) {
            lowered = at.set(local.var, lowered);
        }
        self.open(lowered, name, body, at)
    }

    /// Runs a body with `target` as `self`, and gives the target.
    fn open(&mut self, target: Expr, name: Option<&Text>, body: &Block, at: At) -> Lowered {
        self.scopes.obstruct_all("defines a class or a method");
        let outer_variables = self.type_variables.len();
        let own = name.and_then(|name| self.type_variables_by_class.get(name));
        self.type_variables
            .extend(own.into_iter().flatten().cloned());
        let class = Var::fresh();
        let fields = body
            .parameters
            .iter()
            .map(|field| at.symbol(Symbol::new(&field.name)));
        let steps = [
            at.bind(class, target),
            at.native(&classes::OPEN, [at.get(class), at.list(fields)]),
            self.class_body(body, class)?,
            at.native(&classes::CLOSE, [at.get(class)]),
        ];
        self.type_variables.truncate(outer_variables);
        Ok(at.sequence(steps))
    }

    pub(super) fn define_method(
        &mut self,
        selector: &str,
        overrides: bool,
        body: &Arc<Block>,
        at: At,
    ) -> Lowered {
        let at = At(Span {
            end: body.span.start,
            ..at.0
        });
        if self.scopes.is_top() {
            let message =
                format!("`{selector}` is a method definition, which belongs in a class's body");
            return Err(Diagnostic::error(at.0, message));
        }
        self.scopes.obstruct_all("defines a class or a method");
        let guard = match &body.guard {
            Some(guard) => at.function(self.guard(body, guard)?),
            None => at.nil(),
        };
        let method = at.function(self.method(selector, body)?);
        Ok(at.native(
            &methods::DEFINE,
            [self.this(at), method, guard, at.bool(overrides)],
        ))
    }

    pub(super) fn define_constant(&mut self, name: &str, value: &tree::Expr, at: At) -> Lowered {
        // `Name <-- { … }` may give the value methods of its own.
        let value = at.native(&classes::UNSHARE, [self.value(value)?]);
        Ok(at.native(&globals::DEFINE, [at.symbol(Symbol::new(name)), value]))
    }
}
