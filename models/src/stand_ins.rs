//! What the modelled files call that has no part in their protocols.

pub mod heap {
    pub mod prefetch {
        pub fn prefetch_to_write<T>(_: *const T) {}
    }
}

pub mod io {
    pub mod output {
        pub fn flush() {}
        pub fn flush_if_late() {}
    }

    /// No server is busy, so no thread lingers.
    pub mod reactor {
        pub const LINGER: std::time::Duration = std::time::Duration::ZERO;

        pub fn interrupt() {}

        pub fn linger(_: impl FnOnce() -> bool) -> bool {
            false
        }
    }

    pub mod signal {
        pub fn before_sleep() {}
        pub fn look() {}
    }
}

pub mod vm {
    pub mod probe {
        #[allow(dead_code)]
        pub enum Event {
            Queued {
                queue: usize,
                was_empty: bool,
                waiting: Option<usize>,
            },
            Taken {
                queue: usize,
            },
        }

        pub fn tell(_: impl FnOnce() -> Event) {}
    }
}
