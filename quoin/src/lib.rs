//! The Quoin language on the Braid runtime.

pub mod cli;
mod concurrency;
mod language;
mod library;
mod lower;
mod program;
pub mod syntax;
