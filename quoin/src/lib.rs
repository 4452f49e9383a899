//! The Quoin language on the Braid runtime.

mod concurrency;
mod language;
mod library;
mod lower;
pub mod program;
pub mod syntax;
