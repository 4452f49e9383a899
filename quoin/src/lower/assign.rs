//! Declarations, assignment and destructuring.

use shared_runtime::code::{At, Expr, Operator, Symbol, Var};
use shared_runtime::source::{Diagnostic, Span};
use shared_runtime::symbol;

use super::types::is_double;
use super::{Lowered, Lowerer};
use crate::library::{globals, tags};
use crate::syntax::tree::{self, Kind, Name, Target, Text, Type};

#[derive(Clone, Copy)]
enum Mode {
    Declare { mutable: bool },
    Assign,
}

pub(super) fn is_reserved(name: &str) -> bool {
    matches!(name, "nil" | "true" | "false" | "self")
}

pub(super) fn is_capitalised(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase())
}

impl Lowerer {
    pub(super) fn declaration(
        &mut self,
        mutable: bool,
        targets: &[Target],
        annotation: Option<&Type>,
        value: &tree::Expr,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        let at = At(value.span);
        let [Target::One(name, span)] = targets else {
            let value = self.value(value)?;
            return self.store_all(Mode::Declare { mutable }, targets, value, at, steps);
        };
        // Blocks in the value see the new variable, unless they might run at once and mean an outer one.
        let name = self.declarable(name, *span)?;
        let recursive = value.as_block().is_some() || self.scopes.find(name).is_none();
        let early = recursive.then(|| self.scopes.declare(name, mutable));
        early.inspect(|_| self.scopes.amend(name, |local| local.pending = true));
        let mut lowered = self.promoting(is_double(annotation), value)?;
        let var = early.unwrap_or_else(|| self.scopes.declare(name, mutable));
        self.scopes.amend(name, |local| {
            (local.pending, local.is_double) = (false, is_double(annotation))
        });

        let is_fixed = self
            .assigned
            .as_ref()
            .is_some_and(|assigned| !assigned.contains(name));
        match (
            &value.kind,
            annotation.and_then(|annotation| self.requirement(annotation)?.element),
        ) {
            (Kind::List(_), Some(element)) if is_fixed => {
                self.scopes
                    .amend(name, |local| local.element = Some(element));
                lowered = at.native(&tags::ADMIT_ALL, [lowered, at.global(element)]);
            }
            (Kind::List(_) | Kind::Map(_) | Kind::Set(_), Some(element)) => {
                lowered = at.send(lowered, symbol!("ensure:"), [at.global(element)]);
            }
            _ => {}
        }
        steps.push(at.bind(var, lowered));
        Ok(())
    }

    pub(super) fn assignment(
        &mut self,
        targets: &[Target],
        value: &tree::Expr,
        at: At,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        let wants_double = matches!(targets, [Target::One(Name::Plain(name), _)]
            if !self.scopes.is_configuring() && self.scopes.find(name).is_some_and(|local| local.is_double));
        let value = self.promoting(wants_double, value)?;
        self.store_all(Mode::Assign, targets, value, at, steps)
    }

    fn declarable<'n>(&self, name: &'n Name, span: Span) -> Lowered<&'n Text> {
        let fault = match name {
            Name::Field(name) => format!("`@{name}` is a field; declare it in the class's header"),
            Name::Plain(name) if is_reserved(name) => format!("`{name}` is reserved"),
            Name::Plain(name)
                if self
                    .scopes
                    .in_this_scope(name)
                    .is_some_and(|local| local.field.is_none()) =>
            {
                format!("`{name}` is already declared in this scope")
            }
            Name::Plain(name) if !is_capitalised(name) => return Ok(name),
            Name::Plain(name) | Name::Global(name) => {
                format!("`var` and `let` declare locals; define the global `{name}` with `<-`")
            }
        };
        Err(Diagnostic::error(span, fault))
    }

    /// The last step gives the whole value.
    fn store_all(
        &mut self,
        mode: Mode,
        targets: &[Target],
        value: Expr,
        at: At,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        match targets {
            [Target::One(name, span)] => steps.push(self.store(mode, name, *span, value)?),
            [Target::Ignore | Target::Rest(None, _)] => steps.push(value),
            [Target::Rest(_, span)] => {
                return Err(Diagnostic::error(
                    *span,
                    "a lone splat has nothing to split; leave out the `*`",
                ));
            }
            _ => {
                let source = Var::fresh();
                steps.push(at.bind(source, value));
                self.destructure(mode, targets, source, at, steps)?;
                steps.push(at.get(source));
            }
        }
        Ok(())
    }

    fn destructure(
        &mut self,
        mode: Mode,
        targets: &[Target],
        source: Var,
        at: At,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        // The position `back` places from the end.
        let from_end = |back: usize| {
            at.operate(
                Operator::Subtract,
                [
                    at.operate(Operator::Count, [at.get(source)]),
                    at.int(back as u64),
                ],
            )
        };
        let mut after_splat = false;
        for (index, target) in targets.iter().enumerate() {
            let position = if after_splat {
                from_end(targets.len() - index)
            } else {
                at.int(index as u64)
            };
            let element = |position| at.operate(Operator::GetIndex, [at.get(source), position]);
            match target {
                Target::Ignore => {}
                Target::One(name, span) => {
                    steps.push(self.store(mode, name, *span, element(position))?)
                }
                Target::Nested(inner) => {
                    let part = Var::fresh();
                    steps.push(at.bind(part, element(position)));
                    self.destructure(mode, inner, part, at, steps)?;
                }
                Target::Rest(_, span) if after_splat => {
                    return Err(Diagnostic::error(
                        *span,
                        "a destructuring pattern allows only one splat",
                    ));
                }
                Target::Rest(name, span) => {
                    after_splat = true;
                    let bounds = [position, from_end(targets.len() - index - 1)];
                    if let Some(name) = name {
                        let rest = at.send(at.get(source), symbol!("sliceFrom:to:"), bounds);
                        steps.push(self.store(mode, name, *span, rest)?);
                    }
                }
            }
        }
        Ok(())
    }

    fn store(&mut self, mode: Mode, name: &Name, span: Span, value: Expr) -> Lowered {
        let at = At(span);
        if let Mode::Declare { mutable } = mode {
            let name = self.declarable(name, span)?;
            return Ok(at.bind(self.scopes.declare(name, mutable), value));
        }
        let assign_global =
            |name, value| at.native(&globals::ASSIGN, [at.symbol(Symbol::new(name)), value]);
        let name = match name {
            Name::Field(field) => {
                return Ok(at.set_field(self.this(at), Symbol::new(field), value));
            }
            Name::Global(name) => return Ok(assign_global(name, value)),
            Name::Plain(name) => name,
        };
        if is_reserved(name) {
            return Ok(at.throw(at.text(format!("Can't modify reserved identifier {name}"))));
        }
        if self.scopes.is_configuring() && self.scopes.in_this_scope(name).is_none() {
            return Ok(at.bind(self.scopes.declare(name, true), value));
        }
        match self.scopes.resolve(name) {
            Some(local) if local.is_copy => Err(Diagnostic::error(
                span,
                format!("a computed string cannot assign to `{name}`"),
            )),
            Some(local) if local.mutable => {
                self.scopes.note_write(name, local);
                let stored = at.set(local.var, value);
                Ok(match local.field {
                    Some(field) => at.set(field, stored),
                    None => stored,
                })
            }
            Some(_) => Err(Diagnostic::error(
                span,
                format!("cannot reassign `let` binding `{name}`"),
            )),
            None if is_capitalised(name) => Ok(assign_global(name, value)),
            None => Err(Diagnostic::error(
                span,
                format!("undeclared local `{name}`; declare it with `var {name} = …`"),
            )),
        }
    }
}
