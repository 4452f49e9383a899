//! The runtime that Braid's languages share. It knows none of them.

pub mod code;
pub mod driver;
pub mod heap;
pub mod io;
pub mod isolate;
pub mod lane;
pub mod library;
pub mod pool;
pub mod source;
pub mod task;
pub mod vm;
pub mod wake;
