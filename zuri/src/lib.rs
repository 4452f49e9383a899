//! The Zuri language on the Braid runtime.

pub mod syntax;
