//! What each name means.
//!
//! Lowering starts out *trusting* that a name for a built-in function or an imported module keeps its
//! meaning, and uses the thing itself as a constant. A program that assigns to such a name, or imports `*`,
//! surprises it, and is lowered again with those names as ordinary variables.

use foldhash::{HashMap, HashSet};
use shared_runtime::code::{At, Expr, Global, Symbol, Var};

use super::{Lowered, Lowerer, refuse};
use crate::library::module::{self, Module};
use crate::syntax::tree::{Base, Binding, Name, Stmt, StmtKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Variable,
    Constant,
    Function,
    /// Bound by `catch` or `import`, which may bind a name again.
    Rebindable,
}

#[derive(Clone, Copy)]
struct Local {
    var: Var,
    kind: Kind,
    depth: usize,
    module: Option<&'static Module>,
}

/// A name that the file's top level binds.
#[derive(Clone, Copy)]
struct Outer {
    public: bool,
    module: Option<&'static Module>,
}

pub struct Scopes<'s> {
    module: &'static Module,
    outer: HashMap<&'s str, Outer>,
    /// For each name, its declarations from the outermost in.
    locals: HashMap<&'s str, Vec<Local>>,
    /// The names that each open block declares.
    blocks: Vec<Vec<&'s str>>,
    trusting: bool,
    surprised: bool,
    /// Whether all names have the private home, as nothing shows which of them a later entry will declare.
    is_entry: bool,
}

