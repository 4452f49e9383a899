//! Digests, HMACs, secure random bytes, and Bytes as text.

use shared_runtime::documented;
use shared_runtime::heap::{Bytes, Value};
use shared_runtime::library::codec;
use shared_runtime::library::digest::Algorithm;
use shared_runtime::limits;
use shared_runtime::vm::{Native, Outcome, Vm};
use subtle::ConstantTimeEq;

use crate::library::typed::{Checked, Failure, Octets, bad_value, not_a, typed};
use crate::library::{Arguments, id};

/// The most that one call may ask for.
const MAX_BYTES: i64 = 1 << 30;

pub static DIGEST_CLASS_METHODS: &[Native] = &documented![
    /// `data` The MD5 digest, which is not secure.
    Native::new("md5:", 2, |vm, args| digest(vm, args, |data| algorithm("md5").digest(data))),
    /// `data` The SHA-1 digest, which is not secure.
    Native::new("sha1:", 2, |vm, args| digest(vm, args, |data| algorithm("sha1").digest(data))),
    /// `data` The SHA-256 digest.
    Native::new("sha256:", 2, |vm, args| digest(vm, args, |data| algorithm("sha256").digest(data))),
    /// `data` The SHA-512 digest.
    Native::new("sha512:", 2, |vm, args| digest(vm, args, |data| algorithm("sha512").digest(data))),
    /// `data` The BLAKE3 digest.
    Native::new("blake3:", 2, |vm, args| digest(vm, args, |data| blake3::hash(data).as_bytes().to_vec())),
];

pub static HMAC_CLASS_METHODS: &[Native] = &documented![
    /// `message key` The code, by SHA-1.
    Native::new("sha1:key:", 3, |vm, args| hmac(vm, args, "sha1").map(|mac| vm.bytes(mac))),
    /// `message key` The code, by SHA-256.
    Native::new("sha256:key:", 3, |vm, args| hmac(vm, args, "sha256").map(|mac| vm.bytes(mac))),
    /// `message key` The code, by SHA-512.
    Native::new("sha512:key:", 3, |vm, args| hmac(vm, args, "sha512").map(|mac| vm.bytes(mac))),
    /// `code message key` Whether the code is right. It compares in constant time.
    Native::new("verifySha256:message:key:", 4, verify),
];

pub static RANDOM_CLASS_METHODS: &[Native] = typed! {
    /// That many Bytes from the system's secure generator.
    "bytes:" |_: Value, count: i64| entropy(zeros(count)?).map(Octets);
};

pub static BASE64_CLASS_METHODS: &[Native] = typed! {
    /// Bytes as text.
    "encode:" |_: Value, bytes: Octets| codec::to_base64(&bytes.0);
    /// Text as Bytes.
    "decode:" |_: Value, text: String| codec::from_base64(&text).map(Octets).map_err(not_a("Base64.decode:", "valid base64", &text));
};

pub static HEX_CLASS_METHODS: &[Native] = typed! {
    /// Bytes as text.
    "encode:" |_: Value, bytes: Octets| codec::to_hex(&bytes.0);
    /// Text as Bytes.
    "decode:" |_: Value, text: String| codec::from_hex(text.trim()).map(Octets).map_err(not_a("Hex.decode:", "valid hex", &text));
};

pub fn zeros(count: i64) -> Checked<Vec<u8>> {
    match count {
        0..=MAX_BYTES if count as usize <= limits::max_heap() => Ok(vec![0; count as usize]),
        0..=MAX_BYTES => Err(bad_value(limits::complaint(
            "the result",
            MAX_BYTES as usize,
        ))),
        _ => Err(bad_value(format!(
            "a count of bytes must be from 0 to {MAX_BYTES}, not {count}"
        ))),
    }
}

/// Fills a buffer from the system's secure generator.
pub fn entropy<B: AsMut<[u8]>>(mut buffer: B) -> Checked<B> {
    getrandom::fill(buffer.as_mut()).map_err(|fault| Failure(id::IO_ERROR, fault.to_string()))?;
    Ok(buffer)
}

fn algorithm(name: &str) -> &'static Algorithm {
    Algorithm::named(name).expect("the shared library has each algorithm that is named above")
}

fn data(vm: &mut Vm, args: &[Value], index: usize) -> Outcome<Vec<u8>> {
    let data = args[index]
        .as_str()
        .map(Vec::from)
        .or_else(|| vm.get(args[index]).map(|Bytes(bytes)| bytes.to_vec()));
    data.ok_or_else(|| args.expected(vm, index, "String or Bytes"))
}

fn digest(vm: &mut Vm, args: &[Value], hash: fn(&[u8]) -> Vec<u8>) -> Outcome {
    data(vm, args, 1).map(|data| vm.bytes(hash(&data)))
}

/// Of the last two arguments: a message and a key.
fn hmac(vm: &mut Vm, args: &[Value], name: &str) -> Outcome<Vec<u8>> {
    Ok((algorithm(name).hmac)(
        &data(vm, args, args.len() - 1)?,
        &data(vm, args, args.len() - 2)?,
    ))
}

fn verify(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(bool::from(data(vm, args, 1)?.ct_eq(&hmac(vm, args, "sha256")?)).into())
}
