//! The modules that are Zuri apart from a little work on text: `args` and `url`.

use std::net::{Ipv4Addr, Ipv6Addr};

use shared_runtime::documented;
use shared_runtime::heap::Value;
use shared_runtime::library::{codec, text};
use shared_runtime::vm::{Outcome, Vm};

use crate::library::native::{Text, function};
use crate::library::package::{Package, call_member};

pub static ARGS: Package = Package {
    natives: &[&[function!("_wrap", wrap)]],
    source: include_str!("args.zu"),
    ..Package::new("args", "Parses command lines.")
};

pub static URL: Package = Package {
    natives: &[&documented![
        function!("_escape", |_: &mut Vm, text: Text, kept: Text| codec::percent_encode(&text, &kept)),
        /// `text` Undoes percent-encoding, and reads `+` as a space.
        function!(decode),
        function!("_is_ipv4", |_: &mut Vm, host: Text| host.parse::<Ipv4Addr>().is_ok()),
        function!("_is_ipv6", |_: &mut Vm, host: Text| host.parse::<Ipv6Addr>().is_ok()),
    ]],
    source: include_str!("url.zu"),
    ..Package::new("url", "Parses and encodes URLs.")
};

fn wrap(vm: &mut Vm, paragraph: Text, width: usize) -> Value {
    text::list(
        vm,
        textwrap::wrap(&paragraph, width).iter().map(|line| &**line),
    )
}

fn decode(vm: &mut Vm, text: Text) -> Outcome {
    match codec::has_whole_escapes(&text) {
        true => Ok(vm.string(&codec::percent_decode(&text.replace('+', " ")))),
        false => call_member(vm, &URL, "_refuse_escape", &[]),
    }
}
