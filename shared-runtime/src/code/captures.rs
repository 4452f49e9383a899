//! Finds the variables that need a cell, and the blocks that need a token.
//!
//! A closure copies what it captures. That is right unless the variable changes later, so only one that
//! is both captured and assigned lives in a cell.

use foldhash::HashMap;

use super::{Captured, Expr, Label, Lambda, Node, Var};

#[derive(Clone, Copy, Default)]
struct Usage {
    /// How many functions enclose the declaration.
    depth: u32,
    captured: bool,
    assigned: bool,
    initialising: bool,
}

#[derive(Default)]
pub struct Usages {
    vars: HashMap<Var, Usage>,
    depth: u32,
}

impl Usages {
    pub fn of(lambda: &Lambda, outer: &[Captured]) -> Usages {
        let mut usages = Usages::default();
        usages.lambda(lambda);
        for &Captured { var, in_cell } in outer {
            usages.vars.insert(
                var,
                Usage {
                    captured: true,
                    assigned: in_cell,
                    ..Usage::default()
                },
            );
        }
        usages
    }

    pub fn in_cell(&self, var: Var) -> bool {
        self.vars
            .get(&var)
            .is_some_and(|usage| usage.captured && usage.assigned)
    }

    pub fn is_assigned(&self, var: Var) -> bool {
        self.vars.get(&var).is_some_and(|usage| usage.assigned)
    }

    /// Whether an inner function breaks out of this block.
    pub fn needs_token(&self, label: Label) -> bool {
        self.vars.get(&label.0).is_some_and(|usage| usage.captured)
    }

    /// A tree may be cloned, and so declare a variable twice. Both then get the more cautious answer.
    fn declare(&mut self, var: Var) -> &mut Usage {
        let usage = self.vars.entry(var).or_default();
        usage.depth = self.depth;
        usage
    }

    fn mention(&mut self, var: Var, assigns: bool) {
        if let Some(usage) = self.vars.get_mut(&var) {
            usage.captured |= usage.depth != self.depth;
            // A closure made by the initial value would otherwise copy the variable too early.
            usage.assigned |= assigns || usage.initialising;
        }
    }

    fn lambda(&mut self, lambda: &Lambda) {
        self.depth += 1;
        for var in lambda.bound() {
            self.declare(var);
        }
        self.expr(&lambda.body);
        self.depth -= 1;
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.node {
            Node::Get(var) | Node::Break(Label(var), _) => self.mention(*var, false),
            Node::Set(var, _) => self.mention(*var, true),
            Node::Let(var, _) => self.declare(*var).initialising = true,
            Node::ForEach { item: var, .. } | Node::Block(Label(var), _) => _ = self.declare(*var),
            Node::Catch { error, record, .. } => [error, record]
                .into_iter()
                .for_each(|var| _ = self.declare(*var)),
            Node::Function(lambda) => self.lambda(lambda),
            _ => {}
        }
        expr.for_each_child(|child| self.expr(child));
        if let Node::Let(var, _) = expr.node {
            self.declare(var).initialising = false;
        }
    }
}
