//! The programs that a child has started in our own process group, which no single signal can reach without us.

use rustix::process::{Pid, Signal};

use crate::io::platform::{self, ProcessStatus};

/// As they were at one moment. One that has left our group is a daemon or a job of its own, and is left out.
#[derive(Default)]
pub(super) struct Descendants(Vec<ProcessStatus>);

impl Descendants {
    pub fn of(child: u32) -> Descendants {
        let our_group = rustix::process::getpgrp().as_raw_nonzero().get();
        let mut found = Vec::new();
        let mut unvisited = vec![child];
        while let Some(parent) = unvisited.pop() {
            for id in platform::children_of(parent).unwrap_or_default() {
                if let Ok(status) = platform::process_status(id)
                    && status.group == our_group.cast_unsigned()
                {
                    found.push(status);
                    unvisited.push(id);
                }
            }
        }
        Descendants(found)
    }

    /// A signal fails only for a process that has just ended, or has become another user.
    pub fn signal(&self, number: i32) {
        let Some(signal) = Signal::from_named_raw(number) else {
            return;
        };
        for id in self.running() {
            _ = rustix::process::kill_process(id, signal);
        }
    }

    pub fn are_running(&self) -> bool {
        self.running().next().is_some()
    }

    /// The start time tells a process from a later one that has been given its id.
    fn running(&self) -> impl Iterator<Item = Pid> {
        let is_running = |then: &&ProcessStatus| {
            platform::process_status(then.id)
                .is_ok_and(|now| now.start_time == then.start_time && !now.has_ended)
        };
        self.0
            .iter()
            .filter(is_running)
            .filter_map(|status| Pid::from_raw(status.id.cast_signed()))
    }
}
