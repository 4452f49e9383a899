//! The modules for data formats, text and testing. The formats themselves are the runtime's.

mod data;
mod digest;
mod names;
pub mod patterns;
mod random;

use super::Module;

pub static JSON: Module = Module::new("json", "Reads and writes JSON.", &[data::JSON], &[]);
pub static TOML: Module = Module::new("toml", "Reads and writes TOML.", &[data::TOML], &[]);
pub static YAML: Module = Module::new("yaml", "Reads and writes YAML.", &[data::YAML], &[]);
pub static BASE64: Module = Module::new("base64", "Bytes as Base64 text.", &[data::BASE64], &[]);
pub static RAND: Module = Module::new(
    "rand",
    "Random values, which are not for secrets.",
    &[random::FUNCTIONS],
    &[],
);
pub static DIGEST: Module = Module::new(
    "digest",
    "Digests of a Str or a Bin, at once or piece by piece.",
    &[digest::FUNCTIONS],
    &[include_str!("../source/digest.dol")],
);
pub static REGEX: Module = Module::new(
    "regex",
    "Regular expressions.",
    &[patterns::REGEX],
    &[include_str!("../source/regex.dol")],
);
pub static GLOB: Module = Module::new(
    "glob",
    "Patterns for paths.",
    &[patterns::GLOB],
    &[include_str!("../source/glob.dol")],
);
pub static SHLEX: Module = Module::new(
    "shlex",
    "Quotes and splits words as a shell does.",
    &[patterns::SHLEX],
    &[include_str!("../source/shlex.dol")],
);
pub static URL: Module = Module::new(
    "url",
    "URLs.",
    &[names::URL],
    &[include_str!("../source/url.dol")],
);
pub static UUID: Module = Module::new(
    "uuid",
    "128-bit identifiers.",
    &[names::UUID],
    &[include_str!("../source/uuid.dol")],
);
pub static ARGS: Module = Module::replaceable(
    "args",
    "Parses command lines.",
    &[include_str!("../source/args.dol")],
);
pub static TEST: Module = Module::replaceable(
    "test",
    "Assertions, and a runner for files of tests.",
    &[include_str!("../source/test.dol")],
);
