//! Turns an ordinary Rust function into a native. Its parameter types say how many arguments it takes and
//! check each one, and its result becomes a value.

use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive};
use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::{Big, Bytes, Class, Dict, Gc, Heap, List, Str, Value};
use shared_runtime::library::number::exact_integer;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::annotation::is_instance;
use super::error::{ERROR, Raise, TYPE_ERROR};
use super::{number, show, subclass};

/// A native for a module's function, under the function's own name unless another is given. Like a function written in
/// Zuri, it ignores extra arguments, such as the index that `map` passes.
macro_rules! function {
    ($function:ident) => {
        $crate::library::native::function!(stringify!($function), $function)
    };
    ($name:expr, $function:expr) => {
        $crate::library::native::function!(1, $name, $function).ignoring_extra(true)
    };
    ($first:literal, $name:expr, $function:expr) => {{
        fn native_body(
            vm: &mut shared_runtime::vm::Vm,
            args: &[shared_runtime::heap::Value],
        ) -> shared_runtime::vm::Outcome {
            $crate::library::native::Signature::call(
                &$function,
                vm,
                args,
                $name,
                $first,
                native_body,
            )
        }
        $crate::library::native::native($name, &$function, native_body).with_receiver($first == 0)
    }};
}

/// A native for a global function, which refuses extra arguments.
macro_rules! builtin {
    ($($definition:tt)*) => {
        $crate::library::native::function!($($definition)*).ignoring_extra(false)
    };
}

/// A native for a method, whose first parameter is its receiver.
macro_rules! method {
    ($function:ident) => {
        $crate::library::native::method!(stringify!($function), $function)
    };
    ($name:expr, $function:expr) => {
        $crate::library::native::function!(0, $name, $function)
    };
}

pub(crate) use {builtin, function, method};

pub type Body = fn(&mut Vm, &[Value]) -> Outcome;

pub const fn native<P, F: Signature<P>>(name: &'static str, _: &F, body: Body) -> Native {
    let native = Native::new(name, F::REQUIRED, body);
    if F::VARIADIC {
        native.variadic()
    } else {
        native.optional(F::OPTIONAL)
    }
}

pub trait Signature<Parameters> {
    const REQUIRED: u32;
    const OPTIONAL: u32;
    const VARIADIC: bool;

    /// An error calls `args[0]` argument number `first`. `body` is the native that makes this call.
    fn call(&self, vm: &mut Vm, args: &[Value], name: &str, first: usize, body: Body) -> Outcome;
}

macro_rules! signature {
    ($($parameter:ident $index:literal),*) => {
        impl<F, R: Answer, $($parameter: Argument),*> Signature<($($parameter,)*)> for F
        where
            F: Fn(&mut Vm, $($parameter),*) -> R,
        {
            const REQUIRED: u32 = 0 $(+ matches!($parameter::PRESENCE, Presence::Required) as u32)*;
            const OPTIONAL: u32 = 0 $(+ matches!($parameter::PRESENCE, Presence::Optional) as u32)*;
            const VARIADIC: bool = false $(|| matches!($parameter::PRESENCE, Presence::Rest))*;

            #[inline(always)]
            #[allow(non_snake_case, unused_variables)]
            fn call(&self, vm: &mut Vm, args: &[Value], name: &str, first: usize, body: Body) -> Outcome {
                $(let Some($parameter) = $parameter::take(args, $index) else {
                    return refuse(vm, name, body, args, first, $index, $parameter::EXPECTED);
                };)*
                self(vm, $($parameter),*).answer(vm)
            }
        }
    };
}

signature!();
signature!(A 0);
signature!(A 0, B 1);
signature!(A 0, B 1, C 2);
signature!(A 0, B 1, C 2, D 3);
signature!(A 0, B 1, C 2, D 3, E 4);
signature!(A 0, B 1, C 2, D 3, E 4, G 5);

