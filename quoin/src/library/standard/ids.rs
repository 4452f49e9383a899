//! `UUID` and `ULID`.

use shared_runtime::heap::Value;
use shared_runtime::library::id::uuid_v7;
use shared_runtime::vm::Native;
use ulid::Ulid;
use uuid::Uuid;

use super::crypto::entropy;
use super::time::now;
use crate::library::typed::{Octets, not_a, typed};

pub static UUID_CLASS_METHODS: &[Native] = typed! {
    /// A random one.
    "generateV4" |_: Value| Uuid::new_v4();
    /// A random one that sorts by the time that it was made.
    "generateV7" |_: Value| uuid_v7();
    /// From its text.
    "parse:" |_: Value, text: String| Uuid::parse_str(&text).map_err(not_a("UUID.parse:", "a UUID", &text));
};

pub static UUID_METHODS: &[Native] = typed! {
    /// Its version number.
    "version" |id: Uuid| id.get_version_num() as i64;
    /// Its 16 bytes.
    "asBytes" |id: Uuid| Octets(id.as_bytes().to_vec());
};

pub static ULID_CLASS_METHODS: &[Native] = typed! {
    /// A random one that sorts by the time that it was made.
    "generate" |_: Value| {
        entropy([0; 16]).map(|random| Ulid::from_parts(now().as_millisecond() as u64, u128::from_le_bytes(random)))
    };
    /// From its text.
    "parse:" |_: Value, text: String| Ulid::from_string(&text).map_err(not_a("ULID.parse:", "a ULID", &text));
};

pub static ULID_METHODS: &[Native] = typed! {
    /// When it was made, in milliseconds since 1970.
    "timestampMillis" |id: Ulid| id.timestamp_ms() as i64;
    /// Its 16 bytes.
    "asBytes" |id: Ulid| Octets(id.to_bytes().to_vec());
};
