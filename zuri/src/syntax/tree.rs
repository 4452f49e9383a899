//! The syntax tree. Names borrow from the source text.

use std::rc::Rc;

pub use shared_runtime::source::Name;
use shared_runtime::source::{Span, Spanned};

use super::token::spelled;

spelled!(BinaryOp {
    Add "+" Subtract "-" Multiply "*" Divide "/" FloorDivide "//" Remainder "%" Power "**"
    BitAnd "&" BitOr "|" BitXor "^" ShiftLeft "<<" ShiftRight ">>" ShiftRightUnsigned ">>>"
    Equal "==" NotEqual "!=" Less "<" LessEqual "<=" Greater ">" GreaterEqual ">="
});

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(
            self,
            Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
}

pub type Expr<'s> = Spanned<ExprKind<'s>>;

#[derive(Debug)]
pub enum ExprKind<'s> {
    Nil,
    Bool(bool),
    Number(f64),
    BigInt {
        digits: &'s str,
        radix: u32,
    },
    Text(Rc<str>),
    /// The literal pieces and the expressions between them, in order.
    Interpolation(Vec<Expr<'s>>),
    List(Vec<Expr<'s>>),
    Dict(Vec<(Expr<'s>, Expr<'s>)>),
    Function(Box<Function<'s>>),
    Variable(&'s str),
    This,
    Parent,
    Range(Box<Expr<'s>>, Box<Expr<'s>>),
    Member(Box<Expr<'s>>, Name<'s>),
    Index(Box<Expr<'s>>, Box<Expr<'s>>),
    Slice {
        of: Box<Expr<'s>>,
        from: Option<Box<Expr<'s>>>,
        to: Option<Box<Expr<'s>>>,
    },
    Call(Box<Expr<'s>>, Vec<Expr<'s>>),
    Unary(UnaryOp, Box<Expr<'s>>),
    Binary(BinaryOp, Box<Expr<'s>>, Box<Expr<'s>>),
    And(Box<Expr<'s>>, Box<Expr<'s>>),
    Or(Box<Expr<'s>>, Box<Expr<'s>>),
    Conditional {
        test: Box<Expr<'s>>,
        then: Box<Expr<'s>>,
        otherwise: Box<Expr<'s>>,
    },
    /// `target = value`, or `target op= value`. `x++` is `x += 1`, as it yields the new value.
    /// The target is a variable, a member or an index.
    Assign {
        target: Box<Expr<'s>>,
        op: Option<BinaryOp>,
        value: Box<Expr<'s>>,
    },
}

#[derive(Debug)]
pub struct Function<'s> {
    pub parameters: Vec<Parameter<'s>>,
    /// Whether the last parameter collects the remaining arguments.
    pub variadic: bool,
    /// An arrow's body is one `return`.
    pub body: Vec<Stmt<'s>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Parameter<'s> {
    pub name: Name<'s>,
    pub annotation: Option<Annotation<'s>>,
}

/// `?A|b.C`: each alternative is a built-in type's name, or the path to a class.
#[derive(Debug)]
pub struct Annotation<'s> {
    pub optional: bool,
    pub alternatives: Vec<Vec<Name<'s>>>,
}

pub type Stmt<'s> = Spanned<StmtKind<'s>>;

#[derive(Debug)]
pub enum StmtKind<'s> {
    Expr(Expr<'s>),
    Echo(Expr<'s>),
    Variables(Vec<Variable<'s>>),
    Function(Name<'s>, Box<Function<'s>>),
    Class(Box<Class<'s>>),
    Import(Box<Import<'s>>),
    Block(Vec<Stmt<'s>>),
    /// An `if` and each `else if` after it.
    If {
        branches: Vec<(Expr<'s>, Stmt<'s>)>,
        otherwise: Option<Box<Stmt<'s>>>,
    },
    /// `while` and `iter`.
    Loop(Box<Loop<'s>>),
    DoWhile {
        body: Box<Stmt<'s>>,
        test: Expr<'s>,
    },
    For(Box<For<'s>>),
    Using {
        subject: Expr<'s>,
        arms: Vec<(Vec<Expr<'s>>, Stmt<'s>)>,
        default: Option<Box<Stmt<'s>>>,
    },
    Catch {
        body: Vec<Stmt<'s>>,
        error: Option<Name<'s>>,
        handler: Option<Vec<Stmt<'s>>>,
    },
    Assert {
        test: Expr<'s>,
        message: Option<Box<Expr<'s>>>,
    },
    Raise(Expr<'s>),
    Return(Option<Expr<'s>>),
    Break,
    Continue,
}

/// A variable or a field. Its annotation is never checked, so it is not kept.
#[derive(Debug)]
pub struct Variable<'s> {
    pub name: Name<'s>,
    pub value: Option<Expr<'s>>,
    pub constant: bool,
}

#[derive(Debug)]
pub struct Loop<'s> {
    pub variables: Vec<Variable<'s>>,
    pub test: Option<Expr<'s>>,
    pub updates: Vec<Expr<'s>>,
    pub body: Stmt<'s>,
}

#[derive(Debug)]
pub struct For<'s> {
    pub key: Option<Name<'s>>,
    pub value: Name<'s>,
    pub iterable: Expr<'s>,
    pub body: Stmt<'s>,
}

#[derive(Debug)]
pub struct Class<'s> {
    pub name: Name<'s>,
    pub base: Base<'s>,
    pub members: Vec<Member<'s>>,
}

#[derive(Debug)]
pub enum Base<'s> {
    None,
    /// `class A < Parent`
    Inherits(Expr<'s>),
    /// `class A > Target`
    Extends(Expr<'s>),
}

#[derive(Debug)]
pub struct Member<'s> {
    pub is_static: bool,
    pub kind: MemberKind<'s>,
}

#[derive(Debug)]
pub enum MemberKind<'s> {
    Field(Variable<'s>),
    Method(Name<'s>, Function<'s>),
}

#[derive(Debug)]
pub struct Import<'s> {
    /// Whether `@` makes the imported names part of this module.
    pub exported: bool,
    /// For a relative import, how many folders above the importing file's it starts.
    pub ascent: Option<usize>,
    /// Never empty.
    pub path: Vec<Name<'s>>,
    pub binding: Binding<'s>,
}

#[derive(Debug)]
pub enum Binding<'s> {
    /// The module itself, under this name.
    Module(Name<'s>),
    Members(Vec<Name<'s>>),
    Everything,
}
