//! Reading and writing rows, for the `CSV` class in `source/formats.qn`.

use shared_runtime::heap::{Dict, Value};
use shared_runtime::library::csv::{self, Dialect};
use shared_runtime::vm::{Native, Vm};

use crate::library::Arguments;
use crate::library::typed::{Answer, Checked, Read, bad_syntax, bad_value};

pub static PRIMITIVES: &[Native] = &[
    Native::new("csvRows:options:header?:", 3, |vm, args| {
        let text = args.text(vm, 0)?;
        let has_header = args[2] == Value::TRUE;
        dialect(vm, args[1])
            .and_then(|dialect| {
                csv::decode(
                    text,
                    Dialect {
                        has_header,
                        ..dialect
                    },
                )
                .map_err(bad_syntax)
            })
            .answer(vm)
    }),
    Native::new("csvText:options:", 2, |vm, args| {
        encode(vm, args[0], args[1]).answer(vm)
    }),
];

fn encode(vm: &Vm, rows: Value, options: Value) -> Checked<String> {
    let rows = Vec::<Vec<String>>::read(vm, rows);
    let rows = rows.ok_or_else(|| bad_value("each field's `s` must give a String"))?;
    for (key, _) in vm.get::<Dict>(options).into_iter().flat_map(Dict::iter) {
        if let Some(name @ ("detect" | "skipLines" | "trim")) = key.as_str() {
            return Err(bad_value(format!(
                "the CSV option '{name}' is only for reading"
            )));
        }
    }
    csv::encode(&rows, dialect(vm, options)?).map_err(bad_value)
}

fn dialect(vm: &Vm, options: Value) -> Checked<Dialect> {
    let mut dialect = Dialect::default();
    for (key, value) in vm.get::<Dict>(options).into_iter().flat_map(Dict::iter) {
        let name = key.as_str().unwrap_or_default();
        let wanted = |what: &str| bad_value(format!("the CSV option '{name}' must be {what}"));
        match name {
            "delimiter" => {
                let delimiter = value.as_str().and_then(|text| text.parse().ok());
                dialect.delimiter = delimiter
                    .filter(|&it: &char| !"\"\r\n".contains(it))
                    .ok_or_else(|| wanted("one character, other than a quote or a line break"))?;
                dialect.is_delimiter_given = true;
            }
            "detect" => dialect.detects = value.as_bool().ok_or_else(|| wanted("a Boolean"))?,
            "skipLines" => {
                dialect.skip_lines = value.as_index().ok_or_else(|| wanted("a count"))?
            }
            "trim" => dialect.trim = value.as_bool().ok_or_else(|| wanted("a Boolean"))?,
            "escapeFormulas" => {
                dialect.escapes_formulas = value.as_bool().ok_or_else(|| wanted("a Boolean"))?
            }
            _ => {
                return Err(bad_value(format!(
                    "CSV has no option '{name}', only 'delimiter', 'detect', 'skipLines', 'trim' and 'escapeFormulas'"
                )));
            }
        }
    }
    Ok(dialect)
}
