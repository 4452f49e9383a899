//! Logic that more than one language needs.

pub mod json;
pub mod nested;
pub mod number;
pub mod regex;
pub mod sort;
pub mod text;
