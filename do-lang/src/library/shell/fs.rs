//! Calls to the file system by path.

use std::fs::{self, FileType, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{
    DirEntryExt, FileTypeExt, MetadataExt, PermissionsExt, chown, lchown, symlink,
};
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Group, User};
use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::documented;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::io::{files, platform};
use shared_runtime::vm::{Native, Outcome, Vm};
use wax::Program;

use super::calls::Cost::{Large, Small};
use super::calls::{change, change_pair, query, wait_for_query};
use super::system::finish;
use super::{opening, path, stream};
use crate::library::common::patterns;
use crate::library::error::value_error;
use crate::library::value::{count, integer, plain, string};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

pub static FUNCTIONS: &[Native] = &documented![
    /// `path` Whether anything is at the path. It throws if that cannot be found out.
    Native::new("exists", 1, |vm, args| query(vm, args[0], Small, exists, |_, found| Ok(found.into()))),
    /// `path` The Path from the root, with every link followed.
    Native::new("canonical", 1, |vm, args| query(vm, args[0], Small, Path::canonicalize, as_path)),
    /// `path` What a symbolic link points to.
    Native::new("read_link", 1, |vm, args| query(vm, args[0], Small, Path::read_link, as_path)),
    /// `target link` Makes a symbolic link.
    Native::new("symlink", 2, |vm, args| {
        let target = path::read(vm, args[0])?;
        change(vm, args[1], Small, |link| symlink(target, link))
    }),
    /// `target link` Gives a file a second name.
    Native::new("hard_link", 2, |vm, args| {
        change_pair(vm, args, Small, |from, to| fs::hard_link(from, to))
    }),
    Native::new("_rename", 2, |vm, args| change_pair(vm, args, Small, files::rename)),
    Native::new("_rename_new", 2, |vm, args| {
        change_pair(vm, args, Small, platform::rename_without_replacing)
    }),
    Native::new("_move", 2, |vm, args| change_pair(vm, args, Large, files::move_path)),
    Native::new("_begin_copy", 2, super::copying::begin),
    Native::new("_advance_copy", 1, super::copying::advance),
    Native::new("_remove_file", 1, |vm, args| change(vm, args[0], Small, |path| files::remove_file(path))),
    Native::new("_remove_dir", 1, |vm, args| change(vm, args[0], Small, |path| files::remove_folder(path))),
    Native::new("_remove_tree", 1, |vm, args| change(vm, args[0], Large, files::remove_tree)),
    Native::new("_create_dir", 1, |vm, args| change(vm, args[0], Small, |path| fs::create_dir(path))),
    Native::new("_create_dirs", 1, |vm, args| change(vm, args[0], Small, |path| fs::create_dir_all(path))),
    Native::new("_create_temp_dir", 1, |vm, args| query(vm, args[0], Small, create_temp_dir, as_path)),
    Native::new("_read_file", 1, |vm, args| {
        wait_for_query(vm, args[0], opening::read, |vm, bytes| Ok(vm.bytes(bytes)))
    }),
    Native::new("_type_at", 2, type_at),
    Native::new("_stat", 2, stat),
    Native::new("_open", 2, open),
    Native::new("_list", 1, |vm, args| query(vm, args[0], Large, list, listing)),
    Native::new("_glob", 4, glob),
    Native::new("_set_mode", 2, set_mode),
    Native::new("_set_owner", 4, set_owner),
    Native::new("_set_times", 4, set_times),
    Native::new("_statvfs", 1, |vm, args| {
        query(vm, args[0], Small, |path| Ok(nix::sys::statvfs::statvfs(path)?), super::files::volume)
    }),
];

fn exists(path: &Path) -> io::Result<bool> {
    match path.try_exists() {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(false),
        found => found,
    }
}

fn as_path(vm: &mut Vm, found: PathBuf) -> Outcome {
    Ok(path::new(vm, found))
}

fn create_temp_dir(parent: &Path) -> io::Result<PathBuf> {
    Ok(tempfile::Builder::new()
        .prefix("tmp_")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)?
        .keep())
}