/// As upstream, a method of a built-in type drops a fraction where it wants an int, and otherwise raises a
/// plain `Error` with its own wording.
#[cold]
fn refuse(
    vm: &mut Vm,
    name: &str,
    body: Body,
    args: &[Value],
    first: usize,
    index: usize,
    expected: &str,
) -> Outcome {
    if let Some(outcome) = subclass::retry(vm, name, body, args, index) {
        return outcome;
    }
    if first > 0 || is_instance(vm, args[0]) {
        return wrong_type(vm, name, first + index, expected, args[index]);
    }
    let (expected, given) = match (expected.starts_with(i64::EXPECTED), args[index].as_number()) {
        (true, Some(fractional)) if fractional.fract().abs() > 0.0 => {
            let mut args = args.to_vec();
            args[index] = number::from_integer(fractional as i64);
            return vm.tail_send(Symbol::new(name), &args);
        }
        (true, Some(number)) => (expected, number.to_string()),
        (wants_int, _) => (
            if wants_int { f64::EXPECTED } else { expected },
            show::type_name(vm, args[index]).to_owned(),
        ),
    };
    vm.fail(
        ERROR,
        format!("'{name}' expects argument {index} to be {expected}, got {given}"),
    )
}

#[cold]
pub fn wrong_type<T>(
    vm: &mut Vm,
    function: &str,
    position: usize,
    expected: &str,
    given: Value,
) -> Outcome<T> {
    let given = show::type_name(vm, given);
    vm.fail(
        TYPE_ERROR,
        format!("{function}() expects argument {position} to be {expected}, got {given}"),
    )
}

pub enum Presence {
    Required,
    Optional,
    Rest,
}

pub trait Argument: Sized {
    /// What to call this type in an error.
    const EXPECTED: &'static str;
    const PRESENCE: Presence = Presence::Required;

    fn read(value: Value) -> Option<Self>;

    #[inline(always)]
    fn take(args: &[Value], index: usize) -> Option<Self> {
        Self::read(args[index])
    }
}

macro_rules! arguments {
    ($($type:ty, $expected:literal, $read:expr;)*) => {$(
        impl $crate::library::native::Argument for $type {
            const EXPECTED: &'static str = $expected;

            #[inline(always)]
            fn read(value: Value) -> Option<Self> {
                let read: fn(Value) -> Option<Self> = $read;
                read(value)
            }
        }
    )*};
}
pub(crate) use arguments;

pub type Text = Gc<Str>;

/// A closure, a native or a bound method.
#[derive(Clone, Copy)]
pub struct Callback(pub Value);

/// A string or bytes.
#[derive(Clone, Copy)]
pub struct Data(Value);

impl Data {
    pub fn bytes<'a>(&'a self, vm: &'a Vm) -> &'a [u8] {
        self.0
            .as_str()
            .map(str::as_bytes)
            .or_else(|| vm.get::<Bytes>(self.0).map(|it| &it.0[..]))
            .unwrap_or(&[])
    }
}

arguments! {
    Value, "a value", Some;
    bool, "a bool", Value::as_bool;
    f64, "a number", Value::as_number;
    i64, "an int", |value| value.as_small().or_else(|| exact_integer(value.as_float()?));
    usize, "an int that is not negative", |value| i64::read(value)?.try_into().ok();
    Symbol, "a module", Value::as_symbol;
    Text, "a string", Value::as_string;
    Gc<List>, "a list", Value::as_list;
    Gc<Dict>, "a dict", Value::as_dict;
    Gc<Bytes>, "bytes", Value::cast;
    Gc<Big>, "a bigint", Value::cast;
    Gc<Class>, "a class", Value::cast;
    Callback, "a function", |value| (value.class() == ClassId::FUNCTION).then_some(Callback(value));
    Data, "a string or bytes", |value| matches!(value.class(), ClassId::STRING | ClassId::BYTES).then_some(Data(value));
}

/// Omitted, or nil.
impl<T: Argument> Argument for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;
    const PRESENCE: Presence = Presence::Optional;

    #[inline(always)]
    fn read(value: Value) -> Option<Self> {
        if value.is_nil() {
            Some(None)
        } else {
            T::read(value).map(Some)
        }
    }

    #[inline(always)]
    fn take(args: &[Value], index: usize) -> Option<Self> {
        Self::read(args.get(index).copied().unwrap_or_default())
    }
}

/// An optional argument for which nil is a value like any other.
pub struct Given(pub Option<Value>);

impl Argument for Given {
    const EXPECTED: &'static str = Value::EXPECTED;
    const PRESENCE: Presence = Presence::Optional;

    fn read(value: Value) -> Option<Self> {
        Some(Given(Some(value)))
    }

    fn take(args: &[Value], index: usize) -> Option<Self> {
        Some(Given(args.get(index).copied()))
    }
}

