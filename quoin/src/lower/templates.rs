//! A computed `%` string is compiled on its own, with copies of the variables in scope. An assignment to one of those
//! would be lost, so it is refused.

use shared_runtime::source::{Diagnostic, Span};

use crate::syntax::tree::{Expr, Kind, Name, Target, Text};

pub fn refuse_outer_assignment(statements: &[Expr], outer: &[Text]) -> Result<(), Diagnostic> {
    let mut variables = Variables::default();
    for statement in statements {
        variables.search(statement);
    }
    for (name, span) in variables.assigned {
        let is_own = variables.declared.iter().any(|(own, _)| *own == name);
        if outer.contains(&name) && !is_own {
            let message = format!("a computed string cannot assign to `{name}`");
            return Err(Diagnostic::error(span, message));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Variables {
    declared: Vec<(Text, Span)>,
    assigned: Vec<(Text, Span)>,
}

impl Variables {
    fn search(&mut self, expr: &Expr) {
        match &expr.kind {
            // Assignments in the block of `new:` set the new object's fields.
            Kind::Send(send) if &*send.selector == "new:" => return,
            Kind::Declare { targets, .. } => collect_names(targets, &mut self.declared),
            Kind::Assign { targets, .. } => collect_names(targets, &mut self.assigned),
            _ => {}
        }
        expr.kind.each_child(&mut |child| self.search(child));
    }
}

fn collect_names(targets: &[Target], names: &mut Vec<(Text, Span)>) {
    for target in targets {
        match target {
            Target::One(Name::Plain(name), span) | Target::Rest(Some(Name::Plain(name)), span) => {
                names.push((name.clone(), *span));
            }
            Target::Nested(inner) => collect_names(inner, names),
            _ => {}
        }
    }
}
