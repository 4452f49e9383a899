//! YAML. It is read as version 1.2, and written so that readers of version 1.1 get the same data.

mod read;
mod scalar;
mod write;

pub use read::{decode, decode_all};
pub use write::{Quoting, Style, encode};
