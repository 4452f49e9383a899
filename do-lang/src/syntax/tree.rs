//! The syntax tree. Names borrow from the source text.

pub use shared_runtime::source::Name;
use shared_runtime::source::{Span, Spanned};

pub type Block<'s> = Vec<Stmt<'s>>;

pub type Stmt<'s> = Spanned<StmtKind<'s>>;

#[derive(Debug)]
pub enum StmtKind<'s> {
    Expr(Expr<'s>),
    /// Both `let` and `bind`.
    Let {
        public: bool,
        pattern: Pattern<'s>,
        value: Expr<'s>,
    },
    /// The target is a name, a field or an index.
    Assign {
        target: Expr<'s>,
        value: Expr<'s>,
    },
    Def(Box<Def<'s>>),
    Class(Box<Class<'s>>),
    Import(Vec<Import<'s>>),
    While(Box<Branch<'s, Stmt<'s>>>),
    For(Box<For<'s, Stmt<'s>>>),
    Return(Option<Expr<'s>>),
    Throw(Expr<'s>),
    Break,
    Continue,
}

pub type Expr<'s> = Spanned<ExprKind<'s>>;

#[derive(Debug)]
pub enum ExprKind<'s> {
    Nil,
    Bool(bool),
    Number(Number),
    /// A number written as a command's argument or in vertical data, which remembers its spelling.
    Spelled(Number, &'s str),
    Str(String),
    Bin(Vec<u8>),
    Sym(&'s str),
    Name(&'s str),
    Concat(Joining, Vec<Expr<'s>>),
    Array(Vec<Item<'s>>),
    Dict(Vec<Item<'s>>),
    Unary(UnaryOp, Box<Expr<'s>>),
    Binary(BinaryOp, Box<Expr<'s>>, Box<Expr<'s>>),
    Field(Box<Expr<'s>>, Member<'s>),
    Index(Box<Expr<'s>>, Box<Expr<'s>>),
    /// A call is `open` while a following `$` would add an argument to it, as in `(f a $ b)`.
    Call {
        callee: Box<Expr<'s>>,
        args: Vec<Item<'s>>,
        open: bool,
    },
    Lambda(Box<Function<'s>>),
    If(If<'s, Stmt<'s>>),
    Try(Box<Try<'s>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

/// How the parts of a concatenation are converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joining {
    /// A quoted or here string, by `str`.
    Str,
    /// A bare word, by `verbatim`.
    Verbatim,
    /// A binary string, from the bytes of strings.
    Bin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    /// An omitted bound is nil.
    Range,
    BitOr,
    BitXor,
    BitAnd,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Quotient,
    Remainder,
}

/// What follows a dot, or the name of a `def`.
#[derive(Clone, Copy, Debug)]
pub struct Member<'s> {
    pub name: Name<'s>,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// `.name`
    Plain,
    /// `.#name`
    Private,
    /// `.(name)`
    Special,
}

/// One entry of an argument list, an array or a dict.
#[derive(Debug)]
pub enum Item<'s> {
    Positional(Expr<'s>),
    Keyed(Name<'s>, Expr<'s>),
    /// A computed key and its value.
    Pair(Expr<'s>, Expr<'s>),
    Spread(Expr<'s>),
    If(If<'s, Item<'s>>),
    For(Box<For<'s, Item<'s>>>),
}

/// A conditional over statements or items.
#[derive(Debug)]
pub struct If<'s, T> {
    pub branches: Vec<Branch<'s, T>>,
    pub otherwise: Option<Vec<T>>,
}

/// A body that runs when a value is true, or matches the pattern.
#[derive(Debug)]
pub struct Branch<'s, T> {
    pub pattern: Option<Pattern<'s>>,
    pub value: Expr<'s>,
    pub body: Vec<T>,
}

#[derive(Debug)]
pub struct For<'s, T> {
    pub pattern: Pattern<'s>,
    /// Without one, the loop reads the strand's input.
    pub source: Option<Expr<'s>>,
    pub body: Vec<T>,
}

#[derive(Debug)]
pub struct Try<'s> {
    pub body: Block<'s>,
    pub handlers: Vec<Handler<'s>>,
    pub finally: Option<Block<'s>>,
}

#[derive(Debug)]
pub struct Handler<'s> {
    pub class: Option<Expr<'s>>,
    pub name: Name<'s>,
    pub body: Block<'s>,
}

/// A function's parameters, or the left side of a destructuring.
#[derive(Debug, Default)]
pub struct Pattern<'s> {
    pub params: Vec<Param<'s>>,
    pub rest: Option<Rest<'s>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Param<'s> {
    /// A constant; positional parameters have none.
    pub key: Option<Expr<'s>>,
    pub name: Name<'s>,
    pub default: Option<Expr<'s>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Rest<'s> {
    Ignored,
    Named(Name<'s>),
}

#[derive(Debug)]
pub struct Function<'s> {
    pub params: Pattern<'s>,
    pub body: Block<'s>,
}

#[derive(Debug)]
pub struct Def<'s> {
    pub decorators: Vec<Expr<'s>>,
    pub public: bool,
    pub name: Member<'s>,
    pub function: Function<'s>,
}

#[derive(Debug)]
pub struct Class<'s> {
    pub decorators: Vec<Expr<'s>>,
    pub public: bool,
    pub name: Name<'s>,
    pub parents: Vec<Expr<'s>>,
    pub fields: Vec<Fields<'s>>,
    pub methods: Vec<Def<'s>>,
}

/// One `field` line. Its default is evaluated afresh for each name.
#[derive(Debug)]
pub struct Fields<'s> {
    pub public: bool,
    pub names: Vec<Name<'s>>,
    pub default: Option<Expr<'s>>,
}

#[derive(Debug)]
pub struct Import<'s> {
    /// The parts of the module's dotted name; never empty.
    pub path: Vec<Name<'s>>,
    pub binds: Imported<'s>,
}

#[derive(Debug)]
pub enum Imported<'s> {
    /// The first part of the path.
    Module,
    Renamed(Name<'s>),
    /// Exported names, each with its local name.
    Items(Vec<(Name<'s>, Name<'s>)>),
}

impl ExprKind<'_> {
    pub fn is_constant(&self) -> bool {
        use ExprKind::*;
        matches!(
            self,
            Nil | Bool(_) | Number(_) | Spelled(..) | Str(_) | Bin(_) | Sym(_)
        )
    }
}

pub fn variable(name: Name<'_>) -> Expr<'_> {
    Expr::new(ExprKind::Name(name.text), name.span)
}

pub fn as_statement(expr: Expr<'_>) -> Stmt<'_> {
    Stmt {
        span: expr.span,
        kind: StmtKind::Expr(expr),
    }
}

impl Item<'_> {
    /// Whether a key is written here, which makes vertical data a dict.
    pub fn has_key(&self) -> bool {
        match self {
            Item::Positional(_) | Item::Spread(_) => false,
            Item::Keyed(..) | Item::Pair(..) => true,
            Item::If(choice) => {
                let bodies = choice
                    .branches
                    .iter()
                    .map(|branch| &branch.body)
                    .chain(&choice.otherwise);
                bodies.flatten().any(Item::has_key)
            }
            Item::For(each) => each.body.iter().any(Item::has_key),
        }
    }
}

impl<'s> Pattern<'s> {
    /// A lone name binds the whole value instead of destructuring it.
    pub fn lone_name(&self) -> Option<Name<'s>> {
        match (self.params.as_slice(), self.rest) {
            (
                [
                    Param {
                        key: None,
                        name,
                        default: None,
                    },
                ],
                None,
            ) => Some(*name),
            _ => None,
        }
    }

    /// Every name that the pattern binds, in order.
    pub fn names(&self) -> impl Iterator<Item = Name<'s>> {
        let rest = match self.rest {
            Some(Rest::Named(name)) => Some(name),
            _ => None,
        };
        self.params.iter().map(|param| param.name).chain(rest)
    }
}
