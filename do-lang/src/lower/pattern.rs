//! Parameters and destructuring.

use shared_runtime::code::{self, At, Constant, Expr, Node, Operator, Symbol, Truth, Var};

use super::scope::Place;
use super::{Lowered, Lowerer, is_same};
use crate::library::{Shape, class_ids, primitives};
use crate::syntax::tree::{self, ExprKind, Pattern, Rest};

impl<'s> Lowerer<'s> {
    /// Declares a function's parameters. `steps` fills in the defaults, each of which sees those before it.
    pub(super) fn parameters(
        &mut self,
        pattern: &'s Pattern<'s>,
        is_method: bool,
        steps: &mut Vec<Expr>,
    ) -> Lowered<(Vec<code::Param>, Option<code::Rest>)> {
        let mut params = Vec::new();
        for param in &pattern.params {
            let (at, passed) = (At(param.name.span), Var::fresh());
            let key = param.key.as_ref().and_then(|key| match key.kind {
                ExprKind::Sym(name) => Some(Symbol::new(name)),
                _ => None,
            });
            let mut var = passed;
            if let Some(default) = &param.default {
                var = Var::fresh();
                steps.push(at.bind(var, self.or_default(at, passed, default)?));
            }
            let index = self.scopes.declare(param.name, Place::Local(var));
            self.scopes.binding(index).is_receiver = is_method && params.is_empty();
            params.push(code::Param {
                var: passed,
                key,
                optional: param.default.is_some(),
            });
        }
        let rest = pattern.rest.map(|rest| {
            let var = Var::fresh();
            if let Rest::Named(name) = rest {
                self.scopes.declare(name, Place::Local(var));
            }
            code::Rest {
                var,
                class: class_ids::ARGS,
            }
        });
        Ok((params, rest))
    }

    fn or_default(&mut self, at: At, given: Var, default: &'s tree::Expr<'s>) -> Lowered {
        let default = self.expression(default)?;
        if let Node::Constant(Constant::Absent) = default.node {
            return Ok(at.get(given));
        }
        Ok(at.branch(
            Truth::Strict,
            is_same(at, at.get(given), Constant::Absent),
            default,
            at.get(given),
        ))
    }

    /// Adds the steps that bind a pattern's names. The last gives the whole value.
    pub(super) fn destructure(
        &mut self,
        pattern: &'s Pattern<'s>,
        public: bool,
        value: Expr,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        if let Some(name) = pattern.lone_name() {
            steps.push(self.bind(name, public, value)?);
            return Ok(());
        }
        let (at, whole, parts) = (At(pattern.span), Var::fresh(), Var::fresh());
        steps.extend([
            at.bind(whole, value),
            at.bind(parts, self.unpack(pattern, at.get(whole), false)?),
        ]);
        self.bind_parts(pattern, public, parts, steps)?;
        steps.push(at.get(whole));
        Ok(())
    }

    /// Gives a sequence with a part for each name, or nil for a mismatch if `conditional`.
    pub(super) fn unpack(
        &mut self,
        pattern: &'s Pattern<'s>,
        value: Expr,
        conditional: bool,
    ) -> Lowered {
        let at = At(pattern.span);
        let slots = pattern
            .params
            .iter()
            .map(|param| (param.key.is_some(), param.default.is_some()));
        let rest = pattern.rest.map(|rest| matches!(rest, Rest::Named(_)));
        // Compiled code lasts as long as the process.
        let shape: &Shape = Box::leak(Box::new(Shape::new(slots, rest, conditional)));
        let mut args = vec![value, at.data(shape)];
        for key in pattern.params.iter().filter_map(|param| param.key.as_ref()) {
            args.push(self.expression(key)?);
        }
        Ok(at.native(&primitives::UNPACK, args))
    }

    pub(super) fn bind_parts(
        &mut self,
        pattern: &'s Pattern<'s>,
        public: bool,
        parts: Var,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        for (index, name) in pattern.names().enumerate() {
            let at = At(name.span);
            let mut part = at.operate(Operator::GetIndex, [at.get(parts), at.int(index as u64)]);
            if let Some(default) = pattern
                .params
                .get(index)
                .and_then(|param| param.default.as_ref())
            {
                let given = Var::fresh();
                part = at.sequence([at.bind(given, part), self.or_default(at, given, default)?]);
            }
            steps.push(self.bind(name, public, part)?);
        }
        Ok(())
    }
}
