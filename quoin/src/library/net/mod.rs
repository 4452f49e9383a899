//! Sockets, and the transport under the `[HTTP]` classes of `source/std`.

pub mod client;
pub mod server;
pub mod sockets;
pub mod urls;

use std::io::{self, ErrorKind};

use shared_runtime::heap::{List, Value};
use shared_runtime::library::http::{self, Fields, HeaderMap};
use shared_runtime::library::text;
use shared_runtime::vm::{Flow, Outcome, Vm};

use super::errors::raise;
use super::{Arguments, id, printing};

/// The error for something that went wrong in HTTP.
fn failure(vm: &mut Vm, error: &io::Error) -> Flow {
    let class = match error.kind() {
        ErrorKind::InvalidInput | ErrorKind::Unsupported | ErrorKind::QuotaExceeded => {
            id::VALUE_ERROR
        }
        ErrorKind::InvalidData => id::PARSE_ERROR,
        _ => return super::io::failure(vm, "HTTP", error),
    };
    raise(vm, class, format!("HTTP: {error}"))
}

fn checked<T>(vm: &mut Vm, result: io::Result<T>) -> Outcome<T> {
    result.map_err(|error| failure(vm, &error))
}

/// Adds a List of `#( name value )` pairs to `headers`.
fn headers_in(
    vm: &mut Vm,
    args: &[Value],
    index: usize,
    mut headers: HeaderMap,
) -> Outcome<HeaderMap> {
    let pairs = args.list(vm, index)?;
    for at in 0..vm[pairs].len() {
        let Some(&[name, value]) = vm.get::<List>(vm[pairs][at]).map(|pair| &pair[..]) else {
            return Err(raise(
                vm,
                id::TYPE_ERROR,
                "a header is a List of a name and a value",
            ));
        };
        let mut text = String::new();
        if !printing::write_plain(vm, value, &mut text) {
            return Err([value].expected(vm, 0, "String as a header's value"));
        }
        let added = http::add_header(&mut headers, [name].text(vm, 0)?, &text);
        checked(vm, added)?;
    }
    Ok(headers)
}

fn header_pairs(vm: &mut Vm, headers: &Fields) -> Value {
    let pairs = headers
        .iter()
        .map(|(name, value)| text::list(vm, [name, value]))
        .collect();
    vm.list(pairs).value()
}
