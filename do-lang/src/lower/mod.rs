//! From Do's syntax tree to the runtime's core language.
//!
//! Names are resolved on the way. What the library provides is bound here, at compile time, so that
//! `strand.put x` is one direct call.

mod call;
mod class;
mod control;
mod expression;
mod lint;
mod pattern;
mod scope;
mod statement;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use shared_runtime::code::{
    At, Constant, Expr, Global, Label, Lambda, Operator, Symbol, Truth, Var,
};
use shared_runtime::source::{Diagnostic, Span};

use crate::library::{self, Module, primitives};
use crate::options::Preloaded;
use crate::syntax::tree::{self, StmtKind};
use class::Privates;
use scope::Scopes;

type Lowered<T = Expr> = Result<T, Diagnostic>;

const TRUTH: Truth = Truth::Emptiness;

/// Marks an `(init)` that gives back its receiver, so that a call to its class can go straight to it.
pub struct ReturnsReceiver;

/// The global that each name stands for.
pub type Declared = HashMap<Symbol, Global>;

#[derive(Clone, Copy)]
pub enum Unit<'s> {
    Script,
    /// A script that sees these names from the entries before it, and whose own outlive it.
    Entry(&'s Declared),
    /// Gives the module that has this name.
    Module(&'s str),
    /// One declaration of a built-in module, whose value it gives. It may use that module's private names,
    /// and those of `std`.
    Library(&'static Module),
}

struct Lowerer<'s> {
    unit: Unit<'s>,
    /// Keeps this file's globals and private members apart from every other's.
    home: Symbol,
    scopes: Scopes<'s>,
    frames: Vec<Frame>,
    /// The private members of the class being lowered.
    privates: Privates<'s>,
    /// Whether a block here would be part of a call's argument.
    in_argument: bool,
    /// How many functions there have been, which numbers the `do` blocks.
    functions: usize,
    /// Each public name, and its global's name.
    exports: Vec<(&'s str, Symbol)>,
    /// In an entry, the latest global of each name.
    declared: Declared,
    /// Loads what the prelude provides only at run time.
    preamble: Vec<Expr>,
    preloaded: &'s [Preloaded],
    /// Built-in names that the file assigns to, and which therefore cannot be bound at compile time.
    reassigned: HashSet<&'s str>,
    warnings: Vec<Diagnostic>,
}

/// A function that is being lowered.
struct Frame {
    name: String,
    kind: FrameKind,
    /// The `break` and `continue` targets of the enclosing loops.
    loops: Vec<(Label, Label)>,
    /// For each enclosing statement, the exits that blocks inside it take: where they land, and go on to.
    statements: Vec<Vec<(Label, Label)>>,
    /// The error and record of each enclosing `catch`.
    handling: Vec<(Var, Var)>,
}

#[derive(Clone, Copy)]
enum FrameKind {
    /// Has the label that `return` aims at.
    Def(Label),
    Block {
        is_argument: bool,
    },
}

/// Lowers a file, or a library's declaration, to a function with no parameters.
pub fn lower<'s>(
    block: &'s tree::Block<'s>,
    unit: Unit<'s>,
    preloaded: &'s [Preloaded],
    warnings: &mut Vec<Diagnostic>,
) -> Lowered<Lambda> {
    lower_declaring(block, unit, preloaded, warnings).map(|(lambda, _)| lambda)
}

/// Lowers an entry, and adds its names to those that were `declared`.
pub fn entry(
    block: &tree::Block,
    declared: &mut Declared,
    preloaded: &[Preloaded],
    warnings: &mut Vec<Diagnostic>,
) -> Lowered<Lambda> {
    let (lambda, own) = lower_declaring(block, Unit::Entry(declared), preloaded, warnings)?;
    declared.extend(own);
    Ok(lambda)
}

fn lower_declaring<'s>(
    block: &'s tree::Block<'s>,
    unit: Unit<'s>,
    preloaded: &'s [Preloaded],
    warnings: &mut Vec<Diagnostic>,
) -> Lowered<(Lambda, Declared)> {
    let mut lowerer = Lowerer::new(unit, preloaded, HashSet::new());
    let mut lambda = lowerer.file(block)?;
    if !lowerer.reassigned.is_empty() {
        lowerer = Lowerer::new(unit, preloaded, lowerer.reassigned);
        lambda = lowerer.file(block)?;
    }
    warnings.append(&mut lowerer.warnings);
    Ok((lambda, lowerer.declared))
}

