//! Upstream's methods that are not provided, on classes that are. Sending one says so.

use shared_runtime::heap::Value;
use shared_runtime::vm::Vm;

use super::classes;

const STREAM_CODECS: &[&str] = &["gzip", "gunzip", "codecWrap:"];
const VM_METHODS: &[&str] = &[
    "abort",
    "aotCompiled",
    "aotRefusals",
    "boundaryReport",
    "boundaryStats",
];

/// What to tell a program that sends this selector, if it is one of them.
pub fn advice(vm: &mut Vm, receiver: Value, selector: &str) -> Option<&'static str> {
    let class = match classes::side_named_by(vm, receiver) {
        Some(side) => vm.class(side),
        None => classes::class_of(vm, receiver),
    };
    Some(match (vm[class].name.name(), selector) {
        (_, "doc" | "docFor:") => "it is not supported; use the command `qn doc`",
        ("ByteStream" | "StringStream", _) if STREAM_CODECS.contains(&selector) => {
            "it is not supported; use `encodeGz` or `decodeGz` on Bytes"
        }
        ("VM", _) if VM_METHODS.contains(&selector) => "it is not supported",
        ("[Web]App", "poolMain:") => "a pool inside a worker is not supported",
        _ => return None,
    })
}
