//! The Do language on the Braid runtime.
