//! The errors of `std`, and how natives raise them.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::Value;
use shared_runtime::symbol;
use shared_runtime::vm::{ClassDef, Fault, Flow, Mismatch, Outcome, Vm};

use super::class_ids::*;
use super::{CLASSES, hints, show, value};

/// What an error's constructor takes, to put after its wording.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    None,
    Text,
    OptionalText,
    Field,
    Position,
    Key,
    /// Programs cannot make one.
    Refused(&'static str),
}

const WORDING: &[(ClassId, &str, Detail)] = &[
    (INDEX_ERROR, "index out of range or invalid", Detail::None),
    (ITER_STOP, "iterator stopped", Detail::None),
    (SINK_STOP, "sink stopped", Detail::None),
    (CANCELED_ERROR, "strand canceled", Detail::None),
    (TIMED_OUT_ERROR, "strand timed out", Detail::None),
    (TYPE_ERROR, "type error", Detail::Text),
    (VALUE_ERROR, "value error", Detail::Text),
    (STATE_ERROR, "state error", Detail::Text),
    (RUNTIME_ERROR, "", Detail::Text),
    (COMPILE_ERROR, "compile error", Detail::Text),
    (
        CONCURRENCY_ERROR,
        "conflicting concurrent operation",
        Detail::OptionalText,
    ),
    (
        CYCLIC_IMPORT_ERROR,
        "cycle detected importing module",
        Detail::Text,
    ),
    (IMPORT_ERROR, "module not found", Detail::Text),
    (FIELD_ERROR, "no such field", Detail::Field),
    (IMMUTABLE_ERROR, "object is immutable", Detail::None),
    (MISSING_KEY_ERROR, "missing key item", Detail::Key),
    (
        MISSING_POS_ERROR,
        "missing positional item",
        Detail::Position,
    ),
    (UNEXPECTED_KEY_ERROR, "unexpected key item", Detail::Key),
    (
        UNEXPECTED_POS_ERROR,
        "unexpected positional item",
        Detail::Position,
    ),
    (OVERFLOW_ERROR, "numeric overflow", Detail::None),
    (ZERO_DIV_ERROR, "integer zero divisor", Detail::None),
    (
        UNSUPPORTED_ERROR,
        "unsupported operation",
        Detail::OptionalText,
    ),
    (ABORT_ERROR, "", Detail::Refused("Abort")),
    (BYTECODE_ERROR, "", Detail::Refused("Bytecode")),
];

pub const fn class(id: ClassId, name: &'static str, parents: &'static [ClassId]) -> ClassDef {
    ClassDef::new(id, name)
        .parents(parents)
        .fields(&["<message>"])
}

pub fn message(vm: &Vm, error: Value) -> Option<Value> {
    vm.field(error, symbol!("<message>"))
        .filter(|message| !message.is_nil())
}

fn word(class: ClassId, detail: &str) -> String {
    match WORDING
        .iter()
        .find(|(id, ..)| *id == class)
        .map_or("", |entry| entry.1)
    {
        wording if wording.is_empty() || detail.is_empty() => format!("{wording}{detail}"),
        wording => format!("{wording}: {detail}"),
    }
}

/// Throws an error of a built-in class, with `detail` after the class's own wording.
#[cold]
pub fn raise(vm: &mut Vm, class: ClassId, detail: impl AsRef<str>) -> Flow {
    let (message, class) = (vm.string(&word(class, detail.as_ref())), vm.class(class));
    let error = vm.instance(class).value();
    vm.set_field(error, symbol!("<message>"), message);
    vm.throw(error)
}

pub fn type_error(vm: &mut Vm, detail: impl AsRef<str>) -> Flow {
    raise(vm, TYPE_ERROR, detail)
}

pub fn value_error(vm: &mut Vm, detail: impl AsRef<str>) -> Flow {
    raise(vm, VALUE_ERROR, detail)
}

pub fn index_error(vm: &mut Vm) -> Flow {
    raise(vm, INDEX_ERROR, "")
}

pub fn overflow(vm: &mut Vm) -> Flow {
    raise(vm, OVERFLOW_ERROR, "")
}

pub fn no_field(vm: &mut Vm, object: Value, name: Symbol) -> Flow {
    let raised = raise(vm, FIELD_ERROR, super::class::written(name));
    vm.advise(raised, hints::field, object, Value::symbol(name))
}

#[cold]
pub fn expected(vm: &mut Vm, wanted: &str, found: Value) -> Flow {
    let found = value::type_name(vm, found);
    type_error(vm, format!("expected {wanted}, not {found}"))
}

