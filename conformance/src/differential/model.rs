//! A program in no particular language.
//!
//! A language is only ever compared with itself, so a form need not mean quite the same in each.

/// Each form's comment lists its parts, where they are not plain operands.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// Methods of three classes, functions, top-level statements.
    Program,
    /// Any number of statements or definitions.
    Block,
    /// Name, body. It has the parameters `a` and `b`, and the variables `u`, `v` and `w`.
    Function,
    /// A name or a number, spelled the same in every language.
    Word(String),

    Assign,
    /// Name, value.
    SetField,
    SetItem,
    SetEntry,
    Append,
    /// Index into the list of objects.
    ChooseObject,
    NewObject,
    /// Two variables. The first comes to hold the same object as the second.
    Alias,
    /// Index. The object becomes one that outlives the call.
    Publish,
    NewList,
    /// Two keys, each with its value.
    NewRecord,
    /// Variable, key, value.
    SetRecordField,
    /// Body, result. Its parameter is `p`.
    SetClosure,
    /// Result. Replaces a global function.
    SetHook,
    /// Replaces a method.
    Redefine,
    Note,
    ShowNotes,
    /// Condition, body.
    If,
    IfElse,
    /// Counter, limit, body.
    Count,
    While,
    /// Name, body.
    ForItem,
    /// Name, body, which is a block passed to a function.
    Each,
    Break,
    Continue,
    Return,
    Throw,
    /// Name, body.
    Catch,
    /// Body, cleanup.
    Finally,
    /// Lets other tasks run, or yields from the fiber.
    Pause,

    Nil,
    Operation(Operator),
    Negate,
    Not,
    Truth,
    /// Value, and the name of a method of numbers.
    Method,
    Least,
    Greatest,
    /// Condition, two values.
    Choose,
    /// Counter.
    Sample,
    /// Variable, name.
    Field,
    RecordField,
    SameObject,
    HasKey,
    Pop,
    /// Index, and a constant to compare that character with.
    CharacterIs,
    CharacterIn,
    /// Two indexes.
    SliceLength,
    /// The next from a generator.
    Draw,
    /// Variable, index.
    Item,
    Entry,
    ListLength,
    TextLength,
    /// A value as a dictionary's string key.
    Key,
    /// Name, two arguments.
    Call,
    /// As `Call`, in a fiber or strand of its own.
    CallAside,
    CallClosure,
    CallHook,
    Send,
    /// An operator that the object's class defines.
    AddToObject,
    /// Name, value: the sum of that value over the list.
    MapAndSum,
    /// Passes a value to another task and back.
    Relay,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    BitAnd,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    And,
    Or,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub form: Form,
    pub parts: Vec<Node>,
}

impl Form {
    pub fn of(self, parts: impl Into<Vec<Node>>) -> Node {
        Node {
            form: self,
            parts: parts.into(),
        }
    }
}

pub fn word(text: impl ToString) -> Node {
    Form::Word(text.to_string()).of([])
}
