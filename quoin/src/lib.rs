//! The Quoin language on the Braid runtime.

#![forbid(unsafe_code)]

pub mod cli;
mod concurrency;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod interactive;
mod language;
mod library;
mod lower;
mod program;
pub mod syntax;

pub use shared_runtime::driver::{Engine, Error};

/// Starts an engine that runs Quoin inside this program.
pub fn engine() -> Result<Engine, Error> {
    Engine::new(&interactive::Entries)
}