impl<'s> Scopes<'s> {
    pub fn new(module: &'static Module, trusting: bool) -> Scopes<'s> {
        let (outer, locals) = Default::default();
        Scopes {
            module,
            outer,
            locals,
            blocks: Vec::new(),
            trusting,
            surprised: false,
            is_entry: false,
        }
    }

    pub fn for_entry(module: &'static Module) -> Scopes<'s> {
        Scopes {
            is_entry: true,
            ..Scopes::new(module, false)
        }
    }

    pub fn enter(&mut self) {
        self.blocks.push(Vec::new());
    }

    pub fn leave(&mut self) {
        for name in self.blocks.pop().into_iter().flatten() {
            self.locals.get_mut(name).and_then(Vec::pop);
        }
    }

    pub fn is_top_level(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn surprise(&mut self) {
        self.surprised = true;
    }

    pub fn was_surprised(&self) -> bool {
        self.surprised
    }

    pub fn public_names(&self) -> impl Iterator<Item = Symbol> {
        self.outer
            .iter()
            .filter(|(_, outer)| outer.public)
            .map(|(name, _)| Symbol::new(name))
    }

    fn local(&self, name: &str) -> Option<Local> {
        self.locals.get(name)?.last().copied()
    }

    /// A variable of this name in the innermost block.
    fn sibling(&self, name: &str) -> Option<Local> {
        self.local(name)
            .filter(|local| local.depth == self.blocks.len())
    }

    /// Declares a variable in the innermost block.
    pub fn add_local(&mut self, name: Name<'s>, kind: Kind) -> Lowered<Var> {
        match self.sibling(name.text).map(|earlier| earlier.kind) {
            None | Some(Kind::Rebindable) => {}
            Some(Kind::Function) if kind == Kind::Function => return duplicate(name, "function"),
            Some(_) => {
                return refuse(
                    name.span,
                    format!("'{}' is already declared in this scope", name.text),
                );
            }
        }
        let local = Local {
            var: Var::fresh(),
            kind,
            depth: self.blocks.len(),
            module: None,
        };
        self.locals.entry(name.text).or_default().push(local);
        self.blocks
            .last_mut()
            .into_iter()
            .for_each(|block| block.push(name.text));
        Ok(local.var)
    }

    /// Gives a name its first value, as a global at the top level and as a local elsewhere.
    pub fn declare(&mut self, name: Name<'s>, kind: Kind, value: Expr) -> Lowered {
        let at = At(name.span);
        if self.is_top_level() {
            Ok(at.set_global(self.global(name.text), value))
        } else if kind == Kind::Rebindable && self.sibling(name.text).is_some() {
            self.assign(name, value)
        } else {
            Ok(at.bind(self.add_local(name, kind)?, value))
        }
    }

    /// Says that the local which was just declared holds this module.
    pub fn note_module(&mut self, name: &str, module: &'static Module) {
        let local = self
            .locals
            .get_mut(name)
            .and_then(|locals| locals.last_mut());
        local
            .into_iter()
            .for_each(|local| local.module = Some(module));
    }

    /// The module that a name is sure to hold.
    pub fn module_named(&self, name: &str) -> Option<&'static Module> {
        let module = match (self.local(name), self.outer.get(name)) {
            (Some(local), _) => local.module,
            (None, Some(outer)) => outer.module,
            (None, None) => self.module.ambient_module(name),
        };
        module.filter(|_| self.trusting)
    }

    /// Whether the file declares the name, or it is built in.
    pub fn knows(&self, name: &str) -> bool {
        self.local(name).is_some()
            || self.outer.contains_key(name)
            || self.module.provider(name).is_some()
    }

    fn global(&self, name: &str) -> Global {
        match self.outer.get(name) {
            Some(outer) if outer.public && !self.is_entry => self.module.global(Symbol::new(name)),
            _ => self.module.private_global(Symbol::new(name)),
        }
    }

    /// The built-in module that provides a name which nothing declares.
    fn provider(&self, name: &str) -> Option<&'static Module> {
        (self.trusting && !self.outer.contains_key(name)).then(|| self.module.provider(name))?
    }

    pub fn read(&self, Name { text, span }: Name) -> Expr {
        let at = At(span);
        if let Some(module) = self.module_named(text) {
            return at.symbol(module.home);
        }
        match (self.local(text), text) {
            (Some(local), _) => at.get(local.var),
            (None, "__file__") => at.text(self.module.path().display().to_string()),
            (None, "__root__") => at.text(module::root().display().to_string()),
            (None, _) => match self.provider(text) {
                Some(provider) => member_of(at, provider, text),
                None => at.global(self.global(text)),
            },
        }
    }

    pub fn assign(&mut self, Name { text, span }: Name, value: Expr) -> Lowered {
        let at = At(span);
        self.surprised |= self.module_named(text).is_some();
        if let Some(local) = self.local(text) {
            return match local.kind {
                Kind::Constant => refuse(span, format!("cannot assign to constant '{text}'")),
                _ => Ok(at.set(local.var, value)),
            };
        }
        self.surprised |= self.provider(text).is_some();
        let global = self.global(text);
        if self.module.is_entry() && self.outer.contains_key(text) {
            return Ok(at.set_global(global, value));
        }
        // Reading first refuses a name that was never declared, and makes a worker load the module now,
        // rather than later over the top of this value.
        Ok(at.sequence([at.global(global), at.set_global(global, value)]))
    }
}

/// Reads a member of a module that is known already.
pub fn member_of(at: At, module: &'static Module, name: &str) -> Expr {
    match module.native(name) {
        Some(native) => at.data(native),
        None => at.global(module.global(Symbol::new(name))),
    }
}

fn duplicate<T>(name: Name, what: &str) -> Lowered<T> {
    refuse(
        name.span,
        format!("multiple declaration for {what} '{}' found", name.text),
    )
}

impl<'s> Lowerer<'s> {
    /// Finds the names that the top level binds, as functions may use them before they are declared.
    pub(super) fn survey(&mut self, statements: &[Stmt<'s>]) -> Lowered<()> {
        let mut defined = HashSet::default();
        for statement in statements {
            match &statement.kind {
                StmtKind::Variables(variables) => variables
                    .iter()
                    .for_each(|v| self.add_outer(v.name, true, None)),
                StmtKind::Catch {
                    error: Some(name), ..
                } => self.add_outer(*name, true, None),
                StmtKind::Function(name, _) if !defined.insert((name.text, "function")) => {
                    return duplicate(*name, "function");
                }
                StmtKind::Function(name, _) => self.add_outer(*name, true, None),
                StmtKind::Class(class) if matches!(class.base, Base::Extends(_)) => {}
                StmtKind::Class(class) if !defined.insert((class.name.text, "class")) => {
                    return duplicate(class.name, "class");
                }
                StmtKind::Class(class) => self.add_outer(class.name, true, None),
                StmtKind::Import(import) => match &import.binding {
                    Binding::Module(name) => {
                        self.add_outer(*name, import.exported, self.request(import).find())
                    }
                    Binding::Members(names) => {
                        names
                            .iter()
                            .for_each(|name| self.add_outer(*name, import.exported, None));
                    }
                    Binding::Everything => {}
                },
                _ => {}
            }
        }
        Ok(())
    }

    fn add_outer(&mut self, name: Name<'s>, public: bool, module: Option<&'static Module>) {
        let outer = self
            .scopes
            .outer
            .entry(name.text)
            .or_insert(Outer { public, module });
        outer.public |= public;
        outer
            .module
            .take_if(|earlier| module.is_none_or(|module| module.home != earlier.home));
    }
}
