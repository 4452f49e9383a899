//! What an open file can do besides being read and written in order.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use nix::sys::statvfs::{Statvfs, fstatvfs};
use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::Value;
use shared_runtime::io::platform::{self, Lock};
use shared_runtime::io::write_buffer;
use shared_runtime::limits;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::system::{finish, nothing};
use super::{fs, path, stream};
use crate::library::error::overflow;
use crate::library::text::Text;
use crate::library::value::{count, integer};

pub static FUNCTIONS: &[Native] = &[
    Native::new("_file_stat", 1, |vm, args| {
        with(vm, args[0], status, fs::facts)
    }),
    Native::new("_file_statvfs", 1, |vm, args| {
        with(vm, args[0], |file| Ok(fstatvfs(file)?), volume)
    }),
    Native::new("_file_path", 1, |vm, args| {
        with(vm, args[0], platform::path_of_open_file, |vm, found| {
            Ok(path::new(vm, found))
        })
    }),
    Native::new("_set_size", 2, |vm, args| {
        vm.check_cancelled()?;
        let size = offset(vm, args[1])?;
        with(vm, args[0], |file| file.set_len(size), nothing)
    }),
    Native::new("_seek", 3, seek),
    Native::new("_read_at", 3, read_at),
    Native::new("_write_at", 3, |vm, args| {
        let (bytes, at) = (
            Text::of(vm, args[1])?.bytes(vm).to_vec(),
            offset(vm, args[2])?,
        );
        with(
            vm,
            args[0],
            |file| file.write_all_at(&bytes, at).and(Ok(bytes.len())),
            |_, count| Ok(Value::count(count)),
        )
    }),
    Native::new("_lock", 4, lock),
];

fn with<T>(
    vm: &mut Vm,
    handle: Value,
    call: impl FnOnce(&File) -> io::Result<T>,
    then: fn(&mut Vm, T) -> Outcome,
) -> Outcome {
    vm.check_overdue()?;
    write_buffer::flush_all();
    let result = stream::open(vm, handle)?.with_file(call);
    finish(vm, "a file", result, then)
}

fn status(file: &File) -> io::Result<fs::Status> {
    // With no path to the open file, only its flags are unknown.
    let path = platform::path_of_open_file(file).unwrap_or_default();
    Ok(fs::Status::new(file.metadata()?, &path))
}

fn offset(vm: &mut Vm, value: Value) -> Outcome<u64> {
    count(vm, value, "a size or offset", 0).map(|offset| offset as u64)
}

pub fn volume(vm: &mut Vm, volume: Statvfs) -> Outcome {
    let bytes = |blocks| i128::from(blocks) * i128::from(volume.fragment_size());
    let fields = [
        ("capacity", bytes(volume.blocks())),
        ("free", bytes(volume.blocks_free())),
        ("available", bytes(volume.blocks_available())),
        ("block_size", volume.block_size().into()),
        ("fragment_size", volume.fragment_size().into()),
        ("blocks", volume.blocks().into()),
        ("blocks_free", volume.blocks_free().into()),
        ("blocks_available", volume.blocks_available().into()),
        ("files", volume.files().into()),
        ("files_free", volume.files_free().into()),
        ("files_available", volume.files_available().into()),
        ("name_max", volume.name_max().into()),
        ("linux_attrs", volume.flags().bits().into()),
        ("fsid", volume.filesystem_id().into()),
    ];
    let mut facts = fs::numbers(vm, fields);
    let flags: i128 = volume.flags().bits().into();
    for &(name, flag) in platform::MOUNT_FLAGS {
        facts.set(
            Value::symbol(Symbol::new(name)),
            (flags & i128::from(flag) != 0).into(),
        );
    }
    Ok(vm.alloc(ClassId::DICT, facts).value())
}

/// Takes a file, `:start:`, `:end:` or nil for the cursor, and a distance from there.
fn seek(vm: &mut Vm, args: &[Value]) -> Outcome {
    let distance = i64::try_from(integer(vm, args[2])?).map_err(|_| overflow(vm))?;
    let target = match args[1].as_symbol().map(|origin| origin.name()) {
        Some("start") => SeekFrom::Start(offset(vm, args[2])?),
        Some(_) => SeekFrom::End(distance),
        None => SeekFrom::Current(distance),
    };
    with(
        vm,
        args[0],
        |mut file| file.seek(target),
        |vm, at| Ok(vm.integer(at)),
    )
}

/// Takes a file, a size or nil, and an offset. The cursor is left where it was.
fn read_at(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (size, at) = (
        if args[1].is_nil() {
            u64::MAX
        } else {
            offset(vm, args[1])?
        },
        offset(vm, args[2])?,
    );
    let read = |mut file: &File| {
        let cursor = file.stream_position()?;
        let read = file
            .seek(SeekFrom::Start(at))
            .and_then(|_| limits::read_all(file.take(size), 0));
        file.seek(SeekFrom::Start(cursor)).and(read)
    };
    with(vm, args[0], read, |vm, bytes| Ok(vm.bytes(bytes)))
}

/// Takes a file, `:shared:`, `:exclusive:` or nil to unlock, a start, and a length or 0 for all the rest.
/// Gives whether it succeeded, without waiting.
fn lock(vm: &mut Vm, args: &[Value]) -> Outcome {
    let kind = match args[1].as_symbol().map(|kind| kind.name()) {
        Some("shared") => Lock::Shared,
        Some(_) => Lock::Exclusive,
        None => Lock::Released,
    };
    let start = offset(vm, args[2])?;
    let length = offset(vm, args[3])?;
    let attempt = |file: &File| platform::try_lock(file, kind, start, length);
    with(vm, args[0], attempt, |_, held| Ok(held.into()))
}
