//! The runtime that Braid's languages share. It knows none of them.

#![cfg_attr(
    not(feature = "jit"),
    allow(dead_code, unused_imports, reason = "much is there for the compiler")
)]

pub mod code;
pub mod driver;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod heap;
pub mod inspect;
pub mod io;
pub mod isolate;
#[cfg(feature = "jit")]
mod jit;
pub mod lane;
pub mod library;
pub mod limits;
pub mod link;
pub mod pool;
pub mod reference;
pub mod source;
pub mod subprocess;
pub mod task;
pub mod vm;
pub mod wake;
