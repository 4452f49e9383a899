//! Source files, places in them, and the diagnostics that point at those places.

mod diagnostic;
mod file;
pub mod parse;
mod span;
mod spelling;

pub use diagnostic::{Diagnostic, Severity};
pub use file::{Position, Source};
pub use span::{Name, Span, Spanned};
pub use spelling::{CONSTANTS, nearest};
