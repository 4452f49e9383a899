//! `echo` and `print`. They write to the console, which is standard error unless a strand has captured it.

use std::io::{self, IsTerminal};

use shared_runtime::heap::{Gc, Str, Value};
use shared_runtime::io::output;
use shared_runtime::library::nested::Piece;
use shared_runtime::vm::{Native, Outcome, Vm, split_keys};
use shared_runtime::{documented, symbol};

use super::TERM;
use crate::concurrency::context;
use crate::library::show::{self, Style};
use crate::library::value::string;

pub static FUNCTIONS: &[Native] = &documented![
    /// `...values` Writes the values to the console, with spaces between them and a newline after.
    Native::new("echo", 0, echo).variadic().keyed(),
    Native::new("_sanitize", 1, |vm, args| string(vm, args[0]).map(|text| vm.string(&sanitize(&text)))),
    Native::new("_window", 0, |vm, _| {
        let size = terminal_size::terminal_size_of(io::stderr()).map(|(columns, rows)| [rows.0, columns.0]);
        Ok(vm
            .list(size.map_or([Value::NIL; 2], |size| size.map(|count| Value::int(count.into()))).to_vec())
            .value())
    }),
    Native::new("_is_terminal", 0, |_, _| Ok(io::stderr().is_terminal().into())),
];

fn echo(vm: &mut Vm, args: &[Value]) -> Outcome {
    // Only an instance can be styled text.
    if args.iter().any(|arg| arg.as_instance().is_some())
        || context::get(vm, symbol!("console")).is_some()
    {
        return TERM.call(vm, "_echo", args);
    }
    let words = split_keys(args).flat_map(|(key, value)| {
        let key = key
            .into_iter()
            .flat_map(|key| [Piece::Text(key.name()), Piece::Text(": ")]);
        [Piece::Text(" ")]
            .into_iter()
            .chain(key)
            .chain([Piece::Value(value)])
    });
    show::then(
        vm,
        words.skip(1).chain([Piece::Text("\n")]),
        Style::Verbatim,
        write_line,
    )
}

fn write_line(vm: &mut Vm, _: Option<Gc<Str>>, line: &str) -> Outcome {
    vm.check_overdue()?;
    output::print_error(sanitize(line));
    Ok(Value::NIL)
}

/// Removes escape sequences, and control characters other than newline and tab.
fn sanitize(text: &str) -> String {
    let unescaped = anstream::adapter::strip_str(text).flat_map(str::chars);
    unescaped
        .filter(|&c| !c.is_control() || c == '\n' || c == '\t')
        .collect()
}
