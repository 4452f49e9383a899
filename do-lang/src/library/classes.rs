//! Every built-in class. A name starts with its module's, whose source may add more methods.

use shared_runtime::code::ClassId;
use shared_runtime::documented;
use shared_runtime::vm::ClassDef;

use super::class_ids::*;
use super::{
    array, buffer, class, cursor, dict, error, number, path, range, spread, text, trace, value,
};
use crate::concurrency::{channel, strand};

pub static CLASSES: &[ClassDef] = &documented![
    /// The type of nil.
    ClassDef::new(ClassId::NIL, "std.Nil"),
    /// True and false.
    ClassDef::new(ClassId::BOOL, "std.Bool").class_methods(&[value::BOOL_CONSTRUCTOR]),
    /// A whole number of 128 bits.
    ClassDef::new(ClassId::INT, "std.Int")
        .methods(&[number::INT_METHODS])
        .class_methods(&[number::INT_CONSTRUCTOR]),
    /// A floating-point number of 64 bits.
    ClassDef::new(ClassId::FLOAT, "std.Float").class_methods(&[number::FLOAT_CONSTRUCTOR]),
    /// A name, written `:name:`.
    ClassDef::new(ClassId::SYMBOL, "std.Sym").class_methods(&[value::SYM_CONSTRUCTOR]),
    /// Text that never changes, measured in UTF-8 bytes. `"a $b"` fills in values.
    ClassDef::new(ClassId::STRING, "std.Str")
        .methods(&[text::SEARCHES, text::METHODS, text::STR_METHODS])
        .class_methods(&[text::STR_CLASS_METHODS]),
    /// Binary data that never changes, written `b"…"`.
    ClassDef::new(ClassId::BYTES, "std.Bin")
        .methods(&[text::SEARCHES, text::METHODS, text::BIN_METHODS, text::HEX])
        .class_methods(&[text::BIN_CLASS_METHODS]),
    /// Items in order, written `[1, 2, 3]`. `Array items` makes one from any iterable.
    ClassDef::new(ClassId::LIST, "std.Array")
        .parents(&[ITERABLE, SINKABLE])
        .methods(&[array::SEQUENCE_METHODS, array::ARRAY_METHODS]),
    /// Keys and values in order, written `{a: 1}`. It may hold a key more than once.
    ClassDef::new(ClassId::DICT, "std.Dict")
        .parents(&[ITERABLE])
        .methods(&[dict::TABLE_METHODS, dict::DICT_METHODS]),
    /// What `def` and `do` make.
    ClassDef::new(ClassId::FUNCTION, "std.Func"),
    /// The parent of every type.
    ClassDef::new(VALUE, "std.Value"),
    /// The type of types.
    ClassDef::new(TYPE, "std.Type"),
    /// What `import` gives.
    ClassDef::new(MODULE, "std.Module"),
    /// Something that `for` can walk. A subclass defines `(iter)`.
    ClassDef::new(ITERABLE, "std.Iterable"),
    /// Gives items one at a time. A subclass defines `(next)`.
    ClassDef::new(ITER, "std.Iter").parents(&[ITERABLE]),
    /// Something that can give a sink. A subclass defines `(sink)`.
    ClassDef::new(SINKABLE, "std.Sinkable"),
    /// Takes values one at a time. A subclass defines `(put)`.
    ClassDef::new(SINK, "std.Sink").parents(&[SINKABLE]),
    ClassDef::new(NULL, "std._Null").parents(&[ITER, SINK]),
    /// What `getter` makes.
    ClassDef::new(GETTER, "std.Getter").methods(&[class::GETTER_METHODS]),
    /// What `setter` makes.
    ClassDef::new(SETTER, "std.Setter").methods(&[class::SETTER_METHODS]),
    ClassDef::new(PROPERTY, "std._Property"),
    /// Items in order that never change.
    ClassDef::new(TUPLE, "std.Tuple").parents(&[ITERABLE]).methods(&[array::SEQUENCE_METHODS]),
    /// Positional and keyed arguments, as `...args` holds them.
    ClassDef::new(ARGS, "std.Args")
        .parents(&[ITERABLE])
        .methods(&[spread::ARGS_METHODS])
        .class_methods(&[spread::ARGS_CONSTRUCTOR]),
    /// Items without repeats, in order. `Set items` makes one from any iterable.
    ClassDef::new(SET, "std.Set")
        .parents(&[ITERABLE, SINKABLE])
        .methods(&[dict::TABLE_METHODS, dict::SET_METHODS]),
    /// Keys and values that are read and written as fields.
    ClassDef::new(RECORD, "std.Record"),
    /// The numbers from one to another, which is left out, written `1..5`.
    ClassDef::new(RANGE, "std.Range")
        .parents(&[ITERABLE])
        .methods(&[range::METHODS])
        .class_methods(&[range::CONSTRUCTOR]),
    /// Text that can change.
    ClassDef::new(STR_BUF, "std.StrBuf")
        .parents(&[SINK])
        .methods(&[text::SEARCHES, buffer::METHODS])
        .class_methods(&[buffer::STR_CONSTRUCTOR]),
    /// Binary data that can change.
    ClassDef::new(BIN_BUF, "std.BinBuf")
        .parents(&[SINK])
        .methods(&[text::SEARCHES, buffer::METHODS, buffer::BIN_METHODS, text::HEX])
        .class_methods(&[buffer::BIN_CONSTRUCTOR]),
    ClassDef::new(CURSOR, "std._Cursor").parents(&[ITER]).methods(&[cursor::METHODS]),
    ClassDef::new(ARRAY_ITER, "std._ArrayIter").parents(&[ITER]).fields(&["<source>", "<at>"]),
    ClassDef::new(RANGE_ITER, "std._RangeIter")
        .parents(&[ITER])
        .fields(&["<source>", "<at>", "<count>", "<start>", "<step>"]),
    /// An iterable of frames, each with a `receiver`, a `source` and a `line`.
    ClassDef::new(BACKTRACE, "strand.Backtrace").parents(&[ITERABLE]).methods(&[trace::METHODS]),
    /// A block that is running in the background. `strand.spawn` gives one.
    ClassDef::new(STRAND, "strand.Strand").methods(&[strand::METHODS]),
    /// The end of a channel that takes values.
    ClassDef::new(SENDER, "strand.Sender").parents(&[SINK]).methods(&[channel::SENDER_METHODS]),
    /// The end of a channel that gives values.
    ClassDef::new(RECEIVER, "strand.Receiver").parents(&[ITER]).methods(&[channel::RECEIVER_METHODS]),
    /// A path. `/` joins another to it.
    ClassDef::new(PATH, "fs.Path").methods(&[path::METHODS]).class_methods(&[path::CLASS_METHODS]),
    /// The parent of the built-in errors.
    error::class(ERROR, "std.Error", &[]),
    /// The program is being ended.
    error::class(ABORT_ERROR, "std.AbortError", &[ERROR]),
    /// For bytecode files, which are not supported.
    error::class(BYTECODE_ERROR, "std.BytecodeError", &[ERROR]),
    /// This strand has been cancelled.
    error::class(CANCELED_ERROR, "std.CanceledError", &[ERROR]),
    /// An iterator has no more items.
    error::class(ITER_STOP, "std.IterStop", &[ERROR]),
    /// A sink takes no more values.
    error::class(SINK_STOP, "std.SinkStop", &[ERROR]),
    /// The parent of the errors that mean that something went wrong.
    error::class(RUNTIME_ERROR, "std.RuntimeError", &[ERROR]),
    /// A module is malformed.
    error::class(COMPILE_ERROR, "std.CompileError", &[RUNTIME_ERROR]),
    /// A collection changed while it was being walked.
    error::class(CONCURRENCY_ERROR, "std.ConcurrencyError", &[RUNTIME_ERROR]),
    /// A module imports itself, perhaps through others.
    error::class(CYCLIC_IMPORT_ERROR, "std.CyclicImportError", &[RUNTIME_ERROR]),
    /// There is no such field or method.
    error::class(FIELD_ERROR, "std.FieldError", &[RUNTIME_ERROR]),
    /// A value cannot be changed.
    error::class(IMMUTABLE_ERROR, "std.ImmutableError", &[RUNTIME_ERROR]),
    /// An import found nothing.
    error::class(IMPORT_ERROR, "std.ImportError", &[RUNTIME_ERROR]),
    /// There is no such index or key.
    error::class(INDEX_ERROR, "std.IndexError", &[RUNTIME_ERROR]),
    /// A call lacks a keyed argument.
    error::class(MISSING_KEY_ERROR, "std.MissingKeyError", &[RUNTIME_ERROR]),
    /// A call lacks a positional argument.
    error::class(MISSING_POS_ERROR, "std.MissingPosError", &[RUNTIME_ERROR]),
    /// A number or a size is too large.
    error::class(OVERFLOW_ERROR, "std.OverflowError", &[RUNTIME_ERROR]),
    /// Something is closed, or otherwise not ready for this.
    error::class(STATE_ERROR, "std.StateError", &[RUNTIME_ERROR]),
    /// A `timeout` has passed.
    error::class(TIMED_OUT_ERROR, "std.TimedOutError", &[RUNTIME_ERROR]),
    /// A value is of the wrong type.
    error::class(TYPE_ERROR, "std.TypeError", &[RUNTIME_ERROR]),
    /// A call has a key that is not wanted.
    error::class(UNEXPECTED_KEY_ERROR, "std.UnexpectedKeyError", &[RUNTIME_ERROR]),
    /// A call has too many positional arguments.
    error::class(UNEXPECTED_POS_ERROR, "std.UnexpectedPosError", &[RUNTIME_ERROR]),
    /// This cannot be done here.
    error::class(UNSUPPORTED_ERROR, "std.UnsupportedError", &[RUNTIME_ERROR]),
    /// A value is of the right type, but will not do.
    error::class(VALUE_ERROR, "std.ValueError", &[RUNTIME_ERROR]),
    /// Division by zero.
    error::class(ZERO_DIV_ERROR, "std.ZeroDivError", &[RUNTIME_ERROR]),
];