fn open(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (mode, mut options) = (string(vm, args[1])?, OpenOptions::new());
    match &*mode.replacen('b', "", 1) {
        "r" => options.read(true),
        "r+" => options.read(true).write(true),
        plain @ ("w" | "w+") => options.read(plain == "w+").write(true).create(true),
        plain @ ("a" | "a+") => options.read(plain == "a+").append(true).create(true),
        _ => {
            return Err(value_error(
                vm,
                format!(
                    "`{}` is not a file mode; use r, w or a, then + or b",
                    &*mode
                ),
            ));
        }
    };
    let open_path = |path| opening::open(path, options);
    if mode.starts_with('w') {
        wait_for_query(vm, args[0], open_path, |vm, stream| {
            let emptied = stream.truncate().map(|()| stream);
            finish(vm, "a file", emptied, stream::handle)
        })
    } else {
        wait_for_query(vm, args[0], open_path, stream::handle)
    }
}

fn kind(kind: FileType) -> Value {
    let kinds = [
        (kind.is_file(), "FILE"),
        (kind.is_dir(), "DIR"),
        (kind.is_symlink(), "SYMLINK"),
        (kind.is_fifo(), "FIFO"),
        (kind.is_char_device(), "CHAR_DEVICE"),
        (kind.is_block_device(), "BLOCK_DEVICE"),
        (kind.is_socket(), "SOCKET"),
    ];
    Value::symbol(Symbol::new(
        kinds
            .iter()
            .find(|(is, _)| *is)
            .map_or("UNKNOWN", |(_, name)| name),
    ))
}

fn metadata(path: &Path, follow: bool) -> io::Result<Metadata> {
    if follow {
        path.metadata()
    } else {
        path.symlink_metadata()
    }
}

/// Takes a path, and whether to follow links.
fn type_at(vm: &mut Vm, args: &[Value]) -> Outcome {
    let follow = args[1] == Value::TRUE;
    query(
        vm,
        args[0],
        Small,
        move |path| metadata(path, follow),
        |_, file| Ok(kind(file.file_type())),
    )
}

/// Takes a path, and whether to follow links.
fn stat(vm: &mut Vm, args: &[Value]) -> Outcome {
    let follow = args[1] == Value::TRUE;
    let read = move |path: &Path| Ok(Status::new(metadata(path, follow)?, path));
    query(vm, args[0], Small, read, facts)
}

/// What `fs.Metadata` holds.
pub struct Status {
    metadata: Metadata,
    /// `None` for a kind of file that has no flags, or if they cannot be read.
    flags: Option<u32>,
}

impl Status {
    pub fn new(metadata: Metadata, path: &Path) -> Status {
        let has_flags = metadata.is_file() || metadata.is_dir();
        let flags = has_flags.then(|| platform::file_flags(path).ok()).flatten();
        Status { metadata, flags }
    }
}

/// A dict of integers, with symbols for keys.
pub fn numbers<const N: usize>(vm: &mut Vm, fields: [(&str, i128); N]) -> Dict {
    let mut dict = Dict::default();
    fields
        .into_iter()
        .for_each(|(name, number)| dict.set(Value::symbol(Symbol::new(name)), vm.integer(number)));
    dict
}

/// Times are in nanoseconds.
pub fn facts(vm: &mut Vm, status: Status) -> Outcome {
    let file = status.metadata;
    let time =
        |seconds: i64, nanos: i64| i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos);
    let fields = [
        ("size", file.size().into()),
        ("mode", file.mode().into()),
        ("dev", file.dev().into()),
        ("ino", file.ino().into()),
        ("nlink", file.nlink().into()),
        ("uid", file.uid().into()),
        ("gid", file.gid().into()),
        ("rdev", file.rdev().into()),
        ("blksize", file.blksize().into()),
        ("blocks", file.blocks().into()),
        ("modified", time(file.mtime(), file.mtime_nsec())),
        ("accessed", time(file.atime(), file.atime_nsec())),
        ("created", time(file.ctime(), file.ctime_nsec())),
    ];
    let mut facts = numbers(vm, fields);
    facts.set(Value::symbol(Symbol::new("type")), kind(file.file_type()));
    let flags = status.flags.map_or(Value::NIL, |flags| vm.integer(flags));
    facts.set(Value::symbol(Symbol::new("linux_attrs")), flags);
    Ok(vm.alloc(ClassId::DICT, facts).value())
}

