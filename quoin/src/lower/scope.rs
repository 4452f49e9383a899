//! Which variable a name means, and what each function takes from those around it.

use std::collections::HashMap;

use shared_runtime::code::{Global, Var};

use crate::syntax::tree::Text;

#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub var: Var,
    pub mutable: bool,
    /// Whether it is a computed string's copy of an outer variable.
    pub is_copy: bool,
    /// The class of its List's elements, for a variable that `checked` looks after.
    pub element: Option<Global>,
    pub is_double: bool,
    /// In the block of a `new:`, the value for the field, which is nil until the variable is assigned.
    pub field: Option<Var>,
    /// How many scopes and functions enclosed its declaration.
    scope: usize,
    function: usize,
    /// While its initial value is being lowered, only closures can see it.
    pub pending: bool,
}

#[derive(Default)]
struct Scope {
    names: Vec<Text>,
    /// Whether this is the block of a `new:`, where assignment binds a field.
    configures: bool,
}

/// What lowering learnt about one function.
#[derive(Default)]
pub struct Findings {
    pub free: HashMap<Text, Local>,
    /// The first reason why it cannot be sent to a worker.
    pub obstacle: Option<String>,
    is_method: bool,
}

pub struct Scopes {
    /// For each name, its declarations from the outermost in.
    locals: HashMap<Text, Vec<Local>>,
    scopes: Vec<Scope>,
    functions: Vec<Findings>,
}

impl Scopes {
    pub fn new() -> Scopes {
        let top = Findings {
            is_method: true,
            ..Findings::default()
        };
        Scopes {
            locals: HashMap::new(),
            scopes: vec![Scope::default()],
            functions: vec![top],
        }
    }

    pub fn open(&mut self) {
        self.scopes.push(Scope::default());
    }

    pub fn close(&mut self) {
        for name in self.scopes.pop().into_iter().flat_map(|scope| scope.names) {
            self.locals.get_mut(&name).and_then(Vec::pop);
        }
    }

    pub fn enter_function(&mut self, is_method: bool) {
        self.functions.push(Findings {
            is_method,
            ..Findings::default()
        });
    }

    pub fn leave_function(&mut self) -> Findings {
        self.functions.pop().unwrap_or_default()
    }

    /// Whether this is a unit's own level, outside every block.
    pub fn is_top(&self) -> bool {
        self.scopes.len() == 1
    }

    pub fn start_configuring(&mut self) {
        self.scopes
            .last_mut()
            .into_iter()
            .for_each(|scope| scope.configures = true);
    }

    pub fn is_configuring(&self) -> bool {
        self.scopes.last().is_some_and(|scope| scope.configures)
    }

    /// What the innermost scope has declared so far, in order.
    pub fn bindings(&self) -> Vec<(Text, Var)> {
        let names = self
            .scopes
            .last()
            .into_iter()
            .flat_map(|scope| &scope.names);
        names
            .filter_map(|name| {
                self.in_this_scope(name)
                    .map(|local| (name.clone(), local.field.unwrap_or(local.var)))
            })
            .collect()
    }

    pub fn in_this_scope(&self, name: &str) -> Option<Local> {
        self.locals
            .get(name)?
            .last()
            .copied()
            .filter(|local| local.scope == self.scopes.len())
    }

    pub fn declare(&mut self, name: &Text, mutable: bool) -> Var {
        let var = Var::fresh();
        self.adopt(name, var, mutable);
        var
    }

    /// Gives a name to a variable that exists already.
    pub fn adopt(&mut self, name: &Text, var: Var, mutable: bool) {
        let local = Local {
            var,
            mutable,
            is_copy: false,
            element: None,
            is_double: false,
            field: None,
            scope: self.scopes.len(),
            function: self.functions.len(),
            pending: false,
        };
        self.locals.entry(name.clone()).or_default().push(local);
        self.scopes
            .last_mut()
            .into_iter()
            .for_each(|scope| scope.names.push(name.clone()));
    }

    /// Like `adopt`, for a variable from outside the unit, which the unit may therefore declare again.
    pub fn inherit(&mut self, name: &Text, var: Var, mutable: bool) {
        let own = std::mem::take(&mut self.scopes);
        self.adopt(name, var, mutable);
        self.scopes = own;
    }

    /// Changes what is known of the latest variable of this name.
    pub fn amend(&mut self, name: &str, change: impl FnOnce(&mut Local)) {
        if let Some(local) = self.locals.get_mut(name).and_then(|all| all.last_mut()) {
            change(local);
        }
    }

    pub fn find(&self, name: &str) -> Option<Local> {
        let depth = self.functions.len();
        self.locals
            .get(name)?
            .iter()
            .rev()
            .find(|local| !local.pending || local.function < depth)
            .copied()
    }

    /// Like `find`, for a use, which every function in between must capture.
    pub fn resolve(&mut self, name: &Text) -> Option<Local> {
        let local = self.find(name)?;
        for function in self.functions[local.function..].iter_mut().rev() {
            if function.free.insert(name.clone(), local).is_some() {
                break;
            }
        }
        Some(local)
    }

    /// Every name in scope, in alphabetical order.
    pub fn visible(&self) -> Vec<Text> {
        let mut names: Vec<Text> = self
            .locals
            .keys()
            .filter(|name| self.find(name).is_some())
            .cloned()
            .collect();
        names.sort();
        names
    }

    pub fn note_write(&mut self, name: &str, local: Local) {
        self.obstruct_from(local.function, || {
            format!("writes captured binding '{name}'")
        });
    }

    pub fn obstruct_all(&mut self, reason: &str) {
        self.obstruct_from(0, || reason.to_owned());
    }

    pub fn obstruct_within_method(&mut self, reason: &str) {
        let method = self
            .functions
            .iter()
            .rposition(|function| function.is_method)
            .unwrap_or(0);
        self.obstruct_from(method + 1, || reason.to_owned());
    }

    fn obstruct_from(&mut self, outermost: usize, reason: impl Fn() -> String) {
        for function in &mut self.functions[outermost..] {
            function.obstacle.get_or_insert_with(&reason);
        }
    }
}
