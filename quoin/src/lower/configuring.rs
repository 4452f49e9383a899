//! The block given to `new:`, in which an assignment binds a field and leaves any outer variable alone.

use shared_runtime::code::{At, Expr, Var};

use super::assign::{is_capitalised, is_reserved};
use super::{Lowered, Lowerer, Use, constructor_selector};
use crate::syntax::tree::{self, Block, Kind, Name, Target, Text};

/// Adds the names that the branches and loops of a statement assign.
fn assigned_within(statement: &tree::Expr, names: &mut Vec<Text>) {
    let Kind::Send(send) = &statement.kind else {
        return;
    };
    if !matches!(
        &*send.selector,
        "if:" | "else:" | "if:else:" | "whileDo:" | "each:"
    ) {
        return;
    }
    for inner in send
        .arguments
        .iter()
        .filter_map(tree::Expr::as_block)
        .flat_map(|block| &block.body)
    {
        match &inner.kind {
            Kind::Assign { targets, .. } => {
                names.extend(targets.iter().filter_map(|target| match target {
                    Target::One(Name::Plain(name), _)
                    | Target::Rest(Some(Name::Plain(name)), _) => Some(name.clone()),
                    _ => None,
                }))
            }
            _ => assigned_within(inner, names),
        }
    }
}

impl Lowerer {
    /// Runs a block in place, then makes an instance of `class` from what the block has bound.
    pub(super) fn configure(&mut self, class: Var, block: &Block) -> Lowered {
        let at = At(block.span);
        let end = block
            .body
            .iter()
            .position(|statement| matches!(statement.kind, tree::Kind::BlockReturn(_)));
        self.enter(block, &[], |this, steps| {
            this.scopes.start_configuring();
            this.append(
                &block.body[..end.unwrap_or(block.body.len())],
                Use::Effect,
                steps,
            )?;
            if let Some(tree::Kind::BlockReturn(value)) = end.map(|end| &block.body[end].kind) {
                steps.push(this.value(value)?);
            }
            let (names, vars): (Vec<Text>, Vec<Var>) = this.scopes.bindings().into_iter().unzip();
            steps.push(at.send(
                at.get(class),
                constructor_selector(&names),
                vars.into_iter().map(|var| at.get(var)),
            ));
            Ok(())
        })
    }

    /// Declares what a statement may or may not assign. Until it does, a read gives the outer variable's value.
    pub(super) fn bind_conditional_fields(
        &mut self,
        statement: &tree::Expr,
        steps: &mut Vec<Expr>,
    ) {
        let (at, mut names) = (At(statement.span), Vec::new());
        assigned_within(statement, &mut names);
        for name in names
            .iter()
            .filter(|name| !is_reserved(name) && !is_capitalised(name))
        {
            if self.scopes.in_this_scope(name).is_none() {
                let outer = self
                    .scopes
                    .find(name)
                    .map(|_| self.read(&Name::Plain(name.clone()), at));
                let (var, field) = (self.scopes.declare(name, true), Var::fresh());
                self.scopes.amend(name, |local| local.field = Some(field));
                steps.extend([
                    at.bind(var, outer.unwrap_or(at.nil())),
                    at.bind(field, at.nil()),
                ]);
            }
        }
    }
}
