//! The modules that reach the operating system.

mod attributes;
mod console;
mod files;
mod fs;
pub mod path;
mod process;
pub mod stream;
mod system;
mod time;

use super::Module;

pub static SHELL: Module =
    Module::new("shell", &[system::SHELL_FUNCTIONS], &[include_str!("../source/shell.dol")]);
pub static SYS: Module = Module::new("sys", &[system::SYS_FUNCTIONS], &[include_str!("../source/sys.dol")]);
pub static TERM: Module = Module::new("term", &[console::FUNCTIONS], &[include_str!("../source/term.dol")]);
pub static PROC: Module = Module::new("proc", &[process::FUNCTIONS], &[include_str!("../source/proc.dol")]);
pub static TIME: Module = Module::new("time", &[time::FUNCTIONS], &[include_str!("../source/time.dol")]);
pub static FS: Module = Module::new(
    "fs",
    &[fs::FUNCTIONS, files::FUNCTIONS, attributes::FUNCTIONS, path::FUNCTIONS],
    &[include_str!("../source/fs.dol"), include_str!("../source/metadata.dol")],
);
