//! Reading values and arguments, and the functions of `std` that ask about any value.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Bytes, Class, Dict, Gc, List, Member, Object, Str, Value};
use shared_runtime::vm::{Native, Outcome, Vm, split_keys};
use shared_runtime::{documented, symbol};
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::class_ids::*;
use super::error::{self, expected, raise};
use super::number::Spelled;
use super::{STD, class};

pub static FUNCTIONS: &[Native] = &documented![
    /// `value type?` The value's type, or whether it is of the type given.
    Native::new("type", 1, type_function).optional(1),
    /// `value` Whether an `if` would take it for true.
    Native::new("bool", 1, |vm, args| truth(vm, args[0])),
    /// `name` The Sym with this name.
    Native::new("sym", 1, sym),
    Native::new("_plain", 1, |vm, args| Ok(plain(vm, args[0]))),
    Native::new("_type_name", 1, |vm, args| {
        let name = type_name(vm, args[0]);
        Ok(vm.string(name))
    }),
];

pub static BOOL_CONSTRUCTOR: &[Native] = &documented![
    /// `value` The value, which must be a Bool already.
    Native::new("<new>", 2, |vm, args| match plain(vm, args[1]) {
        value if value.as_bool().is_some() => Ok(value),
        _ => Err(error::type_error(vm, "Bool: expected Bool")),
    }),
];

pub static SYM_CONSTRUCTOR: &[Native] = &documented![
    /// `value` The value, which must be a Sym already.
    Native::new("<new>", 2, |vm, args| match args[1].as_symbol() {
        Some(_) => Ok(args[1]),
        None => Err(error::type_error(vm, "Sym: expected Sym")),
    }),
];

/// A number without its spelling, or the built-in value inside an instance of a subclass.
#[inline]
pub fn plain(vm: &Vm, value: Value) -> Value {
    match value.as_instance() {
        Some(_) => vm
            .field(value, symbol!("<base>"))
            .filter(|base| !base.is_nil())
            .unwrap_or(value),
        None => vm
            .get::<Spelled>(value)
            .map_or(value, |spelled| spelled.number),
    }
}

#[inline]
pub fn cast<T: Object>(vm: &mut Vm, value: Value, wanted: &str) -> Outcome<Gc<T>> {
    value
        .cast()
        .or_else(|| plain(vm, value).cast())
        .ok_or_else(|| expected(vm, wanted, value))
}

pub fn integer(vm: &mut Vm, value: Value) -> Outcome<i128> {
    vm.as_integer(plain(vm, value))
        .ok_or_else(|| expected(vm, "an Int", value))
}

/// An integer from `least` up.
pub fn count(vm: &mut Vm, value: Value, what: &str, least: usize) -> Outcome<usize> {
    let count = integer(vm, value)?;
    if count < least as i128 {
        let bound = if least == 0 {
            "must not be negative"
        } else {
            "must be positive"
        };
        return Err(error::value_error(vm, format!("{what} {bound}")));
    }
    Ok(count.try_into().unwrap_or(usize::MAX))
}

pub fn string(vm: &mut Vm, value: Value) -> Outcome<Gc<Str>> {
    plain(vm, value)
        .as_string()
        .ok_or_else(|| expected(vm, "a Str", value))
}

pub fn flag(vm: &mut Vm, name: &str, value: Option<Value>, default: bool) -> Outcome<bool> {
    let Some(value) = value else {
        return Ok(default);
    };
    plain(vm, value)
        .as_bool()
        .ok_or_else(|| error::type_error(vm, format!("{name}: expected Bool")))
}

type Positional = SmallVec<[Value; 4]>;

/// Separates the positional arguments from those with these keys, and refuses any other key.
#[inline]
pub fn options<const N: usize>(
    vm: &mut Vm,
    args: &[Value],
    names: [Symbol; N],
) -> Outcome<(Positional, [Option<Value>; N])> {
    let (mut positional, mut keyed) = (SmallVec::new(), [None; N]);
    for (key, value) in split_keys(args) {
        match key {
            None => positional.push(value),
            Some(key) => match names.iter().position(|&name| name == key) {
                Some(at) => keyed[at] = value.present(),
                None => return Err(raise(vm, UNEXPECTED_KEY_ERROR, key.name())),
            },
        }
    }
    Ok((positional, keyed))
}

/// What `default:` or `else:` says to give when a lookup finds nothing.
#[derive(Clone, Copy)]
pub struct Fallback(Option<Value>, Option<Value>);

