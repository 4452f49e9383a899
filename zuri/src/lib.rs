//! The Zuri language on the Braid runtime.
