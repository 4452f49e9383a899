//! The runtime that Braid's languages share. It knows none of them.

pub mod source;
