use shared_runtime::documented;
use shared_runtime::heap::Value;
use shared_runtime::library::codec;
use shared_runtime::library::digest::{self, Algorithm};
use shared_runtime::vm::{Outcome, Vm};

use crate::library::compare;
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Data, Text, function};
use crate::library::package::Package;

/// Whether to give bytes rather than hex.
type Raw = Option<bool>;

macro_rules! digests {
    ($($name:literal)*) => {[$(
        function!($name, |vm: &mut Vm, data: Data, raw: Raw| hash(vm, $name, data, raw))
            .about(concat!("`data, raw?` The digest by ", $name, ".")),
        function!(concat!("hmac_", $name), |vm: &mut Vm, key: Data, data: Data, raw: Raw| {
            hmac(vm, $name, key, data, raw)
        })
        .about(concat!("`key, data, raw?` The HMAC by ", $name, ".")),
    )*]};
}

pub static PACKAGE: Package = Package {
    natives: &[
        &digests!(
            "md2" "md4" "md5" "sha1" "sha224" "sha256" "sha384" "sha512" "sha3_224" "sha3_256" "sha3_384"
            "sha3_512" "blake2b512" "blake2s256" "ripemd160" "whirlpool" "gost" "shake128" "shake256"
        ),
        &documented![
            /// `data, raw?` The 32-bit FNV-1 hash.
            function!("fnv1", |vm: &mut Vm, data: Data, raw: Raw| hash(vm, "fnv1", data, raw)),
            /// `data, raw?` The 32-bit FNV-1a hash.
            function!("fnv1a", |vm: &mut Vm, data: Data, raw: Raw| hash(vm, "fnv1a", data, raw)),
            /// `data, raw?` The 64-bit FNV-1 hash.
            function!("fnv1_64", |vm: &mut Vm, data: Data, raw: Raw| hash(vm, "fnv164", data, raw)),
            /// `data, raw?` The 64-bit FNV-1a hash.
            function!("fnv1a_64", |vm: &mut Vm, data: Data, raw: Raw| hash(vm, "fnv1a64", data, raw)),
            /// `name, data, raw?` The digest by the algorithm with this name.
            function!("hash", |vm: &mut Vm, name: Text, data: Data, raw: Raw| hash(vm, &name, data, raw)),
            function!("_hmac", |vm: &mut Vm, name: Text, key: Data, data: Data, raw: Raw| {
                hmac(vm, &name, key, data, raw)
            }),
            /// `value` The hash that a dict uses for the value.
            function!("id", |vm: &mut Vm, value: Value| i64::from(compare::hash(vm, value))),
            /// `name, password, salt, rounds, length?, raw?` A key stretched from a password.
            function!(pbkdf2),
        ],
    ],
    source: include_str!("hash.zu"),
    ..Package::new(
        "hash",
        "Digests of a string or bytes, in hexadecimal, or as bytes if `raw` is true.",
    )
};

fn algorithm(vm: &mut Vm, name: &str) -> Outcome<&'static Algorithm> {
    let found = Algorithm::named(&name.to_lowercase().replace('-', "_"));
    found.ok_or_else(|| vm.raise(VALUE_ERROR, format!("unknown hash algorithm '{name}'")))
}

fn finish(vm: &mut Vm, digest: Vec<u8>, raw: Raw) -> Outcome {
    if raw == Some(true) {
        digest.answer(vm)
    } else {
        codec::to_hex(&digest).answer(vm)
    }
}

/// The Fowler-Noll-Vo hash of this many bytes. `xor_first` makes it FNV-1a.
fn fnv(data: &[u8], size: usize, xor_first: bool) -> Vec<u8> {
    let (basis, prime): (u64, u64) = if size == 4 {
        (0x811c_9dc5, 0x100_0193)
    } else {
        (0xcbf2_9ce4_8422_2325, 0x100_0000_01b3)
    };
    let hash = data
        .iter()
        .map(|&byte| u64::from(byte))
        .fold(basis, |hash, byte| {
            if xor_first {
                (hash ^ byte).wrapping_mul(prime)
            } else {
                hash.wrapping_mul(prime) ^ byte
            }
        });
    hash.to_be_bytes()[8 - size..].to_vec()
}

/// A SHAKE with a fixed size of output. The `hmac` crate does not take these.
struct Shake {
    squeeze: fn(&[u8], &mut [u8]),
    size: usize,
    block: usize,
}

impl Shake {
    fn named(name: &str) -> Option<Shake> {
        match name {
            "shake128" => Some(Shake {
                squeeze: digest::shake128,
                size: 16,
                block: 168,
            }),
            "shake256" => Some(Shake {
                squeeze: digest::shake256,
                size: 32,
                block: 136,
            }),
            _ => None,
        }
    }

    fn digest(&self, data: &[u8]) -> Vec<u8> {
        let mut digest = vec![0; self.size];
        (self.squeeze)(data, &mut digest);
        digest
    }

    /// As RFC 2104 defines it.
    fn hmac(&self, key: &[u8], data: &[u8]) -> Vec<u8> {
        let mut key = if key.len() > self.block {
            self.digest(key)
        } else {
            key.to_vec()
        };
        key.resize(self.block, 0);
        let keyed = |pad: u8, data: &[u8]| {
            self.digest(&Vec::from_iter(
                key.iter()
                    .map(|byte| byte ^ pad)
                    .chain(data.iter().copied()),
            ))
        };
        keyed(0x5c, &keyed(0x36, data))
    }
}

fn digest_of(vm: &mut Vm, name: &str, data: Data) -> Outcome<Vec<u8>> {
    Ok(match &*name.to_lowercase() {
        "fnv1" => fnv(data.bytes(vm), 4, false),
        "fnv1a" => fnv(data.bytes(vm), 4, true),
        "fnv164" => fnv(data.bytes(vm), 8, false),
        "fnv1a64" => fnv(data.bytes(vm), 8, true),
        "sha" => digest_of(vm, "sha1", data)?,
        "md5-sha1" => [digest_of(vm, "md5", data)?, digest_of(vm, "sha1", data)?].concat(),
        name => match Shake::named(name) {
            Some(shake) => shake.digest(data.bytes(vm)),
            None => algorithm(vm, name)?.digest(data.bytes(vm)),
        },
    })
}

fn hash(vm: &mut Vm, name: &str, data: Data, raw: Raw) -> Outcome {
    digest_of(vm, name, data).and_then(|digest| finish(vm, digest, raw))
}

fn hmac(vm: &mut Vm, name: &str, key: Data, data: Data, raw: Raw) -> Outcome {
    let digest = match Shake::named(name) {
        Some(shake) => shake.hmac(key.bytes(vm), data.bytes(vm)),
        None => (algorithm(vm, name)?.hmac)(key.bytes(vm), data.bytes(vm)),
    };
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
        return vm.fail(
            VALUE_ERROR,
            format!("pbkdf2() cannot make {rounds} iterations"),
        );
    };
    let length = length.unwrap_or_else(|| (algorithm.start)().output_size());
    if length == 0 {
        return vm.fail(VALUE_ERROR, "pbkdf2() cannot make an empty key");
    }
    vm.check_bytes(length)?;
    let mut key = vec![0; length];
    (algorithm.pbkdf2)(password.bytes(vm), salt.bytes(vm), rounds, &mut key);
    finish(vm, key, raw)
}
