use shared_runtime::heap::{Big, Heap, Value};
use shared_runtime::library::json::{self, MAX_DEPTH, Plain, Writer};
use shared_runtime::library::number::exact_integer;
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ERROR, Raise};
use crate::library::native::{Text, function};
use crate::library::number;
use crate::library::package::Package;

pub static PACKAGE: Package =
    Package { natives: &[&[function!(encode), function!(decode)]], ..Package::new("json") };

fn special(heap: &Heap, value: Value) -> Result<Option<Plain>, String> {
    let whole = value.as_float().and_then(exact_integer).map(Plain::from);
    Ok(whole.or_else(|| heap.get(value).map(|Big(integer)| integer.to_string().into())))
}

fn encode(vm: &mut Vm, value: Value, compact: Option<bool>, depth: Option<usize>) -> Outcome<String> {
    let writer = Writer { heap: vm, value, special, depth: depth.unwrap_or(MAX_DEPTH) };
    let text = json::encode(writer, (compact == Some(false)).then_some("  "));
    text.map_err(|why| vm.raise(ERROR, format!("cannot encode JSON: {why}")))
}

fn decode(vm: &mut Vm, text: Text) -> Outcome {
    let value = json::decode(vm, &text, |_, integer| number::from_float(integer as f64));
    value.map_err(|why| vm.raise(ERROR, format!("invalid JSON: {why}")))
}
