//! The syntax tree. Operators, `^>`, user literals and placeholders all appear as the sends they stand for.

use std::sync::{Arc, OnceLock};

use shared_runtime::source::Span;

pub type Text = Arc<str>;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Kind,
    pub span: Span,
    /// The longest path to a leaf, which the parser bounds so that passes may recurse.
    height: u32,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Nil,
    Boolean(bool),
    Integer(i64),
    Double(f64),
    String(Text),
    Symbol(Text),
    Regex(Text),
    /// `%'…%{…}…'`: the parts are rendered and joined.
    Template(Vec<Expr>),
    /// The statements of one `%{…}`, in a scope of their own.
    Group(Vec<Expr>),
    List(Vec<Expr>),
    Set(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Block(Arc<Block>),

    /// `self`, written or implied by a leading dot.
    This,
    Name(Name),
    Send(Box<Send>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),

    /// `Name <- { … }` or `Parent <- Name <- { … }`.
    DefineClass {
        name: Text,
        parent: Option<Text>,
        /// As in `Stack(T) <- { … }`.
        type_variables: Vec<Text>,
        body: Arc<Block>,
    },
    /// `Name <- value`.
    DefineConstant {
        name: Text,
        value: Box<Expr>,
    },
    /// `selector -> { … }`, or with `-->` when the selector must exist already.
    DefineMethod {
        selector: Text,
        overrides: bool,
        body: Arc<Block>,
    },
    /// `target <-- { … }`.
    Extend {
        target: Box<Expr>,
        body: Arc<Block>,
    },

    // The rest occur only as statements.
    Declare {
        mutable: bool,
        targets: Vec<Target>,
        annotation: Option<Box<Type>>,
        value: Box<Expr>,
    },
    Assign {
        targets: Vec<Target>,
        value: Box<Expr>,
    },
    /// `^ value`.
    BlockReturn(Box<Expr>),
    /// `^^ value`.
    MethodReturn(Box<Expr>),
    Use(Box<Use>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    /// A local if one is in scope, and otherwise a global.
    Plain(Text),
    /// `@name`, without the sigil.
    Field(Text),
    /// `[A/B]Name` as written. `[/]Name` is held as `Name`.
    Global(Text),
}

#[derive(Clone, Debug)]
pub struct Send {
    pub receiver: Expr,
    /// A run of one keyword, as in `catch:catch:`, is `catch+:` with a List for its argument.
    pub selector: Text,
    pub arguments: Vec<Expr>,
    /// The operator or first keyword, which is where errors point.
    pub site: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub name: Option<Text>,
    pub parameters: Vec<Parameter>,
    pub returns: Option<Type>,
    pub guard: Option<Arc<Block>>,
    /// The names after `-` in the header.
    pub locals: Vec<Parameter>,
    pub body: Vec<Expr>,
    pub span: Span,
    pub has_method_return: OnceLock<bool>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// `_` for an ignored parameter. In a class's header it names a field.
    pub name: Text,
    pub annotation: Option<Type>,
    pub span: Span,
}

/// `Integer`, `[IO]File?`, `Map(String List(Integer))` or `Block(Integer ^Boolean)`.
#[derive(Clone, Debug)]
pub struct Type {
    pub name: Text,
    pub arguments: Vec<Type>,
    pub returns: Option<Box<Type>>,
}

/// One place on the left of `=`. A lone `One` or `Ignore` takes the whole value; anything else destructures.
#[derive(Clone, Debug)]
pub enum Target {
    One(Name, Span),
    Ignore,
    /// `*name`, or `*_`.
    Rest(Option<Name>, Span),
    Nested(Vec<Target>),
}

/// `use package:some/path`, where a last part of `*` means every unit in the folder.
#[derive(Clone, Debug)]
pub struct Use {
    pub package: Option<Text>,
    pub path: String,
    pub glob: bool,
}

impl Name {
    pub fn text(&self) -> &str {
        let (Name::Plain(text) | Name::Field(text) | Name::Global(text)) = self;
        text
    }
}

impl Expr {
    pub fn new(kind: Kind, span: Span) -> Expr {
        let mut below = 0;
        kind.each_child(&mut |child| below = below.max(child.height));
        Expr {
            kind,
            span,
            height: below + 1,
        }
    }

    pub fn height(&self) -> usize {
        self.height as usize
    }

    pub fn as_block(&self) -> Option<&Arc<Block>> {
        match &self.kind {
            Kind::Block(block) => Some(block),
            _ => None,
        }
    }
}

impl Kind {
    /// Visits the expressions directly below, in the order of evaluation, those inside blocks included.
    pub fn each_child<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match self {
            Kind::Nil | Kind::Boolean(_) | Kind::Integer(_) | Kind::Double(_) => {}
            Kind::String(_) | Kind::Symbol(_) | Kind::Regex(_) => {}
            Kind::This | Kind::Name(_) | Kind::Use(_) => {}
            Kind::Template(items) | Kind::Group(items) | Kind::List(items) | Kind::Set(items) => {
                items.iter().for_each(visit);
            }
            Kind::Map(entries) => entries
                .iter()
                .flat_map(|(key, value)| [key, value])
                .for_each(visit),
            Kind::Block(body)
            | Kind::DefineClass { body, .. }
            | Kind::DefineMethod { body, .. } => {
                body.each_child(visit);
            }
            Kind::Extend { target, body } => {
                visit(target);
                body.each_child(visit);
            }
            Kind::Send(send) => {
                visit(&send.receiver);
                send.arguments.iter().for_each(visit);
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                visit(left);
                visit(right);
            }
            Kind::DefineConstant { value, .. }
            | Kind::Declare { value, .. }
            | Kind::Assign { value, .. }
            | Kind::BlockReturn(value)
            | Kind::MethodReturn(value) => visit(value),
        }
    }
}

impl Block {
    /// Whether it holds a `^^`, other than in a method that it defines.
    pub fn returns_from_method(&self) -> bool {
        *self.has_method_return.get_or_init(|| {
            let mut pending: Vec<&Expr> = self.body.iter().collect();
            while let Some(expr) = pending.pop() {
                match &expr.kind {
                    Kind::MethodReturn(_) => return true,
                    Kind::DefineMethod { .. } => {}
                    other => other.each_child(&mut |child| pending.push(child)),
                }
            }
            false
        })
    }

    fn each_child<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        if let Some(guard) = &self.guard {
            guard.each_child(visit);
        }
        self.body.iter().for_each(visit);
    }
}
