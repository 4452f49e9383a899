//! From Quoin's tree to the runtime's.
//!
//! Every function takes `self` first. A method's is its receiver. A block's `self` is lexical unless the
//! call says otherwise, which it does in that same place:
//!
//! | First argument      | Block without parameters | Block with parameters |
//! | ------------------- | ------------------------ | --------------------- |
//! | `ABSENT`            | lexical                  | lexical               |
//! | an explicit receiver | never passed             | what it wraps         |
//! | anything else       | that value               | lexical               |
//!
//! So `value:x` passes `ABSENT, x`, and `valueWithSelfOrArg:x` passes `x, x` without asking the block's arity.

mod assign;
mod blocks;
mod checked;
mod configuring;
mod control;
mod definitions;
mod entry;
pub mod overrides;
mod scope;
mod sends;
mod types;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use shared_runtime::code::{
    At, Expr, Global, Label, Lambda, Operator, Symbol, Truth, Var, compile,
};
use shared_runtime::heap::Routine;
use shared_runtime::source::{Diagnostic, Source, Span};
use shared_runtime::symbol;
use shared_runtime::vm::link;

pub use blocks::{BlockInfo, lone_block};
pub use entry::{Variable, entry};
pub use sends::{constructor_selector, selector_for, spread_selector};
pub use types::Requirement;

use self::overrides::Overrides;
use crate::library::{classes, maps, regexes, units};
use crate::syntax::tree::{self, Block, Kind, Name, Text};

type Lowered<T = Expr> = Result<T, Diagnostic>;

/// The global of this name, which includes any namespace.
pub fn global(name: &str) -> Global {
    Global::new(symbol!("global"), Symbol::new(name))
}

/// What a library method may assume of its receiver, so that `.each:` becomes a plain loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specialised {
    Any,
    List,
    Range,
}

/// A file or evaluated text, as a function of `self` and then `names`.
pub fn unit(statements: &[tree::Expr], names: &[Text]) -> Lowered<Lambda> {
    top_level(statements, names, false)
}

/// A computed `%` string. It gets copies of the variables in scope, so an assignment to one is refused, not lost.
pub fn computed_string(statements: &[tree::Expr], names: &[Text]) -> Lowered<Lambda> {
    top_level(statements, names, true)
}

fn top_level(statements: &[tree::Expr], names: &[Text], are_copies: bool) -> Lowered<Lambda> {
    let mut lowerer = Lowerer::new(None);
    let assigned = lowerer.assigned.insert(HashSet::new());
    statements
        .iter()
        .for_each(|statement| checked::collect_assigned(statement, assigned));
    let params = names.iter().map(|name| lowerer.scopes.declare(name, true));
    let params: Vec<Var> = std::iter::once(lowerer.receiver.var)
        .chain(params)
        .collect();
    for name in names {
        lowerer
            .scopes
            .amend(name, |local| local.is_copy = are_copies);
    }
    let at = At(Span::default());
    let body = at.block(
        lowerer.home,
        lowerer.statements(statements, Use::Value, at)?,
    );
    Ok(Lambda::new(symbol!("<top>"), params, body))
}

/// Compiles a method of the built-in library.
pub fn library_method(
    selector: &str,
    body: &Arc<Block>,
    source: &Arc<Source>,
    receiver: Specialised,
) -> Lowered<&'static Routine> {
    Ok(link(compile(
        &Lowerer::new(Some(receiver)).method(selector, body)?,
        source,
    )?))
}

/// Whether anything looks at an expression's value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Value,
    Effect,
}

/// What `self` is at the place being lowered.
#[derive(Clone, Copy)]
struct Receiver {
    var: Var,
    used: bool,
}

impl Receiver {
    fn new(var: Var) -> Receiver {
        Receiver { var, used: false }
    }
}

struct Lowerer {
    scopes: scope::Scopes,
    receiver: Receiver,
    /// Where `^^` goes.
    home: Label,
    /// Where `^` goes.
    block: Label,
    /// The enclosing blocks and methods that are declared to give a Double.
    giving_doubles: Vec<Label>,
    /// Set while lowering the built-in library.
    library: Option<Specialised>,
    /// The library always means the built-in methods, so for it there are none.
    overrides: Overrides,
    /// How many more blocks may be lowered twice, once in line and once as a closure, around one place.
    copies_left: u8,
    /// Every name that the unit assigns, if that is known.
    assigned: Option<HashSet<Text>>,
    type_variables: Vec<Text>,
    type_variables_by_class: HashMap<Text, Vec<Text>>,
}

impl Lowerer {
    fn new(library: Option<Specialised>) -> Lowerer {
        let home = Label::fresh();
        Lowerer {
            scopes: scope::Scopes::new(),
            receiver: Receiver::new(Var::fresh()),
            home,
            block: home,
            giving_doubles: Vec::new(),
            library,
            overrides: match library {
                Some(_) => Overrides::NONE,
                None => Overrides::known(),
            },
            copies_left: if library.is_some() { 0 } else { 2 },
            assigned: None,
            type_variables: Vec::new(),
            type_variables_by_class: HashMap::new(),
        }
    }

