//! A short wait before trying again, where no event would say when to. Timers are the pool's, which lies above.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;

use super::blocking::{blocking, submit};
use crate::wake::{Latch, Outside};

const SHORTEST: Duration = Duration::from_micros(200);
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

/// Pauses that start short and grow, for something that usually happens soon.
pub(super) struct Backoff {
    delay: Duration,
}

impl Default for Backoff {
    fn default() -> Backoff {
        Backoff { delay: SHORTEST }
    }
}

impl Backoff {
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.delay;
        self.delay = LONGEST.min(delay * 3 / 2);
        delay
    }

    pub async fn pause(&mut self) -> io::Result<()> {
        let delay = self.next_delay();
        if delay == LONGEST {
            return pause().await;
        }
        blocking(move || {
            thread::sleep(delay);
            Ok(())
        })
        .await
    }
}
