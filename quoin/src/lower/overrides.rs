//! Finds the built-in methods that a program overrides, so that sends of them are not compiled in line.
//!
//! A guard at each site would need the blocks as closures, and so put every variable that they assign in a
//! cell. Instead each unit is searched for such definitions, with the units that it uses, before it is lowered.
//! A definition that is found later is too late for the code before it. `library::overriding` raises for that.

use parking_lot::Mutex;
use shared_runtime::code::Operator;

use super::Lowerer;
use super::sends::operator_for;
use crate::syntax::tree::{Block, Expr, Kind, Name, Send, Use};

/// Stands for any method that may belong to one object, which a String shared by a literal cannot hold.
const OWN_METHOD: &str = "<--";
const WATCHED: [&str; 9] = [
    "if:", "else:", "if:else:", "defined?", "==:", "!=:", "..:", "new:", OWN_METHOD,
];
/// These become identity tests, as in `x == nil`, and so cannot notice a receiver that defines them.
pub const IDENTITY_TESTS: [&str; 3] = ["defined?", "==:", "!=:"];
/// Numbers and Strings inherit these from Object.
pub const INHERITED_OPERATORS: [&str; 4] = ["!=:", "<=:", ">:", ">=:"];

/// What all the source so far in this process defines.
static KNOWN: Mutex<Overrides> = Mutex::new(Overrides::NONE);
/// The part of that which was found before any code that it affects was compiled.
static KNOWN_AT_START: Mutex<Overrides> = Mutex::new(Overrides::NONE);

/// Whether some source is the first to run in its isolate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Timing {
    First,
    Later,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Overrides {
    /// A bit for each of `WATCHED` that some class defines.
    selectors: u32,
    /// A bit for each `Operator` that is defined for a class with a fast path.
    operators: u64,
}

impl Overrides {
    pub const NONE: Overrides = Overrides {
        selectors: 0,
        operators: 0,
    };

    pub fn known() -> Overrides {
        *KNOWN.lock()
    }

    pub fn known_at_start() -> Overrides {
        *KNOWN_AT_START.lock()
    }

    /// Makes these known to all the code that is compiled from now on.
    pub fn publish(self, timing: Timing) {
        KNOWN.lock().include(self);
        if timing == Timing::First {
            KNOWN_AT_START.lock().include(self);
        }
    }

    fn include(&mut self, other: Overrides) {
        self.selectors |= other.selectors;
        self.operators |= other.operators;
    }

    pub fn has_selector(self, selector: &str) -> bool {
        self.selectors & selector_bit(selector) != 0
    }

    pub fn has_operator(self, selector: &str) -> bool {
        operator_for(selector).is_some_and(|operator| self.operators & operator_bit(operator) != 0)
    }

    /// Allows for source that cannot be searched yet. An ordinary class may well define `==:`.
    pub fn allow_for_unseen_code(&mut self) {
        for selector in IDENTITY_TESTS {
            self.selectors |= selector_bit(selector);
        }
    }

    /// Adds what a statement defines, and collects the units that it uses.
    pub fn add_from(&mut self, statement: &Expr, uses: &mut Vec<Use>) {
        self.search(statement, false, uses);
    }

    fn search(&mut self, expr: &Expr, in_class: bool, uses: &mut Vec<Use>) {
        let in_class = match &expr.kind {
            Kind::DefineMethod { selector, .. } => {
                self.selectors |= selector_bit(selector);
                if !in_class {
                    self.selectors |= selector_bit(OWN_METHOD);
                }
                false
            }
            Kind::DefineClass { .. } => true,
            Kind::Extend { target, body } => {
                self.add_operators(target, body);
                names_class(target)
            }
            Kind::Block(_) => false,
            Kind::Use(unit) => return uses.push(Use::clone(unit)),
            Kind::Send(send) if runs_unseen_code(send) => {
                self.allow_for_unseen_code();
                in_class
            }
            _ => in_class,
        };
        expr.kind
            .each_child(&mut |child| self.search(child, in_class, uses));
    }

    /// Adds the operators in `String <-- { … }` and the like. The other classes with fast paths are sealed.
    fn add_operators(&mut self, target: &Expr, body: &Block) {
        for statement in &body.body {
            let Kind::DefineMethod { selector, .. } = &statement.kind else {
                continue;
            };
            let has_fast_path = match name_in(target) {
                Some("String" | "Symbol") => true,
                Some("Object") => INHERITED_OPERATORS.contains(&&**selector),
                _ => false,
            };
            if has_fast_path && let Some(operator) = operator_for(selector) {
                self.operators |= operator_bit(operator);
            }
        }
    }
}

fn operator_bit(operator: Operator) -> u64 {
    1 << operator as u32
}

fn selector_bit(selector: &str) -> u32 {
    WATCHED
        .iter()
        .position(|&watched| watched == selector)
        .map_or(0, |index| 1 << index)
}

fn name_in(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        Kind::Name(Name::Plain(name) | Name::Global(name)) => Some(name),
        _ => None,
    }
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

/// Whether a send evaluates text, or starts a unit in a worker that may be given this program's blocks.
fn runs_unseen_code(send: &Send) -> bool {
    let keyword = send.selector.split(':').next();
    matches!(
        (name_in(&send.receiver), keyword),
        (Some("Runtime"), Some("eval"))
            | (Some("Worker" | "WorkerService"), Some("host" | "spawn"))
    )
}

impl Lowerer {
    /// Whether `selector` can only mean the built-in method.
    pub(super) fn is_standard(&self, selector: &str) -> bool {
        !self.overrides.has_selector(selector)
    }

    /// Whether an operator's instruction may be used. Its fast path would pass over the program's own method.
    pub(super) fn has_fast_path(&self, operator: Operator) -> bool {
        self.overrides.operators & operator_bit(operator) == 0
    }

    /// Whether a string literal may give the same object each time.
    pub(super) fn shares_strings(&self) -> bool {
        self.is_standard(OWN_METHOD)
    }
}