    fn statements(&mut self, statements: &[tree::Expr], usage: Use, at: At) -> Lowered {
        let mut steps = Vec::with_capacity(statements.len());
        self.append(statements, usage, &mut steps)?;
        Ok(at.sequence(steps))
    }

    /// Lowers statements straight into a sequence, where what they declare stays in scope.
    fn append(
        &mut self,
        statements: &[tree::Expr],
        usage: Use,
        steps: &mut Vec<Expr>,
    ) -> Lowered<()> {
        for (index, statement) in statements.iter().enumerate() {
            let usage = if index + 1 == statements.len() {
                usage
            } else {
                Use::Effect
            };
            let at = At(statement.span);
            if self.scopes.is_configuring() {
                self.bind_conditional_fields(statement, steps);
            }
            match &statement.kind {
                Kind::Declare {
                    mutable,
                    targets,
                    annotation,
                    value,
                } => {
                    self.declaration(*mutable, targets, annotation.as_deref(), value, steps)?;
                }
                Kind::Assign { targets, value } => self.assignment(targets, value, at, steps)?,
                _ => steps.push(self.lower(statement, usage)?),
            }
        }
        Ok(())
    }

    fn value(&mut self, expr: &tree::Expr) -> Lowered {
        self.lower(expr, Use::Value)
    }

    fn values(&mut self, exprs: &[tree::Expr]) -> Lowered<Vec<Expr>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    fn lower(&mut self, expr: &tree::Expr, usage: Use) -> Lowered {
        let at = At(expr.span);
        Ok(match &expr.kind {
            Kind::Nil => at.nil(),
            Kind::Boolean(value) => at.bool(*value),
            Kind::Integer(value) => at.int(*value),
            Kind::Double(value) => at.float(*value),
            Kind::String(text) if self.shares_strings() => at.text(&**text),
            Kind::String(text) => at.native(&classes::UNSHARE, [at.text(&**text)]),
            Kind::Symbol(name) => at.symbol(Symbol::new(name)),
            Kind::Regex(pattern) => regexes::literal(pattern, at),
            Kind::Template(parts) if parts.is_empty() => at.text(""),
            Kind::Template(parts) => at.operate(Operator::Concat, self.values(parts)?),
            Kind::Group(statements) => {
                self.scoped(|this| this.statements(statements, usage, at))?
            }
            Kind::List(items) => at.list(self.values(items)?),
            Kind::Set(items) => at.native(&maps::SET_LITERAL, [at.list(self.values(items)?)]),
            Kind::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((self.value(key)?, self.value(value)?)));
                at.dict(entries.collect::<Lowered<_>>()?, &maps::MAP_LITERAL)
            }
            Kind::Block(block) => self.closure(block, false)?,
            Kind::This => self.this(at),
            Kind::Name(name) => self.read(name, at),
            Kind::Send(send) => self.send(send, usage)?,
            Kind::And(left, right) => at.and(Truth::Lenient, self.value(left)?, self.value(right)?),
            Kind::Or(left, right) => at.or(Truth::Lenient, self.value(left)?, self.value(right)?),
            Kind::DefineClass {
                name,
                parent,
                type_variables,
                body,
            } => self.define_class(name, parent.as_ref(), type_variables, body, at)?,
            Kind::DefineConstant { name, value } => self.define_constant(name, value, at)?,
            Kind::DefineMethod {
                selector,
                overrides,
                body,
            } => self.define_method(selector, *overrides, body, at)?,
            Kind::Extend { target, body } => self.extend(target, body, at)?,
            Kind::Declare { .. } | Kind::Assign { .. } => {
                self.statements(std::slice::from_ref(expr), usage, at)?
            }
            Kind::BlockReturn(value) => self.block_return(value, at)?,
            Kind::MethodReturn(value) => {
                self.scopes
                    .obstruct_within_method("returns from its method with `^^`");
                at.leave(self.home, self.result(self.home, value)?)
            }
            Kind::Use(unit) => at.native(&units::USE, [at.data(Box::leak(unit.clone()))]),
        })
    }

    fn this(&mut self, at: At) -> Expr {
        self.receiver.used = true;
        at.get(self.receiver.var)
    }

    fn read(&mut self, name: &Name, at: At) -> Expr {
        match name {
            Name::Field(field) => at.field(self.this(at), Symbol::new(field)),
            Name::Plain(name) if let Some(local) = self.scopes.resolve(name) => {
                checked::read(local, at)
            }
            Name::Plain(name) | Name::Global(name) => at.global(global(name)),
        }
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.open();
        let lowered = lower(self);
        self.scopes.close();
        lowered
    }

    /// Lowers with `self` standing for `var`, and says whether that was used.
    fn with_receiver<T>(
        &mut self,
        var: Var,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<(T, bool)> {
        let outer = std::mem::replace(&mut self.receiver, Receiver::new(var));
        let lowered = lower(self)?;
        Ok((lowered, std::mem::replace(&mut self.receiver, outer).used))
    }
}
