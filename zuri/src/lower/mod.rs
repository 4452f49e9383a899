//! The syntax tree to the runtime's tree, and on to bytecode.
//!
//! This is also where the rules that need no running are enforced: scope, privacy and duplicates.

mod class;
mod expression;
mod function;
mod import;
mod loops;
mod scope;
mod statement;

use std::sync::Arc;

use foldhash::HashSet;
use shared_runtime::code::{self, At, Expr, Label, Lambda, Operator, Symbol, Truth, Var};
use shared_runtime::heap::Routine;
use shared_runtime::source::{Diagnostic, Source, Span};
use shared_runtime::symbol;
use shared_runtime::vm::link;

use crate::library::module::Module;
use crate::library::modules::os::exit;
use crate::library::show;
use crate::syntax;
use crate::syntax::tree::{Stmt, StmtKind};
use function::Role;
use scope::Scopes;

const TRUTH: Truth = Truth::Emptiness;

type Lowered<T = Expr> = Result<T, Diagnostic>;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    File,
    /// The code of `-e`, which prints its value unless that is nil.
    Expression,
    /// Gives its value, and shares its names with the entries before and after it.
    Entry,
}

/// Lowers a module's file, and notes the names that its top level `declares` or re-exports.
///
/// This recurses, so run it on the compiler's stack.
pub fn program(
    text: &str,
    module: &'static Module,
    unit: Unit,
    declares: &mut HashSet<Symbol>,
) -> Lowered<Lambda> {
    let statements = syntax::parse(text)?;
    if unit == Unit::Entry {
        let mut lowerer = Lowerer {
            scopes: Scopes::for_entry(module),
            ..Lowerer::new(module, false)
        };
        return Ok(Lambda::new(
            symbol!("@.script"),
            [],
            lowerer.top_level(&statements)?,
        ));
    }
    let mut lowerer = Lowerer::new(module, true);
    let mut body = lowerer.top_level(&statements)?;
    if lowerer.scopes.was_surprised() {
        lowerer = Lowerer::new(module, false);
        body = lowerer.top_level(&statements)?;
    }
    declares.extend(lowerer.scopes.public_names());
    let at = At::default();
    if unit == Unit::Expression {
        body = at.with(body, |value| {
            let is_nil = at.operate(Operator::Identical, [at.get(value), at.nil()]);
            at.branch(
                TRUTH,
                is_nil,
                at.nil(),
                at.native(&show::ECHO, [at.get(value)]),
            )
        });
    }
    if module.is_entry() {
        let guarded = at.finally(body, at.native(&exit::RUN_HANDLERS, []));
        body = at.sequence([guarded, at.native(&exit::FINISH, [])]);
    }
    Ok(Lambda::new(symbol!("@.script"), [], body))
}

/// Compiles one declaration of the library. A function, which is a method if it has a `receiver`, becomes
/// the routine itself. For anything else, running the routine makes the declaration and gives its value.
pub fn declaration(
    source: &Arc<Source>,
    module: &'static Module,
    receiver: bool,
) -> Lowered<&'static Routine> {
    let statements = syntax::parse(source.text())?;
    let mut lowerer = Lowerer::new(module, true);
    let lambda = match statements.as_slice() {
        [
            Stmt {
                kind: StmtKind::Function(name, function),
                ..
            },
        ] => lowerer.function(
            name.text,
            function,
            if receiver { Role::Method } else { Role::Plain },
        )?,
        _ => {
            let (at, declare) = (At::default(), lowerer.top_level(&statements)?);
            let values = lowerer
                .scopes
                .public_names()
                .map(|name| at.global(module.global(name)));
            let body = at.sequence(std::iter::once(declare).chain(values));
            Lambda {
                library: true,
                ..Lambda::new(symbol!("@.script"), [], body)
            }
        }
    };
    Ok(link(code::compile(&lambda, source)?))
}

struct Lowerer<'s> {
    module: &'static Module,
    scopes: Scopes<'s>,
    frame: Frame,
    /// How many anonymous functions have been named.
    anonymous: usize,
}

/// What the statements being lowered are inside.
#[derive(Clone, Copy, Default)]
struct Frame {
    /// Where `return` goes.
    exit: Option<Label>,
    /// Where `break` and `continue` go.
    turn: Option<(Label, Label)>,
    this: Option<Var>,
    superclass: Option<Var>,
    /// Whether this is the body of `@new` itself.
    constructing: bool,
}

impl<'s> Lowerer<'s> {
    fn new(module: &'static Module, trusting: bool) -> Lowerer<'s> {
        Lowerer {
            module,
            scopes: Scopes::new(module, trusting),
            frame: Frame::default(),
            anonymous: 0,
        }
    }

    fn top_level(&mut self, statements: &[Stmt<'s>]) -> Lowered {
        self.survey(statements)?;
        let mut steps = Vec::new();
        for statement in statements {
            self.statement(statement, &mut steps)?;
        }
        if !matches!(
            statements.last(),
            Some(Stmt {
                kind: StmtKind::Expr(_),
                ..
            })
        ) {
            steps.push(At::default().nil());
        }
        Ok(At::default().sequence(steps))
    }

    fn within<T>(
        &mut self,
        frame: Frame,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let outer = std::mem::replace(&mut self.frame, frame);
        let lowered = lower(self);
        self.frame = outer;
        lowered
    }

    /// A sequence of whatever steps `lower` adds, in a scope of their own.
    fn scoped(
        &mut self,
        span: Span,
        lower: impl FnOnce(&mut Self, &mut Vec<Expr>) -> Lowered<()>,
    ) -> Lowered {
        let mut steps = Vec::new();
        self.scopes.enter();
        lower(self, &mut steps)?;
        self.scopes.leave();
        Ok(At(span).sequence(steps))
    }
}

fn refuse<T>(span: Span, message: impl Into<String>) -> Lowered<T> {
    Err(Diagnostic::error(span, message))
}
