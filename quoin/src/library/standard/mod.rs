//! The classes that wrap a crate, or the runtime's shared library: times, big numbers, formats and the like.

pub mod big;
pub mod compression;
pub mod crypto;
pub mod csv;
pub mod datum;
pub mod formats;
pub mod ids;
pub mod os;
pub mod process;
pub mod random;
pub mod terminal;
pub mod time;