impl Fallback {
    /// Also gives the positional arguments.
    #[inline]
    pub fn of(vm: &mut Vm, args: &[Value]) -> Outcome<(Positional, Fallback)> {
        let (positional, [default, otherwise]) =
            options(vm, args, [symbol!("default"), symbol!("else")])?;
        Ok((positional, Fallback::new(vm, default, otherwise)?))
    }

    #[inline]
    pub fn new(vm: &mut Vm, default: Option<Value>, otherwise: Option<Value>) -> Outcome<Fallback> {
        match (default, otherwise) {
            (Some(_), Some(_)) => Err(raise(vm, UNEXPECTED_KEY_ERROR, "else")),
            _ => Ok(Fallback(default, otherwise)),
        }
    }

    pub fn or(self, vm: &mut Vm, neither: impl FnOnce(&mut Vm) -> Outcome) -> Outcome {
        match self {
            Fallback(Some(default), _) => Ok(default),
            Fallback(_, Some(otherwise)) => vm.tail_call(otherwise, &[]),
            _ => neither(vm),
        }
    }
}

/// A special method, such as `(str)`, if the value's class has it.
#[inline]
pub fn special(vm: &mut Vm, value: Value, name: Symbol) -> Option<Value> {
    match vm.member(value.class().instance_side(), name) {
        Member::Method(method) if !value.class().is_meta() => Some(method),
        _ => None,
    }
}

/// Always gives a boolean.
pub fn truth(vm: &mut Vm, value: Value) -> Outcome {
    if value.as_instance().is_some()
        && let Some(method) = special(vm, value, symbol!("(bool)"))
    {
        return STD.call(vm, "_truth_of_result", &[method, value]);
    }
    let value = plain(vm, value);
    let truth = value
        .as_bool()
        .or_else(|| value.as_number().map(|number| number != 0.0));
    Ok(truth
        .unwrap_or_else(|| !value.is_nil() && size(vm, value) != Some(0))
        .into())
}

/// The length of a built-in string or collection. A pack's includes its keys.
#[inline]
pub fn size(vm: &Vm, value: Value) -> Option<usize> {
    (value.as_str().map(str::len))
        .or_else(|| vm.get::<List>(value).map(|list| list.len()))
        .or_else(|| vm.get::<Dict>(value).map(Dict::len))
        .or_else(|| vm.get::<Bytes>(value).map(|bytes| bytes.0.len()))
        .or_else(|| vm.get::<Buffer>(value).map(|buffer| buffer.bytes().len()))
}

pub const LEN: Native = Native::new(".len", 1, |vm, args| {
    size(vm, plain(vm, args[0]))
        .map(Value::count)
        .ok_or_else(|| expected(vm, "a collection", args[0]))
});

fn type_of(vm: &mut Vm, value: Value) -> Gc<Class> {
    let class = match value.class() {
        class if class.is_meta() || class == NULL => return vm.class(TYPE),
        _ if class::is_module(vm, value) => return vm.class(MODULE),
        class => vm.class(class),
    };
    // The library's many kinds of iterator and sink are not types that a program can name.
    let is_hidden = vm[class].name.name().contains("._");
    match vm[class].parents.first() {
        Some(&parent) if is_hidden && [ITER, SINK].contains(&vm[parent].id()) => parent,
        _ => class,
    }
}

/// Without its module's name.
pub fn type_name(vm: &mut Vm, value: Value) -> &'static str {
    let class = type_of(vm, value);
    vm[class].name.name().rsplit('.').next().unwrap_or_default()
}

pub fn is_a(vm: &mut Vm, value: Value, class: Value) -> bool {
    let own = if value.class().is_meta() {
        TYPE
    } else {
        value.class()
    };
    let wanted = vm
        .get::<Class>(class)
        .map(Class::id)
        .or((class.class() == NULL).then_some(NULL));
    wanted.is_some_and(|wanted| match wanted {
        VALUE => true,
        MODULE => own != TYPE && class::is_module(vm, value),
        _ => vm.inherits(own, wanted),
    })
}

fn type_function(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(match args.get(1) {
        Some(&class) => is_a(vm, args[0], class).into(),
        None => type_of(vm, args[0]).value(),
    })
}

fn sym(vm: &mut Vm, args: &[Value]) -> Outcome {
    match plain(vm, args[0]) {
        value if value.class() == ClassId::SYMBOL => Ok(value),
        value => match value.as_str() {
            Some(name) => Ok(Value::symbol(Symbol::new(name))),
            None => Err(error::type_error(vm, "sym: expected Str or Sym")),
        },
    }
}
