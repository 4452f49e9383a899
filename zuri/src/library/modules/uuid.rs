use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use shared_runtime::documented;
use shared_runtime::heap::Value;
use shared_runtime::library::digest::Algorithm;
use shared_runtime::vm::{Outcome, Vm};
use uuid::timestamp::UUID_TICKS_BETWEEN_EPOCHS;
use uuid::{Builder, Uuid};

use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::native::{Answer, Data, Text, function};
use crate::library::package::{Constant, Package};

pub static PACKAGE: Package = Package {
    natives: &[&documented![
        /// `node?, sequence?` One from the time and a node.
        function!("v1", |vm: &mut Vm, node: Option<Text>, sequence: Option<i64>| {
            timed(vm, node, sequence, Builder::from_gregorian_timestamp)
        }),
        /// `namespace, name` The one for a name, by MD5.
        function!("v3", |vm: &mut Vm, namespace: Text, name: Data| {
            named(vm, namespace, name, "md5", Builder::from_md5_bytes)
        }),
        /// A random one.
        function!("v4", |_: &mut Vm| Uuid::new_v4()),
        /// `namespace, name` The one for a name, by SHA-1.
        function!("v5", |vm: &mut Vm, namespace: Text, name: Data| {
            named(vm, namespace, name, "sha1", Builder::from_sha1_bytes)
        }),
        /// `node?, sequence?` One from the time and a node, which sorts by time.
        function!("v6", |vm: &mut Vm, node: Option<Text>, sequence: Option<i64>| {
            timed(vm, node, sequence, Builder::from_sorted_gregorian_timestamp)
        }),
        /// A random one that sorts by time.
        function!("v7", |_: &mut Vm| shared_runtime::library::id::uuid_v7()),
        /// `a, b, c` One from fields of your own, of 48, 12 and 62 bits.
        function!(v8),
        /// `text` Whether it is a UUID's usual text.
        function!("is_valid", |_: &mut Vm, text: Value| {
            text.as_str().is_some_and(|text| text.len() == 36 && Uuid::parse_str(text).is_ok())
        }),
        function!("_canonical", parse),
    ]],
    constants: &documented![
        /// The namespace for host names.
        Constant::new("NAMESPACE_DNS", |vm| vm.string(&Uuid::NAMESPACE_DNS.to_string())),
        /// The namespace for URLs.
        Constant::new("NAMESPACE_URL", |vm| vm.string(&Uuid::NAMESPACE_URL.to_string())),
        /// The namespace for ISO object identifiers.
        Constant::new("NAMESPACE_OID", |vm| vm.string(&Uuid::NAMESPACE_OID.to_string())),
        /// The namespace for X.500 names.
        Constant::new("NAMESPACE_X500", |vm| vm.string(&Uuid::NAMESPACE_X500.to_string())),
        /// All zeros.
        Constant::new("NIL", |vm| vm.string(&Uuid::nil().to_string())),
        /// All ones.
        Constant::new("MAX", |vm| vm.string(&Uuid::max().to_string())),
    ],
    source: include_str!("uuid.zu"),
    ..Package::new("uuid", "Makes and reads UUIDs, as text.")
};

impl Answer for Uuid {
    fn answer(self, vm: &mut Vm) -> Outcome {
        self.to_string().answer(vm)
    }
}

fn parse(vm: &mut Vm, text: Text) -> Outcome<Uuid> {
    Uuid::parse_str(text.trim())
        .map_err(|_| vm.raise(VALUE_ERROR, format!("invalid UUID: {}", &*text)))
}

fn named(
    vm: &mut Vm,
    namespace: Text,
    name: Data,
    hash: &str,
    build: fn([u8; 16]) -> Builder,
) -> Outcome<Uuid> {
    let data = [parse(vm, namespace)?.as_bytes(), name.bytes(vm)].concat();
    let digest = Algorithm::named(hash).and_then(|hash| hash.digest(&data).first_chunk().copied());
    Ok(build(digest.unwrap_or_default()).into_uuid())
}

/// Twelve hexadecimal digits, perhaps with the separators of a MAC address.
fn parse_node(text: &str) -> Option<u64> {
    let digits = text.replace([':', '-'], "");
    if digits.len() != 12 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    u64::from_str_radix(&digits, 16).ok()
}

/// No two calls get the same tick.
fn timed(
    vm: &mut Vm,
    node: Option<Text>,
    sequence: Option<i64>,
    build: fn(u64, u16, &[u8; 6]) -> Builder,
) -> Outcome<Uuid> {
    const MULTICAST: u64 = 1 << 40;
    static RANDOM: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..) | MULTICAST);
    static NEXT_TICK: AtomicU64 = AtomicU64::new(0);

    let Some(node) = node.map_or(Some(*RANDOM), |text| parse_node(&text)) else {
        return vm.fail(VALUE_ERROR, "a node must be 12 hexadecimal digits");
    };
    let elapsed = shared_runtime::pool::wall_clock()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let now = UUID_TICKS_BETWEEN_EPOCHS + (elapsed.as_nanos() / 100) as u64;
    NEXT_TICK.fetch_max(now, Ordering::Relaxed);
    let ([_, _, node @ ..], tick) = (
        node.to_be_bytes(),
        NEXT_TICK.fetch_add(1, Ordering::Relaxed),
    );
    Ok(build(
        tick,
        sequence.map_or((*RANDOM >> 48) as u16, |it| it as u16),
        &node,
    )
    .into_uuid())
}

/// The three custom fields have 48, 12 and 62 bits.
fn v8(_: &mut Vm, a: usize, b: usize, c: usize) -> Uuid {
    let bits = (a as u128) << 80 | (b as u128 & 0xfff) << 64 | c as u128;
    Builder::from_custom_bytes(bits.to_be_bytes()).into_uuid()
}
