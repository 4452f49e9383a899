//! The built-in classes. Primitives are natives in these modules; the rest is Quoin, in `source/`.

mod arguments;
pub mod blocks;
mod buffered;
pub mod bytes;
pub mod classes;
mod construct;
pub mod dispatch;
mod embedded;
mod equality;
pub mod errors;
pub mod globals;
pub mod io;
pub mod keys;
pub mod lists;
pub mod maps;
mod math;
pub mod methods;
mod net;
pub mod numbers;
pub mod objects;
mod outline;
mod pretty;
pub mod printing;
pub mod regexes;
mod returning;
mod sorting;
pub mod standard;
pub mod streams;
pub mod strings;
mod system;
mod table;
pub mod tags;
pub mod typed;
pub mod units;

pub use arguments::Arguments;
pub use table::{CLASSES, built_in_named, id, primitive};
