//! The functions that every file has.

use std::time::UNIX_EPOCH;

use foldhash::HashSet;
use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Class, Dict, Gc, Member, Value};
use shared_runtime::library::nested;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, pool};

use super::annotation::{is_class, is_instance, is_int};
use super::error::{RANGE_ERROR, Raise};
use super::iteration::is_iterable;
use super::native::{Rest, Text, arguments, builtin, wrong_type};
use super::{FILE, bytes, callable, dict, file, module, show};

/// A few lists that share their parts can stand for any number of items.
const MAX_SUMMED: usize = 1 << 28;

macro_rules! class_test {
    ($name:literal, $classes:pat) => {
        Native::new($name, 1, |_, args| {
            Ok(Value::bool(matches!(args[0].class(), $classes)))
        })
    };
}

pub static FUNCTIONS: [Native; 32] = documented![
    /// Seconds since 1970 began, with a fraction.
    builtin!(time),
    /// `...values` Adds numbers, and those in lists at any depth.
    builtin!(sum),
    /// `first?, second?` A fraction below 1, or a number between the bounds. Whole bounds give a whole number.
    builtin!(rand),
    /// `value` A number that stands for this very object.
    builtin!(id),
    /// `source` That many zero bytes, or the numbers of a list.
    builtin!("bytes", bytes::new),
    /// `path, mode?` A file, not yet opened. The mode is 'r', 'w' or 'a', perhaps with '+' and 'b'.
    builtin!("file", file::new),
    /// `value` The name of its type or class.
    builtin!("typeof", show::type_name),
    /// `value, class` Whether it is an instance of the class, or of a subclass.
    builtin!(instance_of),
    /// `object, name` An instance's field, or nil.
    builtin!(getprop),
    /// `object, name` Whether an instance has the field.
    builtin!(hasprop),
    /// `object, name, value` Sets a field that exists, and gives whether it did.
    builtin!(setprop),
    /// `object, name` Sets a field to nil, and gives whether it exists.
    builtin!(delprop),
    /// `value` Whether it is a whole number.
    builtin!(is_int),
    /// `value` Whether it is a class.
    builtin!(is_class),
    /// `value` Whether it is an instance of some class.
    builtin!(is_instance),
    /// `value` Whether `for` can walk it.
    builtin!(is_iterable),
    /// `value` Whether it is a function or a class.
    builtin!(is_callable),
    /// `value` Whether it is anything but nil, a bool or a number.
    builtin!(is_object),
    /// `value` Whether it is a bigint.
    class_test!("is_bigint", ClassId::BIGINT),
    /// `value` Whether it is true or false.
    class_test!("is_bool", ClassId::BOOL),
    /// `value` Whether it is bytes.
    class_test!("is_bytes", ClassId::BYTES),
    /// `value` Whether it is a dict.
    class_test!("is_dict", ClassId::DICT),
    /// `value` Whether it is a file.
    class_test!("is_file", FILE),
    /// `value` Whether it is a function.
    class_test!("is_function", ClassId::FUNCTION),
    /// `value` Whether it is a list.
    class_test!("is_list", ClassId::LIST),
    /// `value` Whether it is a number.
    class_test!("is_number", ClassId::INT | ClassId::FLOAT),
    /// `value` Whether it is a string.
    class_test!("is_string", ClassId::STRING),
    builtin!("_apply", callable::apply),
    builtin!("_has_method", has_method),
    builtin!("_check_expansion", check_expansion),
    builtin!("_fields", fields),
    builtin!("_root", |_: &mut Vm| file::text_of(module::root())),
];

fn time(_: &mut Vm) -> f64 {
    pool::wall_clock()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_micros() as f64
        / 1e6
}

