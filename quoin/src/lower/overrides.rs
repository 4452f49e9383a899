//! The sends that are compiled to jumps or tests unless the program defines a method of that name.
//!
//! A guard at each site would need the blocks as closures, and so put every variable that they assign in a
//! cell. Instead each unit is searched for such definitions, with the units that it uses, before it is lowered.

use std::sync::atomic::{AtomicU32, Ordering};

use super::Lowerer;
use crate::syntax::tree::{Expr, Kind, Use};

const WATCHED: [&str; 8] = ["if:", "else:", "if:else:", "defined?", "==:", "!=:", "..:", "new:"];

/// A bit for each of `WATCHED` that any unit in this process defines.
static DEFINED: AtomicU32 = AtomicU32::new(0);

fn bit(selector: &str) -> u32 {
    WATCHED.iter().position(|&watched| watched == selector).map_or(0, |index| 1 << index)
}

/// Records the watched selectors that `expr` defines, and collects its `use` statements.
pub fn note_overrides(expr: &Expr, uses: &mut Vec<Use>) {
    match &expr.kind {
        Kind::DefineMethod { selector, .. } => _ = DEFINED.fetch_or(bit(selector), Ordering::Relaxed),
        Kind::Use(unit) => uses.push(Use::clone(unit)),
        _ => {}
    }
    expr.kind.each_child(&mut |child| note_overrides(child, uses));
}

impl Lowerer {
    /// Whether `selector` can only mean the built-in method.
    pub(super) fn is_standard(&self, selector: &str) -> bool {
        self.library.is_some() || DEFINED.load(Ordering::Relaxed) & bit(selector) == 0
    }
}
