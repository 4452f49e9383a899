//! What the lexer tells the parser.

use std::fmt::{self, Display, Formatter};

use super::tree::{BinaryOp, Number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'s> {
    /// Between two lines of one block.
    Newline,
    /// Opens a body, or an indented list of names.
    Indent,
    /// Opens vertical arguments or data.
    Hang,
    /// Closes an `Indent` or a `Hang`.
    Dedent,
    /// Says that the block after a `def` holds its parameters.
    Signature,
    /// Between two arguments or declared names.
    Space,

    Keyword(Keyword),
    Name(&'s str),
    /// `name:`
    Key(&'s str),
    /// `:name`
    Ditto(&'s str),
    /// `:name:`
    Sym(&'s str),
    Nil,
    Bool(bool),
    Number(Number),
    /// A whole word that is a number.
    Spelled(Number, &'s str),

    /// Literal text in a word or a string.
    Text(&'s str),
    /// A `\x` escape.
    Byte(u8),
    /// Precedes each expression in a word or a string.
    Insert,
    Quote,
    BinQuote,
    Unquote,

    Open(Bracket),
    Close(Bracket),
    /// `#[`
    Decorator,
    Operator(BinaryOp),
    Bang,
    Tilde,
    /// The low-precedence call.
    Dollar,
    /// Either side of a block's parameters.
    Bar,
    Dash,
    Dot,
    DotHash,
    Ellipsis,
    Comma,
    Colon,
    Equal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bracket {
    Round,
    Square,
    Curly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    Bind,
    Break,
    Catch,
    Class,
    Continue,
    Def,
    Do,
    Else,
    Field,
    Finally,
    For,
    If,
    Import,
    Let,
    Pub,
    Return,
    Throw,
    Try,
    While,
}

pub const KEYWORDS: [(&str, Keyword); 19] = [
    ("bind", Keyword::Bind),
    ("break", Keyword::Break),
    ("catch", Keyword::Catch),
    ("class", Keyword::Class),
    ("continue", Keyword::Continue),
    ("def", Keyword::Def),
    ("do", Keyword::Do),
    ("else", Keyword::Else),
    ("field", Keyword::Field),
    ("finally", Keyword::Finally),
    ("for", Keyword::For),
    ("if", Keyword::If),
    ("import", Keyword::Import),
    ("let", Keyword::Let),
    ("pub", Keyword::Pub),
    ("return", Keyword::Return),
    ("throw", Keyword::Throw),
    ("try", Keyword::Try),
    ("while", Keyword::While),
];

/// The punctuation of expressions. Each comes before any that is its prefix.
pub const PUNCTUATION: [(&str, Token<'static>); 29] = [
    ("...", Token::Ellipsis),
    ("..", Token::Operator(BinaryOp::Range)),
    (".#", Token::DotHash),
    (".", Token::Dot),
    (",", Token::Comma),
    ("+", Token::Operator(BinaryOp::Add)),
    ("-", Token::Operator(BinaryOp::Subtract)),
    ("*", Token::Operator(BinaryOp::Multiply)),
    ("//", Token::Operator(BinaryOp::Quotient)),
    ("/", Token::Operator(BinaryOp::Divide)),
    ("%", Token::Operator(BinaryOp::Remainder)),
    ("==", Token::Operator(BinaryOp::Equal)),
    ("!=", Token::Operator(BinaryOp::NotEqual)),
    ("<<", Token::Operator(BinaryOp::ShiftLeft)),
    ("<=", Token::Operator(BinaryOp::LessEqual)),
    ("<", Token::Operator(BinaryOp::Less)),
    (">>", Token::Operator(BinaryOp::ShiftRight)),
    (">=", Token::Operator(BinaryOp::GreaterEqual)),
    (">", Token::Operator(BinaryOp::Greater)),
    ("||", Token::Operator(BinaryOp::Or)),
    ("|", Token::Operator(BinaryOp::BitOr)),
    ("&&", Token::Operator(BinaryOp::And)),
    ("&", Token::Operator(BinaryOp::BitAnd)),
    ("^", Token::Operator(BinaryOp::BitXor)),
    ("!", Token::Bang),
    ("~", Token::Tilde),
    ("$", Token::Dollar),
    (":", Token::Colon),
    ("=", Token::Equal),
];

impl Bracket {
    pub fn opening(self) -> char {
        ['(', '[', '{'][self as usize]
    }

    pub fn closing(self) -> char {
        [')', ']', '}'][self as usize]
    }
}

impl Token<'_> {
    /// Whether an operator after this token has something on its left.
    pub fn ends_operand(self) -> bool {
        use Token::*;
        matches!(
            self,
            Name(_) | Ditto(_) | Sym(_) | Nil | Bool(_) | Number(_) | Unquote | Close(_)
        )
    }
}

impl Display for Token<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Token::Newline => f.write_str("the end of the line"),
            Token::Indent => f.write_str("an indented block"),
            Token::Hang => f.write_str("indented items"),
            Token::Dedent => f.write_str("the end of the block"),
            Token::Signature => f.write_str("parameters"),
            Token::Space => f.write_str("another word"),
            Token::Keyword(keyword) => write!(f, "`{}`", KEYWORDS[keyword as usize].0),
            Token::Name(text) | Token::Text(text) | Token::Spelled(_, text) => {
                write!(f, "`{text}`")
            }
            Token::Key(name) => write!(f, "`{name}:`"),
            Token::Ditto(name) => write!(f, "`:{name}`"),
            Token::Sym(name) => write!(f, "`:{name}:`"),
            Token::Nil => f.write_str("`nil`"),
            Token::Bool(value) => write!(f, "`{value}`"),
            Token::Number(_) => f.write_str("a number"),
            Token::Byte(_) => f.write_str("a byte escape"),
            Token::Insert => f.write_str("an expression"),
            Token::Quote | Token::BinQuote => f.write_str("a string"),
            Token::Unquote => f.write_str("the end of the string"),
            Token::Open(bracket) => write!(f, "`{}`", bracket.opening()),
            Token::Close(bracket) => write!(f, "`{}`", bracket.closing()),
            Token::Decorator => f.write_str("a decorator"),
            Token::Bar => f.write_str("`|`"),
            Token::Dash => f.write_str("`-`"),
            token => {
                let spelling = PUNCTUATION.iter().find(|(_, known)| *known == token);
                write!(f, "`{}`", spelling.map_or("", |(text, _)| text))
            }
        }
    }
}
