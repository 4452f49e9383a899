//! The Do language on the Braid runtime.

pub mod syntax;
