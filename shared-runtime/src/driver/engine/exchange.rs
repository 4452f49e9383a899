//! Copying values between Rust and a script, and calling Rust from one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;
use serde::de::{DeserializeOwned, DeserializeSeed};

use crate::code::Intrinsic;
use crate::driver::Interactive;
use crate::heap::{Bytes, Heap, Value};
use crate::library::json::{MAX_DEPTH, Plain, Reader, Special, Writer};
use crate::vm::{Native, Outcome, Vm};

/// Up to here, a float holds every integer.
const EXACT_FLOATS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A value as MessagePack, which describes itself as JSON does, and also has every float.
pub struct Packed(Vec<u8>);

impl Packed {
    pub fn from_rust(value: &impl Serialize) -> Result<Packed, String> {
        rmp_serde::to_vec_named(value)
            .map(Packed)
            .map_err(|why| why.to_string())
    }

    pub fn to_rust<T: DeserializeOwned>(&self) -> Result<T, String> {
        rmp_serde::from_slice(&self.0).map_err(|why| why.to_string())
    }

    pub fn from_script(vm: &Vm, value: Value) -> Result<Packed, String> {
        let has_only_floats = vm.language().intrinsics().contains(&Intrinsic::WholeFloats);
        let special: Special = if has_only_floats {
            bytes_or_whole_float
        } else {
            bytes
        };
        Packed::from_rust(&Writer {
            heap: vm,
            value,
            special,
            depth: MAX_DEPTH,
        })
    }

    pub fn to_script(&self, vm: &mut Vm, language: &dyn Interactive) -> Result<Value, String> {
        let reader = Reader {
            heap: vm,
            integer: language.integer(),
        };
        reader
            .deserialize(&mut rmp_serde::Deserializer::from_read_ref(&self.0))
            .map_err(|why| why.to_string())
    }

    pub fn to_arguments(
        &self,
        vm: &mut Vm,
        language: &dyn Interactive,
    ) -> Result<Vec<Value>, String> {
        let (all, no_self) = (
            self.to_script(vm, language)?,
            language.functions_take_self().then_some(Value::ABSENT),
        );
        let given = match all.as_list() {
            Some(list) => &vm[list][..],
            None if all.is_nil() => &[],
            None => return Err("arguments must be a tuple; write one alone as `(x,)`".to_owned()),
        };
        Ok(no_self.iter().chain(given).copied().collect())
    }
}

fn bytes(heap: &Heap, value: Value) -> Result<Option<Plain>, String> {
    Ok(heap.get(value).map(|Bytes(bytes)| bytes[..].into()))
}

fn bytes_or_whole_float(heap: &Heap, value: Value) -> Result<Option<Plain>, String> {
    match value.as_float() {
        Some(float)
            if float.abs() <= EXACT_FLOATS
                && (float as i64 as f64).to_bits() == float.to_bits() =>
        {
            Ok(Some((float as i64).into()))
        }
        _ => bytes(heap, value),
    }
}

type Body = dyn Fn(Packed) -> Result<Packed, String> + Send + Sync;

/// A Rust function that scripts can call.
pub struct Function {
    language: &'static dyn Interactive,
    name: String,
    body: Box<Body>,
}

/// Takes a `Function`, and then its arguments.
pub static CALL: Native = Native::new("native", 1, call).variadic();

fn call(vm: &mut Vm, args: &[Value]) -> Outcome {
    let function = vm
        .as_static::<Function>(args[0])
        .expect("it is bound to a function");
    let given = args
        .get(1 + usize::from(function.language.functions_take_self())..)
        .unwrap_or_default();
    let given = if given.is_empty() {
        Value::NIL
    } else {
        vm.list(given.to_vec()).value()
    };
    let result = Packed::from_script(vm, given).and_then(|given| {
        catch_unwind(AssertUnwindSafe(|| (function.body)(given)))
            .unwrap_or_else(|_| Err("it panicked".to_owned()))
    });
    result
        .and_then(|result| result.to_script(vm, function.language))
        .map_err(|why| {
            function
                .language
                .raise(vm, &format!("{}: {why}", function.name))
        })
}

impl Function {
    pub fn new<A: DeserializeOwned, R: Serialize>(
        language: &'static dyn Interactive,
        name: String,
        function: impl Fn(A) -> Result<R, String> + Send + Sync + 'static,
    ) -> Function {
        let body = move |given: Packed| {
            let arguments = given
                .to_rust()
                .map_err(|why| format!("wrong arguments: {why}"))?;
            Packed::from_rust(&function(arguments)?)
        };
        Function {
            language,
            name,
            body: Box::new(body),
        }
    }
}
