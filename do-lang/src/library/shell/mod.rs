//! The modules that reach the operating system.

mod attributes;
mod buffered;
mod calls;
mod console;
mod copying;
mod files;
mod fs;
mod opening;
pub mod path;
mod pipes;
pub mod process;
pub mod stream;
mod system;
mod time;

use super::Module;

pub static SHELL: Module = Module::new(
    "shell",
    "The process's streams and arguments, and each strand's directory and environment.",
    &[system::SHELL_FUNCTIONS],
    &[include_str!("../source/shell.dol")],
);
pub static SYS: Module = Module::new(
    "sys",
    "Facts about the machine, and the operating system's errors.",
    &[system::SYS_FUNCTIONS],
    &[include_str!("../source/sys.dol")],
);
pub static TERM: Module = Module::new(
    "term",
    "The console, and styled text.",
    &[console::FUNCTIONS],
    &[include_str!("../source/term.dol")],
);
pub static PROC: Module = Module::new(
    "proc",
    "Runs other programs.",
    &[process::FUNCTIONS, pipes::FUNCTIONS],
    &[
        include_str!("../source/proc.dol"),
        include_str!("../source/plumbing.dol"),
    ],
);
pub static TIME: Module = Module::new(
    "time",
    "Sleeping, deadlines, and moments.",
    &[time::FUNCTIONS],
    &[include_str!("../source/time.dol")],
);
pub static FS: Module = Module::new(
    "fs",
    "Files, folders and paths.",
    &[
        fs::FUNCTIONS,
        files::FUNCTIONS,
        buffered::FUNCTIONS,
        attributes::FUNCTIONS,
        path::FUNCTIONS,
    ],
    &[
        include_str!("../source/fs.dol"),
        include_str!("../source/path.dol"),
        include_str!("../source/metadata.dol"),
    ],
);
