//! Classes, and the names of their members.

use std::collections::HashMap;

use shared_runtime::code::{At, Symbol};
use shared_runtime::source::Diagnostic;

use super::{Lowered, Lowerer};
use crate::library::{MemberKind, primitives};
use crate::syntax::tree::{self, Access, Class, ExprKind, Member, Name};

/// A private member's symbol includes its class's place, so a parent and a child may each have one.
pub type Privates<'s> = HashMap<&'s str, Symbol>;

impl<'s> Lowerer<'s> {
    pub(super) fn class(&mut self, class: &'s Class<'s>) -> Lowered {
        let at = At(class.name.span);
        let parents = class
            .parents
            .iter()
            .map(|parent| self.expression(parent))
            .collect::<Lowered<Vec<_>>>()?;
        let fields = class
            .fields
            .iter()
            .filter(|line| !line.public)
            .flat_map(|line| &line.names);
        let methods = class
            .methods
            .iter()
            .filter(|def| !def.public && def.name.access == Access::Plain);
        let privates = fields.chain(methods.map(|def| &def.name.name)).map(|name| {
            (
                name.text,
                Symbol::new(&format!(
                    "{}#{}{}{}",
                    name.text, self.home, class.name.text, at.0.start
                )),
            )
        });
        let privates = privates.collect();
        let outer = std::mem::replace(&mut self.privates, privates);

        let mut members = Vec::new();
        for line in &class.fields {
            let (kind, default) = match &line.default {
                None => (MemberKind::Field, at.nil()),
                Some(value) if value.kind.is_constant() => {
                    (MemberKind::Field, self.expression(value)?)
                }
                Some(value) => {
                    let name = format!("{}.{}", class.name.text, line.names[0].text);
                    (MemberKind::ComputedField, self.thunk(name, value)?)
                }
            };
            let names = line
                .names
                .iter()
                .map(|&name| at.symbol(self.declared(name, Access::Plain, line.public)));
            members.extend([at.int(kind as u8), at.list(names), default]);
        }
        for def in &class.methods {
            let name = self.qualified(&format!("{}.{}", class.name.text, def.name.name.text));
            let method = self.decorated(&def.decorators, |this| {
                Ok(at.function(this.def(name, def, true)?))
            })?;
            let name = at.symbol(self.declared(def.name.name, def.name.access, def.public));
            members.extend([at.int(MemberKind::Method as u8), at.list([name]), method]);
        }
        self.privates = outer;
        let name = if self.is_library() {
            format!("{}.{}", self.home, class.name.text)
        } else {
            class.name.text.to_owned()
        };
        Ok(at.native(
            &primitives::CLASS,
            [
                at.symbol(Symbol::new(&name)),
                at.list(parents),
                at.list(members),
            ],
        ))
    }

    fn declared(&self, name: Name<'s>, access: Access, public: bool) -> Symbol {
        match self.privates.get(name.text) {
            Some(&private) if !public && access == Access::Plain => private,
            _ => self.public_member(name, access),
        }
    }

    /// The library's `_name` is `<name>`, which no program can spell or collide with.
    fn public_member(&self, name: Name<'s>, access: Access) -> Symbol {
        match (access, name.text.strip_prefix('_')) {
            (Access::Special, _) => Symbol::new(&format!("({})", name.text)),
            (_, Some(hidden)) if self.is_library() => Symbol::new(&format!("<{hidden}>")),
            _ => Symbol::new(name.text),
        }
    }

    pub(super) fn member(
        &mut self,
        object: &tree::Expr<'s>,
        Member { name, access }: Member<'s>,
    ) -> Lowered<Symbol> {
        let private = self.privates.get(name.text).copied();
        if access == Access::Private {
            let message = || format!("no enclosing class has a private member `{}`", name.text);
            return private.ok_or_else(|| Diagnostic::error(name.span, message()));
        }
        if let (Some(_), Access::Plain, ExprKind::Name(receiver)) = (private, access, &object.kind)
            && self
                .scopes
                .find(receiver)
                .is_some_and(|index| self.scopes.binding(index).is_receiver)
        {
            self.warn(
                name.span,
                format!("`{0}` is private; write `.#{0}`", name.text),
            );
        }
        Ok(self.public_member(name, access))
    }
}
