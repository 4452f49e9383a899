//! A compiled function, as plain data.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{ClassId, Constant, Global, Op, Param, Reg, Symbol, Var};
use crate::source::{Source, Span};

pub struct Function {
    pub name: Symbol,
    pub source: Arc<Source>,
    pub signature: Signature,
    pub library: bool,
    pub extra: Option<&'static (dyn Any + Send + Sync)>,
    /// The variables that its closures hold, in order.
    pub captured: Vec<Captured>,
    /// Every global that it or a function inside it names.
    pub globals: Vec<Global>,

    pub(crate) ops: Vec<Op>,
    /// For each instruction, its place in the source.
    pub(crate) spans: Vec<Span>,
    /// For each instruction, how many registers are in use. The collector clears the rest.
    pub(crate) live: Vec<u16>,
    pub(crate) registers: u16,
    /// Inner ones come first.
    pub(crate) handlers: Vec<Handler>,
    /// Inner ones come first.
    pub(crate) cleanups: Vec<Cleanup>,
    /// The instructions of each handler and cleanup, and the register with its `Unwind`. Inner ones come first.
    pub(crate) in_hand: Vec<(Range<u32>, Reg)>,
    /// Where the enclosing frame keeps each captured variable.
    pub(crate) captures_from: Vec<CaptureFrom>,

    // Linking moves these three into the instructions.
    pub(crate) constants: Vec<Constant>,
    pub(crate) key_lists: Vec<Vec<Constant>>,
    pub(crate) children: Vec<Function>,
}

/// A `finally` block. A cancellation waits until it has ended.
#[derive(Clone, Debug)]
pub(crate) struct Cleanup {
    pub code: Range<u32>,
    /// Holds the `Unwind` that it is running for, if there is one.
    pub reason: Reg,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub params: Vec<Param>,
    pub rest: Option<ClassId>,
    pub strict: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Captured {
    pub var: Var,
    /// Whether the closure holds the variable's cell, rather than a copy of its value.
    pub in_cell: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum CaptureFrom {
    Register(Reg),
    Capture(u16),
}

#[derive(Clone, Debug)]
pub struct Handler {
    pub covers: Range<u32>,
    pub kind: HandlerKind,
    pub target: u32,
    /// Receives the `Unwind`, or the value of a non-local exit.
    pub register: Reg,
}

#[derive(Clone, Copy, Debug)]
pub enum HandlerKind {
    /// Stops thrown values.
    Catch,
    /// Stops everything.
    Finally,
    /// Stops an exit aimed at the token in this register. Anything else that passes expires the token.
    Exit(Reg),
}

impl Function {
    pub(crate) fn new(name: Symbol, source: Arc<Source>) -> Function {
        Function {
            name,
            source,
            signature: Signature::default(),
            library: false,
            extra: None,
            captured: Vec::new(),
            globals: Vec::new(),
            ops: Vec::new(),
            spans: Vec::new(),
            live: Vec::new(),
            registers: 0,
            handlers: Vec::new(),
            cleanups: Vec::new(),
            in_hand: Vec::new(),
            captures_from: Vec::new(),
            constants: Vec::new(),
            key_lists: Vec::new(),
            children: Vec::new(),
        }
    }

    /// One of the few frames that the VM makes for itself.
    pub(crate) fn assemble(name: &str, registers: u16, ops: Vec<Op>) -> Function {
        Function {
            library: true,
            spans: vec![Span::default(); ops.len()],
            live: vec![registers; ops.len()],
            ops,
            registers,
            ..Function::new(Symbol::new(name), Source::new("<runtime>", ""))
        }
    }
}

/// A listing of the function and those inside it.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {} ({} registers)", self.name, self.registers)?;
        for (index, (op, span)) in self.ops.iter().zip(&self.spans).enumerate() {
            writeln!(
                f,
                "{index:5}  line {:<4} {op:?}",
                self.source.position(span.start).line
            )?;
        }
        self.children.iter().try_for_each(|child| child.fmt(f))
    }
}
