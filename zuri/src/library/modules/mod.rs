//! The standard modules, apart from `isolate`.

mod convert;
mod csv;
mod date;
mod formats;
mod hash;
pub mod http;
mod io;
mod layout;
mod log;
mod math;
pub mod net;
pub mod os;
mod terminal;
mod test;
mod text;
mod toml;
mod uuid;

pub use test::PACKAGE as TEST;

use super::package::Package;

/// A module that needs no natives.
macro_rules! written_in_zuri {
    ($name:literal, $about:literal) => {
        Package {
            source: include_str!(concat!($name, ".zu")),
            ..Package::new($name, $about)
        }
    };
}

pub static ALL: &[&Package] = &[
    &text::ARGS,
    &convert::BASE64,
    &written_in_zuri!(
        "colors",
        "Colours for terminals, and colour spaces. Channels run to 255, hues to 360, and the rest to 100."
    ),
    &convert::PACKAGE,
    &csv::PACKAGE,
    &date::PACKAGE,
    &written_in_zuri!("enum", "Enumerations, as dicts from names to values."),
    &written_in_zuri!("env", "Environment variables, and `.env` files."),
    &hash::PACKAGE,
    &http::PACKAGE,
    &http::STATUS,
    &io::PACKAGE,
    &formats::JSON,
    &log::PACKAGE,
    &math::PACKAGE,
    &net::PACKAGE,
    &net::tls::PACKAGE,
    &os::PACKAGE,
    &written_in_zuri!("set", "Sets."),
    &written_in_zuri!("stat", "Reads the bits of a file's mode."),
    &layout::PACKAGE,
    &TEST,
    &test::CONTEXT,
    &test::DIFF,
    &test::FORMAT,
    &test::SOURCE,
    &test::STYLE,
    &toml::PACKAGE,
    &written_in_zuri!("types", "Tests of a value's type."),
    &text::URL,
    &uuid::PACKAGE,
    &formats::YAML,
];
