//! The lanes between a worker and its parent. Many workers use none, so each pair is made when it is first needed.
//!
//! Plain data between threads goes straight down the data lanes. Everything else is the business of a
//! `[Core]Link`, which speaks over the control lanes. A process has only one pair, so its link carries the data as well.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use shared_runtime::lane::Lane;

/// Indexed by the side that receives.
type Pair = [Arc<Lane>; 2];

pub const CHILD: usize = 0;
pub const PARENT: usize = 1;

/// What the two sides share.
#[derive(Default)]
pub struct Wires {
    data: OnceLock<Pair>,
    control: OnceLock<Pair>,
    closed: AtomicBool,
    pub is_process: bool,
    pub unit: Cow<'static, str>,
    label: OnceLock<Mutex<Arc<str>>>,
}

impl Wires {
    #[inline]
    pub fn new(is_process: bool, unit: Cow<'static, str>) -> Arc<Wires> {
        Arc::new(Wires {
            is_process,
            unit,
            ..Wires::default()
        })
    }

    /// Those of a child process.
    pub fn to_parent(data: Pair) -> Arc<Wires> {
        Arc::new(Wires {
            data: data.into(),
            is_process: true,
            ..Wires::default()
        })
    }

    #[inline]
    pub fn data(&self) -> &Pair {
        self.data.get().unwrap_or_else(|| self.make(&self.data))
    }

    #[inline]
    pub fn control(&self) -> &Pair {
        let pair = if self.is_process {
            &self.data
        } else {
            &self.control
        };
        pair.get().unwrap_or_else(|| self.make(pair))
    }

    #[cold]
    fn make<'a>(&self, pair: &'a OnceLock<Pair>) -> &'a Pair {
        let pair = pair.get_or_init(|| [Lane::new(None), Lane::new(None)]);
        // This writes, so that either it comes after `close`, or `close` sees the pair.
        if self.closed.fetch_or(false, Ordering::AcqRel) {
            pair.iter().for_each(|lane| lane.close());
        }
        pair
    }

    #[inline]
    pub fn close(&self) {
        self.closed.swap(true, Ordering::AcqRel);
        self.data
            .get()
            .into_iter()
            .chain(self.control.get())
            .flatten()
            .for_each(|lane| lane.close());
    }

    /// How many messages wait for the worker, and for its parent.
    pub fn queued(&self) -> [usize; 2] {
        self.data
            .get()
            .map_or([0; 2], |pair| pair.each_ref().map(|lane| lane.queued()))
    }

    #[inline]
    pub fn label(&self) -> Option<Arc<str>> {
        self.label.get().map(|label| label.lock().clone())
    }

    pub fn set_label(&self, label: &str) {
        *self.label.get_or_init(Mutex::default).lock() = label.into();
    }
}
