//! Has the kernel map a growing heap's next pages before they are wanted, on a thread of its own.
//!
//! A page fault costs more than filling the page with objects does. The allocator hands fresh memory out in order
//! of address, so what follows the newest block is what will be wanted next. A wrong guess costs only memory, and
//! never more than `AHEAD_BYTES` at a time.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

const STEP_BYTES: usize = 1 << 19;
const AHEAD_BYTES: usize = 3 * STEP_BYTES;

/// Says that a large heap has just been given a block that ends here.
pub fn map_beyond(end: usize) {
    /// Where the last stretch that was asked for ends.
    static FRONTIER: AtomicUsize = AtomicUsize::new(0);
    static QUEUE: LazyLock<flume::Sender<Range<usize>>> = LazyLock::new(|| {
        let (sender, stretches) = flume::bounded(4);
        // With no thread the queue is closed, and pages are mapped as they are touched.
        let _ = std::thread::Builder::new()
            .name("pager".into())
            .spawn(move || stretches.iter().for_each(map));
        sender
    });
    let next = end.next_multiple_of(STEP_BYTES);
    let (frontier, wanted) = (
        FRONTIER.load(Ordering::Relaxed),
        next + AHEAD_BYTES - STEP_BYTES,
    );
    if wanted > frontier || frontier - wanted > AHEAD_BYTES {
        FRONTIER.store(wanted, Ordering::Relaxed);
        let _ = QUEUE.try_send(
            if (next..wanted).contains(&frontier) {
                frontier
            } else {
                next
            }..wanted,
        );
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn map(stretch: Range<usize>) {
    // SAFETY: this advice changes no page's contents, whoever owns it. It is only a hint, so its result is ignored.
    unsafe {
        libc::madvise(
            std::ptr::without_provenance_mut(stretch.start),
            stretch.len(),
            libc::MADV_POPULATE_WRITE,
        )
    };
}

#[cfg(not(target_os = "linux"))]
fn map(_: Range<usize>) {}
