//! The Quoin language on the Braid runtime.
