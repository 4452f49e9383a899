//! `json`, `yaml` and `csv`.

use shared_runtime::heap::{Big, Bytes, Gc, Heap, List, Value};
use shared_runtime::library::csv::{self, Dialect, QuoteStyle};
use shared_runtime::library::json::{self, MAX_DEPTH, Plain, Writer};
use shared_runtime::library::number::exact_integer;
use shared_runtime::library::{text, yaml};
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ERROR, Raise};
use crate::library::native::{Text, each_of, function};
use crate::library::package::{Package, call_member};
use crate::library::{RANGE, number, show};

pub static JSON: Package = Package {
    natives: &[&[function!(encode), function!(decode)]],
    source: include_str!("json.zu"),
    ..Package::new("json")
};

pub static YAML: Package = Package {
    natives: &[&[function!("_read", read_yaml), function!("_write", write_yaml)]],
    source: include_str!("yaml.zu"),
    ..Package::new("yaml")
};

pub static CSV: Package = Package {
    natives: &[&[function!("_read", read_csv), function!("_write", write_csv)]],
    source: include_str!("csv.zu"),
    ..Package::new("csv")
};

/// Why a writer stopped, when guest code may yet find a way.
const MET_INSTANCE: &str = "an instance is not plain data";

fn special(heap: &Heap, value: Value) -> Result<Option<Plain>, String> {
    if value.as_instance().is_some() || value.class() == RANGE {
        return Err(MET_INSTANCE.to_owned());
    }
    let whole = value.as_float().and_then(exact_integer).map(Plain::from);
    let big = || heap.get(value).map(|Big(integer)| integer.to_string().into());
    Ok(whole.or_else(big).or_else(|| heap.get(value).map(|Bytes(bytes)| bytes[..].into())))
}

fn integer(_: &mut Heap, integer: i128) -> Value {
    number::from_float(integer as f64)
}

fn encode(vm: &mut Vm, value: Value, compact: Option<bool>, depth: Option<usize>) -> Outcome {
    let (compact, depth) = (compact.unwrap_or(true), depth.unwrap_or(MAX_DEPTH));
    match json::encode(Writer { heap: vm, value, special, depth }, (!compact).then_some("  ")) {
        Ok(text) => Ok(vm.string(&text)),
        Err(why) if why == MET_INSTANCE => {
            call_member(vm, &JSON, "_encode_instances", &[value, Value::bool(compact), Value::count(depth)])
        }
        Err(why) => vm.fail(ERROR, format!("cannot encode JSON: {why}")),
    }
}

fn decode(vm: &mut Vm, text: Text) -> Outcome {
    json::decode(vm, &text, integer).map_err(|why| vm.raise(ERROR, format!("invalid JSON: {why}")))
}

fn read_yaml(vm: &mut Vm, text: Text) -> Outcome<Vec<Value>> {
    yaml::decode_all(vm, &text, integer).map_err(|why| vm.raise(ERROR, why))
}

fn write_yaml(vm: &mut Vm, value: Value) -> Outcome<String> {
    yaml::encode(Writer { heap: vm, value, special, depth: MAX_DEPTH }).map_err(|why| vm.raise(ERROR, why))
}

fn read_csv(vm: &mut Vm, source: Text, delimiter: usize, quote: usize, trim: bool) -> Outcome<Vec<Value>> {
    let dialect = Dialect { delimiter: delimiter as u8, quote: quote as u8, trim, ..Dialect::default() };
    let rows = csv::decode(&source, dialect).map_err(|why| vm.raise(ERROR, why))?;
    Ok(rows.iter().map(|row| text::list(vm, row.iter().map(String::as_str))).collect())
}

fn write_csv(
    vm: &mut Vm,
    rows: Gc<List>,
    delimiter: usize,
    quote: usize,
    quoting: usize,
    crlf: bool,
) -> Outcome<String> {
    let quoting = match quoting {
        1 => QuoteStyle::Always,
        2 => QuoteStyle::NonNumeric,
        3 => QuoteStyle::Never,
        _ => QuoteStyle::Necessary,
    };
    let rows = each_of::<Gc<List>>(vm, "stringify", rows)?.into_iter().map(|row| {
        let length = vm[row].len();
        let text = |at: usize| match vm[row][at] {
            field if field.is_nil() => Ok(String::new()),
            field => show::text(vm, field),
        };
        (0..length).map(text).collect()
    });
    let rows: Vec<Vec<String>> = rows.collect::<Outcome<_>>()?;
    let dialect = Dialect { delimiter: delimiter as u8, quote: quote as u8, trim: false, crlf, quoting };
    csv::encode(&rows, dialect).map_err(|why| vm.raise(ERROR, why))
}
