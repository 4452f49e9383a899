//! Directories and paths.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Mode;
use shared_runtime::documented;
use shared_runtime::heap::Value;
use shared_runtime::io::{blocking, files};
use shared_runtime::library::path::normalize;
use shared_runtime::library::text;
use shared_runtime::task::Wait;
use shared_runtime::vm::{Native, Outcome, Vm};
use walkdir::WalkDir;

use super::environment;
use crate::library::error::Raise;
use crate::library::file::text_of;
use crate::library::native::{Answer, Text, arguments, function};

arguments! { PathBuf, "a string", |value| value.as_str().map(files::path_from_text); }

impl Answer for PathBuf {
    fn answer(self, vm: &mut Vm) -> Outcome {
        text_of(self).answer(vm)
    }
}

/// One quick system call about a path, whose failure is "cannot `action` 'path'".
macro_rules! on_path {
    ($name:literal, $action:literal, |$path:ident $(, $argument:ident: $type:ty)*| $call:expr) => {
        function!($name, |vm: &mut Vm, $path: PathBuf $(, $argument: $type)*| {
            vm.check($call, format_args!("{} '{}'", $action, $path.display()))
        })
    };
}

pub static FUNCTIONS: [Native; 23] = documented![
    /// `path, mode?, deep?` Makes a folder and those that lead to it. It gives false if it was there.
    on_path!("create_dir", "create", |path, mode: Option<usize>, deep: Option<bool>| create(
        &path, mode, deep
    )),
    /// `path, to` Moves a file or folder.
    on_path!("rename", "rename", |path, to: PathBuf| files::move_path(&path, &to).map(|()| true)),
    /// `path, mode` Sets permissions.
    on_path!("chmod", "change the mode of", |path, mode: usize| {
        fs::set_permissions(&path, Permissions::from_mode(mode as u32)).map(|()| true)
    }),
    /// `path, user, group` Sets the owner. A negative id is left as it is.
    on_path!("chown", "change the owner of", |path, user: i64, group: i64| {
        std::os::unix::fs::chown(&path, user.try_into().ok(), group.try_into().ok()).map(|()| true)
    }),
    /// `path` What a symbolic link points to.
    on_path!("readlink", "read the link", |path| fs::read_link(&path)),
    /// `path` The path from the root, with every link followed.
    on_path!("real_path", "resolve", |path| fs::canonicalize(&path)),
    on_path!("_absolute", "resolve", |path| absolute(&path)),
    /// `path` Changes the working directory.
    on_path!("change_dir", "change to", |path| std::env::set_current_dir(&path).map(|()| true)),
    /// `base, path` The way from the base to the path.
    on_path!("relative_path", "resolve", |base, path: PathBuf| relative(&base, &path)),
    /// `path, deep?` The names in a folder, after '.' and '..'. If `deep`, those below it too.
    function!(read_dir),
    function!("_walk", walk),
    /// `path, deep?` Removes an empty folder, or if `deep`, one with all that it holds.
    function!(remove_dir),
    /// `path` Whether it is a folder.
    function!("is_dir", |_: &mut Vm, path: PathBuf| path.is_dir()),
    /// `path` The same as `is_dir`.
    function!("dir_exists", |_: &mut Vm, path: PathBuf| path.is_dir()),
    /// `path` Whether it is a symbolic link.
    function!("is_symlink", |_: &mut Vm, path: PathBuf| path.is_symlink()),
    /// `path` The last part of a path.
    function!("base_name", |_: &mut Vm, path: PathBuf| path
        .iter()
        .next_back()
        .map_or(".".to_owned(), text_of)),
    /// `path` All but the last part of a path.
    function!(dir_name),
    /// The working directory.
    function!("cwd", |vm: &mut Vm| vm.check(std::env::current_dir(), "find the working directory")),
    /// `name` The path of a program on PATH, or nil.
    function!("which", |_: &mut Vm, name: Text| which::which_in(&*name, environment::get("PATH"), ".").ok()),
    /// `mask?` The mask for new files' permissions. With an argument it sets that, and gives the old one.
    function!(umask),
    /// The folder for temporary files.
    function!("temp_dir", |_: &mut Vm| temp_dir()),
    /// `prefix?, suffix?` Makes an empty temporary file, and gives its path.
    function!(create_temp_file),
    /// `prefix?` Makes an empty temporary folder, and gives its path.
    function!(create_temp_dir),
];

