//! Every built-in class. A name starts with its module's, whose source may add more methods.

use shared_runtime::code::ClassId;
use shared_runtime::vm::ClassDef;

use super::class_ids::*;
use super::{array, buffer, class, cursor, dict, error, number, path, range, spread, text, trace, value};
use crate::concurrency::{channel, strand};

pub static CLASSES: &[ClassDef] = &[
    ClassDef::new(ClassId::NIL, "std.Nil"),
    ClassDef::new(ClassId::BOOL, "std.Bool").class_methods(&[value::BOOL_CONSTRUCTOR]),
    ClassDef::new(ClassId::INT, "std.Int")
        .methods(&[number::INT_METHODS])
        .class_methods(&[number::INT_CONSTRUCTOR]),
    ClassDef::new(ClassId::FLOAT, "std.Float").class_methods(&[number::FLOAT_CONSTRUCTOR]),
    ClassDef::new(ClassId::SYMBOL, "std.Sym").class_methods(&[value::SYM_CONSTRUCTOR]),
    ClassDef::new(ClassId::STRING, "std.Str")
        .methods(&[text::SEARCHES, text::METHODS, text::STR_METHODS])
        .class_methods(&[text::STR_CLASS_METHODS]),
    ClassDef::new(ClassId::BYTES, "std.Bin")
        .methods(&[text::SEARCHES, text::METHODS, text::BIN_METHODS, text::HEX])
        .class_methods(&[text::BIN_CLASS_METHODS]),
    ClassDef::new(ClassId::LIST, "std.Array")
        .parents(&[ITERABLE, SINKABLE])
        .methods(&[array::SEQUENCE_METHODS, array::ARRAY_METHODS]),
    ClassDef::new(ClassId::DICT, "std.Dict")
        .parents(&[ITERABLE])
        .methods(&[dict::TABLE_METHODS, dict::DICT_METHODS]),
    ClassDef::new(ClassId::FUNCTION, "std.Func"),
    ClassDef::new(VALUE, "std.Value"),
    ClassDef::new(TYPE, "std.Type"),
    ClassDef::new(MODULE, "std.Module"),
    ClassDef::new(ITERABLE, "std.Iterable"),
    ClassDef::new(ITER, "std.Iter").parents(&[ITERABLE]),
    ClassDef::new(SINKABLE, "std.Sinkable"),
    ClassDef::new(SINK, "std.Sink").parents(&[SINKABLE]),
    ClassDef::new(NULL, "std._Null").parents(&[ITER, SINK]),
    ClassDef::new(GETTER, "std.Getter").methods(&[class::GETTER_METHODS]),
    ClassDef::new(SETTER, "std.Setter").methods(&[class::SETTER_METHODS]),
    ClassDef::new(PROPERTY, "std._Property"),
    ClassDef::new(TUPLE, "std.Tuple").parents(&[ITERABLE]).methods(&[array::SEQUENCE_METHODS]),
    ClassDef::new(ARGS, "std.Args")
        .parents(&[ITERABLE])
        .methods(&[spread::ARGS_METHODS])
        .class_methods(&[spread::ARGS_CONSTRUCTOR]),
    ClassDef::new(SET, "std.Set")
        .parents(&[ITERABLE, SINKABLE])
        .methods(&[dict::TABLE_METHODS, dict::SET_METHODS]),
    ClassDef::new(RECORD, "std.Record"),
    ClassDef::new(RANGE, "std.Range")
        .parents(&[ITERABLE])
        .methods(&[range::METHODS])
        .class_methods(&[range::CONSTRUCTOR]),
    ClassDef::new(STR_BUF, "std.StrBuf")
        .parents(&[SINK])
        .methods(&[text::SEARCHES, buffer::METHODS])
        .class_methods(&[buffer::STR_CONSTRUCTOR]),
    ClassDef::new(BIN_BUF, "std.BinBuf")
        .parents(&[SINK])
        .methods(&[text::SEARCHES, buffer::METHODS, buffer::BIN_METHODS, text::HEX])
        .class_methods(&[buffer::BIN_CONSTRUCTOR]),
    ClassDef::new(CURSOR, "std._Cursor").parents(&[ITER]).methods(&[cursor::METHODS]),
    ClassDef::new(ARRAY_ITER, "std._ArrayIter").parents(&[ITER]).fields(&["<source>", "<at>"]),
    ClassDef::new(RANGE_ITER, "std._RangeIter")
        .parents(&[ITER])
        .fields(&["<source>", "<at>", "<count>", "<start>", "<step>"]),
    ClassDef::new(BACKTRACE, "strand.Backtrace").parents(&[ITERABLE]).methods(&[trace::METHODS]),
    ClassDef::new(STRAND, "strand.Strand").methods(&[strand::METHODS]),
    ClassDef::new(SENDER, "strand.Sender").parents(&[SINK]).methods(&[channel::SENDER_METHODS]),
    ClassDef::new(RECEIVER, "strand.Receiver").parents(&[ITER]).methods(&[channel::RECEIVER_METHODS]),
    ClassDef::new(PATH, "fs.Path").methods(&[path::METHODS]).class_methods(&[path::CLASS_METHODS]),
    error::class(ERROR, "std.Error", &[]),
    error::class(ABORT_ERROR, "std.AbortError", &[ERROR]),
    error::class(BYTECODE_ERROR, "std.BytecodeError", &[ERROR]),
    error::class(CANCELED_ERROR, "std.CanceledError", &[ERROR]),
    error::class(ITER_STOP, "std.IterStop", &[ERROR]),
    error::class(SINK_STOP, "std.SinkStop", &[ERROR]),
    error::class(RUNTIME_ERROR, "std.RuntimeError", &[ERROR]),
    error::class(COMPILE_ERROR, "std.CompileError", &[RUNTIME_ERROR]),
    error::class(CONCURRENCY_ERROR, "std.ConcurrencyError", &[RUNTIME_ERROR]),
    error::class(CYCLIC_IMPORT_ERROR, "std.CyclicImportError", &[RUNTIME_ERROR]),
    error::class(FIELD_ERROR, "std.FieldError", &[RUNTIME_ERROR]),
    error::class(IMMUTABLE_ERROR, "std.ImmutableError", &[RUNTIME_ERROR]),
    error::class(IMPORT_ERROR, "std.ImportError", &[RUNTIME_ERROR]),
    error::class(INDEX_ERROR, "std.IndexError", &[RUNTIME_ERROR]),
    error::class(MISSING_KEY_ERROR, "std.MissingKeyError", &[RUNTIME_ERROR]),
    error::class(MISSING_POS_ERROR, "std.MissingPosError", &[RUNTIME_ERROR]),
    error::class(OVERFLOW_ERROR, "std.OverflowError", &[RUNTIME_ERROR]),
    error::class(STATE_ERROR, "std.StateError", &[RUNTIME_ERROR]),
    error::class(TIMED_OUT_ERROR, "std.TimedOutError", &[RUNTIME_ERROR]),
    error::class(TYPE_ERROR, "std.TypeError", &[RUNTIME_ERROR]),
    error::class(UNEXPECTED_KEY_ERROR, "std.UnexpectedKeyError", &[RUNTIME_ERROR]),
    error::class(UNEXPECTED_POS_ERROR, "std.UnexpectedPosError", &[RUNTIME_ERROR]),
    error::class(UNSUPPORTED_ERROR, "std.UnsupportedError", &[RUNTIME_ERROR]),
    error::class(VALUE_ERROR, "std.ValueError", &[RUNTIME_ERROR]),
    error::class(ZERO_DIV_ERROR, "std.ZeroDivError", &[RUNTIME_ERROR]),
];
