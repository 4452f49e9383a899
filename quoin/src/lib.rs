//! The Quoin language on the Braid runtime.

pub mod syntax;
