//! The Zuri language on the Braid runtime.

pub mod cli;
mod concurrency;
mod language;
mod library;
mod lower;
pub mod syntax;
