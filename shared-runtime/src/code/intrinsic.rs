/// Something that compiled code can do in line, where it would otherwise call the language.
///
/// A language promises that a native, or its operators, agree with one for the operands that it *covers*, as
/// listed here. The receiver is the first operand. For any others the language is called as usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Intrinsic {
    /// A number that is not negative. Gives a float.
    SquareRoot,
    /// A number, when the result is an integer of up to 50 bits and could not be `-0`. So are the next three.
    Floor,
    Ceiling,
    Truncate,
    /// Halves go away from zero.
    Round,
    /// A number, other than the least integer.
    Absolute,
    /// Two numbers that are in some order, or are equal down to their signs. Gives one of them, and the first if
    /// they are equal. So does `Maximum`.
    Minimum,
    Maximum,

    /// An ASCII string.
    Length,
    /// An ASCII string and an index from 0. For operators, this is `GetIndex`.
    Character,
    /// An ASCII string, and two indexes from 0 that are in order and in range.
    Slice,
    /// A string of one ASCII character.
    CodePoint,
    /// Two strings.
    Contains,
    /// Two strings that are not too long together. For operators, this is `Add`.
    Join,
    /// An integer of up to 50 bits. Gives its decimal form.
    Digits,

    /// A list of the class `LIST`.
    IsEmpty,
    /// A list of the class `LIST` that is not empty.
    Pop,
    /// A dict with only simple keys, a simple key, and perhaps what to give if that is absent, in place of nil.
    /// For operators, this is `GetIndex`.
    Lookup,
    /// Like `Lookup`, but the third operand has the key `default`.
    KeyedLookup,
    /// A dict with only simple keys, and a simple key.
    HasKey,

    /// A suspended fiber, and perhaps a value for it in place of nil.
    Resume,
    /// Anything, and perhaps a value for the resumer in place of nil, inside a fiber.
    Yield,

    /// Operators only: the four orderings compare two strings by their bytes.
    TextOrder,
    /// Operators only: a field of a dict is the value that it has for that name as a string.
    KeysAreFields,
    /// Operators only: every instance is true.
    TrueInstances,
    /// Operators only: what is fast for integers of 50 bits is the same for those of 64.
    WideIntegers,
    /// Operators only: nothing can tell an integer from the float that equals it, so one that grows too large
    /// is a float, and a whole float is fit for whatever takes an integer.
    WholeFloats,
}
