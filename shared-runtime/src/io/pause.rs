//! A short wait before trying again, where no event would say when to. Timers are the pool's, which lies above.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;

use super::blocking::submit;
use crate::wake::{Latch, Outside};

const LONGEST: Duration = Duration::from_millis(20);

/// All who pause at once share one sleeping thread.
static UNDER_WAY: Mutex<Option<Arc<Latch<()>>>> = Mutex::new(None);

pub(super) async fn pause() -> io::Result<()> {
    let _outside = Outside::awaited();
    join_or_start()?.wait().await;
    Ok(())
}

fn join_or_start() -> io::Result<Arc<Latch<()>>> {
    let mut under_way = UNDER_WAY.lock();
    if under_way.is_none() {
        submit(|| {
            thread::sleep(LONGEST);
            let ended = UNDER_WAY.lock().take();
            ended.into_iter().for_each(|latch| latch.set(()));
        })?;
    }
    Ok(under_way.get_or_insert_default().clone())
}