/// All the remaining arguments.
pub struct Rest(pub Vec<Value>);

impl Argument for Rest {
    const EXPECTED: &'static str = Value::EXPECTED;
    const PRESENCE: Presence = Presence::Rest;

    fn read(value: Value) -> Option<Self> {
        Some(Rest(vec![value]))
    }

    fn take(args: &[Value], index: usize) -> Option<Self> {
        Some(Rest(args.get(index..).unwrap_or_default().to_vec()))
    }
}

/// What a native may return.
pub trait Answer {
    fn answer(self, vm: &mut Vm) -> Outcome;
}

macro_rules! answers {
    ($($type:ty, $answer:expr;)*) => {$(
        impl Answer for $type {
            #[inline(always)]
            fn answer(self, vm: &mut Vm) -> Outcome {
                let answer: fn(&mut Vm, Self) -> Value = $answer;
                Ok(answer(vm, self))
            }
        }
    )*};
}

answers! {
    Value, |_, value| value;
    (), |_, ()| Value::NIL;
    bool, |_, value| Value::bool(value);
    u8, |_, byte| Value::int(byte.into());
    usize, |_, count| Value::count(count);
    i64, |_, integer| number::from_integer(integer);
    f64, |_, float| number::from_float(float);
    &str, |vm, text| vm.string(text);
    String, |vm, text| vm.string(&text);
    Vec<Value>, |vm, items| vm.list(items).value();
    Vec<u8>, |vm, bytes| vm.bytes(bytes);
    Dict, |vm, dict| vm.alloc(ClassId::DICT, dict).value();
    BigInt, |vm, integer| vm.big(integer);
}

impl<T> Answer for Gc<T> {
    #[inline(always)]
    fn answer(self, _: &mut Vm) -> Outcome {
        Ok(self.value())
    }
}

impl<T: Answer> Answer for Option<T> {
    #[inline(always)]
    fn answer(self, vm: &mut Vm) -> Outcome {
        self.map_or(Ok(Value::NIL), |value| value.answer(vm))
    }
}

impl<T: Answer> Answer for Outcome<T> {
    #[inline(always)]
    fn answer(self, vm: &mut Vm) -> Outcome {
        self?.answer(vm)
    }
}

/// An integer of either kind.
pub struct Whole(pub BigInt);

impl Whole {
    pub fn of(heap: &Heap, value: Value) -> Option<Whole> {
        let big = heap.get(value).map(|Big(integer)| integer.clone());
        big.or_else(|| BigInt::from_f64(value.as_number().filter(|it| it.fract() == 0.0)?))
            .map(Whole)
    }

    /// A number if that is exact, and otherwise a bigint.
    pub fn value(self, heap: &mut Heap) -> Value {
        match self
            .0
            .to_i64()
            .filter(|integer| integer.unsigned_abs() <= 1 << 53)
        {
            Some(integer) => number::from_integer(integer),
            None => heap.big(self.0),
        }
    }
}

impl Answer for Whole {
    fn answer(self, vm: &mut Vm) -> Outcome {
        Ok(self.value(vm))
    }
}

/// A position that a search found, which is -1 if it found none.
pub fn position(found: Option<usize>) -> i64 {
    found.map_or(-1, |at| at as i64)
}

/// An item of a list that is a function's first argument, checked as an argument would be.
#[inline(always)]
pub fn item_of<T: Argument>(
    vm: &mut Vm,
    function: &str,
    list: Gc<List>,
    index: usize,
) -> Outcome<T> {
    let item = vm[list][index];
    match T::read(item) {
        Some(item) => Ok(item),
        None => unusual_item(vm, function, item),
    }
}

/// It is an instance of a subclass, or else of the wrong type.
#[cold]
fn unusual_item<T: Argument>(vm: &mut Vm, function: &str, item: Value) -> Outcome<T> {
    match T::read(subclass::native(vm, item)) {
        Some(item) => Ok(item),
        None => {
            let expected = format!("a list in which each item is {}", T::EXPECTED);
            wrong_type(vm, function, 1, &expected, item)
        }
    }
}

/// Likewise for all of its items.
pub fn each_of<T: Argument>(vm: &mut Vm, function: &str, list: Gc<List>) -> Outcome<Vec<T>> {
    (0..vm[list].len())
        .map(|index| item_of(vm, function, list, index))
        .collect()
}
