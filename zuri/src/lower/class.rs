use foldhash::HashSet;
use shared_runtime::code::{At, Expr, Lambda, Node, Symbol, Var};
use shared_runtime::symbol;

use super::function::Role;
use super::scope::Kind;
use super::{Frame, Lowered, Lowerer, refuse};
use crate::library::class::{self, Blueprint};
use crate::syntax::tree::{self, Base, Class, Function, Member, MemberKind, Name, Variable};

/// The values that [`class::DECLARE`] takes, in the order of the blueprint's names.
#[derive(Default)]
struct Parts {
    methods: Vec<Expr>,
    static_methods: Vec<Expr>,
    defaults: Vec<Expr>,
    /// The steps that give a new instance's fields their values.
    initialisers: Vec<Expr>,
    /// The steps that give the static fields theirs, once the class has its name.
    statics: Vec<Expr>,
}

impl<'s> Lowerer<'s> {
    pub(super) fn class(&mut self, class: &Class<'s>, steps: &mut Vec<Expr>) -> Lowered<()> {
        refuse_duplicates(class)?;
        let at = At(class.name.span);
        let parent = match &class.base {
            Base::None => None,
            Base::Inherits(parent) => Some(self.expr(parent)?),
            Base::Extends(target) => {
                return self.extension(class, target).map(|step| steps.push(step));
            }
        };
        let name = Symbol::new(class.name.text);
        let identity = self.scopes.is_top_level().then(class::new_identity);
        let mut blueprint = Blueprint::new(name, identity, parent.is_some());
        if !self.scopes.is_top_level() {
            steps.push(self.scopes.declare(class.name, Kind::Variable, at.nil())?);
        }

        let (superclass, instance) = (Var::fresh(), Var::fresh());
        let frame = Frame {
            superclass: parent.is_some().then_some(superclass),
            ..Frame::default()
        };
        let mut parts = Parts::default();
        for Member { is_static, kind } in &class.members {
            let this = (!is_static).then_some(instance);
            self.within(Frame { this, ..frame }, |lowerer| match kind {
                MemberKind::Field(field) => {
                    lowerer.field(class.name, field, &mut blueprint, &mut parts)
                }
                MemberKind::Method(name, method) => {
                    lowerer.method(*name, method, &mut blueprint, &mut parts)
                }
            })?;
        }

        let initialise = Lambda::new(
            symbol!("@fields"),
            [instance],
            at.sequence(parts.initialisers),
        );
        let declare = at.native(
            &class::DECLARE,
            [
                at.data(Box::leak(Box::new(blueprint))),
                at.get(superclass),
                at.list(parts.methods),
                at.list(parts.static_methods),
                at.list(parts.defaults),
                at.function(initialise),
            ],
        );
        let declare = at.sequence([at.bind(superclass, parent.unwrap_or(at.nil())), declare]);
        steps.push(self.scopes.declare(class.name, Kind::Rebindable, declare)?);
        steps.extend(parts.statics);
        Ok(())
    }

    fn field(
        &mut self,
        class: Name,
        field: &Variable<'s>,
        blueprint: &mut Blueprint,
        parts: &mut Parts,
    ) -> Lowered<()> {
        let (at, name) = (At(field.name.span), Symbol::new(field.name.text));
        let value = self.optional(at, field.value.as_ref())?;
        let Some(instance) = self.frame.this else {
            blueprint.static_fields.push(name);
            parts
                .statics
                .push(at.set_field(self.scopes.read(class), name, value));
            return Ok(());
        };
        blueprint.fields.push(name);
        blueprint.computed |= !matches!(value.node, Node::Constant(_));
        parts.defaults.push(if blueprint.computed {
            at.nil()
        } else {
            value.clone()
        });
        parts
            .initialisers
            .push(at.set_field(at.get(instance), name, value));
        Ok(())
    }

    fn method(
        &mut self,
        name: Name,
        method: &Function<'s>,
        blueprint: &mut Blueprint,
        parts: &mut Parts,
    ) -> Lowered<()> {
        let role = match (self.frame.this, name.text) {
            (None, _) => Role::Static,
            (_, "@new") => Role::Constructor,
            _ => Role::Method,
        };
        let lambda = self.function(name.text, method, role)?;
        if role == Role::Constructor {
            assigned_fields(&lambda, &mut blueprint.assigned_fields);
        }
        let (names, functions) = match role {
            Role::Static => (&mut blueprint.static_methods, &mut parts.static_methods),
            _ => (&mut blueprint.methods, &mut parts.methods),
        };
        names.push(lambda.name);
        functions.push(At(name.span).function(lambda));
        Ok(())
    }

    fn extension(&mut self, class: &Class<'s>, target: &tree::Expr<'s>) -> Lowered {
        let at = At(target.span);
        let mut arguments = vec![self.expr(target)?];
        for member in &class.members {
            let (name, method) = match &member.kind {
                MemberKind::Method(name, method) if member.is_static && name.text != "@new" => {
                    (name, method)
                }
                MemberKind::Method(name, _) if member.is_static => {
                    return refuse(name.span, "an extension cannot declare '@new'");
                }
                MemberKind::Method(Name { text, span }, _) => {
                    let rule = "must be declared 'static', and receives the instance as its first parameter";
                    return refuse(*span, format!("extension method '{text}' {rule}"));
                }
                MemberKind::Field(field) => {
                    let rule = "can only declare static methods but not fields";
                    return refuse(
                        field.name.span,
                        format!("extension '{}' {rule}", class.name.text),
                    );
                }
            };
            let lambda = self.function(name.text, method, Role::Static)?;
            arguments.extend([at.symbol(lambda.name), at.function(lambda)]);
        }
        Ok(at.native(&class::EXTEND, arguments))
    }
}

fn refuse_duplicates(class: &Class) -> Lowered<()> {
    let mut seen = HashSet::default();
    for member in &class.members {
        let (what, name) = match &member.kind {
            MemberKind::Field(field) => ("field", field.name),
            MemberKind::Method(name, _) => ("method", *name),
        };
        if !seen.insert((what, member.is_static, name.text)) {
            let (member, class) = (name.text, class.name.text);
            return refuse(
                name.span,
                format!("multiple declaration for {what} '{member}' found in class '{class}'"),
            );
        }
    }
    Ok(())
}

/// Finds the fields that a constructor's own body assigns through `self`.
fn assigned_fields(constructor: &Lambda, fields: &mut Vec<Symbol>) {
    let mut pending = vec![&constructor.body];
    while let Some(expr) = pending.pop() {
        if let Node::SetField(object, name, _) = &expr.node
            && matches!(object.node, Node::Get(var) if var == constructor.params[0].var)
        {
            fields.push(*name);
        }
        let first_child = pending.len();
        expr.for_each_child(|child| pending.push(child));
        pending[first_child..].reverse();
    }
}
