use std::fmt;
use std::rc::Rc;

use super::tree::BinaryOp;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'s> {
    Name(&'s str),
    /// `@name`, with the `@`.
    Decorator(&'s str),
    Number(f64),
    /// The digits, and their radix.
    BigInt(&'s str, u32),
    /// A string with no interpolation.
    Text(Rc<str>),
    /// A string up to its first `${`.
    TextHead(Rc<str>),
    /// The text between a `}` and the next `${`.
    TextMiddle(Rc<str>),
    /// The text between the last `}` and the closing quote.
    TextTail(Rc<str>),
    Keyword(Keyword),
    Mark(Mark),
    Operator(BinaryOp),
    /// An operator followed by `=`.
    Compound(BinaryOp),
    /// A line break that may end a statement.
    Newline,
}

macro_rules! spelled {
    ($name:ident { $($variant:ident $text:literal)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant),*
        }

        impl $name {
            pub fn from_text(text: &str) -> Option<$name> {
                match text {
                    $($text => Some($name::$variant),)*
                    _ => None,
                }
            }

            pub fn text(self) -> &'static str {
                match self {
                    $($name::$variant => $text),*
                }
            }
        }
    };
}
pub(super) use spelled;

spelled!(Keyword {
    And "and" As "as" Assert "assert" Break "break" Catch "catch" Class "class" Const "const"
    Continue "continue" Def "def" Default "default" Do "do" Echo "echo" Else "else" False "false"
    For "for" If "if" Import "import" In "in" Iter "iter" Nil "nil" Or "or" Parent "parent"
    Raise "raise" Return "return" This "self" Static "static" True "true" Using "using" Var "var"
    When "when" While "while"
});

spelled!(Mark {
    OpenParen "(" CloseParen ")" OpenBracket "[" CloseBracket "]" OpenBrace "{" CloseBrace "}"
    Comma "," Semicolon ";" Colon ":" Question "?" Dot "." DotDot ".." Ellipsis "..." At "@"
    Arrow "=>" Assign "=" Bang "!" Tilde "~" TildeAssign "~=" Increment "++" Decrement "--"
});

impl Token<'_> {
    /// Whether a line that ends in this token leaves nothing to end.
    pub fn continues_line(&self) -> bool {
        use Mark::*;
        match self {
            Token::Mark(mark) => !matches!(
                mark,
                CloseParen | CloseBracket | CloseBrace | Increment | Decrement
            ),
            Token::Keyword(keyword) => matches!(keyword, Keyword::And | Keyword::Or | Keyword::In),
            Token::Operator(_) | Token::Compound(_) => true,
            _ => false,
        }
    }

    /// Whether a line that starts with this token belongs to the line above.
    pub fn joins_line(&self) -> bool {
        use Mark::*;
        match self {
            Token::Mark(mark) => {
                matches!(mark, Dot | Question | Colon | Comma | Arrow | CloseBrace)
            }
            Token::Keyword(keyword) => {
                matches!(keyword, Keyword::And | Keyword::Or | Keyword::Else)
            }
            Token::Operator(op) => *op != BinaryOp::Subtract,
            _ => false,
        }
    }
}

impl From<Keyword> for Token<'_> {
    fn from(keyword: Keyword) -> Self {
        Token::Keyword(keyword)
    }
}

impl From<Mark> for Token<'_> {
    fn from(mark: Mark) -> Self {
        Token::Mark(mark)
    }
}

impl From<BinaryOp> for Token<'_> {
    fn from(op: BinaryOp) -> Self {
        Token::Operator(op)
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Token::Name(name) | Token::Decorator(name) => write!(f, "'{name}'"),
            Token::Number(_) | Token::BigInt(..) => f.write_str("a number"),
            Token::Text(_) | Token::TextHead(_) => f.write_str("a string"),
            Token::TextMiddle(_) | Token::TextTail(_) => f.write_str("'}'"),
            Token::Keyword(keyword) => write!(f, "'{}'", keyword.text()),
            Token::Mark(mark) => write!(f, "'{}'", mark.text()),
            Token::Operator(op) => write!(f, "'{}'", op.text()),
            Token::Compound(op) => write!(f, "'{}='", op.text()),
            Token::Newline => f.write_str("the end of the line"),
        }
    }
}
