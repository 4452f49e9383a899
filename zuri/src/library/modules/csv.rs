//! Reading and writing rows, for `csv.zu`.

use shared_runtime::code::Symbol;
use shared_runtime::heap::{Gc, Immortal, List, Value};
use shared_runtime::library::csv::{self, Dialect, QuoteStyle, Row};
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ERROR, Raise};
use crate::library::native::{Argument, Data, Text, each_of, function};
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&[
        function!("_on_heap", on_heap),
        function!("_layout", layout),
        function!("_read", read),
        function!("_write", write),
    ]],
    source: include_str!("csv.zu"),
    ..Package::new("csv", "Reads and writes comma-separated values.")
};

/// In the order of the `QUOTE_` constants.
const QUOTE_STYLES: [QuoteStyle; 4] = [
    QuoteStyle::Necessary,
    QuoteStyle::Always,
    QuoteStyle::NonNumeric,
    QuoteStyle::Never,
];

/// The settings of a `Dialect` instance that has been validated.
fn dialect(vm: &mut Vm, instance: Value) -> Dialect {
    let setting = |name: &str| vm.field(instance, Symbol::new(name)).unwrap_or_default();
    let is_on = |name| {
        !matches!(setting(name), Value::NIL | Value::FALSE)
            && setting(name).as_number() != Some(0.0)
    };
    let delimiter = character(setting("delimiter")).unwrap_or(',');
    let quoting = usize::read(setting("quoting")).unwrap_or(0);
    Dialect {
        delimiter,
        quote: character(setting("quote_char")).unwrap_or('"'),
        is_delimiter_given: is_on("_has_delimiter") || !is_default_delimiter(setting("delimiter")),
        detects: is_on("detect"),
        skip_lines: usize::read(setting("skip_lines")).unwrap_or(0),
        has_header: is_on("has_header"),
        trim: is_on("trim"),
        escapes_formulas: is_on("escape_formulas"),
        crlf: setting("line_terminator").as_str() == Some("\r\n"),
        quoting: QUOTE_STYLES[quoting % QUOTE_STYLES.len()],
    }
}

/// A copy that is not a constant.
fn on_heap(vm: &mut Vm, text: Text) -> Option<Value> {
    vm.concat(text, "")
}

/// Assigning a field runs no code, so the value itself must show that it is the default. That is a comma on the heap,
/// also after it has crossed to another isolate, while a comma that a program spells or reads is a constant.
fn is_default_delimiter(value: Value) -> bool {
    value.as_str() == Some(",") && Immortal::new(value).is_none()
}

fn character(value: Value) -> Option<char> {
    value.as_str()?.parse().ok()
}

/// For the start of a file: its delimiter, the offset and line of its table, and any doubt about those. Nil if more of
/// the file is needed.
fn layout(vm: &mut Vm, data: Data, settings: Value, is_last: bool) -> Option<Vec<Value>> {
    let dialect = dialect(vm, settings);
    let layout = csv::layout(data.bytes(vm), dialect, is_last)?;
    Some(vec![
        vm.string(&layout.delimiter.to_string()),
        Value::count(layout.offset),
        Value::count(layout.line),
        layout.doubt.map_or(Value::NIL, |doubt| vm.string(&doubt)),
    ])
}

/// Reads some data that starts on `line`. Gives an entry for each row, then the unread bytes, then their line.
fn read(
    vm: &mut Vm,
    data: Data,
    settings: Value,
    delimiter: Value,
    line: usize,
    is_last: bool,
) -> Vec<Value> {
    let mut dialect = dialect(vm, settings);
    dialect.delimiter = character(delimiter).unwrap_or(dialect.delimiter);
    let chunk = csv::read(data.bytes(vm), dialect, line, is_last);
    let entries = chunk.rows.iter().map(|row| entry(vm, row)).collect();
    vec![
        vm.list(entries).value(),
        vm.bytes(chunk.unread),
        Value::count(chunk.line),
    ]
}

/// A row's fields and line, and if it has a flaw also the flaw's message, line and column.
fn entry(vm: &mut Vm, row: &Row) -> Value {
    let fields = row.fields.iter().map(|field| vm.string(field)).collect();
    let mut entry = vec![vm.list(fields).value(), Value::count(row.line)];
    if let Some(flaw) = row.flaw {
        entry.extend([
            vm.string(flaw.problem.message()),
            Value::count(flaw.line),
            Value::count(flaw.column),
        ]);
    }
    vm.list(entry).value()
}

fn write(vm: &mut Vm, rows: Gc<List>, settings: Value, has_header: bool) -> Outcome<String> {
    let mut texts = Vec::new();
    for row in each_of::<Gc<List>>(vm, "stringify", rows)? {
        let fields = each_of::<Text>(vm, "stringify", row)?;
        texts.push(fields.iter().map(|field| str::to_owned(field)).collect());
    }
    let dialect = Dialect {
        has_header,
        ..dialect(vm, settings)
    };
    csv::encode(&texts, dialect).map_err(|why| vm.raise(ERROR, why))
}
