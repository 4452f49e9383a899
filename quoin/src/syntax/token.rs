use std::fmt;

use super::tree::Text;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Integer(i64),
    Double(f64),
    String(Text),
    Symbol(Text),
    Regex(Text),
    Word(Text),
    Field(Text),
    Global(Text),
    /// The whole selector before `->` or `-->`, which takes unbounded lookahead to tell from a send.
    Selector(Text),
    /// The `#Name` before a string or list.
    Tag(Text),
    Mark(Mark),
}

/// Declares the punctuation with its spellings.
macro_rules! marks {
    ($($(#[$doc:meta])* $name:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Mark { $($(#[$doc])* $name),* }

        impl Mark {
            pub fn text(self) -> &'static str {
                match self { $(Mark::$name => $text),* }
            }
        }
    };
}

marks! {
    OpenParen "(" CloseParen ")" OpenBrace "{" CloseBrace "}"
    OpenList "#(" OpenMap "#{" OpenSet "#<" CloseSet ">"
    OpenTemplate "%'" CloseTemplate "'" OpenGroup "%{"
    Dot "." Colon ":" Semicolon ";" Bar "|" Equals "="
    Define "<-" Extend "<--" Method "->" Override "-->"
    BlockReturn "^" MethodReturn "^^" Yield "^>"
    NotWritten "..." Unreachable "!!!" Suspicious "???"
    Or "||" And "&&" Equal "==" NotEqual "!="
    Less "<" LessOrEqual "<=" Greater ">" GreaterOrEqual ">="
    Match "~" Range ".." Plus "+" Minus "-" Star "*" Slash "/" Percent "%" Not "!"
    /// Separates the elements of `#(1 -2)`, where spacing says that the operator is a prefix.
    Gap " "
}

impl Token {
    /// Whether an operator after this token would be infix.
    pub fn ends_operand(&self) -> bool {
        match self {
            Token::Mark(mark) => {
                matches!(
                    mark,
                    Mark::CloseParen | Mark::CloseBrace | Mark::CloseSet | Mark::CloseTemplate
                )
            }
            _ => true,
        }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Token::Integer(_) | Token::Double(_) => f.write_str("a number"),
            Token::String(_) => f.write_str("a string"),
            Token::Regex(_) => f.write_str("a regular expression"),
            Token::Symbol(name) | Token::Tag(name) => write!(f, "`#{name}`"),
            Token::Word(name) | Token::Global(name) => write!(f, "`{name}`"),
            Token::Field(name) => write!(f, "`@{name}`"),
            Token::Selector(name) => write!(f, "a definition of `{name}`"),
            Token::Mark(mark) => write!(f, "`{}`", mark.text()),
        }
    }
}