fn create(path: &Path, mode: Option<usize>, deep: Option<bool>) -> io::Result<bool> {
    if path.is_dir() {
        return Ok(false);
    }
    let mode = mode.unwrap_or(0o777) as u32;
    DirBuilder::new()
        .mode(mode)
        .recursive(deep.unwrap_or(true))
        .create(path)
        .map(|()| true)
}

fn absolute(path: &Path) -> io::Result<PathBuf> {
    Ok(normalize(&std::path::absolute(Path::new(".").join(path))?))
}

fn relative(base: &Path, path: &Path) -> io::Result<PathBuf> {
    let way = pathdiff::diff_paths(absolute(path)?, absolute(base)?);
    Ok(way.filter(|way| way != Path::new("")).unwrap_or(".".into()))
}

fn dir_name(_: &mut Vm, path: PathBuf) -> PathBuf {
    Some(path.parent().unwrap_or(&path))
        .filter(|it| *it != Path::new(""))
        .unwrap_or(Path::new("."))
        .into()
}

fn read_dir(vm: &mut Vm, path: PathBuf, deep: Option<bool>) -> Outcome {
    let action = format!("list '{}'", path.display());
    let work = blocking(move || {
        fs::read_dir(&path)?;
        let walk = WalkDir::new(&path).min_depth(1).sort_by_file_name();
        let entries = walk
            .max_depth(if deep == Some(true) { usize::MAX } else { 1 })
            .into_iter();
        entries
            .map(|entry| {
                Ok(entry?
                    .path()
                    .strip_prefix(&path)
                    .map(text_of)
                    .unwrap_or_default())
            })
            .collect()
    });
    vm.wait(
        Wait::default(),
        work,
        move |vm, names: io::Result<Vec<String>>, _| {
            let names = vm.check(names, action)?;
            Ok(text::list(
                vm,
                [".", ".."]
                    .into_iter()
                    .chain(names.iter().map(String::as_str)),
            ))
        },
    )
}

/// The paths below `root`, to a depth or to any. A missing root has none.
fn walk(vm: &mut Vm, root: PathBuf, depth: Option<usize>) -> Outcome {
    let work = blocking(move || {
        let paths = files::walk(&root, depth.unwrap_or(usize::MAX), false);
        Ok(paths.map(text_of).collect::<Vec<_>>())
    });
    vm.wait(Wait::default(), work, |vm, paths, _| {
        let paths = vm.check(paths, "list a folder")?;
        Ok(text::list(vm, paths.iter().map(String::as_str)))
    })
}

fn remove_dir(vm: &mut Vm, path: PathBuf, deep: Option<bool>) -> Outcome {
    let action = format!("remove '{}'", path.display());
    let work = blocking(move || {
        if deep == Some(true) {
            files::remove_folder_tree(&path)
        } else {
            files::remove_folder(path)
        }
    });
    vm.wait(Wait::default(), work, move |vm, done, _| {
        vm.check(done, action).map(|()| Value::TRUE)
    })
}

/// Gives the old mask. It can be read only by setting it.
fn umask(_: &mut Vm, mask: Option<usize>) -> usize {
    let old = rustix::process::umask(Mode::from_bits_truncate(mask.unwrap_or(0o077) as _));
    if mask.is_none() {
        rustix::process::umask(old);
    }
    old.bits() as usize
}

fn temp_dir() -> PathBuf {
    environment::get("TMPDIR").map_or_else(std::env::temp_dir, PathBuf::from)
}

fn create_temp_file(
    vm: &mut Vm,
    prefix: Option<PathBuf>,
    suffix: Option<PathBuf>,
) -> Outcome<PathBuf> {
    let (prefix, suffix) = (prefix.unwrap_or_default(), suffix.unwrap_or_default());
    let file = tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(&suffix)
        .tempfile_in(temp_dir());
    vm.check(
        file.and_then(|file| Ok(file.keep()?.1)),
        "create a temporary file",
    )
}

fn create_temp_dir(vm: &mut Vm, prefix: Option<PathBuf>) -> Outcome<PathBuf> {
    let folder = tempfile::TempDir::with_prefix_in(prefix.unwrap_or_default(), temp_dir());
    vm.check(
        folder.map(tempfile::TempDir::keep),
        "create a temporary directory",
    )
}
