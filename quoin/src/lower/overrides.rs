//! The sends that are compiled to jumps or tests unless the program defines a method of that name.
//!
//! A guard at each site would need the blocks as closures, and so put every variable that they assign in a
//! cell. Instead each unit is searched for such definitions, with the units that it uses, before it is lowered.
//! The same search finds methods that are given to one object, which a String shared by a literal cannot hold.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use shared_runtime::code::Operator;

use super::Lowerer;
use super::sends::operator_for;
use crate::syntax::tree::{Block, Expr, Kind, Name, Use};

/// Stands for any method that may belong to one object.
const OWN_METHOD: &str = "<--";
const WATCHED: [&str; 9] = [
    "if:", "else:", "if:else:", "defined?", "==:", "!=:", "..:", "new:", OWN_METHOD,
];

/// A bit for each of `WATCHED` that any unit in this process defines.
static DEFINED: AtomicU32 = AtomicU32::new(0);

/// A bit for each `Operator` that any unit in this process defines on String or Symbol.
static TEXT_OPERATORS: AtomicU64 = AtomicU64::new(0);

fn operator_bit(operator: Operator) -> u64 {
    1 << operator as u32
}

/// Records the operators that the body of `String <-- { … }` defines. The other classes with fast paths are sealed.
fn note_text_operators(target: &Expr, body: &Block) {
    let Kind::Name(Name::Plain(class) | Name::Global(class)) = &target.kind else {
        return;
    };
    if !matches!(&**class, "String" | "Symbol") {
        return;
    }
    for statement in &body.body {
        if let Kind::DefineMethod { selector, .. } = &statement.kind
            && let Some(operator) = operator_for(selector)
        {
            TEXT_OPERATORS.fetch_or(operator_bit(operator), Ordering::Relaxed);
        }
    }
}

fn bit(selector: &str) -> u32 {
    WATCHED
        .iter()
        .position(|&watched| watched == selector)
        .map_or(0, |index| 1 << index)
}

/// Whether this is written the way that a class or a metaclass is.
fn names_class(target: &Expr) -> bool {
    match &target.kind {
        Kind::Name(Name::Plain(name)) => name.starts_with(char::is_uppercase),
        Kind::Name(Name::Global(_)) => true,
        Kind::Send(send) => matches!(&*send.selector, "meta" | "class"),
        _ => false,
    }
}

/// Records the watched selectors that `expr` defines, and collects its `use` statements.
pub fn note_overrides(expr: &Expr, uses: &mut Vec<Use>) {
    search(expr, false, uses);
}

fn search(expr: &Expr, in_class: bool, uses: &mut Vec<Use>) {
    let in_class = match &expr.kind {
        Kind::DefineMethod { selector, .. } => {
            DEFINED.fetch_or(
                bit(selector) | if in_class { 0 } else { bit(OWN_METHOD) },
                Ordering::Relaxed,
            );
            false
        }
        Kind::DefineClass { .. } => true,
        Kind::Extend { target, body } => {
            note_text_operators(target, body);
            names_class(target)
        }
        Kind::Block(_) => false,
        Kind::Use(unit) => return uses.push(Use::clone(unit)),
        _ => in_class,
    };
    expr.kind
        .each_child(&mut |child| search(child, in_class, uses));
}

impl Lowerer {
    /// Whether `selector` can only mean the built-in method.
    pub(super) fn is_standard(&self, selector: &str) -> bool {
        self.library.is_some() || DEFINED.load(Ordering::Relaxed) & bit(selector) == 0
    }

    /// Whether an operator's instruction may be used. Its fast path would pass over a method of String or Symbol.
    pub(super) fn has_fast_path(&self, operator: Operator) -> bool {
        self.library.is_some()
            || TEXT_OPERATORS.load(Ordering::Relaxed) & operator_bit(operator) == 0
    }

    /// Whether a string literal may give the same object each time.
    pub(super) fn shares_strings(&self) -> bool {
        self.is_standard(OWN_METHOD)
    }
}
