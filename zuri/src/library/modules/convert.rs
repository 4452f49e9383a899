//! `convert` and `base64`.

use num_bigint::BigInt;
use num_traits::Num;
use shared_runtime::documented;
use shared_runtime::library::codec;
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Data, Text, Whole, function};
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&documented![
        /// `data` Two hexadecimal digits for each byte.
        function!("bytes_to_hex", |vm: &mut Vm, data: Data| codec::to_hex(data.bytes(vm))),
        /// `text` The bytes that hexadecimal digits spell.
        function!("hex_to_bytes", |vm: &mut Vm, text: Text| decoded(vm, "hex", codec::from_hex(&text))),
        /// `digits, base` The number that digits spell in a base, as a bigint if it is too large.
        function!(from_base),
    ]],
    source: include_str!("convert.zu"),
    ..Package::new("convert", "Numbers in other bases, and as bytes.")
};

pub static BASE64: Package = Package {
    natives: &[&documented![
        /// `data` A string or bytes as Base64 text.
        function!("encode", |vm: &mut Vm, data: Data| codec::to_base64(data.bytes(vm))),
        /// `text` The bytes that Base64 text spells.
        function!("decode", |vm: &mut Vm, text: Text| decoded(vm, "Base64", codec::from_base64(&text))),
    ]],
    ..Package::new("base64", "Bytes as Base64 text.")
};

fn decoded(vm: &mut Vm, format: &str, bytes: Result<Vec<u8>, String>) -> Outcome<Vec<u8>> {
    bytes.map_err(|why| vm.raise(VALUE_ERROR, format!("invalid {format}: {why}")))
}

fn from_base(vm: &mut Vm, digits: Text, base: i64) -> Outcome<Whole> {
    let Ok(radix @ 2..=36) = u32::try_from(base) else {
        return vm.fail(
            VALUE_ERROR,
            format!("a base must be from 2 to 36, got {base}"),
        );
    };
    // The parser would skip underscores.
    match BigInt::from_str_radix(&digits, radix) {
        Ok(integer) if !digits.contains('_') => Ok(Whole(integer)),
        _ => vm.fail(
            VALUE_ERROR,
            format!("'{}' is not a number in base {base}", &*digits),
        ),
    }
}
