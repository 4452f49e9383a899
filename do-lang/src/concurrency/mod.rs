//! Strands, on the runtime's tasks.
//!
//! | Do                                | Runtime                                                    |
//! | --------------------------------- | ---------------------------------------------------------- |
//! | a background strand, its handle   | a spawned task                                             |
//! | `fork`, and so `pipeline`, `pool` | a group whose first failure cancels the rest               |
//! | `time.timeout`                    | a group of one, with a deadline                            |
//! | `channel`, `Resource`             | a channel                                                  |
//! | `CanceledError`                   | the task's sticky flag, which `finally` is shielded from   |
//!
//! Whatever takes a block in a loop, such as a stage, is in `strand.dol`, so that it parks cheaply.

pub mod channel;
pub mod context;
pub mod strand;

use crate::library::{Module, trace};

pub static STRAND: Module = Module::new(
    "strand",
    "Strands, channels and pipelines.",
    &[
        strand::FUNCTIONS,
        channel::FUNCTIONS,
        context::FUNCTIONS,
        trace::FUNCTIONS,
    ],
    &[include_str!("strand.dol")],
);
