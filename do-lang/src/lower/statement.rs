//! Blocks, declarations and imports.

use std::collections::{HashMap, HashSet};

use shared_runtime::code::{At, Expr, Operator, Symbol, Var};

use super::scope::Place;
use super::{Lowered, Lowerer};
use crate::library::{self, Builtin};
use crate::syntax::tree::{self, ExprKind, Import, Imported, Name, Stmt, StmtKind};

/// The names that a block's `def`, `class` and `import` statements declare. Each is visible from the top.
#[derive(Default)]
struct Hoisted {
    /// By where the name is written.
    bindings: HashMap<u32, usize>,
    /// The variables that were mentioned before they were set.
    early: Vec<Var>,
    /// The bindings that have been set. `import a.c` adds to what `import a.b` made.
    defined: HashSet<usize>,
}

impl<'s> Lowerer<'s> {
    pub(super) fn block(&mut self, stmts: &'s [Stmt<'s>], at: At) -> Lowered {
        self.scoped(|this| {
            let mut hoisted = this.hoist(stmts)?;
            this.lint_block(stmts);
            let mut steps = Vec::new();
            for stmt in stmts {
                let outer = std::mem::replace(&mut this.in_argument, false);
                this.statement(stmt, &mut hoisted, &mut steps)?;
                this.in_argument = outer;
            }
            Ok(at.sequence(
                hoisted
                    .early
                    .into_iter()
                    .map(|var| at.bind(var, at.nil()))
                    .chain(steps),
            ))
        })
    }

    fn hoist(&mut self, stmts: &'s [Stmt<'s>]) -> Lowered<Hoisted> {
        let mut hoisted = Hoisted::default();
        let imports = || {
            stmts.iter().flat_map(|stmt| {
                if let StmtKind::Import(all) = &stmt.kind {
                    &all[..]
                } else {
                    &[]
                }
            })
        };
        let nested = imports()
            .filter(|import| matches!(import.binds, Imported::Module) && import.path.len() > 1);
        let mut roots: HashMap<&str, Option<usize>> =
            nested.map(|import| (import.path[0].text, None)).collect();
        for stmt in stmts {
            let (name, public, decorated) = match &stmt.kind {
                StmtKind::Def(def) => (def.name.name, def.public, !def.decorators.is_empty()),
                StmtKind::Class(class) => (class.name, class.public, !class.decorators.is_empty()),
                StmtKind::Import(all) => {
                    all.iter()
                        .for_each(|import| self.hoist_import(import, &mut roots, &mut hoisted));
                    continue;
                }
                _ => continue,
            };
            let index = self.hoist_name(name, None, &mut hoisted);
            self.scopes.binding(index).used |= decorated;
            if public {
                self.export(index, name)?;
            }
        }
        Ok(hoisted)
    }

    fn hoist_import(
        &mut self,
        import: &Import<'s>,
        roots: &mut HashMap<&str, Option<usize>>,
        hoisted: &mut Hoisted,
    ) {
        let module = library::module(&dotted(import)).filter(|module| !module.replaceable);
        let whole = module.map(Builtin::Module);
        match (&import.binds, import.path[0]) {
            (Imported::Renamed(name), _) => _ = self.hoist_name(*name, whole, hoisted),
            (Imported::Items(items), _) => {
                for &(item, name) in items {
                    self.hoist_name(
                        name,
                        module.and_then(|module| module.public(item.text)),
                        hoisted,
                    );
                }
            }
            (Imported::Module, root) => match roots.get_mut(root.text) {
                Some(Some(index)) => _ = hoisted.bindings.insert(root.span.start, *index),
                Some(shared) => *shared = Some(self.hoist_name(root, None, hoisted)),
                None => _ = self.hoist_name(root, whole, hoisted),
            },
        }
    }

    fn hoist_name(
        &mut self,
        name: Name<'s>,
        known: Option<Builtin>,
        hoisted: &mut Hoisted,
    ) -> usize {
        let place = match known {
            Some(builtin) if !self.reassigned.contains(name.text) && !self.outlives_unit() => {
                Place::Builtin(builtin)
            }
            _ if self.scopes.is_top_level() => Place::Global(self.new_global(name.text)),
            _ => Place::Local(Var::fresh()),
        };
        let index = self.scopes.declare(name, place);
        hoisted.bindings.insert(name.span.start, index);
        index
    }

    /// Gives a hoisted name its value, and gives an expression that reads it.
    fn define(
        &mut self,
        name: Name<'s>,
        value: Expr,
        hoisted: &mut Hoisted,
        steps: &mut Vec<Expr>,
    ) -> Expr {
        let (at, index) = (At(name.span), hoisted.bindings[&name.span.start]);
        let binding = self.scopes.binding(index);
        let is_first = hoisted.defined.insert(index);
        match binding.place {
            Place::Builtin(_) => {}
            Place::Global(global) => steps.push(at.set_global(global, value)),
            Place::Local(var) if is_first && !binding.mentioned => steps.push(at.bind(var, value)),
            Place::Local(var) => {
                hoisted.early.extend(is_first.then_some(var));
                steps.push(at.set(var, value));
            }
        }
        binding.place.read(at)
    }

    /// Adds a statement's steps. The last gives its value.
    fn statement(
        &mut self,
        stmt: &'s Stmt<'s>,
        hoisted: &mut Hoisted,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        let at = At(stmt.span);
        match &stmt.kind {
            StmtKind::Let {
                public,
                pattern,
                value,
            } => {
                self.lint_right_side(value);
                let value = self.guarded(at, |this| this.expression(value))?;
                self.destructure(pattern, *public, value, steps)?;
            }
            StmtKind::Def(def) => {
                let name = self.qualified(def.name.name.text);
                let value = self.guarded(at, |this| {
                    this.decorated(&def.decorators, |this| {
                        Ok(at.function(this.def(name, def, false)?))
                    })
                })?;
                let function = self.define(def.name.name, value, hoisted, steps);
                steps.push(function);
            }
            StmtKind::Class(class) => {
                let value = self.guarded(at, |this| {
                    this.decorated(&class.decorators, |this| this.class(class))
                })?;
                let class = self.define(class.name, value, hoisted, steps);
                steps.push(class);
            }
            StmtKind::Import(all) => {
                all.iter()
                    .for_each(|import| self.import(import, hoisted, steps));
                steps.push(at.nil());
            }
            _ => steps.push(self.guarded(at, |this| this.action(stmt))?),
        }
        Ok(())
    }

    /// A statement that declares nothing.
    fn action(&mut self, stmt: &'s Stmt<'s>) -> Lowered {
        let at = At(stmt.span);
        match &stmt.kind {
            StmtKind::Expr(value) => self.expression(value),
            StmtKind::Assign { target, value } => self.assignment(target, value),
            StmtKind::While(branch) => self.while_loop(branch, at),
            StmtKind::For(each) => self.for_loop(each, &mut |this, body| this.block(body, at)),
            StmtKind::Throw(value) => self.throw(value, at),
            StmtKind::Return(value) => self.return_from_def(value.as_ref(), at),
            kind => self.leave_loop(matches!(kind, StmtKind::Break), at),
        }
    }

    fn assignment(&mut self, target: &'s tree::Expr<'s>, value: &'s tree::Expr<'s>) -> Lowered {
        let at = At(target.span);
        self.lint_right_side(value);
        match &target.kind {
            ExprKind::Field(object, member) => {
                let name = self.member(object, *member)?;
                Ok(at.set_field(self.expression(object)?, name, self.expression(value)?))
            }
            ExprKind::Index(container, key) => {
                let operands = [
                    self.expression(container)?,
                    self.expression(key)?,
                    self.expression(value)?,
                ];
                Ok(at.operate(Operator::SetIndex, operands))
            }
            &ExprKind::Name(text) => {
                let value = self.expression(value)?;
                self.assign(
                    Name {
                        text,
                        span: target.span,
                    },
                    value,
                )
            }
            _ => unreachable!("the parser allows no other target"),
        }
    }

    pub(super) fn decorated(
        &mut self,
        decorators: &'s [tree::Expr<'s>],
        value: impl FnOnce(&mut Self) -> Lowered,
    ) -> Lowered {
        if decorators.is_empty() {
            return value(self);
        }
        let at = At(decorators[0].span);
        let decorators = decorators
            .iter()
            .map(|decorator| self.expression(decorator))
            .collect::<Lowered<Vec<_>>>()?;
        let value = value(self)?;
        Ok(self.helper(at, "_decorate", [at.list(decorators), value]))
    }

    fn import(&mut self, import: &Import<'s>, hoisted: &mut Hoisted, steps: &mut Vec<Expr>) {
        let root = import.path[0];
        let at = At(root.span.to(import.path[import.path.len() - 1].span));
        let module = self.load_module(at, &dotted(import));
        match &import.binds {
            Imported::Renamed(name) => _ = self.define(*name, module, hoisted, steps),
            Imported::Items(items) => {
                for &(item, name) in items {
                    self.define(
                        name,
                        At(item.span).field(module.clone(), Symbol::new(item.text)),
                        hoisted,
                        steps,
                    );
                }
            }
            Imported::Module => {
                let index = hoisted.bindings[&root.span.start];
                let place = self.scopes.binding(index).place;
                let path: Vec<&str> = import.path.iter().map(|part| part.text).collect();
                let value = match hoisted.defined.contains(&index) {
                    true => self.nest_module(at, place.read(at), &path),
                    false if path.len() > 1 => {
                        let earlier = self.inherited(root.text).filter(|_| self.outlives_unit());
                        self.nest_module(
                            at,
                            earlier.map_or(at.nil(), |global| at.global(global)),
                            &path,
                        )
                    }
                    false => module,
                };
                self.define(root, value, hoisted, steps);
            }
        }
    }

    pub(super) fn load_module(&self, at: At, name: &str) -> Expr {
        match library::module(name).filter(|module| !module.replaceable) {
            Some(module) => Builtin::Module(module).expr(at),
            None => self.helper(at, "_import", [at.text(name)]),
        }
    }

    /// What `namespace` becomes once it also holds the module with this dotted name.
    pub(super) fn nest_module(&self, at: At, namespace: Expr, path: &[&str]) -> Expr {
        let inner = at.list(path[1..].iter().map(|part| at.symbol(Symbol::new(part))));
        self.helper(
            at,
            "_nest",
            [namespace, inner, self.load_module(at, &path.join("."))],
        )
    }
}

fn dotted(import: &Import) -> String {
    import
        .path
        .iter()
        .map(|part| part.text)
        .collect::<Vec<_>>()
        .join(".")
}
