//! How much memory an isolate, and any one value, may take. `docs/limits.md` states the rules.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering};

/// A string's length is held in 32 bits.
pub const STRING_BYTES: usize = u32::MAX as usize;
/// For a list or a byte buffer that one operation makes or extends.
pub const ROW_BYTES: usize = 2 << 30;

static MAX_HEAP: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Holds for the heaps that are made afterwards.
pub(crate) fn set_max_heap(bytes: usize) {
    MAX_HEAP.store(bytes, Ordering::Relaxed);
}

/// `usize::MAX` unless `--max-heap` was given.
#[inline]
pub fn max_heap() -> usize {
    MAX_HEAP.load(Ordering::Relaxed)
}

/// The most that a native may build up before it makes a value of it.
#[inline]
pub fn largest_value() -> usize {
    max_heap().min(STRING_BYTES)
}

/// Refuses to go on with a read that has brought this many bytes.
pub fn check_read(bytes: usize) -> io::Result<()> {
    match bytes <= largest_value() {
        true => Ok(()),
        false => Err(io::Error::new(
            io::ErrorKind::OutOfMemory,
            complaint("one read", STRING_BYTES),
        )),
    }
}

/// Reads to the end, which a device may never reach, of a source that is `expected` to be so long.
pub fn read_all(source: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    check_read(expected as usize)?;
    let mut bytes = Vec::with_capacity(expected as usize);
    source
        .take(largest_value() as u64 + 1)
        .read_to_end(&mut bytes)
        .and_then(check_read)?;
    Ok(bytes)
}

/// Says that `what` has passed a `limit`, or else `--max-heap` if that is lower.
pub fn complaint(what: &str, limit: usize) -> String {
    match max_heap() {
        lower if lower < limit => format!(
            "{what} would take more than the {} of --max-heap",
            size(lower)
        ),
        _ => format!("{what} may take at most {}", size(limit)),
    }
}

/// In whole units if it is within a byte of them.
pub fn size(bytes: usize) -> String {
    let mut units = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter();
    match units.find(|(shift, _)| bytes.saturating_add(1) % (1 << shift) <= 1) {
        Some((shift, unit)) => format!("{} {unit}", bytes.saturating_add(1) >> shift),
        None => format!("{bytes} bytes"),
    }
}
