//! Logic that more than one language needs.

pub mod codec;
pub mod compression;
pub mod csv;
pub mod digest;
pub mod http;
pub mod id;
pub mod json;
pub mod nested;
pub mod number;
pub mod path;
pub mod pcre;
pub mod regex;
pub mod sort;
pub mod text;
pub mod toml;
pub mod yaml;
pub mod zone;
