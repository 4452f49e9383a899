//! Local Lists with an element type, as in `var flags: List(Boolean) = #()`.
//!
//! A tagged List misses the interpreter's fast paths. So while only its variable can reach the List, it stays
//! plain, and each store checks its own value. Any other use of the variable tags the List first.

use std::collections::HashSet;

use shared_runtime::code::{At, Expr, Global, Operator, Truth};

use super::scope::Local;
use super::{Lowered, Lowerer, Use};
use crate::library::{built_in_named, tags};
use crate::syntax::tree::{self, Kind, Name, Send, Target, Text};

/// Adds every name that `expr` assigns, in any scope.
pub fn collect_assigned(expr: &tree::Expr, names: &mut HashSet<Text>) {
    fn collect(targets: &[Target], names: &mut HashSet<Text>) {
        for target in targets {
            match target {
                Target::One(Name::Plain(name), _) | Target::Rest(Some(Name::Plain(name)), _) => {
                    names.insert(name.clone());
                }
                Target::Nested(inner) => collect(inner, names),
                _ => {}
            }
        }
    }
    if let Kind::Assign { targets, .. } = &expr.kind {
        collect(targets, names);
    }
    expr.kind
        .each_child(&mut |child| collect_assigned(child, names));
}

/// The value of a variable, for a use that may let it escape.
pub fn read(local: Local, at: At) -> Expr {
    match local.element {
        Some(element) => at.native(&tags::ATTACH, [at.get(local.var), at.global(element)]),
        None => at.get(local.var),
    }
}

fn is_literal_of(expr: &tree::Expr, element: Global) -> bool {
    let class = match expr.kind {
        Kind::Nil => return true,
        Kind::Boolean(_) => "Boolean",
        Kind::Integer(_) => "Integer",
        Kind::Double(_) => "Double",
        Kind::String(_) => "String",
        _ => return false,
    };
    element.name().name() == class
}

impl Lowerer {
    /// A send to such a variable that does not let the List escape.
    pub(super) fn send_to_checked(&mut self, send: &Send, usage: Use) -> Lowered<Option<Expr>> {
        let at = At(send.site);
        let operator = match (&*send.selector, usage) {
            ("at:", _) => Operator::GetIndex,
            ("count", _) => Operator::Count,
            ("at:put:", Use::Effect) => Operator::SetIndex,
            ("add:", Use::Effect) => Operator::Append,
            _ => return Ok(None),
        };
        let Kind::Name(Name::Plain(name)) = &send.receiver.kind else {
            return Ok(None);
        };
        let Some(
            local @ Local {
                element: Some(element),
                ..
            },
        ) = self.scopes.resolve(name)
        else {
            return Ok(None);
        };
        let mut operands = vec![at.get(local.var)];
        operands.extend(self.values(&send.arguments)?);
        if matches!(operator, Operator::SetIndex | Operator::Append)
            && !send
                .arguments
                .last()
                .is_some_and(|stored| is_literal_of(stored, element))
            && let Some(stored) = operands.pop()
        {
            operands.push(at.with(stored, |stored| {
                let checked = at.native(&tags::ADMIT, [at.get(stored), at.global(element)]);
                match built_in_named(element.name().name()) {
                    Some(class) => at.branch(
                        Truth::Strict,
                        at.is(at.get(stored), class),
                        at.get(stored),
                        checked,
                    ),
                    None => checked,
                }
            }));
        }
        Ok(Some(at.operate(operator, operands)))
    }
}
