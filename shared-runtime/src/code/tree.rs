//! The core language that every front end lowers to. Everything in it is an expression.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{ClassId, Global, Symbol};
use crate::source::Span;

/// A local variable. The compiler works out whether it lives in a register, a capture or a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(u64);

impl Var {
    pub fn fresh() -> Var {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Var(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Names a [`Node::Block`]. Its variable holds the token that non-local exits aim at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(super) Var);

impl Label {
    pub fn fresh() -> Label {
        Label(Var::fresh())
    }
}

#[derive(Clone, Debug)]
pub enum Constant {
    Nil,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    Symbol(Symbol),
    /// "No value": an omitted optional argument, or the end of a [`Node::ForEach`].
    Absent,
    /// A sentinel for a front end's private use.
    Marker(u8),
    /// Among a call's arguments, says that the next one has this key.
    Key(Symbol),
    /// A `Native` or `Routine`, which can be called, or any other data for a native to read.
    Static(&'static (dyn Any + Send + Sync)),
}

/// What counts as true, apart from `true`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Truth {
    /// Anything but a boolean goes to [`Operator::Truth`].
    Strict,
    /// Everything but nil and false.
    Lenient,
    /// Nil and the integer zero are false, other integers true; the rest go to [`Operator::Truth`].
    Emptiness,
}

/// An operation whose common cases the interpreter does itself. The rest go to `Language::operator`.
///
/// Each fast path covers only what all languages agree on. "Integers" are those of up to 50 bits, with a
/// result that fits too; "numbers" are those and floats, and a float on either side gives a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Operator {
    /// Fast for numbers.
    Add,
    /// Fast for numbers.
    Subtract,
    /// Fast for numbers, unless a negative integer times zero might be `-0`.
    Multiply,
    /// Fast for numbers with a divisor other than zero. Always gives a float.
    Divide,
    /// Like `Divide`, but two integers give an integer, truncated.
    Quotient,
    /// Fast for integers, when the left is not negative and the right is positive.
    FloorDivide,
    /// Fast for integers, when the left is not negative and the right is positive.
    Remainder,
    Power,
    /// Fast for integers, as are `BitOr` and `BitXor`.
    BitAnd,
    BitOr,
    BitXor,
    /// Fast for integers that are not negative, as is `ShiftRight`.
    ShiftLeft,
    ShiftRight,
    /// Fast for numbers, as are the other three orderings.
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    /// Fast for two strings, and for two values of which neither is an object. So is `NotEqual`.
    Equal,
    NotEqual,
    /// Whether two values are the very same. Never slow.
    Identical,
    /// One operand. Fast for floats, and integers other than zero.
    Negate,
    /// One operand. Fast for booleans.
    Not,
    /// One operand. Fast for lists and dicts.
    Count,
    /// One operand. Fast for lists, dicts and ASCII strings.
    Length,
    /// Container and key. Fast for a list's index from 0, and for a simple key that a dict has.
    GetIndex,
    /// Container, key and value. Fast for a list's index from 0, and for a dict with only simple keys.
    SetIndex,
    /// Container and value. Fast for lists, and then gives the list.
    Append,
    /// One operand, a class. Makes an instance with the class's defaults. Fast unless the class is
    /// built in or `guarded`.
    New,
    /// Any number of operands, to be joined as text. Fast for strings and integers.
    Concat,
    /// Slow path only: one operand, tested by a [`Truth`]. Must give a boolean.
    Truth,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub node: Node,
    /// What an error here points at.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Node {
    Constant(Constant),
    Get(Var),
    /// Binds a new variable, each time it runs, until the end of the `Sequence` that it is directly in.
    /// Functions in the initial value may refer to it. Gives the value.
    Let(Var, Box<Expr>),
    /// Gives the value, as do the other assignments.
    Set(Var, Box<Expr>),
    /// A global with no value goes to `Language::missing_global`.
    GetGlobal(Global),
    SetGlobal(Global, Box<Expr>),
    /// Reads an instance's field. Anything else goes to `Language::get_field`.
    GetField(Box<Expr>, Symbol),
    SetField(Box<Expr>, Symbol, Box<Expr>),
    Operate(Operator, Vec<Expr>),
    /// Whether the value's class is exactly this built-in one.
    Is(Box<Expr>, ClassId),
    List(Vec<Expr>),
    /// A dict whose keys are distinct and simple. All that it makes share one key table.
    Record(Vec<(Constant, Expr)>),
    Function(Box<Lambda>),
    Call(Box<Expr>, Vec<Expr>),
    /// Calls a member of the first argument's class.
    Send(Symbol, Vec<Expr>),

    /// Gives its last value, or nil.
    Sequence(Vec<Expr>),
    If {
        truth: Truth,
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// Gives the left value if it is false, or else the right.
    And(Truth, Box<Expr>, Box<Expr>),
    /// Gives the left value if it is true, or else the right.
    Or(Truth, Box<Expr>, Box<Expr>),
    /// Gives nil. For `break` and `continue`, put a `Block` round the loop or its body.
    While {
        truth: Truth,
        test: Box<Expr>,
        body: Box<Expr>,
    },
    /// Binds `item` afresh to each element of a list, or to what the language's `next` gives. Gives nil.
    ForEach {
        item: Var,
        source: Box<Expr>,
        body: Box<Expr>,
    },
    /// Gives its body's value, or that of a `Break`. A function's `return` is a `Block` round its body.
    Block(Label, Box<Expr>),
    /// Leaves a `Block`, running cleanups. From an inner function this is a non-local exit, which
    /// faults once the block has ended.
    Break(Label, Box<Expr>),

    Throw(Box<Expr>),
    /// Catches thrown values, but no other unwinding. `record` is bound to the `Unwind`, with its trace.
    Catch {
        body: Box<Expr>,
        error: Var,
        record: Var,
        handler: Box<Expr>,
    },
    /// Carries on with a `record` that a `Catch` bound.
    Rethrow(Box<Expr>),
    /// Runs `cleanup` however `body` ends, shielded from cancellation. Gives the body's value.
    Finally {
        body: Box<Expr>,
        cleanup: Box<Expr>,
    },
}

/// A function. A receiver, where there is one, is simply its first parameter.
#[derive(Clone, Debug)]
pub struct Lambda {
    pub name: Symbol,
    pub params: Vec<Param>,
    pub rest: Option<Rest>,
    /// Whether a wrong argument count faults. Otherwise missing ones are nil and extra ones dropped.
    pub strict: bool,
    /// Stands in for a primitive: it is left out of traces, and is not itself preempted.
    pub library: bool,
    /// Whatever the front end wants to know about the function at run time.
    pub extra: Option<&'static (dyn Any + Send + Sync)>,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub var: Var,
    /// The key by which it is passed, if not by position.
    pub key: Option<Symbol>,
    /// Whether it may be omitted, and is then `Absent`.
    pub optional: bool,
}

/// Collects the arguments that no parameter takes, keys included, as a `List` of this class.
#[derive(Clone, Copy, Debug)]
pub struct Rest {
    pub var: Var,
    pub class: ClassId,
}

impl Lambda {
    /// A function with plain positional parameters and unchecked arity.
    pub fn new(name: Symbol, params: impl IntoIterator<Item = Var>, body: Expr) -> Lambda {
        let params = params
            .into_iter()
            .map(|var| Param {
                var,
                key: None,
                optional: false,
            })
            .collect();
        Lambda {
            name,
            params,
            rest: None,
            strict: false,
            library: false,
            extra: None,
            body,
        }
    }

    pub(super) fn bound(&self) -> impl Iterator<Item = Var> {
        self.params
            .iter()
            .map(|param| param.var)
            .chain(self.rest.map(|rest| rest.var))
    }
}

impl Expr {
    /// Visits the direct subexpressions in evaluation order. A function's body is not one.
    pub fn for_each_child<'e>(&'e self, mut visit: impl FnMut(&'e Expr)) {
        match &self.node {
            Node::Constant(_) | Node::Get(_) | Node::GetGlobal(_) | Node::Function(_) => {}
            Node::Let(_, only)
            | Node::Set(_, only)
            | Node::SetGlobal(_, only)
            | Node::GetField(only, _)
            | Node::Is(only, _)
            | Node::Block(_, only)
            | Node::Break(_, only)
            | Node::Throw(only)
            | Node::Rethrow(only) => visit(only),
            Node::SetField(first, _, second)
            | Node::And(_, first, second)
            | Node::Or(_, first, second)
            | Node::While {
                test: first,
                body: second,
                ..
            }
            | Node::ForEach {
                source: first,
                body: second,
                ..
            }
            | Node::Catch {
                body: first,
                handler: second,
                ..
            }
            | Node::Finally {
                body: first,
                cleanup: second,
            } => [first, second].into_iter().for_each(|e| visit(e)),
            Node::If {
                test,
                then,
                otherwise,
                ..
            } => [test, then, otherwise].into_iter().for_each(|e| visit(e)),
            Node::Operate(_, all) | Node::List(all) | Node::Send(_, all) | Node::Sequence(all) => {
                all.iter().for_each(visit);
            }
            Node::Record(entries) => entries.iter().for_each(|(_, value)| visit(value)),
            Node::Call(callee, args) => std::iter::once(&**callee).chain(args).for_each(visit),
        }
    }
}
