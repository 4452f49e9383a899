//! Natives written as closures over Rust types. An argument of the wrong class means that there is no such
//! method, as it does for a typed method in Quoin.

use num_bigint::BigInt;
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Big, Bytes, List, Value};
use shared_runtime::vm::{Outcome, Vm};

use super::errors::raise;
use super::{id, numbers, strings};

/// A table of natives, each `"selector" |receiver: Type, argument: Type, …| result;`. A `///` line
/// above one describes it, and need not name its parameters.
macro_rules! typed {
    (@parameters $receiver:tt $($name:tt)*) => { concat!("`", $(stringify!($name), " ",)* "`") };
    ($($(#[doc = $about:literal])? $selector:literal |$($name:tt: $type:ty),+| $body:expr;)*) => {
        &[$(shared_runtime::vm::Native::new($selector, [$(stringify!($name)),+].len() as u32, |vm, args| {
            $crate::library::typed::spend_fuel(vm, args);
            let mut given = args.iter();
            $(let Some($name) = given.next().and_then(|&arg| <$type as $crate::library::typed::Read>::read(vm, arg)) else {
                return Err($crate::library::errors::not_understood(vm, args[0], $selector));
            };)+
            let body = || $body;
            $crate::library::typed::Answer::answer(body(), vm)
        }).about(concat!($crate::library::typed::typed!(@parameters $($name)+) $(, $about)?))),*]
    };
}

pub(crate) use typed;

/// Reading a String or Bytes copies it, and the native then works through it.
#[inline]
pub fn spend_fuel(vm: &mut Vm, args: &[Value]) {
    for &arg in args {
        let bytes = vm.get(arg).map(|Bytes(bytes)| bytes.len());
        vm.spend_fuel_on(bytes.or(arg.as_str().map(str::len)).unwrap_or(0));
    }
}

/// An error of this class, yet to be raised.
pub struct Failure(pub ClassId, pub String);

pub type Checked<T> = Result<T, Failure>;

pub fn bad_value(message: impl ToString) -> Failure {
    Failure(id::VALUE_ERROR, message.to_string())
}

/// For text that a method could not read as the thing `wanted`, whatever the fault was.
pub fn not_a<E>(method: &str, wanted: &str, text: &str) -> impl FnOnce(E) -> Failure {
    move |_| bad_value(format!("{method}: not {wanted}: '{text}'"))
}

pub fn bad_arithmetic(message: impl ToString) -> Failure {
    Failure(id::ARITHMETIC_ERROR, message.to_string())
}

pub fn bad_syntax(message: impl ToString) -> Failure {
    Failure(id::PARSE_ERROR, message.to_string())
}

pub trait Read: Sized {
    fn read(vm: &Vm, value: Value) -> Option<Self>;
}

pub trait Answer {
    fn answer(self, vm: &mut Vm) -> Outcome;
}

/// An argument or a result that is one of two types.
pub enum Either<L, R> {
    Left(L),
    Right(R),
}

/// Bytes, as opposed to a List of Integers.
pub struct Octets(pub Vec<u8>);

impl Read for Value {
    fn read(_: &Vm, value: Value) -> Option<Value> {
        Some(value)
    }
}

impl Read for i64 {
    fn read(vm: &Vm, value: Value) -> Option<i64> {
        numbers::as_integer(vm, value)
    }
}

impl Read for String {
    fn read(_: &Vm, value: Value) -> Option<String> {
        value.as_str().map(str::to_owned)
    }
}

impl Read for Octets {
    fn read(vm: &Vm, value: Value) -> Option<Octets> {
        vm.get(value).map(|Bytes(bytes)| Octets(bytes.to_vec()))
    }
}

impl Read for BigInt {
    fn read(vm: &Vm, value: Value) -> Option<BigInt> {
        vm.get(value).map(|Big(integer)| integer.clone())
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(vm: &Vm, value: Value) -> Option<Vec<T>> {
        vm.get::<List>(value)?
            .iter()
            .map(|&item| T::read(vm, item))
            .collect()
    }
}

impl<L: Read, R: Read> Read for Either<L, R> {
    fn read(vm: &Vm, value: Value) -> Option<Self> {
        L::read(vm, value)
            .map(Either::Left)
            .or_else(|| R::read(vm, value).map(Either::Right))
    }
}

macro_rules! answers {
    ($($($type:ty),+ => |$vm:tt, $value:ident| $body:expr;)*) => {
        $($(impl Answer for $type {
            fn answer(self, $vm: &mut Vm) -> Outcome {
                let $value = self;
                $body
            }
        })+)*
    };
}

answers! {
    Value => |_, value| Ok(value);
    bool => |_, truth| Ok(truth.into());
    i8, i16, i32, u32, i64 => |vm, integer| Ok(vm.integer(integer));
    f64 => |_, double| Ok(Value::float(double));
    String => |vm, text| strings::checked(vm, &text);
    Octets => |vm, bytes| Ok(vm.bytes(bytes.0));
    BigInt => |vm, integer| Ok(vm.big(integer));
}

impl<T: Answer> Answer for Checked<T> {
    fn answer(self, vm: &mut Vm) -> Outcome {
        self.map_err(|Failure(class, message)| raise(vm, class, message))?
            .answer(vm)
    }
}

impl<T: Answer> Answer for Option<T> {
    fn answer(self, vm: &mut Vm) -> Outcome {
        self.map_or(Ok(Value::NIL), |value| value.answer(vm))
    }
}

impl<T: Answer> Answer for Vec<T> {
    fn answer(self, vm: &mut Vm) -> Outcome {
        let items = self
            .into_iter()
            .map(|item| item.answer(vm))
            .collect::<Outcome<_>>()?;
        Ok(vm.list(items).value())
    }
}

impl<L: Answer, R: Answer> Answer for Either<L, R> {
    fn answer(self, vm: &mut Vm) -> Outcome {
        match self {
            Either::Left(left) => left.answer(vm),
            Either::Right(right) => right.answer(vm),
        }
    }
}
