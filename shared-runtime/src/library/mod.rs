//! Logic that more than one language needs.

pub mod sort;