/// An error about one key, which is named as a dict would print it.
pub fn about_key(vm: &mut Vm, class: ClassId, key: Value) -> Flow {
    let key = key_text(vm, key);
    raise(vm, class, key)
}

fn key_text(vm: &mut Vm, key: Value) -> String {
    key.as_symbol().map_or_else(
        || show::roughly(vm, key, show::Style::Debug),
        |name| name.name().to_owned(),
    )
}

pub fn can_construct(class: ClassId) -> bool {
    WORDING.iter().any(|(id, ..)| *id == class)
}

/// `(init)` for the built-in error class that comes first.
pub fn init(vm: &mut Vm, class: ClassId, error: Value, args: &[Value]) -> Outcome {
    let detail = WORDING
        .iter()
        .find(|(id, ..)| *id == class)
        .map_or(Detail::None, |entry| entry.2);
    // A subclass may say all that it has to in fields of its own.
    let optional = matches!(detail, Detail::None | Detail::OptionalText) || error.class() != class;
    let text = match (detail, args) {
        (Detail::Refused(name), _) => {
            return Err(type_error(vm, format!("{name} is not instantiable")));
        }
        (_, []) if optional => String::new(),
        (_, []) => return Err(raise(vm, MISSING_POS_ERROR, "0")),
        (Detail::None, _) => return Err(raise(vm, UNEXPECTED_POS_ERROR, "0")),
        (_, &[given]) => detail_text(vm, detail, value::plain(vm, given))?,
        _ => return Err(raise(vm, UNEXPECTED_POS_ERROR, "1")),
    };
    let message = word(class, &text);
    let message = if message.is_empty() && args.is_empty() {
        Value::NIL
    } else {
        vm.string(&message)
    };
    if vm.set_field(error, symbol!("<message>"), message) {
        Ok(error)
    } else {
        Err(expected(vm, "an Error", error))
    }
}

fn detail_text(vm: &mut Vm, detail: Detail, given: Value) -> Outcome<String> {
    let (text, wanted) = match (detail, vm.as_integer(given)) {
        (Detail::Key, _) => return Ok(key_text(vm, given)),
        (Detail::Position, Some(..0)) => {
            return Err(value_error(vm, "expected non-negative value"));
        }
        (Detail::Position, position) => (position.map(|position| position.to_string()), "Int"),
        (Detail::Field, _) => (given.as_symbol().map(|name| name.name().to_owned()), "Sym"),
        _ => (given.as_str().map(str::to_owned), "Str"),
    };
    text.ok_or_else(|| type_error(vm, format!("expected `{wanted}`")))
}

pub fn of_fault(vm: &mut Vm, fault: Fault) -> Flow {
    match fault {
        Fault::StackOverflow => raise(vm, RUNTIME_ERROR, "maximum call depth exceeded"),
        Fault::Arguments {
            mismatch: Mismatch::MissingKey(key),
            ..
        } => raise(vm, MISSING_KEY_ERROR, key.name()),
        Fault::Arguments {
            mismatch: Mismatch::UnexpectedKey(key),
            ..
        } => raise(vm, UNEXPECTED_KEY_ERROR, key.name()),
        Fault::Arguments {
            function,
            mismatch: Mismatch::Count { least, most, given },
        } => {
            let (class, position) = match most {
                Some(most) if given >= least => (UNEXPECTED_POS_ERROR, most),
                _ => (MISSING_POS_ERROR, given),
            };
            raise(
                vm,
                class,
                position
                    .saturating_sub(is_native_method(function).into())
                    .to_string(),
            )
        }
        Fault::NotCallable(callee) => {
            let callee = show::roughly(vm, callee, show::Style::Debug);
            type_error(vm, format!("call not supported: {callee}"))
        }
        Fault::ExpiredExit => raise(vm, RUNTIME_ERROR, "stale non-local branch"),
        Fault::Cancelled { timed_out: false } => raise(vm, CANCELED_ERROR, ""),
        Fault::Cancelled { timed_out: true } | Fault::TimedOut => raise(vm, TIMED_OUT_ERROR, ""),
        Fault::Closed => raise(vm, SINK_STOP, ""),
        other => raise(vm, RUNTIME_ERROR, other.to_string()),
    }
}

/// The receiver of a built-in method is not counted among its positions.
fn is_native_method(name: &'static str) -> bool {
    let natives = CLASSES.iter().flat_map(|class| {
        class
            .natives(class.id)
            .chain(class.natives(class.id.meta()))
    });
    natives
        .map(|native| native.name)
        .any(|method| std::ptr::eq(method, name))
}