fn list(folder: &Path) -> io::Result<Vec<(PathBuf, FileType, u64)>> {
    let entries = folder.read_dir()?.map(|entry| {
        entry.and_then(|entry| Ok((entry.file_name().into(), entry.file_type()?, entry.ino())))
    });
    let mut entries: Vec<(PathBuf, _, _)> = entries.collect::<io::Result<_>>()?;
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn listing(vm: &mut Vm, entries: Vec<(PathBuf, FileType, u64)>) -> Outcome {
    let entries = entries.into_iter().map(|(name, file_type, inode)| {
        let entry = vec![path::new(vm, name), kind(file_type), vm.integer(inode)];
        vm.list(entry).value()
    });
    let entries = entries.collect();
    Ok(vm.list(entries).value())
}

/// Takes a folder, a pattern, the greatest depth or nil, and whether to follow links. Gives relative paths.
fn glob(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (pattern, follow) = (string(vm, args[1])?, args[3] == Value::TRUE);
    // The walk starts below the part of the pattern that has no wildcard.
    let wild = pattern
        .find(['*', '$', '?', '[', '{', '<', '\\'])
        .unwrap_or(pattern.len());
    let (fixed, varying) =
        pattern.split_at(pattern[..wild].rfind('/').map_or(0, |slash| slash + 1));
    let matcher = patterns::glob(vm, varying)?;
    let limit = if args[2].is_nil() {
        usize::MAX
    } else {
        count(vm, args[2], "max_depth", 0)?
    };
    let needed = if varying.contains("**") || varying.contains('<') {
        usize::MAX
    } else {
        varying.split('/').count()
    };
    let (fixed, depth) = (
        files::path_from_text(fixed),
        needed.min(limit.saturating_sub(fixed.matches('/').count())),
    );
    let search = move |folder: &Path| {
        let root = folder.join(&fixed);
        Ok(files::walk(&root, depth, follow)
            .filter(|path| matcher.is_match(files::path_to_text(path).as_str()))
            .map(|path| fixed.join(path))
            .collect::<Vec<_>>())
    };
    query(vm, args[0], Large, search, |vm, found| {
        let found = found
            .into_iter()
            .map(|found| path::new(vm, found))
            .collect();
        Ok(vm.list(found).value())
    })
}

fn set_mode(vm: &mut Vm, args: &[Value]) -> Outcome {
    let mode = u32::try_from(integer(vm, args[1])?)
        .map_err(|_| value_error(vm, "the mode is out of range"))?;
    change(vm, args[0], Small, move |path| {
        fs::set_permissions(path, Permissions::from_mode(mode))
    })
}

/// Takes a path, whether to follow links, a user and a group. Each of those is a number, a name or nil.
fn set_owner(vm: &mut Vm, args: &[Value]) -> Outcome {
    let mut id = |given: Value, find: fn(&str) -> nix::Result<Option<u32>>| match plain(vm, given) {
        Value::NIL => Ok(None),
        given if let Some(name) = given.as_str() => find(name)
            .ok()
            .flatten()
            .map(Some)
            .ok_or_else(|| value_error(vm, format!("there is no user or group `{name}`"))),
        given => u32::try_from(integer(vm, given)?)
            .map(Some)
            .map_err(|_| value_error(vm, "the id is out of range")),
    };
    let user = id(args[2], |name| {
        Ok(User::from_name(name)?.map(|user| user.uid.as_raw()))
    })?;
    let group = id(args[3], |name| {
        Ok(Group::from_name(name)?.map(|group| group.gid.as_raw()))
    })?;
    let follow = args[1] == Value::TRUE;
    change(vm, args[0], Small, move |path| {
        if follow {
            chown(path, user, group)
        } else {
            lchown(path, user, group)
        }
    })
}

/// Takes a path, whether to follow links, and the times of access and modification in nanoseconds, or nil.
fn set_times(vm: &mut Vm, args: &[Value]) -> Outcome {
    let [accessed, modified] = [args[2], args[3]].map(|time| match vm.as_integer(time) {
        Some(nanos) => TimeSpec::new(
            nanos.div_euclid(NANOS_PER_SECOND) as _,
            nanos.rem_euclid(NANOS_PER_SECOND) as _,
        ),
        None => TimeSpec::UTIME_OMIT,
    });
    let links = if args[1] == Value::TRUE {
        UtimensatFlags::FollowSymlink
    } else {
        UtimensatFlags::NoFollowSymlink
    };
    change(vm, args[0], Small, move |path| {
        Ok(utimensat(AT_FDCWD, path, &accessed, &modified, links)?)
    })
}
