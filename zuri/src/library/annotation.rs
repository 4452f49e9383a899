//! The built-in types, as parameter annotations and the `is_*` functions see them.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Class, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{Raise, TYPE_ERROR};
use super::iteration::is_iterable;
use super::{FILE, RANGE, show};

pub static CHECK: Native = Native::new("check", 2, check).variadic();

pub struct Type {
    name: &'static str,
    /// Every value of these classes has the type.
    pub classes: &'static [ClassId],
    /// Whether a value of any other class does.
    admits: fn(&mut Vm, Value) -> bool,
}

const fn plain(name: &'static str, classes: &'static [ClassId]) -> Type {
    Type {
        name,
        classes,
        admits: |_, _| false,
    }
}

static TYPES: [Type; 15] = [
    plain("bool", &[ClassId::BOOL]),
    plain("number", &[ClassId::INT, ClassId::FLOAT]),
    plain("bigint", &[ClassId::BIGINT]),
    plain("string", &[ClassId::STRING]),
    plain("bytes", &[ClassId::BYTES]),
    plain("list", &[ClassId::LIST]),
    plain("dict", &[ClassId::DICT]),
    plain("range", &[RANGE]),
    plain("file", &[FILE]),
    plain("function", &[ClassId::FUNCTION]),
    Type {
        name: "int",
        classes: &[ClassId::INT],
        admits: is_int,
    },
    Type {
        name: "callable",
        classes: &[ClassId::FUNCTION],
        admits: is_class,
    },
    Type {
        name: "iterable",
        classes: &[ClassId::LIST],
        admits: is_iterable,
    },
    Type {
        name: "type",
        classes: &[],
        admits: is_class,
    },
    Type {
        name: "instance",
        classes: &[],
        admits: is_instance,
    },
];

impl Type {
    pub fn named(name: &str) -> Option<&'static Type> {
        TYPES.iter().find(|it| it.name == name)
    }
}

pub fn is_int(_: &mut Vm, value: Value) -> bool {
    value
        .as_number()
        .is_some_and(|number| number.fract() == 0.0)
}

pub fn is_class(_: &mut Vm, value: Value) -> bool {
    value.class().is_meta()
}

/// Handles, such as a channel, count as instances of their classes.
pub fn is_instance(_: &mut Vm, value: Value) -> bool {
    value.as_instance().is_some() || super::HANDLES.contains(&value.class())
}

/// One parameter's annotation.
pub struct Expectation {
    pub function: Symbol,
    pub parameter: Symbol,
    pub index: usize,
    /// Each alternative's name, and its type unless it is a class.
    pub types: Vec<(Symbol, Option<&'static Type>)>,
}

/// Takes the expectation, a value that is in none of its types' `classes`, and the classes that it names.
fn check(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (Some(expected), value) = (vm.as_static::<Expectation>(args[0]), args[1]) else {
        return Ok(Value::NIL);
    };
    let mut classes = args[2..].iter().filter_map(|class| class.cast::<Class>());
    if classes.any(|class| vm.inherits(value.class(), vm[class].id()))
        || expected
            .types
            .iter()
            .filter_map(|(_, built_in)| *built_in)
            .any(|it| (it.admits)(vm, value))
    {
        return Ok(Value::NIL);
    }
    let names: Vec<String> = expected
        .types
        .iter()
        .map(|(name, _)| with_article(name.name()))
        .collect();
    let wanted = match &names[..] {
        [first, last] => format!("{first} or {last}"),
        [earlier @ .., last] if !earlier.is_empty() => format!("{}, or {last}", earlier.join(", ")),
        _ => names.concat(),
    };
    let (
        Expectation {
            function,
            parameter,
            ..
        },
        position,
    ) = (expected, expected.index + 1);
    let given = show::type_name(vm, value);
    let message = format!(
        "{function}() expects parameter '{parameter}' (argument {position}) to be {wanted}"
    );
    vm.fail(TYPE_ERROR, format!("{message}, got {given}"))
}

fn with_article(name: &str) -> String {
    let vowel = name.starts_with(|c: char| "aeiou".contains(c.to_ascii_lowercase()));
    format!("{} {name}", if vowel { "an" } else { "a" })
}
