//! The runtime that Braid's languages share. It knows none of them.

pub mod code;
pub mod heap;
pub mod library;
pub mod source;
pub mod vm;
