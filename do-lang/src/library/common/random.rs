//! `rand`. It is not for secrets.

use shared_runtime::heap::{Gc, List, Value};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use crate::library::error::{type_error, value_error};
use crate::library::value::{options, plain};

const URL_SAFE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

pub static FUNCTIONS: &[Native] = &documented![
    /// `start? end` An Int from the start, or from 0, up to but not including the end.
    Native::new("int", 1, int).optional(1),
    /// `length :alphabet` That many characters, which are safe in a URL unless an alphabet is given.
    Native::new("string", 1, string).keyed(),
    /// `items` One item of an Array.
    Native::new("pick", 1, |vm, args| {
        let items = array(vm, args[0])?;
        fastrand::choice(vm[items].iter().copied()).ok_or_else(|| value_error(vm, "expected non-empty array"))
    }),
    /// `items` Puts an Array in a random order.
    Native::new("shuffle", 1, |vm, args| {
        array(vm, args[0]).map(|items| fastrand::shuffle(&mut vm.edit(items))).and(Ok(Value::NIL))
    }),
];

fn integer(vm: &mut Vm, value: Value) -> Outcome<i128> {
    vm.as_integer(plain(vm, value))
        .ok_or_else(|| type_error(vm, "expected `Int`"))
}

fn array(vm: &mut Vm, value: Value) -> Outcome<Gc<List>> {
    plain(vm, value)
        .as_list()
        .ok_or_else(|| type_error(vm, "expected Array"))
}

fn int(vm: &mut Vm, args: &[Value]) -> Outcome {
    let start = if args.len() == 2 {
        integer(vm, args[0])?
    } else {
        0
    };
    match start..integer(vm, args[args.len() - 1])? {
        range if range.is_empty() => Err(value_error(vm, "expected end to be greater than start")),
        range => Ok(vm.integer(fastrand::i128(range))),
    }
}

fn string(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (args, [alphabet]) = options(vm, args, [symbol!("alphabet")])?;
    let len = usize::try_from(integer(vm, args[0])?)
        .map_err(|_| value_error(vm, "expected len to be non-negative"))?;
    let alphabet = alphabet
        .map(|given| {
            plain(vm, given)
                .as_string()
                .ok_or_else(|| type_error(vm, "expected `Str`"))
        })
        .transpose()?;
    let alphabet: Vec<char> = alphabet.as_deref().unwrap_or(URL_SAFE).chars().collect();
    if alphabet.is_empty() {
        return Err(value_error(vm, "expected alphabet to be non-empty"));
    }
    vm.check_text(len.saturating_mul(alphabet.iter().map(|c| c.len_utf8()).max().unwrap_or(1)))?;
    Ok(vm.string(
        &(0..len)
            .filter_map(|_| fastrand::choice(&alphabet))
            .collect::<String>(),
    ))
}
