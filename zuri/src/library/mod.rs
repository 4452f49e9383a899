//! The built-in types, functions and modules.

pub mod annotation;
pub mod bigint;
mod builtins;
mod bytes;
pub mod callable;
pub mod class;
mod class_ids;
mod classes;
pub mod compare;
pub mod console;
pub mod dict;
pub mod error;
pub mod file;
mod hints;
pub mod import;
pub mod index;
pub mod iteration;
mod list;
pub mod member;
pub mod module;
pub mod modules;
pub mod names;
pub mod native;
pub mod number;
pub mod operator;
pub mod package;
mod pattern;
pub mod range;
pub mod reference;
pub mod show;
mod string;
pub mod subclass;

pub use class_ids::*;
pub use classes::CLASSES;
use classes::{HANDLES, class_name};
