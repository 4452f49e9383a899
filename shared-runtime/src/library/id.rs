//! Identifiers that hold the time.

use std::sync::Mutex;
use std::time::UNIX_EPOCH;

use uuid::{ContextV7, Timestamp, Uuid};

use crate::pool;

/// Each sorts after the last.
pub fn uuid_v7() -> Uuid {
    static CONTEXT: Mutex<ContextV7> = Mutex::new(ContextV7::new());
    let now = pool::wall_clock()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    Uuid::new_v7(Timestamp::from_unix(
        &CONTEXT,
        now.as_secs(),
        now.subsec_nanos(),
    ))
}
