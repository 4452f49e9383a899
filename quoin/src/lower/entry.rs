//! Code whose top-level variables outlive it, as at the REPL.

use std::collections::HashSet;

use shared_runtime::code::{At, Captured, Lambda, Node, Var};
use shared_runtime::symbol;

use super::{Lowered, Lowerer, Use};
use crate::syntax::tree::{self, Text};

#[derive(Clone)]
pub struct Variable {
    pub name: Text,
    var: Var,
    mutable: bool,
    is_double: bool,
}

impl Variable {
    pub fn new(name: Text) -> Variable {
        Variable {
            name,
            var: Var::fresh(),
            mutable: true,
            is_double: false,
        }
    }

    pub fn captured(&self) -> Captured {
        Captured {
            var: self.var,
            in_cell: true,
        }
    }
}

/// Gives a function of `self` that captures all the `variables`, to which it adds its own.
pub fn entry(statements: &[tree::Expr], variables: &mut Vec<Variable>) -> Lowered<Lambda> {
    let (mut lowerer, at, mut steps) = (Lowerer::new(None), At::default(), Vec::new());
    for Variable {
        name,
        var,
        mutable,
        is_double,
    } in &*variables
    {
        lowerer.scopes.inherit(name, *var, *mutable);
        lowerer
            .scopes
            .amend(name, |local| local.is_double = *is_double);
    }
    lowerer.append(statements, Use::Value, &mut steps)?;
    let declared: Vec<Variable> = (lowerer.scopes.bindings().into_iter())
        .filter_map(|(name, var)| {
            let local = lowerer.scopes.find(&name)?;
            Some(Variable {
                name,
                var,
                mutable: local.mutable,
                is_double: local.is_double,
            })
        })
        .collect();
    // Their cells are made beforehand, so declaring one only assigns to it.
    let vars: HashSet<Var> = declared.iter().map(|variable| variable.var).collect();
    for step in &mut steps {
        step.node = match std::mem::replace(&mut step.node, Node::Sequence(Vec::new())) {
            Node::Let(var, value) if vars.contains(&var) => Node::Set(var, value),
            other => other,
        };
    }
    variables.extend(declared);
    Ok(Lambda::new(
        symbol!("<top>"),
        [lowerer.receiver.var],
        at.block(lowerer.home, at.sequence(steps)),
    ))
}
