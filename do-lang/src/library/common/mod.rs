//! The modules for data formats, text and testing. The formats themselves are the runtime's.

mod data;
mod digest;
mod names;
pub mod patterns;
mod random;
mod yaml;

use super::Module;

pub static JSON: Module = Module::new("json", &[data::JSON], &[]);
pub static TOML: Module = Module::new("toml", &[data::TOML], &[]);
pub static YAML: Module = Module::new("yaml", &[data::YAML], &[]);
pub static BASE64: Module = Module::new("base64", &[data::BASE64], &[]);
pub static RAND: Module = Module::new("rand", &[random::FUNCTIONS], &[]);
pub static DIGEST: Module =
    Module::new("digest", &[digest::FUNCTIONS], &[include_str!("../source/digest.dol")]);
pub static REGEX: Module = Module::new("regex", &[patterns::REGEX], &[include_str!("../source/regex.dol")]);
pub static GLOB: Module = Module::new("glob", &[patterns::GLOB], &[include_str!("../source/glob.dol")]);
pub static SHLEX: Module = Module::new("shlex", &[patterns::SHLEX], &[include_str!("../source/shlex.dol")]);
pub static URL: Module = Module::new("url", &[names::URL], &[include_str!("../source/url.dol")]);
pub static UUID: Module = Module::new("uuid", &[names::UUID], &[include_str!("../source/uuid.dol")]);
pub static ARGS: Module = Module::replaceable("args", &[include_str!("../source/args.dol")]);
pub static TEST: Module = Module::replaceable("test", &[include_str!("../source/test.dol")]);