/// Lowers the one `def` in a piece of the library, which may be wrapped in its `class`.
pub fn library_function<'s>(
    block: &'s tree::Block<'s>,
    module: &'static Module,
) -> Lowered<Lambda> {
    let (name, def) = match block.first().map(|stmt| &stmt.kind) {
        Some(StmtKind::Def(def)) => (format!("{}.{}", module.name, def.name.name.text), &**def),
        Some(StmtKind::Class(class)) if class.methods.len() == 1 => (
            format!("{}.{}", class.name.text, class.methods[0].name.name.text),
            &class.methods[0],
        ),
        _ => return Err(Diagnostic::error(Span::default(), "expected one function")),
    };
    Lowerer::new(Unit::Library(module), &[], HashSet::new()).def(name, def, false)
}

impl<'s> Lowerer<'s> {
    fn new(
        unit: Unit<'s>,
        preloaded: &'s [Preloaded],
        reassigned: HashSet<&'s str>,
    ) -> Lowerer<'s> {
        static FILES: AtomicUsize = AtomicUsize::new(0);
        let home = match unit {
            Unit::Library(module) => Symbol::new(module.name),
            _ => Symbol::new(&format!("<file {}>", FILES.fetch_add(1, Ordering::Relaxed))),
        };
        Lowerer {
            unit,
            home,
            scopes: Scopes::default(),
            frames: Vec::new(),
            privates: Privates::default(),
            in_argument: false,
            functions: 0,
            exports: Vec::new(),
            declared: Declared::new(),
            preamble: Vec::new(),
            preloaded,
            reassigned,
            warnings: Vec::new(),
        }
    }

    fn file(&mut self, block: &'s tree::Block<'s>) -> Lowered<Lambda> {
        let (at, end) = (At::default(), Label::fresh());
        let name = if let Unit::Module(name) = self.unit {
            format!("<module {name}>")
        } else {
            "<main>".to_owned()
        };
        self.frames
            .push(Frame::new(String::new(), FrameKind::Def(end)));
        let body = at.block(end, self.block(block, at)?);
        let body = at.sequence(std::mem::take(&mut self.preamble).into_iter().chain([body]));
        let body = match self.unit {
            Unit::Library(_) => {
                let declared = self
                    .scopes
                    .globals()
                    .map(|name| at.global(Global::new(self.home, Symbol::new(name))));
                at.sequence([body].into_iter().chain(declared))
            }
            // An error's own `(str)` can run only while the program still does.
            Unit::Script | Unit::Entry(_) => {
                let (error, record) = (Var::fresh(), Var::fresh());
                let note = self.helper(at, "_note_uncaught", [at.get(error)]);
                at.catch(
                    body,
                    error,
                    record,
                    at.sequence([note, at.rethrow(at.get(record))]),
                )
            }
            Unit::Module(name) => {
                let exports = self
                    .exports
                    .iter()
                    .flat_map(|&(public, global)| [Symbol::new(public), global]);
                let names = [Symbol::new(name), self.home].into_iter().chain(exports);
                at.sequence([
                    body,
                    at.native(
                        &primitives::MODULE,
                        [at.list(names.map(|name| at.symbol(name)))],
                    ),
                ])
            }
        };
        Ok(Lambda {
            library: self.is_library(),
            ..Lambda::new(Symbol::new(&name), [], body)
        })
    }

    fn is_library(&self) -> bool {
        matches!(self.unit, Unit::Library(_))
    }

    /// Whether a name that is declared here must be there for later entries.
    fn outlives_unit(&self) -> bool {
        matches!(self.unit, Unit::Entry(_)) && self.scopes.is_top_level()
    }

    /// The global that an earlier entry gave this name.
    fn inherited(&self, name: &str) -> Option<Global> {
        let Unit::Entry(earlier) = self.unit else {
            return None;
        };
        earlier.get(&Symbol::existing(name)?).copied()
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames
            .last_mut()
            .expect("everything is lowered inside a function")
    }

    fn warn(&mut self, span: Span, message: impl Into<String>) {
        self.warnings.push(Diagnostic::warning(span, message));
    }

    /// Calls one of the functions that `std` has for compiled code.
    fn helper(&self, at: At, name: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
        at.call(
            at.global(Global::new(
                Symbol::new(library::STD.name),
                Symbol::new(name),
            )),
            args,
        )
    }
}

impl Frame {
    fn new(name: String, kind: FrameKind) -> Frame {
        Frame {
            name,
            kind,
            loops: Vec::new(),
            statements: vec![Vec::new()],
            handling: Vec::new(),
        }
    }
}

fn is_same(at: At, value: Expr, constant: Constant) -> Expr {
    at.operate(Operator::Identical, [value, at.constant(constant)])
}
