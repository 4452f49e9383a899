use shared_runtime::heap::Value;
use shared_runtime::library::codec;
use shared_runtime::library::digest::{self, Algorithm};
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Data, Text, function};
use crate::library::package::Package;
use crate::library::{check_count, compare};

/// Whether to give bytes rather than hex.
type Raw = Option<bool>;

macro_rules! digests {
    ($($name:literal)*) => {[$(
        function!($name, |vm: &mut Vm, data: Data, raw: Raw| hash(vm, $name, data, raw)),
        function!(concat!("hmac_", $name), |vm: &mut Vm, key: Data, data: Data, raw: Raw| {
            hmac(vm, $name, key, data, raw)
        }),
    )*]};
}

pub static PACKAGE: Package = Package {
    natives: &[
        &digests!(
            "md2" "md4" "md5" "sha1" "sha224" "sha256" "sha384" "sha512" "sha3_224" "sha3_256" "sha3_384"
            "sha3_512" "blake2b512" "blake2s256" "ripemd160" "whirlpool" "gost"
        ),
        &[
            function!("shake128", |vm: &mut Vm, data: Data, raw: Raw| hash(vm, "shake128", data, raw)),
            function!("shake256", |vm: &mut Vm, data: Data, raw: Raw| hash(vm, "shake256", data, raw)),
            function!("hash", |vm: &mut Vm, name: Text, data: Data, raw: Raw| hash(vm, &name, data, raw)),
            function!("hmac", |vm: &mut Vm, name: Text, key: Data, data: Data, raw: Raw| {
                hmac(vm, &name, key, data, raw)
            }),
            function!("id", |vm: &mut Vm, value: Value| i64::from(compare::hash(vm, value))),
            function!(pbkdf2),
        ],
    ],
    ..Package::new("hash")
};

fn algorithm(vm: &mut Vm, name: &str) -> Outcome<&'static Algorithm> {
    let found = Algorithm::named(&name.to_lowercase().replace('-', "_"));
    found.ok_or_else(|| vm.raise(VALUE_ERROR, format!("unknown hash algorithm '{name}'")))
}

fn finish(vm: &mut Vm, digest: Vec<u8>, raw: Raw) -> Outcome {
    if raw == Some(true) { digest.answer(vm) } else { codec::to_hex(&digest).answer(vm) }
}

fn hash(vm: &mut Vm, name: &str, data: Data, raw: Raw) -> Outcome {
    let squeeze = |shake: fn(&[u8], &mut [u8]), length| {
        let mut digest = vec![0; length];
        shake(data.bytes(vm), &mut digest);
        digest
    };
    let digest = match name {
        "shake128" => squeeze(digest::shake128, 16),
        "shake256" => squeeze(digest::shake256, 32),
        _ => algorithm(vm, name)?.digest(data.bytes(vm)),
    };
    finish(vm, digest, raw)
}

fn hmac(vm: &mut Vm, name: &str, key: Data, data: Data, raw: Raw) -> Outcome {
    let digest = (algorithm(vm, name)?.hmac)(key.bytes(vm), data.bytes(vm));
    finish(vm, digest, raw)
}

fn pbkdf2(
    vm: &mut Vm,
    name: Text,
    password: Data,
    salt: Data,
    rounds: usize,
    length: Option<usize>,
    raw: Raw,
) -> Outcome {
    let algorithm = algorithm(vm, &name)?;
    let Ok(rounds @ 1..) = u32::try_from(rounds) else {
        return vm.fail(VALUE_ERROR, format!("pbkdf2() cannot make {rounds} iterations"));
    };
    let length = length.unwrap_or_else(|| (algorithm.start)().output_size());
    check_count(vm, length)?;
    let mut key = vec![0; length];
    (algorithm.pbkdf2)(password.bytes(vm), salt.bytes(vm), rounds, &mut key);
    finish(vm, key, raw)
}
