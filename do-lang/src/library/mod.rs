//! Do's built-in types and modules.
//!
//! Natives do what needs speed or the operating system. Whatever calls a block, or a program's own methods,
//! is written in Do under `source`, where a name that starts with `_` is private to the library.

pub mod array;
mod buffer;
mod class;
pub mod class_ids;
mod classes;
mod common;
mod compare;
mod cursor;
mod dict;
pub mod error;
mod hints;
mod http;
mod import;
mod language;
mod module;
pub mod names;
mod number;
pub mod primitives;
mod range;
pub mod reference;
mod shell;
pub mod show;
mod spread;
mod text;
pub mod trace;
mod unpack;
pub mod value;
mod walk;

pub use class::MemberKind;
use classes::CLASSES;
use common::{ARGS, BASE64, DIGEST, GLOB, JSON, RAND, REGEX, SHLEX, TEST, TOML, URL, UUID, YAML};
pub use language::DIALECT;
pub use module::{Builtin, Module};
pub use shell::SHELL;
use shell::{FS, PROC, SYS, TERM, TIME, path};
pub use unpack::Shape;

use crate::concurrency::{STRAND, context};

pub static STD: Module = Module::new(
    "std",
    "The built-in types and errors. The types and their functions need no prefix.",
    &[
        value::FUNCTIONS,
        number::FUNCTIONS,
        show::FUNCTIONS,
        array::FUNCTIONS,
        dict::FUNCTIONS,
        compare::FUNCTIONS,
        class::FUNCTIONS,
        cursor::FUNCTIONS,
        spread::FUNCTIONS,
        unpack::FUNCTIONS,
        text::FUNCTIONS,
        import::FUNCTIONS,
        walk::NATIVES,
        trace::NOTE,
        context::PRIMITIVES,
        shell::stream::PRIMITIVES,
    ],
    &[
        include_str!("source/core.dol"),
        include_str!("source/collections.dol"),
        include_str!("source/iter.dol"),
    ],
);

static FS_UNIX: Module = Module::new(
    "fs.unix",
    "What is particular to Unix in `fs`.",
    &[],
    &[
        "# The same as `fs.Path`.\npub let Path = fs.Path\n# The bits of a file's mode, by name.\npub let Mode = fs._Mode",
    ],
);
static SECURITY_UNIX: Module = Module::new(
    "security.unix",
    "Unix permissions.",
    &[],
    &["# A set of `:READ:`, `:WRITE:` and `:EXECUTE:`.\npub let Permission = fs._Permission"],
);
static SYS_UNIX: Module = Module::new(
    "sys.unix",
    "Error numbers on Unix.",
    &[],
    &["# The parent of `sys.linux.Errno`.\npub let Errno = sys._UnixErrno"],
);
static SYS_LINUX: Module = Module::new(
    "sys.linux",
    "Error numbers on Linux.",
    &[],
    &["# An ErrorCode, such as `Errno.ENOENT`.\npub let Errno = sys._Errno"],
);

static MODULES: &[&Module] = &[
    &STD,
    &STRAND,
    &SHELL,
    &TERM,
    &PROC,
    &TIME,
    &FS,
    &FS_UNIX,
    &SECURITY_UNIX,
    &SYS,
    &SYS_UNIX,
    &SYS_LINUX,
    &TEST,
    &ARGS,
    &BASE64,
    &DIGEST,
    &GLOB,
    &JSON,
    &RAND,
    &REGEX,
    &SHLEX,
    &TOML,
    &URL,
    &UUID,
    &YAML,
    &http::HTTP,
];

const FROM_STD: &[&str] = &[
    "Array", "array", "Bin", "BinBuf", "Bool", "bool", "dbg", "Dict", "dict", "Float", "float",
    "Func", "getter", "Int", "int", "Range", "Record", "record", "Set", "setter", "Str", "str",
    "StrBuf", "Sym", "sym", "Tuple", "tuple", "Type", "type",
];

pub fn module(name: &str) -> Option<&'static Module> {
    MODULES.iter().copied().find(|module| module.name == name)
}

const AMBIENT_MODULES: [&str; 4] = ["std", "strand", "shell", "term"];

/// The rest of the prelude, by the module that it comes from.
static PRELUDE: [(&Module, &[&str]); 5] = [
    (&STD, FROM_STD),
    (&TERM, &["echo", "print"]),
    (&SHELL, &["exit", "cd", "env"]),
    (&PROC, &["sub", "run"]),
    (&TEST, &["assert_eq"]),
];

/// What a name means to a program that has not declared it.
pub fn prelude(name: &str) -> Option<Builtin> {
    if AMBIENT_MODULES.contains(&name) {
        return module(name).map(Builtin::Module);
    }
    let (module, _) = PRELUDE.iter().find(|(_, names)| names.contains(&name))?;
    module.item(if name == "run" { "_run" } else { name })
}

pub fn prelude_names() -> impl Iterator<Item = &'static str> {
    PRELUDE
        .iter()
        .flat_map(|(_, names)| *names)
        .copied()
        .chain(AMBIENT_MODULES)
}
