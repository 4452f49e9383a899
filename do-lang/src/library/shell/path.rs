//! Paths, as far as they need no file system.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use shared_runtime::heap::Value;
use shared_runtime::io::files::{path_from_text, path_to_text};
use shared_runtime::library::path::normalize;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object, symbol};

use super::system::finish;
use crate::concurrency::context;
use crate::library::class_ids::PATH;
use crate::library::error::{expected, value_error};
use crate::library::value::{plain, string};

struct Stored(PathBuf);

object!(Stored);

pub static METHODS: &[Native] = &documented![
    /// Its last part, or nil.
    Native::new(".name", 1, |vm, args| part(vm, args[0], Path::file_name)),
    /// Its last part without the extension, or nil.
    Native::new(".stem", 1, |vm, args| part(vm, args[0], Path::file_stem)),
    /// What follows the last dot, or nil.
    Native::new(".ext", 1, |vm, args| part(vm, args[0], Path::extension)),
    /// All but its last part, or nil.
    Native::new(".parent", 1, |vm, args| {
        Ok(read(vm, args[0])?.parent().map_or(Value::NIL, |parent| new(vm, parent)))
    }),
    /// Whether it starts at the root.
    Native::new(".is_absolute", 1, is_absolute),
    /// An Array of its parts.
    Native::new(".components", 1, components),
    /// `extension` A Path with a further extension.
    Native::new("add_ext", 2, |vm, args| {
        with_extension(vm, args, |path, extension| path.with_added_extension(extension))
    }),
    /// `extension` A Path with another extension.
    Native::new("with_ext", 2, |vm, args| {
        with_extension(vm, args, |path, extension| path.with_extension(extension))
    }),
    /// A Path with no extension.
    Native::new("without_ext", 1, |vm, args| read(vm, args[0]).map(|path| new(vm, path.with_extension("")))),
    /// `name` A Path with another last part.
    Native::new("with_name", 2, |vm, args| {
        let (path, name) = (read(vm, args[0])?, string(vm, args[1])?);
        Ok(new(vm, path.with_file_name(path_from_text(&name))))
    }),
];

pub static CLASS_METHODS: &[Native] = &documented![
    /// `path` A Path from text.
    Native::new("<new>", 2, join),
    /// `...parts` One Path from several. An absolute part starts afresh.
    Native::new("join", 1, join).variadic(),
];

pub static FUNCTIONS: &[Native] = &documented![
    /// `path` Whether it starts at the root.
    Native::new("is_absolute", 1, is_absolute),
    /// `path` The Path without `.` and `..`, by its text alone.
    Native::new("normalize", 1, |vm, args| read(vm, args[0]).map(|path| new(vm, normalize(&path)))),
    /// `path` The Path from the root, by this strand's working directory.
    Native::new("absolute", 1, |vm, args| {
        let (path, folder) = (read(vm, args[0])?, directory(vm));
        finish(vm, "the working directory", folder, |vm, folder| Ok(new(vm, folder.join(path))))
    }),
    Native::new("_strip_prefix", 2, |vm, args| {
        let (path, base) = (read(vm, args[0])?, read(vm, args[1])?);
        Ok(new(vm, path.strip_prefix(base).unwrap_or(&path)))
    }),
    Native::new("_home", 0, |vm, _| {
        finish(
            vm,
            "the home directory",
            std::env::home_dir().ok_or(io::ErrorKind::NotFound.into()),
            |vm, home| Ok(new(vm, home)),
        )
    }),
    Native::new("_directory", 0, |vm, _| {
        let folder = directory(vm);
        finish(vm, "the working directory", folder, |vm, folder| Ok(new(vm, folder)))
    }),
];

pub fn new(vm: &mut Vm, path: impl Into<PathBuf>) -> Value {
    vm.alloc(PATH, Stored(path.into())).value()
}

pub fn borrow(vm: &Vm, value: Value) -> Option<&Path> {
    vm.get::<Stored>(value).map(|stored| stored.0.as_path())
}

pub fn read(vm: &mut Vm, value: Value) -> Outcome<PathBuf> {
    let value = plain(vm, value);
    let path = value
        .as_str()
        .map(path_from_text)
        .or_else(|| borrow(vm, value).map(Path::to_path_buf));
    path.ok_or_else(|| expected(vm, "a Str or a Path", value))
}

/// The strand's own working directory, if it has changed from the process's.
pub fn changed_directory(vm: &mut Vm) -> Option<PathBuf> {
    context::get(vm, symbol!("directory"))
        .and_then(|folder| borrow(vm, folder))
        .map(Path::to_path_buf)
}

pub fn directory(vm: &mut Vm) -> io::Result<PathBuf> {
    changed_directory(vm).map_or_else(std::env::current_dir, Ok)
}

/// A path that means to the process what this one means to the strand.
pub fn resolve(vm: &mut Vm, value: Value) -> Outcome<PathBuf> {
    let path = read(vm, value)?;
    // An empty path names nothing, whereas joined to a folder it would name that folder.
    Ok(changed_directory(vm)
        .filter(|_| !path.as_os_str().is_empty())
        .unwrap_or_default()
        .join(path))
}

fn part(vm: &mut Vm, value: Value, pick: fn(&Path) -> Option<&OsStr>) -> Outcome {
    Ok(pick(&read(vm, value)?).map_or(Value::NIL, |part| vm.string(&path_to_text(part))))
}

fn is_absolute(vm: &mut Vm, args: &[Value]) -> Outcome {
    Ok(read(vm, args[0])?.is_absolute().into())
}

fn components(vm: &mut Vm, args: &[Value]) -> Outcome {
    let parts = read(vm, args[0])?
        .iter()
        .map(|part| vm.string(&path_to_text(part)))
        .collect();
    Ok(vm.list(parts).value())
}

fn with_extension(vm: &mut Vm, args: &[Value], change: fn(&Path, &str) -> PathBuf) -> Outcome {
    let (path, extension) = (read(vm, args[0])?, string(vm, args[1])?);
    if extension.contains('/') {
        return Err(value_error(vm, "an extension cannot contain `/`"));
    }
    if path.file_name().is_none() {
        return Err(value_error(
            vm,
            "a path with no name cannot have an extension",
        ));
    }
    Ok(new(vm, change(&path, &extension)))
}

fn join(vm: &mut Vm, args: &[Value]) -> Outcome {
    let path: PathBuf = args[1..]
        .iter()
        .map(|&part| read(vm, part))
        .collect::<Outcome<_>>()?;
    Ok(new(vm, path))
}