/// Adds numbers, and those in lists at any depth.
fn sum(vm: &mut Vm, Rest(values): Rest) -> Outcome<f64> {
    let (mut total, mut seen, mut enclosing) = (0.0, 0, HashSet::default());
    for (position, &argument) in (1..).zip(&values) {
        // The lists that it is inside, and how far through each.
        let (mut open, mut next) = (Vec::new(), Some(argument));
        loop {
            match next.map(|value| (value, value.as_number(), value.as_list())) {
                Some((_, Some(number), _)) => total += number,
                Some((value, _, Some(list))) => {
                    seen += vm[list].len();
                    if seen > MAX_SUMMED || !enclosing.insert(value.bits()) {
                        let message =
                            "sum() was given too many numbers, or a list that contains itself";
                        return vm.fail(RANGE_ERROR, message);
                    }
                    open.push((list, 0..));
                }
                Some((value, ..)) => {
                    return wrong_type(vm, "sum", position, "a number or a list of numbers", value);
                }
                None => {
                    _ = open
                        .pop()
                        .map(|(list, _)| enclosing.remove(&list.value().bits()))
                }
            }
            let Some((list, places)) = open.last_mut() else {
                break;
            };
            next = places
                .next()
                .and_then(|at: usize| vm[*list].get(at).copied());
        }
    }
    Ok(total)
}

/// Between whole bounds the result is whole, and may be either bound.
fn rand(_: &mut Vm, first: Option<f64>, second: Option<f64>) -> f64 {
    let Some(first) = first else {
        return fastrand::f64();
    };
    let (low, high) = (
        first.min(second.unwrap_or(0.0)),
        first.max(second.unwrap_or(0.0)),
    );
    if low.fract() == 0.0 && high.fract() == 0.0 {
        fastrand::i64(low as i64..=high as i64) as f64
    } else {
        low + fastrand::f64() * (high - low)
    }
}

fn id(_: &mut Vm, value: Value) -> f64 {
    if value.is_object() {
        value.bits() as f64
    } else {
        // A whole number may be held as an int or as a float.
        let canonical = value.as_number().map_or(value, super::number::from_float);
        canonical.identity_hash().into()
    }
}

fn instance_of(vm: &mut Vm, value: Value, class: Gc<Class>) -> bool {
    vm.inherits(value.class(), vm[class].id())
}

fn is_callable(vm: &mut Vm, value: Value) -> bool {
    value.class() == ClassId::FUNCTION || is_class(vm, value)
}

fn is_object(_: &mut Vm, value: Value) -> bool {
    !matches!(
        value.class(),
        ClassId::NIL | ClassId::BOOL | ClassId::INT | ClassId::FLOAT
    )
}

struct Instance(Value);

arguments! {
    Instance, "an instance", |value| value.as_instance().map(|_| Instance(value));
}

fn has_method(vm: &mut Vm, value: Value, name: Text) -> bool {
    matches!(
        vm.member(value.class(), Symbol::new(&name)),
        Member::Method(_)
    )
}

/// For a walk that copies each shared part wherever it appears.
fn check_expansion(vm: &mut Vm, value: Value) -> Outcome<()> {
    nested::check_expansion(vm, value, size_of::<Dict>()).map_err(|why| vm.raise(RANGE_ERROR, why))
}

fn fields(vm: &mut Vm, object: Value) -> Dict {
    let class = vm.class(object.class());
    let names = vm[class].layout().fields().iter();
    let entries: Vec<_> = names
        .filter_map(|&name| Some((name.name(), vm.field(object, name)?)))
        .collect();
    dict::record(vm, entries)
}

fn getprop(vm: &mut Vm, Instance(object): Instance, name: Text) -> Option<Value> {
    vm.field(object, Symbol::existing(&name)?)
}

fn hasprop(vm: &mut Vm, object: Instance, name: Text) -> bool {
    getprop(vm, object, name).is_some()
}

fn setprop(vm: &mut Vm, Instance(object): Instance, name: Text, value: Value) -> bool {
    Symbol::existing(&name).is_some_and(|name| vm.set_field(object, name, value))
}

fn delprop(vm: &mut Vm, object: Instance, name: Text) -> bool {
    setprop(vm, object, name, Value::NIL)
}
